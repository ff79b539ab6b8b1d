//! Counts a turn's splices and tokens against what it is allowed.

use super::plan::Plan;

#[derive(Debug)]
pub(super) struct Allowance {
    splices: usize,
    max_splices: usize,
    /// What is left of the client's `max_tokens` after the earlier legs.
    tokens_left: Option<u64>,
    leg: LegCount,
}

#[derive(Debug, Default)]
struct LegCount {
    tokens: usize,
    bytes: usize,
    /// The length of the answer when the leg began.
    said_before: usize,
}

impl Allowance {
    pub(super) fn new(plan: &Plan) -> Self {
        Self {
            splices: 0,
            max_splices: if plan.can_splice { plan.profile.splices() } else { 0 },
            tokens_left: plan.max_tokens,
            leg: LegCount::default(),
        }
    }

    pub(super) fn splices(&self) -> usize {
        self.splices
    }

    pub(super) fn can_splice(&self) -> bool {
        self.splices < self.max_splices
    }

    pub(super) fn forbid_splices(&mut self) {
        self.max_splices = 0;
    }

    /// A continuation that only repeats a search would do so in every further leg, so the next one is the last.
    pub(super) fn note_repeated_tag(&mut self, said: &str) {
        if self.leg_continues() && said.get(self.leg.said_before..).is_none_or(|new| new.trim().is_empty()) {
            self.max_splices = self.max_splices.min(self.splices + 1);
        }
    }

    pub(super) fn tokens_left(&self) -> Option<u64> {
        self.tokens_left
    }

    /// Whether the current leg goes on from text that the client has.
    pub(super) fn leg_continues(&self) -> bool {
        self.leg.said_before > 0
    }

    pub(super) fn count_delta(&mut self, tokens: usize, bytes: usize) {
        self.leg.tokens += tokens;
        self.leg.bytes += bytes;
    }

    /// Ends a leg, with `said` bytes of the answer final. Only its share of those counts against `max_tokens`.
    pub(super) fn count_splice(&mut self, said: usize) {
        let leg = std::mem::replace(&mut self.leg, LegCount { said_before: said, ..LegCount::default() });
        let shown = (said - leg.said_before).min(leg.bytes);
        let tokens = (leg.tokens * shown).div_ceil(leg.bytes.max(1)) as u64;
        self.tokens_left = self.tokens_left.map(|left| left.saturating_sub(tokens));
        self.splices += 1;
    }
}
