//! Relays the choices after the first, of a request with `n` above 1. Such a request is never spliced, so their
//! sentences are checked by the rules and settled at once.

use super::{
    answer::{Answer, Signal, TurnContext},
    backlog::Backlog,
    editor::Editor,
    hold::Boundary,
    outbox::Outbox,
    scan::{Rules, Scanner},
};
use crate::wire::{Delta, Extras};

/// Choice `n` is at index `n - 1`.
#[derive(Debug)]
pub(super) struct Alternatives(Vec<Answer>);

impl Alternatives {
    pub(super) fn new(choices: usize, rules: Rules, holds_preamble: bool) -> Self {
        Self((1..choices).map(|_| Answer::new(rules, Vec::new(), holds_preamble)).collect())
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
    pub(super) fn relay(
        &mut self,
        delta: Delta,
        turn: &TurnContext,
        editor: &mut Editor,
        outbox: &mut Outbox,
    ) -> Option<bool> {
        let choice = delta.choice;
        let answer = self.0.get_mut(choice.checked_sub(1)?).filter(|answer| answer.ending.is_none())?;
        let (mut backlog, mut has_moved) = (Backlog::default(), false);
        backlog.push(answer.receive(delta, outbox.keeps_logprobs()));
        while let Some(arrival) = backlog.pop() {
            answer.scanner.push(arrival.piece.unwrap_or_default());
            if arrival.starts_tool_call {
                answer.flush(turn, Boundary::Break);
            }
            advance(answer, turn, editor);
            if let Some(ending) = arrival.ending {
                answer.end(ending, false);
                advance(answer, turn, editor);
                answer.finish(turn);
            }
            has_moved |= outbox.send_text(choice, answer, arrival.extras);
        }
        Some(has_moved)
    }

    /// Ends every hold.
    pub(super) fn flush(&mut self, turn: &TurnContext, boundary: Boundary, editor: &mut Editor, outbox: &mut Outbox) {
        for (choice, answer) in (1..).zip(&mut self.0) {
            answer.flush(turn, boundary);
            advance(answer, turn, editor);
            outbox.send_text(choice, answer, Extras::default());
        }
    }
}

fn advance(answer: &mut Answer, turn: &TurnContext, editor: &mut Editor) {
    while let Some(Signal::Sentence(pending)) = answer.advance(turn) {
        editor.open(pending, turn.conversation, false);
        if let Some(fate) = editor.settle(turn.conversation, false) {
            answer.settle(&fate);
        }
    }
}
