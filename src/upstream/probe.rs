//! Small requests that show what an upstream really does.

use serde_json::{Value, json};

use super::{Caller, Complaint, Failure, Frame, Upstream};
use crate::wire::{Object, Token};

const SENTENCE: &str = "The quick brown fox jumps over the lazy dog.";
const PREFILL: &str = "The quick brown fox";
/// In case the upstream ignores the token limit.
const MAX_SAMPLE_CHUNKS: usize = 8192;
/// How many times its answer's length a model that reasons may need in all.
pub(super) const REASONING_FACTOR: u64 = 32;

/// What came back from one short request.
#[derive(Debug, Default)]
pub(crate) struct Sample {
    pub text: String,
    pub tokens: Vec<Token>,
    pub usage: Option<Object>,
}

impl Upstream {
    /// Whether `model` continues a trailing assistant message. An error means that the probe could not tell.
    pub(crate) async fn probe_prefill(&self, model: &str, caller: &Caller) -> Result<bool, Failure> {
        let mut body = request(
            model,
            json!([
                {"role": "user", "content": format!("Repeat this sentence exactly: {SENTENCE}")},
                {"role": "assistant", "content": PREFILL},
            ]),
        );
        self.dialect.mark_prefill(&mut body);
        match self.sample(body, caller).await {
            // A model that starts a new turn may guess the word, but never writes the space before it.
            Ok(sample) => Ok(sample.text.starts_with(" jump")),
            Err(failure) if failure.is_about(Complaint::Prefill) => Ok(false),
            // It may be the caller who is refused: Gemini answers a wrong key with 400.
            Err(failure) if failure.is_refusal() => {
                self.sample(request(model, greeting()), caller).await.map(|_| false)
            }
            Err(failure) => Err(failure),
        }
    }

    /// A short answer with usage, and with logprobs if asked.
    pub(crate) async fn probe_answer(&self, model: &str, logprobs: bool) -> Result<Sample, Failure> {
        let mut body = request(model, greeting());
        self.dialect.ask_for_usage(&mut body);
        if logprobs {
            body.extend([("logprobs".into(), true.into()), ("top_logprobs".into(), 2.into())]);
        }
        self.sample(body, &Caller::default()).await
    }

    /// Sends a request of the proxy's own, and again without each of its fields that the model refuses.
    pub(super) async fn sample(&self, mut body: Object, caller: &Caller) -> Result<Sample, Failure> {
        loop {
            match self.read_whole(&body, caller).await {
                Err(failure) if failure.is_refusal() && relax(&mut body, &failure) => {}
                settled => return settled,
            }
        }
    }

    async fn read_whole(&self, body: &Object, caller: &Caller) -> Result<Sample, Failure> {
        let mut leg = self.open(body, caller).await?;
        let mut sample = Sample::default();
        for _ in 0..MAX_SAMPLE_CHUNKS {
            let Frame::Chunk(chunk) = leg.next().await? else { break };
            sample.usage = chunk.usage.or(sample.usage);
            for delta in chunk.deltas {
                sample.text.push_str(&delta.text);
                sample.tokens.extend(delta.tokens);
            }
            if sample.text.len() > self.event_bytes {
                break;
            }
        }
        Ok(sample)
    }
}

/// False if `failure` names nothing that can be changed. No change is made twice.
fn relax(body: &mut Object, failure: &Failure) -> bool {
    // OpenAI's reasoning models refuse both of these, and Kimi's the second.
    if failure.is_about(Complaint::MaxTokens)
        && let Some(limit) = body.shift_remove("max_tokens")
    {
        body.shift_remove("temperature");
        body.insert("max_completion_tokens".into(), (limit.as_u64().unwrap_or(1) * REASONING_FACTOR).into());
        return true;
    }
    if failure.is_about(Complaint::Temperature) && body.shift_remove("temperature").is_some() {
        return true;
    }
    // DashScope's open models think only in a stream.
    failure.is_about(Complaint::Streaming) && body.insert("stream".into(), true.into()).is_none()
}

fn greeting() -> Value {
    json!([{"role": "user", "content": "Name three unusual animals."}])
}

fn request(model: &str, messages: Value) -> Object {
    let fields = [("model", model.into()), ("messages", messages), ("stream", true.into())];
    let limits = [("max_tokens", 16.into()), ("temperature", 0.into())];
    fields.into_iter().chain(limits).map(|(name, value)| (name.into(), value)).collect()
}
