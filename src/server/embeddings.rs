//! `POST /v1/embeddings`, relayed to the upstream of the profile that serves the model's name.

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};

use super::{body::Parsed, turns::Call};
use crate::wire::{ApiError, Object};

/// There is no failover here: another model's vectors would not be comparable.
pub(super) async fn relay(call: Call, Parsed(mut request): Parsed<Object>) -> Result<Response, ApiError> {
    let model = request.get("model").and_then(|model| model.as_str());
    let (.., target) = call.resolve(model.ok_or_else(|| ApiError::invalid(Some("model"), "`model` is required"))?)?;
    request.insert("model".into(), target.model.into());
    let (headers, response) = target.upstream.embeddings(&request, &target.caller).await?;
    let body = response.bytes_stream().zip(stream::repeat(call.seat)).map(|(bytes, _seat)| bytes);
    Ok((headers, Body::from_stream(body)).into_response())
}
