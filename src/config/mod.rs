//! Typed settings. `config/ragsplice.toml` documents every key.

mod check;
mod globs;
mod keys;
mod load;
mod profile;
mod readers;
mod reading;
mod search;
mod upstream;
mod values;

use std::{
    collections::{BTreeMap, BTreeSet},
    net::SocketAddr,
    num::NonZeroU32,
    path::PathBuf,
};

pub(crate) use check::check_knowledge_name;
pub(crate) use globs::Globs;
pub(crate) use keys::{Identity, Jwt, Key, Names};
pub(crate) use profile::{CitationStyle, Confidence, Grounding, Measure, ModelAt, Profile, Trigger, Upfront};
pub(crate) use readers::{FolderReaders, split_names};
pub(crate) use reading::{DocumentService, Reading, ServiceKind};
pub(crate) use search::{DifySearch, Embedding, Fusion, Qdrant, Rerank, Search, Source, SourceKind};
use serde::Deserialize;
pub(crate) use upstream::{Continuation, DialectName, Scorer, ScorerTemplate, Upstream, Verifier};
use url::Url;
pub(crate) use values::{ANY_MODEL, DEFAULT_NAME, Millis, Secret};

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    pub listen: SocketAddr,
    pub public_url: Option<Url>,
    pub data_dir: PathBuf,
    pub api_key: Option<Secret>,
    pub keys: BTreeMap<String, Key>,
    pub allow_unauthenticated: bool,
    /// Makes this instance a replica of the one at this address.
    pub writer: Option<Url>,
    pub database: Database,
    pub redis: Redis,
    pub record_turns: bool,
    /// For how many days the questions that the documents did not answer are kept. Left out, none is.
    pub keep_gaps_days: Option<NonZeroU32>,
    pub cors_origins: Vec<String>,
    /// Where traces go.
    pub otlp_url: Option<Url>,
    pub limits: Limits,
    pub reading: Reading,
    pub embedding: Embedding,
    pub rerank: Rerank,
    pub qdrant: Qdrant,
    pub search: Search,
    pub scorer: Option<Scorer>,
    pub verifier: Verifier,
    pub upstreams: BTreeMap<String, Upstream>,
    pub knowledge: BTreeMap<String, Knowledge>,
    pub sources: BTreeMap<String, Source>,
    pub profiles: BTreeMap<String, Profile>,
}

impl Config {
    pub(crate) fn has_keys(&self) -> bool {
        self.api_key.is_some() || !self.keys.is_empty()
    }

    /// Where the record is, for a message.
    pub(crate) fn place(&self) -> String {
        if self.database.url.is_some() { "the database".into() } else { self.data_dir.display().to_string() }
    }

    /// These settings, with the parts of `new` that can change while the proxy runs.
    pub(crate) fn reloaded(&self, new: &Self) -> Self {
        let Self { api_key, keys, profiles, knowledge, cors_origins, public_url, .. } = new.clone();
        Self { api_key, keys, profiles, knowledge, cors_origins, public_url, ..self.clone() }
    }

    /// The stored knowledge bases that the settings rely on.
    pub(crate) fn named_knowledge(&self) -> BTreeSet<&String> {
        let searched = self.profiles.values().filter(|profile| profile.enabled).flat_map(|profile| &profile.knowledge);
        searched.chain(self.knowledge.keys()).filter(|name| !self.sources.contains_key(*name)).collect()
    }
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8787).into(),
            public_url: None,
            data_dir: "ragsplice-data".into(),
            api_key: None,
            keys: BTreeMap::new(),
            allow_unauthenticated: false,
            writer: None,
            database: Database::default(),
            redis: Redis::default(),
            record_turns: false,
            keep_gaps_days: None,
            cors_origins: Vec::new(),
            otlp_url: None,
            limits: Limits::default(),
            reading: Reading::default(),
            embedding: Embedding::default(),
            rerank: Rerank::default(),
            qdrant: Qdrant::default(),
            search: Search::default(),
            scorer: None,
            verifier: Verifier::default(),
            upstreams: BTreeMap::new(),
            knowledge: BTreeMap::new(),
            sources: BTreeMap::new(),
            profiles: BTreeMap::new(),
        }
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Knowledge {
    /// Files and folders that `serve` ingests and watches.
    pub paths: Vec<PathBuf>,
    pub exclude: Globs,
    /// Source, settings and other files to read as text.
    pub include: Globs,
    /// What it holds, for the router.
    pub description: String,
    pub readers: FolderReaders,
    /// Where its files are published.
    pub base_url: Option<Url>,
    /// The extension that replaces `.md` in published links.
    pub link_extension: Option<String>,
}

/// PostgreSQL, as the record of a cluster.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Database {
    pub url: Option<Secret>,
    /// The most connections that one instance opens.
    pub connections: usize,
    pub timeout_ms: Millis,
    /// An instance whose keyword index is further behind is not ready.
    pub max_lag_ms: Millis,
}

impl Default for Database {
    fn default() -> Self {
        Self { url: None, connections: 12, timeout_ms: Millis(5000), max_lag_ms: Millis(60_000) }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Redis {
    /// A secret, because the password is part of it.
    pub url: Option<Secret>,
    pub prefix: String,
    pub timeout_ms: Millis,
}

impl Default for Redis {
    fn default() -> Self {
        Self { url: None, prefix: "ragsplice".into(), timeout_ms: Millis(250) }
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    pub request_bytes: usize,
    /// For all requests and files in flight. Left out: a share of the process's limit.
    pub memory_bytes: Option<usize>,
    /// For all uploads.
    pub storage_bytes: Option<u64>,
    pub probe_ms: Millis,
    pub event_bytes: usize,
    pub answer_bytes: usize,
    pub tag_bytes: usize,
    pub hold_bytes: usize,
    pub hold_ms: Millis,
    pub keep_alive_ms: Millis,
    pub client_timeout_ms: Millis,
    pub drain_ms: Millis,
    pub citations_ms: Millis,
    /// For how long a signed link opens.
    pub link_ms: Millis,
    pub recorded_bytes: usize,
    /// For each key that sets no rate of its own.
    pub requests_per_minute: Option<NonZeroU32>,
    /// For the whole instance.
    pub concurrent_requests: Option<NonZeroU32>,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            request_bytes: 32 << 20,
            memory_bytes: None,
            storage_bytes: None,
            probe_ms: Millis(30_000),
            event_bytes: 8 << 20,
            answer_bytes: 32 << 20,
            tag_bytes: 512,
            hold_bytes: 4096,
            hold_ms: Millis(10_000),
            keep_alive_ms: Millis(10_000),
            client_timeout_ms: Millis(60_000),
            drain_ms: Millis(30_000),
            citations_ms: Millis(600_000),
            link_ms: Millis(86_400_000),
            recorded_bytes: 32 << 20,
            requests_per_minute: None,
            concurrent_requests: None,
        }
    }
}
