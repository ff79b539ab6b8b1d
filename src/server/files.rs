//! `/v1/files`: uploads, kept in the record until they are deleted.

use std::{
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use axum::{
    Extension, Json, Router,
    body::Body,
    extract::{DefaultBodyLimit, FromRequest, Multipart, Request, State},
    http::{
        StatusCode,
        header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    },
    response::IntoResponse,
    routing::get,
};
use bytes::Bytes;
use futures::stream;
use serde_json::{Value, json};

use super::{
    admission::Permit,
    app::App,
    body,
    keys::{Grant, Key},
    paging::Paging,
    path::Path,
    view::{CallerView, Visibility},
};
use crate::{
    index::{Full, NewUpload, Quota, Upload},
    wire::ApiError,
};

const MAX_FILENAME_BYTES: usize = 255;
const MAX_PURPOSE_BYTES: usize = 64;

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        // axum's body limit is off, since `limits.request_bytes` applies instead.
        .route("/v1/files", get(list).post(create).layer(DefaultBodyLimit::disable()))
        .route("/v1/files/{file}", get(show).delete(delete))
        .route("/v1/files/{file}/content", get(content))
}

pub(super) fn no_such_file(id: &str) -> ApiError {
    ApiError::not_found("file_not_found", format!("there is no file {id:?}"))
}

async fn find(app: &App, grant: &Arc<Grant>, id: &str, least: Visibility) -> Result<Upload, ApiError> {
    let wanted = id.to_owned();
    let found = app.with_view(grant, move |view| match view.store.record.files.get(&wanted)? {
        Some(upload) if view.upload(&upload)? >= least => Ok(Some(upload)),
        _ => Ok(None),
    });
    found.await?.ok_or_else(|| no_such_file(id))
}

async fn create(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Extension(permit): Extension<Permit>,
    request: Request,
) -> Result<Json<Value>, ApiError> {
    let (parts, body) = request.into_parts();
    let body = Body::from(body::read(body, &app.config.limits, &permit).await?);
    let (filename, purpose, content) = read_form(Request::from_parts(parts, body)).await?;
    // Ids sort by age, which gives the lists their order.
    let age = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    let id = format!("file-{age:014x}{:016x}", fastrand::u64(..));
    let (missing, quota) =
        (no_such_file(&id), Quota { own: grant.storage_bytes, all: app.config.limits.storage_bytes });
    let caller = Arc::clone(&grant);
    let stored = app.engine.store().run(move |store| {
        // The bytes are held until they are stored, even if the client has left.
        let _permit = permit;
        let (owner, uploader) = (&grant.name, grant.access.viewer.user().unwrap_or_default());
        let upload = NewUpload { id: &id, filename: &filename, purpose: &purpose, owner, uploader, content: &content };
        Ok((store.record.files.add(upload, quota)?, store.record.files.get(&id)?))
    });
    let (whose, limit) = match stored.await? {
        (Ok(()), upload) => return Ok(Json(describe(&upload.ok_or(missing)?, &caller))),
        (Err(Full::Own(limit)), _) => ("this key's", limit),
        (Err(Full::All(limit)), _) => ("the proxy's", limit),
    };
    let message = format!("the uploads would exceed {whose} `storage_bytes` of {limit}; delete some first");
    Err(ApiError::new(StatusCode::FORBIDDEN, "storage_quota_exceeded", message))
}

async fn list(State(app): State<Arc<App>>, Extension(grant): Key, paging: Paging) -> Result<Json<Value>, ApiError> {
    let (span, purpose) = (paging.span(10_000)?, paging.get("purpose"));
    let page = app.with_view(&grant, move |view| {
        let (record, grant) = (&view.store.record, view.grant);
        let scope = (!grant.knowledge.has_all()).then_some((grant.name.as_str(), &grant.knowledge.0[..]));
        let found = view.page(
            &span,
            |span| record.files.page(span, purpose.as_deref(), scope),
            |file| &file.id,
            CallerView::upload,
        )?;
        Ok(paging.page(&span, found.iter().map(|file| describe(file, grant)).collect()))
    });
    page.await
}

