//! Joins lines, and decides whether a hyphen at a line's end belongs to the word.

use std::cell::OnceCell;
use std::collections::HashSet;

use super::super::inline::is_unspaced;
use super::page::Page;

/// These keep their hyphen before nearly any word.
const HEADS: [&str; 3] = ["half", "self", "well"];
/// A shorter word may be a syllable by chance.
const MIN_WORD_CHARS: usize = 4;

/// How a document spells its words where no line break is in the way.
pub(super) struct Spelling {
    text: String,
    words: OnceCell<HashSet<String>>,
}

impl Spelling {
    pub(super) fn of(pages: &[Page]) -> Self {
        let (mut text, mut is_cut) = (String::new(), false);
        for line in pages.iter().flat_map(|page| &page.lines) {
            text += line.text.trim_start_matches(|c| is_cut && is_in_word(c));
            text.push(' ');
            is_cut = line.text.ends_with('-');
        }
        Self { text, words: OnceCell::new() }
    }

    /// Adds the `next` line to `text`.
    pub(super) fn join(&self, text: &mut String, next: &str) {
        match text.strip_suffix(['-', '\u{2010}']).filter(|stem| stem.ends_with(char::is_alphanumeric)) {
            Some(stem) if !self.is_compound(stem, next) => text.truncate(stem.len()),
            Some(_) => {}
            None if text.is_empty() || (text.ends_with(is_unspaced) && next.starts_with(is_unspaced)) => {}
            None => text.push(' '),
        }
        *text += next;
    }

    fn is_compound(&self, before: &str, after: &str) -> bool {
        let words = self.words.get_or_init(|| self.text.split(|c| !is_in_word(c)).map(str::to_lowercase).collect());
        let head = before.rsplit(|c| !is_in_word(c)).next().unwrap_or_default().to_lowercase();
        let tail = after.split(|c| !is_in_word(c)).next().unwrap_or_default();
        let is_word = |part: &str| part.chars().count() >= MIN_WORD_CHARS && words.contains(part);
        // Typesetters break a word that has hyphens only at those.
        let looks_compound = head.contains('-')
            || tail.contains('-')
            || HEADS.contains(&head.as_str())
            || (is_word(&head) && is_word(tail));
        head.is_empty()
            || !tail.starts_with(char::is_lowercase)
            || words.contains(&format!("{head}-{tail}"))
            || (looks_compound && !words.contains(&format!("{head}{tail}")))
    }
}

fn is_in_word(c: char) -> bool {
    (c.is_alphabetic() && !is_unspaced(c)) || c == '-'
}
