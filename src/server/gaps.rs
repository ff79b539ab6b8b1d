//! `GET /ragsplice/gaps`: the questions within a key's scope that the documents did not answer.

use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use serde_json::{Value, json};

use super::{
    app::App,
    keys::{Key, Right},
};
use crate::{clock::unix_now, gaps, wire::ApiError};

pub(super) const ROUTE: &str = "/ragsplice/gaps";

pub(super) async fn list(State(app): State<Arc<App>>, Extension(grant): Key) -> Result<Json<Value>, ApiError> {
    grant.require(Right::Inspect)?;
    app.engine.save_gaps().await;
    let groups = app.engine.store().run(move |store| {
        let mut asked = store.record.gaps.current(unix_now())?;
        asked
            .retain(|gap| grant.profiles.has(&gap.model) && gap.knowledge.iter().all(|name| grant.knowledge.has(name)));
        Ok(gaps::group(asked))
    });
    let groups = gaps::join_paraphrases(groups.await?, app.engine.retriever.vectors.as_deref()).await;
    Ok(Json(json!({"keep_days": app.config.keep_gaps_days, "data": groups})))
}
