//! The HTTP surface: its routes and their guards.

mod access;
mod admission;
mod agents;
mod app;
mod body;
mod chat;
mod dify;
mod document_page;
mod documents;
mod embeddings;
mod errors;
mod files;
mod gaps;
mod identity;
mod inspect;
mod jwt;
mod keys;
mod listen;
mod models;
mod monitor;
mod observer;
mod paging;
mod path;
mod replication;
mod responses;
mod streaming;
mod summaries;
mod turns;
mod ui;
mod vector_stores;
mod view;

use std::sync::Arc;

use admission::Limiter;
use agents::Rounds;
use app::App;
use axum::{
    Json, Router,
    extract::State,
    http::{Method, StatusCode, Uri},
    middleware,
    response::{IntoResponse, Response},
    routing::{get, post},
};
use keys::Keyring;
pub(crate) use listen::{Routes, bind, serve};
use serde_json::json;
use summaries::Summaries;
use tower::ServiceBuilder;

use crate::{
    cluster::redis::Stash,
    config::Config,
    engine::{DATABASE_DOWN, Engine},
    index::StoreError,
    inspector::Inspector,
    links::Signer,
    wire::ApiError,
};

/// The API, under settings that can be replaced while it serves.
pub(crate) struct Api {
    app: Arc<App>,
    pub routes: Routes,
}

impl Api {
    pub(crate) fn new(config: Arc<Config>, engine: Engine) -> Result<Self, StoreError> {
        let app = Arc::new(App {
            keyring: Keyring::new(&config, &engine.http, None),
            signer: signer(&config, &engine)?,
            limiter: Limiter::new(None, config.limits.concurrent_requests).into(),
            citations: Stash::new("citations", config.limits.citations_ms.duration(), engine.redis.clone()).into(),
            rounds: Rounds::new(engine.redis.clone()).into(),
            summaries: Summaries::new(engine.redis.clone()),
            inspector: config.record_turns.then(|| Inspector::new(config.limits.recorded_bytes).into()),
            config,
            engine,
        });
        Ok(Self { routes: router(Arc::clone(&app)).into(), app })
    }

    pub(crate) fn has_keys(&self) -> bool {
        self.app.config.has_keys()
    }

    /// The next request gets these settings, also on a connection that is open.
    pub(crate) fn reload(&mut self, config: Arc<Config>) -> Result<(), StoreError> {
        let App { engine, keyring, limiter, citations, rounds, summaries, inspector, .. } = &*self.app;
        self.app = Arc::new(App {
            keyring: Keyring::new(&config, &engine.http, Some(keyring)),
            signer: signer(&config, engine)?,
            limiter: Arc::clone(limiter),
            citations: Arc::clone(citations),
            rounds: Arc::clone(rounds),
            summaries: summaries.clone(),
            inspector: inspector.clone(),
            config,
            engine: engine.clone(),
        });
        self.app.engine.reload(&self.app.config);
        self.routes.replace(router(Arc::clone(&self.app)));
        Ok(())
    }
}

fn signer(config: &Config, engine: &Engine) -> Result<Option<Signer>, StoreError> {
    config
        .has_keys()
        .then(|| engine.store().record.settings.link_secret().map(|secret| Signer::new(&secret)))
        .transpose()
}

fn router(app: Arc<App>) -> Router {
    let cors = (!app.config.cors_origins.is_empty()).then(|| access::cors(&app.config));
    let guards = ServiceBuilder::new().layer(middleware::from_fn_with_state(Arc::clone(&app), access::guard));
    let router = Router::new()
        .route("/v1/chat/completions", post(chat::complete))
        .route("/v1/responses", post(responses::create))
        .route("/v1/embeddings", post(embeddings::relay))
        .route("/v1/models", get(models::list))
        .route("/v1/models/{*model}", get(models::show))
        .route("/ragsplice/profiles/{*model}", get(models::reach))
        .route(documents::ROUTE, get(documents::show))
        .route(gaps::ROUTE, get(gaps::list))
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
        .with_state(app);
    cors.into_iter().fold(router, Router::layer)
}

/// Without its database an instance still answers as the plain model, which a load balancer may prefer to nothing.
async fn readiness(State(app): State<Arc<App>>, uri: Uri) -> Response {
    match app.engine.readiness() {
        status if status == "ready" || (status == DATABASE_DOWN && uri.query() == Some("allow=database_down")) => {
            Json(json!({"status": status})).into_response()
        }
        status => (StatusCode::SERVICE_UNAVAILABLE, Json(json!({"status": status}))).into_response(),
    }
}
