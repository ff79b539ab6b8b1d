//! The splice core: a state machine with no sockets, tasks or clock.
//!
//! Call a `handle_*` method for each input, then [`Splicer::poll_event`] until it gives `None`.
//! If [`Splicer::deadline`] passes before the next input, call [`Splicer::handle_timeout`].

mod answer;
mod citations;
mod doubt;
mod ending;
mod flow;
mod joiner;
mod ladder;
mod piece;
mod plan;
mod prompt;
mod restate;
mod scan;
mod scoring;
mod searches;
mod stops;
#[cfg(test)]
mod tests;

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use answer::Answer;
use citations::Citations;
use ladder::Ladder;
use piece::Piece;
pub(crate) use plan::{Plan, Revision, Window};
use prompt::Conversation;
pub(crate) use prompt::{Review, summary_prompt};
pub(crate) use restate::Overlap;
use scan::{Rules, Scanner, Tags};
pub(crate) use searches::Found;
use searches::Searches;
use serde_json::Value;
pub(crate) use stops::breaks_tags;

use crate::{
    config::Trigger,
    query::Lookup,
    wire::{ApiError, Degraded, Delta, Ending, Extras, Output, Report, Token},
};

/// How long a closed tag in an unusual spelling waits to see whether it is a link.
const LOOKAHEAD: Duration = Duration::from_millis(250);
/// Tokens that carry part of a character and so have no text yet.
const MAX_UNPLACED_TOKENS: usize = 16;

#[derive(Debug)]
pub(crate) enum Event {
    Send(Output),
    /// Replaces any search under way. Answer with [`Splicer::handle_found`].
    Search(Lookup),
    CancelSearch,
    /// A search that will probably be asked for soon.
    Prefetch(Lookup),
    /// Answer with [`Splicer::handle_scores`].
    Score {
        before: String,
        block: String,
    },
    /// Close the current leg; nothing more of it is wanted.
    EndLeg,
    /// Send [`Splicer::messages`] upstream.
    StartLeg,
    /// The answer is complete. Collect it with [`Splicer::conclude`].
    Finish,
}

#[derive(Debug)]
pub(crate) struct Splicer {
    plan: Plan,
    conversation: Conversation,
    citations: Citations,
    searches: Searches,
    ladder: Ladder,
    /// Only the first choice is ever spliced.
    choices: Vec<Choice>,
    phase: Phase,
    leg: LegCount,
    /// Tokens of earlier legs that reached the client.
    tokens_shown: u64,
    held_since: Option<Instant>,
    events: VecDeque<Event>,
    report: Report,
}

#[derive(Debug)]
struct Choice {
    answer: Answer,
    unplaced: Vec<Token>,
    /// Set once the upstream has finished this choice.
    ending: Option<Ending>,
    calls_tool: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// No leg is open: the up-front search or a tag's search is under way.
    BetweenLegs,
    Reading,
    Done,
}

#[derive(Debug, Default)]
struct LegCount {
    tokens: usize,
    bytes: usize,
    said_before: usize,
}

impl Splicer {
    pub(crate) fn new(plan: Plan, messages: Vec<Value>) -> Self {
        let rules = Rules { tags: Tags::Ignore, citable: None, tag_bytes: plan.limits.tag_bytes };
        let choice = |_| Choice {
            answer: Answer::new(rules, plan.stop.clone()),
            unplaced: Vec::new(),
            ending: None,
            calls_tool: false,
        };
        let mut splicer = Self {
            conversation: Conversation::new(messages, &plan),
            citations: Citations::default(),
            searches: Searches::default(),
            ladder: Ladder::new(&plan),
            choices: (0..plan.choices).map(choice).collect(),
            phase: Phase::BetweenLegs,
            leg: LegCount::default(),
            tokens_shown: 0,
            held_since: None,
            events: VecDeque::new(),
            report: Report::default(),
            plan,
        };
        splicer.begin();
        splicer
    }

