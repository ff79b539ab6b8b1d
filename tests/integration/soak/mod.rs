//! Waves of 500 spliced streams under faults. Each ends as it should, and nothing of them is left in the process.
//!
//! The first wave warms the process up: it fills the caches and grows the tables and pools that are kept on purpose.
//! Run with `--nocapture` to see the figures.
#![cfg(all(target_os = "linux", target_env = "gnu"))]

mod gauges;
mod wave;

use std::time::Instant;

use gauges::Gauges;
use reqwest::Method;
use serde_json::json;
use wave::{STREAMS, Wave};

use crate::{
    harness::{
        Proxy, Response, Site, eventually,
        redis::Redis,
        services::{PARAPHRASE, embedder},
    },
    replicas::stand_in::StandIn,
};

/// How many more bytes the second wave may leave in use than the first. Caches and pools vary by about a fifth of it.
const HEAP_SLACK_PER_STREAM: u64 = 1024;

#[test]
fn streams_under_faults_end_whole_or_with_an_error_frame_and_leave_nothing_behind() {
    // Each stream takes two sockets in this process too.
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let (mut redis, mut qdrant, (_embedder, embedding)) = (Redis::start(), StandIn::start(), embedder("plain", 0));
    let (waves, mut site) = ([Wave::new(1), Wave::new(2)], Site::with_documents());
    let upstream = wave::upstream(&waves);
    // The cache is small enough to be full after the first wave.
    site.configure(&format!(
        "upstreams.main.url = '{}'\nqdrant.url = '{}'\nsearch.cache_bytes = 65536\n{embedding}{}",
        upstream.url(),
        qdrant.url(),
        redis.settings()
    ));
    site.env.push(("GLIBC_TUNABLES", gauges::PLAIN_HEAP.into()));
    let mut proxy = site.serve(&[]);
    await_health(&proxy);
    proxy = hang_up(proxy);
    let cold = Gauges::lowest(&proxy);
    println!("at the start: {cold}");

    let mut levels = Vec::new();
    for wave in &waves {
        let started = Instant::now();
        let streams = wave.open(&proxy);
        let peak = Gauges::read(&proxy);
        assert_eq!(peak.turns, STREAMS as u64, "all are open at once");
        assert!(peak.sockets >= 2 * STREAMS as u64, "{peak}");
        let endings = wave.finish(streams, &mut redis, &mut qdrant);
        await_health(&proxy);
        proxy = hang_up(proxy);
        let rest = Gauges::once(&proxy, |now| now.turns == 0 && now.tasks <= cold.tasks && now.sockets <= cold.sockets);
        println!("a wave of {:.1?}: {endings:?}\n  all open: {peak}\n  at rest: {rest}", started.elapsed());
        levels.push((peak, rest));
    }

    let [(_, warm), (peak, _)] = levels[..] else { unreachable!() };
    let slack = HEAP_SLACK_PER_STREAM * STREAMS as u64;
    assert!(peak.heap > warm.heap + 8 * slack, "the gauge must see open streams: {peak}, after {warm}");
    let last = Gauges::once(&proxy, |now| now.heap <= warm.heap + slack);
    // The allocator keeps freed pages, so the resident size can only be held to what the first wave left.
    assert!(last.resident <= warm.resident + warm.resident / 4, "{last}, after {warm}");
    assert!(!proxy.process.stderr().contains("panicked"));
}

/// Waits until a search that no cache holds has reached both Redis and the refilled Qdrant.
#[track_caller]
fn await_health(proxy: &Proxy) {
    eventually("the search is whole", || {
        let search = json!({"query": format!("{PARAPHRASE} {}", fastrand::u32(..))});
        let request = proxy.request(Method::POST, "/v1/vector_stores/default/search").json(&search);
        let results = Response::to(request).ok();
        results["ragsplice"]["degraded"][0].is_null() && results["data"][0]["filename"] == "leave.md"
    });
}

/// Closes the client's idle connections.
fn hang_up(proxy: Proxy) -> Proxy {
    Proxy::of(proxy.process)
}
