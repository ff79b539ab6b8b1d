//! What one turn will do: its profile, narrowed by its request and by what the upstream can do.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{
    restate::Overlap,
    scan::{Rules, Tags},
};
use crate::{
    config::{CitationStyle, Grounding, Limits, Profile, Trigger, Upfront},
    prompt::{Conversation, Review, Tools},
    query::{Question, asks_for_json, is_housekeeping},
    report::Citation,
    text::{estimate_tokens, lone_closer},
    wire::{ApiError, ChatRequest, message},
};

#[derive(Debug, Clone)]
pub(crate) struct Plan {
    pub profile: Profile,
    pub grounding: Grounding,
    pub has_verifier: bool,
    /// Whether verdicts and markers are reported as they go out.
    pub reports_sentences: bool,
    /// Whether the request allows for a second leg at all.
    pub can_splice: bool,
    pub limits: Limits,
    pub choices: usize,
    pub stop: Vec<String>,
    pub max_tokens: Option<u64>,
    /// The number of alternatives, if the client asked for logprobs.
    pub client_logprobs: Option<u64>,
    /// What the head of a later leg may repeat, which follows from how the upstream continues.
    pub overlap: Overlap,
    pub window: Option<Window>,
    /// The functions that the model is offered.
    pub tools: Option<Tools>,
    pub has_client_tools: bool,
    pub is_react: bool,
    /// Whether the settings say that the model's chat template opens a thought, and whether an answer has shown one.
    pub opens_thought: bool,
    pub has_shown_open_thought: bool,
    /// What the tools take of the window.
    pub tool_tokens: usize,
    /// The outside scorer's interval in tokens, if there is one.
    pub score_every: Option<usize>,
    /// A model's account of the earlier turns.
    pub summary: Option<String>,
    pub revision: Option<Box<Revision>>,
    /// The passages of an agent's earlier rounds, in the order of their numbers.
    pub carried: Vec<Citation>,
}

/// A model's context window.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Window {
    pub tokens: usize,
    /// False if it is only the usual size for this kind of upstream.
    pub is_certain: bool,
}

/// A prompt that fills the window, with nothing left to give up.
pub(super) struct Overflow {
    window: Window,
    tokens: usize,
}

impl Overflow {
    /// The client's error. If the window is only a guess there is none, and the upstream decides.
    pub(super) fn error(&self) -> Option<ApiError> {
        let message = format!(
            "without its earlier messages the request still has about {} tokens, and the model's \
             context length is {}; shorten it, or give the model a larger window and set `context_tokens`",
            self.tokens, self.window.tokens
        );
        let error = ApiError { code: "context_length_exceeded".into(), ..ApiError::invalid(Some("messages"), message) };
        self.window.is_certain.then_some(error)
    }
}

/// What a second or later draft starts from.
#[derive(Debug, Clone)]
pub(crate) struct Revision {
    pub draft: String,
    pub review: Review,
    pub passages: Vec<Citation>,
}

impl Plan {
    pub(crate) fn new(profile: &Profile, request: &ChatRequest, limits: Limits) -> Result<Self, ApiError> {
        let options = &request.options;
        let mut profile = Profile {
            enabled: options.enabled.unwrap_or_else(|| profile.enabled && !is_housekeeping(&request.messages))
                && !request.is_ping(),
            upfront: options.upfront.unwrap_or(profile.upfront),
            triggers: options.triggers.clone().or_else(|| profile.triggers.clone()),
            citations: options.citations.unwrap_or(profile.citations),
            max_splices: options.max_splices.into_iter().chain(profile.max_splices).min(),
            ..profile.clone()
        };
        if let Some(wanted) = &options.knowledge {
            if let Some(name) = wanted.iter().find(|name| !profile.allows(name)) {
                let allowed = [profile.knowledge, profile.optional_knowledge].concat();
                let message = format!("this model has no knowledge base {name:?}; it has {allowed:?}");
                return Err(ApiError::invalid(Some("ragsplice.knowledge"), message));
            }
            profile.knowledge = wanted.iter().cloned().collect::<BTreeSet<_>>().into_iter().collect();
            profile.route = false;
        }
        profile.enabled &= !profile.knowledge.is_empty();
        if !profile.enabled {
            profile.upfront = Upfront::Never;
        }
        let usual = if profile.triggers.is_some() { Grounding::Cite } else { Grounding::Repair };
        let is_react = profile.enabled && request.is_react();
        // No end user's words can lift `strict`.
        let heeds_question = options.grounding.or(profile.grounding) != Some(Grounding::Strict);
        let is_structured = request.is_structured()
            || (profile.enabled && !is_react && asks_for_json(&request.messages, heeds_question));
        let can_splice = profile.enabled && request.can_splice() && !is_structured;
        let grounding = match options.grounding.or(profile.grounding).unwrap_or(usual) {
            _ if !profile.enabled => Grounding::Off,
            // Dropping a sentence needs no second leg, but it would break a format.
            Grounding::Strict if !is_structured && !is_react => Grounding::Strict,
            wanted if !can_splice => wanted.min(Grounding::Cite),
            wanted => wanted,
        };
        if !can_splice {
            (profile.triggers, profile.max_refinements) = (Some(Vec::new()), 0);
        }
        profile.citations = match profile.citations {
            _ if !profile.enabled || is_structured => CitationStyle::None,
            // A list would stand outside the agent's answer.
            CitationStyle::List if is_react => CitationStyle::Markers,
            style => style,
        };
        let tools = profile.uses(Trigger::Tool).then(|| Tools::beside(&request.tool_names().collect::<Vec<_>>()));
        let own_tools = tools.as_ref().map(|tools| json!(tools.definitions()));
        let all_tools = request.rest.get("tools").into_iter().chain(&own_tools);
        let profile_is_on = profile.enabled;
        let mut plan = Self {
            profile,
            grounding,
            has_verifier: false,
            reports_sentences: false,
            can_splice,
            limits,
            choices: request.choices,
            stop: Vec::new(),
            max_tokens: request.max_tokens,
            client_logprobs: request.logprobs,
            overlap: Overlap::AfterInstruction,
            window: None,
            tool_tokens: all_tools.map(|tools| estimate_tokens(&tools.to_string())).sum(),
            tools,
            has_client_tools: request.has("tools"),
            is_react,
            opens_thought: false,
            has_shown_open_thought: profile_is_on && has_shown_open_thought(&request.messages),
            score_every: None,
            summary: None,
            revision: None,
            carried: Vec::new(),
        };
        if !request.admits_tools() {
            plan.give_up_tools();
        }
        if plan.watches_stream() {
            plan.stop.clone_from(&request.stop);
        }
        Ok(plan)
    }

