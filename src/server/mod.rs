//! The HTTP surface: routes, guards, and the one place where errors become responses.

mod access;
mod agents;
mod body;
mod chat;
mod dify;
mod documents;
mod embeddings;
mod files;
mod inspect;
mod keys;
mod listen;
mod models;
mod monitor;
mod observer;
mod paging;
mod path;
mod patience;
mod replication;
mod responses;
mod streaming;
mod summaries;
mod throttle;
mod turns;
mod ui;
mod vector_stores;

use std::sync::Arc;

use agents::Rounds;
use axum::{
    Json, Router,
    extract::State,
    http::{Method, StatusCode, Uri, header::RETRY_AFTER},
    middleware,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use keys::Keyring;
pub(crate) use listen::{bind, serve};
use serde_json::json;
use summaries::Summaries;
use throttle::Allowance;
use tower::ServiceBuilder;

use crate::{config::Config, engine::Engine, index::StoreError, inspector::Inspector, sharing::Stash, wire::ApiError};

struct App {
    config: Arc<Config>,
    engine: Engine,
    keyring: Keyring,
    /// The whole instance's.
    allowance: Allowance,
    /// The passages of turns that Dify's chatflow has marked.
    citations: Stash,
    rounds: Rounds,
    summaries: Summaries,
    inspector: Option<Inspector>,
}

pub(crate) fn router(config: Arc<Config>, engine: Engine) -> Router {
    let app = Arc::new(App {
        keyring: Keyring::new(&config),
        allowance: Allowance::new(None, config.limits.concurrent_requests),
        citations: Stash::new("citations", config.limits.citations_ms.duration(), engine.sharing.clone()),
        rounds: Rounds::new(engine.sharing.clone()),
        summaries: Summaries::new(engine.sharing.clone()),
        inspector: config.record_turns.then(|| Inspector::new(config.limits.recorded_bytes)),
        config,
        engine,
    });
    let guards = ServiceBuilder::new().layer(middleware::from_fn_with_state(Arc::clone(&app), access::guard));
    Router::new()
        .route("/v1/chat/completions", post(chat::complete))
        .route("/v1/responses", post(responses::create))
        .route("/v1/embeddings", post(embeddings::relay))
        .route("/v1/models", get(models::list))
        .route("/v1/models/{*model}", get(models::show))
        .route("/documents/{knowledge}/{*name}", get(documents::show))
        .route("/ragsplice/knowledge/{knowledge}", get(documents::list))
        .merge(files::routes())
        .merge(vector_stores::routes())
        .merge(monitor::routes())
        .merge(inspect::routes())
        .merge(replication::routes())
        .route_layer(guards)
        .merge(dify::routes())
        .merge(ui::routes())
        .route("/healthz", get(async || Json(json!({"status": "ok"}))))
        .route("/readyz", get(readiness))
        .fallback(async |uri: Uri| {
            ApiError::not_found("unknown_url", format!("there is no route {}; the API is under /v1", uri.path()))
        })
        .method_not_allowed_fallback(async |method: Method, uri: Uri| {
            ApiError::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "invalid_method",
                format!("{} does not take {method}", uri.path()),
            )
        })
        .with_state(app)
}

async fn readiness(State(app): State<Arc<App>>) -> Response {
    match app.engine.is_ready() {
        true => Json(json!({"status": "ready"})).into_response(),
        false => (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": "indexing"}))).into_response(),
    }
}

impl IntoResponse for ApiError {
    fn into_response(mut self) -> Response {
        match self.original.take() {
            Some(original) => (self.status, original.0, original.1).into_response(),
            None => error_response(&self, self.to_json()),
        }
    }
}

fn error_response(error: &ApiError, body: serde_json::Value) -> Response {
    (error.status, error.retry_after.map(|seconds| [(RETRY_AFTER, seconds)]), Json(body)).into_response()
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "the store failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "store_error", "the store failed; the proxy's log has the cause")
    }
}
