//! `serve`: runs the proxy until it is told to stop.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anyhow::{Context, ensure};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::settings::{StoreArgs, UpstreamArgs, secret};
use crate::{
    config::{Config, DEFAULT_NAME},
    engine::{Engine, prepare_replica},
    index::Store,
    ingest::last_root,
    server,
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
    #[command(flatten)]
    upstream: UpstreamArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    let mut config = args.store.read()?;
    args.upstream.apply(&mut config)?;
    config.listen = args.listen.unwrap_or(config.listen);
    config.api_key = secret("--api-key", &args.api_key)?.or(config.api_key);
    config.allow_unauthenticated |= args.allow_unauthenticated;
    config.writer = args.writer.clone().or(config.writer);
    config.record_turns |= args.record_turns;
    if !args.docs.is_empty() {
        config.knowledge.entry(DEFAULT_NAME.into()).or_default().paths.clone_from(&args.docs);
    }
    let config = Arc::new(args.store.checked(config)?);
    ensure!(
        config.listen.ip().is_loopback() || config.has_keys() || config.allow_unauthenticated,
        "{} is open to other machines; set --api-key, or pass --allow-unauthenticated",
        config.listen
    );

    // Each stream takes two sockets, and the usual soft limit is 1,024.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    let stop = stop_on_signal()?;
    let (listener, address) = server::bind(config.listen)?;
    let Some(prepared) = stop.run_until_cancelled(prepare_replica(&config)).await else { return Ok(()) };
    prepared?;
    let engine = Engine::open(&config).await?;
    if config.writer.is_none() {
        engine.begin_writing()?;
        check_paths(&args, &config, engine.store())?;
        // So that files can be attached to them from the start.
        config.named_knowledge().into_iter().try_for_each(|name| engine.store().record.create_knowledge(name))?;
    }
    let Some(copied) = stop.run_until_cancelled(engine.await_first_copy()).await else { return Ok(()) };
    copied?;
    let router = server::router(Arc::clone(&config), engine.clone());
    super::say(format_args!("listening on http://{address}/v1"))?;
    // The upkeep outlasts the drain, so that the last answers' hit rates are saved too.
    let drained = CancellationToken::new();
    let upkeep = tokio::spawn(engine.maintain(Arc::clone(&config), drained.clone()));
    tokio::spawn(server::serve(listener, router, config.limits, stop)).await?;
    drained.cancel();
    Ok(upkeep.await?)
}

/// A path that has never been there is a mistake. One that has may be a disk that is not mounted yet.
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
