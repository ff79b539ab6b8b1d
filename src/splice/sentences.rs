//! Reports a transcript's sentences and markers at their places in the client's text.

use std::ops::Range;

use super::{answer::Answer, ledger::Entry, markers, piece::Mark};
use crate::report::{CheckedSentence, Marker, Progress};

/// Converts bytes of the transcript to characters of the answer, going on from the last place.
#[derive(Debug, Default)]
pub(super) struct Cursor {
    bytes: usize,
    chars: usize,
}

impl Cursor {
    pub(super) fn chars(&mut self, answer: &Answer, bytes: &Range<usize>) -> Range<usize> {
        let text = answer.said();
        // A stop string has cut the text short.
        if !text.is_char_boundary(self.bytes) {
            *self = Self::default();
        }
        let between = text[self.bytes.min(bytes.start)..self.bytes.max(bytes.start)].chars().count();
        self.chars = if bytes.start < self.bytes { self.chars - between } else { self.chars + between };
        self.bytes = bytes.start;
        let start = answer.thought_chars + self.chars;
        start..start + text[bytes.clone()].chars().count()
    }

    pub(super) fn sentence(&mut self, answer: &Answer, entry: &Entry) -> CheckedSentence {
        entry.report(self.chars(answer, &entry.bytes), &cited_in(answer, &entry.bytes))
    }

    /// The markers that start at byte `from` or later.
    pub(super) fn markers(&mut self, answer: &Answer, from: usize) -> Vec<Marker> {
        let marker = |bytes: Range<usize>| {
            let Range { start, end } = self.chars(answer, &bytes);
            Marker { start, end, citations: markers::numbers(&answer.said()[bytes]).collect() }
        };
        markers_in(answer, &(from..usize::MAX)).map(marker).collect()
    }
}

/// How much of an answer a client that follows its progress has been told about.
#[derive(Debug, Default)]
pub(super) struct Reported {
    cursor: Cursor,
    bytes: usize,
}

impl Reported {
    /// The verdicts that are new or revised since the last call, and the new markers.
    pub(super) fn news(&mut self, answer: &mut Answer) -> Option<Progress> {
        let changed = answer.transcript.ledger.take_changed();
        let entries = changed.into_iter().filter_map(|place| answer.transcript.ledger.entries().get(place));
        let sentences: Vec<_> = entries.map(|entry| self.cursor.sentence(answer, entry)).collect();
        let markers = self.cursor.markers(answer, std::mem::replace(&mut self.bytes, answer.said().len()));
        (!sentences.is_empty() || !markers.is_empty()).then_some(Progress::Checked { sentences, markers })
    }
}

/// The passages that the markers in a stretch of the transcript name.
pub(super) fn cited_in(answer: &Answer, bytes: &Range<usize>) -> Vec<usize> {
    markers_in(answer, bytes).flat_map(|marker| markers::numbers(&answer.said()[marker])).collect()
}

fn markers_in<'a>(answer: &'a Answer, bytes: &Range<usize>) -> impl Iterator<Item = Range<usize>> + use<'a> {
    let marks = &answer.transcript.said.marks;
    let [first, end] = [bytes.start, bytes.end].map(|at| marks.partition_point(|(range, _)| range.start < at));
    marks[first..end].iter().filter(|(_, mark)| *mark == Mark::Marker).map(|(range, _)| range.clone())
}
