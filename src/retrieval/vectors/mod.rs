//! The vector side of a search: the embedding model, its index, and the work of keeping that index in step.

mod nearest;

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Instant,
};

use moka::future::Cache;
pub(super) use nearest::{Nearest, QueryVector};
use sha2::{Digest, Sha256};

use crate::{
    config::{self, Config},
    health::Breaker,
    index::{
        Change, EMBEDDING_SETTING, Store, StoreError, StoredPassage, VECTOR_FOLDER,
        vector::{Changes, Embedded, Point, Qdrant, QdrantSettings, VectorError, VectorIndex},
    },
    metrics::METRICS,
    models::{DEFAULT_EMBEDDING_MODEL, Embedder, ModelError, ModelSource, Purpose, load_embedder},
    text::hex,
    upstream::{Writer, WriterError},
};

const PASSAGES_PER_STEP: usize = 64;
const MAX_DESCRIPTIONS: u64 = 4096;

pub(crate) struct Vectors {
    store: Arc<Store>,
    source: ModelSource,
    settings: config::Embedding,
    qdrant: config::Qdrant,
    loaded: OnceLock<Arc<Loaded>>,
    load_failed: AtomicBool,
    position: AtomicU64,
    /// On a replica, where the vectors of passages come from.
    writer: Option<Arc<Writer>>,
    /// Whether the record is a replica's, whichever command has it open.
    is_copy: bool,
    descriptions: Cache<String, Arc<[f32]>>,
    pub model_breaker: Arc<Breaker>,
    pub index_breaker: Arc<Breaker>,
    /// Only reports whether passages get their vectors. Queries may pass while they do not.
    pub backlog_breaker: Arc<Breaker>,
}

