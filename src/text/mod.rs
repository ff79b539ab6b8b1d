//! Words and sentences, for the triggers and the search alike.

pub(crate) mod echo;
mod folded;
mod scripts;
mod sentences;
mod stop_words;
pub(crate) mod tag;
mod terms;
mod thoughts;
mod tokens;
mod words;

pub(crate) use folded::FoldedText;
pub(crate) use scripts::{is_kana, is_unspaced, is_wide_punctuation, script};
pub(crate) use sentences::{ends_sentence, is_shortened, sentence_end, sentences};
pub(crate) use stop_words::is_stop_word;
pub(crate) use terms::{Kind, Term, of_kind, terms};
pub(crate) use thoughts::{THOUGHT_TAGS, lone_closer, without_thoughts};
pub(crate) use tokens::{encoder_tokens, estimate_tokens, most_tokens};
pub(crate) use words::{Word, fold, words};

/// Opens the list of sources that the proxy may add to an answer.
pub(crate) const SOURCE_LIST_HEADING: &str = "\n\n**Sources**\n";

/// A title as a mention would spell it: folded words, without a trailing aside such as "(film)".
pub(crate) fn title_key(title: &str) -> String {
    let aside = title.rfind(['(', '（']).filter(|&at| at > 0 && title.ends_with([')', '）']));
    words(&title[..aside.unwrap_or(title.len())]).map(|word| fold(word.text) + " ").collect()
}

/// Whether `word` is in a list of words separated by spaces.
pub(crate) fn is_listed(list: &str, word: &str) -> bool {
    place_in(list, word).is_some()
}

/// How many words come before `word` in such a list.
/// Most words are in no list, and a substring search shows that quickly.
pub(crate) fn place_in(list: &str, word: &str) -> Option<usize> {
    list.contains(word).then(|| list.split_ascii_whitespace().position(|listed| listed == word))?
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
