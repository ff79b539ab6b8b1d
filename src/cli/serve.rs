//! `serve`: runs the proxy until it is told to stop.

use std::{net::SocketAddr, num::NonZeroU32, path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, ensure};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::settings::{StoreArgs, UpstreamArgs, secret};
use crate::{
    cluster::replica,
    config::{Config, DEFAULT_NAME},
    engine::Engine,
    index::{Store, StoreError},
    ingest::{last_root, leftovers, note_watched},
    server::{self, Api},
};

#[derive(clap::Args)]
pub(super) struct Args {
    /// The address to listen on [default: 127.0.0.1:8787]
    #[arg(long, env = "RAGSPLICE_LISTEN", value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// A file or folder to ingest into the `default` knowledge base and to watch; may be repeated
    #[arg(long, env = "RAGSPLICE_DOCS", value_name = "PATH")]
    docs: Vec<PathBuf>,
    /// The key that clients must present
    #[arg(long, env = "RAGSPLICE_API_KEY", value_name = "KEY", hide_env_values = true)]
    api_key: Option<String>,
    /// Listen beyond loopback with no key, so that anyone who can connect may read and change the documents
    #[arg(long, env = "RAGSPLICE_ALLOW_UNAUTHENTICATED", value_parser = clap::builder::BoolishValueParser::new())]
    allow_unauthenticated: bool,
    /// Run as a replica of the instance at this address, which takes the writes
    #[arg(long, env = "RAGSPLICE_WRITER", value_name = "URL")]
    writer: Option<Url>,
    /// Keep recent turns in memory, prompts included, for the inspector at /ui/
    #[arg(long, env = "RAGSPLICE_RECORD_TURNS", value_parser = clap::builder::BoolishValueParser::new())]
    record_turns: bool,
    /// Keep the questions that the documents did not answer for this many days, for `ragsplice gaps`
    #[arg(long, env = "RAGSPLICE_KEEP_GAPS_DAYS", value_name = "DAYS")]
    keep_gaps_days: Option<NonZeroU32>,
    /// An origin whose pages may call the API, such as https://app.example.com; may be repeated
    #[arg(long, env = "RAGSPLICE_CORS_ORIGIN", value_name = "ORIGIN", value_delimiter = ',')]
    cors_origin: Vec<String>,
    /// Send traces to this OpenTelemetry collector, as OTLP over HTTP
    #[arg(long, env = "OTEL_EXPORTER_OTLP_ENDPOINT", value_name = "URL")]
    otlp_url: Option<Url>,
    #[command(flatten)]
    upstream: UpstreamArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let config = Arc::new(args.checked(args.read()?)?);
    // Each stream takes two sockets, and the usual soft limit is 1,024.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let (stop, mut hangups) = (stop_on_signal()?, hangups()?);
    let (listener, address) = server::bind(config.listen)?;
    let Some(prepared) = stop.run_until_cancelled(replica::prepare(&config)).await else { return Ok(()) };
    prepared?;
    let Some(engine) = stop.run_until_cancelled(open(&config)).await.transpose()? else { return Ok(()) };
    if config.writer.is_none() {
        engine.begin_writing()?;
    }
    prepare_knowledge(&args, &config, engine.store())?;
    if let Some(replica) = &engine.replica {
        let Some(copied) = stop.run_until_cancelled(replica.await_first_copy(engine.store())).await else {
            return Ok(());
        };
        copied?;
    }
    let mut api = Api::new(Arc::clone(&config), engine.clone())?;
    super::terminal::say(format_args!("listening on http://{address}/v1"))?;
    // The upkeep outlasts the drain, so that the last answers' hit rates are saved too.
    let drained = CancellationToken::new();
    let upkeep = tokio::spawn(engine.clone().maintain(Arc::clone(&config), drained.clone()));
    let serving = tokio::spawn(server::serve(listener, api.routes.clone(), config.limits, stop.clone()));
    while let Some(Some(())) = stop.run_until_cancelled(hangups.recv()).await {
        match reload(&args, &config, &engine, &mut api) {
            Ok(()) => tracing::info!("the settings are reloaded"),
            Err(error) => {
                tracing::error!("keeping the old settings: {}", super::terminal::printable(&format!("{error:#}")))
            }
        }
    }
    serving.await?;
    drained.cancel();
    Ok(upkeep.await?)
}

