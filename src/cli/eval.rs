//! `eval` and its subcommands.

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::ValueEnum;
use serde_json::json;

use super::{
    settings::{StoreArgs, UpstreamArgs, resolve_profile},
    terminal::say,
};
use crate::{
    config::Config,
    engine::Engine,
    eval::{
        self, Dataset, Mode, Question, Row, answers, conversations, evidence, grounding, read_questions, retrieval,
        routing,
    },
    fitted::{Trial, set_trials},
    http::http_client,
    verifier::Verifier,
};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(subcommand)]
    command: Command,
    /// Another value for a fitted constant. It is for `benches/fit.py`, and its names follow the source
    #[arg(long, hide = true)]
    trial: Vec<Trial>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// nDCG, recall, all-gold and latency for each stage of the search
    Retrieval(RetrievalArgs),
    /// What reaches the up-front prompt, with no model
    Evidence(EvidenceArgs),
    /// Answers through the real proxy, compared with no retrieval and with plain RAG
    Answers(AnswersArgs),
    /// The check of sentences, against answers whose unsupported spans are labelled
    Grounding(GroundingArgs),
    /// Recall on follow-up questions and on changes of subject, with and without the working memory
    Conversations(SetArgs),
    /// Recall and knowledge bases searched when the corpus is split and the router chooses
    Routing(RoutingArgs),
}

#[derive(clap::Args)]
struct SetArgs {
    /// A folder with documents/ and questions.jsonl, or with BEIR's corpus.jsonl, queries.jsonl and qrels
    dir: PathBuf,
    /// Pass over this many questions first, such as those used for fitting
    #[arg(long, default_value_t = 0, value_name = "N")]
    skip: usize,
    /// Use at most this many questions
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Use only the questions with exactly this many gold documents
    #[arg(long, value_name = "N")]
    hops: Option<usize>,
    /// Shuffle the questions with this seed before skipping
    #[arg(long, value_name = "SEED")]
    shuffle: Option<u64>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Args)]
struct RetrievalArgs {
    #[command(flatten)]
    set: SetArgs,
    /// Also measure the relevance gate, with these questions that the corpus does not answer
    #[arg(long, value_name = "FILE")]
    unrelated: Option<PathBuf>,
}

#[derive(clap::Args)]
struct EvidenceArgs {
    #[command(flatten)]
    set: SetArgs,
    /// The profile from which modes other than `defaults` and `plain-rag` start [default: the first by name]
    #[arg(long)]
    model: Option<String>,
    /// The modes to compare, separated by commas
    #[arg(long, value_delimiter = ',', default_value = "plain-rag,defaults")]
    modes: Vec<Mode>,
}

#[derive(clap::Args)]
struct AnswersArgs {
    #[command(flatten)]
    set: SetArgs,
    /// The profile or model to measure
    #[arg(long, env = "RAGSPLICE_MODEL")]
    model: Option<String>,
    /// The modes to compare, separated by commas [default: all]
    #[arg(long, value_delimiter = ',')]
    modes: Vec<Mode>,
    /// The system message of every mode
    #[arg(long, default_value = "Answer the question in one sentence.")]
    system: String,
    /// The cap on the answer's length
    #[arg(long, default_value_t = 64, value_name = "N")]
    max_tokens: u64,
    /// How many questions to ask at once
    #[arg(long, default_value_t = 1, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    concurrency: u8,
    #[command(flatten)]
    upstream: UpstreamArgs,
}

#[derive(clap::Args)]
struct GroundingArgs {
    /// JSON lines with `passages`, `response`, `spans` and, if there is one, `question`
    file: PathBuf,
    /// Pass over this many rows first, such as those used for fitting
    #[arg(long, default_value_t = 0, value_name = "N")]
    skip: usize,
    /// Use at most this many rows
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    store: StoreArgs,
}

#[derive(clap::Args)]
struct RoutingArgs {
    #[command(flatten)]
    set: SetArgs,
    /// How many knowledge bases to split the corpus into, by title
    #[arg(long, default_value_t = 8, value_name = "N", value_parser = clap::value_parser!(u8).range(2..))]
    parts: u8,
}

pub(super) async fn run(Args { command, trial }: Args) -> anyhow::Result<()> {
    set_trials(trial);
    match command {
        Command::Retrieval(args) => score_retrieval(args).await,
        Command::Evidence(args) => score_evidence(args).await,
        Command::Answers(args) => score_answers(args).await,
        Command::Grounding(args) => score_grounding(args).await,
        Command::Conversations(set) => score_conversations(set).await,
        Command::Routing(args) => score_routing(args).await,
    }
}

