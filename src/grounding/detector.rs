//! What a trigger that watches sentences is given, and what it can say.

use std::fmt::Debug;

use crate::{
    config::Trigger,
    prompt::Conversation,
    text::{Term, terms},
    wire::Token,
};

/// A sentence of the answer, or as much of one as has come.
#[derive(Clone, Copy)]
pub(crate) struct Sentence<'a> {
    pub text: &'a str,
    pub tokens: &'a [Token],
    /// How many of its bytes the client has. Those can no longer be doubted.
    pub sent: usize,
    /// False for a byte of code or of a marker.
    pub is_prose: &'a dyn Fn(usize) -> bool,
    pub conversation: &'a Conversation,
}

pub(super) trait Detector: Debug + Send + Sync {
    fn trigger(&self) -> Trigger;

    fn needs_logprobs(&self) -> bool {
        false
    }

    /// Whether no word of a sentence may be sent before [`Detector::doubts_sentence`] has seen all of it.
    fn needs_whole_sentence(&self) -> bool {
        false
    }

    fn doubts_term(&self, _term: &Term, _sentence: &Sentence) -> bool {
        false
    }

    fn doubts_sentence(&self, _sentence: &Sentence) -> bool {
        false
    }

    /// The confidence measure of the most doubtful of `terms`, for a client that watches the turn's progress.
    fn weakest(&self, _terms: &[&Term], _sentence: &Sentence) -> Option<f32> {
        None
    }
}

impl<'a> Sentence<'a> {
    pub(super) fn terms(&self) -> Vec<Term> {
        terms(self.text, |at| !(self.is_prose)(at))
    }

    pub(super) fn text_of(&self, term: &Term) -> &'a str {
        &self.text[term.range.clone()]
    }
}
