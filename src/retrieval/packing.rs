//! Fits the matches to a prompt's budget. A short one grows into its section or its list, and a long one is cut.

use std::ops::Range;

use super::{abridge, fusion::Candidate, relevance::Weights};
use crate::{
    index::{Record, StoreError, StoredPassage},
    report::Source,
    text::{estimate_tokens, sentences},
};

/// How many passages to either side a match may grow, and how many a list may run to.
const REACH: u64 = 8;
const LIST_REACH: u64 = 48;
/// With less than this left, no passage is worth its label.
const MIN_PASSAGE_TOKENS: usize = 24;

#[derive(Debug, Clone, Copy)]
pub(super) struct Budget {
    pub passages: usize,
    /// For all the passages and their labels.
    pub tokens: Option<usize>,
    /// The size to which a match is widened or cut. `None` leaves it as it is stored.
    pub passage_tokens: Option<usize>,
}

pub(super) struct Packer<'a> {
    record: &'a Record,
    weights: &'a Weights,
    budget: Budget,
    /// The ids of the stored passages that the prompt has, or is about to get.
    taken: Vec<Range<u64>>,
}

impl<'a> Packer<'a> {
    pub(super) fn new(record: &'a Record, weights: &'a Weights, budget: Budget, known: &[Range<u64>]) -> Self {
        Self { record, weights, budget, taken: known.into() }
    }

    pub(super) fn fill(mut self, candidates: &[&Candidate]) -> Result<Vec<Source>, StoreError> {
        let (mut sources, mut ceiling) = (Vec::new(), 1.0_f64);
        let mut left = self.budget.tokens.unwrap_or(usize::MAX);
        for candidate in candidates {
            if sources.len() == self.budget.passages || left < MIN_PASSAGE_TOKENS {
                break;
            }
            if self.is_taken(candidate.stored.id) {
                continue;
            }
            let mut source = candidate.source(self.record)?;
            let room = left.saturating_sub(source.label_tokens());
            if let Some(size) = self.budget.passage_tokens {
                // A later match that does not fit makes way for a shorter one.
                if room < size.min(estimate_tokens(&source.text)) && !sources.is_empty() {
                    continue;
                }
                // Under a budget of tokens, a further match is worth more than the surroundings of a weak one.
                let widens = self.budget.tokens.is_none() || sources.is_empty();
                (source.covers, source.text) = self.sized(&candidate.stored, size.min(room), widens)?;
            }
            // Callers sort and cut by score, so it never rises from one match to the next.
            // An indirect one keeps its own.
            if !candidate.is_indirect {
                source.score = source.score.min(ceiling);
                ceiling = source.score;
            }
            left = left.saturating_sub(source.tokens());
            self.taken.push(source.covers.clone());
            sources.push(source);
        }
        Ok(sources)
    }

    fn is_taken(&self, id: u64) -> bool {
        self.taken.iter().any(|ids| ids.contains(&id))
    }

    fn sized(&self, centre: &StoredPassage, size: usize, widens: bool) -> Result<(Range<u64>, String), StoreError> {
        let (mut covers, mut text) = (centre.id..centre.id + 1, centre.passage.text.clone());
        if estimate_tokens(&text) > size {
            return Ok((covers, excerpt(&text, size, self.weights)));
        }
        if widens || introduces_list(&text) {
            let mut near = self.record.passages.neighbours(centre, REACH, LIST_REACH)?;
            // What is added must be on the page that will be cited.
            near.retain(|other| !self.is_taken(other.id) && other.passage.page == centre.passage.page);
            let list = list_after(centre, &near);
            if !list.is_empty() {
                let room = size - estimate_tokens(&text);
                let (pieces, is_whole) = abridge::fit(list, centre.passage.headings.len(), room);
                text.extend(pieces.iter().flat_map(|piece| ["\n\n", &piece.text]));
                covers.end += if is_whole { list.len() as u64 } else { 0 };
                return Ok((covers, text));
            }
            near.retain(|other| other.passage.section == centre.passage.section);
            widen(&mut covers, &mut text, &near, size);
        }
        Ok((covers, text))
    }
}

fn introduces_list(text: &str) -> bool {
    text.ends_with([':', '：'])
}

/// The subsections that a section's closing colon introduces. A list within the section comes with widening.
fn list_after<'p>(centre: &StoredPassage, near: &'p [StoredPassage]) -> &'p [StoredPassage] {
    let later = &near[near.partition_point(|other| other.id <= centre.id)..];
    let path = &centre.passage.headings;
    let is_item = |(id, other): &(u64, &StoredPassage)| {
        other.id == *id && other.passage.headings.len() > path.len() && other.passage.headings.starts_with(path)
    };
    let count = (centre.id + 1..).zip(later).take_while(is_item).count();
    &later[..if introduces_list(&centre.passage.text) { count } else { 0 }]
}

/// Adds neighbours, after and before in turn, while they fit.
fn widen(covers: &mut Range<u64>, text: &mut String, section: &[StoredPassage], size: usize) {
    let fitting = |id: u64, text: &str| {
        let neighbour = &section.iter().find(|other| other.id == id)?.passage.text;
        (estimate_tokens(text) + estimate_tokens(neighbour) <= size).then_some(neighbour)
    };
    loop {
        let before = covers.clone();
        if let Some(next) = fitting(covers.end, text) {
            (*text, covers.end) = (format!("{text}\n\n{next}"), covers.end + 1);
        }
        if let Some(previous) = fitting(covers.start - 1, text) {
            (*text, covers.start) = (format!("{previous}\n\n{text}"), covers.start - 1);
        }
        if *covers == before {
            return;
        }
    }
}

/// The run of sentences within `budget` that has most of the query; of equals, the first.
fn excerpt(text: &str, budget: usize, weights: &Weights) -> String {
    let sentences: Vec<_> = sentences(text).collect();
    let runs = (0..sentences.len()).map(|start| {
        let mut run = sentences[start].to_owned();
        for sentence in &sentences[start + 1..] {
            if estimate_tokens(&run) + estimate_tokens(sentence) > budget {
                break;
            }
            run.push_str(sentence);
        }
        (weights.overlap(&run).share, run)
    });
    let best = runs.reduce(|best, next| if next.0 > best.0 { next } else { best });
    best.map_or_else(String::new, |(_, run)| run.trim().into())
}
