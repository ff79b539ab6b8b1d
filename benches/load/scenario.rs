//! What to play, and the state that the mock and the clients share while it plays.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::{Duration, Instant},
};

use serde::Deserialize;

use crate::text;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// The loopback port that the clients ask: a proxy's, or the mock's own.
    pub port: u16,
    pub key: String,
    pub model: String,
    pub shape: Shape,
    pub prompt_bytes: usize,
    pub first_token: Millis,
    pub interval: Millis,
    pub logprobs: bool,
    /// If stream `n` has an entry, its first leg ends in a tag with that query.
    pub tag_queries: Vec<String>,
    /// A real model's, in place of made-up words. A steady stream runs through their first legs without end. In a
    /// series each stream asks one of the questions, and gets that answer's next leg at each request.
    pub answers: Vec<Answer>,
}

#[derive(Deserialize)]
pub struct Answer {
    pub question: String,
    pub legs: Vec<Vec<Chunk>>,
}

/// A chunk's text, and its tokens with their logprobs.
#[derive(Deserialize)]
pub struct Chunk(pub String, pub Vec<(String, f64)>);

#[derive(Clone, Copy, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Shape {
    /// Streams that open evenly over `ramp`, and stay open until `window` has been measured.
    Steady { streams: usize, ramp: Millis, window: Millis },
    /// Each client makes its requests one after another on one connection. A leg has `tokens` tokens.
    Series { clients: usize, requests: usize, tokens: usize },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(from = "u64")]
pub struct Millis(pub Duration);

impl From<u64> for Millis {
    fn from(millis: u64) -> Self {
        Self(Duration::from_millis(millis))
    }
}

pub type Current = Rc<RefCell<Option<Rc<Run>>>>;

pub struct Run {
    pub scenario: Scenario,
    pub prompt: String,
    pub epoch: Instant,
    pub stopping: Cell<bool>,
    pub sent: Vec<RefCell<Sent>>,
}

/// What the mock wrote for one stream.
#[derive(Default)]
pub struct Sent {
    pub text: Timeline,
    pub legs: usize,
    pub chunks: usize,
    pub tag_ended: Option<Instant>,
    pub resumed: Option<Resumption>,
}

#[derive(Clone, Copy)]
pub struct Resumption {
    pub asked: Instant,
    /// The tokens of the first leg, without the tag.
    pub tokens_before: usize,
}

/// Text with the time of each piece. Spaces are left out, since a proxy may hold them or change them at a seam.
/// Matching two timelines by offset gives each token's delay, however the pieces were merged or split in between.
#[derive(Default)]
pub struct Timeline {
    pub bytes: Vec<u8>,
    pub pieces: Vec<Piece>,
}

#[derive(Clone, Copy)]
pub struct Piece {
    pub end: usize,
    pub at: Instant,
}

impl Run {
    pub fn new(scenario: Scenario) -> Self {
        let streams = match scenario.shape {
            Shape::Steady { streams, .. } => streams,
            Shape::Series { clients, requests, .. } => clients * requests,
        };
        let (prompt, sent) = (text::prompt(scenario.prompt_bytes), (0..streams).map(|_| RefCell::default()).collect());
        Self { scenario, prompt, epoch: Instant::now(), stopping: Cell::new(false), sent }
    }

    pub fn replayed(&self, stream: usize) -> Option<&Answer> {
        let Scenario { answers, shape, .. } = &self.scenario;
        answers.get(stream.checked_rem(answers.len())?).filter(|_| matches!(shape, Shape::Series { .. }))
    }
}

impl Timeline {
    pub fn push(&mut self, text: &[u8], at: Instant) {
        let before = self.bytes.len();
        self.bytes.extend(text.iter().filter(|&&byte| byte != b' '));
        if self.bytes.len() > before {
            self.pieces.push(Piece { end: self.bytes.len(), at });
        }
    }

    /// The index of the piece that brought the text to `length` bytes.
    pub fn reaching(&self, length: usize) -> usize {
        self.pieces.partition_point(|piece| piece.end < length)
    }
}
