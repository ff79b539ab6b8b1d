//! Recent turns, as the page shows them. They are kept in memory only, and only while recording is on.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
    time::{Instant, SystemTime, UNIX_EPOCH},
};

use bytes::Bytes;
use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    health::lock,
    text::clip,
    upstream::Target,
    wire::{Considered, Delta, Progress, Report, Retrieval, milliseconds},
};

const MAX_TURNS: usize = 1000;
/// Of each text of a turn: the question, the answer, and all that the model wrote.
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
    candidates: Arc<[Considered]>,
}

impl Inspector {
    pub(crate) fn new(max_bytes: usize) -> Self {
        Self { turns: Mutex::default(), max_bytes }
    }

    /// Files a turn that has ended, and forgets the oldest ones to make room.
    pub(crate) fn file(&self, trace: &Trace, status: &str, knowledge: Vec<String>) {
        let (mut detail, ms) = (json!(trace), trace.now());
        (detail["status"], detail["ms"]) = (status.into(), ms.into());
        let summary = json!({
            "id": trace.id, "created": trace.created, "profile": trace.profile, "user": trace.user, "status": status,
            "question": clip(&trace.question, 300), "legs": trace.legs.len(), "searches": trace.searches.len(), "ms": ms,
        });
        let (id, model, detail) = (trace.id.clone(), trace.profile.clone(), detail.to_string().into());
        let recorded = Recorded { id, model, knowledge, summary, detail };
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
            created: SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs(),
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
        });
    }

    /// What the model wrote, whether or not the client will see it.
    pub(crate) fn written(&mut self, delta: &Delta) {
        let now = Some(self.now());
        let Some(leg) = self.legs.last_mut().filter(|_| delta.choice == 0 && !delta.text.is_empty()) else { return };
        (leg.first_token_ms, leg.last_token_ms) = (leg.first_token_ms.or(now), now);
        self.written_bytes += delta.text.len();
        if self.written_bytes <= MAX_TEXT_BYTES {
            let known =
                delta.tokens.iter().map(|token| token.logprob).filter(|&logprob| logprob > crate::wire::Token::UNKNOWN);
            leg.tokens.push(Token { text: delta.text.clone(), probability: known.reduce(f32::min).map(f32::exp) });
        }
    }

    pub(crate) fn searched(&mut self, progress: &Progress) {
        if let Progress::Searched { retrieval, withheld, passages, candidates, .. } = progress {
            self.searches.push(Search {
                retrieval: retrieval.clone(),
                at_ms: self.now(),
                legs_before: self.legs.len(),
                offset: self.released_chars,
                withheld: withheld.clone(),
                passages: passages.iter().map(|&(n, _)| n).collect(),
                candidates: Arc::clone(candidates),
            });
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
