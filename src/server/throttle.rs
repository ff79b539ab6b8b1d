//! Rate and concurrency limits.

use std::{num::NonZeroU32, sync::Arc, time::Duration};

use axum::http::StatusCode;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter, clock::Clock};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{App, keys::Grant};
use crate::{metrics::METRICS, wire::ApiError};

/// How much one key, or the whole instance, may ask.
pub(super) struct Allowance {
    rate: Option<(NonZeroU32, DefaultDirectRateLimiter)>,
    seats: Option<Arc<Semaphore>>,
}

/// A request's place among the concurrent ones. Whatever outlives the handler, such as a stream, keeps a clone.
#[derive(Clone, Default)]
pub(super) struct Seat(#[expect(dead_code, reason = "held for its drop")] Arc<[Option<OwnedSemaphorePermit>; 2]>);

impl Allowance {
    pub(super) fn new(per_minute: Option<NonZeroU32>, concurrent: Option<NonZeroU32>) -> Self {
        Self {
            rate: per_minute.map(|rate| (rate, RateLimiter::direct(Quota::per_minute(rate)))),
            seats: concurrent.map(|seats| Arc::new(Semaphore::new(seats.get() as usize))),
        }
    }

    pub(super) fn seat(&self, whose: &str) -> Result<Option<OwnedSemaphorePermit>, ApiError> {
        let taken = self.seats.clone().map(Semaphore::try_acquire_owned).transpose();
        taken.map_err(|_| {
            let message = format!("{whose} has as many requests open as its `concurrent_requests` allows");
            too_many("concurrency", message, Duration::ZERO)
        })
    }
}

impl App {
    pub(super) async fn admit(&self, grant: &Grant) -> Result<Seat, ApiError> {
        let seat = Seat(Arc::new([grant.allowance.seat("this key")?, self.allowance.seat("the proxy")?]));
        let Some((rate, limiter)) = &grant.allowance.rate else { return Ok(seat) };
        // Counted here even while Redis decides, so that losing Redis hands out no fresh burst.
        let local = limiter.check().err().map(|refusal| refusal.wait_time_from(limiter.clock().now()));
        let wait = match &self.engine.sharing {
            Some(sharing) => sharing.throttle(&grant.name, *rate).await.unwrap_or(local),
            None => local,
        };
        match wait {
            Some(wait) => Err(too_many("rate", format!("this key may make {rate} requests a minute"), wait)),
            None => Ok(seat),
        }
    }
}

fn too_many(reason: &'static str, message: String, wait: Duration) -> ApiError {
    METRICS.refusals.get_or_create(&[("reason", reason)]).inc();
    let mut error = ApiError::new(StatusCode::TOO_MANY_REQUESTS, "rate_limit_exceeded", message);
    error.retry_after = Some((wait.as_secs_f64().ceil() as u32).max(1));
    error
}
