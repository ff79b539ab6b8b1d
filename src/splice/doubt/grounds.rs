//! Answers whether a text contains a word or phrase, whatever its case, width or punctuation.

use crate::text::{fold, words};

#[derive(Debug, Clone, PartialEq, Eq)]
pub(in crate::splice) struct Grounds(String);

impl Grounds {
    pub(in crate::splice) fn of(text: &str) -> Self {
        let mut folded = String::with_capacity(text.len() + 2);
        folded.push(' ');
        for word in words(text) {
            folded.push_str(as_digits(&fold(word.text)));
            folded.push(' ');
        }
        Self(folded)
    }

    pub(in crate::splice) fn contains(&self, phrase: &str) -> bool {
        self.includes(&Self::of(phrase))
    }

    pub(in crate::splice) fn includes(&self, Self(phrase): &Self) -> bool {
        phrase.len() > 1 && self.0.contains(phrase)
    }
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
