//! `POST /v1/responses`, streamed and blocking.

use axum::{
    Json,
    body::Body,
    response::{IntoResponse, Response},
};

use super::{body, streaming, turns::Call};
use crate::{
    config::Profile,
    index::{Store, StoreError},
    retrieval::{Filter, Query},
    wire::{ApiError, FileSearch, ResponsesRequest, ResponsesWriter, typed},
};

const MAX_RESULTS: usize = 50;

/// How a `file_search` tool narrows the profile's searches.
#[derive(Default)]
struct Narrowing {
    top_k: Option<usize>,
    threshold: Option<f64>,
    documents: Option<Vec<u64>>,
}

pub(super) async fn create(call: Call, body: Body) -> Result<Response, ApiError> {
    let limits = call.app.config.limits;
    let request = ResponsesRequest::parse(&body::read(body, &limits).await?)?;
    let mut writer = ResponsesWriter::new(&call.id, &request);
    let ResponsesRequest { chat, file_search, .. } = request;
    let stores_param = file_search.as_ref().map(|search| format!("{}.vector_store_ids", search.param));
    let narrowing = match file_search {
        Some(search) => Narrowing::of(search, &call).await?,
        None => Narrowing::default(),
    };

    let streams = chat.stream;
    let steps =
        call.start_turn(chat, None, |profile, query| narrowing.apply(profile, query)).await.map_err(|mut error| {
            if error.param.as_deref() == Some("ragsplice.knowledge") {
                error.param = stores_param.or(error.param);
            }
            error
        })?;
    if streams {
        let write = move |step, out: &mut Vec<u8>| writer.write(step, Some(out));
        streaming::stream(steps, write, limits.keep_alive_ms.duration()).await
    } else {
        let headers = streaming::collect(steps, |output| writer.write(Ok(output), None)).await?;
        Ok((headers, Json(writer.finish())).into_response())
    }
}

impl Narrowing {
    async fn of(search: FileSearch, call: &Call) -> Result<Self, ApiError> {
        let FileSearch { param, vector_store_ids: mut stores, max_num_results: top_k, filters, ranking_options } =
            search;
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
        let mut documents = None;
        if let Some(filters) = filters {
            let filter: Filter = typed(&filters, &format!("{param}.filters"))?;
            stores.retain(|name| call.grant.knowledge.has(name));
            stores.sort();
            stores.dedup();
            let matching = move |store: &Store| {
                let ids = stores
                    .iter()
                    .map(|name| store.record.documents_where(name, |document| filter.accepts(&document.attributes)));
                ids.collect::<Result<Vec<_>, StoreError>>()
            };
            documents = Some(call.app.engine.store().run(matching).await?.concat());
        }
        Ok(Self { top_k, threshold, documents })
    }

    fn apply(self, profile: &mut Profile, query: &mut Query) {
        if let Some(top_k) = self.top_k {
            (profile.top_k, profile.splice_top_k) = (Some(top_k), profile.splice_top_k.min(top_k));
        }
        // Clients send 0 to mean that they have no threshold of their own.
        if let Some(threshold) = self.threshold.filter(|&threshold| threshold > 0.0) {
            *query = std::mem::take(query).gated_at(threshold);
        }
        query.documents = self.documents;
    }
}
