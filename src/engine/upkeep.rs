//! The background work of a running proxy.

use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{Engine, embed};
use crate::{
    clock::unix_now,
    config::{Config, Knowledge},
    index::{POLL_INTERVAL, Store, StoreError},
    ingest::{self, Job, Uploads, Watcher},
    progress_bar::ProgressBar,
    retrieval::Vectors,
};

const MAX_BACK_OFF: Duration = Duration::from_secs(5);
const LOAD_RETRY: Duration = Duration::from_secs(10);
const PRUNE_INTERVAL: Duration = Duration::from_secs(6 * 3600);
const SNAPSHOT_INTERVAL: Duration = Duration::from_secs(60);
const READERS_INTERVAL: Duration = Duration::from_secs(5);
const EXPIRY_INTERVAL: Duration = Duration::from_secs(600);
const HITS_INTERVAL: Duration = Duration::from_secs(2);

impl Engine {
    /// Watches the configured folders and follows the log until `stop`.
    pub(crate) async fn maintain(self, config: Arc<Config>, stop: CancellationToken) {
        let uploads = Arc::new(Uploads::new(Arc::clone(&self.reader)));
        let take_in = async {
            match &self.replica {
                Some(replica) => replica.follow(self.store(), &self.ready).await,
                None => _ = tokio::join!(self.watch_folders(&stop), self.follow_uploads(&uploads)),
            }
        };
        let indexes = async {
            tokio::join!(self.follow_keywords(), self.follow_vectors(), self.follow_readers(), self.prune_vectors())
        };
        let health = async { tokio::join!(self.watch_health(config.limits.probe_ms.duration()), self.share_health()) };
        let models = async { tokio::join!(self.load_reranker(), self.load_verifier()) };
        let all = async { tokio::join!(take_in, indexes, models, self.keep_hits(), self.expire_gaps(), health) };
        stop.run_until_cancelled(all).await;
        let _ = tokio::time::timeout(HITS_INTERVAL, self.store().run(move |store| uploads.give_up(store))).await;
        // A writer that hangs must not hold up the end.
        let _ = tokio::time::timeout(HITS_INTERVAL, async { tokio::join!(self.save_hits(), self.save_gaps()) }).await;
        self.telemetry.clone().close().await;
        if let Some(vectors) = &self.retriever.vectors {
            save(vectors).await;
        }
    }

    /// Starts anew whenever the settings are reloaded.
    async fn watch_folders(&self, stop: &CancellationToken) {
        let (mut knowledge, mut reread) = (self.knowledge.subscribe(), Some(stop.clone()));
        loop {
            let watching = stop.child_token();
            self.watch(&knowledge.borrow_and_update(), reread.take(), watching.clone());
            let _stop_on_change = watching.drop_guard();
            knowledge.changed().await.ok();
        }
    }

    /// On a thread that shutdown does not wait for: a sync can be cut anywhere without harm.
    fn watch(
        &self,
        knowledge: &BTreeMap<String, Knowledge>,
        reread: Option<CancellationToken>,
        stop: CancellationToken,
    ) {
        let job = |name: &String, path: &std::path::PathBuf| Job {
            knowledge: name.clone(),
            path: path.clone(),
            settings: knowledge[name].clone(),
        };
        let jobs = knowledge.iter().flat_map(|(name, base)| base.paths.iter().map(|path| job(name, path)));
        let (engine, jobs) = (self.clone(), jobs.collect());
        std::thread::spawn(move || {
            reread.into_iter().for_each(|stop| engine.reread(stop));
            let mut watcher = Watcher::new(Arc::clone(engine.store()), Arc::clone(&engine.reader), jobs);
            while !stop.is_cancelled() {
                match watcher.sync() {
                    Ok(is_synced) => _ = engine.ready.fetch_or(is_synced, Ordering::AcqRel),
                    Err(StoreError::Unavailable(_)) => {}
                    Err(error) => {
                        tracing::error!(%error, "cannot sync the documents");
                        // If the sync fails, as on a full disk, the stored documents are served as they are.
                        engine.ready.fetch_or(engine.store().keyword.position() > 0, Ordering::AcqRel);
                    }
                }
                watcher.wait(&stop);
            }
        });
    }

