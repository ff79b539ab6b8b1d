//! `/v1/vector_stores/{store}/files`: which uploads a knowledge base holds.

use std::sync::Arc;

use axum::{Extension, Json, extract::State};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    App, CallerView, Grant, Key, Labels, Paging, Parsed, Path, Visibility, no_such_file,
    store::{Reply, no_such_store, within},
};
use crate::{
    index::{Attachment, Attributes, Missing},
    server::{admission::Permit, documents::PASSAGE_BYTES},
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
    let attached =
        within(&app, &store, |record, base| Ok((record.attachments.get(&base.name, &file_id)?, file_id))).await?;
    Ok(Json(describe(&attached.0.ok_or_else(|| no_such_file(&attached.1))?)))
}

pub(super) async fn list(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path(store): Path<String>,
    paging: Paging,
) -> Reply {
    page(&app, &grant, &store, None, paging).await
}

pub(super) async fn show(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path((store, file)): Path<(String, String)>,
) -> Reply {
    Ok(Json(describe(&find(&app, &grant, &store, &file, Visibility::Entry).await?)))
}

pub(super) async fn update(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path((store, file)): Path<(String, String)>,
    Parsed(NewAttributes { attributes }): Parsed<NewAttributes>,
) -> Reply {
    let attributes = attributes.unwrap_or_default().0;
    let relabelled = Attachment { attributes, ..find(&app, &grant, &store, &file, Visibility::Entry).await? };
    let reply = describe(&relabelled);
    within(&app, &store, move |record, base| {
        record.attachments.set_attributes(&base.name, &file, &relabelled.attributes)
    })
    .await?;
    Ok(Json(reply))
}

pub(super) async fn delete(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path((store, file)): Path<(String, String)>,
) -> Reply {
    find(&app, &grant, &store, &file, Visibility::Entry).await?;
    let reply = json!({"id": file, "object": "vector_store.file.deleted", "deleted": true});
    app.engine.change(move |record| record.attachments.detach(&store, &file)).await?;
    Ok(Json(reply))
}

/// The passages that the file was split into.
pub(super) async fn content(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Extension(permit): Extension<Permit>,
    Path((store, file)): Path<(String, String)>,
) -> Reply {
    let id = find(&app, &grant, &store, &file, Visibility::Content).await?.file;
    permit
        .reserve(
            PASSAGE_BYTES
                * within(&app, &store, move |record, base| record.passages.count_of_origin(&base.name, &id)).await?,
        )
        .await?;
    // The file may have been read since it was found.
    let passages = app.with_view(&grant, move |view| {
        let (mut passages, allowed) = (view.store.record.passages.of_origin(&store, &file)?, view.allowed(&store)?);
        passages.retain(|passage| allowed.as_ref().is_none_or(|allowed| allowed.contains(passage.document)));
        Ok(passages)
    });
    let passages = passages.await?;
    let data: Vec<_> =
        passages.into_iter().map(|stored| json!({"type": "text", "text": stored.passage.text})).collect();
    let mut page =
        json!({"object": "vector_store.file_content.page", "data": null, "has_more": false, "next_page": null});
    page["data"] = data.into();
    Ok(Json(page))
}

/// Attaching a file again replaces its attributes, so an attachment that is hidden must stop it.
pub(super) async fn require_files(
    app: &App,
    grant: &Arc<Grant>,
    store: &str,
    wanted: &[(String, Attributes)],
) -> Result<(), ApiError> {
    let (store, ids) = (store.to_owned(), Vec::from_iter(wanted.iter().map(|(id, _)| id.clone())));
    let hidden = app.with_view(grant, move |view| {
        for id in ids {
            let (upload, attached) =
                (view.store.record.files.get(&id)?, view.store.record.attachments.get(&store, &id)?);
            let seen = upload.map_or(Ok(Visibility::Nothing), |upload| view.upload(&upload))?;
            if attached.map_or(Ok(seen), |attached| view.attachment(&attached))?.min(seen) == Visibility::Nothing {
                return Ok(Some(id));
            }
        }
        Ok(None)
    });
    hidden.await?.map_or(Ok(()), |id| Err(no_such_file(&id)))
}

pub(super) async fn attach(
    app: &App,
    grant: &Arc<Grant>,
    store: &str,
    files: Vec<(String, Attributes)>,
    batch: Option<String>,
) -> Result<(), ApiError> {
    within(app, store, |_, _| Ok(())).await?;
    require_files(app, grant, store, &files).await?;
    let attached =
        within(app, store, move |record, base| record.attachments.attach(&base.name, &files, batch.as_deref())).await?;
    attached.map_err(|missing| match missing {
        Missing::Knowledge => no_such_store(store),
        Missing::File(id) => no_such_file(&id),
    })
}

pub(super) async fn page(app: &App, grant: &Arc<Grant>, store: &str, batch: Option<String>, paging: Paging) -> Reply {
    let (span, name) = (paging.span(20)?, within(app, store, |_, base| Ok(base.name)).await?);
    let page = app.with_view(grant, move |view| {
        let (record, status) = (&view.store.record, paging.get("filter"));
        let read = |span: &_| record.attachments.page(&name, span, batch.as_deref(), status.as_deref());
        let found = view.page(&span, read, |attachment| &attachment.file, CallerView::attachment)?;
        Ok(paging.page(&span, found.iter().map(describe).collect()))
    });
    page.await
}

async fn find(
    app: &App,
    grant: &Arc<Grant>,
    store: &str,
    file: &str,
    least: Visibility,
) -> Result<Attachment, ApiError> {
    let (id, name) = (file.to_owned(), within(app, store, |_, base| Ok(base.name)).await?);
    let found = app.with_view(grant, move |view| match view.store.record.attachments.get(&name, &id)? {
        Some(attachment) if view.attachment(&attachment)? >= least => Ok(Some(attachment)),
        _ => Ok(None),
    });
    found
        .await?
        .ok_or_else(|| ApiError::not_found("file_not_found", format!("the store {store:?} has no file {file:?}")))
}

fn describe(attachment: &Attachment) -> Value {
    let Attachment { knowledge, file, filename, bytes, attributes, status, failure, warnings, created_at, .. } =
        attachment;
    json!({
        "id": file, "object": "vector_store.file", "vector_store_id": knowledge, "created_at": created_at,
        "status": status, "last_error": failure, "usage_bytes": bytes, "attributes": attributes,
        "chunking_strategy": {"type": "other"}, "ragsplice": {"filename": filename, "warnings": warnings},
    })
}
