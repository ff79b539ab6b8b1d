//! The one place where errors become responses.

use axum::{
    Json,
    http::{StatusCode, header::RETRY_AFTER},
    response::{IntoResponse, Response},
};

use crate::{index::StoreError, wire::ApiError};

impl IntoResponse for ApiError {
    fn into_response(mut self) -> Response {
        match self.original.take() {
            Some(original) => (self.status, original.0, original.1).into_response(),
            None => error_response(&self, self.to_json()),
        }
    }
}

pub(super) fn error_response(error: &ApiError, body: serde_json::Value) -> Response {
    (error.status, error.retry_after.map(|seconds| [(RETRY_AFTER, seconds)]), Json(body)).into_response()
}

impl From<StoreError> for ApiError {
    fn from(error: StoreError) -> Self {
        if matches!(error, StoreError::Interrupted) {
            return search_failed();
        }
        if matches!(error, StoreError::Unavailable(_)) {
            let message = "the database cannot be used just now; try again";
            return Self {
                retry_after: Some(2),
                ..Self::new(StatusCode::SERVICE_UNAVAILABLE, "database_unavailable", message)
            };
        }
        tracing::error!(%error, "the store failed");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "store_error", "the store failed; the proxy's log has the cause")
    }
}

pub(super) fn search_failed() -> ApiError {
    let message = "the search failed or timed out; the proxy's log has the cause";
    ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "search_failed", message)
}
