//! Reads one upstream response as chunks. Dropping a leg closes its connection, which cancels the model.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use futures::FutureExt;
use hyper::{HeaderMap, StatusCode};

use super::Failure;
use crate::{
    breaker::{Breaker, Proof},
    http::root_cause,
    text::clip,
    wire::{ApiError, Chunk, ChunkReader, Delta, sse},
};

/// How long the end of the body may take after `[DONE]`, for the connection to be reused.
const LINGER: Duration = Duration::from_secs(1);
const MAX_FRAMES_AHEAD: usize = 256;

#[derive(Debug)]
pub(crate) enum Frame {
    Chunk(Box<Chunk>),
    /// `[DONE]`, or the end of a response that was not streamed.
    Done,
    /// The body ended without `[DONE]`.
    Closed,
}

#[derive(Debug)]
pub(crate) struct Leg {
    response: reqwest::Response,
    body: Body,
    pub chunks: ChunkReader,
    limit: usize,
    at_end: bool,
    ahead: VecDeque<Result<Frame, ApiError>>,
    breaker: Arc<Breaker>,
    /// How far the answer has got. Many servers say 200 before their model has run.
    progress: Proof,
}

#[derive(Debug)]
enum Body {
    /// Servers mislabel their responses, so the first byte decides.
    Unknown,
    Events(sse::Decoder),
    Whole(Vec<u8>),
}

impl Leg {
    pub(super) fn new(response: reqwest::Response, limit: usize, breaker: Arc<Breaker>) -> Self {
        let chunks = ChunkReader::default();
        Self {
            response,
            body: Body::Unknown,
            chunks,
            limit,
            at_end: false,
            ahead: VecDeque::new(),
            breaker,
            progress: Proof::Reached,
        }
    }

    pub(crate) fn headers(&self) -> HeaderMap {
        passed_headers(self.response.headers())
    }

    /// Safe to cancel.
    pub(crate) async fn next(&mut self) -> Result<Frame, Failure> {
        let frame = match self.ahead.pop_front() {
            Some(frame) => frame,
            None => self.read().await,
        };
        let frame = frame.map_err(Failure::from);
        if self.progress < Proof::Finished {
            self.report(&frame);
        }
        frame
    }

    fn report(&mut self, frame: &Result<Frame, Failure>) {
        let (next, when) = match self.progress {
            Proof::Reached => (Proof::Began, "before the first token"),
            _ => (Proof::Finished, "in mid-answer"),
        };
        let reached = match frame {
            Ok(Frame::Chunk(chunk)) if chunk.deltas.iter().any(|delta| delta.finish.is_some()) => Ok(Proof::Finished),
            Ok(Frame::Chunk(chunk)) if next == Proof::Began && chunk.deltas.iter().any(Delta::has_content) => Ok(next),
            Ok(Frame::Chunk(_)) => return,
            Ok(Frame::Closed) => Err(format!("it closed the stream {when}")),
            Err(failure) if failure.is_common_outage() => Err(format!("{} {when}", failure.status())),
            Ok(Frame::Done) | Err(_) => Ok(Proof::Finished),
        };
        self.progress = *reached.as_ref().unwrap_or(&Proof::Finished);
        reached.map_or_else(|cause| self.breaker.fail_before(next, cause), |proof| self.breaker.prove(proof));
    }

    /// The text of the next frames, as far as they have arrived.
    pub(crate) fn text_ahead(&mut self) -> String {
        let mut bytes = 0;
        while self.ahead.len() < MAX_FRAMES_AHEAD
            && bytes < self.limit
            && self.ahead.back().is_none_or(|last| matches!(last, Ok(Frame::Chunk(_))))
            && let Some(frame) = self.read().now_or_never()
        {
            bytes += if let Ok(Frame::Chunk(chunk)) = &frame { chunk.payload_bytes() } else { 0 };
            self.ahead.push_back(frame);
        }
        let deltas = self.ahead.iter().flatten().flat_map(|frame| match frame {
            Frame::Chunk(chunk) => &chunk.deltas[..],
            Frame::Done | Frame::Closed => &[],
        });
        deltas.map(|delta| delta.text.as_str()).collect()
    }

