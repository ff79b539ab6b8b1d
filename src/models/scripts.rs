//! Judges from a model's vocabulary which writing systems it was trained on.

use std::collections::{HashMap, HashSet};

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
        for script in tokens.into_iter().filter_map(|token| token.chars().find_map(Script::of)) {
            *counts.entry(script).or_default() += 1;
        }
        Self { known: counts.into_iter().filter(|&(_, count)| count >= MIN_TOKENS).map(|(script, _)| script).collect() }
    }

    /// True unless over a third of the words are in unknown scripts.
    pub(super) fn reads(&self, text: &str) -> bool {
        let (mut total, mut unknown, mut previous) = (0, 0, None);
        for script in text.chars().take(SAMPLE_CHARS).map(Script::of) {
            let weight = match script {
                // Counting Latin by the word keeps one long product name from outweighing a Chinese question.
                Some(Script::Latin) if previous != script => WORD,
                Some(Script::Latin) | None => 0,
                Some(Script::Han | Script::Kana | Script::Hangul) => SYLLABLE,
                Some(Script::Block(_)) => LETTER,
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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Script {
    Latin,
    Han,
    Kana,
    Hangul,
    /// Any other alphabet, named by the start of its Unicode block.
    Block(u32),
}

impl Script {
    fn of(letter: char) -> Option<Self> {
        letter.is_alphabetic().then(|| match u32::from(letter) {
            ..=0x2FF | 0x1E00..=0x1EFF | 0xFB00..=0xFB06 | 0xFF21..=0xFF5A => Self::Latin,
            0x3005..=0x3007 | 0x3400..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x323AF => Self::Han,
            0x3040..=0x30FF | 0xFF66..=0xFF9F => Self::Kana,
            0x1100..=0x11FF | 0x3130..=0x318F | 0xAC00..=0xD7FF => Self::Hangul,
            // Cyrillic, Arabic and Ethiopic are wider than the usual 128 code points.
            0x400..=0x52F => Self::Block(0x400),
            0x600..=0x6FF => Self::Block(0x600),
            0x1200..=0x137F => Self::Block(0x1200),
            other => Self::Block(other & !0x7F),
        })
    }
}
