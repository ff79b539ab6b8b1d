//! Gives each knowledge base terms of its own within the one keyword index.
//!
//! A search then needs no filter, so tantivy can skip whole blocks of weak matches, and no score depends on which
//! words the documents outside its scope have.

use std::collections::HashMap;

use sha2::{Digest, Sha256};
use tantivy::{Searcher, Term, query::Bm25StatisticsProvider, schema::Field};

use super::{analysis::passage_terms, keyword::KNOWLEDGE};
use crate::text::hex;

/// The prefix of one knowledge base's terms.
pub(super) struct Shelf(String);

impl Shelf {
    pub(super) fn of(knowledge: &str) -> Self {
        Self(hex(&Sha256::digest(knowledge)[..8]))
    }

    pub(super) fn term(&self, field: Field, term: &str) -> Term {
        Term::from_field_text(field, &[&self.0, term].concat())
    }

    /// The terms of `text`, separated by spaces.
    pub(super) fn terms_of(&self, text: &str) -> String {
        passage_terms(text).iter().flat_map(|term| [&self.0, term, " "]).collect()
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

    /// Of one word's terms on each shelf, those that occur, and the number of passages that have any of them.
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
