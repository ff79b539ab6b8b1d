//! Writes the model's output in OpenAI's response shapes.

use serde_json::{Map, Value, json};

use super::generator::{Event, Finish};
use super::piece::{Piece, Scored};
use crate::clock::unix_now;

/// What every body or chunk of one reply has in common.
pub(super) struct Reply {
    id: String,
    created: u64,
    model: String,
    logprobs: bool,
}

impl Reply {
    pub(super) fn new(id_prefix: &str, model: &str, logprobs: bool) -> Self {
        Self {
            id: format!("{id_prefix}-{}", uuid::Uuid::new_v4().simple()),
            created: unix_now(),
            model: model.into(),
            logprobs,
        }
    }

    pub(super) fn chat(&self, pieces: &[Piece], finish: &Finish) -> Value {
        let message = json!({"role": "assistant", "content": text(pieces)});
        let logprobs = self.chat_logprobs(pieces);
        let choice = json!({"index": 0, "message": message, "logprobs": logprobs, "finish_reason": finish.reason});
        self.envelope("chat.completion", &[choice], Some(finish))
    }

    pub(super) fn first_chunk(&self) -> Value {
        self.chunk(json!({"role": "assistant", "content": ""}), None, None)
    }

    pub(super) fn chunks(&self, event: Event, include_usage: bool) -> Vec<Value> {
        match event {
            Event::Piece(piece) => vec![self.chunk(json!({"content": piece.text}), self.chat_logprobs(&[piece]), None)],
            Event::Finish(finish) => {
                let usage = include_usage.then(|| self.envelope("chat.completion.chunk", &[], Some(&finish)));
                [self.chunk(json!({}), None, Some(finish.reason))].into_iter().chain(usage).collect()
            }
        }
    }

    /// The text is `unscored` followed by the pieces.
    pub(super) fn completion(&self, unscored: &str, pieces: &[Piece], finish: &Finish) -> Value {
        let logprobs = self.logprobs.then(|| legacy_logprobs(pieces));
        let text = format!("{unscored}{}", text(pieces));
        let choice = json!({"index": 0, "text": text, "logprobs": logprobs, "finish_reason": finish.reason});
        self.envelope("text_completion", &[choice], Some(finish))
    }

    fn chunk(&self, delta: Value, logprobs: Option<Value>, finish_reason: Option<&str>) -> Value {
        let choice = json!({"index": 0, "delta": delta, "logprobs": logprobs, "finish_reason": finish_reason});
        self.envelope("chat.completion.chunk", &[choice], None)
    }

    fn envelope(&self, object: &str, choices: &[Value], finish: Option<&Finish>) -> Value {
        let mut body =
            json!({"id": self.id, "object": object, "created": self.created, "model": self.model, "choices": choices});
        if let Some(finish) = finish {
            body["usage"] = json!({
                "prompt_tokens": finish.prompt_tokens,
                "completion_tokens": finish.completion_tokens,
                "total_tokens": finish.prompt_tokens + finish.completion_tokens,
                "prompt_tokens_details": {"cached_tokens": finish.cached_tokens},
            });
        }
        body
    }

    fn chat_logprobs(&self, pieces: &[Piece]) -> Option<Value> {
        let entry = |bytes: &[u8], logprob: f32| json!({"token": lossy(bytes), "logprob": logprob, "bytes": bytes});
        let content = pieces.iter().flat_map(|piece| &piece.tokens).map(|token| {
            let mut chosen = entry(&token.bytes, token.logprob);
            chosen["top_logprobs"] = token.alternatives.iter().map(|(bytes, logprob)| entry(bytes, *logprob)).collect();
            chosen
        });
        self.logprobs.then(|| json!({"content": content.collect::<Value>(), "refusal": null}))
    }
}

/// Offsets count characters. Of the tokens that share a character, the last gets the text and the others are empty.
fn legacy_logprobs(pieces: &[Piece]) -> Value {
    let (mut tokens, mut logprobs, mut tops, mut offsets) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut offset = 0;
    for piece in pieces {
        let mut end = 0;
        for token in &piece.tokens {
            let start = piece.text.floor_char_boundary(end);
            end += token.bytes.len();
            let text = &piece.text[start..piece.text.floor_char_boundary(end)];
            let is_scored = !token.logprob.is_nan();
            tokens.push(text);
            logprobs.push(is_scored.then_some(token.logprob));
            tops.push(is_scored.then(|| legacy_top(token)));
            offsets.push(offset);
            offset += text.chars().count();
        }
    }
    json!({"tokens": tokens, "token_logprobs": logprobs, "top_logprobs": tops, "text_offset": offsets})
}

/// The likeliest tokens, and the actual one if it is not among them.
fn legacy_top(token: &Scored) -> Map<String, Value> {
    let mut top = Map::new();
    let alternatives = token.alternatives.iter().map(|(bytes, logprob)| (bytes, *logprob));
    for (bytes, logprob) in alternatives.chain([(&token.bytes, token.logprob)]) {
        top.entry(lossy(bytes)).or_insert(logprob.into());
    }
    top
}

fn text(pieces: &[Piece]) -> String {
    pieces.iter().map(|piece| piece.text.as_str()).collect()
}

fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