    async fn read(&mut self) -> Result<Frame, ApiError> {
        loop {
            if let Some(frame) = self.buffered()? {
                return Ok(frame);
            }
            let bytes = self.response.chunk().await.map_err(|error| match error.is_timeout() {
                true => ApiError::new(StatusCode::GATEWAY_TIMEOUT, "upstream_timeout", "the upstream went silent"),
                false => ApiError::upstream(format!("the upstream's response broke off: {}", root_cause(error))),
            })?;
            if let Body::Events(decoder) = &self.body
                && let Some(data) = bytes.as_ref().and_then(|bytes| decoder.whole_event(bytes))
            {
                return frame(&mut self.chunks, data);
            }
            self.take_in(bytes.as_deref())?;
        }
    }

    /// Reads the last bytes in the background, so that the connection returns to the pool.
    pub(crate) fn release(mut self) {
        if !self.at_end {
            tokio::spawn(tokio::time::timeout(LINGER, async move { self.response.chunk().await }));
        }
    }

    fn buffered(&mut self) -> Result<Option<Frame>, ApiError> {
        match &mut self.body {
            Body::Events(decoder) => match decoder.next_event() {
                Ok(Some(data)) => frame(&mut self.chunks, &data).map(Some),
                Ok(None) => Ok(self.at_end.then_some(Frame::Closed)),
                Err(error) => Err(ApiError::upstream(format!("from the upstream, {error}"))),
            },
            Body::Whole(body) if self.at_end && body.is_empty() => Ok(Some(Frame::Done)),
            Body::Whole(body) if self.at_end => {
                let body = std::mem::take(body);
                let whole = Chunk::parse(&body)?;
                if whole.deltas.is_empty() {
                    // Some gateways report a failure in a shape of their own, with status 200.
                    let reply = String::from_utf8_lossy(&body);
                    return Err(ApiError::upstream(format!(
                        "the upstream's reply has no choices: {}",
                        clip(&reply, 500)
                    )));
                }
                Ok(Some(Frame::Chunk(whole.into())))
            }
            _ => Ok(self.at_end.then_some(Frame::Closed)),
        }
    }

    fn take_in(&mut self, bytes: Option<&[u8]>) -> Result<(), ApiError> {
        self.at_end = bytes.is_none();
        if let (Body::Unknown, Some(&first)) = (&self.body, bytes.and_then(|bytes| bytes.trim_ascii_start().first())) {
            self.body =
                if first == b'{' { Body::Whole(Vec::new()) } else { Body::Events(sse::Decoder::new(self.limit)) };
        }
        match (&mut self.body, bytes) {
            (Body::Events(decoder), Some(bytes)) => decoder.push(bytes),
            (Body::Events(decoder), None) => decoder.close(),
            (Body::Whole(body), Some(bytes)) if body.len() + bytes.len() > self.limit => {
                let limit = self.limit;
                return Err(ApiError::upstream(format!(
                    "the upstream's reply is larger than {limit} bytes (limits.event_bytes)"
                )));
            }
            (Body::Whole(body), Some(bytes)) => body.extend_from_slice(bytes),
            _ => {}
        }
        Ok(())
    }
}

fn frame(chunks: &mut ChunkReader, data: &[u8]) -> Result<Frame, ApiError> {
    Ok(if data == b"[DONE]" { Frame::Done } else { Frame::Chunk(chunks.read(data)?.into()) })
}

/// The headers that tell a client when to retry and what to quote to its provider.
pub(super) fn passed_headers(headers: &HeaderMap) -> HeaderMap {
    let passes = |name: &str| {
        name.starts_with("x-ratelimit-")
            || matches!(name, "retry-after" | "retry-after-ms" | "x-should-retry" | "x-request-id")
    };
    headers
        .iter()
        .filter(|(name, _)| passes(name.as_str()))
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}
