//! `eval retrieval`: the pipeline with one more stage in each row, and the relevance gate.

use std::sync::Arc;

use anyhow::ensure;
use serde::Serialize;

use super::{
    Dataset, Question,
    metrics::{mean, ndcg, percentile, recall},
};
use crate::{
    config::Search,
    progress_bar::ProgressBar,
    report::{Found, milliseconds},
    retrieval::{Query, Retriever},
};

const DEPTH: usize = 10;
/// The size of a prompt in which all the evidence for a two-hop question should fit.
const ALL_GOLD_DEPTH: usize = 6;

#[derive(Debug, Serialize)]
pub(crate) struct Stage {
    pub stage: &'static str,
    pub ndcg_at_10: f64,
    pub recall_at_5: f64,
    pub recall_at_10: f64,
    pub all_gold_at_6: f64,
    pub p50_ms: f64,
    pub p95_ms: f64,
}

#[derive(Debug, Serialize)]
pub(crate) struct Gate {
    /// Of the questions with a gold passage in the top 4 without the gate, the share that still has one with it.
    pub related_kept: f64,
    /// The share of unrelated questions that get no passage.
    pub unrelated_refused: Option<f64>,
}

/// Scores each stage that is configured. The last row is the whole pipeline.
pub(crate) async fn stages(whole: &Retriever, settings: Search, dataset: &Dataset) -> anyhow::Result<Vec<Stage>> {
    let plain = Search { follow_mentions: false, ..settings };
    let (vectors, reranking) = (&whole.vectors, &whole.reranking);
    let variants = [
        ("keyword", true, &None, &None, plain),
        ("vector", vectors.is_some(), vectors, &None, Search { keyword_weight: 0.0, vector_weight: 1.0, ..plain }),
        ("fused", vectors.is_some(), vectors, &None, plain),
        ("mentions", settings.follow_mentions, vectors, &None, settings),
        ("rerank", reranking.is_some(), vectors, reranking, settings),
    ];
    let mut stages = Vec::new();
    for (stage, _, vectors, reranking, settings) in variants.into_iter().filter(|variant| variant.1) {
        let retriever =
            Arc::new(Retriever::new(Arc::clone(&whole.store), vectors.clone(), reranking.clone(), settings));
        let bar = ProgressBar::new(stage, "queries");
        let (mut rankings, mut times) = (Vec::new(), Vec::new());
        for question in &dataset.questions {
            // A document may have several passages, and counts once.
            let found = search(&retriever, dataset, question, DEPTH + DEPTH / 2, false).await?;
            rankings.push((documents(&found), &question.gold));
            times.push(milliseconds(found.took));
            bar.set(rankings.len() as u64, dataset.questions.len() as u64);
        }
        let recalls = |depth| rankings.iter().map(move |(ranked, gold)| recall(ranked, gold, depth));
        stages.push(Stage {
            stage,
            ndcg_at_10: mean(rankings.iter().map(|(ranked, gold)| ndcg(ranked, gold, DEPTH))),
            recall_at_5: mean(recalls(5)),
            recall_at_10: mean(recalls(DEPTH)),
            all_gold_at_6: mean(recalls(ALL_GOLD_DEPTH).map(f64::floor)),
            p50_ms: percentile(&mut times, 0.5),
            p95_ms: percentile(&mut times, 0.95),
        });
    }
    Ok(stages)
}

pub(crate) async fn gate(
    retriever: &Arc<Retriever>,
    dataset: &Dataset,
    unrelated: &[Question],
) -> anyhow::Result<Gate> {
    const TOP_K: usize = 4;
    let bar = ProgressBar::new("gate", "queries");
    let total = (dataset.questions.len() + unrelated.len()) as u64;
    let (mut kept, mut refused) = (Vec::new(), Vec::new());
    for (done, question) in (1..).zip(dataset.questions.iter().chain(unrelated)) {
        let gated = search(retriever, dataset, question, TOP_K, true).await?;
        let has_gold = |found: &Found| found.sources.iter().any(|source| question.gold.contains_key(&source.document));
        if question.gold.is_empty() {
            refused.push(f64::from(gated.sources.is_empty()));
        } else if has_gold(&gated) || has_gold(&search(retriever, dataset, question, TOP_K, false).await?) {
            kept.push(f64::from(has_gold(&gated)));
        }
        bar.set(done, total);
    }
    Ok(Gate { related_kept: mean(kept), unrelated_refused: (!refused.is_empty()).then(|| mean(refused)) })
}

async fn search(
    retriever: &Arc<Retriever>,
    dataset: &Dataset,
    question: &Question,
    limit: usize,
    gated: bool,
) -> anyhow::Result<Found> {
    let mut query = Query::ungated(&question.text, vec![dataset.knowledge.clone()], limit);
    query.min_relevance = query.min_relevance.filter(|_| !gated);
    run(retriever, query).await
}

pub(super) async fn run(retriever: &Arc<Retriever>, query: Query) -> anyhow::Result<Found> {
    let found = retriever.search(query).await;
    ensure!(
        found.degraded.is_empty(),
        "a part of the search failed, which would skew the scores: {:?}",
        found.degraded
    );
    Ok(found)
}

pub(super) fn documents(found: &Found) -> Vec<String> {
    let distinct: indexmap::IndexSet<_> = found.sources.iter().map(|source| source.document.clone()).collect();
    distinct.into_iter().collect()
}
