//! Keeps track of a turn's searches: the one under way, and those made.

use std::sync::Arc;

use crate::{
    config::Trigger,
    prompt::Numbering,
    report::{Degraded, Found, Progress, Retrieval, milliseconds},
    text::fold,
};

/// The most searches in a turn. One that finds nothing new starts no leg, so `max_splices` does not bound them.
const MAX_SEARCHES: usize = 64;

/// A search that is back, with its passages numbered.
#[derive(Debug)]
pub(super) struct Results {
    pub trigger: Trigger,
    pub query: String,
    pub passages: Vec<usize>,
    /// Its sources have moved to the numbering.
    pub found: Found,
}

impl Results {
    pub(super) fn failed(&self) -> bool {
        self.found.degraded.contains(&Degraded::Retrieval)
    }

    /// `spliced` says that the next leg reads its passages, in place of the `withheld` text if there is any.
    pub(super) fn report(&self, spliced: bool, withheld: &str, numbering: &Numbering) -> (Retrieval, Progress) {
        let Self { trigger, query, passages, found } = self;
        let (ms, knowledge) = (milliseconds(found.took), found.searched.clone());
        let retrieval = Retrieval { trigger: *trigger, query: query.clone(), spliced, ms, knowledge };
        let new = || passages.iter().map(|&n| (n, numbering.source(n)));
        let progress = Progress::Searched {
            retrieval: retrieval.clone(),
            withheld: withheld.trim().into(),
            passages: new().map(|(n, source)| (n, source.title.clone())).collect(),
            sources: new().map(|(_, source)| source.clone()).collect(),
            candidates: Arc::clone(&found.candidates),
        };
        (retrieval, progress)
    }
}

#[derive(Debug, Default)]
pub(super) struct Searches {
    pending: Option<(Trigger, String)>,
    asked: Vec<Vec<String>>,
    prefetched: String,
}

impl Searches {
    pub(super) fn is_pending(&self) -> bool {
        self.pending.is_some()
    }

    /// Notes a search as under way. False if the same one has been made.
    pub(super) fn start(&mut self, trigger: Trigger, query: &str) -> bool {
        // Signs within a word count: "C#" is no repeat of "C++".
        let bare = |word: &str| fold(word.trim_matches(|c| ".,;:!?\"'“”‘’()。，？！".contains(c)));
        let words: Vec<_> = query.split_whitespace().map(bare).filter(|word| !word.is_empty()).collect();
        let is_new = !self.asked.contains(&words);
        if is_new {
            self.asked.push(words);
            self.pending = Some((trigger, query.into()));
        }
        is_new
    }

    /// Notes the reading of a document as under way. It is no repeat of a search for its name.
    pub(super) fn start_reading(&mut self, name: &str) {
        self.pending = Some((Trigger::Tool, name.into()));
    }

    /// Ends the search under way, if there is one, and gives its trigger and query.
    pub(super) fn end(&mut self) -> Option<(Trigger, String)> {
        self.pending.take()
    }

    pub(super) fn are_used_up(&self) -> bool {
        self.asked.len() >= MAX_SEARCHES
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
