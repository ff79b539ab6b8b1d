//! One model on one upstream, as one client may call it.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Caller, Upstream};
use crate::{
    splice::Overlap,
    text::{estimate_tokens, without_thoughts},
    wire::{ApiError, Object, Usage, message},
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

    /// A short answer for the proxy's own use, without any `<think>` block. What it cost is added to `usage`.
    pub(crate) async fn consult(&self, prompt: &str, max_tokens: u64, usage: &mut Usage) -> Result<String, ApiError> {
        let fields = [("model", json!(self.model)), ("messages", json!([message::new("user", prompt)]))];
        let mut body: Object = fields.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let mut limited = body.clone();
        limited.extend([("max_tokens".into(), Value::from(max_tokens)), ("temperature".into(), 0.into())]);
        let mut sample = self.upstream.sample(&limited, &self.caller).await;
        // Reasoning models refuse both fields.
        if sample.as_ref().is_err_and(|error| error.mentions(&["max_tokens", "temperature"])) {
            body.insert("max_completion_tokens".into(), (max_tokens * 32).into());
            sample = self.upstream.sample(&body, &self.caller).await;
        }
        let sample = sample?;
        usage.add_leg(sample.usage, || (estimate_tokens(prompt), estimate_tokens(&sample.text)));
        Ok(without_thoughts(&sample.text).trim().into())
    }
}