    pub(crate) fn poll_event(&mut self) -> Option<Event> {
        self.events.pop_front()
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The messages of the leg to start, and whether they end in a prefill of ours.
    pub(crate) fn messages(&self) -> (Vec<Value>, bool) {
        let answer = &self.choices[0].answer;
        let messages = self.conversation.leg(&answer.said.text, self.plan.prefills(), &self.citations);
        (messages, self.plan.prefills() && answer.has_begun())
    }

    /// The prompt without the answer, as the outside scorer needs it.
    pub(crate) fn prompt(&self) -> Vec<Value> {
        let answer = &self.choices[0].answer;
        let mut messages = self.conversation.leg(&answer.said.text, true, &self.citations);
        messages.truncate(messages.len() - usize::from(answer.has_begun()));
        messages
    }

    /// What is left of the client's `max_tokens`.
    pub(crate) fn tokens_left(&self) -> Option<u64> {
        self.plan.max_tokens.map(|max| max.saturating_sub(self.tokens_shown))
    }

    /// Takes passages out of the prompt after a context overflow. False if there are none.
    pub(crate) fn shed_passages(&mut self) -> bool {
        let Some(unread) = self.conversation.shed() else { return false };
        self.citations.withdraw(unread);
        self.reset_scanners();
        true
    }

    /// Makes the coming leg fit the window. False if the answer has filled it, and so ends here.
    pub(crate) fn fit(&mut self, now: Instant) -> Result<bool, ApiError> {
        let Some((window, room)) = self.plan.window.zip(self.plan.room(self.tokens_left())) else { return Ok(true) };
        let answer = &self.choices[0].answer;
        let fitted = self.conversation.fit(room, &answer.said.text, self.plan.prefills(), &self.citations);
        let has_begun = answer.has_begun();
        self.citations.withdraw(fitted.unread);
        self.reset_scanners();
        self.report.degraded.extend(fitted.is_degraded.then_some(Degraded::Context));
        match fitted.overflow.map(|tokens| tokens + self.plan.tool_tokens).filter(|&tokens| tokens >= window.tokens) {
            Some(_) if has_begun => {
                self.finish_early("length");
                self.send(now, 0, Extras::default());
                Ok(false)
            }
            Some(tokens) if window.is_certain => {
                let message = format!(
                    "without its earlier messages the request still has about {tokens} tokens, and the model's \
                     context length is {}; shorten it, or give the model a larger window and set `context_tokens`",
                    window.tokens
                );
                Err(ApiError { code: "context_length_exceeded".into(), ..ApiError::invalid(Some("messages"), message) })
            }
            _ => Ok(true),
        }
    }

    /// Another model takes over the turn.
    pub(crate) fn set_window(&mut self, window: Option<Window>) {
        self.plan.window = window;
    }

    /// Changes how the coming leg continues the answer: the upstream has refused a prefill, or another takes over.
    pub(crate) fn continue_by(&mut self, overlap: Overlap) {
        self.plan.overlap = overlap;
        self.choices[0].answer.expect(overlap);
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        let lookahead = self.choices[0].answer.scanner.awaits_lookahead();
        self.held_since.map(|since| since + if lookahead { LOOKAHEAD } else { self.plan.limits.hold_ms.duration() })
    }

    pub(crate) fn handle_delta(&mut self, now: Instant, delta: Delta) {
        let Some(delta) = self.relay_plain(delta) else { return };
        let token_count = delta.token_count();
        let Delta { choice: index, text, mut tokens, finish, mut extras } = delta;
        let reading = self.phase == Phase::Reading;
        let Some(choice) = self.choices.get_mut(index).filter(|choice| reading && choice.ending.is_none()) else {
            return;
        };
        if self.searches.splices > 0 && self.leg.said_before > 0 {
            extras.drop_reasoning();
        }
        if self.plan.client_logprobs.is_none() {
            extras.choice.shift_remove("logprobs");
            tokens.iter_mut().for_each(|token| token.entry = Value::Null);
        }
        choice.unplaced.append(&mut tokens);
        if text.is_empty() {
            choice.unplaced.truncate(MAX_UNPLACED_TOKENS);
        } else {
            let tokens = std::mem::take(&mut choice.unplaced);
            self.ladder.observe(&tokens);
            self.leg.tokens += token_count;
            self.leg.bytes += text.len();
            choice.answer.scanner.push(Piece::from_delta(text, tokens));
        }
        let ending =
            finish.map(|reason| Ending { reason, extras: std::mem::take(&mut extras.choice), cited: Vec::new() });
        if extras.calls_tool() && !std::mem::replace(&mut choice.calls_tool, true) {
            // No later leg could continue a tool call.
            self.release_holds(index);
        }
        let splices = self.searches.splices;
        self.advance(index);
        // The text may have ended the leg already, and then its finish no longer counts.
        if let Some(ending) = ending.filter(|_| self.phase == Phase::Reading && self.searches.splices == splices) {
            // `max_tokens` or a `stop` string has cut the tag short; the client still must not see it.
            if ending.reason == "length" || !self.plan.stop.is_empty() {
                self.choices[index].answer.scanner.close_open_tag();
            }
            self.choices[index].ending = Some(ending);
            self.advance(index);
        }
        self.send(now, index, extras);
    }

    /// The upstream said `[DONE]` without finishing every choice.
    pub(crate) fn handle_done(&mut self, now: Instant) {
        for choice in 0..self.choices.len() {
            let reason = if self.choices[choice].calls_tool { "tool_calls" } else { "stop" };
            self.handle_delta(now, Delta { choice, finish: Some(reason.into()), ..Delta::default() });
        }
    }

    /// The scorer's tokens for the block last asked about, or `None` if it failed.
    pub(crate) fn handle_scores(&mut self, now: Instant, tokens: Option<Vec<Token>>) {
        if self.phase == Phase::Reading {
            self.ladder.scorer_failed |= tokens.is_none();
            self.choices[0].answer.scored(tokens.unwrap_or_default());
            self.advance(0);
            self.send(now, 0, Extras::default());
        }
    }

    pub(crate) fn handle_timeout(&mut self, now: Instant) {
        let answer = &mut self.choices[0].answer;
        if answer.draft_bytes() == 0 || !answer.scanner.is_holding() || answer.scanner.awaits_lookahead() {
            return self.release_all(now);
        }
        // It is the sentence's time that is up. A tag that has only just opened gets its own.
        answer.release_draft();
        self.cancel_search();
        self.held_since = None;
        self.advance(0);
        self.send(now, 0, Extras::default());
    }

    /// The leg has failed for good. Releases the text that did arrive, short of an open tag.
    pub(crate) fn handle_failure(&mut self, now: Instant) {
        self.searches.exhausted = true;
        for choice in &mut self.choices {
            choice.answer.scanner.close_open_tag();
            choice.answer.scanner.drop_tags();
        }
        self.release_all(now);
    }

    pub(crate) fn leg_is_finished(&self) -> bool {
        self.choices.iter().all(|choice| choice.ending.is_some())
    }

    /// Whether the upstream has shown that asking it for logprobs is no use.
    pub(crate) fn logprobs_are_useless(&self) -> bool {
        self.ladder.logprobs_are_useless()
    }

    /// The upstream will give no logprobs in this turn.
    pub(crate) fn handle_no_logprobs(&mut self) {
        self.ladder.logprobs_refused = true;
    }

    fn scan_rules(&self) -> Rules {
        let tags = match self.plan.profile.uses(Trigger::Tag) {
            false => Tags::Ignore,
            true if self.searches.exhausted => Tags::Drop,
            true => Tags::Follow,
        };
        let citable = Some(self.citations.len()).filter(|&count| count > 0 && self.plan.asks_for_markers());
        Rules { tags, citable, tag_bytes: self.plan.limits.tag_bytes }
    }

    fn reset_scanners(&mut self) {
        let rules = self.scan_rules();
        self.choices.iter_mut().for_each(|choice| choice.answer.scanner = Scanner::new(rules));
    }

    fn start_first_leg(&mut self) {
        self.reset_scanners();
        self.phase = Phase::Reading;
        self.events.push_back(Event::StartLeg);
    }
}
