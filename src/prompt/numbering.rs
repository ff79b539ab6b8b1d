//! Numbers the passages of a turn.

use crate::{
    config::Trigger,
    report::{Citation, Source},
};

/// The passages put in the prompt so far. Passage `n` is at index `n - 1` and keeps its number.
#[derive(Debug, Default)]
pub(crate) struct Numbering {
    sources: Vec<Source>,
    /// What found each of them.
    triggers: Vec<Trigger>,
    /// How many of them can no longer be withdrawn.
    pinned: usize,
}

impl Numbering {
    pub(crate) fn len(&self) -> usize {
        self.sources.len()
    }

    pub(crate) fn source(&self, n: usize) -> &Source {
        &self.sources[n - 1]
    }

    pub(crate) fn sources(&self) -> &[Source] {
        &self.sources
    }

    /// Numbers those of `found` that the prompt lacks, up to `max` passages in all.
    pub(super) fn admit(&mut self, found: Vec<Source>, trigger: Trigger, max: usize) -> Vec<usize> {
        let first = self.len() + 1;
        for source in found {
            let known = |had: &Source| {
                let is_copy = had.text == source.text && had.title == source.title && had.headings == source.headings;
                // What a call reads starts at `passage`, and may go on far beyond the part that the prompt has.
                let reads_on = trigger == Trigger::Tool && source.covers.end > had.covers.end;
                (had.covers.contains(&source.passage) && !reads_on) || is_copy
            };
            if self.len() < max && !self.sources.iter().any(known) {
                self.sources.push(source);
            }
        }
        self.triggers.resize(self.len(), trigger);
        (first..=self.len()).collect()
    }

    pub(super) fn pin(&mut self) {
        self.pinned = self.len();
    }

    /// Forgets the last `count` passages, which no leg has read.
    pub(super) fn withdraw(&mut self, count: usize) {
        self.sources.truncate(self.pinned.max(self.len() - count));
        self.triggers.truncate(self.len());
    }

    pub(crate) fn citations(&self, used: impl Fn(usize) -> bool) -> Vec<Citation> {
        let citation =
            |n| Citation { n, source: self.source(n).clone(), used: used(n), trigger: Some(self.triggers[n - 1]) };
        (1..=self.len()).map(citation).collect()
    }
}
