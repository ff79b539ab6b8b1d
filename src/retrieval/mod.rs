//! Searches, behind a cache: in this process first, then in Redis.

mod conditions;
mod filter;
mod fusion;
mod mentions;
mod outside;
mod pipeline;
mod relevance;
mod rerank;
mod router;
#[cfg(test)]
mod tests;
mod vectors;
mod widen;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::{Arc, Mutex},
    time::{Duration, Instant, SystemTime, UNIX_EPOCH},
};

pub(crate) use conditions::Conditions;
pub(crate) use filter::Filter;
use moka::future::Cache;
pub(crate) use outside::Outside;
pub(crate) use rerank::Reranking;
use serde::{Deserialize, Serialize};
pub(crate) use vectors::Vectors;

use crate::{
    config::{self, Config},
    health::lock,
    index::{Store, StoreError},
    metrics::{METRICS, Stage},
    sharing::Sharing,
    splice::Found,
    text::clip,
    wire::{Considered, Degraded, Source},
};

const MAX_QUERY_BYTES: usize = 2000;
/// An outside source does not say when it changes, so its results are reused for at most this long.
const OUTSIDE_SECONDS: u64 = 30;
const SHARED_LIFE: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Query {
    pub text: String,
    /// Words from earlier in the conversation. A passage that has them ranks a little higher.
    pub context: String,
    /// Knowledge bases and outside sources.
    pub knowledge: Vec<String>,
    /// Whether the router may choose among them.
    pub route: bool,
    /// Narrows the search to these stored documents.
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
        Self { text, knowledge, route: profile.route, limit, passage_tokens, ..Self::default() }
    }

    /// The best `limit` passages as they are stored, however weak.
    pub(crate) fn ungated(text: &str, knowledge: Vec<String>, limit: usize) -> Self {
        Self { text: text.into(), knowledge, limit, min_relevance: Some(0), ..Self::default() }
    }

    /// With the caller's own threshold, from 0 to 1, as its gate.
    pub(crate) fn gated_at(self, threshold: f64) -> Self {
        Self { min_relevance: Some((threshold * 1000.0).ceil() as u16), ..self }
    }
}

pub(crate) struct Retriever {
    pub store: Arc<Store>,
    pub vectors: Option<Arc<Vectors>>,
    pub reranking: Option<Arc<Reranking>>,
    pub outside: BTreeMap<String, Outside>,
    /// Those from the settings, which go before those in the record.
    descriptions: BTreeMap<String, String>,
    settings: config::Search,
    cache: Cache<Key, Arc<Results>>,
    cached_version: Mutex<Version>,
    /// With everything that must be alike for two instances to give the same results.
    sharing: Option<(Arc<Sharing>, String)>,
}

/// How far each index has followed the log, whether the reranker is in, and a hash of the stored descriptions.
/// A result is good for one version only.
type Version = (u64, Option<u64>, bool, u64);
/// The number is the stretch of time for which outside sources are taken to be unchanged.
type Key = (Version, u64, Query);

#[derive(Debug, Default, Serialize, Deserialize)]
struct Results {
    sources: Vec<Source>,
    /// The ids of `sources`, which their JSON leaves out.
    ids: Vec<(u64, Range<u64>)>,
    searched: Vec<String>,
    candidates: Arc<[Considered]>,
    /// A result that lacks a part is never cached.
    degraded: BTreeSet<Degraded>,
}

impl Retriever {
    pub(crate) fn new(
        store: Arc<Store>,
        vectors: Option<Arc<Vectors>>,
        reranking: Option<Arc<Reranking>>,
        settings: config::Search,
    ) -> Self {
        let weigh = |(.., query): &Key, results: &Arc<Results>| {
            let passages: usize = results.sources.iter().map(|source| source.text.len() + 512).sum();
            let asked =
                query.text.len() + query.context.len() + query.documents.as_ref().map_or(0, |ids| ids.len() * 8);
            u32::try_from(256 * (1 + results.candidates.len()) + asked + passages).unwrap_or(u32::MAX)
        };
        let cache = Cache::builder().max_capacity(settings.cache_bytes).weigher(weigh).build();
        let (outside, descriptions, cached_version) = Default::default();
        Self { store, vectors, reranking, outside, descriptions, settings, cache, cached_version, sharing: None }
    }

