//! Closes one choice's answer: its sentences, and which passages it used where.

use super::{
    answer::Answer,
    sentences::{Cursor, cited_in},
    source_list,
};
use crate::{
    grounding::copied_values,
    report::{CheckedSentence, Marker, Source},
    wire::Ending,
};

pub(super) struct Closed {
    pub ending: Ending,
    pub sentences: Vec<CheckedSentence>,
    pub markers: Vec<Marker>,
    /// The list of its sources. An answer that calls a tool has none.
    pub list: String,
}

pub(super) fn close(answer: &mut Answer, sources: &[Source]) -> Closed {
    let (mut cursor, entries) = (Cursor::default(), answer.transcript.ledger.entries());
    let markers = cursor.markers(answer, 0);
    let sentences: Vec<_> = entries.iter().map(|entry| cursor.sentence(answer, entry)).collect();
    let mut cited: Vec<_> =
        markers.iter().flat_map(|marker| marker.citations.iter().map(|&n| (n, marker.start..marker.end))).collect();
    // A supported sentence without a marker cites its passages as a whole.
    for (entry, sentence) in entries.iter().zip(&sentences).filter(|(it, _)| cited_in(answer, &it.bytes).is_empty()) {
        cited.extend(entry.ruling.passages().into_iter().map(|n| (n, sentence.start..sentence.end)));
    }
    let is_listed = |(n, _): &(usize, _)| !answer.calls_tool && cited.iter().any(|(used, _)| used == n);
    let list = source_list::write((1..).zip(sources).filter(is_listed));
    // After the list, which would break the JSON.
    cited.extend(copied_values(answer.said(), sources).iter().map(|(n, bytes)| (*n, cursor.chars(answer, bytes))));
    cited.sort_by_key(|(n, chars)| (chars.start, *n));
    Closed { ending: Ending { cited, ..answer.ending.take().unwrap_or_default() }, sentences, markers, list }
}
