//! Turns the steps of a turn into a response, streamed or whole, in whichever API's words.

use std::{
    convert::Infallible,
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::{
    body::Body,
    http::{HeaderMap, HeaderValue},
    response::{IntoResponse, Response},
};
use futures::{Stream, StreamExt, stream::Fuse};
use tokio::time::{Instant, Sleep, sleep, timeout_at};

use crate::{
    turn::Steps,
    wire::{ApiError, Output, sse},
};

/// Frames that are ready together go out in one write, up to about this size.
const WRITE_BYTES: usize = 16 << 10;

/// Appends the frames for one step.
pub(super) trait Write: FnMut(Result<Output, ApiError>, &mut Vec<u8>) + Send + Unpin + 'static {}
impl<F: FnMut(Result<Output, ApiError>, &mut Vec<u8>) + Send + Unpin + 'static> Write for F {}

/// Passes every output to `write`, and gives the upstream's headers.
pub(super) async fn collect(mut steps: Steps, mut write: impl FnMut(Output)) -> Result<HeaderMap, ApiError> {
    let mut headers = HeaderMap::new();
    while let Some(step) = steps.next().await {
        match step? {
            Output::Accepted(passed) => headers = passed,
            output => write(output),
        }
    }
    Ok(headers)
}

/// Streams the steps. The status line waits up to one keep-alive for the upstream's, so that its errors keep their
/// status.
pub(super) async fn stream(steps: Steps, mut write: impl Write, keep_alive: Duration) -> Result<Response, ApiError> {
    let (mut steps, deadline) = (steps.fuse(), Instant::now() + keep_alive);
    let mut unsent = Vec::new();
    let mut headers = loop {
        match timeout_at(deadline, steps.next()).await {
            Ok(Some(Ok(Output::Accepted(headers)))) => break headers,
            Ok(Some(step)) => write(Ok(step?), &mut unsent),
            Ok(None) | Err(_) => {
                unsent.extend_from_slice(sse::KEEP_ALIVE);
                break HeaderMap::new();
            }
        }
    };
    for (name, value) in
        [("content-type", "text/event-stream"), ("cache-control", "no-cache"), ("x-accel-buffering", "no")]
    {
        headers.insert(name, HeaderValue::from_static(value));
    }
    let frames =
        Frames { steps, write, unsent, keep_alive, last_sent: Instant::now(), timer: Box::pin(sleep(keep_alive)) };
    Ok((headers, Body::from_stream(frames)).into_response())
}

struct Frames<W> {
    steps: Fuse<Steps>,
    write: W,
    unsent: Vec<u8>,
    keep_alive: Duration,
    last_sent: Instant,
    /// The keep-alive timer. It is reset only when it fires, which costs less than at every frame.
    timer: Pin<Box<Sleep>>,
}

impl<W: Write> Stream for Frames<W> {
    type Item = Result<Vec<u8>, Infallible>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Self::Item>> {
        let this = &mut *self;
        while this.unsent.len() < WRITE_BYTES
            && let Poll::Ready(Some(step)) = this.steps.poll_next_unpin(context)
        {
            (this.write)(step, &mut this.unsent);
        }
        while this.unsent.is_empty() {
            if this.steps.is_done() {
                return Poll::Ready(None);
            }
            ready!(this.timer.as_mut().poll(context));
            match this.last_sent + this.keep_alive {
                due if due <= this.timer.deadline() => this.unsent.extend_from_slice(sse::KEEP_ALIVE),
                due => this.timer.as_mut().reset(due),
            }
        }
        this.last_sent = Instant::now();
        Poll::Ready(Some(Ok(std::mem::take(&mut this.unsent))))
    }
}
