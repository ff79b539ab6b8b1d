//! `GET /ragsplice/turns`: the recorded turns that lie wholly within what a request may see.

use std::sync::Arc;

use axum::{Extension, Json, Router, extract::State, http::header::CONTENT_TYPE, response::IntoResponse, routing::get};
use serde_json::{Value, json};

use super::{
    app::App,
    keys::{Grant, Key, Right},
    path::Path,
    view::CallerView,
};
use crate::{
    index::{StoreError, Viewer},
    inspector::Recorded,
    wire::ApiError,
};

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new().route("/ragsplice/turns", get(list)).route("/ragsplice/turns/{id}", get(show))
}

async fn list(State(app): State<Arc<App>>, Extension(grant): Key) -> Result<Json<Value>, ApiError> {
    Ok(Json(json!({"data": visible(&app, &grant, None).await?.iter().map(|turn| &turn.summary).collect::<Vec<_>>()})))
}

async fn show(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path(id): Path<String>,
) -> Result<impl IntoResponse, ApiError> {
    let turn = visible(&app, &grant, Some(&id)).await?.pop().ok_or_else(|| {
        let cause = match app.inspector {
            Some(_) => "it is still running, has been forgotten, or went to another replica",
            None => "recording is off; start the proxy with --record-turns",
        };
        ApiError::not_found("turn_not_found", format!("there is no turn {id:?}: {cause}"))
    })?;
    Ok(([(CONTENT_TYPE, "application/json")], turn.detail.clone()))
}

async fn visible(app: &App, grant: &Arc<Grant>, id: Option<&str>) -> Result<Vec<Arc<Recorded>>, ApiError> {
    grant.require(Right::Inspect)?;
    let mut turns = app.inspector.as_ref().map(|inspector| inspector.turns()).unwrap_or_default();
    turns.retain(|turn| id.is_none_or(|id| id == turn.id));
    turns.retain(|turn| grant.profiles.has(&turn.model) && turn.knowledge.iter().all(|name| grant.knowledge.has(name)));
    let readable = app.with_view(grant, |view| {
        let shown = turns.into_iter().map(|turn| Ok(may_read(view, &turn)?.then_some(turn)));
        shown.filter_map(Result::transpose).collect()
    });
    readable.await
}

/// A turn's messages may quote anything that its caller could read, so the inspector must be that caller too.
fn may_read(view: &mut CallerView, turn: &Recorded) -> Result<bool, StoreError> {
    let mut is_all_open = true;
    for knowledge in &turn.knowledge {
        is_all_open &= view.sees_all_of(knowledge)?;
    }
    let is_caller = match (&turn.viewer, &view.grant.access.viewer) {
        (_, Viewer::Operator) => true,
        (Viewer::Named(theirs), Viewer::Named(own)) => theirs.iter().all(|name| own.contains(name)),
        (Viewer::Operator, Viewer::Named(_)) => is_all_open,
    };
    for (knowledge, name) in turn.documents.iter().filter(|_| is_caller && !is_all_open) {
        // A deleted document hides the turn, since its readers are no longer known.
        let is_outside = view.store.record.knowledge.get(knowledge)?.is_none();
        if !is_outside && view.document(knowledge, name)?.is_none() {
            return Ok(false);
        }
    }
    Ok(is_caller)
}
