//! `GET /ragsplice/turns`: the recorded turns that lie wholly within a key's scope.

use std::sync::Arc;

use axum::{Extension, Json, Router, extract::State, http::header::CONTENT_TYPE, response::IntoResponse, routing::get};
use serde_json::{Value, json};

use super::{
    App,
    keys::{Grant, Key, Right},
    path::Path,
};
use crate::{inspector::Recorded, wire::ApiError};

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new().route("/ragsplice/turns", get(list)).route("/ragsplice/turns/{id}", get(show))
}

async fn list(State(app): State<Arc<App>>, Extension(grant): Key) -> Result<Json<Value>, ApiError> {
    Ok(Json(json!({"data": visible(&app, &grant)?.iter().map(|turn| &turn.summary).collect::<Vec<_>>()})))
}

async fn show(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path(id): Path<String>,
) -> Result<impl IntoResponse, ApiError> {
    let turn = visible(&app, &grant)?.into_iter().find(|turn| turn.id == id).ok_or_else(|| {
        let cause = match app.inspector {
            Some(_) => "it is still running, has been forgotten, or went to another replica",
            None => "recording is off; start the proxy with --record-turns",
        };
        ApiError::not_found("turn_not_found", format!("there is no turn {id:?}: {cause}"))
    })?;
    Ok(([(CONTENT_TYPE, "application/json")], turn.detail.clone()))
}

fn visible(app: &App, grant: &Grant) -> Result<Vec<Arc<Recorded>>, ApiError> {
    grant.require(Right::Inspect)?;
    let mut turns = app.inspector.as_ref().map(|inspector| inspector.turns()).unwrap_or_default();
    turns.retain(|turn| grant.profiles.has(&turn.model) && turn.knowledge.iter().all(|name| grant.knowledge.has(name)));
    Ok(turns)
}
