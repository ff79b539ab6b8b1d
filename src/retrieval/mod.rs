//! Searches, behind a cache: in this process first, then in Redis.

mod abridge;
mod catalogue;
mod choice;
mod conditions;
mod duplicates;
mod edition;
mod editions;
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
mod runs;
mod subqueries;
#[cfg(test)]
mod tests;
mod vectors;

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    ops::Range,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

pub(crate) use catalogue::NAME as CATALOGUE;
pub(crate) use conditions::Conditions;
use moka::{future::Cache, policy::EvictionPolicy};
pub(crate) use outside::Outside;
pub(crate) use rerank::Reranking;
use runs::Runs;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
pub(crate) use vectors::Vectors;

use crate::{
    breaker::Breaker,
    clock::unix_now,
    cluster::redis::Redis,
    config::{self, Config},
    index::{Access, DocumentSet, Mark, Store, StoreError},
    metrics::{METRICS, Stage},
    query::{Lookup, Purpose},
    report::{Assessment, Considered, Degraded, Found, Source},
    sync::lock,
    text::clip,
};

const MAX_QUERY_BYTES: usize = 2000;
/// An outside source does not say when it changes, so its results are reused for at most this long.
const OUTSIDE_SECONDS: u64 = 30;
const CACHE_LIFE: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Query {
    pub lookup: Lookup,
    /// Knowledge bases and outside sources.
    pub knowledge: Vec<String>,
    /// Whether the router may choose among them.
    pub route: bool,
    /// Narrows the search to these stored documents.
    pub documents: Option<DocumentSet>,
    /// Whether a filter has narrowed it. No filter can be put to an outside source.
    pub is_filtered: bool,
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
    descriptions: Mutex<BTreeMap<String, String>>,
    settings: config::Search,
    cache: Cache<Key, Arc<Results>>,
    runs: Runs<Key, Run>,
    /// Only reports whether the store can be searched.
    pub breaker: Arc<Breaker>,
    /// The shared cache, and a description of all that must be alike for two instances to give the same results.
    redis: Option<(Arc<Redis>, String)>,
}

/// Everything that a result depends on, besides its query.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Version {
    /// The latest change to the searched knowledge bases, and how far each index has got towards it.
    latest: Mark,
    keyword: u64,
    vectors: Option<u64>,
    reranks: bool,
    descriptions: u64,
    /// The stretch of time for which outside sources are taken to be unchanged.
    period: u64,
}

/// The number is a position in the log of attachments, which differs between replicas.
type Key = (Version, u64, Query);

