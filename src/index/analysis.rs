//! Turns text into the terms of the keyword index. Queries are analysed the same way, so there is no query syntax.

use unicode_normalization::UnicodeNormalization;

use super::language::Language;
use crate::text::{Word, fold, is_stop_word, script, words};

const MAX_TERM_BYTES: usize = 64;
/// A shorter number after letters, as in `mp3` or `S10`, means nothing alone.
const MIN_NUMBER_BYTES: usize = 3;
const FILE_PREFIX: &str = "file:";
const ALL_INITIALS: Initials = [true; 256];

/// The first bytes of the words that are of interest. Stemming never changes an ASCII word's.
type Initials = [bool; 256];

/// One word or code of a query.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct QueryTerm {
    /// The index's terms, any of which matches it: its stem in each language, or a code and its number. Never empty.
    pub forms: Vec<String>,
}

impl QueryTerm {
    pub(crate) fn text(&self) -> &str {
        &self.forms[0]
    }

    pub(crate) fn is_in(&self, terms: &[String]) -> bool {
        self.forms.iter().any(|form| terms.contains(form))
    }

    /// Whether it must match exactly, as `ERR-4012`, version `2.4.1` or a file's name.
    pub(crate) fn is_code(&self) -> bool {
        let text = self.text();
        let digits = text.bytes().filter(u8::is_ascii_digit).count();
        let is_lettered = text.len() >= 5 && text.starts_with(|c: char| c.is_ascii_alphabetic());
        (digits >= 3 && (is_lettered || text.matches('.').count() >= 2)) || self.is_file_name()
    }

    pub(crate) fn is_file_name(&self) -> bool {
        self.text().starts_with(FILE_PREFIX)
    }
}

/// The terms of a passage: stemmed words, whole codes, and CJK characters singly and in pairs.
pub(crate) fn passage_terms(text: &str, language: Language) -> Vec<String> {
    terms(text, language, &ALL_INITIALS)
}

/// Those of a passage's terms that could be among `wanted`, and a few more. Most words need not be stemmed for this.
pub(crate) fn passage_terms_like<'a>(
    text: &str,
    language: Language,
    wanted: impl Iterator<Item = &'a QueryTerm>,
) -> Vec<String> {
    let mut initials = [false; 256];
    let firsts = wanted.flat_map(|term| &term.forms).filter_map(|form| form.bytes().next());
    firsts.for_each(|initial| initials[usize::from(initial)] = true);
    terms(text, language, &initials)
}

/// The terms by which a document's name is found: the words of its path, and its file name as a whole.
pub(crate) fn name_terms(name: &str, language: Language) -> Vec<String> {
    let Some(file) = name.rsplit(['/', ' ']).next().and_then(file_term) else { return passage_terms(name, language) };
    let mut terms = passage_terms(name.rsplit_once('.').map_or(name, |(path, _)| path), language);
    terms.push(file);
    terms
}

/// The distinct terms of a query for documents in `languages`.
/// A CJK character stands alone only if it has no neighbour.
pub(crate) fn query_terms(text: &str, languages: &[Language], limit: usize) -> Vec<QueryTerm> {
    let Tokens { words, verbatim, .. } = Tokens::of(text, false, &ALL_INITIALS);
    let in_any_language = |word: &String| match Language::by_script(word) {
        Some(language) => Vec::from_iter(language.stem(word)),
        None if has_digit(word) => word_terms(word, Language::ENGLISH).collect(),
        None => {
            let others = languages.iter().filter(|&&l| l != Language::ENGLISH && l.for_latin_words() == l);
            [&Language::ENGLISH].into_iter().chain(others).filter_map(|language| language.stem(word)).collect()
        }
    };
    let files = text.split(|c: char| c.is_whitespace() || c == '/').filter_map(file_term);
    let mut distinct: Vec<QueryTerm> = Vec::new();
    for mut forms in words.iter().map(in_any_language).chain(verbatim.into_iter().chain(files).map(|term| vec![term])) {
        forms.retain(|form| form.len() <= MAX_TERM_BYTES || form.starts_with(FILE_PREFIX));
        if distinct.len() < limit && !forms.is_empty() && distinct.iter().all(|term| term.text() != forms[0]) {
            distinct.push(QueryTerm { forms });
        }
    }
    distinct
}

/// Scripts in which words are not set apart by spaces, or carry their particles with them.
pub(crate) fn is_paired(c: char) -> bool {
    use unicode_script::Script::{Han, Hangul, Hiragana, Khmer, Lao, Thai};
    match script(c) {
        Han | Hiragana | Hangul | Thai | Lao => true,
        // Without its punctuation and digits.
        Khmer => c <= '\u{17D3}',
        _ => false,
    }
}

