//! `/v1/vector_stores`: a knowledge base is a vector store whose id is its name.

mod attachments;
mod batches;
mod fields;
mod search;
mod store;

use std::sync::Arc;

use axum::{
    Extension, Json, Router,
    extract::State,
    http::{HeaderValue, StatusCode},
    middleware::map_response,
    response::Response,
    routing::{get, post},
};
use fields::{Description, Labels, Refused};
pub(super) use search::capped;
use serde::Deserialize;
use serde_json::{Value, json};
use store::{Reply, file_counts};
pub(super) use store::{no_such_store, within};

use super::{
    app::App,
    body::Parsed,
    files::no_such_file,
    keys::{Grant, Key},
    paging::Paging,
    path::Path,
    view::{CallerView, Visibility},
};
use crate::{
    config::check_knowledge_name,
    index::{Attributes, Knowledge, Record, Store, StoreError},
    wire::ApiError,
};

pub(super) fn routes() -> Router<Arc<App>> {
    let at = |path: &str| format!("/v1/vector_stores{path}");
    Router::new()
        .route(&at(""), get(list).post(create))
        .route(&at("/{store}"), get(show).post(update).delete(delete))
        .route(&at("/{store}/search"), post(search::search))
        .route(&at("/{store}/files"), get(attachments::list).post(attachments::create))
        .route(
            &at("/{store}/files/{file}"),
            get(attachments::show).post(attachments::update).delete(attachments::delete),
        )
        .route(&at("/{store}/files/{file}/content"), get(attachments::content))
        .route(&at("/{store}/file_batches"), post(batches::create))
        .route(&at("/{store}/file_batches/{batch}"), get(batches::show))
        .route(&at("/{store}/file_batches/{batch}/files"), get(batches::list))
        .route(&at("/{store}/file_batches/{batch}/cancel"), post(batches::cancel))
        .layer(map_response(async |mut response: Response| {
            // The SDKs otherwise wait a second or more between polls.
            response.headers_mut().insert("openai-poll-after-ms", HeaderValue::from_static("200"));
            response
        }))
}

#[derive(Deserialize)]
struct StoreFields {
    name: Option<String>,
    description: Option<Description>,
    file_ids: Option<Vec<String>>,
    metadata: Option<Labels>,
    #[serde(rename = "expires_after")]
    _expires_after: Option<Refused>,
}

/// Creating a store that exists gives that store, so a set-up script can be run twice.
async fn create(State(app): State<Arc<App>>, Extension(grant): Key, Parsed(fields): Parsed<StoreFields>) -> Reply {
    let name = fields.name.unwrap_or_else(|| format!("vs_{}", uuid::Uuid::new_v4().simple()));
    check_knowledge_name(&name).map_err(|fix| ApiError::invalid(Some("name"), fix))?;
    if !grant.knowledge.has(&name) {
        return Err(ApiError::forbidden(format!("this key may create only these stores: {:?}", grant.knowledge.0)));
    }
    if app.config.sources.contains_key(&name) {
        return Err(ApiError::invalid(Some("name"), format!("{name:?} is the name of an outside source")));
    }
    let files = fields::with_attributes(fields.file_ids.unwrap_or_default(), &Attributes::new());
    attachments::require_files(&app, &grant, &name, &files).await?;
    let id = name.clone();
    app.engine.store().run(move |store| store.record.knowledge.create(&id)).await?;
    label(&app, &name, fields.description, fields.metadata).await?;
    attachments::attach(&app, &grant, &name, files, None).await?;
    show(State(app), Extension(grant), Path(name)).await
}

async fn update(
    State(app): State<Arc<App>>,
    grant: Key,
    Path(id): Path<String>,
    Parsed(fields): Parsed<StoreFields>,
) -> Reply {
    if fields.name.is_some_and(|name| name != id) {
        return Err(ApiError::invalid(Some("name"), "`name` is the store's id, and cannot be changed"));
    }
    label(&app, &id, fields.description, fields.metadata).await?;
    show(State(app), grant, Path(id)).await
}

async fn label(
    app: &App,
    id: &str,
    description: Option<Description>,
    metadata: Option<Labels>,
) -> Result<(), ApiError> {
    let set = move |record: &Record, Knowledge { name, .. }| {
        description.map_or(Ok(()), |Description(text)| record.knowledge.set_description(&name, &text))?;
        metadata.map_or(Ok(()), |Labels(metadata)| record.knowledge.set_metadata(&name, &metadata))
    };
    within(app, id, set).await?;
    Ok(app.engine.store().run(Store::refresh).await?)
}

async fn show(State(app): State<Arc<App>>, Extension(grant): Key, Path(id): Path<String>) -> Reply {
    let base = within(&app, &id, |_, base| Ok(base)).await?;
    app.with_view(&grant, |view| describe(view, base)).await.map(Json)
}

async fn list(State(app): State<Arc<App>>, Extension(grant): Key, paging: Paging) -> Reply {
    let span = paging.span(20)?;
    let page = app.with_view(&grant, move |view| {
        let names = &view.grant.knowledge;
        let readable = view.store.record.knowledge.page(&span, (!names.has_all()).then_some(&names.0))?;
        Ok(paging.page(&span, readable.into_iter().map(|base| describe(view, base)).collect::<Result<_, _>>()?))
    });
    page.await
}

async fn delete(State(app): State<Arc<App>>, Extension(grant): Key, Path(id): Path<String>) -> Reply {
    if app.config.knowledge.get(&id).is_some_and(|base| !base.paths.is_empty()) {
        let message = format!("{id:?} is filled from watched paths and would come back; take them out of the settings");
        return Err(ApiError::new(StatusCode::CONFLICT, "vector_store_watched", message));
    }
    let name = id.clone();
    if !app.with_view(&grant, move |view| view.sees_all_of(&name)).await? {
        return Err(ApiError::forbidden("this store has documents that this request may not read; use `api_key`"));
    }
    let (missing, reply) = (no_such_store(&id), json!({"id": id, "object": "vector_store.deleted", "deleted": true}));
    app.engine.change(move |record| record.knowledge.remove(&id)).await?.then_some(Json(reply)).ok_or(missing)
}

fn describe(view: &mut CallerView, base: Knowledge) -> Result<Value, StoreError> {
    let (record, allowed) = (&view.store.record, view.allowed(&base.name)?.filter(|allowed| !allowed.is_whole()));
    let documents = match allowed {
        Some(allowed) => record.documents.list(&base.name, Some(&allowed), 0)?.1,
        None => record.documents.count(&base.name)?,
    };
    let attachments = record.attachments.tally(&base.name, None)?;
    let counts = file_counts(&attachments);
    Ok(json!({
        "id": base.name, "object": "vector_store", "name": base.name, "created_at": base.created_at,
        "status": if counts["in_progress"] == 0 { "completed" } else { "in_progress" },
        "file_counts": counts, "usage_bytes": attachments.iter().map(|attachment| attachment.bytes).sum::<u64>(),
        "last_active_at": null, "metadata": base.metadata, "description": base.description,
        "ragsplice": {"documents": documents},
    }))
}
