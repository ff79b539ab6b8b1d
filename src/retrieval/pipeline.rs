//! One search: route → BM25, vectors and outside sources in parallel → fusion → rerank → gate → mentions → widening.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared, join_all},
};

use super::{
    Query, Results, Retriever,
    fusion::{self, Candidate},
    mentions,
    relevance::Weights,
    vectors::QueryVector,
    widen,
};
use crate::{
    index::{Store, StoreError, analysis::query_terms, vector::Scope},
    metrics::Stage,
    wire::{Considered, Degraded, Source},
};

const MAX_QUERY_TERMS: usize = 128;
/// How many passages each index contributes, at least.
const CANDIDATES: usize = 50;
/// How many fused candidates go on to the later stages, beyond the number asked for.
const SPARE_CANDIDATES: usize = 16;

/// What the stages of one search have in common.
pub(super) struct Run<'a> {
    pub retriever: &'a Retriever,
    pub query: &'a Query,
    pub terms: Vec<String>,
    /// Computed once, by whichever stage needs it first.
    pub vector: Shared<BoxFuture<'a, Result<Option<QueryVector>, Degraded>>>,
    /// For all calls to other servers together, so that the local result is not lost with theirs.
    deadline: Instant,
    degraded: BTreeSet<Degraded>,
}

impl Retriever {
    pub(super) async fn run(&self, query: &Query) -> Result<Results, StoreError> {
        let vector = async {
            match &self.vectors {
                // Half the time, so that a stalled embedder still leaves a keyword result.
                Some(vectors) => vectors.embed_query(&query.text, self.settings.timeout_ms.duration() / 2).await,
                None => Ok(None),
            }
        };
        let terms = query_terms(&query.text, MAX_QUERY_TERMS);
        let deadline = Instant::now() + self.settings.timeout_ms.duration() * 3 / 4;
        Run { deadline, retriever: self, query, terms, vector: vector.boxed().shared(), degraded: BTreeSet::new() }
            .finish()
            .await
    }
}

impl Run<'_> {
    pub(super) fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    async fn finish(mut self) -> Result<Results, StoreError> {
        let (query, settings) = (self.query, self.retriever.settings);
        let mut searched =
            if query.route && query.knowledge.len() > 1 { self.route().await? } else { query.knowledge.clone() };
        let (mut candidates, mut weights) = self.gather(&searched).await?;
        let is_relevant = |candidate: &Candidate| candidate.relevance >= settings.min_relevance;
        if searched.len() < query.knowledge.len() && !candidates.iter().any(is_relevant) {
            // An outside source that has just been asked would only say the same.
            let mut rest = query.knowledge.clone();
            rest.retain(|name| !(searched.contains(name) && self.retriever.outside.contains_key(name)));
            (candidates, weights) = self.gather(&rest).await?;
            searched.clone_from(&query.knowledge);
        }

        let gate = query.min_relevance.map_or(settings.min_relevance, |thousandths| f32::from(thousandths) / 1000.0);
        let (documents, limit, budget) = (query.documents.clone(), query.limit, query.passage_tokens);
        let choose = move |store: &Store| {
            let (mut candidates, refused): (Vec<_>, Vec<_>) =
                candidates.into_iter().partition(|candidate| candidate.relevance >= gate);
            if settings.follow_mentions {
                let _stage = Stage::start("mentions");
                mentions::follow(&store.record, &mut candidates, &weights, documents.as_deref())?;
            }
            let _stage = Stage::start("widen");
            let sources = widen::into_sources(&store.record, &candidates, &weights, limit, budget)?;
            let considered = candidates.into_iter().chain(refused).take(limit + SPARE_CANDIDATES);
            let considered = considered.map(|candidate| describe(candidate, &sources)).collect();
            Ok((sources, considered))
        };
        let (sources, candidates) = self.retriever.store.run(choose).await?;
        let ids = sources.iter().map(|source| (source.passage, source.covers.clone())).collect();
        Ok(Results { sources, ids, searched, candidates, degraded: self.degraded })
    }

    /// The ranked candidates of these knowledge bases and sources.
    async fn gather(&mut self, knowledge: &[String]) -> Result<(Vec<Candidate>, Arc<Weights>), StoreError> {
        let Self { retriever, query, .. } = *self;
        let settings = retriever.settings;
        let stored = knowledge.iter().filter(|name| !retriever.outside.contains_key(*name)).cloned().collect();
        let scope = Scope { knowledge: stored, documents: query.documents.clone() };
        let depth = CANDIDATES.max(query.limit * 2);

        let by_keyword = {
            let (terms, scope) = (self.terms.clone(), scope.clone());
            retriever.store.run(move |store| {
                let _stage = Stage::start("keyword");
                store.keyword.search(&terms, &scope, depth)
            })
        };
        let by_vector = async {
            let Some(vectors) = retriever.vectors.as_ref().filter(|_| !scope.knowledge.is_empty()) else {
                return Ok(None);
            };
            let Some(vector) = self.vector.clone().await? else { return Ok(None) };
            vectors.nearest(vector, scope.clone(), depth, self.time_left()).await.map(Some)
        };
        // A filter on documents cannot be put to another server.
        let sources =
            knowledge.iter().filter(|_| query.documents.is_none()).filter_map(|name| retriever.outside.get(name));
        let elsewhere = join_all(sources.map(|source| source.search(&query.text, query.limit, self.time_left())));
        let (matches, nearest, elsewhere) = tokio::join!(by_keyword, by_vector, elsewhere);
        self.degraded.extend(nearest.as_ref().err());
        self.degraded.extend(elsewhere.iter().any(Option::is_none).then_some(Degraded::Source));

        let (matches, nearest) = (matches?, nearest.unwrap_or_default());
        let context = query_terms(&query.context, MAX_QUERY_TERMS);
        let weights = Arc::new(Weights::new(self.terms.clone(), &matches.counts, context));
        let fuse = {
            let (weights, keep) = (Arc::clone(&weights), query.limit + SPARE_CANDIDATES);
            move |store: &Store| {
                let _stage = Stage::start("fusion");
                let mut candidates = fusion::fuse(&store.record, &settings, &weights, &matches, nearest, keep)?;
                // A replica's old copy and a restored writer's Qdrant can mean different passages by one id.
                candidates.retain(|Candidate { stored, .. }| scope.holds(&stored.knowledge, stored.document));
                fusion::merge_outside(&mut candidates, elsewhere.into_iter().flatten(), &weights);
                Ok(candidates)
            }
        };
        let mut candidates = retriever.store.run(fuse).await?;
        if let Some(reranking) = &retriever.reranking {
            let _stage = Stage::start("rerank");
            self.degraded.extend(reranking.apply(&query.text, &mut candidates).await.err());
        }
        Ok((candidates, weights))
    }
}

fn describe(Candidate { stored, rank, relevance, signals }: Candidate, sources: &[Source]) -> Considered {
    let chosen = sources.iter().any(|source| source.covers.contains(&stored.id));
    Considered {
        knowledge: stored.knowledge,
        document: stored.name,
        title: stored.title,
        signals,
        fused: rank,
        relevance,
        chosen,
    }
}
