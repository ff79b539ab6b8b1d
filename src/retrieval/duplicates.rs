//! Keeps copies and near-copies of a passage from filling a prompt.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::{fusion::Candidate, relevance::Weights};
use crate::text::{fold, words};

/// A near-copy may differ in the one figure that matters, so a few are kept.
const MAX_NEAR_COPIES: usize = 2;
/// The share of its word pairs that a near-copy has from the original: under the same title and headings, and under
/// others. The second is high because a manual words its procedures alike.
const NEAR_COPY: f32 = 0.7;
const NEAR_COPY_ELSEWHERE: f32 = 0.9;

/// The pairs of neighbouring words in a text, hashed and sorted.
pub(super) struct Shingles(Vec<u64>);

impl Shingles {
    pub(super) fn of(text: &str) -> Self {
        let folded: Vec<_> = [String::new()].into_iter().chain(words(text).map(|word| fold(word.text))).collect();
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let mut pairs: Vec<_> = folded.windows(2).map(|pair| hasher.hash_one(pair)).collect();
        pairs.sort_unstable();
        pairs.dedup();
        Self(pairs)
    }

    /// The share of this text that `other` has too.
    pub(super) fn share_in(&self, other: &Self) -> f32 {
        self.0.iter().filter(|pair| other.0.binary_search(pair).is_ok()).count() as f32 / self.0.len().max(1) as f32
    }
}

/// Drops each candidate that repeats an earlier one, and moves those that nearly do to the end.
/// One that has more of the query than the earlier one is no copy.
pub(super) fn thin<'a>(candidates: impl Iterator<Item = &'a Candidate>, weights: &Weights) -> Vec<&'a Candidate> {
    let mut originals: Vec<(&Candidate, Shingles, usize)> = Vec::new();
    let mut near_copies: Vec<&Candidate> = Vec::new();
    for candidate in candidates {
        let is_same = |other: &&Candidate| {
            other.stored.passage.text == candidate.stored.passage.text && has_same_label(candidate, other)
        };
        if near_copies.iter().any(is_same) {
            continue;
        }
        let own = Shingles::of(&candidate.stored.passage.text);
        let share = |candidate: &Candidate| weights.overlap_of(&candidate.stored).share;
        let alike =
            originals.iter_mut().map(|(original, shingles, copies)| (own.share_in(shingles), *original, copies));
        let mut alike = alike.filter(|(likeness, original, _)| {
            *likeness >= if has_same_label(candidate, original) { NEAR_COPY } else { NEAR_COPY_ELSEWHERE }
        });
        match alike.find(|(_, original, _)| share(candidate) <= share(original)) {
            None => originals.push((candidate, own, 0)),
            // Headings count too, since the same words, such as "Closed on Sundays", mean something else under another.
            Some((likeness, original, copies)) if likeness < 1.0 || !has_same_label(candidate, original) => {
                *copies += 1;
                near_copies.extend((*copies <= MAX_NEAR_COPIES).then_some(candidate));
            }
            Some(_) => {}
        }
    }
    originals.into_iter().map(|(candidate, ..)| candidate).chain(near_copies).collect()
}

fn has_same_label(Candidate { stored: a, .. }: &Candidate, Candidate { stored: b, .. }: &Candidate) -> bool {
    a.title == b.title && a.passage.headings == b.passage.headings
}
