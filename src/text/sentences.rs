//! Finds sentence ends in text that may still be growing.

const ABBREVIATIONS: &[&str] = &[
    "approx", "apr", "aug", "ave", "capt", "cf", "co", "col", "corp", "dec", "dept", "dr", "est", "feb", "fig", "gen",
    "gov", "inc", "jan", "jr", "lt", "ltd", "mr", "mrs", "ms", "mt", "nov", "oct", "pp", "prof", "rev", "sen", "sept",
    "sgt", "sr", "st", "vol", "vs",
];

/// Where the first sentence ends, or `None` while that depends on text still to come.
///
/// A line break always ends one, so list items and table rows stand alone.
/// Punctuation at offsets for which `is_code` holds ends nothing.
pub(crate) fn sentence_end(text: &str, is_code: impl Fn(usize) -> bool) -> Option<usize> {
    let first = text.len() - text.trim_start().len();
    let mut read = first;
    for (at, c) in text.char_indices().skip_while(|&(at, _)| at < first) {
        if c == '\n' {
            return Some(at);
        }
        if at < read || !is_terminator(c) || is_code(at) {
            continue;
        }
        let rest = text[at..].trim_start_matches(|c| is_terminator(c) || is_closer(c));
        let end = text.len() - rest.len();
        // A run of punctuation is read once.
        read = end;
        if !text[at..end].chars().filter(|&c| is_terminator(c)).all(|c| c.is_ascii()) {
            return (!rest.is_empty()).then_some(end);
        }
        let following = rest.trim_start_matches([' ', '\t', '\r']);
        let next = following.chars().next()?;
        let spaced = following.len() < rest.len();
        if spaced
            && !next.is_lowercase()
            && (text[at..end].trim_end_matches(is_closer) != "." || !is_shortened(&text[first..at], next))
        {
            return Some(end);
        }
    }
    None
}

/// The sentences of a complete text, each with the whitespace before it.
pub(crate) fn sentences(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (sentence, rest) = text.split_at(sentence_end(text, |_| false).unwrap_or(text.len()));
        text = rest;
        (!sentence.is_empty()).then_some(sentence)
    })
}

/// Whether `text` stops at sentence-ending punctuation.
pub(crate) fn ends_sentence(text: &str) -> bool {
    text.trim_end().trim_end_matches(is_closer).ends_with(is_terminator)
}

fn is_terminator(c: char) -> bool {
    matches!(c, '.' | '!' | '?' | '。' | '！' | '？')
}

fn is_closer(c: char) -> bool {
    matches!(c, '"' | '\'' | ')' | '*' | '_' | '”' | '’' | '）' | '」' | '』' | '》')
}

/// Whether a full stop after `before` marks an abbreviation, an initial or a list number.
pub(crate) fn is_shortened(before: &str, next: char) -> bool {
    let word = before.rsplit(|c: char| !c.is_alphanumeric() && c != '.').next().unwrap_or_default();
    let last_part = word.rsplit('.').next().unwrap_or_default();
    let initial = last_part.chars().count() == 1 && last_part.starts_with(char::is_alphabetic);
    let list_number = before.trim_start_matches(['#', '*', ' ']).bytes().all(|b| b.is_ascii_digit()) && word.len() < 4;
    initial
        || list_number
        || (word.eq_ignore_ascii_case("no") && next.is_ascii_digit())
        || ABBREVIATIONS.iter().any(|known| known.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<&str> {
        sentences(text).map(str::trim).collect()
    }

    #[test]
    fn abbreviations_initials_and_decimals_end_nothing() {
        assert_eq!(
            split("Dr. J. Smith of the U.S. Navy paid 3.50 for No. 7, e.g. Tea. \"Why?\" he said. Done"),
            ["Dr. J. Smith of the U.S. Navy paid 3.50 for No. 7, e.g. Tea.", "\"Why?\" he said.", "Done"]
        );
    }

    #[test]
    fn list_items_and_table_rows_stand_alone() {
        assert_eq!(
            split("Steps:\n1. Open it\n2. Shut it\n| A | B |"),
            ["Steps:", "1. Open it", "2. Shut it", "| A | B |"]
        );
    }

    #[test]
    fn chinese_needs_no_spaces() {
        assert_eq!(split("他说：“好。”假期是3.5周！对吗"), ["他说：“好。”", "假期是3.5周！", "对吗"]);
    }

    #[test]
    fn a_final_full_stop_is_undecided() {
        assert_eq!(sentence_end("It costs 3.", |_| false), None);
        assert_eq!(sentence_end("Run `a. B` now. Then", |at| (4..10).contains(&at)), Some(15));
    }
}