struct Loaded {
    embedder: Arc<dyn Embedder>,
    index: Box<dyn VectorIndex>,
    /// Names the store and the model, so that vectors of two models never meet.
    space: String,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum VectorsError {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Index(#[from] VectorError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Writer(#[from] WriterError),
}

impl Vectors {
    /// `None` if the embedding model is `none`. Loads nothing yet.
    pub(crate) fn new(
        store: &Arc<Store>,
        config: &Config,
        writer: Option<Arc<Writer>>,
    ) -> Result<Option<Self>, StoreError> {
        let settings = &config.embedding;
        let model = settings.model.clone().or(store.record.setting(EMBEDDING_SETTING)?);
        let model = model.unwrap_or_else(|| DEFAULT_EMBEDDING_MODEL.into());
        let api_key = settings.api_key.as_ref().map(|key| key.expose().into());
        let is_copy = store.record.cursor()?.is_some();
        Ok((model != "none").then(|| Self {
            store: Arc::clone(store),
            source: ModelSource { model, url: settings.url.clone(), api_key },
            settings: settings.clone(),
            qdrant: config.qdrant.clone(),
            loaded: OnceLock::new(),
            load_failed: AtomicBool::new(false),
            position: AtomicU64::new(0),
            writer,
            is_copy,
            descriptions: Cache::new(MAX_DESCRIPTIONS),
            model_breaker: Breaker::new("embedding"),
            index_breaker: Breaker::new("vector"),
            backlog_breaker: Breaker::new("embedding backlog"),
        }))
    }

    /// Loads the model, downloading it on first use, and opens its index.
    pub(crate) async fn load(&self, http: &reqwest::Client) -> Result<(), VectorsError> {
        if self.loaded.get().is_none() {
            let loaded = self.open(http).await;
            self.load_failed.store(loaded.is_err(), Ordering::Release);
            let _ = self.loaded.set(Arc::new(loaded?));
        }
        Ok(())
    }

    /// Makes the loaded model the store's own, and drops the vectors of passages that are gone.
    pub(crate) async fn adopt(&self) -> Result<(), VectorsError> {
        let local = self.source.url.is_none().then(|| self.source.model.clone());
        let adopt = move |store: &Store| {
            if let Some(model) = local {
                let folder = std::fs::canonicalize(&model).ok().map(|folder| folder.display().to_string());
                store.record.set(EMBEDDING_SETTING, &folder.unwrap_or(model))?;
            }
            store.record.prune_vectors()
        };
        Ok(self.store.run(adopt).await?)
    }

    /// Embeds what is new in the record and brings the index up to date.
    /// `progress` gets the passages done and the total. One task at a time may call this.
    pub(crate) async fn follow(&self, progress: impl Fn(u64, u64)) -> Result<(), VectorsError> {
        self.replay(true, progress).await.inspect(|()| self.backlog_breaker.succeed())
    }

    /// Takes in the vectors that the record already has, as far as the first passage without one.
    pub(crate) async fn follow_stored(&self) -> Result<(), VectorsError> {
        self.replay(false, |_, _| ()).await
    }

    async fn replay(&self, embed: bool, progress: impl Fn(u64, u64)) -> Result<(), VectorsError> {
        let Some(loaded) = self.loaded.get() else { return Ok(()) };
        // The writer fills Qdrant for all. A replica only takes the vectors into its record, for the fusion.
        let reads_only = self.is_copy && self.qdrant.url.is_some();
        let mut position =
            if reads_only { self.position.load(Ordering::Acquire) } else { loaded.index.position().await? };
        if position > self.store.run(|store| store.record.head()).await? {
            // The record was restored from a backup.
            loaded.index.clear().await?;
            position = 0;
        }
        self.position.store(position, Ordering::Release);
        let (mut done, total) = (0, self.store.run(move |store| store.record.added_after(position)).await?);
        while let Some(change) =
            self.store.run(move |store| store.record.changes_after(position, PASSAGES_PER_STEP)).await?
        {
            progress(done, total);
            let Change { added, removed, position: reached } = change;
            done += added.len() as u64;
            let Some(add) = self.points(loaded, added, embed).await? else { break };
            if !reads_only {
                loaded.index.apply(Changes { add, remove: removed, position: reached }).await?;
            } else if loaded.index.position().await? < reached {
                break;
            }
            position = reached;
            self.position.store(position, Ordering::Release);
        }
        Ok(())
    }

    pub(crate) async fn persist(&self) -> Result<(), VectorsError> {
        match self.loaded.get() {
            Some(loaded) => Ok(loaded.index.persist().await?),
            None => Ok(()),
        }
    }

    /// How many passages the index has yet to take in, or `None` if the model is not loaded.
    pub(crate) async fn backlog(&self) -> Result<Option<u64>, VectorsError> {
        let Some(loaded) = self.loaded.get() else { return Ok(None) };
        let position = loaded.index.position().await?;
        Ok(Some(self.store.run(move |store| store.record.added_after(position)).await?))
    }

    /// The same as far as this process knows, which needs no call to the index.
    pub(crate) async fn known_backlog(&self) -> Result<u64, StoreError> {
        let position = self.position.load(Ordering::Acquire);
        self.store.run(move |store| store.record.added_after(position)).await
    }

    /// Names the store and the model, once that is loaded.
    pub(crate) fn space(&self) -> Option<&str> {
        self.loaded.get().map(|loaded| loaded.space.as_str())
    }

    /// Whether the index is working its way to `position` of the log, and has yet to reach it.
    pub(crate) fn is_behind(&self, position: u64) -> bool {
        self.loaded.get().is_some() && self.position.load(Ordering::Acquire) < position
    }

    /// Changes whenever a search might give another result.
    pub(super) fn version(&self) -> Option<u64> {
        let settled = self.loaded.get().is_some() || self.load_failed.load(Ordering::Acquire);
        settled.then(|| self.position.load(Ordering::Acquire))
    }

    async fn open(&self, http: &reqwest::Client) -> Result<Loaded, VectorsError> {
        let embedder = load_embedder(&self.source, &self.settings, http).await?;
        let space = format!("{}_{}", self.store.record.id(), hex(&Sha256::digest(embedder.id())[..6]));
        let dimensions = embedder.dimensions();
        let index: Box<dyn VectorIndex> = match self.qdrant.url.clone() {
            Some(url) => {
                let config::Qdrant { api_key, collection, timeout_ms, .. } = self.qdrant.clone();
                let api_key = api_key.map(|key| key.expose().into());
                let settings = QdrantSettings { url, api_key, collection, timeout: timeout_ms.duration() };
                Box::new(Qdrant::new(&settings, &space, dimensions)?)
            }
            None => {
                let space = space.clone();
                let open =
                    move |store: &Store| Ok(Embedded::open(&store.dir().join(VECTOR_FOLDER), &space, dimensions));
                Box::new(self.store.run(open).await??)
            }
        };
        Ok(Loaded { embedder, index, space })
    }

    /// The vectors of `passages`: from the record where it has them, else, if `embed` allows, from the model or the
    /// writer. `None` if they are not to be had yet.
    async fn points(
        &self,
        loaded: &Arc<Loaded>,
        passages: Vec<StoredPassage>,
        embed: bool,
    ) -> Result<Option<Vec<Point>>, VectorsError> {
        let model = Arc::clone(loaded);
        let look_up = move |store: &Store| {
            let vectors = store.record.vectors(&model.space, passages.iter().map(|passage| passage.hash))?;
            let texts = passages.iter().map(StoredPassage::indexed_text).enumerate();
            let missing = texts.filter(|(index, text)| vectors[*index].is_none() && model.embedder.reads(text));
            let missing: (Vec<usize>, Vec<_>) = missing.unzip();
            Ok((passages, vectors, missing))
        };
        let (passages, mut vectors, (missing, texts)) = self.store.run(look_up).await?;
        if !texts.is_empty() {
            let made = match &self.writer {
                _ if !embed => None,
                Some(writer) => {
                    writer.vectors(&loaded.space, missing.iter().map(|&at| passages[at].hash).collect()).await?
                }
                None => {
                    let started = Instant::now();
                    let made = loaded.embedder.embed(texts, Purpose::Passage).await;
                    let made = made.inspect_err(|error| self.backlog_breaker.fail(error.to_string()))?;
                    METRICS.embedding_batch.observe(started.elapsed().as_secs_f64());
                    Some(made)
                }
            };
            let Some(made) = made else { return Ok(None) };
            let mut fresh = Vec::new();
            for (index, vector) in missing.into_iter().zip(made) {
                fresh.push((passages[index].hash, vector.clone()));
                vectors[index] = Some(vector);
            }
            let space = loaded.space.clone();
            self.store.run(move |store| store.record.add_vectors(&space, &fresh)).await?;
        }
        let point = |(StoredPassage { id, document, knowledge, .. }, vector): (_, Option<_>)| {
            Some(Point { passage: id, document, knowledge, vector: vector? })
        };
        Ok(Some(passages.into_iter().zip(vectors).filter_map(point).collect()))
    }

    #[cfg(test)]
    pub(super) async fn indexed_passages(&self) -> Vec<u64> {
        self.loaded.get().unwrap().index.passages().await.unwrap()
    }
}
