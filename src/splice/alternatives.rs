//! Relays the choices after the first, of a request with `n` above 1. Such a request is never spliced, so all that
//! happens to them is that their markers are checked.

use super::{
    answer::{Answer, Setting},
    outbox::Outbox,
    scan::{Rules, Scanner},
};
use crate::wire::{Delta, Extras};

/// Choice `n` is at index `n - 1`.
#[derive(Debug)]
pub(super) struct Alternatives(Vec<Answer>);

impl Alternatives {
    pub(super) fn new(choices: usize, rules: Rules) -> Self {
        Self((1..choices).map(|_| Answer::new(rules, Vec::new())).collect())
    }

    pub(super) fn answers(&self) -> &[Answer] {
        &self.0
    }

    pub(super) fn answers_mut(&mut self) -> &mut [Answer] {
        &mut self.0
    }

    pub(super) fn scan_by(&mut self, rules: Rules) {
        self.0.iter_mut().for_each(|answer| answer.scanner = Scanner::new(rules));
    }

    /// Gives whether any text went out, or `None` if the delta is for no open choice.
    pub(super) fn relay(&mut self, delta: Delta, setting: &Setting, outbox: &mut Outbox) -> Option<bool> {
        let choice = delta.choice;
        let answer = self.0.get_mut(choice.checked_sub(1)?).filter(|answer| answer.ending.is_none())?;
        let arrival = answer.receive(delta, outbox.keeps_logprobs());
        answer.scanner.push(arrival.piece.unwrap_or_default());
        if arrival.starts_tool_call {
            answer.scan(setting, true);
        }
        answer.advance(setting);
        if let Some(ending) = arrival.ending {
            answer.end(ending, false);
            answer.advance(setting);
        }
        Some(outbox.send_text(choice, answer, arrival.extras))
    }

    /// Ends every hold.
    pub(super) fn release(&mut self, setting: &Setting, outbox: &mut Outbox) {
        for (choice, answer) in (1..).zip(&mut self.0) {
            answer.scan(setting, true);
            answer.release_draft();
            outbox.send_text(choice, answer, Extras::default());
        }
    }
}
