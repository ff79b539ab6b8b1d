//! What a ruling leads to, by the `grounding` mode. docs/grounding.md has it as a table.

use super::{Doubt, Quote, Ruling};
use crate::{
    config::{Grounding, Trigger},
    text::{fold, is_listed, words},
};

/// A sentence that opens with one of these is about the one before it.
const REFERS_BACK: &str = "this these that those it they such 这 它 其";

/// What the model was given just before it wrote a sentence.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Attempt {
    #[default]
    First,
    /// The results of its own search.
    AfterTag,
    /// New passages, after a sentence was withheld.
    AfterSearch,
    /// The quote that contradicted a withheld sentence.
    AfterQuote,
}

#[derive(Debug)]
pub(crate) struct Policy {
    pub mode: Grounding,
    /// Whether the triggers were asked for by name, so that any doubt of theirs is a reason to search.
    names_triggers: bool,
    attempt: Attempt,
    /// The quotes that the model has been shown. None is shown twice.
    shown: Vec<Quote>,
    has_support: bool,
    /// Whether the last sentence with a fact was dropped.
    has_dropped: bool,
    /// Whether a search for support has found nothing, in a turn whose question found nothing good either.
    is_off_topic: bool,
}

impl Policy {
    pub(crate) fn new(mode: Grounding, names_triggers: bool) -> Self {
        let (attempt, shown) = (Attempt::First, Vec::new());
        Self { mode, names_triggers, attempt, shown, has_support: false, has_dropped: false, is_off_topic: false }
    }

    /// The trigger to credit, if the sentence is worth a search.
    pub(crate) fn reason_to_search(&self, ruling: &Ruling, doubt: Option<&Doubt>) -> Option<Trigger> {
        let doubt = doubt.filter(|doubt| self.heeds(doubt, ruling)).map(|doubt| doubt.trigger);
        let own = match ruling {
            Ruling::Admission if self.attempt == Attempt::First => Some(Trigger::Keyword),
            Ruling::Unsupported { .. } if self.mode == Grounding::Strict || !self.is_off_topic => {
                Some(Trigger::Unsupported)
            }
            _ => None,
        };
        doubt.or(own.filter(|_| self.mode.repairs())).filter(|_| !self.is_rewriting())
    }

    /// The quote to write the sentence again from.
    pub(crate) fn correction<'a>(&self, ruling: &'a Ruling) -> Option<&'a Quote> {
        let Ruling::Contradicted(quote) = ruling else { return None };
        (self.mode.repairs() && self.attempt != Attempt::AfterQuote && !self.shown.contains(quote)).then_some(quote)
    }

    /// Whether to start a leg for a better passage that does not support the sentence either. Not for an aside.
    pub(crate) fn is_worth_a_leg(&self, ruling: &Ruling, doubt: Option<&Doubt>) -> bool {
        match ruling {
            Ruling::Supported(_) => false,
            Ruling::Unsupported { has_specifics: false } if self.has_support => {
                doubt.is_some_and(|doubt| self.heeds(doubt, ruling))
            }
            _ => true,
        }
    }

    /// Decides whether a sentence that was not repaired is kept from the client. One that refers back to a dropped
    /// sentence goes too, since the reader would take it to be about something else.
    pub(crate) fn drops(&mut self, sentence: &str, ruling: &Ruling) -> bool {
        if self.mode != Grounding::Strict || !ruling.states_fact() {
            return false;
        }
        let refers_back = words(sentence).next().is_some_and(|first| is_listed(REFERS_BACK, &fold(first.text)));
        self.has_dropped = !ruling.is_supported() || (self.has_dropped && refers_back);
        self.has_dropped
    }

    /// Whether the sentence being written stands in place of a withheld one.
    pub(crate) fn is_rewriting(&self) -> bool {
        matches!(self.attempt, Attempt::AfterSearch | Attempt::AfterQuote)
    }

    pub(crate) fn note_tag(&mut self) {
        self.attempt = Attempt::AfterTag;
    }

    pub(crate) fn note_rewrite(&mut self, correction: Option<&Quote>) {
        self.attempt = if correction.is_some() { Attempt::AfterQuote } else { Attempt::AfterSearch };
        self.shown.extend(correction.cloned());
    }

    /// A sentence has been sent or dropped. `searched_in_vain` if neither it nor the question found anything good.
    pub(crate) fn note_end(&mut self, ruling: &Ruling, searched_in_vain: bool) {
        self.has_support |= ruling.is_supported();
        self.is_off_topic = !self.has_support && (self.is_off_topic || searched_in_vain);
        // "Sure!" before the rewrite does not use the attempt up.
        if *ruling != Ruling::NoFact {
            self.attempt = Attempt::First;
        }
    }

    fn heeds(&self, doubt: &Doubt, ruling: &Ruling) -> bool {
        match ruling {
            Ruling::Supported(_) => false,
            Ruling::NoFact => self.names_triggers && doubt.lacks_fact,
            _ => self.names_triggers || doubt.lacks_fact || self.mode == Grounding::Off,
        }
    }
}
