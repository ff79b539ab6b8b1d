//! The commands.

mod ask;
mod backup;
mod calibrate;
#[cfg(feature = "demo")]
mod demo;
mod doctor;
mod eval;
mod gaps;
mod health;
mod knowledge;
mod serve;
mod settings;
mod stats;
mod terminal;

use terminal::printable;

use std::{io::IsTerminal, path::PathBuf, process::ExitCode};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use tracing_subscriber::EnvFilter;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch a small built-in model get corrected from sample documents; needs no key
    #[cfg(feature = "demo")]
    Demo(demo::Args),
    /// Run the proxy
    Serve(serve::Args),
    /// Add or update documents
    Ingest(knowledge::IngestArgs),
    /// Search the documents
    Search(knowledge::SearchArgs),
    /// List the knowledge bases, or the documents of one
    List(knowledge::ListArgs),
    /// Remove documents, or a whole knowledge base
    Remove(knowledge::RemoveArgs),
    /// Write the store to one file, while it is in use
    Backup(backup::Args),
    /// Make the store hold what a backup holds, while it is in use
    Restore(backup::Args),
    /// Copy the store in --data-dir into the PostgreSQL database at --database-url
    Migrate(settings::StoreArgs),
    /// Stream an answer from a running proxy, showing each search
    Ask(ask::Args),
    /// Score retrieval or answers on a set in BEIR layout
    Eval(eval::Args),
    /// Fit a profile's confidence threshold to sample questions
    Calibrate(calibrate::Args),
    /// Check the settings and probe every dependency
    Doctor(doctor::Args),
    /// Show how often the passages that were supplied were used
    Stats(stats::Args),
    /// List the questions that the documents did not answer, most frequent first
    Gaps(gaps::Args),
    /// Exit with 0 if the proxy on this machine answers
    Health(health::Args),
    /// Parses one file for the parent process, which a crash here must not take down
    #[command(hide = true)]
    ReadFile { path: PathBuf, name: String },
}

/// Runs the `ragsplice` command with the arguments of this process.
pub fn run() -> ExitCode {
    crate::budget::tune_allocator();
    let matches = without_empty_variables(Cli::command()).get_matches();
    let command = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit()).command;
    if let Command::ReadFile { path, name } = &command {
        return crate::ingest::read::child_main(path, name);
    }
    // The commands that print answers would have them interleaved with a line for each turn.
    let level = if matches!(command, Command::Serve(_)) { "info" } else { "info,ragsplice::server=warn" };
    let filter = std::env::var("RAGSPLICE_LOG").ok().filter(|filter| !filter.is_empty());
    let filter = filter.unwrap_or_else(|| format!("warn,ragsplice={level}"));
    let log = tracing_subscriber::fmt().with_env_filter(EnvFilter::new(filter)).with_target(false);
    let log = log.with_writer(std::io::stderr);
    match std::env::var("RAGSPLICE_LOG_FORMAT").unwrap_or_default().as_str() {
        "json" => log.json().flatten_event(true).with_span_list(false).init(),
        "" | "text" => log.with_ansi(std::io::stderr().is_terminal()).init(),
        other => {
            eprintln!("error: RAGSPLICE_LOG_FORMAT is {other:?}; use \"text\" or \"json\"");
            return ExitCode::FAILURE;
        }
    }

    let outcome = tokio::runtime::Runtime::new().map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(dispatch(command));
        // Work that is still running can be cut anywhere: the record is transactional.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error)
            if error.downcast_ref().is_some_and(|e: &std::io::Error| e.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {}", printable(&format!("{error:#}")));
            ExitCode::FAILURE
        }
    }
}

/// Compose files pass an unset variable as an empty one.
fn without_empty_variables(command: clap::Command) -> clap::Command {
    let is_empty = |arg: &clap::Arg| arg.get_env().and_then(std::env::var_os).is_some_and(|value| value.is_empty());
    command.mut_args(|arg| if is_empty(&arg) { arg.env(None) } else { arg }).mut_subcommands(without_empty_variables)
}

async fn dispatch(command: Command) -> anyhow::Result<()> {
    match command {
        #[cfg(feature = "demo")]
        Command::Demo(args) => demo::run(args).await,
        Command::Serve(args) => serve::run(args).await,
        Command::Ingest(args) => knowledge::ingest(args).await,
        Command::Search(args) => knowledge::search(args).await,
        Command::List(args) => knowledge::list(args).await,
        Command::Remove(args) => knowledge::remove(args).await,
        Command::Backup(args) => backup::back_up(&args),
        Command::Restore(args) => backup::restore(&args),
        Command::Migrate(args) => backup::migrate(&args),
        Command::Ask(args) => ask::run(args).await,
        Command::Eval(args) => eval::run(args).await,
        Command::Calibrate(args) => calibrate::run(args).await,
        Command::Doctor(args) => doctor::run(args).await,
        Command::Stats(args) => stats::run(args).await,
        Command::Gaps(args) => gaps::run(args).await,
        Command::Health(args) => health::run(args).await,
        Command::ReadFile { .. } => Ok(()),
    }
}
