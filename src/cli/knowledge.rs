//! `ingest`, `search`, `list` and `remove`. All of them work while `serve` has the same store open.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use serde_json::json;

use super::{
    printable, say,
    settings::{StoreArgs, knowledge_name},
};
use crate::{
    config::{Config, DEFAULT_NAME},
    engine::Engine,
    index::Store,
    retrieval::Query,
    text::{clip, single_line},
    wire::{Citation, Degraded},
};

const PREVIEW_BYTES: usize = 400;

#[derive(clap::Args)]
pub(super) struct IngestArgs {
    /// Files and folders
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The knowledge base to add them to
    #[arg(long, env = "RAGSPLICE_KNOWLEDGE", default_value = DEFAULT_NAME, value_name = "NAME", value_parser = knowledge_name)]
    knowledge: String,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Args)]
pub(super) struct SearchArgs {
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// The knowledge base to search; may be repeated
    #[arg(long, env = "RAGSPLICE_KNOWLEDGE", default_value = DEFAULT_NAME, value_name = "NAME")]
    knowledge: Vec<String>,
    /// How many passages to show
    #[arg(long, default_value_t = 5, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    top_k: u16,
    /// Show only what would pass the relevance gate into a prompt
    #[arg(long)]
    gate: bool,
    /// Print a JSON array of passages
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Args)]
pub(super) struct ListArgs {
    /// List the documents of this knowledge base
    #[arg(long, value_name = "NAME")]
    knowledge: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Args)]
pub(super) struct RemoveArgs {
    /// Documents, named as `list` shows them
    #[arg(required_unless_present = "all", value_name = "DOCUMENT")]
    documents: Vec<String>,
    /// The knowledge base to remove from
    #[arg(long, env = "RAGSPLICE_KNOWLEDGE", default_value = DEFAULT_NAME, value_name = "NAME")]
    knowledge: String,
    /// Remove the whole knowledge base
    #[arg(long, conflicts_with = "documents")]
    all: bool,
    #[command(flatten)]
    store: StoreArgs,
}

pub(super) async fn ingest(args: IngestArgs) -> anyhow::Result<()> {
    for path in &args.paths {
        path.metadata().with_context(|| path.display().to_string())?;
    }
    let engine = Engine::open(&args.store.load()?).await?;
    engine.begin_writing()?;
    let (mut written, mut removed, mut unchanged, mut skipped) = (0, 0, 0, 0);
    for path in &args.paths {
        let report = engine.ingest(&args.knowledge, path).await?;
        for (kind, complaints) in [("skipped", &report.skipped), ("warning:", &report.warnings)] {
            for (file, cause) in complaints {
                eprintln!("{}", printable(&format!("{kind} {}: {cause}", file.display())));
            }
        }
        written += report.written;
        removed += report.removed;
        unchanged += report.unchanged_files;
        skipped += report.skipped.len();
    }
    let knowledge = &args.knowledge;
    say(format_args!(
        "{knowledge}: {} written, {removed} removed; {} unchanged, {skipped} skipped",
        counted(written, "document"),
        counted(unchanged, "file")
    ))?;
    ensure!(skipped == 0 || written + unchanged > 0, "nothing could be read");
    engine.catch_up().await.context("the documents are stored and can be found by keyword, but have no vectors yet")
}

