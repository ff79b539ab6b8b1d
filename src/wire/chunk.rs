//! One upstream chunk, taken apart into what the proxy owns and what it only carries.

use std::ops::Range;

use serde_json::Value;

use super::{ApiError, Object, lenient::parse_json, merge_fields};
use crate::text::estimate_tokens;

#[derive(Debug, Default)]
pub(crate) struct Chunk {
    /// The top-level fields other than `choices` and `usage`. `None` if they are those of the chunk before.
    pub envelope: Option<Object>,
    pub deltas: Vec<Delta>,
    pub usage: Option<Object>,
}

/// What one chunk adds to one choice.
#[derive(Debug, Default)]
pub(crate) struct Delta {
    pub choice: usize,
    pub text: String,
    /// The tokens of `text`, not yet placed in it.
    pub tokens: Vec<Token>,
    pub finish: Option<String>,
    pub extras: Extras,
}

/// The fields of a choice and of its delta that the proxy does not own.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Extras {
    pub choice: Object,
    pub delta: Object,
}

/// A token with its log probability.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Token {
    /// The bytes of the surrounding text that it stands for.
    pub range: Range<usize>,
    pub logprob: f32,
    /// The log probabilities of the likeliest tokens at this position, best first.
    pub alternatives: Vec<f32>,
    /// The upstream's entry, for a client that asked for logprobs. Null for the outside scorer's tokens.
    pub entry: Value,
}

/// Whether a field of a delta is reasoning. What is left in `content` once the text is out is Mistral's.
pub(crate) fn is_reasoning(field: &str) -> bool {
    ["reasoning", "reasoning_content", "reasoning_details", "reasoning_items", "thinking_blocks", "content"]
        .contains(&field)
}

impl Chunk {
    /// Parses a streamed chunk, or a whole completion as if it were one.
    pub(crate) fn parse(data: &[u8]) -> Result<Self, ApiError> {
        let value = parse_json(data)
            .map_err(|error| ApiError::upstream(format!("the upstream sent an event that is not JSON: {error}")))?;
        if !is_blank(&value["error"]) || value["object"] == "error" {
            return Err(ApiError::reported(&value));
        }
        if !is_blank(&value["x_groq"]["error"]) {
            return Err(ApiError::reported(&value["x_groq"]));
        }
        let groq_usage = value["x_groq"]["usage"].as_object().cloned();
        let mut envelope = object(Some(value));
        let usage = Some(object(envelope.shift_remove("usage"))).filter(|usage| !usage.is_empty()).or(groq_usage);
        let choices = match envelope.shift_remove("choices") {
            Some(Value::Array(choices)) => choices,
            _ => Vec::new(),
        };
        let mut chunk = Self { envelope: Some(envelope), usage, deltas: Vec::with_capacity(choices.len()) };
        for choice in choices {
            let mut choice = object(Some(choice));
            if let Some(Value::Object(usage)) = choice.shift_remove("usage") {
                chunk.usage.get_or_insert(usage);
            }
            chunk.deltas.push(Delta::parse(choice)?);
        }
        Ok(chunk)
    }

    /// Roughly how much this chunk adds to an answer that is kept in memory.
    pub(crate) fn payload_bytes(&self) -> usize {
        let bytes = |Delta { text, tokens, extras, .. }: &Delta| {
            let entries = tokens.iter().map(|token| &token.entry).filter(|entry| !entry.is_null());
            text.len() + extras.delta.values().chain(extras.choice.values()).chain(entries).map(size).sum::<usize>()
        };
        self.deltas.iter().map(bytes).sum()
    }
}

impl Delta {
    /// Whether it is more than the opening that names the role.
    pub(crate) fn has_content(&self) -> bool {
        !self.text.is_empty() || self.extras.has_payload() || self.finish.is_some()
    }

    /// The number of tokens: counted if there are logprobs, and otherwise estimated. A short delta is usually one.
    pub(crate) fn token_count(&self) -> usize {
        let extras = self.extras.delta.values().map(size).sum::<usize>();
        match self.tokens.len() {
            0 if (1..=12).contains(&(self.text.len() + extras)) => 1,
            0 => estimate_tokens(&self.text) + extras.div_ceil(4),
            counted => counted,
        }
    }

