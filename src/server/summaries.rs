//! Model-written summaries for the working memory. Each is made after a turn has ended, for the turn after it.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use tokio::sync::Semaphore;

use super::keys::Grant;
use crate::{
    sharing::{Sharing, Stash},
    splice::summary_prompt,
    text::clip,
    upstream::Target,
    wire::{ChatRequest, Usage, message},
};

const LIFE: Duration = Duration::from_secs(6 * 3600);
const TIMEOUT: Duration = Duration::from_secs(60);
/// Beyond this many at once, a conversation goes without.
const MAX_RUNNING: usize = 8;
const SUMMARY_TOKENS: u64 = 80;
const MAX_SUMMARY_BYTES: usize = 1000;
/// Clients send a sliding window of messages, so a conversation is known by its last few.
const IDENTIFYING_MESSAGES: usize = 3;

#[derive(Clone)]
pub(super) struct Summaries {
    stash: Arc<Stash>,
    running: Arc<Semaphore>,
}

pub(super) struct Job {
    summaries: Summaries,
    name: String,
    prompt: String,
    summariser: Target,
}

impl Summaries {
    pub(super) fn new(sharing: Option<Arc<Sharing>>) -> Self {
        Self { stash: Arc::new(Stash::new("summary", LIFE, sharing)), running: Arc::new(Semaphore::new(MAX_RUNNING)) }
    }

    /// The summary that the previous turn left, if it is ready. Nothing waits for one.
    pub(super) async fn recall(&self, grant: &Grant, request: &ChatRequest) -> Option<String> {
        let previous = user_messages(request).nth(1)?;
        self.stash.get(&name(grant, request, &request.messages[..=previous])).await
    }

    pub(super) fn prepare(
        &self,
        grant: &Grant,
        request: &ChatRequest,
        earlier: Option<&str>,
        summariser: Target,
    ) -> Job {
        let so_far = &request.messages[..user_messages(request).next().map_or(0, |last| last + 1)];
        Job {
            summaries: self.clone(),
            name: name(grant, request, so_far),
            prompt: summary_prompt(earlier, so_far),
            summariser,
        }
    }
}

impl Job {
    pub(super) fn start(self) {
        let Ok(permit) = Arc::clone(&self.summaries.running).try_acquire_owned() else { return };
        tokio::spawn(async move {
            let mut usage = Usage::default();
            match tokio::time::timeout(TIMEOUT, self.summariser.consult(&self.prompt, SUMMARY_TOKENS, &mut usage)).await
            {
                Ok(Ok(summary)) => {
                    drop(self.summaries.stash.put(&self.name, clip(&summary, MAX_SUMMARY_BYTES).into()).await)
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

fn name(grant: &Grant, request: &ChatRequest, messages: &[Value]) -> String {
    let spoken = messages.iter().rev().filter(|said| matches!(message::role(said), "user" | "assistant"));
    let last: Vec<_> = spoken.take(IDENTIFYING_MESSAGES).map(message::text).collect();
    json!([grant.name, request.user(), request.model, last]).to_string()
}
