//! Whether a sentence rests on what the model was given. No IO.
//!
//! A trigger that watches sentences is one [`Detector`], in a file of its own, and one line of [`Detectors::of`].

mod attribution;
mod confidence;
mod detector;
mod doubt;
mod keyword;
mod ungrounded;

pub(crate) use attribution::uses;
use detector::Detector;
pub(crate) use detector::Sentence;
pub(crate) use doubt::{Checks, Doubt, Finding};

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
    pub(crate) fn checks<'a>(&'a self, profile: &'a Profile, has_logprobs: bool, stand_in: bool) -> Checks<'a> {
        Checks { detectors: &self.0, profile: Some(profile), has_logprobs, stand_in }
    }
}
