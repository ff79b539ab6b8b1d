//! Flags and `RAGSPLICE_*` variables, laid over the TOML file.

use std::path::PathBuf;

use anyhow::{Context, bail};
use url::Url;

use crate::config::{
    ANY_MODEL, Config, Continuation, DEFAULT_NAME, DialectName, Profile, Secret, Upstream, check_knowledge_name,
};

#[derive(clap::Args)]
pub(super) struct StoreArgs {
    /// The settings file
    #[arg(long, env = "RAGSPLICE_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Where documents and indexes are kept [default: ./ragsplice-data]
    #[arg(long, env = "RAGSPLICE_DATA_DIR", value_name = "DIR")]
    pub data_dir: Option<PathBuf>,
    /// Keep the record in this PostgreSQL database, which any number of instances can share
    #[arg(long, env = "RAGSPLICE_DATABASE_URL", value_name = "URL", hide_env_values = true)]
    database_url: Option<String>,
    /// The embedding model: a Hugging Face id, a folder, `multilingual` or `none` [default: the store's last]
    #[arg(long, env = "RAGSPLICE_EMBEDDING", value_name = "MODEL|DIR|none")]
    embedding: Option<String>,
    /// The reranker: a Hugging Face id, a folder, `default` or `none`
    #[arg(long, env = "RAGSPLICE_RERANK", value_name = "MODEL|DIR|none")]
    rerank: Option<String>,
    /// The entailment model that checks sentences: a Hugging Face id, a folder, `default` or `none`
    /// [default: `default`, but `none` with --embedding none]
    #[arg(long, env = "RAGSPLICE_VERIFIER", value_name = "MODEL|DIR|none")]
    verifier: Option<String>,
    /// Keep vectors in this Qdrant server (its gRPC port) instead of the embedded index
    #[arg(long, env = "RAGSPLICE_QDRANT_URL", value_name = "URL")]
    qdrant_url: Option<Url>,
    /// The key for Qdrant
    #[arg(long, env = "RAGSPLICE_QDRANT_API_KEY", value_name = "KEY", hide_env_values = true)]
    qdrant_api_key: Option<String>,
    /// Share caches, health, rate limits and stored citations with other instances through this Redis
    #[arg(long, env = "RAGSPLICE_REDIS_URL", value_name = "URL", hide_env_values = true)]
    redis_url: Option<String>,
}

#[derive(clap::Args)]
pub(super) struct UpstreamArgs {
    /// The base URL of an OpenAI-compatible model server
    #[arg(long, env = "RAGSPLICE_UPSTREAM", value_name = "URL")]
    upstream: Option<Url>,
    /// The key that the proxy presents to the upstream
    #[arg(long, env = "RAGSPLICE_UPSTREAM_KEY", value_name = "KEY", hide_env_values = true)]
    upstream_key: Option<String>,
    /// The kind of server that the upstream is [default: told from its host name]
    #[arg(long, env = "RAGSPLICE_DIALECT")]
    dialect: Option<DialectName>,
    /// How an answer is continued after a search [default: auto]
    #[arg(long, env = "RAGSPLICE_CONTINUATION")]
    continuation: Option<Continuation>,
    /// The model's context window [default: for Ollama, what it reports or else 4096; for others, no limit]
    #[arg(long, env = "RAGSPLICE_CONTEXT_TOKENS", value_name = "N")]
    context_tokens: Option<usize>,
}

impl StoreArgs {
    /// The checked settings, for a command that needs no upstream.
    pub(super) fn load(&self) -> anyhow::Result<Config> {
        let mut config = self.read()?;
        config.profiles.clear();
        self.checked(config)
    }

    /// The checked settings, with at least one upstream and one profile.
    pub(super) fn load_with(&self, upstream: &UpstreamArgs) -> anyhow::Result<Config> {
        let mut config = self.read()?;
        upstream.apply(&mut config)?;
        self.checked(config)
    }

