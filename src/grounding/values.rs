//! Finds the values of a JSON answer in the passages. JSON has no sentences to check, so each value cites for itself.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;

use crate::{report::Source, text::FoldedText};

const MAX_VALUES: usize = 256;
/// A shorter number or text may be in a passage by chance.
const MIN_DIGITS: usize = 3;
const MIN_BYTES: usize = 8;

/// A string, with the colon that makes it a key, or a number.
static SCALAR: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"(?:\s*:)?|-?\d[\d.eE+-]*"#).ok());

/// The bytes of each value that a passage has word for word, after that passage's number.
/// Empty unless `answer` is JSON.
pub(crate) fn copied_values(answer: &str, passages: &[Source]) -> Vec<(usize, Range<usize>)> {
    let json = answer.trim().trim_start_matches("```json").trim_matches('`').trim_start();
    if !json.starts_with(['{', '[']) || serde_json::from_str::<serde::de::IgnoredAny>(json).is_err() {
        return Vec::new();
    }
    let passages: Vec<_> = passages.iter().map(|passage| FoldedText::of(&passage.text)).collect();
    let scalars = SCALAR.iter().flat_map(|scalar| scalar.find_iter(answer));
    let copied = scalars.filter(|scalar| !scalar.as_str().ends_with(':')).take(MAX_VALUES).filter_map(|value| {
        let text: String = serde_json::from_str(value.as_str()).unwrap_or_else(|_| value.as_str().into());
        let is_distinctive = text.len() >= MIN_BYTES || text.bytes().filter(u8::is_ascii_digit).count() >= MIN_DIGITS;
        let text = is_distinctive.then(|| FoldedText::of(&text))?;
        Some((passages.iter().position(|passage| passage.includes(&text))? + 1, value.range()))
    });
    copied.collect()
}