async fn score_grounding(GroundingArgs { file, skip, limit, json, store }: GroundingArgs) -> anyhow::Result<()> {
    let rows: Vec<_> = grounding::read(&file)?.into_iter().skip(skip).take(limit.unwrap_or(usize::MAX)).collect();
    ensure!(!rows.is_empty(), "--skip and --limit leave no row");
    let verifier = Verifier::new(&store.load()?)?;
    if let Some(verifier) = &verifier {
        verifier.load(&http_client().build()?).await?;
    }
    let scores = grounding::score(&rows, verifier.as_ref()).await?;
    if json {
        return Ok(say(format_args!("{:#}", json!(scores)))?);
    }
    let grounding::Scores { responses, sentences, p50_ms, p95_ms, .. } = scores;
    say(format_args!("{responses} responses, {sentences} sentences; {p50_ms:.1} ms each at p50, {p95_ms:.1} at p95"))?;
    let shares = [
        ("response F1", scores.response_f1),
        ("  precision", scores.response_precision),
        ("  recall", scores.response_recall),
        ("labelled sentences flagged", scores.sentence_recall),
        ("clean sentences flagged", scores.false_flags),
        ("clean sentences withheld", scores.false_rewrites),
        ("clean facts left uncited", scores.clean_uncited),
        ("labelled sentences cited", scores.labelled_cited),
        ("sentences put to the verifier", scores.verified),
    ];
    Ok(shares.into_iter().try_for_each(|(name, share)| say(format_args!("{name:<30}{:>6}", percent(Some(share)))))?)
}

async fn score_conversations(set: SetArgs) -> anyhow::Result<()> {
    let dataset = set.select(Question::has_gold)?;
    let engine = prepare(&mut set.store.load()?, &dataset).await?;
    let rows = conversations::rows(&engine.retriever, &dataset).await?;
    if set.json {
        return Ok(say(format_args!("{:#}", json!(rows)))?);
    }
    say("recall@5             questions  spelt out  without memory  with memory")?;
    for conversations::Row { conversation, questions, spelt_out, without_memory, with_memory } in rows {
        say(format_args!(
            "{conversation:<21}{questions:>9}{spelt_out:>11.3}{without_memory:>16.3}{with_memory:>13.3}"
        ))?;
    }
    Ok(())
}

async fn score_routing(RoutingArgs { set, parts }: RoutingArgs) -> anyhow::Result<()> {
    let (dataset, mut config) = (set.select(Question::has_gold)?, set.store.load()?);
    config.database.url = None;
    config.data_dir.push(format!("{}-in-{parts}", dataset.knowledge));
    let outcome = routing::compare(&Engine::open(&config).await?, &dataset, parts.into()).await?;
    if set.json {
        return Ok(say(format_args!("{:#}", json!(outcome)))?);
    }
    let (routing::Outcome { searching_all, routed, searched }, queries) = (outcome, dataset.questions.len());
    Ok(say(format_args!(
        "{queries} queries\nsearching all {parts}: recall@5 {searching_all:.3}\nrouted: recall@5 {routed:.3}, searching {searched:.2}"
    ))?)
}

async fn score_retrieval(RetrievalArgs { set, unrelated }: RetrievalArgs) -> anyhow::Result<()> {
    let unrelated = unrelated.as_deref().map(read_questions).transpose()?;
    let mut config = set.store.load()?;
    let dataset = set.select(Question::has_gold)?;
    let engine = prepare(&mut config, &dataset).await?;
    let stages = retrieval::stages(&engine.retriever, config.search, &dataset).await?;
    let gate = match &unrelated {
        Some(unrelated) => Some(retrieval::gate(&engine.retriever, &dataset, unrelated).await?),
        None => None,
    };
    if set.json {
        return Ok(say(format_args!(
            "{:#}",
            json!({"queries": dataset.questions.len(), "stages": stages, "gate": gate})
        ))?);
    }
    say(format_args!(
        "{} queries\nstage     nDCG@10  recall@5  recall@10  all gold@6  p50 ms  p95 ms",
        dataset.questions.len()
    ))?;
    for retrieval::Stage { stage, ndcg_at_10, recall_at_5, recall_at_10, all_gold_at_6, p50_ms, p95_ms } in stages {
        say(format_args!(
            "{stage:<9}{ndcg_at_10:>8.3}{recall_at_5:>10.3}{recall_at_10:>11.3}{all_gold_at_6:>12.3}{p50_ms:>8.1}{p95_ms:>8.1}"
        ))?;
    }
    if let Some(gate) = gate {
        let (kept, refused) = (gate.related_kept * 100.0, gate.unrelated_refused.unwrap_or(0.0) * 100.0);
        say(format_args!(
            "gate: {kept:.1}% of related questions keep a gold passage, {refused:.1}% of unrelated ones get none"
        ))?;
    }
    Ok(())
}

