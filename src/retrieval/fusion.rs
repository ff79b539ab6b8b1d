//! Joins the keyword and vector results into one ranking.

use super::{edition::Edition, outside, relevance::Weights, vectors::Nearest};
use crate::{
    config::{Fusion, Search},
    fitted::fitted,
    index::{KeywordMatches, Record, StoreError, StoredPassage},
    links::own_path,
    report::{Signals, Source},
};

/// How many candidates go on to the later stages, beyond the number asked for.
pub(super) const SPARE_CANDIDATES: usize = 16;
const RRF_K: f32 = 60.0;
/// The best keyword matches go on whatever their fused rank, since one may have the query's exact code.
const ALWAYS_KEPT: usize = 3;
/// The rank that a passage gains by having every word of the conversation's context.
const CONTEXT_WEIGHT: f32 = 0.2;

// Fitted on E-Manual, SciFact and paraphrased questions about the handbook set.
// `benches/fit.py evidence` fits it again.
fitted! {
    /// The weight of absolute relevance in a rank.
    RELEVANCE_WEIGHT = 0.4;
}

/// All of a query's terms, less rounding.
const WHOLE_QUERY: f32 = 0.999;

#[derive(Debug, Clone)]
pub(super) struct Candidate {
    pub stored: StoredPassage,
    /// Orders the candidates of one search, and means nothing outside it.
    pub rank: f32,
    pub relevance: f32,
    pub signals: Signals,
    pub edition: Edition,
    /// Whether it owes its rank to another passage: one that mentions its document, or its own old edition.
    pub is_indirect: bool,
}

/// Measures any passage against one query.
pub(super) struct Scorer {
    pub weights: Weights,
    pub nearest: Option<Nearest>,
}

impl Candidate {
    pub(super) fn new(stored: StoredPassage, rank: f32, relevance: f32) -> Self {
        Self { stored, rank, relevance, signals: Signals::default(), edition: Edition::default(), is_indirect: false }
    }

    /// False for a record from an outside source.
    pub(super) fn is_stored(&self) -> bool {
        self.stored.document != outside::NO_DOCUMENT
    }

    /// The passage as a search returns it.
    pub(super) fn source(&self, record: &Record) -> Result<Source, StoreError> {
        let StoredPassage { id, document, knowledge, name, title, uri, passage, .. } = self.stored.clone();
        let (file_id, filename) = record.documents.upload(document)?.unzip();
        Ok(Source {
            uri: uri.unwrap_or_else(|| own_path(&knowledge, &name)),
            knowledge,
            document: name,
            title,
            headings: passage.headings,
            page: passage.page,
            text: passage.text,
            score: (f64::from(self.relevance) * 1e3).round() / 1e3,
            date: self.edition.date.clone(),
            status: self.edition.status.clone(),
            file_id,
            filename,
            passage: id,
            covers: id..id + 1,
        })
    }
}

impl Scorer {
    pub(super) fn relevance(&self, record: &Record, stored: &StoredPassage) -> Result<f32, StoreError> {
        let similarity = self.similarities(record, &[stored.id])?.pop().flatten();
        Ok(self.weights.relevance(&stored.title, self.weights.overlap_of(stored), similarity))
    }

    /// Each passage's cosine with the query, where both have a vector.
    fn similarities(&self, record: &Record, ids: &[u64]) -> Result<Vec<Option<f32>>, StoreError> {
        self.nearest.as_ref().map_or_else(|| Ok(vec![None; ids.len()]), |nearest| nearest.similarities(record, ids))
    }
}

