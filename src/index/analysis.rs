//! Turns text into the terms of the keyword index. Queries go the same way, so nothing in them is syntax.

use tantivy::tokenizer::{Language, Stemmer, TextAnalyzer, WhitespaceTokenizer};

use crate::text::{Word, fold, is_hangul, is_stop_word, is_unspaced, words};

const MAX_TERM_BYTES: usize = 64;
const ALL_INITIALS: Initials = [true; 256];

/// The first bytes of the words that are of interest. Stemming never changes a word's.
type Initials = [bool; 256];

/// The terms of a passage: stemmed words, whole codes, and CJK characters singly and in pairs.
pub(crate) fn passage_terms(text: &str) -> Vec<String> {
    terms(text, true, &ALL_INITIALS)
}

/// Those of a passage's terms that could be among `wanted`, and a few more. Most words need not be stemmed for this.
pub(crate) fn passage_terms_like<'a>(text: &str, wanted: impl Iterator<Item = &'a String>) -> Vec<String> {
    let mut initials = [false; 256];
    wanted.filter_map(|term| term.bytes().next()).for_each(|initial| initials[usize::from(initial)] = true);
    terms(text, true, &initials)
}

/// The distinct terms of a query. A CJK character stands alone only if it has no neighbour.
pub(crate) fn query_terms(text: &str, limit: usize) -> Vec<String> {
    let mut distinct = Vec::new();
    for term in terms(text, false, &ALL_INITIALS) {
        if distinct.len() < limit && !distinct.contains(&term) {
            distinct.push(term);
        }
    }
    distinct
}

/// Whether a term is a code such as `ERR-4012`, which must match exactly.
pub(crate) fn is_code(term: &str) -> bool {
    term.len() >= 5
        && term.starts_with(|c: char| c.is_ascii_alphabetic())
        && term.bytes().filter(u8::is_ascii_digit).count() >= 3
}

/// Scripts in which words are not set apart by spaces, or carry their particles with them.
pub(crate) fn is_paired(c: char) -> bool {
    is_unspaced(c) || is_hangul(c) || matches!(c, '\u{0E01}'..='\u{0EFF}' | '\u{1780}'..='\u{17D3}')
}

fn terms(text: &str, every_character: bool, initials: &Initials) -> Vec<String> {
    let mut terms = Terms { every_character, ..Terms::default() };
    let mut previous_end = 0;
    for word in words(text) {
        let between = &text[previous_end..word.start];
        if !between.is_empty() {
            terms.end_run();
        }
        if !matches!(between, "-" | "_" | "." | "/" | "‑") {
            terms.end_code();
        }
        terms.add(word, initials);
        previous_end = word.end();
    }
    terms.end_run();
    terms.end_code();

    let mut stemmer =
        TextAnalyzer::builder(WhitespaceTokenizer::default()).filter(Stemmer::new(Language::English)).build();
    let mut stems = Vec::new();
    stemmer.token_stream(&terms.words).process(&mut |token| stems.push(token.text.clone()));
    stems.append(&mut terms.verbatim);
    stems.retain(|term| term.len() <= MAX_TERM_BYTES);
    stems
}

#[derive(Default)]
struct Terms {
    every_character: bool,
    /// Words to stem, separated by spaces.
    words: String,
    verbatim: Vec<String>,
    run: Vec<char>,
    /// The words since the last gap, joined, and their number.
    code: (String, usize),
}

impl Terms {
    fn add(&mut self, word: Word, initials: &Initials) {
        // "IT", "WHO" and the "D" of "vitamin D" are no function words.
        let acronym = word.text.chars().all(char::is_uppercase) && !matches!(word.text, "A" | "I");
        let folded = fold(word.text);
        let mut rest = folded.as_str();
        while let Some(first) = rest.chars().next() {
            let (part, after) = rest.split_at(rest.find(|c| is_paired(c) != is_paired(first)).unwrap_or(rest.len()));
            rest = after;
            if is_paired(first) {
                self.end_code();
                self.run.extend(part.chars());
                continue;
            }
            self.end_run();
            if initials[usize::from(part.as_bytes()[0])] && (acronym || !is_stop_word(part)) {
                self.words.extend([part, " "]);
            }
            self.code.0.push_str(part);
            self.code.1 += 1;
        }
    }

    fn end_run(&mut self) {
        if self.every_character || self.run.len() == 1 {
            self.verbatim.extend(self.run.iter().map(char::to_string).filter(|c| !is_stop_word(c)));
        }
        self.verbatim.extend(self.run.windows(2).map(String::from_iter));
        self.run.clear();
    }

    /// `ERR-4012`, `err_4012` and `ERR4012` all give `err4012`.
    fn end_code(&mut self) {
        let (code, parts) = &mut self.code;
        if std::mem::take(parts) > 1 && code.contains(|c: char| c.is_ascii_digit()) {
            self.verbatim.push(code.clone());
        }
        code.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(text: &str) -> String {
        query_terms(text, 99).join(" ")
    }

    #[test]
    fn words_are_stemmed_and_syntax_is_just_punctuation() {
        assert_eq!(query("title:\"Running\" +the (IT policies)^2*"), "titl run it polici 2");
    }

    #[test]
    fn codes_are_also_kept_whole() {
        assert_eq!(query("see ERR-4012."), "see err 4012 err4012");
        assert_eq!(query("ＥＲＲ４０１２"), "err4012");
    }

    #[test]
    fn chinese_japanese_and_korean_are_paired_also_beside_english() {
        assert_eq!(query("VPN连接失败"), "vpn 连接 接失 失败");
        assert_eq!(query("有給休暇です"), "有給 給休 休暇 暇で です");
        assert_eq!(query("VPN을 휴가는"), "vpn 을 휴가 가는");
        assert!(passage_terms("我的猫").contains(&query("猫")));
    }
}
