//! `POST /dify/retrieval`: Dify's External Knowledge API.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    body::Body,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    config::{Limits, Profile},
    index::{Access, Attributes, Record, StoreError, StoredDocument},
    report::{Degraded, Source},
    retrieval::{Conditions, Query},
    server::{
        app::App,
        body,
        errors::{error_response, search_failed},
        keys::bearer,
    },
    wire::{ApiError, parse_body},
};

/// Dify gives up after 5 s.
const DEADLINE: Duration = Duration::from_millis(4500);
/// A condition may be tried on every value of an attribute, so their size needs a cap.
const MAX_BODY_BYTES: usize = 256 << 10;
const DEFAULT_TOP_K: usize = 4;
const MAX_TOP_K: usize = 100;
const MAX_COMPARISONS: usize = 1000;
const MAX_KNOWLEDGE: usize = 32;

/// Every field may be missing or null, as in the probe that Dify sends on saving an endpoint.
#[derive(Deserialize)]
struct Retrieval {
    knowledge_id: Option<String>,
    query: Option<String>,
    retrieval_setting: Option<Setting>,
    metadata_condition: Option<Conditions>,
}

#[derive(Default, Deserialize)]
struct Setting {
    top_k: Option<usize>,
    score_threshold: Option<f64>,
}

pub(in crate::server) fn routes() -> Router<Arc<App>> {
    // Dify appends `/retrieval` to the endpoint as it was typed, with or without a closing slash.
    Router::new().route("/dify/retrieval", post(retrieve)).route("/dify//retrieval", post(retrieve))
}

async fn retrieve(State(app): State<Arc<App>>, headers: HeaderMap, body: Body) -> Response {
    let records = tokio::time::timeout(DEADLINE, records(&app, &headers, body)).await;
    let mut error = match records.unwrap_or_else(|_| Err(search_failed())) {
        Ok(records) => return Json(json!({"records": records})).into_response(),
        Err(error) => error,
    };
    let code = match error.status.as_u16() {
        401 if bearer(&headers).is_none() => 1001,
        401 | 403 => 1002,
        404 => 2001,
        429 => 4290,
        400..500 => 4000,
        _ => 5000,
    };
    // Dify's check on saving passes a 401, and would keep a wrong key.
    if error.status == StatusCode::UNAUTHORIZED {
        error.status = StatusCode::FORBIDDEN;
    }
    error_response(&error, json!({"error_code": code, "error_msg": error.message}))
}

async fn records(app: &App, headers: &HeaderMap, body: Body) -> Result<Vec<Value>, ApiError> {
    let grant = app.authenticate(headers).await?;
    let permit = app.admit(&grant).await?;
    let limits = Limits { request_bytes: app.config.limits.request_bytes.min(MAX_BODY_BYTES), ..app.config.limits };
    let (body, _) = body::read_json(body, &limits, &permit, None).await?;
    let request: Retrieval = parse_body(if body.is_empty() { b"{}" } else { &body })?;
    let (ids, text) = (request.knowledge_id.unwrap_or_default(), request.query.unwrap_or_default());
    if ids.is_empty() && text.is_empty() {
        return Ok(Vec::new());
    }
    let Setting { top_k, score_threshold } = request.retrieval_setting.unwrap_or_default();
    let (limit, threshold) = (top_k.unwrap_or(DEFAULT_TOP_K), score_threshold.unwrap_or(0.0));
    let names: BTreeSet<_> = ids.split(',').map(|name| name.trim().to_owned()).collect();
    for (holds, complaint) in [
        ((1..=MAX_TOP_K).contains(&limit), format!("`retrieval_setting.top_k` must be from 1 to {MAX_TOP_K}")),
        ((0.0..=1.0).contains(&threshold), "`retrieval_setting.score_threshold` must be from 0 to 1".into()),
        (names.len() <= MAX_KNOWLEDGE, format!("`knowledge_id` may name up to {MAX_KNOWLEDGE} knowledge bases")),
        (
            request.metadata_condition.as_ref().is_none_or(|conditions| conditions.comparisons() <= MAX_COMPARISONS),
            format!("`metadata_condition` may make up to {MAX_COMPARISONS} comparisons, counting each item of a list"),
        ),
    ] {
        holds.then_some(()).ok_or_else(|| ApiError::invalid(None, complaint))?;
    }

    let stored = app.engine.store().run(|store| store.record.knowledge.descriptions()).await?;
    let is_readable = |name: &String| grant.knowledge.has(name) && stored.iter().any(|(base, _)| base == name);
    if let Some(name) = names.iter().find(|name| !is_readable(name) || app.config.sources.contains_key(*name)) {
        return Err(ApiError::not_found("unknown_knowledge", format!("there is no knowledge base {name:?}")));
    }
    let mut query = Query::ungated(&text, names.into_iter().collect(), limit).gated_at(threshold);
    query.passage_tokens = Some(Profile::default().passage_tokens);
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let conditions = request.metadata_condition.filter(|conditions| !conditions.is_empty());
    let access = Access { conditions: conditions.map(|it| it.into_filter().into()), ..grant.access.clone() };
    let mut found = app.engine.retriever.search_as(&access, query).await;
    if found.degraded.contains(&Degraded::Retrieval) {
        return Err(search_failed());
    }
    app.links(headers).resolve(app.engine.store(), &access.viewer, &mut found.sources).await;
    let records =
        app.engine.store().run(|store| found.sources.into_iter().map(|source| record(&store.record, source)).collect());
    Ok(records.await?)
}

fn metadata(StoredDocument { name, title, mut attributes, .. }: StoredDocument) -> Attributes {
    attributes.entry("document_name").or_insert(name.into());
    attributes.entry("title").or_insert(title.into());
    attributes
}

fn record(record: &Record, source: Source) -> Result<Value, StoreError> {
    let mut metadata = record.documents.get(&source.knowledge, &source.document)?.map(metadata).unwrap_or_default();
    metadata.insert("document_id".into(), format!("{}/{}", source.knowledge, source.document).into());
    metadata.insert("url".into(), source.uri.into());
    metadata.extend(source.page.map(|page| ("page".into(), page.into())));
    Ok(json!({"content": source.text, "score": source.score, "title": source.title, "metadata": metadata}))
}
