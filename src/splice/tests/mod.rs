//! The core in a simulated world: scripted legs, a scripted search, and no clock but the test's.

mod grounding;
mod interruptions;
mod properties;
mod seams;
mod tags;
mod triggers;
mod verbatim;

use std::{collections::VecDeque, time::Instant};

use serde_json::{Value, json};

use super::{Event, Overlap, Plan, Splicer};
use crate::{
    config::{Limits, Profile},
    query::Lookup,
    report::{Degraded, Entailment, Found, Progress, Report, Source},
    wire::{ChatRequest, Chunk, Ending, Output, sse},
};

/// In a script, stands before a token of which the model is unsure.
const UNSURE: char = '¿';

#[derive(Debug, Clone)]
struct World {
    request: Value,
    profile: Profile,
    limits: Limits,
    overlap: Overlap,
    /// What the model writes in each leg.
    legs: Vec<String>,
    /// The passage that each search finds, in order. An empty one, or none, means that it finds nothing.
    passages: Vec<&'static str>,
    logprobs: bool,
    /// The characters in each delta, repeated as needed. Empty means a word to a delta.
    delta_sizes: Vec<usize>,
    /// The bytes in each network read, repeated as needed.
    read_sizes: Vec<usize>,
    /// How many deltas arrive while a search runs, as those of one chunk may.
    search_lag: usize,
    /// What the verifier says of every sentence, if there is one.
    verifier: Option<Result<Option<Entailment>, Degraded>>,
}

#[derive(Debug, Default)]
struct Outcome {
    text: String,
    /// The text that the client had when each search began, with the query.
    searches: Vec<(String, String)>,
    withheld: Vec<String>,
    verified: usize,
    prompts: Vec<Vec<Value>>,
    endings: Vec<Ending>,
    report: Report,
}

impl World {
    /// A turn with no up-front search and no check.
    fn new(legs: &[&str]) -> Self {
        let messages = json!([{"role": "user", "content": "Who built the ferry?"}]);
        Self {
            request: json!({"model": "m", "messages": messages, "ragsplice": {"upfront": "never", "grounding": "off"}}),
            profile: Profile::default(),
            limits: Limits::default(),
            overlap: Overlap::AfterInstruction,
            legs: legs.iter().map(|&leg| leg.into()).collect(),
            passages: vec!["Tarn Yard built it in 1998.", "The yard is in Oban.", "Oban is a port."],
            logprobs: false,
            delta_sizes: Vec::new(),
            read_sizes: vec![usize::MAX],
            search_lag: 0,
            verifier: None,
        }
    }

    fn option(mut self, name: &str, value: Value) -> Self {
        self.request["ragsplice"][name] = value;
        self
    }

    fn field(mut self, name: &str, value: Value) -> Self {
        self.request[name] = value;
        self
    }

    fn prefilling(self) -> Self {
        Self { overlap: Overlap::AfterPrefill, ..self }
    }

    fn core(&self) -> Splicer {
        let request = ChatRequest::parse(self.request.to_string().as_bytes()).unwrap();
        let plan = Plan::new(&self.profile, &request, self.limits).unwrap();
        Splicer::new(Plan { overlap: self.overlap, has_verifier: self.verifier.is_some(), ..plan }, request.messages)
    }

    /// Runs the turn a word, a character and a whole leg at a time, which must all give the same text.
    #[track_caller]
    fn run(&self) -> Outcome {
        let outcome = self.run_as_cut();
        for size in [1, usize::MAX] {
            let recut = Self { delta_sizes: vec![size], search_lag: 3, ..self.clone() }.run_as_cut();
            assert_eq!(recut.text, outcome.text, "with {size} characters to a delta");
        }
        outcome
    }