/// The best `keep` of both lists, best first. Passages that the record no longer has drop out here.
pub(super) fn fuse(
    record: &Record,
    settings: &Search,
    scorer: &Scorer,
    matches: &KeywordMatches,
    keep: usize,
) -> Result<Vec<Candidate>, StoreError> {
    let Scorer { weights, nearest } = scorer;
    let by_vector = nearest.iter().flat_map(|nearest| &nearest.neighbours).map(|neighbour| neighbour.passage);
    let is_new = |id: &u64| matches.passages.iter().all(|(matched, _)| matched != id);
    let ids: Vec<_> = matches.passages.iter().map(|&(id, _)| id).chain(by_vector.filter(is_new)).collect();
    // The keyword matches get a cosine too, so both signals exist for every candidate.
    let similarities = scorer.similarities(record, &ids)?;
    let scores: Vec<_> = (0..ids.len()).map(|index| matches.passages.get(index).map(|&(_, score)| score)).collect();
    let keyword = normalise(&scores, settings.fusion, Some(0.0));
    let vector = normalise(&similarities, settings.fusion, None);
    let vector_share = settings.vector_weight / (settings.keyword_weight + settings.vector_weight);
    let rank = |index: usize| {
        let keyword = keyword[index].unwrap_or(0.0);
        // A passage with no vector, yet or in this language, is not marked down for it.
        vector[index].map_or(keyword, |vector| vector * vector_share + keyword * (1.0 - vector_share))
    };

    let mut order: Vec<_> = (0..ids.len()).collect();
    order.sort_by(|&a, &b| rank(b).total_cmp(&rank(a)));
    let rest = order.split_off(keep.min(order.len()));
    order.extend(rest.into_iter().filter(|&index| index < ALWAYS_KEPT && scores[index].is_some()));
    let (mut candidates, mut whole_match) = (Vec::new(), None);
    for (&index, stored) in order.iter().zip(record.passages.get(order.iter().map(|&index| ids[index]))?) {
        if let Some(stored) = stored {
            let overlap = weights.overlap_of(&stored);
            // An exact code raises the rank, since an embedding model cannot tell ERR-4012 from ERR-4013.
            let rank = rank(index) + if overlap.has_codes { 1.0 } else { 0.0 } + overlap.context * CONTEXT_WEIGHT;
            let relevance = weights.relevance(&stored.title, overlap, similarities[index]);
            if index == 0 && scores[index].is_some() && overlap.share >= WHOLE_QUERY {
                whole_match = Some(stored.id);
            }
            let signals = Signals { keyword: scores[index], vector: similarities[index], rerank: None };
            candidates.push(Candidate { signals, ..Candidate::new(stored, rank, relevance) });
        }
    }
    if settings.fusion == Fusion::Weighted && settings.keyword_weight > 0.0 && settings.vector_weight > 0.0 {
        weigh_relevance(&mut candidates, whole_match);
    }
    sort(&mut candidates);
    Ok(candidates)
}

/// Normalising gives the best keyword match 1.0 even if it has one word of a paraphrase. Its relevance shows that.
/// `whole_match` is that match if it has every word: the embedder may not know a rare one, and must not bury it.
fn weigh_relevance(candidates: &mut [Candidate], whole_match: Option<u64>) {
    let best = best_relevance(candidates).max(0.01);
    for candidate in candidates {
        let share = if whole_match == Some(candidate.stored.id) { 1.0 } else { candidate.relevance / best };
        candidate.rank += *RELEVANCE_WEIGHT * (share - candidate.rank.min(1.0));
    }
}

/// Adds each outside source's records, in their own order, ranked as stored passages of their relevance would be.
pub(super) fn merge_outside(
    candidates: &mut Vec<Candidate>,
    lists: impl Iterator<Item = Vec<outside::Record>>,
    weights: &Weights,
) {
    let scale = candidates.first().map_or(1.0, |best| best.rank / best.relevance.max(0.01));
    for list in lists {
        let mut rank = f32::MAX;
        for (stored, score) in list {
            let lexical = weights.relevance(&stored.title, weights.overlap_of(&stored), None);
            // Each server scores on a scale of its own, so its score counts for only half.
            let relevance = score.map_or(lexical, |score| lexical.max(score.midpoint(lexical)));
            rank = rank.min(relevance * scale);
            candidates.push(Candidate::new(stored, rank, relevance));
        }
    }
    sort(candidates);
}

pub(super) fn best_relevance(candidates: &[Candidate]) -> f32 {
    candidates.iter().map(|candidate| candidate.relevance).fold(0.0, f32::max)
}

pub(super) fn sort(candidates: &mut [Candidate]) {
    candidates.sort_by(|a, b| b.rank.total_cmp(&a.rank));
}

/// Maps scores to 0..=1: linearly from `floor` (or the lowest) to the highest, or by reciprocal rank.
fn normalise(scores: &[Option<f32>], fusion: Fusion, floor: Option<f32>) -> Vec<Option<f32>> {
    let present = || scores.iter().flatten().copied();
    let high = present().fold(f32::MIN, f32::max);
    let low = floor.unwrap_or_else(|| present().fold(f32::MAX, f32::min));
    let scale = |score: f32| match fusion {
        Fusion::Weighted if high > low => (score - low) / (high - low),
        Fusion::Weighted => 1.0,
        Fusion::Rrf => (RRF_K + 1.0) / (RRF_K + 1.0 + present().filter(|&other| other > score).count() as f32),
    };
    scores.iter().map(|score| score.map(scale)).collect()
}
