//! Joins the keyword and vector results into one ranking.

use super::{outside, relevance::Weights, vectors::Nearest};
use crate::{
    config::{Fusion, Search},
    index::{KeywordMatches, Record, StoreError, StoredPassage},
    wire::Signals,
};

const RRF_K: f32 = 60.0;
/// The best keyword matches go on whatever their fused rank, since one may have the query's exact code.
const ALWAYS_KEPT: usize = 3;
/// The rank that a passage gains by having every word of the conversation's context.
const CONTEXT_WEIGHT: f32 = 0.2;

#[derive(Debug)]
pub(super) struct Candidate {
    pub stored: StoredPassage,
    /// Orders the candidates of one search, and means nothing outside it.
    pub rank: f32,
    pub relevance: f32,
    pub signals: Signals,
}

/// The best `keep` of both lists, best first. Passages that the record no longer has drop out here.
pub(super) fn fuse(
    record: &Record,
    settings: &Search,
    weights: &Weights,
    matches: &KeywordMatches,
    nearest: Option<Nearest>,
    keep: usize,
) -> Result<Vec<Candidate>, StoreError> {
    let by_vector = nearest.iter().flat_map(|nearest| &nearest.neighbours).map(|neighbour| neighbour.passage);
    let is_new = |id: &u64| matches.passages.iter().all(|(matched, _)| matched != id);
    let ids: Vec<_> = matches.passages.iter().map(|&(id, _)| id).chain(by_vector.filter(is_new)).collect();
    // The keyword matches get a cosine too, so both signals exist for every candidate.
    let similarities = match &nearest {
        Some(nearest) => nearest.similarities(record, &ids)?,
        None => vec![None; ids.len()],
    };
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
    let mut candidates = Vec::new();
    for (&index, stored) in order.iter().zip(record.passages(order.iter().map(|&index| ids[index]))?) {
        if let Some(stored) = stored {
            let overlap = weights.overlap(&stored.indexed_text());
            // To an embedding model, ERR-4012 and ERR-4013 are the same thing.
            let rank = rank(index) + if overlap.has_codes { 1.0 } else { 0.0 } + overlap.context * CONTEXT_WEIGHT;
            let relevance = weights.relevance(&stored.title, overlap, similarities[index]);
            let signals = Signals { keyword: scores[index], vector: similarities[index], rerank: None };
            candidates.push(Candidate { stored, rank, relevance, signals });
        }
    }
    sort(&mut candidates);
    Ok(candidates)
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
            let lexical = weights.relevance(&stored.title, weights.overlap(&stored.indexed_text()), None);
            // Each server scores on a scale of its own, so its word alone counts for half.
            let relevance = score.map_or(lexical, |score| lexical.max(score.midpoint(lexical)));
            rank = rank.min(relevance * scale);
            candidates.push(Candidate { stored, rank, relevance, signals: Signals::default() });
        }
    }
    sort(candidates);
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
