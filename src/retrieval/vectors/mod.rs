//! The vector side of a search: the embedding model, its index, and the work of keeping that index in step.

mod follow;
mod nearest;

use std::sync::{
    Arc, OnceLock,
    atomic::{AtomicBool, AtomicU64, Ordering},
};

use moka::future::Cache;
pub(super) use nearest::{Nearest, QueryVector};
use sha2::{Digest, Sha256};

use crate::{
    breaker::Breaker,
    cluster::replica::{Writer, WriterError},
    config::{self, Config},
    index::{
        EMBEDDING_SETTING, Store, StoreError, VECTOR_FOLDER,
        vector::{Embedded, Qdrant, QdrantSettings, VectorError, VectorIndex},
    },
    models::{DEFAULT_EMBEDDING_MODEL, Embedder, ModelError, ModelLocation, load_embedder},
    text::hex,
};

const MAX_DESCRIPTIONS: u64 = 4096;

pub(crate) struct Vectors {
    store: Arc<Store>,
    location: ModelLocation,
    settings: config::Embedding,
    qdrant: config::Qdrant,
    loaded: OnceLock<Arc<Loaded>>,
    load_failed: AtomicBool,
    position: AtomicU64,
    /// The log position up to which this instance has embedded while another writes to Qdrant.
    helped: AtomicU64,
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
        let model = settings.model.clone().or(store.record.settings.get(EMBEDDING_SETTING)?);
        let model = model.unwrap_or_else(|| DEFAULT_EMBEDDING_MODEL.into());
        let api_key = settings.api_key.as_ref().map(|key| key.expose().into());
        let is_copy = store.record.is_replica()?;
        Ok((model != "none").then(|| Self {
            store: Arc::clone(store),
            location: ModelLocation { model, url: settings.url.clone(), api_key },
            settings: settings.clone(),
            qdrant: config.qdrant.clone(),
            loaded: OnceLock::new(),
            load_failed: AtomicBool::new(false),
            position: AtomicU64::new(0),
            helped: AtomicU64::new(0),
            writer,
            is_copy,
            descriptions: Cache::new(MAX_DESCRIPTIONS),
            model_breaker: Breaker::new("embedding"),
            index_breaker: Breaker::new("vector"),
            backlog_breaker: Breaker::new("embedding backlog"),
        }))
    }

    /// How many tokens of a passage the model reads, if that is known before it is loaded.
    pub(crate) fn passage_tokens(&self) -> Option<usize> {
        self.settings.max_tokens.or_else(|| crate::models::passage_tokens(&self.location))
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

    /// Notes the loaded model in the record, as the default for later runs.
    pub(crate) async fn adopt(&self) -> Result<(), VectorsError> {
        let local = self.location.url.is_none().then(|| self.location.model.clone());
        let adopt = move |store: &Store| {
            if let Some(model) = local {
                let folder = std::fs::canonicalize(&model).ok().map(|folder| folder.display().to_string());
                store.record.settings.set(EMBEDDING_SETTING, &folder.unwrap_or(model))?;
            }
            Ok(())
        };
        Ok(self.store.run(adopt).await?)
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
        Ok(Some(self.store.run(move |store| store.record.log.added_after(position)).await?))
    }

    /// The same as far as this process knows, which needs no call to the index.
    pub(crate) async fn known_backlog(&self) -> Result<u64, StoreError> {
        let position = self.position.load(Ordering::Acquire);
        self.store.run(move |store| store.record.log.added_after(position)).await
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
    pub(crate) fn version(&self) -> Option<u64> {
        let settled = self.loaded.get().is_some() || self.load_failed.load(Ordering::Acquire);
        settled.then(|| self.position.load(Ordering::Acquire))
    }

    async fn open(&self, http: &reqwest::Client) -> Result<Loaded, VectorsError> {
        let embedder = load_embedder(&self.location, &self.settings, http).await?;
        let space = format!("{}_{}", self.store.record.id(), hex(&Sha256::digest(embedder.id())[..6]));
        let dimensions = embedder.dimensions();
        let index: Box<dyn VectorIndex> = match self.qdrant.url.clone() {
            Some(url) => {
                let config::Qdrant { api_key, collection, timeout_ms, shards, replicas, .. } = self.qdrant.clone();
                let api_key = api_key.map(|key| key.expose().into());
                let settings =
                    QdrantSettings { url, api_key, collection, timeout: timeout_ms.duration(), shards, replicas };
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

    #[cfg(test)]
    pub(super) async fn indexed_passages(&self) -> Vec<u64> {
        self.loaded.get().unwrap().index.passages().await.unwrap()
    }
}
