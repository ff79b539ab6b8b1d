//! The real binary in a temporary folder, and loopback stand-ins for the servers that it calls.
//!
//! Everything here blocks, so that a test reads from top to bottom.

mod answer;
mod mock;
#[path = "../../../src/index/record/tests/postgres.rs"]
pub mod postgres;
mod proxy;
pub mod redis;
mod reply;
pub mod services;
mod site;
mod stream;

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

pub use answer::Answer;
pub use mock::{Gate, Mock, Request};
pub use proxy::{Proxy, Response, Rig, chat_request, conversation, http_client, tls_provider};
pub use reply::{Reply, call, refusal, says, tools};
use serde_json::Value;
pub use site::Site;
pub use stream::Stream;
use tokio::runtime::{Builder, Runtime};

/// How long anything may take on a busy machine. It is shorter than every time-out that a test does not mean to hit.
pub const TIME_LIMIT: Duration = Duration::from_secs(45);

/// The documents of [`Site::with_documents`]. No two share a content word.
pub const DOCUMENTS: [(&str, &str); 4] = [
    ("leave.md", "# Parental leave\n\nParental leave at Brindle Mill lasts 17 weeks.\n"),
    ("shed.md", "# Bicycle shed\n\nThe bicycle shed code is 5821.\n"),
    ("canteen.md", "# Canteen\n\nThe canteen serves lentil soup on Fridays.\n"),
    ("annual.md", "# 年假\n\n员工每年有十五天带薪年假。\n"),
];
/// What a request asks unless it says otherwise. It finds `leave.md`.
pub const QUESTION: &str = "What is the parental leave at Brindle Mill?";
/// A first leg that cites the up-front passage and then asks for `shed.md`.
pub const FIRST_LEG: &str = "Leave lasts 17 weeks [1]. [RETRIEVE: bicycle shed code]";
pub const SECOND_LEG: &str = "The code is 5821 [2].";
/// What the client gets from those two legs.
pub const SPLICED: &str = "Leave lasts 17 weeks [1]. The code is 5821 [2].";

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

/// Runs `future` within [`TIME_LIMIT`].
#[track_caller]
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(async { tokio::time::timeout(TIME_LIMIT, future).await }).expect("no answer in time")
}

#[track_caller]
pub fn eventually(what: &str, holds: impl FnMut() -> bool) {
    within(TIME_LIMIT, what, holds);
}

#[track_caller]
pub fn within(limit: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < limit, "gave up waiting until {what}");
        std::thread::sleep((started.elapsed() / 4).clamp(Duration::from_millis(5), Duration::from_millis(250)));
    }
}

/// One string field of every item of a JSON array.
#[track_caller]
pub fn column(items: &Value, field: &str) -> Vec<String> {
    items.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().to_owned()).collect()
}

#[track_caller]
pub fn assert_lacks(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(!text.contains(part), "{part:?} should not be in:\n{text}");
    }
}

#[track_caller]
pub fn assert_in_order(text: &str, parts: &[&str]) {
    assert_mentions(text, parts);
    assert!(parts.is_sorted_by_key(|part| text.find(part)), "{parts:?} are out of order in:\n{text}");
}

#[track_caller]
pub fn assert_mentions(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is missing from:\n{text}");
    }
}
