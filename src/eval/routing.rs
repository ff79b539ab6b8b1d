//! `eval routing`: deals a corpus out by title into several knowledge bases, and compares routing with searching all.

use std::{
    collections::HashMap,
    fs::File,
    io::{BufRead, BufReader, BufWriter, Write},
    path::Path,
};

use anyhow::{Context, ensure};
use serde::Serialize;
use serde_json::Value;

use super::{
    Dataset,
    metrics::{mean, recall},
    retrieval::{documents, run},
};
use crate::{engine::Engine, progress_bar::ProgressBar, retrieval::Query};

const DEPTH: usize = 5;

#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    /// Recall@5.
    pub searching_all: f64,
    pub routed: f64,
    /// The mean number of knowledge bases searched, counting all of them when the router falls back.
    pub searched: f64,
}

pub(crate) async fn compare(engine: &Engine, dataset: &Dataset, parts: usize) -> anyhow::Result<Outcome> {
    let (folder, names) =
        (engine.store().dir().with_extension("parts"), Vec::from_iter((1..=parts).map(|n| format!("part-{n}"))));
    deal(&dataset.corpus, &folder, &names)?;
    for name in &names {
        engine.ingest(name, &folder.join(name)).await?;
    }
    engine.catch_up().await?;

    let (bar, mut rows) = (ProgressBar::new("routing", "queries"), Vec::new());
    for question in &dataset.questions {
        let all = Query::ungated(&question.text, names.clone(), 2 * DEPTH);
        let routed = run(&engine.retriever, Query { route: true, ..all.clone() }).await?;
        let recall_of = |found| recall(&documents(found), &question.gold, DEPTH);
        rows.push([recall_of(&run(&engine.retriever, all).await?), recall_of(&routed), routed.searched.len() as f64]);
        bar.set(rows.len() as u64, dataset.questions.len() as u64);
    }
    let [searching_all, routed, searched] = [0, 1, 2].map(|column| mean(rows.iter().map(|row| row[column])));
    Ok(Outcome { searching_all, routed, searched })
}

/// Each new title goes to the next part, so an article stays together and each part has a mix of subjects.
fn deal(corpus: &Path, folder: &Path, names: &[String]) -> anyhow::Result<()> {
    let mut files = Vec::new();
    for name in names {
        std::fs::create_dir_all(folder.join(name))?;
        files.push(BufWriter::new(File::create(folder.join(name).join("corpus.jsonl"))?));
    }
    let mut part_of = HashMap::new();
    for (number, line) in (1..).zip(BufReader::new(File::open(corpus)?).lines()) {
        let place = || format!("{}:{number}", corpus.display());
        let line = line.with_context(place)?;
        let line = line.trim_start_matches('\u{FEFF}').trim();
        if !line.is_empty() {
            let record: Value = serde_json::from_str(line).with_context(place)?;
            let title = record.get("title").filter(|title| *title != "").unwrap_or(&record["_id"]).to_string();
            let next = part_of.len() % names.len();
            writeln!(files[*part_of.entry(title).or_insert(next)], "{line}")?;
        }
    }
    let (titles, parts) = (part_of.len(), names.len());
    ensure!(titles >= parts, "{} has {titles} titles, too few for --parts {parts}", corpus.display());
    Ok(files.iter_mut().try_for_each(Write::flush)?)
}