fn terms(text: &str, language: Language, initials: &Initials) -> Vec<String> {
    let Tokens { words, verbatim, .. } = Tokens::of(text, true, initials);
    let language = language.for_latin_words();
    let stems = words.iter().flat_map(|word| word_terms(word, language));
    stems.chain(verbatim).filter(|term| term.len() <= MAX_TERM_BYTES).collect()
}

/// `v2.4.1` and `QX4471` also give their number, which people type without the prefix.
fn word_terms(word: &str, language: Language) -> impl Iterator<Item = String> + use<> {
    let number = word.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let is_prefixed = (MIN_NUMBER_BYTES..word.len()).contains(&number.len())
        && number.bytes().all(|b| b.is_ascii_digit() || b == b'.');
    let language = Language::by_script(word).unwrap_or(if has_digit(word) { Language::ENGLISH } else { language });
    language.stem(word).into_iter().chain(is_prefixed.then(|| number.to_owned()))
}

/// The term for a word such as `lease-2024.md`, which ends in an extension.
fn file_term(word: &str) -> Option<String> {
    let (stem, rest) = word.trim_matches(|c: char| !c.is_alphanumeric()).rsplit_once('.')?;
    let extension = rest.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
    let is_extension = (2..=5).contains(&extension.len()) && extension.starts_with(char::is_alphabetic);
    is_extension.then(|| format!("{FILE_PREFIX}{}", fold(&format!("{stem}.{extension}"))))
}

fn has_digit(word: &str) -> bool {
    word.bytes().any(|b| b.is_ascii_digit())
}

#[derive(Default)]
struct Tokens {
    every_character: bool,
    /// Words to stem, in lower case.
    words: Vec<String>,
    verbatim: Vec<String>,
    run: Vec<char>,
    /// The words since the last gap, joined, and their number.
    code: (String, usize),
}

impl Tokens {
    fn of(text: &str, every_character: bool, initials: &Initials) -> Self {
        let mut tokens = Self { every_character, ..Self::default() };
        let mut previous_end = 0;
        for word in words(text) {
            let between = &text[previous_end..word.start];
            if !between.is_empty() {
                tokens.end_run();
            }
            if !matches!(between, "-" | "_" | "." | "/" | "‑") {
                tokens.end_code();
            }
            tokens.add(word, initials);
            previous_end = word.end();
        }
        tokens.end_run();
        tokens.end_code();
        tokens
    }

    fn add(&mut self, word: Word, initials: &Initials) {
        // "IT", "WHO" and the "D" of "vitamin D" are no function words.
        let acronym = word.text.chars().all(char::is_uppercase) && !matches!(word.text, "A" | "I");
        // Accents stay for now: the stemmers of other scripts and the lists of function words need them.
        let lower =
            if word.text.is_ascii() { fold(word.text) } else { word.text.nfkc().collect::<String>().to_lowercase() };
        let mut rest = lower.as_str();
        while let Some(first) = rest.chars().next() {
            let (part, after) = rest.split_at(rest.find(|c| is_paired(c) != is_paired(first)).unwrap_or(rest.len()));
            rest = after;
            if is_paired(first) {
                self.end_code();
                self.run.extend(part.chars());
                continue;
            }
            self.end_run();
            let is_wanted = initials[usize::from(part.as_bytes()[0])] || !first.is_ascii() || has_digit(part);
            if is_wanted && (acronym || !is_stop_word(part)) {
                self.words.push(part.into());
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
        if std::mem::take(parts) > 1 && has_digit(code) {
            self.verbatim.push(fold(code));
        }
        code.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn query(text: &str) -> String {
        query_terms(text, &[], 99).iter().map(|term| term.forms.join("|")).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn words_are_stemmed_and_syntax_is_just_punctuation() {
        assert_eq!(query("title:\"Running\" +the (IT policies)^2*"), "titl run it polici 2");
    }

    #[test]
    fn codes_are_also_kept_whole_and_without_their_prefix() {
        assert_eq!(query("see ERR-4012."), "see err 4012 err4012");
        assert_eq!(query("ＥＲＲ４０１２ v2.4.1 mp3"), "err4012|4012 v2.4.1|2.4.1 mp3");
    }

    #[test]
    fn a_file_name_is_one_term_in_a_query_and_in_a_path() {
        assert_eq!(query("(Q3-Plan.PDF)?"), "q3 plan pdf q3planpdf file:q3-plan.pdf");
        assert_eq!(name_terms("board/our q3-plan.pdf", Language::ENGLISH).last().unwrap(), "file:q3-plan.pdf");
    }

    #[test]
    fn chinese_japanese_and_korean_are_paired_also_beside_english() {
        assert_eq!(query("VPN连接失败"), "vpn 连接 接失 失败");
        assert_eq!(query("有給休暇です"), "有給 給休 休暇 暇で です");
        assert_eq!(query("VPN을 휴가는"), "vpn 을 휴가 가는");
        assert!(passage_terms("我的猫", Language::ENGLISH).contains(&query("猫")));
    }
}
