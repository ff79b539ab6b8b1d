//! `GET /v1/models`: the profiles, and the upstream's own models where any name is passed on.

use std::sync::Arc;

use axum::{Json, extract::State, http::HeaderMap};
use serde_json::{Value, json};

use super::{App, path::Path};
use crate::{config::ANY_MODEL, wire::ApiError};

pub(super) async fn list(State(app): State<Arc<App>>, headers: HeaderMap) -> Json<Value> {
    let profiles = &app.config.profiles;
    let mut models: Vec<_> = profiles.keys().filter(|name| *name != ANY_MODEL).map(|name| model(name)).collect();
    if let Ok((_, upstream)) = app.profile(ANY_MODEL) {
        match upstream.models(&app.caller(&headers, upstream)).await {
            Ok(body) => {
                let listed: Value = serde_json::from_slice(&body).unwrap_or_default();
                let is_new = |entry: &&Value| entry["id"].as_str().is_some_and(|id| !profiles.contains_key(id));
                models.extend(listed["data"].as_array().into_iter().flatten().filter(is_new).cloned());
            }
            Err(error) => tracing::warn!(status = error.status.as_u16(), "the upstream did not list its models"),
        }
    }
    Json(json!({"object": "list", "data": models}))
}

pub(super) async fn show(State(app): State<Arc<App>>, Path(name): Path<String>) -> Result<Json<Value>, ApiError> {
    app.profile(&name).map(|_| Json(model(&name)))
}

fn model(name: &str) -> Value {
    json!({"id": name, "object": "model", "created": 0, "owned_by": "ragsplice"})
}
