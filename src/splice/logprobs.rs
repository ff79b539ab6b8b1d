//! Watches whether logprobs keep coming and mean anything, from the upstream or else from the outside scorer.

use super::plan::Plan;
use crate::{
    grounding::{Detectors, Triggers},
    report::Degraded,
    wire::Token,
};

/// Logprobs have stopped after this many deltas without them, and mean nothing after this many tokens of 0 and -9999.
const GAP_DELTAS: usize = 3;
const DEGENERATE_TOKENS: usize = 24;

#[derive(Debug, Default)]
pub(super) struct Logprobs {
    tokens: usize,
    informative: bool,
    deltas_without: usize,
    refused: bool,
    scorer_failed: bool,
}

impl Logprobs {
    /// Notes the tokens of a delta that has text.
    pub(super) fn observe(&mut self, tokens: &[Token]) {
        self.deltas_without = if tokens.is_empty() { self.deltas_without + 1 } else { 0 };
        self.tokens += tokens.len();
        self.informative = self.informative || tokens.iter().any(Token::is_informative);
    }

    pub(super) fn note_refusal(&mut self) {
        self.refused = true;
    }

    pub(super) fn note_scorer_failure(&mut self) {
        self.scorer_failed = true;
    }

    /// Whether there is enough evidence to stop asking this model for logprobs.
    pub(super) fn are_useless(&self) -> bool {
        self.deltas_without >= GAP_DELTAS || (self.tokens >= DEGENERATE_TOKENS && !self.informative)
    }

    /// The triggers that can run, and the scorer's interval if it is standing in.
    pub(super) fn triggers<'a>(&self, detectors: &'a Detectors, plan: &'a Plan) -> (Triggers<'a>, Option<usize>) {
        let lost = self.are_lost(plan);
        let score_every = plan.score_every.filter(|_| lost && !self.scorer_failed);
        let measured = plan.wants_logprobs() && (!lost || score_every.is_some());
        // Someone who asked for `confidence` wants inventions caught, so its stand-ins join when it cannot work.
        let stand_in = plan.names_triggers() && lost && !measured;
        (detectors.triggers(&plan.profile, measured, stand_in), score_every)
    }

    pub(super) fn degraded(&self, plan: &Plan) -> impl Iterator<Item = Degraded> {
        let logprobs = self.are_lost(plan) && (plan.names_triggers() || self.tokens > 0);
        logprobs.then_some(Degraded::Logprobs).into_iter().chain(self.scorer_failed.then_some(Degraded::Scorer))
    }

    fn are_lost(&self, plan: &Plan) -> bool {
        let never_came = self.deltas_without > 0 && self.tokens == 0;
        plan.wants_logprobs() && (self.refused || never_came || self.are_useless())
    }
}
