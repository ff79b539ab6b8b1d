//! `calibrate`: fits the confidence threshold, since thresholds do not carry from one model or server to another.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use serde_json::json;
use toml_edit::{DocumentMut, Item, Table};

use super::{
    settings::{StoreArgs, UpstreamArgs, resolve_profile},
    terminal::say,
};
use crate::{
    client::Update,
    config::{Measure, Profile, Trigger},
    engine::Engine,
    eval::{read_questions, start_proxy},
    progress_bar::ProgressBar,
    report::Progress,
    wire::message,
};

const MIN_SENTENCES: usize = 5;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Sample questions: one a line, or a .jsonl file with a `text` field
    questions: PathBuf,
    /// The profile to fit
    #[arg(long, env = "RAGSPLICE_MODEL")]
    model: Option<String>,
    /// The share of sentences that should start a search
    #[arg(long, default_value_t = 0.3, value_name = "SHARE")]
    rate: f32,
    /// Use at most this many questions
    #[arg(long, default_value_t = 50, value_name = "N")]
    limit: usize,
    /// Print the threshold without writing it to the settings file
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    upstream: UpstreamArgs,
    #[command(flatten)]
    store: StoreArgs,
}

pub(super) async fn run(args: Args) -> anyhow::Result<()> {
    ensure!(args.rate > 0.0 && args.rate < 1.0, "--rate must be between 0 and 1");
    let mut questions = read_questions(&args.questions)?;
    questions.truncate(args.limit);
    let mut config = args.store.load_with(&args.upstream)?;
    let (name, profile) = resolve_profile(&config, args.model.as_deref())?;
    // Every sentence is measured and none is doubted, so the answers are those that the trigger would first see.
    let mut watching = Profile { triggers: Some(vec![Trigger::Confidence]), max_splices: Some(1), ..profile };
    let measure = watching.confidence.measure;
    watching.confidence.threshold = Some(if measure.is_worse(0.0, 1.0) { 0.0 } else { f32::MAX });
    config.profiles = [(name.clone(), watching)].into();
    let engine = Engine::open(&config).await?;
    for (knowledge, base) in &config.knowledge {
        for path in &base.paths {
            engine.ingest(knowledge, path).await?;
        }
    }
    engine.catch_up().await?;
    let client = start_proxy(config, engine).await?;

    let mut values = Vec::new();
    let bar = ProgressBar::new("asking", "questions");
    for (done, question) in (1..).zip(&questions) {
        let request = json!({"model": name, "messages": [message::new("user", &question.text)], "max_tokens": 128});
        let note = |update: Update| {
            if let Update::Progress(Progress::Measured { value }) = update {
                values.push(value);
            }
        };
        client.ask(request, note).await?;
        bar.set(done, questions.len() as u64);
    }
    drop(bar);
    let count = values.len();
    ensure!(
        count >= MIN_SENTENCES,
        "only {count} sentences were measured; give more questions, and check logprobs with `doctor`"
    );
    let threshold = fit(&mut values, measure, args.rate);
    let fired = values.iter().filter(|&&value| measure.is_worse(value, threshold as f32)).count();
    say(format_args!("threshold = {threshold} would doubt {fired} of {count} sentences"))?;
    match args.store.config.as_deref().filter(|_| !args.dry_run) {
        Some(file) => {
            write_threshold(file, &name, threshold).with_context(|| format!("cannot update {}", file.display()))?;
            say(format_args!("written to {}", file.display()))?;
        }
        None => say(format_args!("to use it, put it under [profiles.{name:?}.confidence]"))?,
    }
    Ok(())
}

/// The midpoint between the last sentence that should be doubted and the first that should not.
fn fit(values: &mut [f32], measure: Measure, rate: f32) -> f64 {
    values.sort_by(|a, b| if measure.is_worse(0.0, 1.0) { a.total_cmp(b) } else { b.total_cmp(a) });
    let doubted = ((values.len() as f32 * rate).round() as usize).clamp(1, values.len() - 1);
    (f64::from(values[doubted - 1].midpoint(values[doubted])) * 1e4).round() / 1e4
}

/// Keeps the file's comments and layout, and replaces it in one step.
fn write_threshold(file: &Path, profile: &str, threshold: f64) -> anyhow::Result<()> {
    let file = file.canonicalize()?;
    let bytes = std::fs::read(&file)?;
    let mut document: DocumentMut = encoding_rs::UTF_8.decode(&bytes).0.parse()?;
    let mut item = document.as_item_mut();
    for key in ["profiles", profile, "confidence"] {
        if item.is_table() && item.get(key).is_none() {
            let mut table = Table::new();
            table.set_implicit(true);
            item[key] = Item::Table(table);
        }
        item = &mut item[key];
    }
    let mut value = toml_edit::Value::from(threshold);
    if let Some(old) = item.get("threshold").and_then(Item::as_value) {
        *value.decor_mut() = old.decor().clone();
    }
    item["threshold"] = value.into();
    let replacement = tempfile::NamedTempFile::new_in(file.parent().context("it has no folder")?)?;
    std::fs::write(&replacement, document.to_string())?;
    std::fs::set_permissions(&replacement, file.metadata()?.permissions())?;
    replacement.persist(&file)?;
    Ok(())
}