async fn score_evidence(EvidenceArgs { set, model, modes }: EvidenceArgs) -> anyhow::Result<()> {
    let written = set.store.read()?;
    let profile = match &model {
        Some(model) => resolve_profile(&written, Some(model))?.1,
        None => written.profiles.into_values().next().unwrap_or_default(),
    };
    let (mut config, dataset) = (set.store.load()?, set.select(|_| true)?);
    evidence::stand_in(&mut config).await?;
    let engine = prepare(&mut config, &dataset).await?;
    let mut rows = Vec::new();
    for mode in modes {
        rows.push(evidence::measure(mode, &profile, &config, &engine, &dataset).await?);
    }
    let questions = dataset.questions.len();
    if set.json {
        return Ok(say(format_args!("{:#}", json!({"questions": questions, "modes": rows})))?);
    }
    say(format_args!(
        "{questions} questions\nmode        any gold  all gold  all phrases   stale   empty  passages  characters"
    ))?;
    for evidence::Row { mode, any_gold, all_gold, all_phrases, stale, empty, passages, characters, .. } in rows {
        let [any_gold, all_gold, all_phrases, stale, empty] =
            [any_gold, all_gold, all_phrases, stale, empty].map(percent);
        say(format_args!(
            "{:<12}{any_gold:>8}{all_gold:>10}{all_phrases:>13}{stale:>8}{empty:>8}{passages:>10.1}{characters:>12.0}",
            mode.name()
        ))?;
    }
    Ok(())
}

fn percent(share: Option<f64>) -> String {
    share.map_or_else(|| "-".into(), |share| format!("{:.1}", share * 100.0))
}

async fn score_answers(args: AnswersArgs) -> anyhow::Result<()> {
    let mut config = args.set.store.load_with(&args.upstream)?;
    let (_, profile) = resolve_profile(&config, args.model.as_deref())?;
    let dataset =
        args.set.select(|question| question.has_evidence() || question.has_answer() || question.is_unanswerable())?;
    ensure!(
        dataset.questions.iter().any(|question| question.has_answer() || question.is_unanswerable()),
        "no question has `answers`, `parts` or `answer_patterns`, or is unanswerable"
    );
    let engine = prepare(&mut config, &dataset).await?;
    let modes = if args.modes.is_empty() { Mode::value_variants().into() } else { args.modes };
    let run =
        answers::Run { modes, system: args.system, max_tokens: args.max_tokens, concurrency: args.concurrency.into() };
    let results = answers::run(config, engine, profile, &dataset, &run).await?;
    let (baseline, rows) = eval::summarise(&dataset.questions, &results).context("no mode could be run")?;

    let questions = dataset.questions.len();
    if args.set.json {
        return Ok(say(format_args!("{:#}", json!({"questions": questions, "baseline": baseline, "modes": rows})))?);
    }
    say(format_args!(
        "{questions} questions; in brackets, the 95% interval of the difference from {}",
        baseline.name()
    ))?;
    say(format_args!(
        "{:<16}{:<17}{:<17}{:<17}{:<17}{:<17}parts  declined  passages  legs  tokens  pause ms",
        "mode", "EM", "F1", "contained", "all gold", "right"
    ))?;
    for row in &rows {
        let &Row { mode, parts, declined, passages, legs, tokens, pause_ms, degraded, .. } = row;
        let cells = [&row.em, &row.f1, &row.contained, &row.all_gold, &row.right].map(|score| {
            let [low, high] = score.versus_baseline.map(|bound| bound * 100.0);
            let interval = if mode == baseline { String::new() } else { format!("[{low:+.0}, {high:+.0}]") };
            format!("{:<5.1}{interval:<12}", score.mean * 100.0)
        });
        let degraded = if degraded > 0 { format!("  ({degraded} degraded)") } else { String::new() };
        say(format_args!(
            "{:<16}{}{:>5}{:>10}{passages:>10.1}{legs:>6.2}{tokens:>8.0}{pause_ms:>10.0}{degraded}",
            mode.name(),
            cells.concat(),
            percent(parts),
            percent(declined)
        ))?;
    }
    say("\nmode            wrong answers  wrong refusals  cited and supported")?;
    for Row { mode, wrong_answers, wrong_refusals, cited_supported, .. } in rows {
        let [answers, refusals, supported] = [wrong_answers, wrong_refusals, cited_supported].map(percent);
        say(format_args!("{:<16}{answers:>13}{refusals:>16}{supported:>21}", mode.name()))?;
    }
    Ok(())
}

impl SetArgs {
    /// Of the questions that are `usable` for a measure, those that the flags ask for.
    fn select(&self, usable: fn(&Question) -> bool) -> anyhow::Result<Dataset> {
        let mut dataset = Dataset::read(&self.dir)?;
        let questions = &mut dataset.questions;
        questions.retain(usable);
        ensure!(!questions.is_empty(), "no question in {} has the labels that this measure needs", self.dir.display());
        questions.retain(|question| self.hops.is_none_or(|hops| question.gold.len() == hops));
        if let Some(seed) = self.shuffle {
            fastrand::Rng::with_seed(seed).shuffle(questions);
        }
        questions.drain(..self.skip.min(questions.len()));
        questions.truncate(self.limit.unwrap_or(usize::MAX));
        ensure!(!questions.is_empty(), "--skip, --limit and --hops leave no question");
        Ok(dataset)
    }
}

/// Each set gets a store of its own inside the data directory, apart from the user's documents and their statistics.
async fn prepare(config: &mut Config, dataset: &Dataset) -> anyhow::Result<Engine> {
    config.database.url = None;
    config.data_dir.push(&dataset.knowledge);
    let engine = Engine::open(config).await?;
    eval::prepare(&engine, dataset).await?;
    Ok(engine)
}
