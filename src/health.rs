//! Time-outs and a circuit breaker for the parts that a turn can do without.

use std::{
    fmt::Display,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use tokio::time::Instant;

const FAILURES_TO_OPEN: u32 = 3;
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// Stops calling a dependency that keeps failing, and lets one call through now and then to see if it is back.
#[derive(Debug)]
pub(crate) struct Breaker {
    name: &'static str,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    failures: u32,
    resting_until: Option<Instant>,
}

impl Breaker {
    pub(crate) fn new(name: &'static str) -> Self {
        Self { name, state: Mutex::default() }
    }

    /// Runs `call` unless the dependency is known to be down. A failure is logged and gives `None`.
    pub(crate) async fn call<T, E: Display>(
        &self,
        limit: Duration,
        call: impl Future<Output = Result<T, E>>,
    ) -> Option<T> {
        if !self.admit() {
            return None;
        }
        let cause = match tokio::time::timeout(limit, call).await {
            Ok(Ok(value)) => {
                if std::mem::take(&mut *lock(&self.state)).resting_until.is_some() {
                    tracing::info!(dependency = self.name, "recovered");
                }
                return Some(value);
            }
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer within {} ms", limit.as_millis()),
        };
        tracing::warn!(dependency = self.name, cause, "going on without it");
        let mut state = lock(&self.state);
        state.failures = state.failures.saturating_add(1);
        if state.failures >= FAILURES_TO_OPEN {
            state.resting_until = Some(Instant::now() + RETRY_AFTER);
        }
        None
    }

    fn admit(&self) -> bool {
        let mut state = lock(&self.state);
        match &mut state.resting_until {
            Some(until) if Instant::now() < *until => false,
            Some(until) => {
                *until = Instant::now() + RETRY_AFTER;
                true
            }
            None => true,
        }
    }
}

/// reqwest keeps the useful part, such as "connection refused", at the end of the chain, and its URL may hold secrets.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}

/// Locks state that stays valid even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::future::{pending, ready};

    use super::*;

    const LIMIT: Duration = Duration::from_secs(1);

    #[tokio::test(start_paused = true)]
    async fn opens_after_repeated_failures_and_recovers_by_itself() {
        let breaker = Breaker::new("test");
        let healthy = || breaker.call(LIMIT, ready(Ok::<_, &str>(1)));
        assert_eq!(breaker.call(LIMIT, ready(Err::<u8, _>("down"))).await, None);
        assert_eq!(healthy().await, Some(1), "one failure does not open it");

        for _ in 0..FAILURES_TO_OPEN {
            assert_eq!(breaker.call(LIMIT, pending::<Result<u8, &str>>()).await, None);
        }
        assert_eq!(healthy().await, None, "an open breaker makes no call");

        tokio::time::advance(RETRY_AFTER).await;
        assert_eq!(healthy().await, Some(1));
        assert_eq!(healthy().await, Some(1));
    }
}
