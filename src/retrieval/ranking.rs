//! Ranks passages for one query: route → BM25, vectors and outside sources in parallel → fusion → rerank.

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::future::{BoxFuture, Shared, join_all};

use super::{
    Query, Retriever,
    fusion::{self, Candidate, SPARE_CANDIDATES, Scorer},
    relevance::Weights,
    vectors::QueryVector,
};
use crate::{
    index::{
        Language, Store, StoreError,
        analysis::{QueryTerm, query_terms},
        vector::Scope,
    },
    metrics::Stage,
    report::Degraded,
};

const MAX_QUERY_TERMS: usize = 128;
/// How many passages each index contributes, at least.
const CANDIDATES: usize = 50;
/// A search goes deeper by the number of passages that it must pass over, up to this.
const MAX_PASSED_OVER: u64 = 128;
/// Other servers are asked for no more than this, unless the caller has named a number.
const MAX_OUTSIDE_RECORDS: usize = 8;

/// Computed once, by whichever stage needs it first.
pub(super) type SharedVector<'a> = Shared<BoxFuture<'a, Result<Option<QueryVector>, Degraded>>>;

pub(super) struct Ranking {
    pub candidates: Vec<Candidate>,
    pub scorer: Arc<Scorer>,
    /// The knowledge bases and outside sources that were searched.
    pub searched: Vec<String>,
    pub degraded: BTreeSet<Degraded>,
}

/// What the stages of one ranking have in common.
pub(super) struct Ranker<'a> {
    pub retriever: &'a Retriever,
    pub query: &'a Query,
    pub terms: Vec<QueryTerm>,
    pub vector: SharedVector<'a>,
    text: &'a str,
    languages: &'a [Language],
    deadline: Instant,
}

impl<'a> Ranker<'a> {
    /// `text` is one of `query`'s, and `languages` are those of the documents.
    pub(super) fn new(
        retriever: &'a Retriever,
        query: &'a Query,
        text: &'a str,
        languages: &'a [Language],
        vector: SharedVector<'a>,
        deadline: Instant,
    ) -> Self {
        let terms = query_terms(text, languages, MAX_QUERY_TERMS);
        Self { retriever, query, terms, vector, text, languages, deadline }
    }

    pub(super) fn time_left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// Outside sources and the reranker are slow or paid for, so only the main query goes to them.
    pub(super) async fn rank(self, is_main: bool) -> Result<Ranking, StoreError> {
        let Self { query, retriever, .. } = self;
        let routes = query.route && query.knowledge.len() > 1;
        let searched = if routes { self.route().await? } else { query.knowledge.clone() };
        let first = self.gather(searched, is_main).await?;
        let is_relevant = |candidate: &Candidate| candidate.relevance >= retriever.settings.gate();
        if first.searched.len() == query.knowledge.len() || first.candidates.iter().any(is_relevant) {
            return Ok(first);
        }
        // An outside source that has just been asked would only say the same.
        let mut rest = query.knowledge.clone();
        rest.retain(|name| !(first.searched.contains(name) && retriever.outside.contains_key(name)));
        let second = self.gather(rest, is_main).await?;
        Ok(Ranking { searched: query.knowledge.clone(), degraded: &first.degraded | &second.degraded, ..second })
    }

    async fn gather(&self, mut knowledge: Vec<String>, is_main: bool) -> Result<Ranking, StoreError> {
        let Self { retriever, query, text, .. } = *self;
        let passed_over = query.known().iter().map(|ids| ids.end - ids.start).sum::<u64>().min(MAX_PASSED_OVER);
        let (settings, limit) = (retriever.settings, query.lookup.limit + passed_over as usize);
        knowledge.retain(|name| is_main || !retriever.outside.contains_key(name));
        let stored = knowledge.iter().filter(|name| !retriever.outside.contains_key(*name)).cloned().collect();
        let scope = Scope { knowledge: stored, documents: query.documents.clone() };
        // The indexes are quicker without a set that leaves nothing out.
        // What was added since is dropped after the fusion.
        let indexed = Scope { documents: scope.documents.clone().filter(|set| !set.is_whole()), ..scope.clone() };
        let depth = CANDIDATES.max(limit * 2);

        let by_keyword = {
            let (terms, scope) = (self.terms.clone(), indexed.clone());
            retriever.store.search(move |store| {
                let _stage = Stage::start("keyword");
                store.keyword.search(&terms, &scope, depth)
            })
        };
        let by_vector = async {
            let Some(vectors) = retriever.vectors.as_ref().filter(|_| !scope.knowledge.is_empty()) else {
                return Ok(None);
            };
            let Some(vector) = self.vector.clone().await? else { return Ok(None) };
            vectors.nearest(vector, indexed.clone(), depth, self.time_left()).await.map(Some)
        };
        let servers = knowledge.iter().filter(|_| !query.is_filtered).filter_map(|name| retriever.outside.get(name));
        let wanted = limit.min(MAX_OUTSIDE_RECORDS).max(if query.tokens().is_some() { 0 } else { query.lookup.limit });
        let elsewhere = join_all(servers.map(|server| server.search(text, wanted, self.time_left())));
        let (matches, nearest, elsewhere) = tokio::join!(by_keyword, by_vector, elsewhere);
        let mut degraded = BTreeSet::from_iter(nearest.as_ref().err().copied());
        degraded.extend(elsewhere.iter().any(Option::is_none).then_some(Degraded::Source));

        let matches = matches?;
        let context = query_terms(&query.lookup.context, self.languages, MAX_QUERY_TERMS);
        let weights = Weights::new(self.terms.clone(), &matches.counts, context, self.languages);
        let scorer = Arc::new(Scorer { weights, nearest: nearest.unwrap_or_default() });
        let fuse = {
            let scorer = Arc::clone(&scorer);
            move |store: &Store| {
                let _stage = Stage::start("fusion");
                let mut candidates =
                    fusion::fuse(&store.record, &settings, &scorer, &matches, limit + SPARE_CANDIDATES)?;
                // A replica's old copy and a restored writer's Qdrant can mean different passages by one id.
                candidates.retain(|Candidate { stored, .. }| scope.holds(&stored.knowledge, stored.document));
                fusion::merge_outside(&mut candidates, elsewhere.into_iter().flatten(), &scorer.weights);
                Ok(candidates)
            }
        };
        let mut candidates = retriever.store.search(fuse).await?;
        if let Some(reranking) = retriever.reranking.as_ref().filter(|_| is_main) {
            let _stage = Stage::start("rerank");
            degraded.extend(reranking.apply(text, &mut candidates).await.err());
        }
        Ok(Ranking { candidates, scorer, searched: knowledge, degraded })
    }
}
