//! What the keyword index knows of some knowledge bases' words: their languages, and their spelling.

use std::{cmp::Reverse, collections::HashMap};

use tantivy::{Searcher, query::FuzzyTermQuery};

use super::{
    Language, StoreError,
    analysis::{QueryTerm, is_paired, query_terms},
    term_prefix::{LANGUAGE, TEXT, TermPrefix, WORDS},
};
use crate::text::{Word, is_stop_word, words};

/// The shortest word that is corrected, since a shorter one is a typo away from too many others.
const MIN_LETTERS: usize = 4;
/// From this length on, two typos are allowed.
const TWO_SLIPS_LETTERS: usize = 8;
const MAX_WORD_BYTES: usize = 48;
/// The most words of a query that are corrected, since each costs a walk through the dictionary.
const MAX_CORRECTIONS: usize = 8;

pub(crate) struct Vocabulary {
    searcher: Searcher,
    prefixes: Vec<TermPrefix>,
    /// The language with the most passages first.
    pub languages: Vec<Language>,
}

impl Vocabulary {
    pub(super) fn of(searcher: Searcher, knowledge: &[String]) -> Result<Self, StoreError> {
        let prefixes: Vec<_> = knowledge.iter().map(|name| TermPrefix::of(name)).collect();
        let mut passages = HashMap::new();
        for segment in searcher.segment_readers() {
            let index = segment.inverted_index(LANGUAGE)?;
            for prefix in &prefixes {
                let (from, to) = prefix.range("");
                let mut codes =
                    index.terms().range().ge(from).lt(to).into_stream().map_err(tantivy::TantivyError::from)?;
                while let Some((code, found)) = codes.next() {
                    *passages.entry(prefix.word(code)).or_insert(0) += found.doc_freq;
                }
            }
        }
        let languages = most_frequent_first(passages).filter_map(|code| Language::from_code(&code)).collect();
        Ok(Self { searcher, prefixes, languages })
    }

    /// `text` with each word that no passage has replaced by the nearest one that some do.
    /// `is_word` spares words that are rightly spelt, and merely absent.
    pub(crate) fn correct(&self, text: &str, is_word: impl Fn(&str) -> bool) -> Result<String, StoreError> {
        let (mut corrected, mut copied, mut tried) = (String::new(), 0, 0);
        // Names are not corrected, since one letter can make another name: Iceland, Ireland.
        let is_name =
            |word: &Word| word.is_capitalised() && (word.start > 0 || word.text.chars().all(char::is_uppercase));
        for word in words(text).filter(|word| is_spelt(word.text) && !is_name(word)) {
            let lower = word.text.to_lowercase();
            if tried == MAX_CORRECTIONS || is_stop_word(&lower) || is_word(&lower) || self.has(&lower)? {
                continue;
            }
            tried += 1;
            if let Some(nearest) = self.nearest(&lower)? {
                corrected.extend([&text[copied..word.start], &nearest]);
                copied = word.end();
            }
        }
        Ok(corrected + &text[copied..])
    }

    /// Whether some passage has the word, in any inflection.
    fn has(&self, word: &str) -> Result<bool, StoreError> {
        let forms = query_terms(word, &self.languages, 1).into_iter().flat_map(|QueryTerm { forms }| forms);
        let stems = forms.map(|form| (TEXT, form));
        for (field, text) in stems.chain([(WORDS, word.to_owned())]) {
            for prefix in &self.prefixes {
                if self.searcher.doc_freq(&prefix.term(field, &text))? > 0 {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// The commonest word at the least edit distance. The first letter is kept, since it is seldom the wrong one.
    fn nearest(&self, word: &str) -> Result<Option<String>, StoreError> {
        let initial = &word[..word.ceil_char_boundary(1)];
        for slips in 1..=1 + u8::from(word.chars().count() >= TWO_SLIPS_LETTERS) {
            let mut passages = HashMap::new();
            for prefix in &self.prefixes {
                let automaton = FuzzyTermQuery::new(prefix.term(WORDS, word), slips, true).automaton()?;
                for segment in self.searcher.segment_readers() {
                    let (index, (from, to)) = (segment.inverted_index(WORDS)?, prefix.range(initial));
                    let near = index.terms().search(&automaton).ge(from).lt(to).into_stream();
                    let mut near = near.map_err(tantivy::TantivyError::from)?;
                    while let Some((term, found)) = near.next() {
                        *passages.entry(prefix.word(term)).or_insert(0) += found.doc_freq;
                    }
                }
            }
            if let Some(commonest) = most_frequent_first(passages).next() {
                return Ok(Some(commonest));
            }
        }
        Ok(None)
    }
}

/// The words of a passage that a typo in a query may be corrected to.
pub(super) fn spelt_words(text: &str) -> impl Iterator<Item = String> {
    words(text).filter(|word| is_spelt(word.text)).map(|word| word.text.to_lowercase())
}

fn is_spelt(word: &str) -> bool {
    word.len() <= MAX_WORD_BYTES
        && word.chars().count() >= MIN_LETTERS
        && word.chars().all(|c| c.is_alphabetic() && !is_paired(c))
}

fn most_frequent_first(counts: HashMap<String, u32>) -> impl Iterator<Item = String> {
    let mut sorted: Vec<_> = counts.into_iter().map(|(text, count)| (Reverse(count), text)).collect();
    sorted.sort();
    sorted.into_iter().map(|(_, text)| text)
}
