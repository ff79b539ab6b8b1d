//! Keeps track of a turn's searches: the one under way, those made, and those still to try.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::Duration,
};

use crate::{
    config::Trigger,
    text::FoldedText,
    wire::{Assessment, Considered, Degraded, Source},
};

/// False alarms cost no leg, so they need a cap of their own.
const MAX_SEARCHES: usize = 64;

/// The result of a search. A failed one has no passages and names `retrieval` as degraded.
#[derive(Debug, Default)]
pub(crate) struct Found {
    pub sources: Vec<Source>,
    pub assessment: Assessment,
    /// The knowledge bases and sources that were searched.
    pub searched: Vec<String>,
    pub candidates: Arc<[Considered]>,
    pub degraded: BTreeSet<Degraded>,
    pub took: Duration,
}

#[derive(Debug, Default)]
pub(super) struct Searches {
    pending: Option<(Trigger, String)>,
    /// The queries to try for a doubt, until one finds something new.
    untried: VecDeque<String>,
    asked: Vec<FoldedText>,
    prefetched: String,
}

impl Searches {
    pub(super) fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    /// Notes a search as under way. False if the same one has been made.
    pub(super) fn start(&mut self, trigger: Trigger, query: &str) -> bool {
        let words = FoldedText::of(query);
        let is_new = !self.asked.contains(&words);
        if is_new {
            self.asked.push(words);
            self.pending = Some((trigger, query.into()));
        }
        is_new
    }

    /// Ends the search under way, if there is one, and gives its trigger and query.
    pub(super) fn end(&mut self) -> Option<(Trigger, String)> {
        self.pending.take()
    }

    /// Replaces the queries that are still to be tried.
    pub(super) fn line_up(&mut self, queries: Vec<String>) {
        self.untried = queries.into();
    }

    pub(super) fn next_untried(&mut self) -> Option<String> {
        self.untried.pop_front().filter(|_| self.asked.len() < MAX_SEARCHES)
    }

    /// Notes a query as prefetched. False if it is empty, or was the last one too.
    pub(super) fn prefetch(&mut self, query: &str) -> bool {
        let is_new = !query.is_empty() && query != self.prefetched;
        if is_new {
            query.clone_into(&mut self.prefetched);
        }
        is_new
    }
}
