//! The routes from which replicas follow this instance, and a replica's way of passing writes on.

use std::{sync::Arc, time::Duration};

use axum::{
    Extension, Json, Router,
    body::Body,
    extract::{Request, State},
    http::{
        HeaderMap, HeaderName, HeaderValue, StatusCode,
        header::{AUTHORIZATION, CONNECTION, CONTENT_TYPE, TRANSFER_ENCODING, VIA},
    },
    middleware::{self, Next},
    response::{IntoResponse, Response},
    routing::post,
};

use super::{
    admission::Permit,
    app::App,
    body::{self, Parsed},
    identity::{GROUPS_HEADER, USER_HEADER},
    keys::Key,
};
use crate::{
    cluster::replica::{
        Cursor, Page, Replica,
        writer::{HEAD_ROUTE, HITS_ROUTE, HitReport, PAGE_ROUTE, VECTORS_ROUTE, VectorRequest},
    },
    index::{Hits, Store},
    wire::ApiError,
};

const FORWARDED_BY: &str = "1.1 ragsplice";
/// How long a forwarded request's answer waits for this replica to show what the writer now has.
const CATCH_UP: Duration = Duration::from_secs(2);
const MAX_HASHES: usize = 4096;
const MAX_GAPS: usize = 1000;

pub(super) fn routes() -> Router<Arc<App>> {
    let owner_only = async |Extension(grant): Key, request: Request, next: Next| match grant.is_owner() {
        true => Ok(next.run(request).await),
        false => Err(ApiError::forbidden("a replica must present the writer's `api_key`")),
    };
    let routes = Router::new()
        .route(HEAD_ROUTE, post(head))
        .route(PAGE_ROUTE, post(page))
        .route(VECTORS_ROUTE, post(vectors))
        .route(HITS_ROUTE, post(hits));
    routes.route_layer(middleware::from_fn(owner_only))
}

async fn head(State(app): State<Arc<App>>, Parsed(cursor): Parsed<Cursor>) -> Result<Json<Page>, ApiError> {
    require_writer(&app)?;
    Ok(Json(app.engine.store().run(move |store| Page::blank(&store.record, cursor)).await?))
}

async fn page(State(app): State<Arc<App>>, Parsed(cursor): Parsed<Cursor>) -> Result<Json<Page>, ApiError> {
    require_writer(&app)?;
    Ok(Json(app.engine.store().run(move |store| Page::after(&store.record, cursor)).await?))
}

async fn vectors(
    State(app): State<Arc<App>>,
    Parsed(VectorRequest { space, hashes }): Parsed<VectorRequest>,
) -> Result<Json<Option<Vec<Vec<f32>>>>, ApiError> {
    if hashes.len() > MAX_HASHES {
        return Err(ApiError::invalid(Some("hashes"), format!("ask for up to {MAX_HASHES} vectors at a time")));
    }
    if app.engine.retriever.vectors.as_ref().is_none_or(|vectors| vectors.space().is_some_and(|ours| ours != space)) {
        let message = "the writer uses another embedding model, or none; give all the same model and embedding.url";
        return Err(ApiError::new(StatusCode::CONFLICT, "other_embedding", message));
    }
    Ok(Json(app.engine.store().run(move |store| store.record.vectors.get(&space, hashes)).await?.into_iter().collect()))
}

async fn hits(
    State(app): State<Arc<App>>,
    Parsed(HitReport { hits, gaps }): Parsed<HitReport>,
) -> Result<Json<Vec<Hits>>, ApiError> {
    let add = move |store: &Store| {
        gaps.chunks(MAX_GAPS).take(1).try_for_each(|gaps| store.record.gaps.add(gaps))?;
        store.record.hits.add(&hits)
    };
    Ok(Json(app.engine.store().run(add).await?))
}

/// The writer checks the client's key again, and applies that key's limits.
pub(super) async fn forward(
    app: &App,
    replica: &Replica,
    permit: &Permit,
    request: Request,
) -> Result<Response, ApiError> {
    let (parts, body) = request.into_parts();
    if parts.headers.get(VIA).is_some_and(|via| via == FORWARDED_BY) {
        return Err(not_the_writer());
    }
    let mut headers = HeaderMap::from_iter([(VIA, HeaderValue::from_static(FORWARDED_BY))]);
    for name in
        [AUTHORIZATION, CONTENT_TYPE, HeaderName::from_static(USER_HEADER), HeaderName::from_static(GROUPS_HEADER)]
    {
        headers.extend(parts.headers.get(&name).cloned().map(|value| (name, value)));
    }
    let path = parts.uri.path_and_query().map_or("/", |path| path.as_str());
    let body = body::read(body, &app.config.limits, permit).await?;
    let response = replica.writer.forward(parts.method.clone(), path, headers, body).await.map_err(|error| {
        replica.writer.breaker.fail(error.to_string());
        let message = format!("{error}; this replica still answers and searches, but cannot manage documents");
        let mut error = ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "writer_unavailable", message);
        error.retry_after = Some(5);
        error
    })?;
    // The replica catches up first, so that a client which has seen `completed` finds the file here at once.
    let _ = tokio::time::timeout(CATCH_UP, replica.read_log(app.engine.store())).await;

    let (status, mut headers) = (response.status(), response.headers().clone());
    [CONNECTION, TRANSFER_ENCODING].iter().for_each(|name| drop(headers.remove(name)));
    Ok((status, headers, Body::from_stream(response.bytes_stream())).into_response())
}

fn require_writer(app: &App) -> Result<(), ApiError> {
    app.engine.store().record.require_sound()?;
    app.engine.replica.as_ref().map_or(Ok(()), |_| Err(not_the_writer()))
}

fn not_the_writer() -> ApiError {
    ApiError::new(StatusCode::CONFLICT, "not_the_writer", "`writer` names an instance that is itself a replica")
}
