//! `eval answers`: puts each question through the real proxy in each mode, and keeps a journal to resume from.

use std::{
    collections::HashMap,
    io::Write,
    path::{Path, PathBuf},
    time::Instant,
};

use anyhow::Context;
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Dataset, Mode, Question, citations, local_proxy::start_mode, modes::passage_budget};
use crate::{
    client::{Client, Update},
    config::{Config, Profile},
    engine::Engine,
    health::lock,
    meter::Meter,
    query::{Intent, Lookup, Purpose},
    retrieval::Query,
    text::hex,
    wire::{ApiError, Degraded, Progress, Retrieval, message, milliseconds},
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
    let asker = Asker { clients, engine, base: &base, run };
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
    let (meter, mut done) = (Meter::new("answering", "questions"), 0);
    while let Some(outcomes) = answered.next().await {
        results.iter_mut().zip(outcomes?).for_each(|((_, all), outcome)| all.push(outcome));
        done += 1;
        meter.set(done, dataset.questions.len() as u64);
    }
    Ok(results)
}

struct Asker<'a> {
    clients: HashMap<Mode, Client>,
    engine: Engine,
    base: &'a Profile,
    run: &'a Run,
}

impl Asker<'_> {
    async fn answer(&self, mode: Mode, question: &Question) -> anyhow::Result<Outcome> {
        if mode == Mode::Tool {
            return self.answer_with_tool(question).await;
        }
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
        let mut request =
            json!({"model": mode.name(), "messages": messages, "temperature": 0, "max_tokens": self.run.max_tokens});
        if mode == Mode::Tool {
            let parameters =
                json!({"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]});
            let search =
                json!({"name": "search", "description": "Search the user's documents.", "parameters": parameters});
            request["tools"] = json!([{"type": "function", "function": search}]);
        }
        request
    }

    async fn takes_tools(&self) -> anyhow::Result<bool> {
        match self.clients[&Mode::Tool].complete(&self.request(Mode::Tool, &Question::plain("Hello.".into()))).await {
            Err(error) if error.downcast_ref().is_some_and(|error: &ApiError| error.mentions(&["tool"])) => Ok(false),
            other => other.map(|_| true),
        }
    }

    /// The usual agent loop, over the same pipeline and within the same passage budget.
    async fn answer_with_tool(&self, question: &Question) -> anyhow::Result<Outcome> {
        let mut request = self.request(Mode::Tool, question);
        let mut outcome = Outcome::default();
        loop {
            let reply = self.clients[&Mode::Tool].complete(&request).await?;
            let said = &reply["choices"][0]["message"];
            outcome.legs += 1;
            outcome.tokens += reply["usage"]["total_tokens"].as_u64().unwrap_or(0);
            outcome.text = message::text(said);
            let calls =
                said["tool_calls"].as_array().filter(|calls| !calls.is_empty() && request["tool_choice"].is_null());
            let Some(calls) = calls else { return Ok(outcome) };
            let mut messages = request["messages"].as_array().cloned().unwrap_or_default();
            messages.push(said.clone());
            for call in calls {
                let arguments: Value =
                    serde_json::from_str(call["function"]["arguments"].as_str().unwrap_or("")).unwrap_or_default();
                let found = self.search(arguments["query"].as_str().unwrap_or(&question.text), &mut outcome).await;
                messages.push(json!({"role": "tool", "tool_call_id": call["id"], "content": found}));
            }
            request["messages"] = messages.into();
            if outcome.legs > self.base.max_splices {
                request["tool_choice"] = "none".into();
            }
        }
    }

    async fn search(&self, text: &str, outcome: &mut Outcome) -> String {
        let started = Instant::now();
        let (most, tokens) = self.base.evidence();
        let limit = most.min(passage_budget(self.base).saturating_sub(outcome.documents.len()));
        let purpose = Purpose::Evidence { intent: Intent::Answer, tokens };
        let lookup = Lookup { text: text.into(), limit, purpose, ..Lookup::default() };
        let found = self.engine.retriever.search(Query::for_prompt(lookup, self.base)).await;
        outcome.pause_ms += milliseconds(started.elapsed());
        outcome.documents.extend(found.sources.iter().map(|source| source.document.clone()));
        let passages: Vec<_> =
            found.sources.iter().map(|source| format!("{}\n{}", source.title, source.text)).collect();
        if passages.is_empty() { "Nothing found.".into() } else { passages.join("\n\n") }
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
