//! What the core asks of its driver, in order.

use std::collections::VecDeque;

use super::{answer::Answer, piece::Piece};
use crate::{
    query::Lookup,
    report::{Pair, Progress, Verdict},
    wire::{Extras, Output},
};

#[derive(Debug)]
pub(crate) enum Event {
    Send(Output),
    /// Replaces any search under way. Answer with `Splicer::handle_found`.
    Search(Lookup),
    CancelSearch,
    /// A search that will probably be asked for soon.
    Prefetch(Lookup),
    /// Answer with `Splicer::handle_scores`.
    Score {
        before: String,
        block: String,
    },
    /// Answer with `Splicer::handle_entailment`.
    Verify(Pair),
    /// The check has come to this verdict on a sentence. It needs no answer.
    Checked(Verdict),
    /// Close the current leg; nothing more of it is wanted.
    EndLeg,
    /// Send `Splicer::messages` upstream.
    StartLeg,
    /// The answer is complete. Collect it with `Splicer::conclude`.
    Finish,
}

#[derive(Debug)]
pub(super) struct Outbox {
    events: VecDeque<Event>,
    /// The number of alternatives to each token, if the client asked for logprobs.
    top_logprobs: Option<u64>,
}

impl Outbox {
    pub(super) fn new(top_logprobs: Option<u64>) -> Self {
        Self { events: VecDeque::new(), top_logprobs }
    }

    pub(super) fn keeps_logprobs(&self) -> bool {
        self.top_logprobs.is_some()
    }

    pub(super) fn push(&mut self, event: Event) {
        self.events.push_back(event);
    }

    pub(super) fn pop(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub(super) fn report(&mut self, progress: Progress) {
        self.push(Event::Send(Output::Progress(progress)));
    }

    /// Sends what an answer has released, ahead of any search or leg that it led to. Gives whether there was text.
    pub(super) fn send_text(&mut self, choice: usize, answer: &mut Answer, extras: Extras) -> bool {
        let Piece { text, tokens, .. } = answer.transcript.out.take_all();
        let has_text = !text.is_empty();
        if has_text || !extras.is_empty() {
            let alternatives = self.top_logprobs.unwrap_or(0) as usize;
            let logprobs = tokens.into_iter().filter_map(|token| token.into_entry(alternatives)).collect();
            let after_earlier_text = self.events.iter().rposition(|event| matches!(event, Event::Send(_)));
            let delta = Event::Send(Output::Delta { choice, text, logprobs, extras });
            self.events.insert(after_earlier_text.map_or(0, |at| at + 1), delta);
        }
        has_text
    }
}