#[derive(Clone)]
struct Run {
    results: Arc<Results>,
    /// Whether Redis failed.
    is_unshared: bool,
}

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
            let asked = texts + text.len() + context.len() + query.documents.as_ref().map_or(0, DocumentSet::bytes);
            u32::try_from(256 + 512 * results.candidates.len() + asked + passages).unwrap_or(u32::MAX)
        };
        // Results of earlier versions are never asked for again, and must not keep new ones out.
        let cache = Cache::builder().eviction_policy(EvictionPolicy::lru()).time_to_idle(CACHE_LIFE);
        let cache = cache.max_capacity(settings.cache_bytes).weigher(weigh).build();
        let (outside, descriptions, runs) = Default::default();
        let breaker = Breaker::new("search");
        Self { store, vectors, reranking, outside, descriptions, settings, cache, runs, breaker, redis: None }
    }

    /// Adds what lies beyond the store: outside sources, descriptions for the router, and the shared cache.
    pub(crate) fn reaching(mut self, config: &Config, http: &reqwest::Client, redis: Option<Arc<Redis>>) -> Self {
        for (name, outside) in &config.sources {
            self.outside.insert(name.clone(), Outside::new(name, outside.clone(), http.clone()));
        }
        self.describe(config);
        let parts = (config.search, &config.embedding, &config.rerank, &config.sources);
        let likeness = format!("{} {} {parts:?}", env!("CARGO_PKG_VERSION"), self.store.record.id());
        Self { redis: redis.map(|redis| (redis, likeness)), ..self }
    }

    /// Takes the descriptions for the router from the settings.
    pub(crate) fn describe(&self, config: &Config) {
        let outside = config.sources.iter().map(|(name, outside)| (name, &outside.description));
        let bases = config.knowledge.iter().map(|(name, base)| (name, &base.description));
        let described = outside.chain(bases.filter(|(_, text)| !text.is_empty()));
        *lock(&self.descriptions) = described.map(|(name, text)| (name.clone(), text.clone())).collect();
    }

    /// The same store and models under other settings, without outside sources or a shared cache.
    pub(crate) fn with_settings(&self, settings: config::Search) -> Self {
        Self::new(Arc::clone(&self.store), self.vectors.clone(), self.reranking.clone(), settings)
    }

    pub(crate) fn asks_outside(&self, knowledge: &[String]) -> bool {
        knowledge.iter().any(|name| self.outside.contains_key(name))
    }

    /// The documents that `access` lets a request see, within a search's time. `None` stands for all.
    pub(crate) async fn select(
        &self,
        knowledge: &[String],
        access: &Access,
    ) -> Result<Option<DocumentSet>, StoreError> {
        if access.sees_all() {
            return Ok(None);
        }
        let (stop, access) = (CancellationToken::new(), access.clone());
        let _stop_on_leaving = stop.clone().drop_guard();
        let stored = knowledge.iter().filter(|name| !self.outside.contains_key(*name));
        let knowledge = Vec::from_iter(stored.cloned().collect::<BTreeSet<_>>());
        let select = move |store: &Store| {
            let _stage = Stage::start("filter");
            store.attributes.select(&store.record, &knowledge, &access, &stop)
        };
        let selected = tokio::time::timeout(self.settings.timeout_ms.duration(), self.store.search(select)).await;
        selected.unwrap_or(Err(StoreError::Interrupted))
    }

    /// Searches what `access` lets a request see now. If that cannot be told, the search fails.
    pub(crate) async fn search_as(self: &Arc<Self>, access: &Access, query: Query) -> Found {
        let started = Instant::now();
        let found = match self.select(&query.knowledge, access).await {
            Ok(documents) => self.search(Query { documents, is_filtered: access.is_filtered(), ..query }).await,
            Err(error) => {
                if !matches!(error, StoreError::Interrupted) {
                    self.breaker.fail(error.to_string());
                }
                tracing::warn!(%error, "cannot tell which documents the request may see");
                Found { degraded: [Degraded::Retrieval].into(), ..Found::default() }
            }
        };
        Found { took: started.elapsed(), ..found }
    }

    /// Tries the store again after a failure, since an instance that is not ready gets no searches to try it with.
    pub(crate) async fn probe(&self) {
        let probe = |store: &Store| {
            let knowledge: Vec<_> = store.record.knowledge.descriptions()?.into_iter().map(|(name, _)| name).collect();
            store.keyword.vocabulary(&knowledge)?;
            store.record.passages.get([1])
        };
        match self.store.search(probe).await {
            Ok(_) => self.breaker.succeed(),
            Err(error) => self.breaker.fail(error.to_string()),
        }
    }

    /// Never fails: a part that does is left out and named in `degraded`. Identical searches share one run.
    pub(crate) async fn search(self: &Arc<Self>, mut query: Query) -> Found {
        let started = Instant::now();
        query.lookup.text = clip(&query.lookup.text, MAX_QUERY_BYTES).into();
        let (key, mut is_own) = (self.key(query), false);
        let run = match self.cache.get(&key).await {
            Some(results) => Some(Run { results, is_unshared: false }),
            None => {
                let start = |key: &Key| {
                    is_own = true;
                    Arc::clone(self).fetch(key.clone()).in_current_span()
                };
                self.runs.join(key, start).await
            }
        };
        if !is_own {
            METRICS.search_cache.get_or_create(&[("outcome", "local")]).inc();
        }
        let Run { results, is_unshared } =
            run.unwrap_or_else(|| Run { results: Results::failed().into(), is_unshared: false });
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
            degraded: results.degraded.iter().copied().chain(is_unshared.then_some(Degraded::Cache)).collect(),
            took: started.elapsed(),
        }
    }

    /// Takes the results from another replica, or else makes them and passes them on.
    async fn fetch(self: Arc<Self>, key: Key) -> Run {
        let (version, _, query) = &key;
        let shared = self.redis.as_ref().map(|(redis, likeness)| (redis, format!("{likeness} {version:?} {query:?}")));
        let theirs = match &shared {
            Some((redis, name)) => redis.get("search", name).await,
            None => Ok(None),
        };
        let (mut is_unshared, theirs) = (theirs.is_err(), theirs.unwrap_or_default());
        let is_new = theirs.is_none();
        METRICS.search_cache.get_or_create(&[("outcome", if is_new { "miss" } else { "shared" })]).inc();
        let results = Arc::new(match theirs {
            Some(results) => results,
            None => self.run_in_time(query).await,
        });
        if results.degraded.is_empty() {
            if let Some((redis, name)) = shared.filter(|_| is_new && !is_unshared) {
                is_unshared = redis.put("search", &name, &results, CACHE_LIFE).await.is_err();
            }
            self.cache.insert(key, Arc::clone(&results)).await;
        }
        Run { results, is_unshared }
    }

    async fn run_in_time(&self, query: &Query) -> Results {
        let _stage = Stage::start("total");
        match tokio::time::timeout(self.settings.timeout_ms.duration(), self.run(query)).await {
            Ok(Ok(results)) => {
                self.breaker.succeed();
                return results;
            }
            Ok(Err(error)) => self.breaker.fail(error.to_string()),
            // A time-out does not trip the breaker, so that a busy instance stays ready.
            Err(_) => tracing::warn!("the search timed out"),
        }
        Results::failed()
    }

    fn key(&self, query: Query) -> Key {
        let descriptions = || {
            BuildHasherDefault::<DefaultHasher>::new()
                .hash_one((self.store.descriptions_hash(), &*lock(&self.descriptions)))
        };
        let (latest, attachments) = self.store.versions.of(&query.knowledge);
        let version = Version {
            latest,
            keyword: self.store.keyword.position().min(latest.position),
            vectors: self.vectors.as_ref().and_then(|vectors| vectors.version()).map(|own| own.min(latest.position)),
            reranks: self.reranking.as_ref().is_some_and(|reranking| reranking.is_settled()),
            descriptions: if query.route && query.knowledge.len() > 1 { descriptions() } else { 0 },
            period: if self.asks_outside(&query.knowledge) { unix_now() / OUTSIDE_SECONDS } else { 0 },
        };
        (version, attachments, query)
    }
}

impl Results {
    fn failed() -> Self {
        Self { degraded: [Degraded::Retrieval].into(), ..Self::default() }
    }
}
