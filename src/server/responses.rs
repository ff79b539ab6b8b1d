//! `POST /v1/responses`, streamed and blocking.

use std::sync::Arc;

use axum::{
    Json,
    body::Body,
    response::{IntoResponse, Response},
};

use super::{body, streaming, turns::Call, vector_stores::capped};
use crate::{
    config::Profile,
    filter::Filter,
    index::Access,
    retrieval::Query,
    wire::{ApiError, FileSearch, ResponsesEncoder, ResponsesRequest, typed},
};

const MAX_RESULTS: usize = 50;

/// How a `file_search` tool narrows the profile's searches.
#[derive(Default)]
struct Narrowing {
    top_k: Option<usize>,
    threshold: Option<f64>,
    filter: Option<Arc<Filter>>,
}

pub(super) async fn create(call: Call, body: Body) -> Response {
    call.answer(|call| respond(call, body)).await
}

async fn respond(mut call: Call, body: Body) -> Result<Response, ApiError> {
    let limits = call.app.config.limits;
    let request = ResponsesRequest::parse(&body::read_json(body, &limits, &call.permit, None).await?.0)?;
    let mut encoder = ResponsesEncoder::new(&call.id, &request);
    let ResponsesRequest { chat, file_search, .. } = request;
    call.identify(&chat)?;
    let stores_param = file_search.as_ref().map(|search| format!("{}.vector_store_ids", search.param));
    let narrowing = file_search.map(Narrowing::of).transpose()?.unwrap_or_default();

    let streams = chat.stream;
    let steps = call
        .start_turn(chat, None, |profile, query, access| narrowing.apply(profile, query, access))
        .await
        .map_err(|mut error| {
            if error.param.as_deref() == Some("ragsplice.knowledge") {
                error.param = stores_param.or(error.param);
            }
            error
        })?;
    if streams {
        let write = move |step, out: &mut Vec<u8>| encoder.write(step, Some(out));
        streaming::stream(steps, write, limits.keep_alive_ms.duration()).await
    } else {
        let headers = streaming::collect(steps, |output| encoder.write(Ok(output), None)).await?;
        Ok((headers, Json(encoder.finish())).into_response())
    }
}

impl Narrowing {
    fn of(search: FileSearch) -> Result<Self, ApiError> {
        let FileSearch { param, vector_store_ids: stores, max_num_results: top_k, filters, ranking_options } = search;
        let threshold = ranking_options.and_then(|options| options.score_threshold);
        for (holds, field, expected) in [
            (!stores.is_empty(), "vector_store_ids", "at least one store".into()),
            (
                top_k.is_none_or(|k| (1..=MAX_RESULTS).contains(&k)),
                "max_num_results",
                format!("from 1 to {MAX_RESULTS}"),
            ),
            (
                threshold.is_none_or(|t| (0.0..=1.0).contains(&t)),
                "ranking_options.score_threshold",
                "from 0 to 1".into(),
            ),
        ] {
            let param = format!("{param}.{field}");
            holds
                .then_some(())
                .ok_or_else(|| ApiError::invalid(Some(&param), format!("`{param}` must be {expected}")))?;
        }
        let param = format!("{param}.filters");
        let filter = filters.map(|filters| capped(typed(&filters, &param)?, &param)).transpose()?;
        Ok(Self { top_k, threshold, filter })
    }

    fn apply(self, profile: &mut Profile, query: &mut Query, access: &mut Access) {
        if let Some(top_k) = self.top_k {
            (profile.top_k, profile.splice_top_k) = (Some(top_k), profile.splice_top_k.min(top_k));
        }
        // Clients send 0 to mean that they have no threshold of their own.
        if let Some(threshold) = self.threshold.filter(|&threshold| threshold > 0.0) {
            *query = std::mem::take(query).gated_at(threshold);
        }
        access.filters.extend(self.filter);
    }
}