    pub(super) fn read(&self) -> anyhow::Result<Config> {
        let mut config = self.config.as_deref().map(Config::read).transpose()?.unwrap_or_default();
        config.data_dir = self.data_dir.clone().unwrap_or(config.data_dir);
        config.embedding.model = self.embedding.clone().or(config.embedding.model);
        config.rerank.model = self.rerank.clone().or(config.rerank.model);
        config.verifier.model = self.verifier.clone().or(config.verifier.model);
        config.qdrant.url = self.qdrant_url.clone().or(config.qdrant.url);
        config.qdrant.api_key = secret("--qdrant-api-key", &self.qdrant_api_key)?.or(config.qdrant.api_key);
        config.database.url = secret("--database-url", &self.database_url)?.or(config.database.url);
        config.redis.url = secret("--redis-url", &self.redis_url)?.or(config.redis.url);
        Ok(config)
    }

    pub(super) fn checked(&self, config: Config) -> anyhow::Result<Config> {
        config.check(
            &self.config.as_ref().map_or_else(|| "the command line".into(), |file| file.display().to_string()),
        )?;
        Ok(config)
    }
}

impl UpstreamArgs {
    /// The flags apply to the file's only upstream, or else to the one named `default`.
    pub(super) fn apply(&self, config: &mut Config) -> anyhow::Result<()> {
        let name = config.upstream_of(&Profile::default()).unwrap_or(DEFAULT_NAME).to_owned();
        let key = secret("--upstream-key", &self.upstream_key)?;
        let has_flags = self.upstream.is_some()
            || key.is_some()
            || self.dialect.is_some()
            || self.continuation.is_some()
            || self.context_tokens.is_some();
        if has_flags && !config.upstreams.is_empty() && !config.upstreams.contains_key(&name) {
            bail!(
                "the upstream flags cannot tell which upstream they are for; name one {DEFAULT_NAME:?}, or set them in the file"
            );
        }
        if let Some(url) = &self.upstream {
            config.upstreams.entry(name.clone()).or_insert_with(|| Upstream::new(url.clone())).url = url.clone();
        }
        if config.upstreams.is_empty() {
            bail!("there is no upstream; pass --upstream URL, or --config FILE with an [upstreams.NAME] table");
        }
        if let Some(upstream) = config.upstreams.get_mut(&name) {
            upstream.api_key = key.or(upstream.api_key.take());
            upstream.dialect = self.dialect.or(upstream.dialect);
            upstream.continuation = self.continuation.unwrap_or(upstream.continuation);
            upstream.context_tokens = self.context_tokens.or(upstream.context_tokens);
        }
        if config.profiles.is_empty() {
            let optional_knowledge = vec![Profile::ANY_KNOWLEDGE.into()];
            config.profiles.insert(ANY_MODEL.into(), Profile { optional_knowledge, ..Profile::default() });
        }
        Ok(())
    }
}

/// An empty value counts as none, because compose files pass unset variables that way.
pub(super) fn secret(flag: &str, value: &Option<String>) -> anyhow::Result<Option<Secret>> {
    let key = value.as_deref().filter(|key| !key.is_empty()).map(str::parse).transpose();
    key.map_err(anyhow::Error::msg).with_context(|| flag.to_owned())
}

pub(super) fn knowledge_name(name: &str) -> Result<String, String> {
    check_knowledge_name(name).map(|()| name.into())
}

/// The profile that serves `model`, with the upstream's name for the model filled in.
/// With no `model`, the only profile, if it names one.
pub(super) fn resolve_profile(config: &Config, model: Option<&str>) -> anyhow::Result<(String, Profile)> {
    let only = config.profiles.keys().next().filter(|name| config.profiles.len() == 1 && *name != ANY_MODEL);
    let model = model.or(only.map(String::as_str)).context("name the profile or model to use with --model")?;
    let found = config.profiles.get_key_value(model).or_else(|| config.profiles.get_key_value(ANY_MODEL));
    let (name, profile) = found.with_context(|| format!("there is no profile {model:?}"))?;
    Ok((name.clone(), Profile { model: profile.model.clone().or(Some(model.into())), ..profile.clone() }))
}
