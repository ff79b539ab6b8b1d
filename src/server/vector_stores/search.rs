//! `POST /v1/vector_stores/{store}/search`: the proxy's own pipeline, gated only by the caller's threshold.

use std::{collections::BTreeSet, sync::Arc};

use axum::{Extension, Json, extract::State, http::HeaderMap};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    App, Key, Parsed, Path,
    store::{Reply, within},
};
use crate::server::errors::search_failed;
use crate::{
    filter::Filter,
    index::{Record, StoreError},
    report::{Degraded, Source},
    retrieval::Query,
    wire::ApiError,
};

const MAX_RESULTS: usize = 50;
const MAX_QUERIES: usize = 8;

#[derive(Deserialize)]
pub(super) struct Search {
    query: Queries,
    filters: Option<Arc<Filter>>,
    max_num_results: Option<usize>,
    ranking_options: Option<Ranking>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a string or an array of strings is needed")]
enum Queries {
    One(String),
    Several(Vec<String>),
}

#[derive(Deserialize)]
struct Ranking {
    score_threshold: Option<f64>,
}

pub(super) async fn search(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path(store): Path<String>,
    headers: HeaderMap,
    Parsed(Search { query, filters, max_num_results, ranking_options }): Parsed<Search>,
) -> Reply {
    let texts = match query {
        Queries::One(text) => vec![text],
        Queries::Several(texts) => texts,
    };
    let limit = max_num_results.unwrap_or(10);
    let threshold = ranking_options.and_then(|options| options.score_threshold).unwrap_or(0.0);
    let has_texts = (1..=MAX_QUERIES).contains(&texts.len()) && texts.iter().all(|text| !text.trim().is_empty());
    require(has_texts, "query", format!("must be 1 to {MAX_QUERIES} texts, none of them empty"))?;
    require((1..=MAX_RESULTS).contains(&limit), "max_num_results", format!("must be from 1 to {MAX_RESULTS}"))?;
    require((0.0..=1.0).contains(&threshold), "ranking_options.score_threshold", "must be from 0 to 1".into())?;

    within(&app, &store, |_, _| Ok(())).await?;
    let mut access = grant.access.clone();
    access.filters.extend(filters.map(|filter| capped(filter, "filters")).transpose()?);
    let (mut sources, mut degraded) = (Vec::<Source>::new(), BTreeSet::new());
    for text in &texts {
        let query = Query::ungated(text, vec![store.clone()], limit).gated_at(threshold);
        let found = app.engine.retriever.search_as(&access, query).await;
        sources.extend(found.sources);
        degraded.extend(found.degraded);
    }
    if degraded.contains(&Degraded::Retrieval) {
        return Err(search_failed());
    }
    sources.sort_by(|a, b| b.score.total_cmp(&a.score));
    let mut seen = BTreeSet::new();
    sources.retain(|source| seen.len() < limit && seen.insert(source.passage));

    app.links(&headers).resolve(app.engine.store(), &access.viewer, &mut sources).await;
    let results = move |record: &Record, _| sources.into_iter().map(|source| result(record, source)).collect();
    let results: Vec<Option<Value>> = within(&app, &store, results).await?;
    Ok(Json(json!({
        "object": "vector_store.search_results.page", "search_query": texts, "has_more": false, "next_page": null,
        "data": results.into_iter().flatten().collect::<Vec<_>>(), "ragsplice": {"degraded": degraded},
    })))
}

/// The filter in a request's field `param`, unless it is too large.
pub(in crate::server) fn capped(filter: Arc<Filter>, param: &str) -> Result<Arc<Filter>, ApiError> {
    let complaint = format!("may have up to {} conditions; put many values in one `in`", Filter::MAX_CONDITIONS);
    require(filter.conditions() <= Filter::MAX_CONDITIONS, param, complaint).map(|()| filter)
}

/// `None` if the document has been removed since the search.
fn result(record: &Record, source: Source) -> Result<Option<Value>, StoreError> {
    let (Source { knowledge, document, title, headings, uri, page, text, score, .. }, (file_id, filename)) =
        (&source, source.file());
    let Some(stored) = record.documents.get(knowledge, document)? else { return Ok(None) };
    Ok(Some(json!({
        "file_id": file_id, "filename": filename, "score": score, "attributes": stored.attributes,
        "content": [{"type": "text", "text": text}],
        "ragsplice": {"document": document, "title": title, "headings": headings, "uri": uri, "page": page},
    })))
}

fn require(holds: bool, param: &str, complaint: String) -> Result<(), ApiError> {
    holds.then_some(()).ok_or_else(|| ApiError::invalid(Some(param), format!("`{param}` {complaint}")))
}