pub(super) async fn search(args: SearchArgs) -> anyhow::Result<()> {
    let config = args.store.load()?;
    let engine = open_existing(&config, &args.knowledge).await?;
    engine.store().run(Store::refresh).await?;
    if let Some(vectors) = &engine.retriever.vectors
        && let Err(error) = async { vectors.load(&engine.http).await.and(vectors.follow_stored().await) }.await
    {
        tracing::warn!(%error, "searching by keyword only");
    }
    if let Some(reranking) = &engine.retriever.reranking
        && let Err(error) = reranking.load(&engine.http).await
    {
        tracing::warn!(%error, "searching without the reranker");
    }
    let mut query = Query::ungated(&args.query, args.knowledge, args.top_k.into());
    query.min_relevance = query.min_relevance.filter(|_| !args.gate);
    let found = engine.retriever.search(query).await;
    ensure!(!found.degraded.contains(&Degraded::Retrieval), "the search failed");

    let base_url = config.public_url.map_or_else(|| format!("http://{}", config.listen), String::from);
    let mut passages: Vec<_> =
        (1..).zip(found.sources).map(|(n, source)| Citation { n, source, used: false, trigger: None }).collect();
    passages.iter_mut().for_each(|passage| passage.source.resolve_uri(&base_url));
    if args.json {
        return Ok(say(format_args!("{:#}", json!(passages)))?);
    }
    if passages.is_empty() {
        eprintln!("nothing found");
    }
    for Citation { n, source, .. } in passages {
        let path = [source.title].into_iter().chain(source.headings).collect::<Vec<_>>().join(" > ");
        let page = source.page.map(|page| format!(", p. {page}")).unwrap_or_default();
        let text = single_line(&source.text);
        let more = if text.len() > PREVIEW_BYTES { "…" } else { "" };
        say(format_args!(
            "[{n}] {:.2}  {path} ({}{page})\n    {}{more}",
            source.score,
            source.document,
            clip(&text, PREVIEW_BYTES)
        ))?;
    }
    Ok(())
}

pub(super) async fn list(args: ListArgs) -> anyhow::Result<()> {
    let engine = open_existing(&args.store.load()?, args.knowledge.as_slice()).await?;
    let record = &engine.store().record;
    let (rows, lines): (_, Vec<_>) = match &args.knowledge {
        Some(knowledge) => {
            let documents = record.documents(knowledge, u32::MAX)?;
            (
                json!(documents),
                documents
                    .iter()
                    .map(|d| format!("{}\t{}\t{}", d.name, counted(d.passages, "passage"), d.title))
                    .collect(),
            )
        }
        None => {
            let bases = record.knowledge_bases()?;
            let rows = bases.iter().map(|base| json!({"knowledge": base.name, "documents": base.documents})).collect();
            (rows, bases.iter().map(|base| format!("{}\t{}", base.name, counted(base.documents, "document"))).collect())
        }
    };
    Ok(if args.json { say(format_args!("{rows:#}")) } else { lines.iter().try_for_each(say) }?)
}

fn counted(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

pub(super) async fn remove(args: RemoveArgs) -> anyhow::Result<()> {
    let knowledge = &args.knowledge;
    let engine = open_existing(&args.store.load()?, std::slice::from_ref(knowledge)).await?;
    engine.begin_writing()?;
    let record = &engine.store().record;
    for name in &args.documents {
        ensure!(
            record.document(knowledge, name)?.is_some(),
            "{knowledge} has no document {name:?}; nothing was removed"
        );
    }
    for name in &args.documents {
        record.remove_document(knowledge, name)?;
        say(format_args!("removed {name}"))?;
    }
    if args.all {
        record.remove_knowledge(knowledge)?;
        say(format_args!("removed the knowledge base {knowledge}"))?;
    }
    Ok(engine.store().run(Store::refresh).await?)
}

/// Opens a store that must exist already and hold these knowledge bases, so that a typing mistake is not "no results".
pub(super) async fn open_existing(config: &Config, knowledge: &[String]) -> anyhow::Result<Engine> {
    let dir = config.data_dir.display();
    ensure!(Store::exists(&config.data_dir), "there is no store in {dir}; run `ragsplice ingest`, or pass --data-dir");
    let engine = Engine::open(config).await?;
    let known: Vec<_> = engine.store().record.knowledge_bases()?.into_iter().map(|base| base.name).collect();
    for name in knowledge {
        ensure!(
            known.contains(name) || config.sources.contains_key(name),
            "there is no knowledge base {name:?} in {dir}; it has: {}",
            known.join(", ")
        );
    }
    Ok(engine)
}
