//! Writes each leg's request, and decides how to try again when the upstream refuses one.

use std::time::Duration;

use hyper::header::RETRY_AFTER;
use serde_json::Value;

use crate::{
    config::{DialectName, Trigger},
    splice::{Overlap, Splicer, breaks_tags},
    upstream::{Feature, Target},
    wire::{ApiError, ChatRequest, Object},
};

const RETRIES: u32 = 2;
const BACK_OFF: Duration = Duration::from_millis(200);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(10);

/// How providers say that a prompt does not fit.
const OVERFLOW: [&str; 12] = [
    "context_length",
    "context length",
    "context_size",
    "context size",
    "context window",
    "prompt is too long",
    "input is too long",
    "maximum number of tokens",
    "range of input length",
    "exceeded model token limit",
    "`inputs` tokens",
    "reduce the length",
];

pub(super) struct Requests {
    client: ChatRequest,
    pub target: Target,
    /// What the proxy added to the last request.
    added: Vec<Feature>,
    asked_for_logprobs: bool,
    retries: u32,
}

impl Requests {
    pub(super) fn new(client: ChatRequest, target: Target) -> Self {
        Self { client, target, added: Vec::new(), asked_for_logprobs: false, retries: 0 }
    }

    pub(super) fn turn_to(&mut self, fallback: Target) {
        (self.target, self.asked_for_logprobs, self.retries) = (fallback, false, 0);
    }

    pub(super) fn reset_retries(&mut self) {
        self.retries = 0;
    }

    /// The client's request, with only the fields that the proxy owns changed.
    pub(super) fn build(&mut self, core: &mut Splicer) -> Object {
        self.added.clear();
        let mut body = self.client.rest.clone();
        let (messages, prefilled) = core.messages();
        body.insert("model".into(), self.target.model.clone().into());
        body.insert("messages".into(), messages.into());
        if prefilled {
            self.target.upstream.dialect.mark_prefill(&mut body);
            self.added.push(Feature::Prefill);
        }
        // A blocking request that cannot be spliced stays blocking: some outputs cannot be streamed.
        if self.client.stream || core.plan().watches_stream() {
            body.insert("stream".into(), true.into());
            if self.target.upstream.lacks(&self.target.model, Feature::StreamUsage) {
                body.shift_remove("stream_options");
            } else {
                self.target.upstream.dialect.ask_for_usage(&mut body);
                // A refusal of the client's own options must reach it, and says nothing about the model.
                let theirs = self.client.rest.get("stream_options").and_then(Value::as_object);
                let all_ours = theirs.is_none_or(|options| options.keys().all(|key| key == "include_usage"));
                self.added.extend((all_ours && body.contains_key("stream_options")).then_some(Feature::StreamUsage));
            }
        }
        if core.plan().wants_logprobs() {
            self.ask_for_logprobs(&mut body, core);
        }
        for name in ["max_tokens", "max_completion_tokens"].into_iter().filter(|name| self.client.has(name)) {
            body.extend(core.tokens_left().map(|left| (name.into(), left.into())));
        }
        // Their reasoning models refuse the older name, and many other servers know no other.
        if self.client.names_limit
            && matches!(self.target.upstream.dialect.name, DialectName::Openai | DialectName::Azure)
            && let Some(limit) = body.shift_remove("max_tokens")
        {
            body.insert("max_completion_tokens".into(), limit);
        }
        // The core applies every stop string itself, so the upstream need not get those that would cut a tag.
        if core.plan().profile.uses(Trigger::Tag) && self.client.stop.iter().any(|stop| breaks_tags(stop)) {
            let harmless: Vec<_> = self.client.stop.iter().filter(|stop| !breaks_tags(stop)).cloned().collect();
            body.shift_remove("stop");
            body.extend((!harmless.is_empty()).then(|| ("stop".into(), Value::from(harmless))));
        }
        body
    }

    /// Takes out of the next request what the upstream has refused. False if the error is about nothing of ours.
    pub(super) async fn adapt(&mut self, error: &ApiError, core: &mut Splicer) -> bool {
        if error.mentions(&OVERFLOW) {
            return core.shed_passages();
        }
        let blamed = self.added.iter().copied().find(|feature| match feature {
            Feature::Logprobs { .. } => error.mentions(&["logprob"]),
            Feature::StreamUsage => error.mentions(&["stream_options", "usage_stats", "include_usage"]),
            Feature::Prefill => false,
        });
        // The same request passed without the prefill one leg ago, and providers word this refusal in many ways.
        let is_refusal = matches!(error.status.as_u16(), 400 | 422);
        let prefill = self.added.iter().copied().find(|&feature| feature == Feature::Prefill && is_refusal);
        let Some(feature) = blamed.or(prefill) else { return false };
        self.target.upstream.learn_lack(&self.target.model, feature).await;
        if feature == Feature::Prefill {
            core.continue_by(Overlap::Any);
        }
        true
    }

    /// How long to wait before sending the same request again. `None` if that is no use.
    pub(super) fn back_off(&mut self, error: &ApiError) -> Option<Duration> {
        if !error.is_outage()
            || error.mentions(&["insufficient_quota"])
            || error.mentions(&OVERFLOW)
            || self.retries == RETRIES
        {
            return None;
        }
        self.retries += 1;
        let asked =
            error.original.as_ref().and_then(|original| original.0.get(RETRY_AFTER)?.to_str().ok()?.parse().ok());
        Some(asked.map_or(BACK_OFF * self.retries, Duration::from_secs)).filter(|&delay| delay <= MAX_RETRY_AFTER)
    }

    pub(super) async fn learn_from(&mut self, core: &Splicer) {
        if self.asked_for_logprobs && core.logprobs_are_useless() {
            self.target.upstream.learn_lack(&self.target.model, self.logprobs()).await;
        }
    }

    fn ask_for_logprobs(&mut self, body: &mut Object, core: &mut Splicer) {
        let wanted = core.plan().profile.confidence.measure.alternatives();
        let wanted = wanted.min(self.target.upstream.dialect.logprobs.unwrap_or(wanted));
        if self.client.logprobs.is_none() {
            if self.target.upstream.lacks(&self.target.model, self.logprobs()) {
                return core.handle_no_logprobs();
            }
            self.added.push(self.logprobs());
        }
        self.asked_for_logprobs = true;
        body.insert("logprobs".into(), true.into());
        body.insert("top_logprobs".into(), wanted.max(self.client.logprobs.unwrap_or(0)).into());
    }

    fn logprobs(&self) -> Feature {
        Feature::Logprobs { with_tools: self.client.has("tools") }
    }
}
