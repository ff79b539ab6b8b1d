//! Answers whether a text contains a word or phrase, whatever its case, width or punctuation.

use std::borrow::Cow;

use super::{fold, words};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct FoldedText(String);

impl FoldedText {
    pub(crate) fn of(text: &str) -> Self {
        let mut folded = String::with_capacity(text.len() + 2);
        folded.push(' ');
        for word in words(text) {
            folded.push_str(as_digits(&fold_unless_plain(word.text)));
            folded.push(' ');
        }
        Self(folded)
    }

    pub(crate) fn contains(&self, phrase: &str) -> bool {
        // Most phrases are absent, which their first word shows at less cost.
        let first = words(phrase).next().map(|first| fold_unless_plain(first.text));
        first.is_some_and(|first| self.0.contains(as_digits(&first))) && self.includes(&Self::of(phrase))
    }

    pub(crate) fn includes(&self, Self(phrase): &Self) -> bool {
        phrase.len() > 1 && self.0.contains(phrase)
    }
}

/// Lower-case ASCII and the common Han characters are folded already.
fn fold_unless_plain(word: &str) -> Cow<'_, str> {
    let is_plain =
        word.bytes().all(|byte| byte.is_ascii_lowercase()) || word.starts_with(|c| ('一'..='龥').contains(&c));
    if is_plain { word.into() } else { fold(word).into() }
}

/// Writes a small number as digits, so that "four" is grounded by "4". "One" is too often a pronoun.
pub(super) fn as_digits(folded: &str) -> &str {
    match folded {
        "two" => "2",
        "three" => "3",
        "four" => "4",
        "five" => "5",
        "six" => "6",
        "seven" => "7",
        "eight" => "8",
        "nine" => "9",
        "ten" => "10",
        "eleven" => "11",
        "twelve" => "12",
        "fifteen" => "15",
        "sixteen" => "16",
        "twenty" => "20",
        "thirty" => "30",
        "forty" => "40",
        "fifty" => "50",
        "sixty" => "60",
        other => other,
    }
}
