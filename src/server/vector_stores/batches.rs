//! `/v1/vector_stores/{store}/file_batches`: a batch is the attachments that were made together.

use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use serde::Deserialize;
use serde_json::json;

use super::{
    App, Key, Labels, Paging, Parsed, Path,
    attachments::{NewAttachment, attach, page},
    fields::with_attributes,
    store::{Reply, file_counts, within},
};
use crate::{index::Tally, wire::ApiError};

const MAX_FILES: usize = 2000;

#[derive(Deserialize)]
pub(super) struct NewBatch {
    file_ids: Option<Vec<String>>,
    /// For each of `file_ids`.
    attributes: Option<Labels>,
    files: Option<Vec<NewAttachment>>,
}

pub(super) async fn create(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path(store): Path<String>,
    Parsed(batch): Parsed<NewBatch>,
) -> Reply {
    let (ids, labelled) = (batch.file_ids.unwrap_or_default(), batch.files.unwrap_or_default());
    if !(1..=MAX_FILES).contains(&(ids.len() + labelled.len())) {
        return Err(ApiError::invalid(
            Some("file_ids"),
            format!("name 1 to {MAX_FILES} files in `file_ids` or `files`"),
        ));
    }
    let mut files = with_attributes(ids, &batch.attributes.unwrap_or_default().0);
    files.extend(labelled.into_iter().map(|file| (file.file_id, file.attributes.unwrap_or_default().0)));
    let id = format!("vsfb_{}", uuid::Uuid::new_v4().simple());
    attach(&app, &grant, &store, files, Some(id.clone())).await?;
    show(State(app), Path((store, id))).await
}

pub(super) async fn show(State(app): State<Arc<App>>, Path((store, id)): Path<(String, String)>) -> Reply {
    let members = members(&app, &store, &id).await?;
    let counts = file_counts(&members);
    let status = ["in_progress", "cancelled"].into_iter().find(|&status| counts[status] != 0).unwrap_or("completed");
    Ok(Json(json!({
        "id": id, "object": "vector_store.files_batch", "vector_store_id": store, "status": status,
        "created_at": members.iter().map(|tally| tally.created_at).min(), "file_counts": counts,
    })))
}

pub(super) async fn list(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path((store, id)): Path<(String, String)>,
    paging: Paging,
) -> Reply {
    members(&app, &store, &id).await?;
    page(&app, &grant, &store, Some(id), paging).await
}

pub(super) async fn cancel(State(app): State<Arc<App>>, Path((store, id)): Path<(String, String)>) -> Reply {
    let (knowledge, batch) = (store.clone(), id.clone());
    app.engine.change(move |record| record.attachments.cancel_batch(&knowledge, &batch)).await?;
    show(State(app), Path((store, id))).await
}

async fn members(app: &App, store: &str, id: &str) -> Result<Vec<Tally>, ApiError> {
    let batch = id.to_owned();
    let members = within(app, store, move |record, base| record.attachments.tally(&base.name, Some(&batch))).await?;
    let missing = || ApiError::not_found("batch_not_found", format!("the store {store:?} has no batch {id:?}"));
    Some(members).filter(|members| !members.is_empty()).ok_or_else(missing)
}
