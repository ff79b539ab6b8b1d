//! Runs the detectors over a sentence, and turns what they doubt into queries.

use super::{
    detector::{Detector, Sentence},
    ungrounded::is_in_prompt,
};
use crate::{
    config::{Profile, Trigger},
    query::doubt::{Doubted, queries},
    text::{Kind, Term, is_unspaced, is_wide_punctuation},
};

/// The detectors that are switched on and able to work right now. By default there are none.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Triggers<'a> {
    pub(super) detectors: &'a [Box<dyn Detector>],
    pub(super) profile: Option<&'a Profile>,
    pub(super) has_logprobs: bool,
    pub(super) stand_in: bool,
}

/// What the triggers made of a whole sentence.
#[derive(Debug, Default)]
pub(crate) struct Finding {
    pub doubt: Option<Doubt>,
    /// The confidence measure of its most doubtful word.
    pub weakest: Option<f32>,
}

#[derive(Debug)]
pub(crate) struct Doubt {
    pub trigger: Trigger,
    /// Whether it is about a name or number, or is an admission, and not about wording.
    pub lacks_fact: bool,
    /// To be tried in order, until one finds something new.
    pub queries: Vec<String>,
}

impl Triggers<'_> {
    pub(crate) fn any(&self) -> bool {
        self.running().next().is_some()
    }

    pub(crate) fn need_whole_sentence(&self) -> bool {
        self.running().any(Detector::needs_whole_sentence)
    }

    /// How much of a sentence stands before its first doubtful term, and so need not wait. Of one that is complete and
    /// has no such term, nothing goes ahead of the rest.
    pub(crate) fn safe_prefix(&self, sentence: &Sentence, is_complete: bool) -> usize {
        let terms = sentence.terms();
        // The last word may still grow, and may yet join the term before it.
        let complete = if is_complete { terms.len() } else { terms.len().saturating_sub(1) };
        let first_held = match terms[..complete].iter().position(|term| self.suspicion(term, sentence).is_some()) {
            Some(index) => index,
            None if is_complete => return 0,
            None => complete.saturating_sub(usize::from(complete > 0 && terms[complete - 1].kind == Kind::Name)),
        };
        let before = &sentence.text[..terms.get(first_held).map_or(0, |term| term.range.start)];
        // A word is held whole, with its opening punctuation, so that no seam falls inside "it's" or "part-time".
        let before =
            before.trim_end_matches(|c: char| !c.is_whitespace() && !is_unspaced(c) && !is_wide_punctuation(c));
        before.trim_end_matches(|c: char| c.is_ascii_punctuation() || matches!(c, '“' | '《' | '（')).trim_end().len()
    }

    /// Reads a whole sentence. `answer` is the end of what the client has.
    pub(crate) fn examine(&self, sentence: &Sentence, answer: &str) -> Finding {
        let terms = sentence.terms();
        let (mut trigger, mut lacks_fact, mut kept) = (None, false, Vec::new());
        for term in terms.iter().filter(|term| term.kind != Kind::Filler) {
            let suspicion = self.suspicion(term, sentence);
            trigger = trigger.or(suspicion);
            lacks_fact |= suspicion.is_some() && term.kind != Kind::Content;
            // A doubted name that the prompt holds is no invention, and may be the very thing to look up.
            if suspicion.is_none() || (term.kind == Kind::Name && is_in_prompt(term, sentence)) {
                kept.push(term);
            }
        }
        if let Some(detector) = self.running().find(|detector| detector.doubts_sentence(sentence)) {
            (trigger, lacks_fact) = (trigger.or(Some(detector.trigger())), true);
            kept.retain(|term| term.kind != Kind::Content);
        }
        let doubt = trigger.map(|trigger| {
            let passages: Vec<_> = sentence.conversation.sources().collect();
            let doubted = Doubted { sentence: sentence.text, kept: &kept, lacks_fact, answer };
            Doubt { trigger, lacks_fact, queries: queries(&doubted, &sentence.conversation.question, &passages) }
        });
        let open: Vec<_> = terms.iter().filter(|term| is_open(term, sentence)).collect();
        Finding { doubt, weakest: self.running().find_map(|detector| detector.weakest(&open, sentence)) }
    }

    /// The trigger that doubts `term`, if any.
    fn suspicion(&self, term: &Term, sentence: &Sentence) -> Option<Trigger> {
        let doubts = |detector: &&dyn Detector| is_open(term, sentence) && detector.doubts_term(term, sentence);
        self.running().find(doubts).map(Detector::trigger)
    }

    fn running(&self) -> impl Iterator<Item = &dyn Detector> {
        self.detectors.iter().map(Box::as_ref).filter(|detector| {
            let is_on = self.profile.is_some_and(|profile| profile.uses(detector.trigger()));
            if detector.needs_logprobs() { is_on && self.has_logprobs } else { is_on || self.stand_in }
        })
    }
}

/// Whether a term says something, and can still be taken back.
fn is_open(term: &Term, sentence: &Sentence) -> bool {
    term.kind != Kind::Filler && term.range.start >= sentence.sent
}
