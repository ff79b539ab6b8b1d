//! Puts the store, the models and the search together from the settings, and keeps them in step.

use std::{
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Context;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    config::Config,
    index::{Record, Store, StoreError},
    ingest::{self, Report, Watcher},
    meter::Meter,
    retrieval::{Reranking, Retriever, Vectors},
    upstream::http_client,
};

/// How often the log is checked for what other processes wrote.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(250);
const MAX_BACK_OFF: Duration = Duration::from_secs(5);
const LOAD_RETRY: Duration = Duration::from_secs(10);
/// An upload is reported as completed once it has its vectors, or after this long.
const UPLOAD_VECTOR_WAIT: Duration = Duration::from_secs(10);
const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(crate) struct Engine {
    pub retriever: Arc<Retriever>,
    pub http: reqwest::Client,
    /// Set once the configured documents can be found by keyword.
    ready: Arc<AtomicBool>,
}

impl Engine {
    /// Opens the store. Models are loaded later, so keyword search need not wait for a download.
    pub(crate) async fn open(config: &Config) -> anyhow::Result<Self> {
        let dir = config.data_dir.clone();
        let store = tokio::task::spawn_blocking(move || Store::open(&dir)).await?;
        let store = Arc::new(store.with_context(|| format!("cannot open the store in {}", config.data_dir.display()))?);
        let vectors = Vectors::new(&store, config)?.map(Arc::new);
        let reranking = Reranking::new(&config.rerank).map(Arc::new);
        Ok(Self {
            retriever: Arc::new(Retriever::new(store, vectors, reranking, config.search)),
            http: http_client().build().context("cannot set up TLS")?,
            ready: Arc::default(),
        })
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.retriever.store
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Acquire)
    }

    /// Syncs a file or folder once. It can be found by keyword when this returns.
    pub(crate) async fn ingest(&self, knowledge: &str, path: &Path) -> Result<Report, StoreError> {
        let (knowledge, path) = (knowledge.to_owned(), path.to_owned());
        let sync = move |store: &Store| {
            let meter = Meter::new("reading", "files");
            ingest::sync(store, &knowledge, &path, &|done, total, documents| {
                meter.note(format!("({documents} documents stored)"));
                meter.set(done as u64, total as u64);
            })
        };
        self.store().run(sync).await
    }

    /// Changes the record. Keyword search shows the change when this returns.
    pub(crate) async fn change<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Record) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.store().run(|store| work(&store.record).and_then(|done| store.refresh().map(|()| done))).await
    }

    /// Loads the embedding model and embeds everything that has no vector yet.
    pub(crate) async fn catch_up(&self) -> anyhow::Result<()> {
        self.store().run(Store::refresh).await?;
        if let Some(vectors) = &self.retriever.vectors {
            vectors.load(&self.http).await?;
            vectors.adopt().await?;
            embed(vectors).await?;
            vectors.persist().await?;
        }
        Ok(())
    }

    /// Watches the configured folders and follows the log until `stop`.
    pub(crate) async fn maintain(self, config: Arc<Config>, stop: CancellationToken) {
        self.watch(&config, stop.clone());
        stop.run_until_cancelled(async {
            tokio::join!(self.follow_keywords(), self.follow_vectors(), self.follow_uploads(), self.load_reranker())
        })
        .await;
        if let Some(vectors) = &self.retriever.vectors {
            save(vectors).await;
        }
    }

    /// On a thread that shutdown does not wait for: a sync can be cut anywhere without harm.
    fn watch(&self, config: &Config, stop: CancellationToken) {
        let paths =
            config.knowledge.iter().flat_map(|(name, base)| base.paths.iter().map(|path| (name.clone(), path.clone())));
        let (store, ready, paths) = (Arc::clone(self.store()), Arc::clone(&self.ready), paths.collect());
        std::thread::spawn(move || {
            let mut watcher = Watcher::new(store, paths);
            while !stop.is_cancelled() {
                match watcher.sync() {
                    Ok(()) => ready.store(true, Ordering::Release),
                    Err(error) => tracing::error!(%error, "cannot sync the documents"),
                }
                watcher.wait();
            }
        });
    }

    async fn follow_keywords(&self) {
        loop {
            if let Err(error) = self.store().run(Store::refresh).await {
                tracing::error!(%error, "cannot update the keyword index");
                sleep(MAX_BACK_OFF).await;
            }
            sleep(FOLLOW_INTERVAL).await;
        }
    }

    async fn follow_uploads(&self) {
        loop {
            match self.read_uploads().await {
                Ok(0) => sleep(FOLLOW_INTERVAL).await,
                Ok(_) => {}
                Err(error) => {
                    tracing::error!(%error, "cannot store the uploaded files");
                    sleep(MAX_BACK_OFF).await;
                }
            }
        }
    }

    /// Returns how many files it settled.
    async fn read_uploads(&self) -> Result<usize, StoreError> {
        let is_behind = |position| self.retriever.vectors.as_ref().is_some_and(|vectors| vectors.is_behind(position));
        // Waiting behind a backlog would only keep the next files from keyword search.
        let backlog = is_behind(self.store().keyword.position());
        let outcomes = self.store().run(ingest::read_waiting).await?;
        if outcomes.is_empty() {
            return Ok(0);
        }
        let (position, deadline) = (self.store().keyword.position(), Instant::now() + UPLOAD_VECTOR_WAIT);
        while !backlog && is_behind(position) && Instant::now() < deadline {
            sleep(FOLLOW_INTERVAL / 5).await;
        }
        self.store().run(move |store| store.record.settle_attachments(&outcomes).map(|()| outcomes.len())).await
    }

    async fn follow_vectors(&self) {
        let Some(vectors) = &self.retriever.vectors else { return };
        while let Err(error) = vectors.load(&self.http).await {
            tracing::error!(%error, "no embedding model; searching by keyword only");
            sleep(LOAD_RETRY).await;
        }
        if let Err(error) = vectors.adopt().await {
            tracing::warn!(%error, "cannot drop unused vectors");
        }
        let (mut pause, mut saved) = (FOLLOW_INTERVAL, Instant::now());
        loop {
            pause = match embed(vectors).await {
                Ok(()) => FOLLOW_INTERVAL,
                Err(error) => {
                    if pause == FOLLOW_INTERVAL {
                        tracing::warn!(%error, "the vector index is falling behind; it will catch up");
                    }
                    MAX_BACK_OFF.min(pause * 2)
                }
            };
            if saved.elapsed() >= SNAPSHOT_INTERVAL {
                save(vectors).await;
                saved = Instant::now();
            }
            sleep(pause).await;
        }
    }

    async fn load_reranker(&self) {
        let Some(reranking) = &self.retriever.reranking else { return };
        while let Err(error) = reranking.load(&self.http).await {
            tracing::error!(%error, "no reranker; searching without one");
            sleep(LOAD_RETRY).await;
        }
    }
}

async fn embed(vectors: &Vectors) -> anyhow::Result<()> {
    let meter = Meter::new("embedding", "passages");
    Ok(vectors.follow(|done, total| meter.set(done, total)).await?)
}

async fn save(vectors: &Vectors) {
    if let Err(error) = vectors.persist().await {
        tracing::warn!(%error, "cannot save the vector index; it will be rebuilt from the record");
    }
}
