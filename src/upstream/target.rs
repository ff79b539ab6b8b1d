//! One model on one upstream, as one client may call it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Caller, Upstream};
use crate::{
    splice::{Overlap, Window},
    text::{estimate_tokens, without_thoughts},
    wire::{ApiError, Object, Usage, message},
};

/// How many times its answer's length a model that reasons may need in all.
const REASONING_FACTOR: u64 = 32;

#[derive(Debug, Clone)]
pub(crate) struct Target {
    pub upstream: Arc<Upstream>,
    /// The upstream's name for the model.
    pub model: String,
    pub caller: Caller,
}

impl Target {
    pub(crate) async fn overlap(&self) -> Overlap {
        self.upstream.overlap(&self.model, &self.caller).await
    }

    pub(crate) async fn window(&self) -> Option<Window> {
        self.upstream.window(&self.model, &self.caller).await
    }

    /// A short answer for the proxy's own use, without any `<think>` block. What it cost is added to `usage`.
    pub(crate) async fn consult(&self, prompt: &str, max_tokens: u64, usage: &mut Usage) -> Result<String, ApiError> {
        let brief = |tokens: u64| json!({"max_tokens": tokens, "temperature": 0});
        let roomy = max_tokens * REASONING_FACTOR;
        let limits = match self.ask(prompt, brief(max_tokens), usage).await {
            Ok(reply) if reply.is_empty() => brief(roomy),
            // OpenAI's reasoning models refuse both fields.
            Err(error) if error.mentions(&["max_tokens", "temperature"]) => json!({"max_completion_tokens": roomy}),
            settled => return settled,
        };
        self.ask(prompt, limits, usage).await
    }

    /// Empty if the limit ran out while the model was still thinking.
    async fn ask(&self, prompt: &str, limits: Value, usage: &mut Usage) -> Result<String, ApiError> {
        let fields = [("model", json!(self.model)), ("messages", json!([message::new("user", prompt)]))];
        let mut body: Object = fields.into_iter().map(|(name, value)| (name.into(), value)).collect();
        body.extend(limits.as_object().cloned().unwrap_or_default());
        let sample = self.upstream.sample(&body, &self.caller).await?;
        usage.add_leg(sample.usage, || (estimate_tokens(prompt), estimate_tokens(&sample.text)));
        let reply = without_thoughts(&sample.text).trim();
        Ok(if reply.starts_with("<think>") { String::new() } else { reply.into() })
    }
}
