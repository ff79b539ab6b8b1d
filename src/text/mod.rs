//! Words and sentences, for the triggers and the search alike.

mod folded;
mod sentences;
mod stop_words;
pub(crate) mod tag;
mod terms;
mod thoughts;
mod tokens;
mod words;

pub(crate) use folded::FoldedText;
pub(crate) use sentences::{ends_sentence, sentence_end, sentences};
pub(crate) use stop_words::is_stop_word;
pub(crate) use terms::{Kind, Term, of_kind, terms};
pub(crate) use thoughts::{THOUGHT_TAGS, lone_closer, without_thoughts};
pub(crate) use tokens::{estimate_tokens, most_tokens};
pub(crate) use words::{Word, fold, words};

/// Opens the list of sources that the proxy may add to an answer.
pub(crate) const SOURCE_LIST_HEADING: &str = "\n\n**Sources**\n";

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

/// A title as a mention would spell it: folded words, without a trailing aside such as "(film)".
pub(crate) fn title_key(title: &str) -> String {
    let aside = title.rfind(['(', '（']).filter(|&at| at > 0 && title.ends_with([')', '）']));
    words(&title[..aside.unwrap_or(title.len())]).map(|word| fold(word.text) + " ").collect()
}

/// Whether `word` is in a list of words separated by spaces.
pub(crate) fn is_listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// Joins all runs of whitespace into single spaces.
pub(crate) fn single_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// An earlier answer without the list of sources that the proxy added to it.
pub(crate) fn without_source_list(answer: &str) -> &str {
    let is_entry = |line: &str| {
        line.strip_prefix("- [").and_then(|rest| rest.split_once("] ")).is_some_and(|(n, _)| n.parse::<u8>().is_ok())
    };
    match answer.rsplit_once(SOURCE_LIST_HEADING) {
        Some((text, list)) if list.trim().lines().all(is_entry) => text,
        _ => answer,
    }
}

/// The longest prefix of at most `max` bytes.
pub(crate) fn clip(text: &str, max: usize) -> &str {
    &text[..text.floor_char_boundary(max)]
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
