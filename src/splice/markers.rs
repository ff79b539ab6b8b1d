//! Reads a sentence's citation markers, and makes them name only passages that support it.

use std::{borrow::Cow, ops::Range};

use super::piece::{Mark, Piece};
use crate::text::tag;

/// After one of these, a marker is the sentence's word for the document.
const OPENINGS: [&str; 8] = ["according to", "based on", "as stated in", "as noted in", "per", "根据", "据", "按照"];
const DOCUMENT_NOUNS: [&str; 4] = ["document", "passage", "source", "文档"];

pub(super) fn ranges(piece: &Piece) -> impl Iterator<Item = Range<usize>> {
    piece.marks.iter().filter(|(_, mark)| *mark == Mark::Marker).map(|(range, _)| range.clone())
}

pub(super) fn numbers(marker: &str) -> impl Iterator<Item = usize> {
    marker.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse)
}

pub(super) fn cited(piece: &Piece) -> Vec<usize> {
    ranges(piece).flat_map(|range| numbers(&piece.text[range])).collect()
}

/// The text with whitespace in place of its markers and escaped line breaks, so that offsets still hold.
pub(super) fn blanked(piece: &Piece) -> Cow<'_, str> {
    let mut text = unescaped(piece);
    ranges(piece).for_each(|range| text.to_mut().replace_range(range.clone(), &" ".repeat(range.len())));
    text
}

pub(super) fn unescaped(piece: &Piece) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(piece.text.as_str());
    for (range, _) in piece.marks.iter().filter(|(_, mark)| *mark == Mark::LineBreak) {
        text.to_mut().replace_range(range.clone(), &"\n".repeat(range.len()));
    }
    text
}

/// Where the markers after a sentence's `stop` end, or `None` while more may follow.
pub(super) fn end_of_trailing(piece: &Piece, stop: usize) -> Option<usize> {
    let indent = piece.len() - piece.text.trim_start().len();
    // A model that puts its markers first means the next sentence.
    if piece.mark_at(indent) == Some(Mark::Marker) {
        return Some(stop);
    }
    let mut end = stop;
    for marker in ranges(piece).filter(|marker| marker.start >= stop) {
        if !piece.text[end..marker.start].chars().all(|c| matches!(c, ' ' | ',')) {
            break;
        }
        end = marker.end;
    }
    (end < piece.len()).then_some(end)
}

/// Keeps the numbers that are in `supporting`. With `moves`, a marker left with none takes the best that is not yet
/// cited. The others are marked as dropped. `is_whole` says that none of the sentence has gone out.
pub(super) fn correct(mut sentence: Piece, supporting: &[usize], moves: bool, is_whole: bool) -> Piece {
    let mut named = cited(&sentence);
    if named.iter().all(|n| supporting.contains(n)) {
        return sentence;
    }
    let mut corrected = Piece::default();
    if is_whole && supporting.is_empty() {
        corrected = take_opening(&mut sentence);
    }
    loop {
        let Some(range) = ranges(&sentence).next() else { break };
        corrected.append(sentence.take_front(range.start));
        let mut marker = sentence.take_front(range.len());
        let mut kept: Vec<_> = numbers(&marker.text).filter(|n| supporting.contains(n)).collect();
        if kept.len() < numbers(&marker.text).count() {
            if kept.is_empty() && moves {
                kept.extend(supporting.iter().find(|n| !named.contains(n)));
                named.extend(&kept);
            }
            marker = written(&kept, &marker.text);
        }
        // "[1], [2]" leaves no comma behind.
        if marker.mark_at(0) == Some(Mark::Dropped) {
            drop_comma_between(&mut corrected);
        }
        corrected.append(marker);
    }
    corrected.append(sentence);
    corrected
}

/// A marker in the brackets of `old`, or `old` as dropped if there is no number.
fn written(numbers: &[usize], old: &str) -> Piece {
    let (opener, closer) =
        (old.matches(tag::is_opener).collect::<String>(), old.matches(tag::is_closer).collect::<String>());
    let list: Vec<_> = numbers.iter().map(usize::to_string).collect();
    let mut marker = Piece::plain(format!("{opener}{}{closer}", list.join(", ")));
    marker.mark(0..marker.len(), if numbers.is_empty() { Mark::Dropped } else { Mark::Marker });
    marker
}

fn drop_comma_between(before: &mut Piece) {
    let end = before.marks.last().filter(|(_, mark)| *mark != Mark::Code).map(|(range, _)| range.end);
    if let Some(end) = end.filter(|&end| before.text[end..].trim() == ",") {
        before.mark(end..before.len(), Mark::Dropped);
    }
}

/// Takes "According to [1]," off the front, as dropped. It would be no sentence without its marker.
fn take_opening(sentence: &mut Piece) -> Piece {
    let Some(marker) = ranges(sentence).next() else { return Piece::default() };
    let (before, after) = (&sentence.text[..marker.start], &sentence.text[marker.end..]);
    let start = before.len() - before.trim_start().len();
    let said = before.trim().to_lowercase();
    let said = DOCUMENT_NOUNS.iter().find_map(|noun| said.strip_suffix(noun)).unwrap_or(&said).trim_end();
    let comma = after.chars().next().filter(|c| matches!(c, ',' | '，'));
    let Some(comma) = comma.filter(|_| OPENINGS.contains(&said)) else { return Piece::default() };
    let mut opening = sentence.take_front(marker.end + comma.len_utf8());
    opening.marks = vec![(start..opening.len(), Mark::Dropped)];
    let first = sentence.len() - sentence.text.trim_start().len();
    sentence.text.get_mut(first..=first).into_iter().for_each(str::make_ascii_uppercase);
    opening
}
