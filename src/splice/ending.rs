//! Closes one choice's answer: its sentences, and which passages it used where.

use std::ops::Range;

use super::{answer::Answer, markers, source_list};
use crate::wire::{CheckedSentence, Ending, Source};

pub(super) struct Closed {
    pub ending: Ending,
    pub sentences: Vec<CheckedSentence>,
    /// The list of its sources. An answer that calls a tool has none.
    pub list: String,
}

pub(super) fn close(answer: &mut Answer, sources: &[Source]) -> Closed {
    let (said, entries) = (&answer.transcript.said, answer.transcript.ledger.entries());
    let markers: Vec<_> = markers::ranges(said).collect();
    let named = |marker: &Range<usize>| markers::numbers(&said.text[marker.clone()]);
    let mut uses: Vec<_> = markers.iter().flat_map(|marker| named(marker).map(|n| (n, marker.clone()))).collect();
    let mut chars = Chars::new(&said.text, answer.thought_chars);
    let mut sentences = Vec::with_capacity(entries.len());
    for entry in entries {
        let own = markers[markers.partition_point(|marker| marker.start < entry.bytes.start)..].iter();
        let cited: Vec<_> = own.take_while(|marker| marker.start < entry.bytes.end).flat_map(named).collect();
        // A supported sentence without a marker cites its passages as a whole.
        if cited.is_empty() {
            uses.extend(entry.ruling.passages().into_iter().map(|n| (n, entry.bytes.clone())));
        }
        sentences.push(entry.report(chars.of(&entry.bytes), &cited));
    }
    uses.sort_by_key(|(n, bytes)| (bytes.start, *n));
    let is_listed = |(n, _): &(usize, _)| !answer.calls_tool && uses.iter().any(|(used, _)| used == n);
    let list = source_list::write((1..).zip(sources).filter(is_listed));
    let mut chars = Chars::new(&said.text, answer.thought_chars);
    let cited = uses.iter().map(|(n, bytes)| (*n, chars.of(bytes))).collect();
    Closed { ending: Ending { cited, ..answer.ending.take().unwrap_or_default() }, sentences, list }
}

/// Converts byte ranges, taken in order, to characters in one pass.
struct Chars<'a> {
    text: &'a str,
    bytes: usize,
    chars: usize,
}

impl<'a> Chars<'a> {
    fn new(text: &'a str, before: usize) -> Self {
        Self { text, bytes: 0, chars: before }
    }

    fn of(&mut self, range: &Range<usize>) -> Range<usize> {
        self.chars += self.text[self.bytes..range.start].chars().count();
        self.bytes = range.start;
        self.chars..self.chars + self.text[range.clone()].chars().count()
    }
}
