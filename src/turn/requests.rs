//! Writes each leg's request, and decides how to try again when the upstream refuses one.

use std::time::Duration;

use serde_json::Value;

use crate::{
    config::{DialectName, Trigger},
    splice::{Overlap, Splicer, breaks_tags},
    upstream::{Complaint, Failure, Feature, Target},
    wire::{ChatRequest, Object},
};

const RETRIES: u32 = 2;
const BACK_OFF: Duration = Duration::from_millis(200);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(10);

pub(super) struct Requests {
    pub client: ChatRequest,
    pub target: Target,
    /// What the proxy added to the last request.
    added: Vec<Feature>,
    /// What this turn does without, since the upstream refused a request that had it.
    given_up: Vec<Feature>,
    /// Those of them that the refusal named. They count for other turns once a request without them has passed.
    suspects: Vec<Feature>,
    asked_for_logprobs: Option<Feature>,
    retries: u32,
}

impl Requests {
    pub(super) fn new(client: ChatRequest, target: Target) -> Self {
        let (added, given_up, suspects) = Default::default();
        Self { client, target, added, given_up, suspects, asked_for_logprobs: None, retries: 0 }
    }

    pub(super) fn turn_to(&mut self, fallback: Target) {
        (self.target, self.asked_for_logprobs, self.retries) = (fallback, None, 0);
        (self.given_up, self.suspects) = Default::default();
    }

    pub(super) fn reset_retries(&mut self) {
        self.retries = 0;
    }

    /// The client's request, with only the fields that the proxy owns changed.
    pub(super) fn build(&mut self, core: &mut Splicer) -> Object {
        self.added.clear();
        if core.plan().tools.is_some() && self.lacks(Feature::Tools) {
            core.give_up_tools();
        }
        let mut body = self.client.rest.clone();
        let (messages, prefilled) = core.messages();
        body.insert("model".into(), self.target.model.clone().into());
        body.insert("messages".into(), messages.into());
        if prefilled {
            self.target.upstream.dialect.mark_prefill(&mut body);
            self.added.push(Feature::Prefill);
        }
        if let Some(ours) = core.tools() {
            let theirs = body.get("tools").and_then(Value::as_array).cloned().unwrap_or_default();
            self.added.extend(theirs.is_empty().then_some(Feature::Tools));
            body.insert("tools".into(), theirs.into_iter().chain(ours).collect());
        }
        // A blocking request that cannot be spliced stays blocking: some outputs cannot be streamed.
        if self.client.stream || (core.plan().watches_stream() && !self.lacks(Feature::Streaming)) {
            self.ask_for_stream(&mut body);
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
        self.target.upstream.dialect.translate(&mut body);
        body
    }

    /// Takes out of the next request what the upstream has refused. False if the error is about nothing of ours.
    pub(super) fn adapt(&mut self, failure: &Failure, core: &mut Splicer) -> bool {
        if failure.is_about(Complaint::Overflow) {
            return core.shed_passages();
        }
        // Each kind's words may be in the refusal of those before it, as in "logprobs is not supported with tools".
        let named = self.added.iter().copied().rfind(|feature| {
            failure.is_about(match feature {
                Feature::Prefill => Complaint::Prefill,
                Feature::Tools => Complaint::Tools,
                Feature::Streaming => Complaint::Streaming,
                Feature::StreamUsage => Complaint::StreamUsage,
                Feature::Logprobs { .. } => Complaint::Logprobs,
            })
        });
        // Providers word the refusal of a prefill in many ways, so any is worth one try without it.
        let guessed = Some(Feature::Prefill).filter(|_| self.is_prefill() && failure.is_refusal());
        let Some(feature) = named.or(guessed) else { return false };
        // An error that only speaks of tools may be about one bad call.
        self.suspects
            .extend(named.filter(|&feature| feature != Feature::Tools || failure.is_about(Complaint::NoTools)));
        self.give_up(feature, core);
        true
    }

    pub(super) fn is_prefill(&self) -> bool {
        self.added.contains(&Feature::Prefill)
    }

    /// For the rest of this turn.
    pub(super) fn give_up(&mut self, feature: Feature, core: &mut Splicer) {
        self.given_up.push(feature);
        if feature == Feature::Prefill {
            core.continue_by(Overlap::AfterInstruction);
        }
    }

    /// The upstream has begun to answer, so what was taken out was the cause of its refusals.
    pub(super) async fn confirm_suspects(&mut self) {
        while let Some(feature) = self.suspects.pop() {
            self.target.upstream.learn_lack(&self.target.model, feature).await;
        }
    }

    /// How long to wait before sending the same request again. `None` if that is no use.
    pub(super) fn back_off(&mut self, failure: &Failure) -> Option<Duration> {
        let is_lasting = failure.is_about(Complaint::Quota) || failure.is_about(Complaint::Overflow);
        if !failure.is_outage() || is_lasting || self.retries == RETRIES {
            return None;
        }
        self.retries += 1;
        Some(failure.retry_after().unwrap_or(BACK_OFF * self.retries)).filter(|&delay| delay <= MAX_RETRY_AFTER)
    }

    pub(super) async fn learn_from(&mut self, core: &Splicer) {
        if let Some(logprobs) = self.asked_for_logprobs.filter(|_| core.logprobs_are_useless()) {
            self.target.upstream.learn_lack(&self.target.model, logprobs).await;
        }
    }

    fn lacks(&self, feature: Feature) -> bool {
        self.given_up.contains(&feature) || self.target.upstream.lacks(&self.target.model, feature)
    }

    fn ask_for_stream(&mut self, body: &mut Object) {
        body.insert("stream".into(), true.into());
        self.added.extend((!self.client.stream).then_some(Feature::Streaming));
        if self.lacks(Feature::StreamUsage) {
            body.shift_remove("stream_options");
            return;
        }
        self.target.upstream.dialect.ask_for_usage(body);
        // A refusal of the client's own options must reach it, and says nothing about the model.
        let theirs = self.client.rest.get("stream_options").and_then(Value::as_object);
        let all_ours = theirs.is_none_or(|options| options.keys().all(|key| key == "include_usage"));
        self.added.extend((all_ours && body.contains_key("stream_options")).then_some(Feature::StreamUsage));
    }

    fn ask_for_logprobs(&mut self, body: &mut Object, core: &mut Splicer) {
        let logprobs = Feature::Logprobs { with_tools: body.get("tools").is_some_and(Value::is_array) };
        let wanted = core.plan().profile.confidence.measure.alternatives();
        let wanted = wanted.min(self.target.upstream.dialect.logprobs.unwrap_or(wanted));
        if self.client.logprobs.is_none() {
            if self.lacks(logprobs) {
                return core.handle_no_logprobs();
            }
            self.added.push(logprobs);
        }
        self.asked_for_logprobs = Some(logprobs);
        body.insert("logprobs".into(), true.into());
        body.insert("top_logprobs".into(), wanted.max(self.client.logprobs.unwrap_or(0)).into());
    }
}
