//! Joins the keyword and vector results into one ranking.

use std::collections::HashMap;

use super::{outside, relevance::Weights, vectors::Nearest};
use crate::{
    config::{Fusion, Search},
    index::{KeywordMatches, Record, StoreError, StoredPassage},
    wire::Signals,
};

const RRF_K: f32 = 60.0;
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
    let bm25: HashMap<_, _> = matches.passages.iter().copied().collect();
    let by_vector = nearest.iter().flat_map(|nearest| &nearest.neighbours).map(|neighbour| neighbour.passage);
    let ids = matches.passages.iter().map(|&(id, _)| id).chain(by_vector.filter(|id| !bm25.contains_key(id)));
    let passages = record.passages(ids)?;
    // The record gives the keyword matches a cosine too, so both signals exist for every candidate.
    let similarities = match &nearest {
        Some(nearest) => nearest.similarities(record, &passages)?,
        None => vec![None; passages.len()],
    };
    let scores: Vec<_> = passages.iter().map(|passage| bm25.get(&passage.id).copied()).collect();
    let keyword = normalise(&scores, settings.fusion, Some(0.0));
    let vector = normalise(&similarities, settings.fusion, None);

    let vector_share = settings.vector_weight / (settings.keyword_weight + settings.vector_weight);
    let mut fused: Vec<_> = (passages.into_iter().zip(similarities).zip(keyword.into_iter().zip(vector)))
        .map(|((stored, similarity), (keyword, vector))| {
            let signals = Signals { keyword: bm25.get(&stored.id).copied(), vector: similarity, rerank: None };
            let keyword = keyword.unwrap_or(0.0);
            // A passage with no vector, yet or in this language, is not marked down for it.
            let rank = vector.map_or(keyword, |vector| vector * vector_share + keyword * (1.0 - vector_share));
            Candidate { stored, rank, relevance: 0.0, signals }
        })
        .collect();
    sort(&mut fused);

    let best_by_keyword = &matches.passages[..matches.passages.len().min(3)];
    let is_kept = |place: usize, id: u64| place < keep || best_by_keyword.iter().any(|&(best, _)| best == id);
    let kept = fused.into_iter().enumerate().filter(|(place, candidate)| is_kept(*place, candidate.stored.id));
    let mut candidates: Vec<_> = kept
        .map(|(_, candidate)| {
            let overlap = weights.overlap(&candidate.stored.indexed_text());
            // To an embedding model, ERR-4012 and ERR-4013 are the same thing.
            let rank = candidate.rank + if overlap.has_codes { 1.0 } else { 0.0 } + overlap.context * CONTEXT_WEIGHT;
            let relevance = weights.relevance(&candidate.stored.title, overlap, candidate.signals.vector);
            Candidate { rank, relevance, ..candidate }
        })
        .collect();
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