    /// The tag takes over from the `tool` trigger.
    pub(crate) fn give_up_tools(&mut self) {
        if self.tools.take().is_some() {
            self.profile.triggers.iter_mut().for_each(|triggers| triggers.push(Trigger::Tag));
        }
    }

    /// Whether a trigger or the check may start a second leg.
    pub(crate) fn watches_stream(&self) -> bool {
        let has_triggers = self.profile.triggers.as_ref().is_none_or(|triggers| !triggers.is_empty());
        self.can_splice && (has_triggers || self.grounding.repairs())
    }

    pub(crate) fn wants_logprobs(&self) -> bool {
        self.profile.uses(Trigger::Confidence) && self.profile.splices() > 0
    }

    pub(crate) fn prefills(&self) -> bool {
        self.overlap != Overlap::AfterInstruction
    }

    /// Whether the triggers were asked for by name. By default, `confidence` is only used where it is to be had.
    pub(super) fn names_triggers(&self) -> bool {
        self.profile.triggers.is_some()
    }

    pub(super) fn asks_for_markers(&self) -> bool {
        self.profile.citations != CitationStyle::None
    }

    /// What the scanner looks for in the coming leg.
    pub(super) fn scan_rules(&self, conversation: &Conversation, can_splice: bool, is_prefill: bool) -> Rules {
        // A call that was written as text goes back to the model as a tag, so it may write one itself.
        let tags = match self.profile.uses(Trigger::Tag) || self.tools.is_some() {
            false if self.is_react => Tags::Drop,
            false => Tags::Ignore,
            true if can_splice => Tags::Follow,
            true => Tags::Drop,
        };
        let (passages, is_checked) = (conversation.numbering().len(), self.grounding != Grounding::Off);
        // With no passage, a marker points nowhere, unless the client has numbered sources of its own.
        let has_markers = self.asks_for_markers() && (passages > 0 || (is_checked && !conversation.has_own_markers()));
        let glued_markers = is_checked && passages > 0 && !conversation.has_indexes();
        Rules {
            tags,
            functions: self.tools.as_ref().map_or(&[], Tools::plain_names),
            citable: has_markers.then_some(passages),
            glued_markers,
            tag_bytes: self.limits.tag_bytes,
            is_react: self.is_react,
            in_thought: (self.opens_thought || self.has_shown_open_thought) && !is_prefill,
        }
    }

    /// What the window leaves for the messages, if it is known. Up to a quarter is kept for the answer.
    pub(super) fn room(&self, tokens_left: Option<u64>) -> Option<usize> {
        let window = self.window?.tokens;
        let answer = tokens_left.map_or(window / 8, |left| usize::try_from(left).unwrap_or(usize::MAX).min(window / 4));
        Some(window.saturating_sub(answer + self.tool_tokens))
    }

    /// By how much a prompt of `tokens` fills the window, if it does.
    pub(super) fn overflow(&self, tokens: usize) -> Option<Overflow> {
        let (window, tokens) = (self.window?, tokens + self.tool_tokens);
        (tokens >= window.tokens).then_some(Overflow { window, tokens })
    }

    pub(super) fn searches_up_front(&self, question: &Question) -> bool {
        match self.profile.upfront {
            _ if !question.needs_search() => false,
            Upfront::Always => true,
            Upfront::Keyword => self.profile.keywords.question.iter().any(|cue| question.has(cue)),
            Upfront::Never => false,
        }
    }
}

/// Whether the conversation's last answer closes a thought that it did not open.
fn has_shown_open_thought(messages: &[Value]) -> bool {
    let answer = messages.iter().rfind(|said| message::role(said) == "assistant");
    answer.is_some_and(|answer| message::texts(answer).any(|text| lone_closer(text).is_some()))
}
