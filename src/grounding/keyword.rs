//! The `keyword` trigger: a sentence in which the model admits that it does not know.

use std::sync::Arc;

use super::detector::{Detector, Sentence};
use crate::{
    config::{Profile, Trigger},
    text::{FoldedText, words},
};

#[derive(Debug)]
struct Cues(Arc<[String]>);

pub(super) fn detector(profile: &Profile) -> Option<Box<dyn Detector>> {
    // This trigger may replace `confidence`, but only if the profile names its triggers.
    let cues = Some(&profile.keywords.answer).filter(|cues| !cues.is_empty() && profile.triggers.is_some())?;
    Some(Box::new(Cues(Arc::clone(cues))))
}

impl Detector for Cues {
    fn trigger(&self) -> Trigger {
        Trigger::Keyword
    }

    /// An admission is recognised only when it is complete, and none of it should reach the client.
    fn needs_whole_sentence(&self) -> bool {
        true
    }

    fn doubts_sentence(&self, sentence: &Sentence) -> bool {
        let prose = words(sentence.text).filter(|word| (sentence.is_prose)(word.start));
        let said = FoldedText::of(&prose.map(|word| word.text).collect::<Vec<_>>().join(" "));
        self.0.iter().any(|cue| said.contains(cue))
    }
}
