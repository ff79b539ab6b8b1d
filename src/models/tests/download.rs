use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use axum::routing::{MethodRouter, get};
use futures::{StreamExt, stream};
use tempfile::TempDir;

use super::{assert_fails, loopback_http, serve};
use crate::models::hub::Hub;

const MODEL: &str = "acme/tiny-1.5";
const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

async fn hub(weights: MethodRouter) -> (Hub, TempDir) {
    let config = async |headers: HeaderMap| {
        assert_eq!(headers["authorization"], "Bearer token");
        ([("x-repo-commit", COMMIT)], r#"{"model_type": "bert"}"#)
    };
    let router = Router::new()
        .route(&format!("/{MODEL}/resolve/main/config.json"), get(config))
        .route(&format!("/{MODEL}/resolve/{COMMIT}/tokenizer.json"), get("{}"))
        .route(&format!("/{MODEL}/resolve/{COMMIT}/model.safetensors"), weights);
    let cache = tempfile::tempdir().unwrap();
    let hub = Hub {
        endpoint: serve(router).await.into(),
        token: Some("token".into()),
        offline: false,
        cache: Some(cache.path().into()),
        shared_cache: Some(cache.path().join("hub")),
        stall_timeout: Duration::from_secs(60),
    };
    (hub, cache)
}

#[tokio::test]
async fn concurrent_loads_download_once_and_later_ones_need_no_network() {
    let downloads = Arc::new(AtomicUsize::new(0));
    let counter = downloads.clone();
    let file = get(async move |headers: HeaderMap| {
        assert!(!headers.contains_key("authorization"), "the token is for the hub alone");
        counter.fetch_add(1, Ordering::SeqCst);
        "weights"
    });
    let storage = serve(Router::new().route("/", file)).await;
    let (mut hub, _cache) = hub(get(Redirect::temporary(storage.as_str()))).await;
    let http = loopback_http();

    let (first, _) =
        tokio::try_join!(hub.locate(MODEL, &["bert"], &http), hub.locate(MODEL, &["bert"], &http)).unwrap();
    assert_eq!(first.read("model.safetensors").unwrap(), b"weights");
    hub.endpoint = "no URL".into();
    assert_eq!(hub.locate(MODEL, &["bert"], &http).await.unwrap().path, first.path);
    assert_eq!(downloads.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn broken_download_leaves_no_model_and_names_the_way_out() {
    let cut = get(async || Body::from_stream(stream::iter([Ok("wei"), Err(io::Error::other("cut"))])));
    let (mut hub, cache) = hub(cut).await;
    let http = loopback_http();
    assert_fails(hub.locate(MODEL, &["bert"], &http).await, &[MODEL, "model.safetensors", "folder"]);
    assert_fails(hub.locate(MODEL, &["llama"], &http).await, &["not supported", "bert"]);
    assert_fails(hub.locate("acme/other", &["bert"], &http).await, &["404", "config.json"]);
    assert_fails(hub.locate("../missing", &["bert"], &http).await, &["neither"]);
    assert!(cache.path().join("acme").read_dir().unwrap().all(|entry| entry.unwrap().path().is_file()));
    hub.offline = true;
    assert_fails(hub.locate(MODEL, &["bert"], &http).await, &["HF_HUB_OFFLINE"]);
}

#[tokio::test]
async fn stalled_download_fails_and_the_next_goes_on_from_there() {
    let weights = get(async |headers: HeaderMap| match headers.get("range").map(|range| range.to_str().unwrap()) {
        Some("bytes=2-") => (StatusCode::PARTIAL_CONTENT, Body::from("ights")),
        _ => (StatusCode::OK, Body::from_stream(stream::iter([io::Result::Ok("wei")]).chain(stream::pending()))),
    });
    let (mut hub, _cache) = hub(weights).await;
    hub.stall_timeout = Duration::from_secs(2);
    assert_fails(hub.locate(MODEL, &["bert"], &loopback_http()).await, &["stalled"]);
    let folder = hub.locate(MODEL, &["bert"], &loopback_http()).await.unwrap();
    assert_eq!(folder.read("model.safetensors").unwrap(), b"weights");
}

#[tokio::test]
async fn weights_in_hugging_faces_own_cache_are_not_downloaded_again() {
    let (hub, cache) = hub(get(StatusCode::FORBIDDEN)).await;
    let snapshot = cache.path().join("hub/models--acme--tiny-1.5/snapshots").join(COMMIT);
    std::fs::create_dir_all(&snapshot).unwrap();
    std::fs::write(snapshot.join("model.safetensors"), "shared").unwrap();
    let folder = hub.locate(MODEL, &["bert"], &loopback_http()).await.unwrap();
    assert_eq!(folder.read("model.safetensors").unwrap(), b"shared");
}
