//! Recent turns, as the page shows them. They are kept in memory only, and only while recording is on.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::{Arc, Mutex},
    time::Instant,
};

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    clock::unix_now,
    index::Viewer,
    report::{CheckedSentence, Considered, Marker, Progress, Report, Retrieval, Source, Verdict, milliseconds},
    sync::lock,
    text::clip,
    upstream::Target,
    wire::{Delta, Object, merge_fields},
};

const MAX_TURNS: usize = 1000;
/// The cap on each text of a turn: the question, the answer, and all that the model wrote.
const MAX_TEXT_BYTES: usize = 64 << 10;

pub(crate) struct Inspector {
    /// Oldest first.
    turns: Mutex<VecDeque<Arc<Recorded>>>,
    max_bytes: usize,
}

pub(crate) struct Recorded {
    pub id: String,
    pub model: String,
    /// Everything that the turn was free to search.
    pub knowledge: Vec<String>,
    pub viewer: Viewer,
    /// Every document that it quotes or names, with its knowledge base.
    pub documents: BTreeSet<(String, String)>,
    pub summary: Value,
    pub detail: Bytes,
}

/// A turn under way. Its drafts and its observer all write to it.
pub(crate) type Recording = Arc<Mutex<Trace>>;

#[derive(Serialize)]
pub(crate) struct Trace {
    id: String,
    created: u64,
    profile: String,
    user: Option<String>,
    question: String,
    answer: String,
    pub threshold: Option<f32>,
    pub error: Option<String>,
    pub usage: Option<Value>,
    pub report: Option<Report>,
    legs: Vec<Leg>,
    searches: Vec<Search>,
    withheld: Vec<Withheld>,
    so_far: SoFar,
    #[serde(skip)]
    documents: BTreeSet<(String, String)>,
    #[serde(skip)]
    started: Instant,
    #[serde(skip)]
    written_bytes: usize,
    /// The characters that the current draft has released.
    #[serde(skip)]
    pub released_chars: usize,
}

#[derive(Serialize)]
struct Leg {
    upstream: String,
    model: String,
    started_ms: f64,
    first_token_ms: Option<f64>,
    last_token_ms: Option<f64>,
    tokens: Vec<Token>,
    reasoning: String,
    /// Of the proxy's functions and the client's, by their index.
    calls: BTreeMap<u64, Object>,
}

/// Stands in for the report of a turn that was stopped or has failed.
#[derive(Default, Serialize)]
struct SoFar {
    sentences: Vec<CheckedSentence>,
    markers: Vec<Marker>,
    passages: BTreeMap<usize, Source>,
}

#[derive(Serialize)]
struct Withheld {
    offset: usize,
    legs_before: usize,
    text: String,
    verdict: Verdict,
    quote: Option<String>,
}

#[derive(Serialize)]
struct Token {
    text: String,
    probability: Option<f32>,
}

#[derive(Serialize)]
struct Search {
    #[serde(flatten)]
    retrieval: Retrieval,
    at_ms: f64,
    legs_before: usize,
    offset: usize,
    withheld: String,
    passages: Vec<usize>,
    candidates: Vec<Candidate>,
}

#[derive(Serialize)]
struct Candidate {
    #[serde(flatten)]
    considered: Considered,
    /// The number under which this search put it in the prompt.
    n: Option<usize>,
}

impl Inspector {
    pub(crate) fn new(max_bytes: usize) -> Self {
        Self { turns: Mutex::default(), max_bytes }
    }

    /// Files a turn that has ended, and forgets the oldest ones to make room.
    pub(crate) fn file(&self, trace: &Trace, status: &str, knowledge: Vec<String>, viewer: Viewer) {
        let (mut detail, ms) = (json!(trace), trace.now());
        (detail["status"], detail["ms"]) = (status.into(), ms.into());
        if trace.report.is_some() {
            detail["so_far"].take();
        }
        let summary = json!({
            "id": trace.id, "created": trace.created, "profile": trace.profile, "user": trace.user, "status": status,
            "question": clip(&trace.question, 300), "legs": trace.legs.len(), "searches": trace.searches.len(), "ms": ms,
        });
        let (id, model, detail) = (trace.id.clone(), trace.profile.clone(), detail.to_string().into());
        let cited = trace.report.iter().flat_map(|report| &report.citations).map(|citation| &citation.source);
        let mut documents = trace.documents.clone();
        documents.extend(cited.map(|source| (source.knowledge.clone(), source.document.clone())));
        let recorded = Recorded { id, model, knowledge, viewer, documents, summary, detail };
        if recorded.detail.len() > self.max_bytes {
            return;
        }
        let mut turns = lock(&self.turns);
        turns.push_back(Arc::new(recorded));
        let mut bytes: usize = turns.iter().map(|turn| turn.detail.len()).sum();
        while bytes > self.max_bytes || turns.len() > MAX_TURNS {
            bytes -= turns.pop_front().map_or(bytes, |oldest| oldest.detail.len());
        }
    }

