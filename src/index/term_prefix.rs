//! Gives each knowledge base terms of its own within the one keyword index.
//!
//! A search then needs no filter, so tantivy can skip whole blocks of weak matches, and no score depends on which
//! words the documents outside its scope have.

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use tantivy::{Searcher, Term, query::Bm25StatisticsProvider, schema::Field};

use crate::text::hex;

// The fields of the keyword index, in the order of its schema.
pub(super) const ID: Field = Field::from_field_id(0);
pub(super) const DOCUMENT: Field = Field::from_field_id(1);
pub(super) const KNOWLEDGE: Field = Field::from_field_id(2);
pub(super) const TITLE: Field = Field::from_field_id(3);
pub(super) const TEXT: Field = Field::from_field_id(4);
/// Words as they are spelt, for correcting queries.
pub(super) const WORDS: Field = Field::from_field_id(5);
pub(super) const LANGUAGE: Field = Field::from_field_id(6);

/// The prefix of one knowledge base's terms.
pub(super) struct TermPrefix(String);

impl TermPrefix {
    pub(super) fn of(knowledge: &str) -> Self {
        Self(hex(&Sha256::digest(knowledge)[..8]))
    }

    pub(super) fn term(&self, field: Field, term: &str) -> Term {
        Term::from_field_text(field, &[&self.0, term].concat())
    }

    /// The value of a field with these terms.
    pub(super) fn join(&self, terms: &[String]) -> String {
        terms.iter().flat_map(|term| [&self.0, term, " "]).collect()
    }

    /// The bounds, in the dictionary, of the terms that begin with `start`.
    pub(super) fn range(&self, start: &str) -> (Vec<u8>, Vec<u8>) {
        let from = [self.0.as_bytes(), start.as_bytes()].concat();
        let to = [&from[..], &[u8::MAX]].concat();
        (from, to)
    }

    /// A term of the dictionary, without the prefix.
    pub(super) fn word(&self, term: &[u8]) -> String {
        String::from_utf8_lossy(&term[self.0.len()..]).into()
    }
}

/// BM25's statistics, as if the searched knowledge bases were the whole index.
pub(super) struct Statistics<'a> {
    searcher: &'a Searcher,
    /// Like the frequencies, it counts removed passages until their segment is merged.
    pub total: u64,
    frequencies: HashMap<Term, u64>,
}

impl<'a> Statistics<'a> {
    pub(super) fn of(searcher: &'a Searcher, knowledge: &[String]) -> tantivy::Result<Self> {
        let sizes = knowledge.iter().map(|name| searcher.doc_freq(&Term::from_field_text(KNOWLEDGE, name)));
        Ok(Self { searcher, total: sizes.sum::<tantivy::Result<_>>()?, frequencies: HashMap::new() })
    }

    /// The terms of one word that occur, in any form and knowledge base, and the number of passages that have one.
    pub(super) fn look_up(&mut self, terms: impl Iterator<Item = Term>) -> tantivy::Result<(Vec<Term>, u64)> {
        let (mut present, mut frequency) = (Vec::new(), 0);
        for term in terms {
            let count = self.searcher.doc_freq(&term)?;
            frequency += count;
            present.extend((count > 0).then_some(term));
        }
        self.frequencies.extend(present.iter().map(|term| (term.clone(), frequency)));
        Ok((present, frequency))
    }
}

impl Bm25StatisticsProvider for Statistics<'_> {
    /// Scaled, so that the average length is that of the whole index.
    fn total_num_tokens(&self, field: Field) -> tantivy::Result<u64> {
        let share = self.total as f64 / self.searcher.total_num_docs()?.max(1) as f64;
        Ok((self.searcher.total_num_tokens(field)? as f64 * share).ceil() as u64)
    }

    fn total_num_docs(&self) -> tantivy::Result<u64> {
        Ok(self.total)
    }

    fn doc_freq(&self, term: &Term) -> tantivy::Result<u64> {
        Ok(self.frequencies.get(term).map_or(0, |&frequency| frequency.min(self.total)))
    }
}