/// Waits for a database that is starting too.
async fn open(config: &Config) -> anyhow::Result<Engine> {
    loop {
        match Engine::open(config).await {
            Err(error) if matches!(error.downcast_ref(), Some(StoreError::Unavailable(_))) => {
                tracing::warn!("{error:#}; waiting")
            }
            opened => return opened,
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

impl Args {
    fn read(&self) -> anyhow::Result<Config> {
        let mut config = self.store.read()?;
        self.upstream.apply(&mut config)?;
        config.listen = self.listen.unwrap_or(config.listen);
        config.api_key = secret("--api-key", &self.api_key)?.or(config.api_key);
        config.allow_unauthenticated |= self.allow_unauthenticated;
        config.writer = self.writer.clone().or(config.writer);
        config.record_turns |= self.record_turns;
        config.keep_gaps_days = self.keep_gaps_days.or(config.keep_gaps_days);
        config.cors_origins.extend(self.cors_origin.iter().cloned());
        config.otlp_url = self.otlp_url.clone().or(config.otlp_url);
        if !self.docs.is_empty() {
            config.knowledge.entry(DEFAULT_NAME.into()).or_default().paths.clone_from(&self.docs);
        }
        Ok(config)
    }

    fn checked(&self, config: Config) -> anyhow::Result<Config> {
        let config = self.store.checked(config)?;
        ensure!(
            config.listen.ip().is_loopback() || config.has_keys() || config.allow_unauthenticated,
            "{} is open to other machines; set --api-key, or pass --allow-unauthenticated",
            config.listen
        );
        Ok(config)
    }
}

/// Applies new settings, all or none. `first` are the settings that the proxy started with.
fn reload(args: &Args, first: &Config, engine: &Engine, api: &mut Api) -> anyhow::Result<()> {
    let new = args.read()?;
    let config = Arc::new(args.checked(first.reloaded(&new))?);
    // A file that is read while an editor writes it may be cut short, and still be good TOML.
    ensure!(config.has_keys() || !api.has_keys(), "the file has no key left; to run without one, restart the proxy");
    prepare_knowledge(args, &config, engine.store())?;
    api.reload(Arc::clone(&config))?;
    let fixed = |config: &Config| format!("{:?}", config.reloaded(&Config::default()));
    if fixed(first) != fixed(&new) {
        tracing::warn!(
            "only keys, profiles, knowledge, cors_origins and public_url are reloaded; the other changes need a restart"
        );
    }
    Ok(())
}

fn prepare_knowledge(args: &Args, config: &Config, store: &Store) -> anyhow::Result<()> {
    if config.writer.is_some() {
        return Ok(());
    }
    check_paths(args, config, store)?;
    // The knowledge bases are created now, so that files can be attached to them from the start.
    config.named_knowledge().into_iter().try_for_each(|name| store.record.knowledge.create(name))?;
    // A failed write is ignored here: the record reports it, and the proxy can still answer.
    note_watched(store, config).ok();
    for leftover in leftovers(store, config)? {
        tracing::warn!("{}", super::terminal::printable(&leftover.to_string()));
    }
    Ok(())
}

#[cfg(unix)]
fn hangups() -> std::io::Result<tokio::signal::unix::Signal> {
    tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())
}

#[cfg(windows)]
fn hangups() -> std::io::Result<tokio::signal::windows::CtrlBreak> {
    tokio::signal::windows::ctrl_break()
}

/// Refuses a path that is missing and was never synced. One that was synced may be on a disk that is not mounted yet.
fn check_paths(args: &Args, config: &Config, store: &Store) -> anyhow::Result<()> {
    for (name, base) in &config.knowledge {
        for path in &base.paths {
            let setting = match &args.store.config {
                Some(file) if !args.docs.contains(path) => format!("{}: knowledge.{name}.paths:", file.display()),
                _ => "--docs".into(),
            };
            if last_root(store, name, path)?.is_none() {
                path.metadata()
                    .with_context(|| format!("{setting} {}: create it or correct the path", path.display()))?;
            }
        }
    }
    Ok(())
}

/// The first Ctrl-C or SIGTERM lets open answers finish. A second one does not wait.
pub(super) fn stop_on_signal() -> std::io::Result<CancellationToken> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_close()?;
    let stop = CancellationToken::new();
    let signalled = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = tokio::signal::ctrl_c() => {}
                _ = terminate.recv() => {}
            }
            if signalled.is_cancelled() {
                std::process::exit(130);
            }
            tracing::info!("stopping once open answers have finished");
            signalled.cancel();
        }
    });
    Ok(stop)
}
