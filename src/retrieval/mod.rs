//! Searches, behind a cache: in this process first, then in Redis.

mod abridge;
mod catalogue;
mod choice;
mod conditions;
mod duplicates;
mod edition;
mod editions;
mod filter;
mod fusion;
mod mentions;
mod outside;
mod packing;
mod pipeline;
mod ranking;
mod reading;
mod relevance;
mod rerank;
mod router;
mod subqueries;
#[cfg(test)]
mod tests;
mod vectors;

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
    query::{Lookup, Purpose},
    sharing::Sharing,
    splice::Found,
    text::clip,
    wire::{Assessment, Considered, Degraded, Source},
};

const MAX_QUERY_BYTES: usize = 2000;
/// An outside source does not say when it changes, so its results are reused for at most this long.
const OUTSIDE_SECONDS: u64 = 30;
const SHARED_LIFE: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Query {
    pub lookup: Lookup,
    /// Knowledge bases and outside sources.
    pub knowledge: Vec<String>,
    /// Whether the router may choose among them.
    pub route: bool,
    /// Narrows the search to these stored documents.
    pub documents: Option<Vec<u64>>,
    /// The gate, in thousandths so that it can be part of a cache key. `None` is the configured one.
    pub min_relevance: Option<u16>,
    /// The size to which a match is widened or cut. `None` leaves it as it is stored.
    pub passage_tokens: Option<usize>,
}

impl Query {
    /// Over a profile's knowledge, with passages sized for its prompts.
    pub(crate) fn for_prompt(lookup: Lookup, profile: &config::Profile) -> Self {
        let (knowledge, passage_tokens) = (profile.knowledge.clone(), Some(profile.passage_tokens));
        Self { lookup, knowledge, route: profile.route, passage_tokens, ..Self::default() }
    }

    /// The best `limit` passages as they are stored, however weak.
    pub(crate) fn ungated(text: &str, knowledge: Vec<String>, limit: usize) -> Self {
        let lookup = Lookup { text: text.into(), limit, ..Lookup::default() };
        Self { lookup, knowledge, min_relevance: Some(0), ..Self::default() }
    }

    /// With the caller's own threshold, from 0 to 1, as its gate.
    pub(crate) fn gated_at(self, threshold: f64) -> Self {
        Self { min_relevance: Some((threshold * 1000.0).ceil() as u16), ..self }
    }

    /// The budget of tokens, if there is one.
    fn tokens(&self) -> Option<usize> {
        if let Purpose::Evidence { tokens, .. } = self.lookup.purpose { tokens } else { None }
    }

    /// The ids of the stored passages to pass over.
    fn known(&self) -> &[Range<u64>] {
        if let Purpose::More { known, .. } = &self.lookup.purpose { known } else { &[] }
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
    assessment: Assessment,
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
            let Lookup { text, context, subqueries, .. } = &query.lookup;
            let texts: usize = subqueries.iter().map(|subquery| subquery.text.len()).sum();
            let asked = texts + text.len() + context.len() + query.documents.as_ref().map_or(0, |ids| ids.len() * 8);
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

    /// The same store and models under other settings, without outside sources or a shared cache.
    pub(crate) fn with_settings(&self, settings: config::Search) -> Self {
        Self::new(Arc::clone(&self.store), self.vectors.clone(), self.reranking.clone(), settings)
    }

    pub(crate) fn asks_outside(&self, knowledge: &[String]) -> bool {
        knowledge.iter().any(|name| self.outside.contains_key(name))
    }

    /// Never fails: a part that does is left out and named in `degraded`. Identical searches share one run.
    pub(crate) async fn search(&self, mut query: Query) -> Found {
        let started = Instant::now();
        query.lookup.text = clip(&query.lookup.text, MAX_QUERY_BYTES).into();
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
            assessment: results.assessment.clone(),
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
