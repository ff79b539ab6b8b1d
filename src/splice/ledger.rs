//! The rulings on the sentences that one choice has sent, and what they add up to.

use std::ops::Range;

use crate::{
    grounding::Ruling,
    report::{CheckedSentence, Outcome},
};

/// Later sentences are checked all the same, but are not listed.
const MAX_ENTRIES: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Ledger {
    entries: Vec<Entry>,
    /// The places of the entries that are new or revised, until they are taken.
    changed: Vec<usize>,
    /// The passages that a sentence without a fact may cite: all that are in use, unless the last fact had none.
    citable: Vec<usize>,
    is_last_supported: bool,
    /// Whether a sentence past the cap was not supported.
    has_unlisted_gap: bool,
}

#[derive(Debug)]
pub(super) struct Entry {
    /// In the answer's text, without the whitespace around it.
    pub bytes: Range<usize>,
    pub ruling: Ruling,
    pub is_rewrite: bool,
}

impl Ledger {
    pub(super) fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub(super) fn citable(&self) -> &[usize] {
        if self.is_last_supported { &self.citable } else { &[] }
    }

    /// Gives its place, unless the ledger is full.
    pub(super) fn add(&mut self, entry: Entry) -> Option<usize> {
        if entry.ruling != Ruling::NoFact {
            self.is_last_supported = entry.ruling.is_supported();
        }
        for n in entry.ruling.passages() {
            if !self.citable.contains(&n) {
                self.citable.push(n);
            }
        }
        if self.entries.len() == MAX_ENTRIES {
            self.has_unlisted_gap |= !self.is_last_supported;
            return None;
        }
        self.changed.push(self.entries.len());
        self.entries.push(entry);
        Some(self.entries.len() - 1)
    }

    /// Puts in the verifier's ruling on a sentence that did not wait for it.
    pub(super) fn revise(&mut self, place: usize, ruling: Ruling) {
        // A stop string may have cut it off meanwhile.
        if let Some(entry) = self.entries.get_mut(place) {
            entry.ruling = ruling;
            self.changed.push(place);
        }
    }

    pub(super) fn take_changed(&mut self) -> Vec<usize> {
        std::mem::take(&mut self.changed)
    }

    /// Forgets what a stop string has cut off.
    pub(super) fn truncate(&mut self, len: usize) {
        self.entries.retain(|entry| entry.bytes.start < len);
        self.entries.iter_mut().for_each(|entry| entry.bytes.end = entry.bytes.end.min(len));
    }

    /// The outcome of a turn that has searched.
    pub(super) fn outcome(&self, has_passages: bool) -> Outcome {
        let rulings = || self.entries.iter().map(|entry| &entry.ruling).filter(|ruling| **ruling != Ruling::NoFact);
        let is_unknown = rulings().next().is_none() || rulings().any(|ruling| *ruling == Ruling::Unchecked);
        match rulings().filter(|ruling| ruling.is_supported()).count() {
            0 if has_passages && is_unknown => Outcome::Partial,
            0 => Outcome::NotFound,
            supported if supported == rulings().count() && !self.has_unlisted_gap => Outcome::Grounded,
            _ => Outcome::Partial,
        }
    }
}

impl Entry {
    /// `chars` is its place as the client counts, and `cited` what its markers name.
    pub(super) fn report(&self, chars: Range<usize>, cited: &[usize]) -> CheckedSentence {
        let quotes = self.ruling.quotes();
        let quote = quotes.iter().find(|quote| quote.passage.is_some_and(|n| cited.contains(&n))).or(quotes.first());
        let verdict = self.ruling.verdict();
        CheckedSentence {
            start: chars.start,
            end: chars.end,
            claim: self.ruling.states_fact(),
            verdict,
            citation: quote.and_then(|quote| quote.passage).filter(|_| self.ruling.is_supported()),
            quote: quote.map(|quote| quote.text.clone()),
            repaired: self.is_rewrite && self.ruling != Ruling::NoFact && !verdict.is_flagged(),
        }
    }
}
