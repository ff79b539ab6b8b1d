//! Reads a request body, within the caps on its size and on the memory that it will take.

use std::{sync::Arc, time::Duration};

use axum::{
    body::{Body, HttpBody},
    extract::{FromRequest, Request},
    http::StatusCode,
};
use futures::StreamExt;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout, timeout_at};

use super::{admission::Permit, app::App};
use crate::{
    config::Limits,
    wire::{ApiError, Unparsed, count_values, parse_body},
};

/// A body that trickles in more slowly, once `client_timeout_ms` is used up, would hold its permit for ever.
const MIN_BYTES_PER_SECOND: usize = 16 << 10;
/// A client that is still sending would see a reset instead of the refusal, so this much more is read and thrown away.
const MAX_DISCARDED_BYTES: usize = 256 << 20;
const MAX_DISCARD_TIME: Duration = Duration::from_secs(5);
/// A client can announce a length without sending it.
const MAX_PRESIZED_BYTES: u64 = 256 << 10;

/// A prompt is held as it came, in a leg's request, as that request's text, and folded for the check.
const COPIES: usize = 4;
/// What a value of a JSON tree costs, in all the copies of the tree.
const VALUE_BYTES: usize = 512;

/// A JSON body. Its mistakes become errors that name the field.
pub(super) struct Parsed<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Parsed<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, ApiError> {
        let permit =
            request.extensions().get().cloned().ok_or_else(|| ApiError::forbidden("this route has no guard"))?;
        let (bytes, _) = read_json(request.into_body(), &app.config.limits, &permit, None).await?;
        parse_body(if bytes.is_empty() { b"{}" } else { &bytes }).map(Self)
    }
}

/// Also reserves the memory for its tree. If `read` lists the fields that are looked into, large others are set aside.
pub(super) async fn read_json(
    body: Body,
    limits: &Limits,
    permit: &Permit,
    read: Option<&str>,
) -> Result<(Vec<u8>, Unparsed), ApiError> {
    let mut bytes = self::read(body, limits, permit).await?;
    let size = bytes.len();
    let unparsed = read.map(|read| Unparsed::take_from(&mut bytes, read)).unwrap_or_default();
    permit.reserve(size * COPIES + count_values(&bytes) * VALUE_BYTES).await?;
    Ok((bytes, unparsed))
}

pub(super) async fn read(body: Body, limits: &Limits, permit: &Permit) -> Result<Vec<u8>, ApiError> {
    let (limit, time_limit) = (limits.request_bytes, limits.client_timeout_ms.duration());
    let mut bytes = Vec::with_capacity(body.size_hint().lower().min(MAX_PRESIZED_BYTES) as usize);
    let mut parts = body.into_data_stream();
    let stalled =
        |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "request_timeout", "the request body stopped arriving");
    let started = Instant::now();
    let next_by = |received: usize| {
        let earned = Duration::from_secs((received / MIN_BYTES_PER_SECOND) as u64);
        Instant::now().min(started + earned) + time_limit
    };
    while let Some(part) = timeout_at(next_by(bytes.len()), parts.next()).await.map_err(stalled)? {
        let part = part.map_err(|error| ApiError::invalid(None, format!("cannot read the request body: {error}")))?;
        let size = bytes.len() + part.len();
        // Reserved as it arrives, since a client can announce a length without sending it.
        if let Err(refusal) = if size > limit { Err(too_large(limit)) } else { permit.reserve_arriving(size * COPIES) }
        {
            drop(bytes);
            permit.reserve(0).await?;
            let discard = async {
                let mut discarded = 0;
                while let (true, Some(Ok(part))) = (discarded < MAX_DISCARDED_BYTES, parts.next().await) {
                    discarded += part.len();
                }
            };
            let _ = timeout(MAX_DISCARD_TIME, discard).await;
            return Err(refusal);
        }
        bytes.extend_from_slice(&part);
    }
    permit.reserve(bytes.len() * COPIES).await?;
    Ok(bytes)
}

fn too_large(limit: usize) -> ApiError {
    let message = format!("the request body is larger than the limit of {limit} bytes (limits.request_bytes)");
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message)
}
