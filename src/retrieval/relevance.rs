//! Absolute relevance, which the gate compares with its threshold.
//!
//! Min-max scaling gives the top hit 1.0 even when it is irrelevant, and BM25 scores do not carry from one corpus to
//! another.

use crate::{
    fitted::fitted,
    index::{
        Language, StoredPassage, TermCounts,
        analysis::{QueryTerm, is_paired, name_terms, passage_terms_like, query_terms},
    },
    text::{is_stop_word, title_key},
};

// Fitted on SciFact, the first 300 questions of XQuAD, and the first 200 of 2WikiMultihopQA and of HotpotQA.
// `benches/fit.py gate` fits them again.
fitted! {
    /// IDF is computed as if there were at least this many passages. Among three, every word looks common or absent.
    MIN_CORPUS = 200.0;
    /// The least IDF that is put down to chance. Even a few passages share one ordinary word with a question.
    MIN_CHANCE = 4.0;
    /// The matched IDF, in multiples of what chance gives, that counts as full evidence.
    FULL_EVIDENCE = 3.0;
    /// The lexical score of a passage whose document the query names.
    NAMED = 0.7;
    /// How much the best cosine of an unrelated query grows with the logarithm of the number of passages.
    SIZE_PENALTY_PER_NAT = 0.015;
    /// That growth starts at this logarithm, about seven passages.
    PENALTY_FREE_NATS = 2.0;
    /// How many times that penalty counts against a cosine that the query's words do not back.
    UNBACKED_PENALTY = 1.25;
    /// The part of its IDF that a pair of Han characters keeps if one is a function word, and if no passage has it.
    /// These two were fitted on half of CMRC's corpus.
    PAIR_WITH_FUNCTION_WORD = 0.05;
    ABSENT_PAIR = 0.25;
}

/// The query's terms, each with its IDF.
#[derive(Debug)]
pub(super) struct Weights {
    terms: Vec<(QueryTerm, f32)>,
    /// Terms from earlier in the conversation.
    context: Vec<QueryTerm>,
    /// The languages of the documents.
    languages: Vec<Language>,
    /// The IDF that some passage of a corpus this size matches by chance.
    chance: f32,
    /// What the nearest of this many passages gains by chance alone.
    size_penalty: f32,
}

/// How much of the query a text has.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Overlap {
    /// The IDF-weighted share of the query's terms.
    pub share: f32,
    /// The matched IDF, in multiples of what chance gives.
    pub evidence: f32,
    /// Whether the query has codes, and the text has them all.
    pub has_codes: bool,
    /// Whether the query has the name of the text's file.
    pub has_file_name: bool,
    /// The share of the conversation's terms.
    pub context: f32,
}

impl Weights {
    pub(super) fn new(
        terms: Vec<QueryTerm>,
        counts: &TermCounts,
        context: Vec<QueryTerm>,
        languages: &[Language],
    ) -> Self {
        let total = counts.total as f32 + *MIN_CORPUS;
        let weigh = |(term, &frequency): (QueryTerm, &u64)| {
            let idf = (total / (frequency as f32 + 1.0)).ln();
            // Pairs overlap, so each is half a word; one with a function word, or that no passage has, spans two.
            let scale = match (term.text().starts_with(is_paired), frequency) {
                // Most words with a full stop inside, such as "node.js", name no file.
                (false, 0) if term.is_file_name() => 0.0,
                (false, _) => 1.0,
                (true, _) if term.text().chars().any(|c| is_stop_word(&c.to_string())) => *PAIR_WITH_FUNCTION_WORD,
                (true, 0) => *ABSENT_PAIR,
                (true, _) => 0.5,
            };
            (term, idf * scale)
        };
        let size = (counts.total as f32).ln();
        let (chance, size_penalty) =
            (size.max(*MIN_CHANCE), *SIZE_PENALTY_PER_NAT * (size - *PENALTY_FREE_NATS).max(0.0));
        let terms = terms.into_iter().zip(&counts.frequencies).map(weigh).filter(|&(_, idf)| idf > 0.0).collect();
        Self { terms, context, languages: languages.into(), chance, size_penalty }
    }

    pub(super) fn overlap(&self, text: &str) -> Overlap {
        self.overlap_under("", text)
    }

    pub(super) fn overlap_of(&self, stored: &StoredPassage) -> Overlap {
        self.overlap_under(&stored.name, &stored.indexed_text())
    }

