//! Rate, concurrency and memory limits. A request holds its permit until its response has been sent.

use std::{
    num::NonZeroU32,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, ready},
    time::Duration,
};

use axum::{
    body::{Body, HttpBody},
    http::StatusCode,
    response::Response,
};
use bytes::Bytes;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};
use hyper::body::{Frame, SizeHint};
use tokio::{
    runtime::{Handle, RuntimeFlavor},
    sync::{OwnedSemaphorePermit, Semaphore},
};

use crate::{
    budget::{Share, Shortfall},
    cluster::redis::Redis,
    metrics::METRICS,
    wire::ApiError,
};

/// Responses go to hyper in frames of this size. Given a whole one, it would release the permit while holding the
/// bytes.
const FRAME_BYTES: usize = 64 << 10;

/// How much one key, or the whole instance, may ask.
pub(super) struct Limiter {
    rate: Option<(NonZeroU32, DefaultDirectRateLimiter)>,
    places: Option<(NonZeroU32, Arc<Semaphore>)>,
}

/// A request's places among the concurrent ones, and its share of the memory.
#[derive(Clone)]
pub(super) struct Permit(Arc<Holdings>);

struct Holdings {
    share: Share,
    /// Whether the request is worked on apart from the async threads.
    is_apart: AtomicBool,
    _places: [Option<OwnedSemaphorePermit>; 2],
}

impl Limiter {
    pub(super) fn new(per_minute: Option<NonZeroU32>, concurrent: Option<NonZeroU32>) -> Self {
        Self {
            rate: per_minute.map(|rate| (rate, RateLimiter::direct(Quota::per_minute(rate)))),
            places: concurrent.map(|places| (places, Arc::new(Semaphore::new(places.get() as usize)))),
        }
    }

    pub(super) fn is_like(&self, other: &Self) -> bool {
        let limits =
            |it: &Self| (it.rate.as_ref().map(|(rate, _)| *rate), it.places.as_ref().map(|(places, _)| *places));
        limits(self) == limits(other)
    }

    pub(super) fn place(&self, whose: &str) -> Result<Option<OwnedSemaphorePermit>, ApiError> {
        let taken = self.places.clone().map(|(_, places)| places.try_acquire_owned()).transpose();
        taken.map_err(|_| {
            let message = format!("{whose} has as many requests open as its `concurrent_requests` allows");
            too_many("concurrency", message, Duration::ZERO)
        })
    }

    /// Counts a request of the key with this name against its rate.
    pub(super) async fn count(&self, name: &str, redis: Option<&Redis>) -> Result<(), ApiError> {
        let Some((rate, limiter)) = &self.rate else { return Ok(()) };
        // Counted here even while Redis decides, so that losing Redis hands out no fresh burst.
        let local = limiter.check().err().map(|refusal| refusal.wait_time_from(limiter.clock().now()));
        let wait = match redis {
            Some(redis) => redis.throttle(name, *rate).await.unwrap_or(local),
            None => local,
        };
        wait.map_or(Ok(()), |wait| Err(too_many("rate", format!("this key may make {rate} requests a minute"), wait)))
    }
}

impl Permit {
    pub(super) fn new(share: Share, places: [Option<OwnedSemaphorePermit>; 2]) -> Self {
        Self(Arc::new(Holdings { share, is_apart: AtomicBool::new(false), _places: places }))
    }

    /// Sets how much memory the request may take from now on.
    pub(super) async fn reserve(&self, bytes: usize) -> Result<(), ApiError> {
        self.reserve_arriving(bytes)?;
        let is_large = self.0.share.is_large();
        if !self.0.is_apart.swap(is_large, Ordering::AcqRel) && is_large {
            // The next poll is off the async threads.
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    /// Reserves memory while a body arrives, on the async threads. Leaving them for each part of the body would start
    /// dozens of threads, and their stacks count against the process's limit.
    pub(super) fn reserve_arriving(&self, bytes: usize) -> Result<(), ApiError> {
        self.0.share.set(bytes).map_err(|shortfall| match shortfall {
            Shortfall::ForNow => {
                let message = "the proxy holds as many large requests as limits.memory_bytes allows; try again";
                too_many("memory", message.into(), Duration::ZERO)
            }
            Shortfall::ForEver => {
                let message = format!("the request needs about {} MiB, more than limits.memory_bytes", bytes >> 20);
                ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", message)
            }
        })
    }

    /// Runs a handler, and keeps the permit with its response.
    pub(super) async fn hold(self, handling: impl Future<Output = Response>) -> Response {
        let mut handling = std::pin::pin!(handling);
        let response = std::future::poll_fn(|context| self.step(|| handling.as_mut().poll(context))).await;
        response.map(|body| Body::new(Held { body, unsent: Bytes::new(), permit: self }))
    }

    /// Any step of a large request may take long, so the thread hands its other tasks over first.
    fn step<T>(&self, poll: impl FnOnce() -> T) -> T {
        let is_apart =
            self.0.is_apart.load(Ordering::Acquire) && Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread;
        if is_apart { tokio::task::block_in_place(poll) } else { poll() }
    }
}

struct Held {
    body: Body,
    unsent: Bytes,
    permit: Permit,
}

impl HttpBody for Held {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let Self { body, unsent, permit } = &mut *self;
        if unsent.is_empty() {
            match ready!(permit.step(|| Pin::new(body).poll_frame(context))).map(|frame| frame.map(Frame::into_data)) {
                Some(Ok(Ok(bytes))) => *unsent = bytes,
                other => {
                    return Poll::Ready(
                        other.map(|frame| frame.map(|data| data.map_or_else(|other| other, Frame::data))),
                    );
                }
            }
        }
        Poll::Ready(Some(Ok(Frame::data(unsent.split_to(unsent.len().min(FRAME_BYTES))))))
    }

    fn is_end_stream(&self) -> bool {
        self.unsent.is_empty() && self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body
            .size_hint()
            .exact()
            .map_or_else(SizeHint::new, |size| SizeHint::with_exact(size + self.unsent.len() as u64))
    }
}

fn too_many(reason: &'static str, message: String, wait: Duration) -> ApiError {
    METRICS.refusals.get_or_create(&[("reason", reason)]).inc();
    let mut error = ApiError::new(StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded", message);
    error.retry_after = Some((wait.as_secs_f64().ceil() as u32).max(1));
    error
}
