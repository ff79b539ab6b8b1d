//! Why the built-in model does not answer a request, in OpenAI's shape.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::models::ModelError;

#[derive(Debug, thiserror::Error)]
pub(super) enum RequestError {
    #[error("{0}")]
    Invalid(String),
    #[error("this model's maximum context length is {limit} tokens, and the prompt has {tokens}")]
    ContextLength { tokens: usize, limit: usize },
    #[error(transparent)]
    Model(#[from] ModelError),
}

impl RequestError {
    pub(super) fn body(&self) -> Value {
        let kind = if matches!(self, Self::Model(_)) { "server_error" } else { "invalid_request_error" };
        let code = matches!(self, Self::ContextLength { .. }).then_some("context_length_exceeded");
        json!({"error": {"message": self.to_string(), "type": kind, "param": null, "code": code}})
    }
}

impl IntoResponse for RequestError {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Model(_) => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Invalid(_) | Self::ContextLength { .. } => StatusCode::BAD_REQUEST,
        };
        (status, Json(self.body())).into_response()
    }
}