    fn run_as_cut(&self) -> Outcome {
        let (mut core, now, mut outcome) = (self.core(), Instant::now(), Outcome::default());
        let (mut chunks, mut search, mut is_verifying) = (VecDeque::new(), None, false);
        loop {
            match (core.poll_event(), search) {
                (Some(Event::Send(output)), _) => outcome.receive(output),
                (Some(Event::Search(Lookup { text: query, .. })), _) => {
                    search = Some((outcome.searches.len(), self.search_lag));
                    outcome.searches.push((outcome.text.clone(), query));
                }
                (Some(Event::CancelSearch), _) => search = None,
                (Some(Event::Verify(_)), _) => is_verifying = true,
                (Some(Event::EndLeg), _) => chunks.clear(),
                (Some(Event::StartLeg), _) => {
                    chunks = self.chunks(&self.legs[outcome.prompts.len()]);
                    outcome.prompts.push(core.messages().0);
                }
                (Some(Event::Finish), _) => break,
                (Some(Event::Prefetch(_) | Event::Checked(_) | Event::Score { .. }), _) => {}
                (None, _) if is_verifying && !core.wants_input() => {
                    (is_verifying, outcome.verified) = (false, outcome.verified + 1);
                    core.handle_entailment(now, self.verifier.unwrap());
                }
                (None, Some((index, lag))) if lag == 0 || chunks.is_empty() => {
                    search = None;
                    core.handle_found(now, self.found(index));
                }
                (None, _) => {
                    search = search.map(|(index, lag)| (index, lag - 1));
                    let chunk: Chunk = chunks.pop_front().expect("the core waits for something that will never come");
                    chunk.deltas.into_iter().for_each(|delta| core.handle_delta(now, delta));
                }
            }
        }
        let lists;
        (lists, outcome.endings, outcome.report) = core.conclude();
        lists.into_iter().for_each(|list| outcome.receive(list));
        outcome
    }

    fn found(&self, index: usize) -> Found {
        let source = |text: &&str| Source {
            title: format!("Doc *{index}*"),
            uri: format!("http://docs/{index} a"),
            text: (*text).into(),
            ..Source::default()
        };
        Found {
            sources: self.passages.get(index).filter(|text| !text.is_empty()).map(source).into_iter().collect(),
            ..Found::default()
        }
    }

    /// A leg as it comes out of the real decoder and parser.
    fn chunks(&self, script: &str) -> VecDeque<Chunk> {
        let mut bytes = Vec::new();
        for delta in self.deltas(script) {
            let mut choice = json!({"delta": {"content": delta.replace(UNSURE, "")}});
            if self.logprobs {
                choice["logprobs"] = json!({"content": tokens(&delta)});
            }
            sse::write_event(&mut bytes, &json!({"choices": [choice]}));
        }
        sse::write_event(&mut bytes, &json!({"choices": [{"delta": {}, "finish_reason": "stop"}]}));

        let (mut decoder, mut chunks, mut rest) = (sse::Decoder::new(1 << 20), VecDeque::new(), &bytes[..]);
        for &size in self.read_sizes.iter().cycle() {
            let (read, after) = rest.split_at(size.min(rest.len()));
            decoder.push(read);
            while let Some(event) = decoder.next_event().unwrap() {
                chunks.push_back(Chunk::parse(&event).unwrap());
            }
            rest = after;
            if rest.is_empty() {
                break;
            }
        }
        chunks
    }

    fn deltas(&self, script: &str) -> Vec<String> {
        let mut sizes = self.delta_sizes.iter().cycle().peekable();
        let mut deltas = vec![String::new()];
        for c in script.chars() {
            let last = deltas.last().unwrap();
            let full = sizes.peek().map_or(c == ' ', |&&size| last.chars().count() >= size);
            if full && !last.ends_with(UNSURE) {
                sizes.next();
                deltas.push(String::new());
            }
            deltas.last_mut().unwrap().push(c);
        }
        deltas
    }
}

/// A token to a character, so that cutting the text elsewhere moves no doubt.
fn tokens(delta: &str) -> Vec<Value> {
    let mut previous = ' ';
    let token = |c: char| {
        let logprob = if std::mem::replace(&mut previous, c) == UNSURE { -3.0 } else { -0.01 };
        (c != UNSURE).then(|| json!({"token": c.to_string(), "logprob": logprob}))
    };
    delta.chars().filter_map(token).collect()
}

impl Outcome {
    fn receive(&mut self, output: Output) {
        match output {
            Output::Delta { text, .. } => self.text += &text,
            Output::Progress(Progress::Searched { withheld, .. }) if !withheld.is_empty() => {
                self.withheld.push(withheld)
            }
            Output::Progress(Progress::Withheld { text, .. }) => self.withheld.push(text),
            _ => {}
        }
    }

    fn queries(&self) -> Vec<&str> {
        self.searches.iter().map(|(_, query)| query.as_str()).collect()
    }

    /// The content of the last message of a leg's prompt.
    fn last_message(&self, leg: usize) -> &str {
        self.prompts[leg].last().unwrap()["content"].as_str().unwrap()
    }
}
