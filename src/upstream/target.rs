//! One model on one upstream, as one client may call it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Caller, Upstream, probe::REASONING_FACTOR};
use crate::{
    splice::{Overlap, Window},
    text::{estimate_tokens, without_thoughts},
    wire::{ApiError, Object, Usage},
};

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
        self.consult_about(prompt.into(), max_tokens, usage).await
    }

    /// The same for a message's `content`, which may have parts.
    pub(crate) async fn consult_about(
        &self,
        content: Value,
        max_tokens: u64,
        usage: &mut Usage,
    ) -> Result<String, ApiError> {
        match self.ask(&content, max_tokens, usage).await {
            Ok(reply) if reply.is_empty() => self.ask(&content, max_tokens * REASONING_FACTOR, usage).await,
            settled => settled,
        }
    }

    /// Empty if the limit ran out while the model was still thinking.
    async fn ask(&self, content: &Value, max_tokens: u64, usage: &mut Usage) -> Result<String, ApiError> {
        let fields = [
            ("model", json!(self.model)),
            ("messages", json!([{"role": "user", "content": content}])),
            ("max_tokens", json!(max_tokens)),
            ("temperature", json!(0)),
        ];
        let body: Object = fields.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let sample = self.upstream.sample(body, &self.caller).await?;
        usage.add_leg(sample.usage, || (content.as_str().map_or(0, estimate_tokens), estimate_tokens(&sample.text)));
        Ok(without_thoughts(&sample.text).trim().into())
    }
}
