//! `/v1/files`: uploads, kept in the record until they are deleted.

use std::{
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use axum::{
    Extension, Json, Router,
    body::Body,
    extract::{DefaultBodyLimit, FromRequest, Multipart, Request, State},
    http::header::{CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    response::IntoResponse,
    routing::get,
};
use bytes::Bytes;
use serde_json::{Value, json};

use super::{
    App, body,
    keys::{Grant, Key},
    paging::Paging,
    path::Path,
};
use crate::{index::Upload, wire::ApiError};

const MAX_FILENAME_BYTES: usize = 255;
const MAX_PURPOSE_BYTES: usize = 64;

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        // `limits.request_bytes` applies instead.
        .route("/v1/files", get(list).post(create).layer(DefaultBodyLimit::disable()))
        .route("/v1/files/{file}", get(show).delete(delete))
        .route("/v1/files/{file}/content", get(content))
}

pub(super) fn no_such_file(id: &str) -> ApiError {
    ApiError::not_found("file_not_found", format!("there is no file {id:?}"))
}

/// A file that the key may not see looks absent.
pub(super) async fn find(app: &App, grant: &Grant, id: &str) -> Result<Upload, ApiError> {
    let wanted = id.to_owned();
    let upload = app.engine.store().run(move |store| store.record.upload(&wanted)).await?;
    upload.filter(|file| grant.sees(file)).ok_or_else(|| no_such_file(id))
}

async fn create(State(app): State<Arc<App>>, Extension(grant): Key, request: Request) -> Result<Json<Value>, ApiError> {
    let (parts, body) = request.into_parts();
    let body = Body::from(body::read(body, &app.config.limits).await?);
    let (filename, purpose, content) = read_form(Request::from_parts(parts, body)).await?;
    // Ids sort by age, which gives the lists their order.
    let age = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
    let id = format!("file-{age:014x}{:016x}", fastrand::u64(..));
    let missing = no_such_file(&id);
    let stored = app.engine.store().run(move |store| {
        store.record.add_upload(&id, &filename, &purpose, &grant.name, &content)?;
        store.record.upload(&id)
    });
    Ok(Json(describe(&stored.await?.ok_or(missing)?)))
}

async fn list(State(app): State<Arc<App>>, Extension(grant): Key, paging: Paging) -> Result<Json<Value>, ApiError> {
    let uploads = app.engine.store().run(|store| store.record.uploads()).await?;
    let wanted = uploads.iter().filter(|file| grant.sees(file) && paging.wants("purpose", &file.purpose));
    paging.page(wanted.map(describe).collect(), 10_000)
}

async fn show(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path(id): Path<String>,
) -> Result<Json<Value>, ApiError> {
    Ok(Json(describe(&find(&app, &grant, &id).await?)))
}

async fn content(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path(id): Path<String>,
) -> Result<impl IntoResponse, ApiError> {
    find(&app, &grant, &id).await?;
    let missing = no_such_file(&id);
    let content = app.engine.store().run(move |store| store.record.upload_content(&id)).await?.ok_or(missing)?;
    let inert = [
        (CONTENT_TYPE, "application/octet-stream"),
        (CONTENT_DISPOSITION, "attachment"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    Ok((inert, content))
}

async fn delete(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path(id): Path<String>,
) -> Result<Json<Value>, ApiError> {
    if !find(&app, &grant, &id).await?.knowledge.iter().all(|name| grant.knowledge.has(name)) {
        return Err(ApiError::forbidden("this file is also in a store that this key cannot reach; detach it instead"));
    }
    let (missing, reply) = (no_such_file(&id), json!({"id": id, "object": "file", "deleted": true}));
    app.engine.change(move |record| record.remove_upload(&id)).await?.then_some(Json(reply)).ok_or(missing)
}

/// The file's name, purpose and content.
async fn read_form(request: Request) -> Result<(String, String, Bytes), ApiError> {
    let unreadable = |cause: String| ApiError::invalid(None, format!("send the file as multipart/form-data: {cause}"));
    let mut form = Multipart::from_request(request, &()).await.map_err(|error| unreadable(error.body_text()))?;
    let (mut file, mut purpose) = (None, None);
    while let Some(field) = form.next_field().await.map_err(|error| unreadable(error.body_text()))? {
        let name = field.name().unwrap_or_default().to_owned();
        // Some clients send the whole local path.
        let filename = field.file_name().and_then(|path| path.rsplit(['/', '\\']).next()).map(String::from);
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

fn describe(Upload { id, filename, purpose, bytes, created_at, .. }: &Upload) -> Value {
    json!({
        "id": id, "object": "file", "filename": filename, "purpose": purpose, "bytes": bytes,
        "created_at": created_at, "status": "processed",
    })
}