    /// Starts to read again what an older reader has stored.
    fn reread(&self, stop: CancellationToken) {
        let failed = |error: &StoreError| tracing::error!(%error, "cannot read the stored files again");
        let origins = ingest::outdated(self.store(), &self.reader).inspect_err(failed).unwrap_or_default();
        if origins.is_empty() {
            return;
        }
        // The old passages stay searchable while files are read again, so an upgrade does not delay readiness.
        self.ready.store(true, Ordering::Release);
        let engine = self.clone();
        std::thread::spawn(move || {
            let (bar, total) = (ProgressBar::new("reading again", "files"), origins.len() as u64);
            for (done, (origin, stamp)) in (1..).zip(origins).take_while(|_| !stop.is_cancelled()) {
                ingest::reread(engine.store(), &engine.reader, origin, stamp).inspect_err(failed).ok();
                bar.set(done, total);
            }
        });
    }

    async fn share_health(&self) {
        if let Some(redis) = &self.redis {
            redis.share_health(&self.breakers()).await;
        }
    }

    async fn keep_hits(&self) {
        loop {
            tokio::join!(self.save_hits(), self.save_gaps());
            sleep(HITS_INTERVAL).await;
        }
    }

    /// Saves the hit counts. A replica sends them to the writer, since its own record is only a copy.
    async fn save_hits(&self) {
        let saving = self.feedback.save(async |new| match &self.replica {
            Some(replica) => anyhow::Ok(replica.writer.add_hits(new).await?),
            None => Ok(self.store().run(move |store| store.record.hits.add(&new)).await?),
        });
        if let Err(error) = saving.await {
            tracing::debug!(%error, "the hit rates are not saved yet");
        }
    }

    pub(crate) async fn save_gaps(&self) {
        let saving = self.gaps.save(async |new| match &self.replica {
            Some(replica) => anyhow::Ok(replica.writer.add_gaps(new).await?),
            None => Ok(self.store().run(move |store| store.record.gaps.add(&new)).await?),
        });
        if let Err(error) = saving.await {
            tracing::debug!(%error, "the unanswered questions are not saved yet");
        }
    }

    async fn expire_gaps(&self) {
        loop {
            self.store().run(|store| store.record.gaps.expire(unix_now())).await.ok();
            sleep(EXPIRY_INTERVAL).await;
        }
    }

    /// Keeps the index of readers up to date, so that the first search need not wait for it.
    async fn follow_readers(&self) {
        loop {
            let follow = |store: &Store| {
                let names = Vec::from_iter(store.record.knowledge.descriptions()?.into_iter().map(|(name, _)| name));
                store.attributes.follow_readers(&store.record, &names)
            };
            self.store().run(follow).await.ok();
            sleep(READERS_INTERVAL).await;
        }
    }

    async fn follow_keywords(&self) {
        let mut changes = self.store().changes();
        loop {
            match self.store().run(Store::refresh).await {
                // The loss of the database is logged where it is noticed.
                Ok(()) | Err(StoreError::Unavailable(_)) => changes.next().await,
                Err(error) => {
                    tracing::error!(%error, "cannot update the keyword index");
                    sleep(MAX_BACK_OFF).await;
                }
            }
        }
    }

    async fn prune_vectors(&self) {
        while self.retriever.vectors.is_some() {
            let prune =
                |store: &Store| store.record.claim("prune")?.map_or(Ok(()), |_claim| store.record.vectors.prune());
            if let Err(error) = self.store().run(prune).await {
                tracing::warn!(%error, "cannot drop unused vectors");
            }
            sleep(PRUNE_INTERVAL).await;
        }
    }

    async fn follow_vectors(&self) {
        let Some(vectors) = &self.retriever.vectors else { return };
        while let Err(error) = vectors.load(&self.http).await {
            tracing::error!(%error, "no embedding model; searching by keyword only");
            sleep(LOAD_RETRY).await;
        }
        if let Err(error) = vectors.adopt().await {
            tracing::warn!(%error, "cannot note the embedding model in the record");
        }
        let (mut pause, mut saved) = (POLL_INTERVAL, Instant::now());
        loop {
            pause = match embed(vectors).await {
                Ok(()) => POLL_INTERVAL,
                Err(_) if self.store().record.is_shared() && self.store().record.require_sound().is_err() => {
                    POLL_INTERVAL
                }
                Err(error) => {
                    if pause == POLL_INTERVAL {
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

async fn save(vectors: &Vectors) {
    if let Err(error) = vectors.persist().await {
        tracing::warn!(%error, "cannot save the vector index; it will be rebuilt from the record");
    }
}
