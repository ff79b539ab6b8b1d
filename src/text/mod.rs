//! Words and sentences, for the triggers and the search alike.

mod sentences;
mod stop_words;
mod words;

pub(crate) use sentences::{ends_sentence, sentence_end, sentences};
pub(crate) use stop_words::is_stop_word;
pub(crate) use words::{Word, fold, words};

/// Whether `c` belongs to a script that puts no spaces between words: Chinese or Japanese.
pub(crate) fn is_unspaced(c: char) -> bool {
    let is_han = || matches!(c, '々' | '\u{3400}'..='\u{9FFF}' | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{323AF}');
    !c.is_ascii() && (is_kana(c) || is_han())
}

pub(crate) fn is_kana(c: char) -> bool {
    matches!(c, '\u{3041}'..='\u{30FA}' | '\u{30FC}'..='\u{30FF}' | '\u{FF66}'..='\u{FF9F}')
}

pub(crate) fn is_hangul(c: char) -> bool {
    matches!(c, '\u{AC00}'..='\u{D7A3}')
}

/// Whether `c` is full-width punctuation, which carries its own spacing.
pub(crate) fn is_wide_punctuation(c: char) -> bool {
    matches!(c, '\u{3001}'..='\u{303F}' | '\u{FF01}'..='\u{FF65}') && !c.is_alphanumeric()
}

/// A token count for text whose tokenizer is unknown: four ASCII characters, or one other, to a token.
pub(crate) fn estimate_tokens(text: &str) -> usize {
    let ascii = text.bytes().filter(u8::is_ascii).count();
    ascii.div_ceil(4) + (text.chars().count() - ascii)
}

/// A title as a mention would spell it: folded words, without a trailing aside such as "(film)".
pub(crate) fn title_key(title: &str) -> String {
    let aside = title.rfind(['(', '（']).filter(|&at| at > 0 && title.ends_with([')', '）']));
    words(&title[..aside.unwrap_or(title.len())]).map(|word| fold(word.text) + " ").collect()
}

/// Joins all runs of whitespace into single spaces.
pub(crate) fn single_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// An answer from the end of its inline reasoning on.
pub(crate) fn without_thoughts(answer: &str) -> &str {
    answer.rsplit_once("</think>").map_or(answer, |(_, after)| after)
}

/// The longest prefix of at most `max` bytes.
pub(crate) fn clip(text: &str, max: usize) -> &str {
    &text[..text.floor_char_boundary(max)]
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
