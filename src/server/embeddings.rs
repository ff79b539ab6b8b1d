//! `POST /v1/embeddings`, relayed to the upstream of the profile that serves the model's name.

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};

use super::{body, turns::Call};
use crate::wire::{ApiError, Object, parse_body};

/// There is no failover here: another model's vectors would not be comparable.
pub(super) async fn relay(call: Call, body: Body) -> Result<Response, ApiError> {
    let (mut bytes, unparsed) = body::read_json(body, &call.app.config.limits, &call.permit, Some("model")).await?;
    let mut request: Object = parse_body(if bytes.is_empty() { b"{}" } else { &bytes })?;
    let model = request.get("model").and_then(|model| model.as_str());
    let (.., target) = call.resolve(model.ok_or_else(|| ApiError::invalid(Some("model"), "`model` is required"))?)?;
    request.insert("model".into(), target.model.into());
    bytes.clear();
    unparsed.write(&request, &mut bytes);
    let (headers, response) = target.upstream.embeddings(bytes, &target.caller).await?;
    Ok((headers, Body::from_stream(response.bytes_stream())).into_response())
}