async fn show(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path(id): Path<String>,
) -> Result<Json<Value>, ApiError> {
    Ok(Json(describe(&find(&app, &grant, &id, Visibility::Entry).await?, &grant)))
}

async fn content(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path(id): Path<String>,
) -> Result<impl IntoResponse, ApiError> {
    let length = [(CONTENT_LENGTH, find(&app, &grant, &id, Visibility::Content).await?.bytes)];
    // A file that is deleted meanwhile ends short of its length, which the client sees as a broken response.
    let parts = stream::try_unfold(0, move |part| {
        let (store, id) = (Arc::clone(app.engine.store()), id.clone());
        async move { store.run(move |store| Ok(store.record.files.part(&id, part)?.map(|bytes| (bytes, part + 1)))).await }
    });
    let inert = [
        (CONTENT_TYPE, "application/octet-stream"),
        (CONTENT_DISPOSITION, "attachment"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((inert, length, Body::from_stream(parts)))
}

async fn delete(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path(id): Path<String>,
) -> Result<Json<Value>, ApiError> {
    let file = find(&app, &grant, &id, Visibility::Entry).await?;
    if !app.with_view(&grant, move |view| view.sees_every_attachment(&file)).await? {
        return Err(ApiError::forbidden("this file is also in a store that this key cannot reach; detach it instead"));
    }
    let (missing, reply) = (no_such_file(&id), json!({"id": id, "object": "file", "deleted": true}));
    app.engine.change(move |record| record.files.remove(&id)).await?.then_some(Json(reply)).ok_or(missing)
}

/// The file's name, purpose and content.
async fn read_form(request: Request) -> Result<(String, String, Bytes), ApiError> {
    let unreadable = |cause: String| ApiError::invalid(None, format!("send the file as multipart/form-data: {cause}"));
    let mut form = Multipart::from_request(request, &()).await.map_err(|error| unreadable(error.body_text()))?;
    let (mut file, mut purpose) = (None, None);
    while let Some(field) = form.next_field().await.map_err(|error| unreadable(error.body_text()))? {
        let name = field.name().unwrap_or_default().to_owned();
        // Some clients send the whole local path, and browsers escape a quotation mark.
        let filename =
            field.file_name().and_then(|path| path.rsplit(['/', '\\']).next()).map(|name| name.replace("%22", "\""));
        let value = field.bytes().await.map_err(|error| unreadable(error.body_text()))?;
        match name.as_str() {
            "file" => file = filename.map(|filename| (filename, value)),
            "purpose" => purpose = String::from_utf8(value.into()).ok(),
            _ if name.starts_with("expires_after") => {
                return Err(ApiError::invalid(Some("expires_after"), "`expires_after`: files do not expire here"));
            }
            _ => {}
        }
    }
    let (filename, content) =
        file.filter(|(name, _)| (1..=MAX_FILENAME_BYTES).contains(&name.len())).ok_or_else(|| {
            ApiError::invalid(
                Some("file"),
                format!("`file` is required, with a name of up to {MAX_FILENAME_BYTES} bytes"),
            )
        })?;
    let purpose = purpose
        .filter(|purpose| (1..=MAX_PURPOSE_BYTES).contains(&purpose.len()))
        .ok_or_else(|| ApiError::invalid(Some("purpose"), "`purpose` is required; use \"assistants\""))?;
    Ok((filename, purpose, content))
}

fn describe(Upload { id, filename, purpose, bytes, created_at, knowledge, .. }: &Upload, grant: &Grant) -> Value {
    let stores: Vec<_> = knowledge.iter().filter(|name| grant.knowledge.has(name)).collect();
    json!({
        "id": id, "object": "file", "filename": filename, "purpose": purpose, "bytes": bytes,
        "created_at": created_at, "status": "processed", "ragsplice": {"vector_store_ids": stores},
    })
}
