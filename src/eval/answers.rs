//! `eval answers`: puts each question through the real proxy in each mode, and keeps a journal to resume from.

use std::{
    collections::HashMap,
    io::Write,
    path::{Path, PathBuf},
};

use anyhow::Context;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Dataset, Mode, Question, citations, local_proxy::start_mode};
use crate::{
    client::{Client, Update},
    config::{Config, Profile},
    engine::Engine,
    progress_bar::ProgressBar,
    report::{Degraded, Progress, Retrieval},
    sync::lock,
    text::hex,
    wire::message,
};

pub(crate) struct Run {
    pub modes: Vec<Mode>,
    pub system: String,
    pub max_tokens: u64,
    pub concurrency: usize,
}

/// One answer, as the journal keeps it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub text: String,
    /// The documents of the passages in the prompt.
    pub documents: Vec<String>,
    pub retrievals: Vec<Retrieval>,
    pub degraded: Vec<Degraded>,
    pub legs: usize,
    pub tokens: u64,
    pub pause_ms: f64,
    /// How many sentences had a marker, and how many of those a passage that they name supports.
    pub cited: usize,
    pub cited_and_supported: usize,
    /// The sentences that the check kept from the client.
    pub withheld: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    /// A hash of everything that shapes the answer, so that a changed setting is not answered from the journal.
    key: String,
    mode: Mode,
    question: String,
    #[serde(flatten)]
    outcome: Outcome,
}

/// The outcomes of each mode, in the order of the questions. The tool mode is left out if the model refuses tools.
pub(crate) async fn run(
    config: Config,
    engine: Engine,
    base: Profile,
    dataset: &Dataset,
    run: &Run,
) -> anyhow::Result<Vec<(Mode, Vec<Outcome>)>> {
    let base = Profile { knowledge: vec![dataset.knowledge.clone()], ..base };
    let shared = format!(
        "{:?}",
        (
            env!("CARGO_PKG_VERSION"),
            &config.upstreams,
            &config.search,
            &config.embedding,
            &config.rerank,
            &config.scorer,
            &config.verifier
        )
    );
    let key = |mode: Mode, question: &Question| {
        let own = format!("{:?}", (mode, mode.profile(&base), &run.system, run.max_tokens, question.messages()));
        hex(&Sha256::digest(shared.clone() + &own)[..12])
    };
    let journal = Journal::open(&config.data_dir.join("answers.jsonl"))?;
    if let Some(verifier) = &engine.verifier {
        verifier.load(&engine.http).await?;
    }
    let mut clients = HashMap::new();
    for &mode in &run.modes {
        clients.insert(mode, start_mode(mode, &base, &config, &engine).await?);
    }
    let asker = Asker { clients, engine, run };
    let mut modes = run.modes.clone();
    if modes.contains(&Mode::Tool) && !asker.takes_tools().await? {
        tracing::warn!("the model refuses tools, so the tool mode is left out");
        modes.retain(|&mode| mode != Mode::Tool);
    }

    // The modes of one question run in a row, where they share the upstream's prefix cache.
    let answer_in_every_mode = async |question: &Question| {
        let mut outcomes = Vec::new();
        for &mode in &modes {
            let key = key(mode, question);
            outcomes.push(match journal.known.get(&key) {
                Some(outcome) => outcome.clone(),
                None => {
                    let outcome = asker.answer(mode, question).await.context("run the same command again to resume")?;
                    journal.add(Entry { key, mode, question: question.text.clone(), outcome })?
                }
            });
        }
        anyhow::Ok(outcomes)
    };
    let mut answered =
        stream::iter(&dataset.questions).map(|question| answer_in_every_mode(question)).buffered(run.concurrency);
    let mut results: Vec<_> = modes.iter().map(|&mode| (mode, Vec::new())).collect();
    let (bar, mut done) = (ProgressBar::new("answering", "questions"), 0);
    while let Some(outcomes) = answered.next().await {
        results.iter_mut().zip(outcomes?).for_each(|((_, all), outcome)| all.push(outcome));
        done += 1;
        bar.set(done, dataset.questions.len() as u64);
    }
    Ok(results)
}

struct Asker<'a> {
    clients: HashMap<Mode, Client>,
    engine: Engine,
    run: &'a Run,
}

impl Asker<'_> {
    async fn answer(&self, mode: Mode, question: &Question) -> anyhow::Result<Outcome> {
        let mut withheld = Vec::new();
        let note = |update: Update| {
            if let Update::Progress(Progress::Withheld { text, .. }) = update {
                withheld.push(text);
            }
        };
        let answer = self.clients[&mode].ask(self.request(mode, question), note).await?;
        let report = answer.report;
        let support =
            citations::support(&answer.text, question, &report.citations, self.engine.verifier.as_deref()).await?;
        Ok(Outcome {
            cited: support.len(),
            cited_and_supported: support.into_iter().filter(|&is_supported| is_supported).count(),
            withheld,
            text: answer.text,
            documents: report.citations.into_iter().map(|citation| citation.source.document).collect(),
            retrievals: report.retrievals,
            degraded: report.degraded.into_iter().collect(),
            legs: report.legs,
            tokens: answer.tokens,
            pause_ms: report.pause_ms,
        })
    }

    fn request(&self, mode: Mode, question: &Question) -> Value {
        let system =
            Some(&self.run.system).filter(|system| !system.is_empty()).map(|system| message::new("system", system));
        let messages: Vec<_> = system.into_iter().chain(question.messages()).collect();
        json!({"model": mode.name(), "messages": messages, "temperature": 0, "max_tokens": self.run.max_tokens})
    }

    async fn takes_tools(&self) -> anyhow::Result<bool> {
        let greeting = self.request(Mode::Tool, &Question::plain("Hello.".into()));
        Ok(!self.clients[&Mode::Tool].ask(greeting, |_| ()).await?.report.degraded.contains(&Degraded::Tools))
    }
}

struct Journal {
    path: PathBuf,
    known: HashMap<String, Outcome>,
    file: std::sync::Mutex<std::fs::File>,
}

impl Journal {
    fn open(path: &Path) -> anyhow::Result<Self> {
        let name = || path.display().to_string();
        let mut file = std::fs::File::options().create(true).append(true).open(path).with_context(name)?;
        let bytes = std::fs::read(path).with_context(name)?;
        // An interruption may have left half a line.
        if bytes.last().is_some_and(|&last| last != b'\n') {
            writeln!(file).with_context(name)?;
        }
        let entries = bytes.split(|&b| b == b'\n').filter_map(|line| serde_json::from_slice::<Entry>(line).ok());
        Ok(Self {
            path: path.into(),
            known: entries.map(|entry| (entry.key, entry.outcome)).collect(),
            file: file.into(),
        })
    }

    fn add(&self, entry: Entry) -> anyhow::Result<Outcome> {
        let line = format!("{}\n", json!(entry));
        lock(&self.file).write_all(line.as_bytes()).with_context(|| self.path.display().to_string())?;
        Ok(entry.outcome)
    }
}
