//! The `keyword` trigger: a sentence in which the model admits that it does not know.

use super::detector::{Detector, Sentence};
use crate::{
    config::{Profile, Trigger},
    text::{FoldedText, words},
};

#[derive(Debug)]
struct Cues(Vec<FoldedText>);

pub(super) fn detector(profile: &Profile) -> Option<Box<dyn Detector>> {
    // It may stand in for `confidence`, but only where the triggers were named.
    let cues = Some(&profile.keywords.answer).filter(|cues| !cues.is_empty() && profile.triggers.is_some())?;
    Some(Box::new(Cues(cues.iter().map(|cue| FoldedText::of(cue)).collect())))
}

impl Detector for Cues {
    fn trigger(&self) -> Trigger {
        Trigger::Keyword
    }

    /// An admission is known only when it is complete, and none of its words should show.
    fn needs_whole_sentence(&self) -> bool {
        true
    }

    fn doubts_sentence(&self, sentence: &Sentence) -> bool {
        let prose = words(sentence.text).filter(|word| (sentence.is_prose)(word.start));
        let said = FoldedText::of(&prose.map(|word| word.text).collect::<Vec<_>>().join(" "));
        self.0.iter().any(|cue| said.includes(cue))
    }
}
