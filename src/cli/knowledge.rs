//! `ingest`, `search`, `list` and `remove`. All of them work while `serve` has the same store open.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, ensure};
use serde_json::json;

use super::{
    settings::{StoreArgs, knowledge_name},
    terminal::{printable, say},
};
use crate::{
    config::{Config, DEFAULT_NAME},
    engine::Engine,
    index::{Store, Viewer},
    links::Links,
    report::{Citation, Degraded},
    retrieval::Query,
    text::{clip, single_line},
};

const PREVIEW_BYTES: usize = 400;
const MAX_NAMED: usize = 20;

#[derive(clap::Args)]
pub(super) struct IngestArgs {
    /// Files and folders
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The knowledge base to add them to
    #[arg(long, env = "RAGSPLICE_KNOWLEDGE", default_value = DEFAULT_NAME, value_name = "NAME", value_parser = knowledge_name)]
    knowledge: String,
    /// Read these source, settings or other files as text, such as '*.py'; may be repeated
    #[arg(long, value_name = "GLOB")]
    include: Vec<String>,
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
    #[arg(required_unless_present_any = ["all", "path"], value_name = "DOCUMENT")]
    documents: Vec<String>,
    /// The knowledge base to remove from
    #[arg(long, env = "RAGSPLICE_KNOWLEDGE", default_value = DEFAULT_NAME, value_name = "NAME")]
    knowledge: String,
    /// Remove the documents that came from this file or folder, which need not exist any longer
    #[arg(long, value_name = "PATH", conflicts_with_all = ["documents", "all"])]
    path: Option<PathBuf>,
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
    let mut config = args.store.load()?;
    if !args.include.is_empty() {
        let include = args.include.try_into().map_err(anyhow::Error::msg).context("--include")?;
        config.knowledge.entry(args.knowledge.clone()).or_default().include = include;
    }
    let engine = Engine::open(&config).await?;
    engine.begin_writing()?;
    let (mut written, mut removed, mut unchanged, mut skipped, mut passed_over, mut in_part) = (0, 0, 0, 0, 0, 0);
    for path in &args.paths {
        let report = engine.ingest(&args.knowledge, path).await?;
        crate::ingest::note_ingested(engine.store(), &args.knowledge, path)?;
        for (kind, complaints) in [("skipped", &report.skipped), ("warning:", &report.warnings)] {
            for (file, cause) in complaints {
                eprintln!("{}", printable(&format!("{kind} {}: {cause}", file.display())));
            }
        }
        name_passed_over(&report.passed_over);
        passed_over += report.passed_over.len();
        in_part += report.warnings.chunk_by(|a, b| a.0 == b.0).count();
        written += report.written;
        removed += report.removed;
        unchanged += report.unchanged_files;
        skipped += report.skipped.len();
    }
    let knowledge = &args.knowledge;
    let others = [(passed_over, "passed over"), (in_part, "read in part")].into_iter().filter(|(count, _)| *count > 0);
    let others: String = others.map(|(count, what)| format!(", {count} {what}")).collect();
    say(format_args!(
        "{knowledge}: {} written, {removed} removed; {} unchanged, {skipped} skipped{others}",
        counted(written, "document"),
        counted(unchanged, "file")
    ))?;
    ensure!(skipped == 0 || written + unchanged > 0, "nothing could be read");
    engine.catch_up().await.context("the documents are stored and can be found by keyword, but have no vectors yet")
}

/// A folder may hold thousands, so only the first few of each type are named.
fn name_passed_over(files: &[(PathBuf, String)]) {
    let mut types: BTreeMap<_, Vec<_>> = BTreeMap::new();
    files.iter().for_each(|(path, cause)| types.entry((cause, path.extension())).or_default().push(path));
    for ((cause, _), paths) in types {
        for path in paths.iter().take(MAX_NAMED) {
            eprintln!("{}", printable(&format!("passed over {}: {cause}", path.display())));
        }
        if paths.len() > MAX_NAMED {
            eprintln!("passed over {} more of that type", paths.len() - MAX_NAMED);
        }
    }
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
    let mut found = engine.retriever.search(query).await;
    ensure!(!found.degraded.contains(&Degraded::Retrieval), "the search failed");

    let own_url = config.public_url.as_ref().map_or_else(|| format!("http://{}", config.listen), ToString::to_string);
    Links { own_url, config: config.into(), signer: None }
        .resolve(engine.store(), &Viewer::Operator, &mut found.sources)
        .await;
    let passages: Vec<_> =
        (1..).zip(found.sources).map(|(n, source)| Citation { n, source, used: false, trigger: None }).collect();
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
            let documents = record.documents.all(knowledge)?;
            (
                json!(documents),
                documents
                    .iter()
                    .map(|d| format!("{}\t{}\t{}", d.name, counted(d.passages, "passage"), d.title))
                    .collect(),
            )
        }
        None => {
            let bases = record
                .knowledge
                .descriptions()?
                .into_iter()
                .map(|(name, _)| Ok((record.documents.count(&name)?, name)));
            let bases = bases.collect::<anyhow::Result<Vec<_>>>()?;
            let rows = bases.iter().map(|(count, name)| json!({"knowledge": name, "documents": count})).collect();
            (rows, bases.iter().map(|(count, name)| format!("{name}\t{}", counted(count, "document"))).collect())
        }
    };
    Ok(if args.json { say(format_args!("{rows:#}")) } else { lines.iter().try_for_each(say) }?)
}

pub(super) fn counted(count: impl ToString, noun: &str) -> String {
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
            record.documents.get(knowledge, name)?.is_some(),
            "{knowledge} has no document {name:?}; nothing was removed"
        );
    }
    for name in &args.documents {
        record.documents.remove(knowledge, name)?;
        say(format_args!("removed {name}"))?;
    }
    if let Some(path) = &args.path {
        let removed = crate::ingest::remove_root(engine.store(), knowledge, path)?;
        let removed = removed.with_context(|| format!("{knowledge} has never been filled from {}", path.display()))?;
        say(format_args!("removed {}", counted(removed, "document")))?;
    }
    if args.all {
        record.knowledge.remove(knowledge)?;
        say(format_args!("removed the knowledge base {knowledge}"))?;
    }
    Ok(engine.store().run(Store::refresh).await?)
}

/// Opens a store that must exist already and hold these knowledge bases, so that a typing mistake is not "no results".
pub(super) async fn open_existing(config: &Config, knowledge: &[String]) -> anyhow::Result<Engine> {
    let dir = config.place();
    ensure!(
        config.database.url.is_some() || Store::exists(&config.data_dir),
        "there is no store in {dir}; run `ragsplice ingest`, or pass --data-dir"
    );
    let engine = Engine::open(config).await?;
    let known: Vec<_> = engine.store().record.knowledge.all()?.into_iter().map(|base| base.name).collect();
    for name in knowledge {
        ensure!(
            known.contains(name) || config.sources.contains_key(name),
            "there is no knowledge base {name:?} in {dir}; it has: {}",
            known.join(", ")
        );
    }
    Ok(engine)
}
