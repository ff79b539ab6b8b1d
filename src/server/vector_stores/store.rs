//! What the routes of a vector store share: finding it, and counting its files.

use axum::Json;
use serde_json::{Value, json};

use super::super::app::App;
use crate::{
    index::{Knowledge, Record, StoreError, Tally},
    wire::ApiError,
};

pub(super) type Reply = Result<Json<Value>, ApiError>;

/// Runs `work` on the record, if the store exists.
pub(in crate::server) async fn within<T: Send + 'static>(
    app: &App,
    id: &str,
    work: impl FnOnce(&Record, Knowledge) -> Result<T, StoreError> + Send + 'static,
) -> Result<T, ApiError> {
    let name = id.to_owned();
    let done = app
        .engine
        .store()
        .run(move |store| store.record.knowledge.get(&name)?.map(|base| work(&store.record, base)).transpose());
    done.await?.ok_or_else(|| no_such_store(id))
}

pub(in crate::server) fn no_such_store(id: &str) -> ApiError {
    ApiError::not_found("vector_store_not_found", format!("there is no vector store {id:?}"))
}

pub(super) fn file_counts(tallies: &[Tally]) -> Value {
    let mut counts = json!({"total": tallies.iter().map(|tally| tally.files).sum::<u64>()});
    for status in ["in_progress", "completed", "failed", "cancelled"] {
        counts[status] = tallies.iter().find(|tally| tally.status == status).map_or(0, |tally| tally.files).into();
    }
    counts
}
