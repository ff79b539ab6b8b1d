//! Embeds a query, and finds what is near it.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use super::{Loaded, Vectors};
use crate::{
    index::{
        Record, StoreError,
        vector::{Neighbour, Scope},
    },
    metrics::Stage,
    models::Purpose,
    wire::Degraded,
};

#[derive(Clone)]
pub(in crate::retrieval) struct QueryVector {
    vector: Arc<[f32]>,
    loaded: Arc<Loaded>,
}

/// The result of a vector search.
pub(in crate::retrieval) struct Nearest {
    pub neighbours: Vec<Neighbour>,
    query: QueryVector,
}

impl Vectors {
    /// `None` while the model is loading, and for a query in a language that it cannot read.
    pub(in crate::retrieval) async fn embed_query(
        &self,
        text: &str,
        time: Duration,
    ) -> Result<Option<QueryVector>, Degraded> {
        let Some(loaded) = self.loaded.get() else {
            return if self.load_failed.load(Ordering::Acquire) { Err(Degraded::Vector) } else { Ok(None) };
        };
        if !loaded.embedder.reads(text) {
            return Ok(None);
        }
        let _stage = Stage::start("embed");
        let vector = self.embed_now(loaded, text, time).await.ok_or(Degraded::Vector)?;
        Ok(Some(QueryVector { vector, loaded: Arc::clone(loaded) }))
    }

    pub(in crate::retrieval) async fn nearest(
        &self,
        query: QueryVector,
        scope: Scope,
        limit: usize,
        time: Duration,
    ) -> Result<Nearest, Degraded> {
        let _stage = Stage::start("vector");
        let search = query.loaded.index.search(query.vector.to_vec(), scope, limit);
        let neighbours = self.index_breaker.call(time, search).await.ok_or(Degraded::Vector)?;
        Ok(Nearest { neighbours, query })
    }

    /// The query's similarity to a knowledge base's description, whose vector is kept.
    pub(in crate::retrieval) async fn similarity(
        &self,
        query: &QueryVector,
        text: &str,
        time: Duration,
    ) -> Option<f32> {
        let embedding = self.embed_now(&query.loaded, text, time);
        Some(query.similarity(&self.descriptions.optionally_get_with_by_ref(text, embedding).await?))
    }

    async fn embed_now(&self, loaded: &Loaded, text: &str, time: Duration) -> Option<Arc<[f32]>> {
        let embedding = loaded.embedder.embed(vec![text.into()], Purpose::Query);
        Some(self.model_breaker.call(time, embedding).await?.pop()?.into())
    }
}

impl QueryVector {
    /// The cosine, on the scale that all models share.
    fn similarity(&self, other: &[f32]) -> f32 {
        self.loaded.embedder.relevance(other.iter().zip(self.vector.iter()).map(|(a, b)| a * b).sum())
    }
}

impl Nearest {
    /// Each passage's cosine with the query, on the scale that all models share. Blocks.
    pub(in crate::retrieval) fn similarities(
        &self,
        record: &Record,
        passages: &[u64],
    ) -> Result<Vec<Option<f32>>, StoreError> {
        let Loaded { embedder, index, space } = &*self.query.loaded;
        let found = |id: &u64| {
            self.neighbours.iter().find(|neighbour| neighbour.passage == *id).map(|neighbour| neighbour.cosine)
        };
        let others: Vec<_> = passages.iter().filter(|id| found(id).is_none()).copied().collect();
        let vectors = index.vectors_at_hand(&others).map_or_else(|| record.vectors_of(space, &others), Ok)?;
        let mut computed = vectors.into_iter().map(|vector| Some(self.query.similarity(&vector?)));
        let similarity =
            |id| found(id).map_or_else(|| computed.next().flatten(), |cosine| Some(embedder.relevance(cosine)));
        Ok(passages.iter().map(similarity).collect())
    }
}
