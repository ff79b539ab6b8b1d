//! The search pipeline: BM25 and vectors in parallel → fusion → rerank → relevance gate → mentions → widening.

mod filter;
mod fusion;
mod mentions;
mod relevance;
mod rerank;
#[cfg(test)]
mod tests;
mod vectors;
mod widen;

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Instant,
};

pub(crate) use filter::Filter;
use fusion::Candidate;
use moka::future::Cache;
use relevance::Weights;
pub(crate) use rerank::Reranking;
use vectors::Nearest;
pub(crate) use vectors::Vectors;

use crate::{
    config,
    health::lock,
    index::{KeywordMatches, Store, StoreError, analysis::query_terms, vector::Scope},
    splice::Found,
    text::clip,
    wire::{Degraded, Source},
};

const MAX_QUERY_BYTES: usize = 2000;
const MAX_QUERY_TERMS: usize = 128;
/// How many passages each index contributes, at least.
const CANDIDATES: usize = 50;
/// How many fused candidates go on to the later stages, beyond the number asked for.
const SPARE_CANDIDATES: usize = 16;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Query {
    pub text: String,
    pub knowledge: Vec<String>,
    /// Narrows the search to these documents.
    pub documents: Option<Vec<u64>>,
    pub limit: usize,
    /// The gate, in thousandths so that it can be part of a cache key. `None` is the configured one.
    pub min_relevance: Option<u16>,
    /// The size to which a match is widened or cut. `None` leaves it as it is stored.
    pub passage_tokens: Option<usize>,
}

impl Query {
    /// The best `limit` passages that pass the gate, sized for the profile's prompts.
    pub(crate) fn for_prompt(text: String, profile: &config::Profile, limit: usize) -> Self {
        let (knowledge, passage_tokens) = (profile.knowledge.clone(), Some(profile.passage_tokens));
        Self { text, knowledge, documents: None, limit, min_relevance: None, passage_tokens }
    }

    /// The best `limit` passages as they are stored, however weak.
    pub(crate) fn ungated(text: &str, knowledge: Vec<String>, limit: usize) -> Self {
        Self { text: text.into(), knowledge, documents: None, limit, min_relevance: Some(0), passage_tokens: None }
    }
}

pub(crate) struct Retriever {
    pub store: Arc<Store>,
    pub vectors: Option<Arc<Vectors>>,
    pub reranking: Option<Arc<Reranking>>,
    settings: config::Search,
    cache: Cache<(Version, Query), Arc<[Source]>>,
    cached_version: Mutex<Version>,
}

/// How far each index has followed the log, and whether the reranker is in. A result is good for one version only.
type Version = (u64, Option<u64>, bool);

/// A result that must not be cached, because a part failed.
struct Impaired {
    sources: Vec<Source>,
    degraded: BTreeSet<Degraded>,
}

impl Retriever {
    pub(crate) fn new(
        store: Arc<Store>,
        vectors: Option<Arc<Vectors>>,
        reranking: Option<Arc<Reranking>>,
        settings: config::Search,
    ) -> Self {
        let weigh = |(_, query): &(Version, Query), sources: &Arc<[Source]>| {
            let passages: usize = sources.iter().map(|source| source.text.len() + 512).sum();
            let documents = query.documents.as_ref().map_or(0, |ids| ids.len() * 8);
            u32::try_from(256 + query.text.len() + documents + passages).unwrap_or(u32::MAX)
        };
        let cache = Cache::builder().max_capacity(settings.cache_bytes).weigher(weigh).build();
        Self { store, vectors, reranking, settings, cache, cached_version: Mutex::default() }
    }

    /// Never fails: a part that does is left out and named in `degraded`. Identical searches share one run.
    pub(crate) async fn search(&self, mut query: Query) -> Found {
        let started = Instant::now();
        query.text = clip(&query.text, MAX_QUERY_BYTES).into();
        let run = self.cache.try_get_with((self.version(), query.clone()), async {
            let mut degraded = BTreeSet::new();
            let run = tokio::time::timeout(self.settings.timeout_ms.duration(), self.run(query, &mut degraded)).await;
            let sources = run.unwrap_or(Err(StoreError::Interrupted)).unwrap_or_else(|error| {
                tracing::warn!(%error, "the search failed or timed out");
                degraded.insert(Degraded::Retrieval);
                Vec::new()
            });
            if degraded.is_empty() { Ok(sources.into()) } else { Err(Impaired { sources, degraded }) }
        });
        let (sources, degraded) = match run.await {
            Ok(sources) => (sources.to_vec(), BTreeSet::new()),
            Err(impaired) => (impaired.sources.clone(), impaired.degraded.clone()),
        };
        Found { sources, degraded, took: started.elapsed() }
    }

    fn version(&self) -> Version {
        let vectors = self.vectors.as_ref().and_then(|vectors| vectors.version());
        let version = (self.store.keyword.position(), vectors, self.reranking.as_ref().is_some_and(|r| r.is_settled()));
        if std::mem::replace(&mut *lock(&self.cached_version), version) != version {
            self.cache.invalidate_all();
        }
        version
    }

    async fn run(&self, query: Query, degraded: &mut BTreeSet<Degraded>) -> Result<Vec<Source>, StoreError> {
        let settings = self.settings;
        let scope = Scope { knowledge: query.knowledge.clone(), documents: query.documents.clone() };
        let terms = query_terms(&query.text, MAX_QUERY_TERMS);
        let depth = CANDIDATES.max(query.limit * 2);

        let by_keyword = {
            let (terms, scope) = (terms.clone(), scope.clone());
            self.store.run(move |store| store.keyword.search(&terms, &scope, depth))
        };
        let by_vector = async {
            match &self.vectors {
                // Half the time, so that a stalled embedder still leaves a keyword result.
                Some(vectors) => vectors.nearest(&query.text, scope, depth, settings.timeout_ms.duration() / 2).await,
                None => Ok(None),
            }
        };
        let (matches, nearest): (Result<KeywordMatches, _>, Result<Option<Nearest>, _>) =
            tokio::join!(by_keyword, by_vector);
        let nearest = nearest.unwrap_or_else(|part| {
            degraded.insert(part);
            None
        });
        let matches = matches?;
        let weights = Arc::new(Weights::new(terms, &matches));

        let keep = query.limit + SPARE_CANDIDATES;
        let fuse = {
            let weights = Arc::clone(&weights);
            move |store: &Store| fusion::fuse(&store.record, &settings, &weights, &matches, nearest, keep)
        };
        let mut candidates: Vec<Candidate> = self.store.run(fuse).await?;
        if let Some(reranking) = &self.reranking {
            degraded.extend(reranking.apply(&query.text, &mut candidates).await.err());
        }
        let gate = query.min_relevance.map_or(settings.min_relevance, |thousandths| f32::from(thousandths) / 1000.0);
        candidates.retain(|candidate| candidate.relevance >= gate);

        let finish = move |store: &Store| {
            if settings.follow_mentions {
                mentions::follow(&store.record, &mut candidates, &weights, query.documents.as_deref())?;
            }
            widen::into_sources(&store.record, candidates, &weights, query.limit, query.passage_tokens)
        };
        self.store.run(finish).await
    }
}
