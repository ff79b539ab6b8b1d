//! Model-written summaries for the working memory. Each is made after a turn has ended, for the turn after it.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::sync::Semaphore;

use super::keys::Grant;
use crate::{
    cluster::redis::{Redis, Stash},
    prompt::summary_prompt,
    text::{clip, hex, single_line, without_thoughts},
    upstream::Target,
    wire::{ChatRequest, Usage, message},
};

const LIFE: Duration = Duration::from_secs(6 * 3600);
const TIMEOUT: Duration = Duration::from_secs(60);
/// The most summaries that are written at once. Beyond it, a conversation gets none.
const MAX_RUNNING: usize = 8;
const SUMMARY_TOKENS: u64 = 80;
const MAX_SUMMARY_BYTES: usize = 1000;
const MAX_ANSWER_BYTES: usize = 64 << 10;
const RECENT_MESSAGES: usize = 4;
/// How much of its last answer a conversation is known by. Clients drop or rewrite an answer's end.
const IDENTIFYING_BYTES: usize = 200;

#[derive(Clone)]
pub(super) struct Summaries {
    stash: Arc<Stash>,
    running: Arc<Semaphore>,
}

pub(super) struct Job {
    summaries: Summaries,
    summariser: Target,
    conversation: String,
    earlier: Option<String>,
    /// Up to the question.
    messages: Vec<Value>,
    answer: String,
}

impl Summaries {
    pub(super) fn new(redis: Option<Arc<Redis>>) -> Self {
        Self { stash: Arc::new(Stash::new("summary", LIFE, redis)), running: Arc::new(Semaphore::new(MAX_RUNNING)) }
    }

    /// The summary that the previous turn left, if it is ready. Nothing waits for one.
    pub(super) async fn recall(&self, grant: &Grant, request: &ChatRequest) -> Option<String> {
        let previous = user_messages(request).nth(1)?;
        let since = request.messages[previous..].iter().take(user_messages(request).next()? - previous);
        let answer = since.rev().find(|said| message::role(said) == "assistant")?;
        self.stash.get(&name(&conversation(grant, request, previous + 1), &message::text(answer))).await
    }

    pub(super) fn prepare(
        &self,
        grant: &Grant,
        request: &ChatRequest,
        earlier: Option<String>,
        summariser: Target,
    ) -> Job {
        let end = user_messages(request).next().map_or(0, |last| last + 1);
        let messages = request.messages[end.saturating_sub(RECENT_MESSAGES)..end].to_vec();
        Job {
            summaries: self.clone(),
            summariser,
            conversation: conversation(grant, request, end),
            earlier,
            messages,
            answer: String::new(),
        }
    }
}

impl Job {
    pub(super) fn hear(&mut self, text: &str) {
        self.answer.push_str(clip(text, MAX_ANSWER_BYTES - self.answer.len()));
    }

    pub(super) fn start(mut self) {
        if self.messages.is_empty() {
            return;
        }
        let name = name(&self.conversation, &self.answer);
        self.messages.push(message::new("assistant", without_thoughts(&self.answer)));
        let prompt = summary_prompt(self.earlier.as_deref(), &self.messages);
        let Ok(permit) = Arc::clone(&self.summaries.running).try_acquire_owned() else { return };
        tokio::spawn(async move {
            let mut usage = Usage::default();
            match tokio::time::timeout(TIMEOUT, self.summariser.consult(&prompt, SUMMARY_TOKENS, &mut usage)).await {
                Ok(Ok(summary)) => {
                    drop(self.summaries.stash.put(&name, clip(&summary, MAX_SUMMARY_BYTES).into()).await)
                }
                Ok(Err(error)) => tracing::warn!(status = error.status.as_u16(), "the summariser failed"),
                Err(_) => tracing::warn!("the summariser did not answer in time"),
            }
            drop(permit);
        });
    }
}

/// Their positions, latest first.
fn user_messages(request: &ChatRequest) -> impl Iterator<Item = usize> {
    (0..request.messages.len()).rev().filter(|&at| message::role(&request.messages[at]) == "user")
}

/// Identifies the first `end` messages, which close with a question.
///
/// Clients send a sliding window, so for a named user that question must do. Strangers who share a key all say
/// "thanks", and only their whole conversation tells them apart.
fn conversation(grant: &Grant, request: &ChatRequest, end: usize) -> String {
    let start = if request.user().is_empty() { 0 } else { end.saturating_sub(1) };
    let spoken = request.messages[start..end].iter().filter(|said| matches!(message::role(said), "user" | "assistant"));
    let identity = json!([grant.caller(), request.user(), request.model, Vec::from_iter(spoken.map(message::text))]);
    hex(&Sha256::digest(identity.to_string()))
}

fn name(conversation: &str, answer: &str) -> String {
    format!("{conversation} {}", clip(&single_line(without_thoughts(answer)), IDENTIFYING_BYTES))
}
