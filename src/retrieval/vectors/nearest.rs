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
    report::Degraded,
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
    /// One call for all the texts. Each gets `None` while the model is loading, or if it cannot read the language.
    pub(in crate::retrieval) async fn embed_queries(
        &self,
        texts: &[String],
        time: Duration,
    ) -> Result<Vec<Option<QueryVector>>, Degraded> {
        let nothing = || Ok(vec![None; texts.len()]);
        let Some(loaded) = self.loaded.get() else {
            return if self.load_failed.load(Ordering::Acquire) { Err(Degraded::Vector) } else { nothing() };
        };
        let readable: Vec<_> = texts.iter().filter(|text| loaded.embedder.reads(text)).cloned().collect();
        if readable.is_empty() {
            return nothing();
        }
        let _stage = Stage::start("embed");
        let embedding = self.model_breaker.call(time, loaded.embedder.embed(readable, Purpose::Query));
        let mut vectors = embedding.await.ok_or(Degraded::Vector)?.into_iter();
        let vector_of = |text: &String| {
            let vector = loaded.embedder.reads(text).then(|| vectors.next())??;
            Some(QueryVector { vector: vector.into(), loaded: Arc::clone(loaded) })
        };
        Ok(texts.iter().map(vector_of).collect())
    }

    /// For each text, its likeness to each text before it, on the scale that all models share. `None` without a model.
    pub(crate) async fn likenesses(&self, texts: &[String], time: Duration) -> Option<Vec<Vec<f32>>> {
        let vectors = self.embed_queries(texts, time).await.ok()?;
        let likeness =
            |a: &Option<QueryVector>, b: &Option<QueryVector>| Some(a.as_ref()?.similarity(&b.as_ref()?.vector));
        let row = |at: usize| vectors[..at].iter().map(|other| likeness(&vectors[at], other).unwrap_or(0.0)).collect();
        Some((0..vectors.len()).map(row).collect())
    }

    /// Whether the embedding model has this lower-case word in its vocabulary.
    pub(in crate::retrieval) fn knows(&self, word: &str) -> bool {
        self.loaded.get().is_some_and(|loaded| loaded.embedder.knows(word))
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
        let embedding = async {
            let embedding = query.loaded.embedder.embed(vec![text.into()], Purpose::Query);
            Some(self.model_breaker.call(time, embedding).await?.pop()?.into())
        };
        Some(query.similarity(&self.descriptions.optionally_get_with_by_ref(text, embedding).await?))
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
        let vectors = index.vectors_at_hand(&others).map_or_else(|| record.vectors.of(space, &others), Ok)?;
        let mut computed = vectors.into_iter().map(|vector| Some(self.query.similarity(&vector?)));
        let similarity =
            |id| found(id).map_or_else(|| computed.next().flatten(), |cosine| Some(embedder.relevance(cosine)));
        Ok(passages.iter().map(similarity).collect())
    }
}
