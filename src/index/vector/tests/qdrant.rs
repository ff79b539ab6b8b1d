//! Outages, lost data and shared collections.
//!
//! Tests that take a `Server` run against a real one when it is named. Those that must stop or stall their server
//! always use the stand-in.

use std::time::Duration;

use super::super::stand_in::StandIn;
use super::super::{Qdrant, QdrantSettings, VectorError};
use super::*;

/// The Qdrant server at `RAGSPLICE_TEST_QDRANT_URL`, or else the stand-in, with a collection prefix of its own.
pub(super) struct Server {
    settings: QdrantSettings,
    _stand_in: Option<StandIn>,
}

impl Server {
    pub(super) fn from_env() -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let Some(url) = variable("RAGSPLICE_TEST_QDRANT_URL") else {
            let stand_in = StandIn::start();
            return Self { settings: settings(stand_in.url()), _stand_in: Some(stand_in) };
        };
        let api_key = variable("RAGSPLICE_TEST_QDRANT_API_KEY");
        Self { settings: QdrantSettings { api_key, ..settings(url.parse().unwrap()) }, _stand_in: None }
    }

    pub(super) fn open(&self, space: &str) -> Qdrant {
        Qdrant::new(&self.settings, space, DIMENSIONS).unwrap()
    }
}

#[tokio::test]
async fn spaces_never_mix() {
    let server = Server::from_env();
    let (old, new) = (server.open("old"), server.open("new"));
    old.apply(adding([1], 1)).await.unwrap();
    assert_eq!(new.position().await.unwrap(), 0);
    assert_eq!(nearest(&new, 1).await, None);
    old.clear().await.unwrap();
}

#[tokio::test]
async fn two_processes_can_set_one_collection_up_at_once() {
    let server = Server::from_env();
    let follow = async || {
        let index = server.open("space");
        // The loser's marker is replaced, which it takes for a loss.
        if let Err(error) = index.apply(adding(1..=3, 3)).await {
            assert!(matches!(error, VectorError::Lost), "{error}");
        }
        index
    };
    let (first, second) = tokio::join!(follow(), follow());
    assert_eq!(first.position().await.unwrap(), 3);
    assert_eq!(second.passages().await.unwrap(), [1, 2, 3]);
    first.clear().await.unwrap();
}

#[tokio::test]
async fn a_deleted_collection_fails_searches_until_it_is_refilled() {
    let server = Server::from_env();
    let index = server.open("space");
    index.apply(adding(1..=4, 4)).await.unwrap();
    server.open("space").clear().await.unwrap();
    assert_refills_after_a_loss(&index).await;
    index.clear().await.unwrap();
}

#[tokio::test]
async fn the_position_never_skips_a_gap() {
    let server = Server::from_env();
    let (index, other) = (server.open("space"), server.open("space"));
    index.apply(adding(1..=4, 4)).await.unwrap();
    other.clear().await.unwrap();
    other.apply(adding(1..=2, 2)).await.unwrap();
    for passage in [5, 6] {
        index.apply(adding([passage], passage)).await.unwrap();
    }
    assert_eq!(index.position().await.unwrap(), 2);
    index.apply(adding(3..=6, 6)).await.unwrap();
    assert_eq!(index.position().await.unwrap(), 6);
    assert_eq!(nearest(&index, 3).await, Some(3));
    index.clear().await.unwrap();
}

#[tokio::test]
async fn a_stand_in_that_comes_back_empty_is_refilled() {
    let (mut stand_in, index) = on_stand_in();
    index.apply(adding(1..=4, 4)).await.unwrap();
    stand_in.restart_empty();
    assert_refills_after_a_loss(&index).await;
}

#[tokio::test]
async fn a_loss_at_any_call_of_a_write_to_the_stand_in_leaves_position_zero() {
    // The marker, three batches, the new position, and the marker again.
    for calls in 0..6 {
        let (stand_in, index) = on_stand_in();
        index.apply(adding([1], 1)).await.unwrap();
        stand_in.lose_points_after(calls);
        assert!(matches!(index.apply(adding(2..=600, 2)).await, Err(VectorError::Lost)), "after {calls} calls");
        assert_eq!(index.position().await.unwrap(), 0);
    }
}

#[tokio::test]
async fn calls_fail_while_the_stand_in_is_down_and_work_when_it_returns() {
    let (mut stand_in, index) = on_stand_in();
    for position in 1..=2 {
        stand_in.stop();
        for error in errors(&index).await {
            assert!(matches!(error, VectorError::Unreachable { .. }), "{error}");
        }
        stand_in.restart();
        assert_eq!(index.position().await.unwrap(), position - 1);
        index.apply(adding([position], position)).await.unwrap();
        assert_eq!(nearest(&index, position).await, Some(position));
    }
}

