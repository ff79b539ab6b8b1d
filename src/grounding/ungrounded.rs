//! The `ungrounded` trigger: a name or number that is nowhere in the prompt.

use super::detector::{Detector, Sentence};
use crate::{
    config::{Profile, Trigger},
    text::{Kind, Term, words},
};

#[derive(Debug)]
struct Ungrounded;

pub(super) fn detector(_: &Profile) -> Option<Box<dyn Detector>> {
    Some(Box::new(Ungrounded))
}

impl Detector for Ungrounded {
    fn trigger(&self) -> Trigger {
        Trigger::Ungrounded
    }

    fn doubts_term(&self, term: &Term, sentence: &Sentence) -> bool {
        term.kind != Kind::Content && !is_in_prompt(term, sentence)
    }
}

pub(super) fn is_in_prompt(term: &Term, sentence: &Sentence) -> bool {
    let (prompt, text) = (sentence.conversation.folded_prompt(), sentence.text_of(term));
    prompt.contains(text) || words(text).all(|word| !word.is_unspaced() && prompt.contains(word.text))
}
