//! The outside scorer: a model server that gives logprobs for text that another model wrote.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    breaker::Breaker,
    config::{self, ScorerTemplate},
    http::{endpoint, read_capped, root_cause},
    wire::{ApiError, Token, message},
};

/// The scorer sees the end of a long prompt, where the passages and the question are.
const MAX_PROMPT_BYTES: usize = 12 << 10;
const MAX_REPLY_BYTES: usize = 16 << 20;

#[derive(Debug)]
pub(crate) struct Scorer {
    pub settings: config::Scorer,
    http: reqwest::Client,
    pub breaker: Arc<Breaker>,
}

#[derive(Deserialize)]
struct Reply {
    choices: (Choice,),
}

#[derive(Deserialize)]
struct Choice {
    logprobs: Logprobs,
}

#[derive(Deserialize)]
struct Logprobs {
    tokens: Vec<String>,
    token_logprobs: Vec<Option<f32>>,
    text_offset: Vec<usize>,
    top_logprobs: Option<Vec<Option<std::collections::HashMap<String, f32>>>>,
}

impl Scorer {
    pub(crate) fn new(settings: config::Scorer, http: reqwest::Client) -> Self {
        Self { settings, http, breaker: Breaker::new("scorer") }
    }

    /// The tokens of `block`, which follows `before` in the answer to `prompt`. `None` if the scorer is down or late.
    pub(crate) async fn score(
        &self,
        prompt: &[Value],
        before: &str,
        block: &str,
        alternatives: u64,
    ) -> Option<Vec<Token>> {
        self.breaker.call(self.settings.timeout_ms.duration(), self.ask(prompt, before, block, alternatives)).await
    }

    pub(crate) async fn ask(
        &self,
        prompt: &[Value],
        before: &str,
        block: &str,
        alternatives: u64,
    ) -> Result<Vec<Token>, ApiError> {
        let context = self.render(prompt) + before;
        let context = &context[context.ceil_char_boundary(context.len().saturating_sub(MAX_PROMPT_BYTES))..];
        let body = json!({
            "model": self.settings.model, "prompt": format!("{context}{block}"),
            "echo": true, "logprobs": alternatives, "max_tokens": 0,
        });
        let mut request = self.http.post(endpoint(&self.settings.url, "completions")).json(&body);
        if let Some(key) = &self.settings.api_key {
            request = request.bearer_auth(key.expose());
        }
        let response = request.send().await.map_err(|error| ApiError::upstream(root_cause(error)))?;
        let (status, reply) = (response.status(), read_capped(response, MAX_REPLY_BYTES).await);
        if !status.is_success() {
            return Err(ApiError::upstream(format!("it answered {status}")));
        }
        let reply: Reply = serde_json::from_slice(&reply)
            .map_err(|_| ApiError::upstream("its reply has no prompt logprobs; it must support `echo`"))?;
        Some(place(reply.choices.0.logprobs, block))
            .filter(|tokens| !tokens.is_empty())
            .ok_or_else(|| ApiError::upstream("its reply has no tokens"))
    }

    fn render(&self, prompt: &[Value]) -> String {
        let (open, middle, close) = match self.settings.template {
            ScorerTemplate::Chatml => ("<|im_start|>", "\n", "<|im_end|>\n"),
            ScorerTemplate::Plain => ("", ":\n", "\n\n"),
        };
        let turns =
            prompt.iter().map(|turn| format!("{open}{}{middle}{}{close}", message::role(turn), message::text(turn)));
        turns.chain([format!("{open}assistant{middle}")]).collect()
    }
}

/// Places the last tokens in `block`, counting from the end: offsets drift over special tokens on the way there.
fn place(logprobs: Logprobs, block: &str) -> Vec<Token> {
    let Logprobs { tokens, token_logprobs, text_offset, top_logprobs } = logprobs;
    let total = text_offset.last().zip(tokens.last()).map_or(0, |(at, last)| at.saturating_add(last.chars().count()));
    let boundaries: Vec<_> = [block.len()].into_iter().chain(block.char_indices().rev().map(|(at, _)| at)).collect();
    let byte_at = |offset: usize| boundaries.get(total.saturating_sub(offset)).copied().unwrap_or(0);
    let mut top = top_logprobs.unwrap_or_default();
    let mut placed = Vec::new();
    let mut end = block.len();
    for (index, (&offset, logprob)) in text_offset.iter().zip(token_logprobs).enumerate().rev() {
        let start = byte_at(offset).min(end);
        let mut alternatives: Vec<_> =
            top.get_mut(index).and_then(Option::take).into_iter().flatten().map(|(_, p)| p).collect();
        alternatives.sort_by(|a, b| b.total_cmp(a));
        placed.push(Token { range: start..end, logprob: logprob.unwrap_or(0.0), alternatives, entry: Value::Null });
        end = start;
        if end == 0 {
            break;
        }
    }
    placed.reverse();
    placed
}
