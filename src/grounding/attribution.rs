//! Finds out which passages an answer used.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use crate::{
    text::{Word, clip, fold, is_stop_word, sentences, words},
    wire::Source,
};

const MAX_COMPARED_BYTES: usize = 32 << 10;
/// A sentence rests on a passage if they share a name or number, three plain words, or four pairs of Han characters.
const SUPPORT: u32 = 12;

/// Each use of a passage in `answer`, by its number, with the bytes that it supports: one of `markers`, or else a sentence.
pub(crate) fn uses(
    answer: &str,
    markers: &[Range<usize>],
    question: &str,
    sources: &[Source],
) -> Vec<(usize, Range<usize>)> {
    let is_marker = |at: usize| {
        markers.get(markers.partition_point(|marker| marker.end <= at)).is_some_and(|marker| marker.start <= at)
    };
    let mut uses = Vec::new();
    for range in markers {
        let numbers = answer[range.clone()].split(|c: char| !c.is_ascii_digit()).flat_map(str::parse);
        uses.extend(numbers.map(|n: usize| (n, range.clone())));
    }
    if sources.is_empty() {
        return uses;
    }
    let passages: Vec<HashSet<_>> =
        sources.iter().map(|source| features(&source.text, |_| false).into_keys().collect()).collect();
    let asked = features(question, |_| false);
    let mut start = 0;
    for sentence in sentences(clip(answer, MAX_COMPARED_BYTES)) {
        let mut open = features(sentence, |at| is_marker(start + at));
        open.retain(|feature, _| !asked.contains_key(feature));
        let span = start + sentence.len() - sentence.trim_start().len()..start + sentence.len();
        // Each word is credited once, and first to a passage already in use, so a near twin is not cited too.
        loop {
            let shared = |n: usize| open.iter().filter(|(f, _)| passages[n - 1].contains(*f)).map(|(_, w)| w).sum();
            let in_use = |n: usize| uses.iter().any(|(used, _)| *used == n);
            let supporting = (1..=sources.len()).rev().map(|n| (n, shared(n))).filter(|&(_, weight)| weight >= SUPPORT);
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
