//! Lets a cross-encoder reorder the best candidates, within a time budget.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use super::fusion::{Candidate, sort};
use crate::{
    breaker::Breaker,
    config,
    models::{DEFAULT_RERANK_MODEL, ModelError, ModelLocation, Reranker, load_reranker},
    report::Degraded,
};

/// The weight of the reranker's score against the fused rank.
const WEIGHT: f32 = 0.4;
/// Extra time beyond the budget, since a model cannot stop in the middle of a passage.
const GRACE: Duration = Duration::from_millis(500);

pub(crate) struct Reranking {
    location: ModelLocation,
    budget: Duration,
    depth: usize,
    model: OnceLock<Arc<dyn Reranker>>,
    load_failed: AtomicBool,
    pub breaker: Arc<Breaker>,
}

impl Reranking {
    /// `None` if no reranker is configured.
    pub(crate) fn new(settings: &config::Rerank) -> Option<Self> {
        let model = match settings.model.as_deref()? {
            "none" => return None,
            "default" => DEFAULT_RERANK_MODEL,
            model => model,
        };
        let api_key = settings.api_key.as_ref().map(|key| key.expose().into());
        Some(Self {
            location: ModelLocation { model: model.into(), url: settings.url.clone(), api_key },
            budget: settings.budget_ms.duration(),
            depth: settings.depth,
            model: OnceLock::new(),
            load_failed: AtomicBool::new(false),
            breaker: Breaker::new("rerank"),
        })
    }

    pub(crate) async fn load(&self, http: &reqwest::Client) -> Result<(), ModelError> {
        if self.model.get().is_none() {
            let loaded = load_reranker(&self.location, http).await;
            self.load_failed.store(loaded.is_err(), Ordering::Release);
            let _ = self.model.set(loaded?);
        }
        Ok(())
    }

    /// Loads the model and has it score one passage.
    pub(crate) async fn check(&self, http: &reqwest::Client) -> anyhow::Result<()> {
        self.load(http).await?;
        let model = self.model.get().ok_or(ModelError::Stopped)?;
        let scores = model.score("ping".into(), vec!["pong".into()], self.budget + GRACE).await?;
        anyhow::ensure!(!scores.is_empty(), "it scored nothing within rerank.budget_ms");
        Ok(())
    }

    /// False while the first attempt to load the model is under way.
    pub(super) fn is_settled(&self) -> bool {
        self.model.get().is_some() || self.load_failed.load(Ordering::Acquire)
    }

    pub(super) async fn apply(&self, query: &str, candidates: &mut [Candidate]) -> Result<(), Degraded> {
        let Some(model) = self.model.get() else {
            return if self.is_settled() { Err(Degraded::Rerank) } else { Ok(()) };
        };
        let texts: Vec<_> =
            candidates.iter().take(self.depth).map(|candidate| candidate.stored.indexed_text()).collect();
        if texts.is_empty() || !model.reads(query) || !texts.iter().all(|text| model.reads(text)) {
            return Ok(());
        }
        let scoring = model.score(query.into(), texts, self.budget);
        let scores = self.breaker.call(self.budget + GRACE, scoring).await.filter(|scores| !scores.is_empty());
        let scores = scores.ok_or(Degraded::Rerank)?;

        // The scored candidates trade places and ranks among themselves, so the rest stay comparable with them.
        let count = scores.len().min(candidates.len());
        let scored = &mut candidates[..count];
        let ranks: Vec<_> = scored.iter().map(|candidate| candidate.rank).collect();
        for (candidate, score) in scored.iter_mut().zip(scores) {
            candidate.rank = candidate.rank * (1.0 - WEIGHT) + score * WEIGHT;
            candidate.relevance = candidate.relevance.max(score);
            candidate.signals.rerank = Some(score);
        }
        sort(scored);
        scored.iter_mut().zip(ranks).for_each(|(candidate, rank)| candidate.rank = rank);
        Ok(())
    }
}
