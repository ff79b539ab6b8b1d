//! Decides which triggers can work, as logprobs and the outside scorer come and go.

use super::{
    Plan,
    doubt::{Checks, LogprobWatch},
};
use crate::{
    config::Trigger,
    wire::{Degraded, Token},
};

#[derive(Debug)]
pub(super) struct Ladder {
    watch: LogprobWatch,
    /// Whether `confidence` was asked for by name. By default it is only used where it is to be had.
    insisted: bool,
    pub logprobs_refused: bool,
    pub scorer_failed: bool,
}

impl Ladder {
    pub(super) fn new(plan: &Plan) -> Self {
        let insisted = plan.profile.triggers.is_some();
        Self { watch: LogprobWatch::default(), insisted, logprobs_refused: false, scorer_failed: false }
    }

    pub(super) fn observe(&mut self, tokens: &[Token]) {
        self.watch.observe(tokens);
    }

    pub(super) fn logprobs_are_useless(&self) -> bool {
        self.watch.has_failed_for_good()
    }

    /// The working triggers, and the scorer's interval if it is standing in.
    pub(super) fn checks<'a>(&self, plan: &'a Plan) -> (Checks<'a>, Option<usize>) {
        let profile = &plan.profile;
        let lost = self.lost_logprobs(plan);
        let score_every = plan.score_every.filter(|_| lost && !self.scorer_failed);
        let measured = plan.wants_logprobs() && (!lost || score_every.is_some());
        // Someone who asked for `confidence` wants inventions caught, so its stand-ins join when it cannot work.
        let stand_in = self.insisted && lost && !measured;
        let checks = Checks {
            confidence: measured.then_some(profile.confidence),
            ungrounded: stand_in || profile.uses(Trigger::Ungrounded),
            cues: if stand_in || profile.uses(Trigger::Keyword) { &profile.keywords.answer[..] } else { &[] },
            prefill: plan.prefills(),
        };
        (checks, score_every)
    }

    pub(super) fn degraded(&self, plan: &Plan) -> impl Iterator<Item = Degraded> {
        let logprobs = self.lost_logprobs(plan) && (self.insisted || self.watch.have_come());
        logprobs.then_some(Degraded::Logprobs).into_iter().chain(self.scorer_failed.then_some(Degraded::Scorer))
    }

    fn lost_logprobs(&self, plan: &Plan) -> bool {
        plan.wants_logprobs() && (self.logprobs_refused || self.watch.has_failed())
    }
}
