//! `GET /metrics` for Prometheus, and `GET /ragsplice/status` for the page.

use std::sync::{Arc, atomic::AtomicU64};

use axum::{Extension, Json, Router, extract::State, http::header::CONTENT_TYPE, response::IntoResponse, routing::get};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        family::Family,
        gauge::{ConstGauge, Gauge},
    },
    registry::Registry,
};
use serde_json::{Value, json};

use super::{
    app::App,
    keys::{Grant, Key, Right},
};
use crate::{
    breaker::{Condition, Level},
    config::Identity,
    index::{Hits, StoreError},
    metrics::{METRICS, PREFIX},
    wire::ApiError,
};

type Gauges = Family<Vec<(&'static str, String)>, Gauge<f64, AtomicU64>>;

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new().route("/metrics", get(metrics)).route("/ragsplice/status", get(status))
}

async fn metrics(State(app): State<Arc<App>>, Extension(grant): Key) -> Result<impl IntoResponse, ApiError> {
    grant.require(Right::Monitor)?;
    let backlog = passages_to_embed(&app).await?.unwrap_or(0);
    let (up, rates, supplied): (Gauges, Gauges, Gauges) = Default::default();
    for Condition { name, state, .. } in dependencies(&app, &grant) {
        up.get_or_create(&vec![("dependency", name)]).set(f64::from(matches!(state, Level::Up | Level::Unused)));
    }
    for hits in hit_rates(&app, &grant) {
        let (rate, Hits { profile, model, knowledge, trigger, passages, .. }) = (hits.rate(), hits);
        let labels = vec![("profile", profile), ("model", model), ("knowledge", knowledge), ("trigger", trigger)];
        rates.get_or_create(&labels).set(rate);
        supplied.get_or_create(&labels).set(passages.into());
    }
    let mut registry = Registry::with_prefix(PREFIX);
    METRICS.register(&mut registry);
    registry.register("dependency_up", "0 if the latest call to it failed", up);
    registry.register("hit_rate", "The share of supplied passages that answers used", rates);
    registry.register("hit_rate_passages", "The passages behind each hit rate", supplied);
    registry.register(
        "passages_to_embed",
        "Passages that the vector index has yet to take in",
        ConstGauge::new(backlog),
    );
    let reserved = ConstGauge::new(app.engine.budget.used());
    registry.register("reserved_bytes", "What large requests and files hold of limits.memory_bytes", reserved);
    registry.register(
        "lag_seconds",
        "The age of the oldest write that keyword search may lack",
        ConstGauge::new(app.engine.store().lag().as_secs_f64()),
    );
    let tasks = tokio::runtime::Handle::current().metrics().num_alive_tasks();
    registry.register("tasks", "Live asynchronous tasks", ConstGauge::new(tasks));
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = encode(&mut text, &registry);
    Ok(([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

async fn status(State(app): State<Arc<App>>, Extension(grant): Key) -> Result<Json<Value>, ApiError> {
    let monitors = grant.has(Right::Monitor);
    Ok(Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "key": Some(&grant.name).filter(|_| !grant.is_owner()),
        "rights": {"write": grant.has(Right::Write), "monitor": monitors, "inspect": grant.has(Right::Inspect)},
        "identity": grant.identity == Some(Identity::Header),
        "user": grant.access.viewer.user(),
        "request_bytes": app.config.limits.request_bytes,
        "keeps_gaps": app.engine.gaps.is_on(),
        "recording": app.inspector.is_some(),
        "ready": app.engine.readiness() == "ready",
        "role": if app.engine.replica.is_some() { "replica" } else if app.engine.store().record.is_shared() { "peer" } else { "writer" },
        "sources": app.config.sources.keys().filter(|name| grant.knowledge.has(name)).collect::<Vec<_>>(),
        "passages_to_embed": passages_to_embed(&app).await?,
        "dependencies": monitors.then(|| dependencies(&app, &grant)),
        "hit_rates": monitors.then(|| hit_rates(&app, &grant).map(|row| row.describe()).collect::<Vec<_>>()),
    })))
}

fn dependencies(app: &App, grant: &Grant) -> Vec<Condition> {
    let is_hidden =
        |condition: &Condition| condition.name.strip_prefix("source ").is_some_and(|name| !grant.knowledge.has(name));
    app.engine
        .breakers()
        .into_iter()
        .chain(app.engine.own_breakers())
        .map(|breaker| breaker.condition())
        .filter(|condition| !is_hidden(condition))
        .collect()
}

fn hit_rates(app: &App, grant: &Grant) -> impl Iterator<Item = Hits> {
    let mut rows = app.engine.feedback.totals();
    rows.retain(|row| grant.profiles.has(&row.profile) && grant.knowledge.has(&row.knowledge));
    rows.into_iter()
}

async fn passages_to_embed(app: &App) -> Result<Option<u64>, StoreError> {
    match &app.engine.retriever.vectors {
        Some(vectors) => match vectors.known_backlog().await {
            Err(StoreError::Unavailable(_)) => Ok(None),
            backlog => backlog.map(Some),
        },
        None => Ok(None),
    }
}
