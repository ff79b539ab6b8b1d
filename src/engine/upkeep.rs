//! The background work of a running proxy.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::Engine;
use crate::{
    config::Config,
    health::lock,
    index::{Store, StoreError},
    ingest::{self, Watcher},
    meter::Meter,
    retrieval::Vectors,
};

/// How often the log is checked for what other processes wrote.
pub(super) const FOLLOW_INTERVAL: Duration = Duration::from_millis(250);
const MAX_BACK_OFF: Duration = Duration::from_secs(5);
const LOAD_RETRY: Duration = Duration::from_secs(10);
/// An upload is reported as completed once it has its vectors, or after this long.
const UPLOAD_VECTOR_WAIT: Duration = Duration::from_secs(10);
const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(60);
const HITS_INTERVAL: Duration = Duration::from_secs(2);

impl Engine {
    /// Watches the configured folders and follows the log until `stop`.
    pub(crate) async fn maintain(self, config: Arc<Config>, stop: CancellationToken) {
        let take_in = async {
            match &self.replica {
                Some(replica) => self.follow_writer(replica).await,
                None => {
                    self.watch(&config, stop.clone());
                    self.follow_uploads().await;
                }
            }
        };
        let indexes = async { tokio::join!(self.follow_keywords(), self.follow_vectors()) };
        let models = async { tokio::join!(self.load_reranker(), self.load_verifier()) };
        let all = async { tokio::join!(take_in, indexes, models, self.keep_hits(), self.share_health()) };
        stop.run_until_cancelled(all).await;
        // A writer that hangs must not hold up the end.
        let _ = tokio::time::timeout(HITS_INTERVAL, self.save_hits()).await;
        if let Some(vectors) = &self.retriever.vectors {
            save(vectors).await;
        }
    }

    /// On a thread that shutdown does not wait for: a sync can be cut anywhere without harm.
    fn watch(&self, config: &Config, stop: CancellationToken) {
        let paths = config
            .knowledge
            .iter()
            .flat_map(|(name, base)| base.paths.iter().map(|path| (name.clone(), path.clone(), base.exclude.clone())));
        let (engine, paths) = (self.clone(), paths.collect());
        std::thread::spawn(move || {
            let mut watcher = Watcher::new(Arc::clone(engine.store()), paths);
            while !stop.is_cancelled() {
                let outcome = watcher.sync();
                *lock(&engine.problems) = watcher.problems();
                match outcome {
                    Ok(()) => engine.ready.store(true, Ordering::Release),
                    Err(error) => tracing::error!(%error, "cannot sync the documents"),
                }
                watcher.wait();
            }
        });
    }

    async fn share_health(&self) {
        if let Some(sharing) = &self.sharing {
            sharing.share_health(&self.breakers()).await;
        }
    }

    async fn keep_hits(&self) {
        loop {
            self.save_hits().await;
            sleep(HITS_INTERVAL).await;
        }
    }

    /// Replicas keep nothing for good, so theirs go to the writer.
    async fn save_hits(&self) {
        let saving = self.feedback.save(async |new| match &self.replica {
            Some(replica) => anyhow::Ok(replica.writer.add_hits(new).await?),
            None => Ok(self.store().run(move |store| store.record.add_hits(&new)).await?),
        });
        if let Err(error) = saving.await {
            tracing::debug!(%error, "the hit rates are not saved yet");
        }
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

    async fn load_verifier(&self) {
        let Some(verifier) = &self.verifier else { return };
        while let Err(error) = verifier.load(&self.http).await {
            tracing::error!(%error, "no verifier; checking sentences by the rules alone");
            sleep(LOAD_RETRY).await;
        }
    }
}

pub(super) async fn embed(vectors: &Vectors) -> anyhow::Result<()> {
    let meter = Meter::new("embedding", "passages");
    Ok(vectors.follow(|done, total| meter.set(done, total)).await?)
}

async fn save(vectors: &Vectors) {
    if let Err(error) = vectors.persist().await {
        tracing::warn!(%error, "cannot save the vector index; it will be rebuilt from the record");
    }
}
