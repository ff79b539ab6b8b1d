//! Puts the store, the models and the search together from the settings, and keeps them in step.

mod upkeep;
mod uploads;
mod watchdog;

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, ensure};
use tokio::sync::watch;

use crate::{
    breaker::{Breaker, Level},
    budget::Budget,
    cluster::{redis::Redis, replica::Replica},
    config::{Config, Knowledge, Search},
    feedback::Feedback,
    gaps::Gaps,
    http::http_client,
    index::{Record, Store, StoreError},
    ingest::{self, Job, Reader, Report},
    progress_bar::ProgressBar,
    retrieval::{Reranking, Retriever, Vectors},
    telemetry::Telemetry,
    upstream::{Caller, Scorer, Target, Upstream},
    verifier::Verifier,
};

/// What [`Engine::readiness`] says while PostgreSQL cannot be reached.
pub(crate) const DATABASE_DOWN: &str = "database_down";

#[derive(Clone)]
pub(crate) struct Engine {
    pub retriever: Arc<Retriever>,
    pub upstreams: Arc<BTreeMap<String, Arc<Upstream>>>,
    pub scorer: Option<Arc<Scorer>>,
    pub verifier: Option<Arc<Verifier>>,
    pub feedback: Arc<Feedback>,
    pub gaps: Arc<Gaps>,
    pub telemetry: Telemetry,
    pub redis: Option<Arc<Redis>>,
    pub replica: Option<Arc<Replica>>,
    pub http: reqwest::Client,
    pub reader: Arc<Reader>,
    pub budget: Arc<Budget>,
    knowledge: Arc<watch::Sender<BTreeMap<String, Knowledge>>>,
    /// `database` and `max_lag` apply only to a record in PostgreSQL.
    database: Option<Arc<Breaker>>,
    max_lag: Duration,
    /// Set once the configured documents can be found by keyword.
    ready: Arc<AtomicBool>,
    /// Set once the record has been looked through for damage, or that has taken too long to wait for.
    is_checked: Arc<AtomicBool>,
}

impl Engine {
    /// Opens the store. Models are loaded later, so keyword search need not wait for a download.
    pub(crate) async fn open(config: &Config) -> anyhow::Result<Self> {
        let (dir, database) = (config.data_dir.clone(), config.database.clone());
        let store = tokio::task::spawn_blocking(move || Store::open(&dir, &database)).await?;
        let store = Arc::new(store.with_context(|| format!("cannot open the store in {}", config.place()))?);
        store.attributes.set_folder_readers(config.knowledge.iter().map(|(name, base)| (name, &base.readers)));
        let http = http_client().build().context("cannot set up TLS")?;
        let redis = Redis::new(&config.redis).context("redis.url")?.map(Arc::new);
        let replica = Replica::new(config, &http).map(Arc::new);
        let vectors = Vectors::new(&store, config, replica.as_ref().map(|replica| Arc::clone(&replica.writer)))?;
        let reranking = Reranking::new(&config.rerank).map(Arc::new);
        let feedback = Arc::new(Feedback::new(store.record.hits.all()?));
        let passage_tokens = vectors.as_ref().and_then(Vectors::passage_tokens);
        let retriever = Retriever::new(store, vectors.map(Arc::new), reranking, config.search);
        let mut upstreams = BTreeMap::new();
        for (name, settings) in &config.upstreams {
            upstreams.insert(name.clone(), Arc::new(Upstream::new(name, settings.clone(), config.limits.event_bytes)?));
        }
        let vision = config.reading.vision.as_ref().and_then(|vision| {
            let upstream = upstreams.get(config.upstream_named(vision.upstream.as_deref())?)?;
            Some(Target { upstream: Arc::clone(upstream), model: vision.model.clone()?, caller: Caller::default() })
        });
        let budget = Budget::new(config.limits.memory_bytes);
        Ok(Self {
            reader: Arc::new(Reader::new(config, passage_tokens, vision, &http, &budget)),
            budget,
            retriever: Arc::new(retriever.reaching(config, &http, redis.clone())),
            upstreams: Arc::new(upstreams),
            scorer: config.scorer.clone().map(|settings| Arc::new(Scorer::new(settings, http.clone()))),
            verifier: Verifier::new(config)?.map(Arc::new),
            feedback,
            gaps: Gaps::new(config.keep_gaps_days).into(),
            telemetry: Telemetry::new(config.otlp_url.as_ref(), &http).context("otlp_url")?,
            redis,
            replica,
            http,
            knowledge: watch::Sender::new(config.knowledge.clone()).into(),
            database: config.database.url.as_ref().map(|_| Breaker::new("database")),
            max_lag: config.database.max_lag_ms.duration(),
            ready: Arc::default(),
            is_checked: Arc::default(),
        })
    }

