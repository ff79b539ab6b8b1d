//! Time-outs and a circuit breaker for the parts that a turn can do without.

use std::{
    fmt::Display,
    sync::{Arc, Mutex},
    time::Duration,
};

use serde::Serialize;
use tokio::time::Instant;

use crate::sync::lock;

const FAILURES_TO_OPEN: u32 = 3;
const RETRY_AFTER: Duration = Duration::from_secs(5);

/// Stops calling a dependency that keeps failing, and lets one call through now and then to see if it is back.
#[derive(Debug)]
pub(crate) struct Breaker {
    pub name: String,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// When a call last ended.
    called: Option<Instant>,
    /// How far a call must get to clear the failures.
    needs: Proof,
    failures: u32,
    cause: Option<String>,
    resting_until: Option<Instant>,
    /// Names the outage that opened the breaker, for other replicas.
    outage: Option<u64>,
    /// The ids of the latest outages for which this breaker has opened.
    heard: [u64; 16],
}

/// How far a call has got. A failure is cleared only by a call that gets past the same point.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Proof {
    #[default]
    Reached,
    Began,
    Finished,
}

impl State {
    /// Remembers an outage. False if it was known already.
    fn note_outage(&mut self, outage: u64) -> bool {
        let is_new = !self.heard.contains(&outage);
        if is_new {
            self.heard.rotate_right(1);
            self.heard[0] = outage;
        }
        is_new
    }
}

/// How a dependency's latest calls went.
#[derive(Debug, Serialize)]
pub(crate) struct Condition {
    pub name: String,
    pub state: Level,
    pub cause: Option<String>,
    /// The age of its latest call or probe.
    pub seconds_ago: Option<u64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Level {
    Unused,
    Up,
    Failing,
    Down,
}

impl Breaker {
    pub(crate) fn new(name: impl Into<String>) -> Arc<Self> {
        Arc::new(Self { name: name.into(), state: Mutex::default() })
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
        match tokio::time::timeout(limit, call).await {
            Ok(Ok(value)) => {
                self.succeed();
                return Some(value);
            }
            Ok(Err(error)) => self.fail(error.to_string()),
            Err(_) => self.fail(format!("no answer within {} ms", limit.as_millis())),
        }
        None
    }

    /// Whether a call should be made now.
    pub(crate) fn admit(&self) -> bool {
        match &mut lock(&self.state).resting_until {
            Some(until) if Instant::now() < *until => false,
            Some(until) => {
                *until = Instant::now() + RETRY_AFTER;
                true
            }
            None => true,
        }
    }

    pub(crate) fn succeed(&self) {
        self.prove(Proof::Finished);
    }

    pub(crate) fn prove(&self, proof: Proof) {
        let mut state = lock(&self.state);
        if proof >= state.needs {
            if state.resting_until.is_some() {
                tracing::info!(dependency = self.name, "recovered");
            }
            *state = State { heard: state.heard, ..State::default() };
        }
        state.called = Some(Instant::now());
    }

    pub(crate) fn is_idle_for(&self, time: Duration) -> bool {
        lock(&self.state).called.is_none_or(|called| called.elapsed() >= time)
    }

    pub(crate) fn fail(&self, cause: String) {
        self.fail_before(Proof::Reached, cause);
    }

    pub(crate) fn fail_before(&self, proof: Proof, cause: String) {
        let mut state = lock(&self.state);
        (state.called, state.needs) = (Some(Instant::now()), proof.max(state.needs));
        if state.failures < FAILURES_TO_OPEN || state.cause.as_ref() != Some(&cause) {
            tracing::warn!(dependency = self.name, cause, "going on without it");
        }
        (state.failures, state.cause) = (state.failures.saturating_add(1), Some(cause));
        if state.failures >= FAILURES_TO_OPEN {
            state.resting_until = Some(Instant::now() + RETRY_AFTER);
            let outage = *state.outage.get_or_insert_with(|| fastrand::u64(1..));
            state.note_outage(outage);
        }
    }

    /// The outage that this instance's own calls have run into just now.
    pub(crate) fn outage(&self) -> Option<u64> {
        let state = lock(&self.state);
        state.outage.filter(|_| state.resting_until.is_some_and(|until| Instant::now() < until))
    }

    /// Opens the breaker when another instance reports an outage. Only once for each outage, since the fault may be
    /// local to that instance.
    pub(crate) fn hear_of(&self, outage: u64) {
        let mut state = lock(&self.state);
        if state.note_outage(outage) && state.resting_until.is_none() {
            state.resting_until = Some(Instant::now() + RETRY_AFTER);
            state.cause = Some("another replica found it down".into());
        }
    }

    pub(crate) fn condition(&self) -> Condition {
        let state = lock(&self.state);
        let level = match *state {
            State { resting_until: Some(_), .. } => Level::Down,
            State { failures: 1.., .. } => Level::Failing,
            State { called: Some(_), .. } => Level::Up,
            _ => Level::Unused,
        };
        let seconds_ago = state.called.map(|called| called.elapsed().as_secs());
        Condition { name: self.name.clone(), state: level, cause: state.cause.clone(), seconds_ago }
    }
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

    #[tokio::test(start_paused = true)]
    async fn another_replicas_outage_is_heeded_once() {
        let breaker = Breaker::new("test");
        breaker.hear_of(7);
        breaker.hear_of(8);
        assert!(!breaker.admit());
        assert_eq!(breaker.outage(), None, "hearsay is not passed on");

        tokio::time::advance(RETRY_AFTER).await;
        assert_eq!(breaker.call(LIMIT, ready(Ok::<_, &str>(1))).await, Some(1));
        breaker.hear_of(7);
        assert_eq!(breaker.condition().state, Level::Up);
    }
}
