//! Small requests that show what an upstream really does.

use serde_json::{Value, json};

use super::{Caller, Frame, Upstream};
use crate::wire::{ApiError, Object, Token};

const SENTENCE: &str = "The quick brown fox jumps over the lazy dog.";
const PREFILL: &str = "The quick brown fox";

/// What came back from one short request.
#[derive(Debug, Default)]
pub(crate) struct Sample {
    pub text: String,
    pub tokens: Vec<Token>,
    pub usage: Option<Object>,
}

impl Upstream {
    /// Whether `model` continues a trailing assistant message. An error means that the probe could not tell.
    pub(crate) async fn probe_prefill(&self, model: &str, caller: &Caller) -> Result<bool, ApiError> {
        let mut body = request(
            model,
            json!([
                {"role": "user", "content": format!("Repeat this sentence exactly: {SENTENCE}")},
                {"role": "assistant", "content": PREFILL},
            ]),
        );
        self.dialect.mark_prefill(&mut body);
        match self.sample(&body, caller).await {
            // A model that starts a new turn may guess the word, but never writes the space before it.
            Ok(sample) => Ok(sample.text.starts_with(" jump")),
            Err(error) if matches!(error.status.as_u16(), 400 | 422) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// A short answer with usage, and with logprobs if asked.
    pub(crate) async fn probe_answer(&self, model: &str, logprobs: bool) -> Result<Sample, ApiError> {
        let mut body = request(model, json!([{"role": "user", "content": "Name three unusual animals."}]));
        self.dialect.ask_for_usage(&mut body);
        if logprobs {
            body.extend([("logprobs".into(), true.into()), ("top_logprobs".into(), 2.into())]);
        }
        self.sample(&body, &Caller::default()).await
    }

    pub(super) async fn sample(&self, body: &Object, caller: &Caller) -> Result<Sample, ApiError> {
        let mut leg = self.open(body, caller).await?;
        let mut sample = Sample::default();
        // Bounded, in case the upstream ignores the token limit.
        for _ in 0..256 {
            let Frame::Chunk(chunk) = leg.next().await? else { break };
            sample.usage = chunk.usage.or(sample.usage);
            for delta in chunk.deltas {
                sample.text.push_str(&delta.text);
                sample.tokens.extend(delta.tokens);
            }
        }
        Ok(sample)
    }
}

fn request(model: &str, messages: Value) -> Object {
    let fields = [("model", model.into()), ("messages", messages), ("stream", true.into())];
    let limits = [("max_tokens", 16.into()), ("temperature", 0.into())];
    fields.into_iter().chain(limits).map(|(name, value)| (name.into(), value)).collect()
}
