//! Numbers the passages of a turn, finds out which ones the answer used, and lists them.

use std::{
    collections::{HashMap, HashSet},
    fmt::Write,
    ops::Range,
};

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::piece::{Mark, Piece};
use crate::{
    config::Trigger,
    text::{SOURCE_LIST_HEADING, Word, clip, fold, is_stop_word, sentences, single_line, words},
    wire::{Citation, Source},
};

const MAX_COMPARED_BYTES: usize = 32 << 10;
/// A sentence rests on a passage if they share a name or number, three plain words, or four pairs of Han characters.
const SUPPORT: u32 = 12;
const LINK_BREAKERS: &AsciiSet = &CONTROLS.add(b' ').add(b'(').add(b')').add(b'<').add(b'>').add(b'"').add(b'\\');

/// The passages put in the prompt so far. Passage `n` is at index `n - 1` and keeps its number.
#[derive(Debug, Default)]
pub(super) struct Citations {
    sources: Vec<Source>,
    /// What found each of them.
    triggers: Vec<Trigger>,
}

impl Citations {
    pub(super) fn len(&self) -> usize {
        self.sources.len()
    }

    pub(super) fn source(&self, n: usize) -> &Source {
        &self.sources[n - 1]
    }

    /// Numbers those of `found` that the prompt lacks, up to `max` passages in all.
    pub(super) fn admit(&mut self, found: Vec<Source>, trigger: Trigger, max: usize) -> Vec<usize> {
        let first = self.len() + 1;
        for source in found {
            let known = |had: &Source| {
                let is_copy = had.text == source.text && had.title == source.title && had.headings == source.headings;
                had.covers.contains(&source.passage) || is_copy
            };
            if self.len() < max && !self.sources.iter().any(known) {
                self.sources.push(source);
            }
        }
        self.triggers.resize(self.len(), trigger);
        (first..=self.len()).collect()
    }

    /// Forgets the last `count` passages, which no leg has read.
    pub(super) fn withdraw(&mut self, count: usize) {
        self.sources.truncate(self.len() - count);
        self.triggers.truncate(self.len());
    }

    /// Each use of a passage in `answer`, with the bytes that it supports: its marker, or else a sentence.
    pub(super) fn uses(&self, answer: &Piece, question: &str) -> Vec<(usize, Range<usize>)> {
        let markers = answer.marks.iter().filter(|(_, mark)| *mark == Mark::Marker);
        let mut uses = Vec::new();
        for (range, _) in markers {
            let numbers = answer.text[range.clone()].split(|c: char| !c.is_ascii_digit()).flat_map(str::parse);
            uses.extend(numbers.map(|n: usize| (n, range.clone())));
        }
        if self.sources.is_empty() {
            return uses;
        }
        let passages: Vec<HashSet<_>> =
            self.sources.iter().map(|source| features(&source.text, |_| false).into_keys().collect()).collect();
        let asked = features(question, |_| false);
        let mut start = 0;
        for sentence in sentences(clip(&answer.text, MAX_COMPARED_BYTES)) {
            let mut open = features(sentence, |at| answer.mark_at(start + at) == Some(Mark::Marker));
            open.retain(|feature, _| !asked.contains_key(feature));
            let span = start + sentence.len() - sentence.trim_start().len()..start + sentence.len();
            // Each word is credited once, and first to a passage already in use, so a near twin is not cited too.
            loop {
                let shared = |n: usize| open.iter().filter(|(f, _)| passages[n - 1].contains(*f)).map(|(_, w)| w).sum();
                let in_use = |n: usize| uses.iter().any(|(used, _)| *used == n);
                let supporting =
                    (1..=self.len()).rev().map(|n| (n, shared(n))).filter(|&(_, weight)| weight >= SUPPORT);
                let Some((n, _)) = supporting.max_by_key(|&(n, weight): &(usize, u32)| (in_use(n), weight)) else {
                    break;
                };
                open.retain(|feature, _| !passages[n - 1].contains(feature));
                if !in_use(n) {
                    uses.push((n, span.clone()));
                }
            }
            start = span.end;
        }
        uses.sort_by_key(|(n, range)| (range.start, *n));
        uses
    }

    /// The closing Markdown list of the used passages; empty if there are none.
    pub(super) fn list(&self, used: impl Fn(usize) -> bool) -> String {
        let mut list = String::new();
        for n in (1..=self.len()).filter(|&n| used(n)) {
            let source = self.source(n);
            let link = utf8_percent_encode(&source.uri, LINK_BREAKERS);
            let page = source.page.map(|page| format!(", p. {page}")).unwrap_or_default();
            let title = escape(&source.title);
            let _ = match source.uri.is_empty() {
                true => write!(list, "\n- [{n}] {title}{page}"),
                false => write!(list, "\n- [{n}] [{title}]({link}){page}"),
            };
        }
        if list.is_empty() { list } else { format!("{SOURCE_LIST_HEADING}{list}") }
    }

    pub(super) fn report(&self, used: impl Fn(usize) -> bool) -> Vec<Citation> {
        let citation =
            |n| Citation { n, source: self.source(n).clone(), used: used(n), trigger: Some(self.triggers[n - 1]) };
        (1..=self.len()).map(citation).collect()
    }
}

/// The distinctive words of `text`, each with its weight towards [`SUPPORT`].
fn features(text: &str, is_marker: impl Fn(usize) -> bool) -> HashMap<String, u32> {
    let mut features = HashMap::new();
    let mut previous: Option<Word> = None;
    for word in words(text).filter(|word| !is_marker(word.start)) {
        let folded = fold(word.text);
        let pair = previous.filter(|previous| previous.is_unspaced() && previous.end() == word.start);
        let (feature, weight) = match pair {
            _ if is_stop_word(&folded) => (folded, 0),
            Some(previous) if word.is_unspaced() => (format!("{}{folded}", previous.text), SUPPORT / 4),
            _ if word.is_unspaced() => (folded, 0),
            _ if folded.len() == 1 => (folded, SUPPORT * 2 / 3),
            _ if folded.contains(char::is_numeric) || (word.is_capitalised() && previous.is_some()) => {
                (folded, SUPPORT)
            }
            _ => (folded, SUPPORT / 3),
        };
        if weight > 0 {
            features.insert(feature, weight);
        }
        previous = Some(word);
    }
    features
}

/// Entities, not backslashes: Dify renders `\[` as LaTeX.
fn escape(title: &str) -> String {
    single_line(title).chars().fold(String::new(), |mut escaped, c| {
        if "\\`*_[]<>&~$|".contains(c) {
            let _ = write!(escaped, "&#{};", u32::from(c));
        } else {
            escaped.push(c);
        }
        escaped
    })
}
