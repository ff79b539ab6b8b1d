//! Carries a turn's passages to an agent's next round, which is the request with the results of its tool calls.

use std::{ops::Range, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::keys::Grant;
use crate::{
    cluster::redis::{Redis, RedisDown, Stash},
    index::Access,
    report::Citation,
    retrieval::Query,
    wire::{ChatRequest, Extras, message},
};

/// How long a tool may run.
const LIFE: Duration = Duration::from_secs(900);

pub(super) struct Rounds(Stash);

/// One request of an agent.
pub(super) struct Round {
    /// Names the caller, its documents and the question, so that a call's id alone gives nobody any passages.
    scope: String,
    /// The id of the first call in its answer.
    call: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Carried {
    citation: Citation,
    passage: u64,
    covers: Range<u64>,
}

impl Rounds {
    pub(super) fn new(redis: Option<Arc<Redis>>) -> Self {
        Self(Stash::new("rounds", LIFE, redis))
    }

    /// The passages of the round that made the last calls in `messages`.
    pub(super) async fn recall(&self, round: &Round, messages: &[Value]) -> Vec<Citation> {
        let since_question = &messages[message::question_at(messages).unwrap_or(0)..];
        let Some(calls) = since_question.iter().rev().find_map(|said| said["tool_calls"].as_array()) else {
            return Vec::new();
        };
        // A call that came without an id has been given one since.
        let id = calls.first().and_then(|call| call["id"].as_str()).unwrap_or_default();
        let stored = match self.0.get(&round.name(id)).await {
            None => self.0.get(&round.name("")).await,
            stored => stored,
        };
        let carried: Vec<Carried> = stored.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
        let restore = |Carried { mut citation, passage, covers }| {
            (citation.source.passage, citation.source.covers) = (passage, covers);
            citation
        };
        carried.into_iter().map(restore).collect()
    }

    /// Keeps the passages of a round that has called a tool.
    pub(super) async fn keep(&self, round: &Round, citations: &[Citation]) -> Result<(), RedisDown> {
        let Some(call) = round.call.as_ref().filter(|_| !citations.is_empty()) else { return Ok(()) };
        let carry = |citation: &Citation| Carried {
            citation: citation.clone(),
            passage: citation.source.passage,
            covers: citation.source.covers.clone(),
        };
        self.0.put(&round.name(call), json!(citations.iter().map(carry).collect::<Vec<_>>()).to_string()).await
    }
}

impl Round {
    pub(super) fn new(grant: &Grant, request: &ChatRequest, query: &Query, access: &Access) -> Self {
        let question = message::question_at(&request.messages).map(|at| message::text(&request.messages[at]));
        Self {
            scope: json!([
                grant.caller(),
                request.user(),
                request.model,
                query.knowledge,
                format!("{:?}", access.filters),
                question
            ])
            .to_string(),
            call: None,
        }
    }

    pub(super) fn hear(&mut self, extras: &Extras) {
        if self.call.is_none() {
            let first = extras.delta.get("tool_calls").and_then(|calls| calls.get(0));
            self.call = first.map(|call| call["id"].as_str().unwrap_or_default().into());
        }
    }

    fn name(&self, call: &str) -> String {
        format!("{}{call}", self.scope)
    }
}
