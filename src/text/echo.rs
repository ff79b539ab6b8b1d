//! What small models copy from the prompt in place of a call or a marker, matched against text that may still grow.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    clip, single_line,
    tag::{Match, Tag},
};

/// The words that may stand before the function's name.
const CALL_WORDS: [&str; 2] = ["tool_call", "name"];
const MAX_LEAD_BYTES: usize = 40;
const LABEL: &str = "[document id=";

/// Matches a call of one of `functions` that is written as text, in at most `cap` bytes:
/// `{"name": "f", "arguments": {"query": "q"}}`, the same in `<tool_call>`, or `[f query="q"]`.
pub(crate) fn call(text: &str, functions: &[&str], cap: usize) -> Match<Tag> {
    let (opener, closer) = match text.chars().next() {
        Some('{') => ("{", "}"),
        Some('[') => ("[", "]"),
        Some('<') => ("<tool_call>", "</tool_call>"),
        _ => return Match::No,
    };
    let start = match end_of_name(text, functions) {
        Match::Yes(start) => start,
        Match::Maybe => return Match::Maybe,
        Match::No => return Match::No,
    };
    let body = clip(text, cap);
    let is_balanced = |end: &usize| body[..*end].matches(opener).count() == body[..*end].matches(closer).count();
    match body.match_indices(closer).map(|(at, _)| at + closer.len()).filter(|&end| end > start).find(is_balanced) {
        Some(len) => Match::Yes(Tag { len, query: last_string(text[start..len].trim_start_matches('"')) }),
        None if text.len() < cap => Match::Maybe,
        None => Match::No,
    }
}

/// Whether `text` has got as far as the function's name.
pub(crate) fn is_open_call(text: &str, functions: &[&str]) -> bool {
    text.starts_with(['{', '[', '<']) && matches!(end_of_name(text, functions), Match::Yes(_))
}

fn end_of_name(text: &str, functions: &[&str]) -> Match<usize> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut rest = text;
    loop {
        rest = rest.trim_start_matches(|c: char| c.is_whitespace() || "{[<>\":".contains(c));
        let (word, after) = rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()));
        if text.len() - rest.len() > MAX_LEAD_BYTES {
            return Match::No;
        } else if after.is_empty() && CALL_WORDS.iter().chain(functions).any(|known| known.starts_with(word)) {
            return Match::Maybe;
        } else if functions.contains(&word) {
            return Match::Yes(text.len() - after.len());
        } else if !CALL_WORDS.contains(&word) {
            return Match::No;
        }
        rest = after;
    }
}

fn last_string(text: &str) -> String {
    static STRING: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#""([^"\\]|\\.)*""#).ok());
    let last = STRING.iter().flat_map(|string| string.find_iter(text)).last();
    single_line(&last.and_then(|found| serde_json::from_str::<String>(found.as_str()).ok()).unwrap_or_default())
}

/// Matches a passage's label in square brackets, `[document id="1" title="…"]`, giving its length and number.
pub(crate) fn label(text: &str, cap: usize) -> Match<(usize, usize)> {
    let Some(rest) = text.strip_prefix(LABEL) else {
        return if LABEL.starts_with(text) { Match::Maybe } else { Match::No };
    };
    let number = rest.trim_start_matches('"').split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
    match (clip(text, cap).find([']', '\n']), number.parse()) {
        (Some(end), Ok(number)) if text[end..].starts_with(']') => Match::Yes((end + 1, number)),
        (None, _) if text.len() < cap => Match::Maybe,
        _ => Match::No,
    }
}

pub(crate) fn is_open_label(text: &str) -> bool {
    text.starts_with(LABEL) && !text.contains(']')
}