    fn parse(mut choice: Object) -> Result<Self, ApiError> {
        let index = choice.shift_remove("index").and_then(|index| index.as_u64()).unwrap_or(0);
        let finish = match choice.shift_remove("finish_reason").as_ref().and_then(Value::as_str) {
            None | Some("") => None,
            Some(reason @ ("error" | "abort" | "insufficient_system_resource")) => {
                return Err(choice.get("error").map_or_else(
                    || ApiError::upstream(format!("the upstream ended the answer with \"{reason}\"")),
                    ApiError::reported,
                ));
            }
            // Strict clients know only OpenAI's reasons.
            Some("eos" | "eos_token" | "stop_sequence" | "end_turn") => Some("stop".into()),
            Some("max_tokens" | "model_length") => Some("length".into()),
            Some(reason) => Some(reason.into()),
        };
        let (streamed, whole) = (choice.shift_remove("delta"), choice.shift_remove("message"));
        let mut delta = object(streamed.filter(Value::is_object).or(whole));
        delta.shift_remove("role");
        let text = take_text(&mut delta);
        delta.retain(|_, value| !value.is_null());
        choice.retain(|_, value| !value.is_null());

        let mut extras = Extras { choice, delta };
        // Logprobs beside reasoning or a tool call describe those, and travel with them.
        let describes_text = !text.is_empty() || !extras.has_payload();
        let entries = extras.choice.get_mut("logprobs").and_then(|logprobs| logprobs.get_mut("content"));
        let mut tokens = Vec::new();
        if let Some(Value::Array(entries)) = entries.filter(|_| describes_text) {
            tokens = entries.drain(..).map(Token::from_entry).collect();
            extras.choice.shift_remove("logprobs");
        }
        Ok(Self { choice: usize::try_from(index).unwrap_or(usize::MAX), text, tokens, finish, extras })
    }
}

impl Extras {
    /// Whether there is anything here that a client would miss.
    pub(crate) fn has_payload(&self) -> bool {
        self.delta.values().any(|value| !is_blank(value))
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.has_payload() && self.choice.values().all(is_blank)
    }

    pub(crate) fn calls_tool(&self) -> bool {
        ["tool_calls", "function_call"].iter().any(|name| self.delta.get(*name).is_some_and(|call| !is_blank(call)))
    }

    /// Adds its reasoning fields to those of the deltas before.
    pub(crate) fn add_reasoning_to(&self, total: &mut Object) {
        merge_fields(total, self.reasoning().map(|(name, value)| (name.clone(), value.clone())).collect());
    }

    pub(crate) fn reasoning(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.delta.iter().filter(|(name, value)| is_reasoning(name) && !is_blank(value))
    }
}

impl Token {
    /// Servers write -9999 for a probability that they do not know.
    pub(crate) const UNKNOWN: f32 = -9000.0;

    /// Whether it has any value but the 0 and -9999 of a server that only pretends to give logprobs.
    pub(crate) fn is_informative(&self) -> bool {
        self.alternatives.iter().chain([&self.logprob]).any(|&logprob| logprob < 0.0 && logprob > Self::UNKNOWN)
    }

    /// The entry for the client, with no more alternatives than it asked for.
    pub(crate) fn into_entry(mut self, alternatives: usize) -> Option<Value> {
        if let Some(Value::Array(top)) = self.entry.get_mut("top_logprobs") {
            top.truncate(alternatives);
        }
        self.entry.is_object().then_some(self.entry)
    }

    /// A token of `length` bytes, not yet placed in its text.
    pub(super) fn new(length: usize, logprob: f64, alternatives: impl Iterator<Item = f64>) -> Self {
        let mut alternatives: Vec<_> = alternatives.map(|logprob| logprob as f32).collect();
        alternatives.sort_by(|a, b| b.total_cmp(a));
        Self { range: 0..length, logprob: logprob as f32, alternatives, entry: Value::Null }
    }

    fn from_entry(entry: Value) -> Self {
        let logprob = |entry: &Value| entry["logprob"].as_f64().unwrap_or(0.0);
        let length = entry["bytes"].as_array().map(Vec::len).or(entry["token"].as_str().map(str::len)).unwrap_or(0);
        let token =
            Self::new(length, logprob(&entry), entry["top_logprobs"].as_array().into_iter().flatten().map(logprob));
        Self { entry, ..token }
    }
}

/// Takes the text out of `content`, leaving other parts (Mistral's thinking) in place.
fn take_text(delta: &mut Object) -> String {
    match delta.shift_remove("content") {
        Some(Value::String(text)) => text,
        Some(Value::Array(parts)) => {
            let (texts, others): (Vec<_>, Vec<_>) = parts.into_iter().partition(|part| part["type"] == "text");
            if !others.is_empty() {
                delta.insert("content".into(), others.into());
            }
            texts.iter().filter_map(|part| part["text"].as_str()).collect()
        }
        _ => String::new(),
    }
}

fn object(value: Option<Value>) -> Object {
    match value {
        Some(Value::Object(object)) => object,
        _ => Object::new(),
    }
}

fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(|item| 1 + size(item)).sum(),
        Value::Object(fields) => fields.values().map(size).sum(),
        Value::Null | Value::Bool(_) | Value::Number(_) => 1,
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}