#[tokio::test]
async fn a_new_collection_has_the_shards_and_replicas_that_are_set() {
    let stand_in = StandIn::start();
    let settings = QdrantSettings { shards: Some(3), replicas: Some(2), ..settings(stand_in.url()) };
    Qdrant::new(&settings, "space", DIMENSIONS).unwrap().apply(adding([1], 1)).await.unwrap();
    assert_eq!(stand_in.layouts(), [(Some(3), Some(2))]);
}

#[tokio::test]
async fn the_stand_in_takes_only_the_right_key() {
    let stand_in = StandIn::start();
    stand_in.demand_key("sesame");
    let with_key = |key: Option<&str>| {
        let settings = QdrantSettings { api_key: key.map(str::to_owned), ..settings(stand_in.url()) };
        Qdrant::new(&settings, "space", DIMENSIONS).unwrap()
    };
    for key in [None, Some("barley")] {
        for error in errors(&with_key(key)).await {
            assert!(matches!(error, VectorError::Denied(_)), "{error}");
        }
    }
    let index = with_key(Some("sesame"));
    index.apply(adding([1], 1)).await.unwrap();
    assert_eq!(nearest(&index, 1).await, Some(1));
}

#[tokio::test]
async fn calls_to_a_stalled_stand_in_end_at_their_deadline() {
    let (mut stand_in, index) = on_stand_in();
    index.apply(adding([1], 1)).await.unwrap();
    stand_in.stall(true);
    tokio::time::pause();
    let deadlines = errors(&index).await.map(|error| match error {
        VectorError::Deadline(deadline) => deadline,
        error => panic!("{error}"),
    });
    assert_eq!(deadlines, [TIMEOUT, TIMEOUT, TIMEOUT, TIMEOUT * 10]);
    tokio::time::resume();
    // A call sent before the clock jumped may still be on its way.
    stand_in.stop();
    stand_in.stall(false);
    stand_in.restart();
    assert_eq!(index.position().await.unwrap(), 1);
}

#[test]
fn bad_settings_are_named_and_the_key_is_not_quoted() {
    let stand_in = StandIn::start();
    let good = || settings(stand_in.url());
    for (settings, name) in [
        (QdrantSettings { url: "localhost:6334".parse().unwrap(), ..good() }, "qdrant.url"),
        (QdrantSettings { api_key: Some("sesame\n".into()), ..good() }, "qdrant.api_key"),
        (QdrantSettings { collection: "a/b".into(), ..good() }, "qdrant.collection"),
        (QdrantSettings { collection: String::new(), ..good() }, "qdrant.collection"),
    ] {
        let message = Qdrant::new(&settings, "space", DIMENSIONS).err().unwrap().to_string();
        assert!(message.starts_with(name) && !message.contains("sesame"), "{message}");
    }
}

const TIMEOUT: Duration = Duration::from_secs(60);

#[expect(deprecated, reason = "ring is the provider that the binary installs")]
fn settings(url: url::Url) -> QdrantSettings {
    // Fails when another test has installed it.
    let _ = rustls::crypto::ring::default_provider().install_default();
    let collection = format!("ragsplice_test_{}", uuid::Uuid::new_v4().simple());
    QdrantSettings { url, api_key: None, collection, timeout: TIMEOUT, shards: None, replicas: None }
}

fn on_stand_in() -> (StandIn, Qdrant) {
    let stand_in = StandIn::start();
    let index = Qdrant::new(&settings(stand_in.url()), "space", DIMENSIONS).unwrap();
    (stand_in, index)
}

/// The error of every call that reaches the server.
async fn errors(index: &Qdrant) -> [VectorError; 4] {
    [
        index.position().await.unwrap_err(),
        index.search(unit_vector(1), within(&["hr"]), 1).await.unwrap_err(),
        index.apply(adding([9], 9)).await.unwrap_err(),
        index.clear().await.unwrap_err(),
    ]
}

/// For an index that was at position 4 when its collection vanished.
async fn assert_refills_after_a_loss(index: &Qdrant) {
    let search = || index.search(unit_vector(4), within(&["hr"]), 1);
    assert!(matches!(search().await, Err(VectorError::Lost)));
    for _ in 0..2 {
        assert!(matches!(index.apply(adding([5], 5)).await, Err(VectorError::Lost)));
    }
    assert_eq!(index.position().await.unwrap(), 0);
    index.apply(adding(1..=2, 2)).await.unwrap();
    assert!(matches!(search().await, Err(VectorError::Lost)));
    index.apply(adding(3..=5, 5)).await.unwrap();
    assert_eq!(ids(&search().await.unwrap()), [4]);
    assert_eq!(index.passages().await.unwrap(), [1, 2, 3, 4, 5]);
}
