//! Whether a sentence rests on what the model was given, and what follows if it does not. No IO.
//!
//! A trigger that watches sentences is one [`Detector`], in a file of its own, and one line of [`Detectors::of`].

mod check;
mod checker;
mod confidence;
mod detector;
mod doubt;
mod keyword;
mod policy;
mod ruling;
mod ungrounded;
mod values;

pub(crate) use check::{Check, subject_of};
pub(crate) use checker::Checker;
use detector::Detector;
pub(crate) use detector::Sentence;
pub(crate) use doubt::{Doubt, Finding, Triggers};
pub(crate) use policy::Policy;
pub(crate) use ruling::{Quote, Ruling};
pub(crate) use values::copied_values;

use crate::config::Profile;

/// The detectors of one turn, whether they are switched on or not.
#[derive(Debug, Default)]
pub(crate) struct Detectors(Vec<Box<dyn Detector>>);

impl Detectors {
    /// Where two doubt the same term, the search is credited to the first.
    pub(crate) fn of(profile: &Profile) -> Self {
        let all = [confidence::detector, ungrounded::detector, keyword::detector];
        Self(all.iter().filter_map(|detector| detector(profile)).collect())
    }

    /// Those that can run now. With `stand_in`, the ones that need no logprobs run even if they are switched off.
    pub(crate) fn triggers<'a>(&'a self, profile: &'a Profile, has_logprobs: bool, stand_in: bool) -> Triggers<'a> {
        Triggers { detectors: &self.0, profile: Some(profile), has_logprobs, stand_in }
    }
}