    /// Adds what lies beyond the store: outside sources, descriptions for the router, and the shared cache.
    pub(crate) fn reaching(mut self, config: &Config, http: &reqwest::Client, sharing: Option<Arc<Sharing>>) -> Self {
        for (name, source) in &config.sources {
            self.outside.insert(name.clone(), Outside::new(name, source.clone(), http.clone()));
            self.descriptions.insert(name.clone(), source.description.clone());
        }
        let described = config.knowledge.iter().filter(|(_, base)| !base.description.is_empty());
        self.descriptions.extend(described.map(|(name, base)| (name.clone(), base.description.clone())));
        let parts = (config.search, &config.embedding, &config.rerank, &config.sources, &self.descriptions);
        let likeness = format!("{} {} {parts:?}", env!("CARGO_PKG_VERSION"), self.store.record.id());
        Self { sharing: sharing.map(|sharing| (sharing, likeness)), ..self }
    }

    pub(crate) fn asks_outside(&self, knowledge: &[String]) -> bool {
        knowledge.iter().any(|name| self.outside.contains_key(name))
    }

    /// Never fails: a part that does is left out and named in `degraded`. Identical searches share one run.
    pub(crate) async fn search(&self, mut query: Query) -> Found {
        let started = Instant::now();
        query.text = clip(&query.text, MAX_QUERY_BYTES).into();
        let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let period = if self.asks_outside(&query.knowledge) { now() / OUTSIDE_SECONDS } else { 0 };
        let key = (self.version(), period, query);
        let (mut outcome, mut unshared) = ("local", false);
        let cached = self.cache.try_get_with_by_ref(&key, async {
            let results = self.fetch(&key, &mut outcome, &mut unshared).await;
            if results.degraded.is_empty() { Ok(Arc::new(results)) } else { Err(results) }
        });
        let (Ok(results) | Err(results)) = cached.await;
        METRICS.search_cache.get_or_create(&[("outcome", outcome)]).inc();
        let with_ids = |(source, (passage, covers)): (&Source, &(u64, Range<u64>))| Source {
            passage: *passage,
            covers: covers.clone(),
            ..source.clone()
        };
        Found {
            sources: results.sources.iter().zip(&results.ids).map(with_ids).collect(),
            searched: results.searched.clone(),
            candidates: Arc::clone(&results.candidates),
            degraded: results.degraded.iter().copied().chain(unshared.then_some(Degraded::Cache)).collect(),
            took: started.elapsed(),
        }
    }

    /// Takes the results from another replica, or else makes them and passes them on.
    async fn fetch(&self, key: &Key, outcome: &mut &'static str, unshared: &mut bool) -> Results {
        let shared = self.sharing.as_ref().map(|(sharing, likeness)| (sharing, format!("{likeness} {key:?}")));
        if let Some((sharing, name)) = &shared {
            match sharing.get("search", name).await {
                Ok(Some(results)) => {
                    *outcome = "shared";
                    return results;
                }
                other => *unshared = other.is_err(),
            }
        }
        *outcome = "miss";
        let stage = Stage::start("total");
        let run = tokio::time::timeout(self.settings.timeout_ms.duration(), self.run(&key.2)).await;
        let results = run.unwrap_or(Err(StoreError::Interrupted)).unwrap_or_else(|error| {
            tracing::warn!(%error, "the search failed or timed out");
            Results { degraded: [Degraded::Retrieval].into(), ..Results::default() }
        });
        drop(stage);
        if let Some((sharing, name)) = shared.filter(|_| results.degraded.is_empty() && !*unshared) {
            *unshared = sharing.put("search", &name, &results, SHARED_LIFE).await.is_err();
        }
        results
    }

    fn version(&self) -> Version {
        let vectors = self.vectors.as_ref().and_then(|vectors| vectors.version());
        let reranks = self.reranking.as_ref().is_some_and(|reranking| reranking.is_settled());
        let version = (self.store.keyword.position(), vectors, reranks, self.store.descriptions_hash());
        if std::mem::replace(&mut *lock(&self.cached_version), version) != version {
            self.cache.invalidate_all();
        }
        version
    }
}
