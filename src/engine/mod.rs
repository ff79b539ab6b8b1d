//! Puts the store, the models and the search together from the settings, and keeps them in step.

mod replica;
mod upkeep;

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Context, ensure};
pub(crate) use replica::{Replica, prepare_replica};
use upkeep::embed;

use crate::{
    config::{Config, Knowledge, Search},
    feedback::Feedback,
    health::{Breaker, lock},
    index::{Record, Store, StoreError},
    ingest::{self, Problem, Report},
    meter::Meter,
    retrieval::{Reranking, Retriever, Vectors},
    sharing::Sharing,
    upstream::{Scorer, Upstream, http_client},
    verifier::Verifier,
};

#[derive(Clone)]
pub(crate) struct Engine {
    pub retriever: Arc<Retriever>,
    pub upstreams: Arc<BTreeMap<String, Arc<Upstream>>>,
    pub scorer: Option<Arc<Scorer>>,
    pub verifier: Option<Arc<Verifier>>,
    pub feedback: Arc<Feedback>,
    pub sharing: Option<Arc<Sharing>>,
    pub replica: Option<Arc<Replica>>,
    pub http: reqwest::Client,
    knowledge: Arc<BTreeMap<String, Knowledge>>,
    /// Set once the configured documents can be found by keyword.
    ready: Arc<AtomicBool>,
    problems: Arc<Mutex<Vec<Problem>>>,
}

impl Engine {
    /// Opens the store. Models are loaded later, so keyword search need not wait for a download.
    pub(crate) async fn open(config: &Config) -> anyhow::Result<Self> {
        let dir = config.data_dir.clone();
        let store = tokio::task::spawn_blocking(move || Store::open(&dir)).await?;
        let store = Arc::new(store.with_context(|| format!("cannot open the store in {}", config.data_dir.display()))?);
        let http = http_client().build().context("cannot set up TLS")?;
        let sharing = Sharing::new(&config.redis).context("redis.url")?.map(Arc::new);
        let replica = Replica::new(config, &http).map(Arc::new);
        let vectors = Vectors::new(&store, config, replica.as_ref().map(|replica| Arc::clone(&replica.writer)))?;
        let reranking = Reranking::new(&config.rerank).map(Arc::new);
        let feedback = Arc::new(Feedback::new(store.record.hits()?));
        let retriever = Retriever::new(store, vectors.map(Arc::new), reranking, config.search);
        let mut upstreams = BTreeMap::new();
        for (name, settings) in &config.upstreams {
            upstreams.insert(name.clone(), Arc::new(Upstream::new(name, settings.clone(), config.limits.event_bytes)?));
        }
        Ok(Self {
            retriever: Arc::new(retriever.reaching(config, &http, sharing.clone())),
            upstreams: Arc::new(upstreams),
            scorer: config.scorer.clone().map(|settings| Arc::new(Scorer::new(settings, http.clone()))),
            verifier: Verifier::new(config)?.map(Arc::new),
            feedback,
            sharing,
            replica,
            http,
            knowledge: Arc::new(config.knowledge.clone()),
            ready: Arc::default(),
            problems: Arc::default(),
        })
    }

    /// The same store, models and upstreams, searched under other settings.
    pub(crate) fn searching_with(&self, settings: Search) -> Self {
        Self { retriever: Arc::new(self.retriever.with_settings(settings)), ..self.clone() }
    }

    /// One for each configured dependency.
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
        all.extend(outside.values().map(|source| &source.breaker));
        all.extend(self.sharing.iter().map(|sharing| &sharing.breaker));
        all.extend(self.replica.iter().map(|replica| &replica.writer.breaker));
        all.into_iter().cloned().collect()
    }

    /// The watched files of a knowledge base that could not be read.
    pub(crate) fn problems(&self, knowledge: &str) -> Vec<Problem> {
        lock(&self.problems).iter().filter(|problem| problem.knowledge == knowledge).cloned().collect()
    }

    /// Call before changing the record. A change to a replica's would put it out of step with its writer's.
    pub(crate) fn begin_writing(&self) -> anyhow::Result<()> {
        let dir = self.store().dir().display();
        ensure!(
            self.store().record.cursor()?.is_none(),
            "{dir} holds a replica's copy; make changes on the writer, or use another --data-dir"
        );
        Ok(self.store().record.begin_epoch()?)
    }

    pub(crate) fn store(&self) -> &Arc<Store> {
        &self.retriever.store
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Acquire)
    }

    /// Syncs a file or folder once. It can be found by keyword when this returns.
    pub(crate) async fn ingest(&self, knowledge: &str, path: &Path) -> Result<Report, StoreError> {
        let exclude = self.knowledge.get(knowledge).map(|base| base.exclude.clone()).unwrap_or_default();
        let (knowledge, path) = (knowledge.to_owned(), path.to_owned());
        let sync = move |store: &Store| {
            let meter = Meter::new("reading", "files");
            ingest::sync(store, &knowledge, &path, &exclude, &|done, total, documents| {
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
}