    /// Newest first.
    pub(crate) fn turns(&self) -> Vec<Arc<Recorded>> {
        lock(&self.turns).iter().rev().cloned().collect()
    }
}

impl Trace {
    pub(crate) fn start(id: &str, profile: &str, user: &str, question: &str) -> Self {
        Self {
            id: id.into(),
            created: unix_now(),
            profile: clip(profile, 256).into(),
            user: Some(clip(user, 256).to_owned()).filter(|user| !user.is_empty()),
            question: clip(question, MAX_TEXT_BYTES).into(),
            answer: String::new(),
            threshold: None,
            error: None,
            usage: None,
            report: None,
            legs: Vec::new(),
            searches: Vec::new(),
            withheld: Vec::new(),
            so_far: SoFar::default(),
            documents: BTreeSet::new(),
            started: Instant::now(),
            written_bytes: 0,
            released_chars: 0,
        }
    }

    pub(crate) fn open_leg(&mut self, target: &Target) {
        let (upstream, model, started_ms) = (target.upstream.name.clone(), clip(&target.model, 256).into(), self.now());
        self.legs.push(Leg {
            upstream,
            model,
            started_ms,
            first_token_ms: None,
            last_token_ms: None,
            tokens: Vec::new(),
            reasoning: String::new(),
            calls: BTreeMap::new(),
        });
    }

    /// What the model wrote, whether or not the client will see it.
    pub(crate) fn written(&mut self, delta: &Delta) {
        let now = Some(self.now());
        let Some(leg) = self.legs.last_mut().filter(|_| delta.choice == 0) else { return };
        let thought = delta.extras.reasoning().find_map(|(_, value)| value.as_str()).unwrap_or_default();
        let calls = delta.extras.delta.get("tool_calls").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let bytes = delta.text.len() + thought.len() + calls.iter().map(|call| call.to_string().len()).sum::<usize>();
        if bytes == 0 {
            return;
        }
        (leg.first_token_ms, leg.last_token_ms) = (leg.first_token_ms.or(now), now);
        self.written_bytes += bytes;
        if self.written_bytes > MAX_TEXT_BYTES {
            return;
        }
        leg.reasoning += thought;
        for (place, call) in (0..).zip(calls) {
            let whole = leg.calls.entry(call["index"].as_u64().unwrap_or(place)).or_default();
            merge_fields(whole, call["function"].as_object().cloned().unwrap_or_default());
        }
        if !delta.text.is_empty() {
            let known =
                delta.tokens.iter().map(|token| token.logprob).filter(|&logprob| logprob > crate::wire::Token::UNKNOWN);
            leg.tokens.push(Token { text: delta.text.clone(), probability: known.reduce(f32::min).map(f32::exp) });
        }
    }

    pub(crate) fn progressed(&mut self, progress: &Progress) {
        let (offset, legs_before) = (self.released_chars, self.legs.len());
        match progress {
            Progress::Searched { retrieval, withheld, passages, candidates, sources } => {
                self.documents.extend(sources.iter().map(|it| (it.knowledge.clone(), it.document.clone())));
                self.documents.extend(candidates.iter().map(|it| (it.knowledge.clone(), it.document.clone())));
                let numbered = || passages.iter().map(|&(n, _)| n).zip(sources);
                self.so_far.passages.extend(numbered().map(|(n, source)| (n, source.clone())));
                let candidate = |considered: &Considered| {
                    let id = considered.passage;
                    let found = numbered().find(|(_, source)| source.passage == id || source.covers.contains(&id));
                    Candidate { considered: considered.clone(), n: found.map(|(n, _)| n) }
                };
                self.searches.push(Search {
                    retrieval: retrieval.clone(),
                    at_ms: self.now(),
                    legs_before,
                    offset,
                    withheld: withheld.clone(),
                    passages: passages.iter().map(|&(n, _)| n).collect(),
                    candidates: candidates.iter().map(candidate).collect(),
                });
            }
            _ if self.written_bytes > MAX_TEXT_BYTES => {}
            Progress::Checked { sentences, markers } => {
                self.so_far.sentences.extend_from_slice(sentences);
                self.so_far.markers.extend_from_slice(markers);
            }
            Progress::Withheld { text, verdict, quote } => {
                let (text, quote) = (text.clone(), quote.clone());
                self.withheld.push(Withheld { offset, legs_before, text, verdict: *verdict, quote });
            }
            Progress::Measured { .. } | Progress::Reviewed { .. } => {}
        }
    }

    /// What the client got.
    pub(crate) fn answered(&mut self, text: &str) {
        self.answer.push_str(clip(text, MAX_TEXT_BYTES - self.answer.len()));
    }

    fn now(&self) -> f64 {
        milliseconds(self.started.elapsed())
    }
}
