//! `/v1/vector_stores/{store}/files`: which uploads a knowledge base holds.

use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{App, Grant, Key, Labels, Paging, Parsed, Path, Reply, files, no_such_file, no_such_store, within};
use crate::{
    index::{Attachment, Attributes, Missing},
    wire::ApiError,
};

#[derive(Deserialize)]
pub(super) struct NewAttachment {
    pub file_id: String,
    pub attributes: Option<Labels>,
}

#[derive(Deserialize)]
pub(super) struct NewAttributes {
    attributes: Option<Labels>,
}

pub(super) async fn create(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path(store): Path<String>,
    Parsed(NewAttachment { file_id, attributes }): Parsed<NewAttachment>,
) -> Reply {
    attach(&app, &grant, &store, vec![(file_id.clone(), attributes.unwrap_or_default().0)], None).await?;
    show(State(app), Path((store, file_id))).await
}

pub(super) async fn list(State(app): State<Arc<App>>, Path(store): Path<String>, paging: Paging) -> Reply {
    page(&within(&app, &store, |record, base| record.attachments(&base.name)).await?, &paging)
}

pub(super) async fn show(State(app): State<Arc<App>>, Path((store, file)): Path<(String, String)>) -> Reply {
    Ok(Json(describe(&find(&app, &store, &file).await?)))
}

pub(super) async fn update(
    State(app): State<Arc<App>>,
    Path((store, file)): Path<(String, String)>,
    Parsed(NewAttributes { attributes }): Parsed<NewAttributes>,
) -> Reply {
    let (id, Labels(attributes)) = (file.clone(), attributes.unwrap_or_default());
    within(&app, &store, move |record, base| record.set_attributes(&base.name, &id, &attributes)).await?;
    show(State(app), Path((store, file))).await
}

pub(super) async fn delete(State(app): State<Arc<App>>, Path((store, file)): Path<(String, String)>) -> Reply {
    let reply =
        json!({"id": find(&app, &store, &file).await?.file, "object": "vector_store.file.deleted", "deleted": true});
    app.engine.change(move |record| record.detach(&store, &file)).await?;
    Ok(Json(reply))
}

/// The passages that the file was split into.
pub(super) async fn content(State(app): State<Arc<App>>, Path((store, file)): Path<(String, String)>) -> Reply {
    find(&app, &store, &file).await?;
    let passages = within(&app, &store, move |record, base| record.passages_from(&base.name, &file)).await?;
    let data: Vec<_> = passages.iter().map(|stored| json!({"type": "text", "text": stored.passage.text})).collect();
    Ok(Json(json!({"object": "vector_store.file_content.page", "data": data, "has_more": false, "next_page": null})))
}

pub(super) async fn require_files(app: &App, grant: &Grant, wanted: &[(String, Attributes)]) -> Result<(), ApiError> {
    for (id, _) in wanted {
        files::find(app, grant, id).await?;
    }
    Ok(())
}

pub(super) async fn attach(
    app: &App,
    grant: &Grant,
    store: &str,
    files: Vec<(String, Attributes)>,
    batch: Option<String>,
) -> Result<(), ApiError> {
    within(app, store, |_, _| Ok(())).await?;
    require_files(app, grant, &files).await?;
    let attached = within(app, store, move |record, base| record.attach(&base.name, &files, batch.as_deref())).await?;
    attached.map_err(|missing| match missing {
        Missing::Knowledge => no_such_store(store),
        Missing::File(id) => no_such_file(&id),
    })
}

pub(super) fn page(attachments: &[Attachment], paging: &Paging) -> Reply {
    let wanted = attachments.iter().filter(|attachment| paging.wants("filter", &attachment.status));
    paging.page(wanted.map(describe).collect(), 20)
}

async fn find(app: &App, store: &str, file: &str) -> Result<Attachment, ApiError> {
    let id = file.to_owned();
    let found = within(app, store, move |record, base| record.attachment(&base.name, &id)).await?;
    found.ok_or_else(|| ApiError::not_found("file_not_found", format!("the store {store:?} has no file {file:?}")))
}

fn describe(attachment: &Attachment) -> Value {
    let Attachment { knowledge, file, bytes, attributes, status, failure, created_at, .. } = attachment;
    json!({
        "id": file, "object": "vector_store.file", "vector_store_id": knowledge, "created_at": created_at,
        "status": status, "last_error": failure, "usage_bytes": bytes, "attributes": attributes,
        "chunking_strategy": {"type": "other"},
    })
}
