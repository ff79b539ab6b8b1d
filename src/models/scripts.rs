//! Tells from a model's vocabulary which writing systems it was trained on.

use std::collections::{HashMap, HashSet};

use unicode_script::Script;

use crate::text::script;

/// A script that a model knows has thousands of tokens. English BERT has stray letters of many: under 500 for Han.
const MIN_TOKENS: usize = 800;
/// The start of a text is enough to tell its language.
const SAMPLE_CHARS: usize = 1000;
/// Weights that make text in different scripts count about equally per word.
const WORD: usize = 4;
const SYLLABLE: usize = 2;
const LETTER: usize = 1;

pub(super) struct Scripts {
    known: HashSet<Script>,
}

impl Scripts {
    pub(super) fn of_vocabulary(tokens: impl IntoIterator<Item = String>) -> Self {
        let mut counts = HashMap::<Script, usize>::new();
        for script in tokens.into_iter().filter_map(|token| token.chars().find_map(of_letter)) {
            *counts.entry(script).or_default() += 1;
        }
        Self { known: counts.into_iter().filter(|&(_, count)| count >= MIN_TOKENS).map(|(script, _)| script).collect() }
    }

    /// True unless over a third of the words are in unknown scripts.
    pub(super) fn reads(&self, text: &str) -> bool {
        let (mut total, mut unknown, mut previous) = (0, 0, None);
        for script in text.chars().take(SAMPLE_CHARS).map(of_letter) {
            let weight = match script {
                // Counting Latin by the word keeps one long product name from outweighing a Chinese question.
                Some(Script::Latin) if previous != script => WORD,
                Some(Script::Latin) | None => 0,
                Some(Script::Han | Script::Hiragana | Script::Hangul) => SYLLABLE,
                Some(_) => LETTER,
            };
            total += weight;
            if script.is_some_and(|script| !self.known.contains(&script)) {
                unknown += weight;
            }
            previous = script;
        }
        unknown * 3 <= total
    }
}

fn of_letter(c: char) -> Option<Script> {
    Some(script(c)).filter(|script| c.is_alphabetic() && !matches!(script, Script::Common | Script::Inherited))
}