    /// Takes new knowledge bases, folders and readers. A folder that is no longer named keeps its documents.
    pub(crate) fn reload(&self, config: &Config) {
        self.store().attributes.set_folder_readers(config.knowledge.iter().map(|(name, base)| (name, &base.readers)));
        self.retriever.describe(config);
        self.replica.iter().for_each(|replica| replica.writer.set_key(config.api_key.clone()));
        self.knowledge.send_replace(config.knowledge.clone());
    }

    /// The same store, models and upstreams, searched under other settings.
    pub(crate) fn searching_with(&self, settings: Search) -> Self {
        Self { retriever: Arc::new(self.retriever.with_settings(settings)), ..self.clone() }
    }

    /// The circuit breakers of the configured dependencies.
    pub(crate) fn breakers(&self) -> Vec<Arc<Breaker>> {
        let Retriever { vectors, reranking, outside, .. } = &*self.retriever;
        let mut all: Vec<_> = self.upstreams.values().map(|upstream| &upstream.breaker).collect();
        all.extend(self.scorer.iter().map(|scorer| &scorer.breaker));
        all.extend(self.verifier.iter().map(|verifier| &verifier.breaker));
        all.extend(
            vectors
                .iter()
                .flat_map(|vectors| [&vectors.model_breaker, &vectors.index_breaker, &vectors.backlog_breaker]),
        );
        all.extend(reranking.iter().map(|reranking| &reranking.breaker));
        all.extend(outside.values().map(|server| &server.breaker));
        all.extend(self.redis.iter().map(|redis| &redis.breaker));
        all.extend(self.replica.iter().map(|replica| &replica.writer.breaker));
        all.into_iter().cloned().collect()
    }

    /// The circuit breakers of this instance's own parts. Their state is not shared with other instances.
    pub(crate) fn own_breakers(&self) -> Vec<Arc<Breaker>> {
        if let Some(database) = &self.database {
            self.store()
                .record
                .require_sound()
                .map_or_else(|error| database.fail(error.to_string()), |()| database.succeed());
        }
        [&self.store().record.database.breaker, &self.retriever.breaker]
            .into_iter()
            .chain(&self.database)
            .cloned()
            .collect()
    }

    /// The paths of a knowledge base that are watched, as the record names them.
    pub(crate) fn watched(&self, knowledge: &str) -> Vec<String> {
        self.knowledge
            .borrow()
            .get(knowledge)
            .into_iter()
            .flat_map(|base| &base.paths)
            .map(|path| ingest::root_name(path))
            .collect()
    }

    /// Call before changing the record. A change to a replica's would put it out of step with its writer's.
    pub(crate) fn begin_writing(&self) -> anyhow::Result<()> {
        let dir = self.store().dir().display();
        ensure!(
            !self.store().record.is_replica()?,
            "{dir} holds a replica's copy; make changes on the writer, or use another --data-dir"
        );
        self.store().record.log.begin_epoch();
        Ok(())
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.retriever.store
    }

    /// `ready`, or why searches cannot be relied on.
    pub(crate) fn readiness(&self) -> &'static str {
        match () {
            () if self.store().record.require_sound().is_err() => {
                if self.database.is_some() {
                    DATABASE_DOWN
                } else {
                    "damaged"
                }
            }
            () if self.retriever.breaker.condition().state == Level::Down => "failing",
            () if !self.ready.load(Ordering::Acquire) || !self.is_checked.load(Ordering::Acquire) => "indexing",
            () if self.database.is_some() && self.store().lag() > self.max_lag => "lagging",
            () => "ready",
        }
    }

    /// Syncs a file or folder once. It can be found by keyword when this returns.
    pub(crate) async fn ingest(&self, knowledge: &str, path: &Path) -> Result<Report, StoreError> {
        let settings = self.knowledge.borrow().get(knowledge).cloned().unwrap_or_default();
        let (job, reader) =
            (Job { knowledge: knowledge.into(), path: path.into(), settings }, Arc::clone(&self.reader));
        let sync = move |store: &Store| {
            let bar = ProgressBar::new("reading", "files");
            ingest::sync(store, &reader, &job, &|done, total, documents| {
                bar.note(format!("({documents} documents stored)"));
                bar.set(done as u64, total as u64);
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
            self.store().run(|store| store.record.vectors.prune()).await?;
        }
        Ok(())
    }
}

async fn embed(vectors: &Vectors) -> anyhow::Result<()> {
    let bar = ProgressBar::new("embedding", "passages");
    Ok(vectors.follow(|done, total| bar.set(done, total)).await?)
}
