//! Cuts text into words. A Chinese or Japanese character counts as one word.

use std::ops::Range;

use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::is_unspaced;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Word<'a> {
    pub start: usize,
    pub text: &'a str,
}

impl Word<'_> {
    pub(crate) fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub(crate) fn range(&self) -> Range<usize> {
        self.start..self.end()
    }

    pub(crate) fn is_capitalised(&self) -> bool {
        self.text.starts_with(char::is_uppercase)
    }

    pub(crate) fn is_unspaced(&self) -> bool {
        self.text.starts_with(is_unspaced)
    }
}

/// The words of `text`. `3.14` and `1,000` are one word each; hyphens and apostrophes divide.
pub(crate) fn words(text: &str) -> impl Iterator<Item = Word<'_>> {
    let mut chars = text.char_indices().peekable();
    std::iter::from_fn(move || {
        let (start, mut last) = chars.find(|(_, c)| c.is_alphanumeric())?;
        let mut end = start + last.len_utf8();
        while let Some(&(at, c)) = chars.peek().filter(|_| !is_unspaced(last)) {
            let inside_number = matches!(c, '.' | ',')
                && last.is_ascii_digit()
                && text[at + 1..].starts_with(|next: char| next.is_ascii_digit());
            // "10⁶" is not 106 and "pounds¹" has a footnote, but "m²" is one word.
            let is_raised = |c: char| matches!(c, '¹' | '²' | '³' | '⁰' | '⁴'..='⁹');
            if is_raised(c) && !is_raised(last) && (last.is_ascii_digit() || end - start > 2) {
                break;
            }
            if !(inside_number || (c.is_alphanumeric() && !is_unspaced(c)) || (!c.is_ascii() && is_combining_mark(c))) {
                break;
            }
            (last, end) = (c, at + c.len_utf8());
            chars.next();
        }
        Some(Word { start, text: &text[start..end] })
    })
}

/// The form in which words are compared: lower case, plain width, no accents, no thousands separators.
pub(crate) fn fold(word: &str) -> String {
    let mut folded = if word.is_ascii() {
        word.to_ascii_lowercase()
    } else {
        word.nfkd().filter(|&c| !is_accent(c)).flat_map(char::to_lowercase).nfc().collect()
    };
    if folded.contains(',') {
        folded.retain(|c| c != ',');
    }
    folded
}

fn is_accent(c: char) -> bool {
    matches!(c, '\u{300}'..='\u{36F}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_stay_whole_and_han_characters_stand_alone() {
        let found: Vec<_> = words("Pi is 3.14, or 1,000-odd. 假期16周").map(|word| word.text).collect();
        assert_eq!(found, ["Pi", "is", "3.14", "or", "1,000", "odd", "假", "期", "16", "周"]);
    }

    #[test]
    fn a_raised_digit_is_no_part_of_a_number_or_a_long_word() {
        let found: Vec<_> = words("10⁶ m² pounds¹ 2½").map(|word| word.text).collect();
        assert_eq!(found, ["10", "⁶", "m²", "pounds", "¹", "2½"]);
    }

    #[test]
    fn folding_ignores_case_width_accents_and_separators() {
        assert_eq!(["Mülheim", "ＥＲＲ", "1,000", "휴가", "が"].map(fold), ["mulheim", "err", "1000", "휴가", "が"]);
    }
}
