use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::routing::{MethodRouter, post};
use axum::{Json, Router};
use serde_json::{Value, json};

use super::{assert_close, assert_fails, loopback_http, serve, strings};
use crate::models::{ModelLocation, Purpose, load_embedder, load_reranker};

/// Serves `handler` both as the embeddings route under the base URL and at that URL itself.
async fn remote(handler: MethodRouter) -> ModelLocation {
    let url = serve(Router::new().route("/v1/embeddings", handler.clone()).route("/v1/", handler)).await;
    ModelLocation { model: "tiny".into(), url: Some(url.join("v1/").unwrap()), api_key: Some("key".into()) }
}

#[tokio::test]
async fn embedder_batches_orders_and_normalises() {
    let location = remote(post(async |headers: HeaderMap, Json(request): Json<Value>| {
        assert_eq!(headers["authorization"], "Bearer key");
        assert_eq!(request["model"], "tiny");
        let texts = request["input"].as_array().unwrap();
        assert!(texts.len() <= 32);
        let item = |(index, text): (_, &Value)| json!({"index": index, "embedding": [text.as_str().unwrap().len(), 4]});
        Json(json!({"data": texts.iter().enumerate().rev().map(item).collect::<Vec<_>>()}))
    }))
    .await;
    let embedder = load_embedder(&location, &Default::default(), &loopback_http()).await.unwrap();
    let vectors = embedder.embed((1..=40).map(|length| "a".repeat(length)).collect(), Purpose::Passage).await.unwrap();
    assert_eq!((embedder.dimensions(), vectors.len()), (2, 40));
    assert_close(&vectors[2], &[0.6, 0.8], 1e-6);
    assert!(vectors.is_sorted_by_key(|vector| vector[0]));
    assert!(embedder.reads("育儿假") && embedder.relevance(0.9) < 0.15);
}

#[tokio::test]
async fn failures_are_named_and_not_retried() {
    let http = loopback_http();
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let mut busy = remote(post(async move || {
        counter.fetch_add(1, Ordering::SeqCst);
        (StatusCode::TOO_MANY_REQUESTS, "slow down")
    }))
    .await;
    assert_fails(load_embedder(&busy, &Default::default(), &http).await, &["429", "slow down"]);
    assert_eq!(requests.load(Ordering::SeqCst), 1);
    busy.api_key = Some("key\n".into());
    assert_fails(load_embedder(&busy, &Default::default(), &http).await, &["api_key"]);

    for (body, cause) in [
        (r#"{"data": []}"#.to_owned(), "one result"),
        (r#"{"data": [{"embedding": [0, 0]}]}"#.to_owned(), "zero"),
        ("<html>".to_owned(), "shape"),
        (" ".repeat(17 << 20), "16 MiB"),
    ] {
        assert_fails(load_embedder(&remote(post(body)).await, &Default::default(), &http).await, &[cause]);
    }
}

#[tokio::test]
async fn reranker_restores_the_order_and_keeps_to_its_budget() {
    let location = remote(post(async |Json(request): Json<Value>| {
        let [first, second] = match request["query"].as_str().unwrap() {
            "logits" => [0.0, 20.0],
            "hang" => std::future::pending().await,
            query @ "private" => return Err((StatusCode::BAD_REQUEST, format!("cannot rank {query}"))),
            _ => [0.25, 0.75],
        };
        Ok(Json(json!({"results": [{"index": 1, "relevance_score": second}, {"index": 0, "relevance_score": first}]})))
    }))
    .await;
    let reranker = load_reranker(&location, &loopback_http()).await.unwrap();
    let score = |query: &str, budget| reranker.score(query.into(), strings(&["a", "b"]), budget);
    assert_eq!(score("plain", Duration::MAX).await.unwrap(), [0.25, 0.75]);
    assert_close(&score("logits", Duration::MAX).await.unwrap(), &[0.5, 1.0], 1e-6);
    assert!(score("hang", Duration::from_millis(10)).await.unwrap().is_empty());
    let refusal = score("private", Duration::MAX).await.unwrap_err().to_string();
    assert!(refusal.ends_with("400 Bad Request"), "a server's words may repeat the query: {refusal}");
    assert_fails(reranker.score("plain".into(), strings(&["a"]), Duration::MAX).await, &["one result"]);
}
