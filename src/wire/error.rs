//! Errors in OpenAI's shape.

use bytes::Bytes;
use hyper::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use crate::text::clip;

/// A failure on its way to the client: an HTTP response before the first byte, an error frame after it.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub(crate) struct ApiError {
    pub status: StatusCode,
    pub message: String,
    pub code: String,
    pub param: Option<String>,
    /// Seconds, for the `Retry-After` header.
    pub retry_after: Option<u32>,
    /// The upstream's own headers and body, which a response repeats unchanged.
    pub original: Option<Box<(HeaderMap, Bytes)>>,
}

impl ApiError {
    pub(crate) fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), code: code.into(), param: None, retry_after: None, original: None }
    }

    pub(crate) fn invalid(param: Option<&str>, message: impl Into<String>) -> Self {
        Self { param: param.map(String::from), ..Self::new(StatusCode::BAD_REQUEST, "invalid_request", message) }
    }

    pub(crate) fn not_found(code: &str, message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, code, message)
    }

    pub(crate) fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "permission_denied", message)
    }

    /// The upstream broke the protocol or the connection.
    pub(crate) fn upstream(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, "upstream_error", message)
    }

    /// An error response from the upstream.
    pub(crate) fn relayed(status: StatusCode, headers: HeaderMap, body: Bytes) -> Self {
        let parsed =
            super::lenient::parse_json(&body).unwrap_or_else(|_| clip(&String::from_utf8_lossy(&body), 1000).into());
        let mut error = Self::reported(&parsed);
        if error.message.is_empty() {
            error.message = format!("the upstream answered {status}");
        }
        Self { status, original: Some(Box::new((headers, body))), ..error }
    }

    /// Reads any of the providers' shapes: nested, flat, a bare string, or wrapped in an array.
    pub(crate) fn reported(body: &Value) -> Self {
        let body = body.get(0).unwrap_or(body);
        let error = body.get("error").unwrap_or(body);
        let message = error.get("message").unwrap_or(error);
        let status = error["code"].as_u64().filter(|code| (400..600).contains(code));
        let code = match &error["code"] {
            Value::Number(code) => error["type"].as_str().map_or_else(|| code.to_string(), String::from),
            code => code.as_str().or(error["type"].as_str()).unwrap_or("upstream_error").into(),
        };
        let mut message = message.as_str().map_or_else(|| message.to_string(), String::from);
        // OpenRouter's own message is always the same, and the provider's is here.
        if let Some(raw) = error["metadata"]["raw"].as_str() {
            message = format!("{message}: {}", clip(raw, 2000));
        }
        Self {
            status: status.and_then(|code| StatusCode::from_u16(code as u16).ok()).unwrap_or(StatusCode::BAD_GATEWAY),
            message,
            code,
            param: error["param"].as_str().map(String::from),
            retry_after: None,
            original: None,
        }
    }

    pub(crate) fn to_json(&self) -> Value {
        let kind = match self.status.as_u16() {
            401 => "authentication_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            400..500 => "invalid_request_error",
            _ => "server_error",
        };
        json!({"error": {"message": self.message, "type": kind, "param": self.param, "code": self.code}})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_providers_shape_gives_its_message_and_a_string_code() {
        let shapes = [
            (json!({"error": {"message": "full", "code": 503}}), 503),
            (json!({"object": "error", "message": "full", "code": 400}), 400),
            (json!({"error": "full", "error_type": "overloaded"}), 502),
            (json!([{"error": {"message": "full", "code": 429}}]), 429),
        ];
        for (shape, status) in shapes {
            let error = ApiError::reported(&shape);
            assert_eq!((error.message.as_str(), error.status.as_u16()), ("full", status), "{shape}");
            assert!(error.to_json()["error"]["code"].is_string());
        }
    }
}
