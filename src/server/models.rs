//! `GET /v1/models`: the profiles, and the upstream's own models where any name is passed on.

use axum::Json;
use serde_json::{Value, json};

use super::{path::Path, turns::Call};
use crate::{
    config::{ANY_MODEL, Profile},
    wire::ApiError,
};

pub(super) async fn list(call: Call) -> Json<Value> {
    let (profiles, allowed) = (&call.app.config.profiles, &call.grant.profiles);
    let names = if allowed.has_all() { profiles.keys().collect::<Vec<_>>() } else { allowed.0.iter().collect() };
    let served = names.into_iter().filter(|name| *name != ANY_MODEL && call.resolve(name).is_ok());
    let mut models: Vec<_> = served.map(|name| model(name)).collect();
    if let Ok((.., target)) = call.resolve(ANY_MODEL) {
        match target.upstream.models(&target.caller).await {
            Ok(body) => {
                let listed: Value = serde_json::from_slice(&body).unwrap_or_default();
                let is_new = |entry: &&Value| entry["id"].as_str().is_some_and(|id| !profiles.contains_key(id));
                models.extend(listed["data"].as_array().into_iter().flatten().filter(is_new).cloned());
            }
            Err(error) => tracing::warn!(status = error.status().as_u16(), "the upstream did not list its models"),
        }
    }
    Json(json!({"object": "list", "data": models}))
}

pub(super) async fn show(call: Call, Path(name): Path<String>) -> Result<Json<Value>, ApiError> {
    call.resolve(&name).map(|_| Json(model(&name)))
}

/// For the page: what a model name searches with this key, and what a request may add.
pub(super) async fn reach(call: Call, Path(name): Path<String>) -> Result<Json<Value>, ApiError> {
    let Profile { enabled, knowledge, optional_knowledge, .. } = call.grant.narrow(call.resolve(&name)?.1);
    Ok(Json(json!({"enabled": enabled, "knowledge": knowledge, "optional_knowledge": optional_knowledge})))
}

fn model(name: &str) -> Value {
    json!({"id": name, "object": "model", "created": 0, "owned_by": "ragsplice"})
}