    /// The overlap of a text from the document `name`.
    pub(super) fn overlap_under(&self, name: &str, text: &str) -> Overlap {
        let present = self.terms_of(name, text);
        let found = || self.terms.iter().filter(|(term, _)| term.is_in(&present));
        let all: f32 = self.terms.iter().map(|(_, idf)| idf).sum();
        let matched: f32 = found().map(|(_, idf)| idf).sum();
        let mut codes = self.terms.iter().filter(|(term, _)| term.is_code()).peekable();
        let has_file_name = found().any(|(term, _)| term.is_file_name());
        let has_exactly = |(code, _): &(QueryTerm, f32)| present.iter().any(|term| term == code.text());
        Overlap {
            share: if all > 0.0 { matched / all } else { 0.0 },
            evidence: matched / self.chance,
            has_codes: has_file_name || (codes.peek().is_some() && codes.all(has_exactly)),
            has_file_name,
            context: self.context.iter().filter(|term| term.is_in(&present)).count() as f32
                / self.context.len().max(1) as f32,
        }
    }

    /// How many terms the query has.
    pub(super) fn len(&self) -> usize {
        self.terms.len()
    }

    /// Whether the query has every word of `label`.
    pub(super) fn has_all_of(&self, label: &str) -> bool {
        let terms = query_terms(label, &self.languages, self.terms.len() + 1);
        terms.iter().all(|term| self.terms.iter().any(|(own, _)| own.is_in(&term.forms)))
    }

    /// How many of the query's terms `text` has.
    pub(super) fn count_in(&self, text: &str) -> usize {
        let present = self.terms_of("", text);
        self.terms.iter().filter(|(term, _)| term.is_in(&present)).count()
    }

    fn terms_of(&self, name: &str, text: &str) -> Vec<String> {
        // Telling the language takes longer than the rest, and matters only where a term has several stems.
        let is_mixed = self.languages.iter().any(|language| language.for_latin_words() != Language::ENGLISH);
        let language = is_mixed.then(|| Language::of(text)).flatten().filter(|own| self.languages.contains(own));
        let language = language.unwrap_or(Language::ENGLISH);
        let mut terms =
            passage_terms_like(text, language, self.terms.iter().map(|(term, _)| term).chain(&self.context));
        terms.extend(name_terms(name, language));
        terms
    }

    /// From 0 to 1. `similarity` is the cosine on the scale that all embedding models share.
    pub(super) fn relevance(&self, title: &str, overlap: Overlap, similarity: Option<f32>) -> f32 {
        // The share is scaled by the evidence, since matching two common words says less than matching most of a long
        // query.
        let lexical = (overlap.share.powi(2) * (overlap.evidence / *FULL_EVIDENCE).min(1.0)).cbrt();
        // A question that compares two things gives each one's document only half of its words.
        let lexical = if self.names(title) { lexical.max(*NAMED) } else { lexical };
        let with_cosine = |cosine: f32| {
            (cosine.midpoint(lexical) - self.size_penalty).max(cosine - self.size_penalty * *UNBACKED_PENALTY)
        };
        similarity.map_or(lexical, with_cosine).clamp(0.0, 1.0)
    }

    /// Whether the query has every word of a title, and those are too many and too rare to be there by chance.
    fn names(&self, title: &str) -> bool {
        let idf = |term: &QueryTerm| self.terms.iter().find(|(own, _)| own.is_in(&term.forms)).map(|&(_, idf)| idf);
        let idfs: Option<Vec<_>> =
            query_terms(&title_key(title), &self.languages, self.terms.len() + 1).iter().map(idf).collect();
        idfs.is_some_and(|idfs| idfs.len() > 1 && idfs.iter().sum::<f32>() >= self.chance)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Search;

    fn passes(passages: u64, text: &str, cosine: f32) -> bool {
        let terms = query_terms("ferry timetable", &[], 2);
        let weights = Weights::new(terms, &TermCounts { total: passages, frequencies: vec![1, 1] }, Vec::new(), &[]);
        weights.relevance("", weights.overlap(text), Some(cosine)) >= Search::default().gate()
    }

    #[test]
    fn among_many_passages_a_middling_cosine_needs_the_querys_words() {
        assert!(passes(3, "When the boats leave", 0.52));
        assert!(!passes(10_000, "When the boats leave", 0.52));
        assert!(passes(10_000, "The ferry timetable", 0.52));
        assert!(passes(10_000, "When the boats leave", 0.6));
    }
}
