//! The turn's questions to the verifier, which are asked one at a time.

use std::collections::VecDeque;

use crate::{
    grounding::Check,
    report::{Degraded, Pair},
};

/// The sentences that have gone out and may still wait for the verifier.
const MAX_LATE: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Verifications {
    is_available: bool,
    /// The held sentence's question, which goes first.
    urgent: Option<Pair>,
    /// Each with its sentence's place in the ledger.
    late: VecDeque<(usize, Check)>,
    under_way: Option<Subject>,
    pub degraded: Option<Degraded>,
}

/// What an answer of the verifier is about.
#[derive(Debug)]
pub(super) enum Subject {
    Held,
    Sent(usize, Check),
    /// A sentence that could wait no longer.
    Abandoned,
}

impl Verifications {
    pub(super) fn new(is_available: bool) -> Self {
        Self { is_available, ..Self::default() }
    }

    pub(super) fn are_over(&self) -> bool {
        self.under_way.is_none() && self.late.is_empty()
    }

    /// False if the rules decide alone.
    pub(super) fn ask_for_held(&mut self, check: &Check) -> bool {
        self.urgent = check.pair().filter(|_| self.is_available).cloned();
        self.urgent.is_some()
    }

    pub(super) fn ask_for_sent(&mut self, place: usize, check: Check) {
        match check.pair().filter(|_| self.is_available) {
            Some(_) if self.late.len() < MAX_LATE => self.late.push_back((place, check)),
            Some(_) => self.degraded = Some(Degraded::Verifier),
            None => {}
        }
    }

    pub(super) fn abandon_held(&mut self) {
        (self.urgent, self.degraded) = (None, Some(Degraded::Verifier));
        if matches!(self.under_way, Some(Subject::Held)) {
            self.under_way = Some(Subject::Abandoned);
        }
    }

    /// The next question to send, unless one is under way.
    pub(super) fn start_next(&mut self) -> Option<Pair> {
        if self.under_way.is_some() {
            return None;
        }
        let (pair, subject) = match self.urgent.take() {
            Some(pair) => (pair, Subject::Held),
            None => {
                let (place, check) = self.late.pop_front()?;
                (check.pair()?.clone(), Subject::Sent(place, check))
            }
        };
        self.under_way = Some(subject);
        Some(pair)
    }

    pub(super) fn end(&mut self) -> Option<Subject> {
        self.under_way.take()
    }

    /// Stops asking the verifier after a failure, so that a stream waits out its time budget at most once.
    pub(super) fn fail(&mut self, degraded: Degraded) {
        self.degraded = Some(degraded);
        self.stop();
    }

    /// Leaves the rest of the turn to the rules.
    pub(super) fn stop(&mut self) {
        *self = Self { degraded: self.degraded, ..Self::default() };
    }
}
