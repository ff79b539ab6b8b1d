//! Reads a request body up to the configured cap.

use std::time::Duration;

use axum::{body::Body, http::StatusCode};
use futures::StreamExt;
use tokio::time::timeout;

use crate::wire::ApiError;

const MAX_SILENCE: Duration = Duration::from_secs(60);
/// A client that is still sending would see a reset instead of the 413, so this much more is read and thrown away.
const MAX_DISCARDED_BYTES: usize = 256 << 20;
const MAX_DISCARD_TIME: Duration = Duration::from_secs(5);

pub(super) async fn read(body: Body, limit: usize) -> Result<Vec<u8>, ApiError> {
    let mut parts = body.into_data_stream();
    let mut bytes = Vec::new();
    let stalled =
        |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", "the request body stopped arriving");
    while let Some(part) = timeout(MAX_SILENCE, parts.next()).await.map_err(stalled)? {
        let part = part.map_err(|error| ApiError::invalid(None, format!("cannot read the request body: {error}")))?;
        if bytes.len() + part.len() > limit {
            let discard = async {
                let mut discarded = 0;
                while let (true, Some(Ok(part))) = (discarded < MAX_DISCARDED_BYTES, parts.next().await) {
                    discarded += part.len();
                }
            };
            let _ = timeout(MAX_DISCARD_TIME, discard).await;
            return Err(too_large(limit));
        }
        bytes.extend_from_slice(&part);
    }
    Ok(bytes)
}

pub(super) fn too_large(limit: usize) -> ApiError {
    let message = format!("the request body is larger than the limit of {limit} bytes (limits.request_bytes)");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message)
}
