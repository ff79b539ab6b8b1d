//! The HTTP surface: routes, guards, and the one place where errors become responses.

mod access;
mod body;
mod chat;
mod documents;
mod files;
mod listen;
mod models;
mod paging;
mod path;
mod vector_stores;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Context;
use axum::{
    Json, Router,
    extract::State,
    http::{Method, StatusCode, Uri},
    middleware,
    response::{IntoResponse, Response},
    routing::{get, post},
};
pub(crate) use listen::{bind, serve};
use serde_json::json;
use tower::ServiceBuilder;

use crate::{
    config::{ANY_MODEL, Config, Profile},
    engine::Engine,
    index::StoreError,
    upstream::{Scorer, Upstream},
    wire::ApiError,
};

struct App {
    config: Arc<Config>,
    engine: Engine,
    upstreams: BTreeMap<String, Arc<Upstream>>,
    scorer: Option<Arc<Scorer>>,
}

pub(crate) fn router(config: Arc<Config>, engine: Engine) -> anyhow::Result<Router> {
    let mut upstreams = BTreeMap::new();
    for (name, settings) in &config.upstreams {
        let upstream = Upstream::new(settings.clone(), config.limits.event_bytes).context("cannot set up TLS")?;
        upstreams.insert(name.clone(), Arc::new(upstream));
    }
    let scorer = config.scorer.clone().map(|settings| Arc::new(Scorer::new(settings, engine.http.clone())));
    let app = Arc::new(App { config, engine, upstreams, scorer });
    let guards = ServiceBuilder::new().layer(middleware::from_fn_with_state(Arc::clone(&app), access::guard));
    Ok(Router::new()
        .route("/v1/chat/completions", post(chat::complete))
        .route("/v1/models", get(models::list))
        .route("/v1/models/{*model}", get(models::show))
        .route("/documents/{knowledge}/{*name}", get(documents::show))
        .merge(files::routes())
        .merge(vector_stores::routes())
        .layer(guards)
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
        .with_state(app))
}

impl App {
    /// The profile that serves a model name, and its upstream.
    fn profile(&self, model: &str) -> Result<(&Profile, &Arc<Upstream>), ApiError> {
        let profiles = &self.config.profiles;
        let profile = profiles.get(model).or_else(|| profiles.get(ANY_MODEL));
        let upstream = profile.and_then(|profile| self.upstreams.get(self.config.upstream_of(profile)?));
        profile.zip(upstream).ok_or_else(|| {
            let known = profiles.keys().cloned().collect::<Vec<_>>().join(", ");
            ApiError::not_found("model_not_found", format!("there is no model {model:?}; use one of: {known}"))
        })
    }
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
            None => (self.status, Json(self.to_json())).into_response(),
        }
    }
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "the store failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "store_error", "the store failed; the proxy's log has the cause")
    }
}
