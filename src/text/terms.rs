//! Picks out the parts of a sentence that can be wrong: names, numbers, titles and other content words.

use std::ops::Range;

use super::{Word, fold, folded::as_digits, is_stop_word, is_unspaced, words};

const CHINESE_NUMERALS: &str = "〇零一二两三四五六七八九十百千万亿";

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Term {
    pub range: Range<usize>,
    pub kind: Kind,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A run of capitalised words, or a Latin word in Chinese text.
    Name,
    Number,
    /// Text in 《》.
    Title,
    Content,
    /// A function word, a list number, code or a marker.
    Filler,
}

/// All the words of `sentence`, grouped into terms. `is_marked` tells code and markers from prose.
pub(crate) fn terms(sentence: &str, is_marked: impl Fn(usize) -> bool) -> Vec<Term> {
    let is_heading = sentence.trim_start().starts_with('#');
    let mut terms: Vec<Term> = Vec::new();
    let mut previous: Option<Word> = None;
    let mut in_title = false;
    for word in words(sentence) {
        let between = &sentence[previous.map_or(0, |previous| previous.end())..word.start];
        let opens_title = !between.is_ascii() && between.rsplit('》').next().is_some_and(|rest| rest.contains('《'));
        in_title = opens_title || (in_title && !between.contains('》'));
        let capital_means_nothing = is_heading || terms.is_empty() || between.contains(['|', ':']);
        let after_list_number = terms.len() == 1 && is_list_number(sentence, &terms[0].range);
        let kind = match () {
            () if is_marked(word.start) || (terms.is_empty() && is_list_number(sentence, &word.range())) => {
                Kind::Filler
            }
            () if in_title => Kind::Title,
            () => classify(sentence, word, capital_means_nothing || after_list_number),
        };
        let continues = previous.zip(terms.last()).is_some_and(|(previous, last)| match kind {
            Kind::Title => !opens_title,
            Kind::Name => {
                let starts_name = last.kind == Kind::Name || (last.kind == Kind::Content && previous.is_capitalised());
                starts_name && (matches!(between, " " | "-" | "'") || (between == ". " && previous.text.len() == 1))
            }
            Kind::Number => between.is_empty() && word.is_unspaced() && CHINESE_NUMERALS.contains(previous.text),
            Kind::Content | Kind::Filler => false,
        });
        match terms.last_mut() {
            Some(last) if continues => *last = Term { range: last.range.start..word.end(), kind },
            _ => terms.push(Term { range: word.range(), kind }),
        }
        previous = Some(word);
    }
    terms
}

pub(crate) fn of_kind(sentence: &str, kind: Kind) -> impl Iterator<Item = &str> {
    terms(sentence, |_| false).into_iter().filter(move |term| term.kind == kind).map(|term| &sentence[term.range])
}

fn classify(sentence: &str, word: Word, capital_means_nothing: bool) -> Kind {
    let folded = fold(word.text);
    let (before, after) = (&sentence[..word.start], &sentence[word.end()..]);
    // A lone numeral is usually part of a word, as in 一些.
    let numeral = word.is_unspaced()
        && CHINESE_NUMERALS.contains(word.text)
        && before.ends_with(|c| CHINESE_NUMERALS.contains(c));
    let beside_chinese = before.trim_end().ends_with(is_unspaced) || after.trim_start().starts_with(is_unspaced);
    if numeral || as_digits(&folded).contains(|c: char| c.is_ascii_digit()) {
        Kind::Number
    } else if is_stop_word(&folded) {
        Kind::Filler
    } else if (word.is_capitalised() && !capital_means_nothing) || (beside_chinese && !word.is_unspaced()) {
        Kind::Name
    } else {
        Kind::Content
    }
}

fn is_list_number(sentence: &str, word: &Range<usize>) -> bool {
    let digits = &sentence[word.clone()];
    let after = &sentence[word.end..];
    digits.len() < 4
        && digits.bytes().all(|b| b.is_ascii_digit())
        && [". ", ") ", "、", "）"].iter().any(|separator| after.starts_with(separator))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn facts(sentence: &str) -> Vec<&str> {
        let is_fact = |term: &Term| matches!(term.kind, Kind::Name | Kind::Number | Kind::Title);
        terms(sentence, |_| false).into_iter().filter(is_fact).map(|term| &sentence[term.range]).collect()
    }

    #[test]
    fn names_are_runs_and_a_first_capital_alone_is_no_name() {
        assert_eq!(
            facts("Kawann Short met Andrew V. McLaglen four times in 1,967."),
            ["Kawann Short", "Andrew V. McLaglen", "four", "1,967"]
        );
        assert_eq!(facts("Leave starts when I say so."), [""; 0]);
    }

    #[test]
    fn list_numbers_headings_and_table_cells_are_no_facts() {
        assert_eq!(facts("\n2. Submit the form"), [""; 0]);
        assert_eq!(facts("## Parental Leave"), [""; 0]);
        assert_eq!(facts("| Price | Weight | 3.5 |"), ["3.5"]);
    }

    #[test]
    fn chinese_has_numbers_latin_names_and_titles() {
        assert_eq!(facts("一些人在2009年用iPod玩《战国无双3》十六周"), ["2009", "iPod", "战国无双3", "十六"]);
    }
}
