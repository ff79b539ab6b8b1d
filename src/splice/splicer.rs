//! The state machine of one turn. Its parts keep their own state, and only this file sets them going.

use std::{
    iter::once,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    allowance::Allowance,
    alternatives::Alternatives,
    answer::{Answer, Arrival, Setting, Signal},
    ending, history,
    logprobs::Logprobs,
    lookups::Lookups,
    outbox::{Event, Outbox},
    plan::{Plan, Revision, Window},
    restate::Overlap,
    scan::{Rules, Scanner, Tags},
    searches::{Found, Searches},
};
use crate::{
    config::{CitationStyle, Trigger},
    grounding::{Checks, Detectors, Doubt, Finding},
    prompt::{Conversation, Round, is_placeholder},
    query::Question,
    wire::{
        ApiError, Citation, Degraded, Delta, Ending, Extras, Output, Progress, Report, Retrieval, Token, milliseconds,
    },
};

/// How long a closed tag in an unusual spelling waits to see whether it is a link.
const LOOKAHEAD: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub(crate) struct Splicer {
    plan: Plan,
    conversation: Conversation,
    /// The first choice, which is the only one that can be spliced.
    answer: Answer,
    alternatives: Alternatives,
    detectors: Detectors,
    logprobs: Logprobs,
    searches: Searches,
    allowance: Allowance,
    phase: Phase,
    held_since: Option<Instant>,
    outbox: Outbox,
    report: Report,
}

#[derive(Debug, PartialEq, Eq)]
enum Phase {
    /// No leg has started, because the up-front search is under way.
    Opening,
    Reading,
    /// The model has asked with this query, and its leg has ended.
    FollowingTag(String),
    Done,
}

// What the driver needs to open a leg.
impl Splicer {
    pub(crate) fn new(plan: Plan, mut messages: Vec<Value>) -> Self {
        let profile = &plan.profile;
        let question = profile.enabled.then(|| Question::of(&messages, profile.memory, plan.summary.as_deref()));
        if plan.asks_for_markers() {
            history::remove_citations(&mut messages);
        }
        let review = plan.revision.as_ref().map(|revision| revision.review.note(&revision.draft));
        let rules = Rules { tags: Tags::Ignore, citable: None, tag_bytes: plan.limits.tag_bytes };
        let mut splicer = Self {
            conversation: Conversation::new(messages, question.unwrap_or_default(), plan.asks_for_markers(), review),
            answer: Answer::new(rules, plan.stop.clone()),
            alternatives: Alternatives::new(plan.choices, rules),
            detectors: if plan.watches_stream() { Detectors::of(profile) } else { Detectors::default() },
            logprobs: Logprobs::default(),
            searches: Searches::default(),
            allowance: Allowance::new(&plan),
            phase: Phase::Opening,
            held_since: None,
            outbox: Outbox::new(plan.client_logprobs),
            report: Report::default(),
            plan,
        };
        splicer.begin();
        splicer
    }

    pub(crate) fn poll_event(&mut self) -> Option<Event> {
        self.outbox.pop()
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The messages of the leg to start, and whether they end in a prefill of ours.
    pub(crate) fn messages(&self) -> (Vec<Value>, bool) {
        let prefills = self.plan.prefills();
        (self.conversation.leg(&self.answer.said.text, prefills), prefills && self.answer.has_begun())
    }

    /// The prompt without the answer, as the outside scorer needs it.
    pub(crate) fn prompt(&self) -> Vec<Value> {
        let mut messages = self.conversation.leg(&self.answer.said.text, true);
        messages.truncate(messages.len() - usize::from(self.answer.has_begun()));
        messages
    }

    /// What is left of the client's `max_tokens`.
    pub(crate) fn tokens_left(&self) -> Option<u64> {
        self.allowance.tokens_left()
    }

    /// Takes passages out of the prompt after a context overflow. False if there are none.
    pub(crate) fn shed_passages(&mut self) -> bool {
        let has_shed = self.conversation.shed();
        self.reset_scanners();
        has_shed
    }

    /// Makes the coming leg fit the window. False if the answer has filled it, and so ends here.
    pub(crate) fn fit(&mut self, now: Instant) -> Result<bool, ApiError> {
        let Some(room) = self.plan.room(self.tokens_left()) else { return Ok(true) };
        let fitted = self.conversation.fit(room, &self.answer.said.text, self.plan.prefills());
        self.reset_scanners();
        self.report.degraded.extend(fitted.is_degraded.then_some(Degraded::Context));
        let Some(overflow) = fitted.overflow.and_then(|tokens| self.plan.overflow(tokens)) else { return Ok(true) };
        if !self.answer.has_begun() {
            return overflow.error().map_or(Ok(true), Err);
        }
        self.finish_early("length");
        self.send(now, Extras::default());
        Ok(false)
    }

    /// Another model takes over the turn.
    pub(crate) fn set_window(&mut self, window: Option<Window>) {
        self.plan.window = window;
    }

    /// Changes how the coming leg continues the answer: the upstream has refused a prefill, or another takes over.
    pub(crate) fn continue_by(&mut self, overlap: Overlap) {
        self.plan.overlap = overlap;
        self.answer.expect(overlap);
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        let lookahead = self.answer.scanner.awaits_lookahead();
        self.held_since.map(|since| since + if lookahead { LOOKAHEAD } else { self.plan.limits.hold_ms.duration() })
    }

    pub(crate) fn leg_is_finished(&self) -> bool {
        self.answers().all(|answer| answer.ending.is_some())
    }

    /// Whether the upstream has shown that asking it for logprobs is no use.
    pub(crate) fn logprobs_are_useless(&self) -> bool {
        self.logprobs.are_useless()
    }

    /// The closing source lists, each choice's ending, and the core's share of the report.
    pub(crate) fn conclude(&mut self) -> (Vec<Output>, Vec<Ending>, Report) {
        let (mut lists, mut endings) = (Vec::new(), Vec::new());
        for (choice, answer) in once(&mut self.answer).chain(self.alternatives.answers_mut()).enumerate() {
            let (ending, text) = ending::close(answer, &self.conversation);
            if self.plan.profile.citations == CitationStyle::List && !text.is_empty() {
                lists.push(Output::Delta { choice, text, logprobs: Vec::new(), extras: Extras::default() });
            }
            endings.push(ending);
        }
        let is_used = |n| endings.iter().flat_map(|ending| &ending.cited).any(|(used, _)| *used == n);
        self.report.citations = self.conversation.numbering().citations(is_used);
        self.report.degraded.extend(self.logprobs.degraded(&self.plan));
        (lists, endings, std::mem::take(&mut self.report))
    }
}

// The inputs.
impl Splicer {
    pub(crate) fn handle_delta(&mut self, now: Instant, mut delta: Delta) {
        if self.phase != Phase::Reading {
            return;
        }
        if delta.choice > 0 {
            return self.relay_alternative(now, delta);
        }
        if self.answer.ending.is_some() {
            return;
        }
        let token_count = delta.token_count();
        if self.says_directly(&delta) {
            self.logprobs.observe(&[]);
            self.allowance.count_delta(token_count, delta.text.len());
            self.held_since = None;
            let Delta { text, extras, .. } = delta;
            return self.outbox.push(Event::Send(Output::Delta { choice: 0, text, logprobs: Vec::new(), extras }));
        }
        if self.allowance.leg_continues() {
            delta.extras.drop_reasoning();
        }
        let Arrival { piece, ending, extras, starts_tool_call } =
            self.answer.receive(delta, self.outbox.keeps_logprobs());
        if let Some(piece) = piece {
            self.logprobs.observe(&piece.tokens);
            self.allowance.count_delta(token_count, piece.len());
            self.answer.scanner.push(piece);
        }
        if starts_tool_call {
            // No later leg could continue a tool call.
            self.release_holds();
        }
        let splices = self.allowance.splices();
        self.advance();
        // The text may have ended the leg already, and then its finish no longer counts.
        if let Some(ending) = ending.filter(|_| self.phase == Phase::Reading && self.allowance.splices() == splices) {
            self.answer.end(ending, !self.plan.stop.is_empty());
            self.advance();
        }
        self.send(now, extras);
    }

    /// The upstream said `[DONE]` without finishing every choice.
    pub(crate) fn handle_done(&mut self, now: Instant) {
        let deltas: Vec<_> = self.answers().enumerate().map(|(choice, answer)| answer.closing_delta(choice)).collect();
        deltas.into_iter().for_each(|delta| self.handle_delta(now, delta));
    }

    pub(crate) fn handle_found(&mut self, now: Instant, found: Found) {
        if let Some((trigger, query)) = self.searches.end() {
            self.take_result(trigger, query, found);
            self.go_on(now);
        }
    }

    /// The scorer's tokens for the block last asked about, or `None` if it failed.
    pub(crate) fn handle_scores(&mut self, now: Instant, tokens: Option<Vec<Token>>) {
        if self.phase == Phase::Reading {
            if tokens.is_none() {
                self.logprobs.note_scorer_failure();
            }
            self.answer.scored(tokens.unwrap_or_default());
            self.go_on(now);
        }
    }

    pub(crate) fn handle_timeout(&mut self, now: Instant) {
        let scanner = &self.answer.scanner;
        if self.answer.draft_bytes() == 0 || !scanner.is_holding() || scanner.awaits_lookahead() {
            return self.release_all(now);
        }
        // It is the sentence's time that is up. A tag that has only just opened gets its own.
        self.answer.release_draft();
        self.cancel_search();
        self.held_since = None;
        self.go_on(now);
    }

    /// The leg has failed for good. Releases the text that did arrive, short of an open tag.
    pub(crate) fn handle_failure(&mut self, now: Instant) {
        self.allowance.forbid_splices();
        once(&mut self.answer).chain(self.alternatives.answers_mut()).for_each(Answer::abandon_tags);
        self.release_all(now);
    }

    /// The upstream will give no logprobs in this turn.
    pub(crate) fn handle_no_logprobs(&mut self) {
        self.logprobs.note_refusal();
    }
}

// Text, on its way to the client.
impl Splicer {
    fn answers(&self) -> impl Iterator<Item = &Answer> {
        once(&self.answer).chain(self.alternatives.answers())
    }

    /// Lends out the answer together with what its stages need to know.
    fn stages(&mut self) -> (&mut Answer, Setting<'_>) {
        let mut setting = unwatched(&self.plan, &self.conversation);
        if self.allowance.can_splice() && !self.answer.calls_tool {
            (setting.checks, setting.score_every) = self.logprobs.checks(&self.detectors, &self.plan);
        }
        (&mut self.answer, setting)
    }

    /// Takes a delta of plain words round the stages, if nothing is being checked.
    fn says_directly(&mut self, delta: &Delta) -> bool {
        let Delta { tokens, finish, extras, .. } = delta;
        let is_text = tokens.is_empty() && finish.is_none() && extras.delta.is_empty() && extras.choice.is_empty();
        is_text && self.plan.choices == 1 && {
            let (answer, setting) = self.stages();
            !setting.checks.any() && answer.say_directly(&delta.text)
        }
    }

    fn relay_alternative(&mut self, now: Instant, delta: Delta) {
        let setting = unwatched(&self.plan, &self.conversation);
        if let Some(has_moved) = self.alternatives.relay(delta, &setting, &mut self.outbox) {
            if self.leg_is_finished() {
                self.phase = Phase::Done;
            }
            self.settle(now, has_moved);
        }
    }

    fn go_on(&mut self, now: Instant) {
        self.advance();
        self.send(now, Extras::default());
    }

    fn advance(&mut self) {
        while self.phase == Phase::Reading {
            let (answer, setting) = self.stages();
            match answer.advance(&setting) {
                _ if answer.hit_stop() => return self.finish_early("stop"),
                Some(signal) => self.act_on(signal),
                None if answer.draft_bytes() > setting.hold_bytes => {
                    answer.release_draft();
                    self.cancel_search();
                }
                None if answer.draft_bytes() == 0 && answer.ending.is_some() => {
                    answer.release_stop_prefix();
                    if self.leg_is_finished() {
                        self.phase = Phase::Done;
                    }
                    return;
                }
                None => return self.prefetch(),
            }
        }
    }

    fn act_on(&mut self, signal: Signal) {
        match signal {
            Signal::Tag { query } => self.follow_tag(&query),
            Signal::Score { before, block } => self.outbox.push(Event::Score { before, block }),
            Signal::Checked(Finding { doubt, weakest }) => {
                if let Some(value) = weakest {
                    self.outbox.report(Progress::Judged { value });
                }
                // Doubt only starts a search; the leg goes on behind the held sentence.
                if let Some(Doubt { trigger, queries }) = doubt {
                    self.searches.line_up(queries);
                    self.try_next_query(trigger);
                }
            }
        }
    }

    fn release_all(&mut self, now: Instant) {
        self.held_since = None;
        if self.phase == Phase::Reading {
            self.alternatives.release(&unwatched(&self.plan, &self.conversation), &mut self.outbox);
            self.release_holds();
            self.go_on(now);
        }
    }

    /// Ends every hold. What is released this way is not spliced, though a finished tag is still followed.
    fn release_holds(&mut self) {
        if self.answer.calls_tool {
            self.answer.scanner.drop_tags();
        }
        self.cancel_search();
        let (answer, setting) = self.stages();
        match answer.scan(&setting, true) {
            Some(_) if answer.hit_stop() => self.finish_early("stop"),
            Some(tag) => self.act_on(tag),
            None => {
                answer.release_draft();
                answer.release_stop_prefix();
            }
        }
    }

    fn finish_early(&mut self, reason: &str) {
        self.cancel_search();
        if !self.leg_is_finished() {
            self.outbox.push(Event::EndLeg);
        }
        self.answer.release_stop_prefix();
        self.answer.ending = Some(Ending { reason: reason.into(), ..Ending::default() });
        self.phase = Phase::Done;
    }

    fn send(&mut self, now: Instant, extras: Extras) {
        let has_moved = self.outbox.send_text(0, &mut self.answer, extras);
        self.settle(now, has_moved || self.answer.is_restating() || self.answer.scanner.awaits_lookahead());
    }

    /// Ends the handling of an input: sets the clock of what is held, and says if the answer is complete.
    fn settle(&mut self, now: Instant, restarts_clock: bool) {
        let is_holding = self.phase == Phase::Reading && self.answers().any(Answer::is_holding);
        self.held_since = is_holding.then(|| self.held_since.filter(|_| !restarts_clock).unwrap_or(now));
        if self.phase == Phase::Done {
            self.outbox.push(Event::Finish);
        }
    }
}

// Searches, and the legs that they lead to.
impl Splicer {
    fn begin(&mut self) {
        if let Some(revision) = self.plan.revision.take() {
            self.revise(*revision);
        } else if self.plan.searches_up_front(&self.conversation.question) {
            self.searches.start(Trigger::Upfront, &self.conversation.question.query());
            self.outbox.push(Event::Search(self.lookups().up_front()));
        } else {
            self.open();
        }
    }

    /// Starts from the last draft's passages, and searches for what its judge missed.
    fn revise(&mut self, Revision { review, passages: earlier, .. }: Revision) {
        let mut passages = Vec::new();
        for Citation { source, trigger, .. } in earlier {
            let trigger = trigger.unwrap_or(Trigger::Upfront);
            passages.extend(self.conversation.admit(vec![source], trigger, self.plan.profile.max_passages));
        }
        self.conversation.add_round(Round { passages, ..Round::default() });
        let query = if review.query.is_empty() { self.conversation.question.query() } else { review.query };
        self.search(Trigger::Critique, query);
    }

    /// A tag ends the leg whatever the search finds, since the model is waiting for it.
    fn follow_tag(&mut self, query: &str) {
        self.cancel_search();
        self.outbox.push(Event::EndLeg);
        let question = &self.conversation.question;
        let query = if query.is_empty() || is_placeholder(query) { question.query() } else { question.complete(query) };
        self.phase = Phase::FollowingTag(query.clone());
        if !self.search(Trigger::Tag, query.clone()) {
            self.take_result(Trigger::Tag, query, Found::default());
        }
    }

    /// When no query is left, the doubted sentence stands.
    fn try_next_query(&mut self, trigger: Trigger) {
        while self.conversation.numbering().len() < self.plan.profile.max_passages
            && let Some(query) = self.searches.next_untried()
        {
            if self.search(trigger, query) {
                return;
            }
        }
        self.answer.sentence.accept();
    }

    /// A model that has read no passage often puts a wrong guess in its tag, where the question has none.
    fn search_question(&mut self) -> bool {
        let question = &self.conversation.question;
        !self.conversation.has_passages() && question.needs_search() && self.search(Trigger::Tag, question.query())
    }

    /// Starts a search, unless the same one has been made.
    fn search(&mut self, trigger: Trigger, query: String) -> bool {
        let is_new = self.searches.start(trigger, &query);
        if is_new {
            let is_doubt = !matches!(trigger, Trigger::Tag | Trigger::Critique);
            self.outbox.push(Event::Search(self.lookups().more(query, is_doubt)));
        }
        is_new
    }

    /// Starts the search from the partial tag or sentence, so that its result is waiting when it is wanted.
    fn prefetch(&mut self) {
        if !self.allowance.can_splice() || self.searches.is_pending() {
            return;
        }
        let (answer, setting) = self.stages();
        let doubted = || answer.sentence.likely_query(&answer.context(&setting)).map(|query| (query, true));
        let likely = answer.scanner.open_query().map(|query| (query, false)).or_else(doubted);
        if let Some((query, is_doubt)) = likely.filter(|(query, _)| self.searches.prefetch(query)) {
            self.outbox.push(Event::Prefetch(self.lookups().more(query, is_doubt)));
        }
    }

    fn cancel_search(&mut self) {
        if self.searches.end().is_some() {
            self.outbox.push(Event::CancelSearch);
        }
    }

    fn lookups(&self) -> Lookups<'_> {
        Lookups { plan: &self.plan, conversation: &self.conversation, tokens_left: self.tokens_left() }
    }

    fn take_result(&mut self, trigger: Trigger, query: String, found: Found) {
        let passages = self.conversation.admit(found.sources, trigger, self.plan.profile.max_passages);
        let (spliced, failed) = (!passages.is_empty(), found.degraded.contains(&Degraded::Retrieval));
        if failed {
            self.searches.line_up(Vec::new());
        }
        self.report.degraded.extend(found.degraded);
        let retrieval = Retrieval { trigger, query, spliced, ms: milliseconds(found.took), knowledge: found.searched };
        self.report.retrievals.push(retrieval.clone());
        let new = || passages.iter().map(|&n| (n, self.conversation.numbering().source(n)));
        self.outbox.report(Progress::Searched {
            retrieval,
            withheld: self.answer.sentence.doubted().filter(|_| spliced).unwrap_or_default().trim().into(),
            passages: new().map(|(n, source)| (n, source.title.clone())).collect(),
            sources: new().map(|(_, source)| source.clone()).collect(),
            candidates: found.candidates,
        });
        match &self.phase {
            Phase::Opening => {
                let assessment = (trigger == Trigger::Upfront && !failed).then_some(found.assessment);
                self.conversation.add_round(Round { passages, assessment, ..Round::default() });
                self.open();
            }
            Phase::FollowingTag(tag) => {
                let tag = tag.clone();
                if spliced || failed || !self.search_question() {
                    self.splice(Some(tag), passages);
                }
            }
            _ if spliced => {
                self.outbox.push(Event::EndLeg);
                self.splice(None, passages);
            }
            _ => self.try_next_query(trigger),
        }
    }

    fn open(&mut self) {
        let searchable = self.allowance.can_splice() && !self.report.degraded.contains(&Degraded::Retrieval);
        if searchable && self.plan.profile.uses(Trigger::Tag) {
            self.conversation.teach_tag(self.plan.profile.instruction.as_deref());
        }
        self.reset_scanners();
        self.phase = Phase::Reading;
        self.outbox.push(Event::StartLeg);
    }

    fn splice(&mut self, tag: Option<String>, passages: Vec<usize>) {
        let answer_len = self.answer.said.len();
        self.allowance.count_splice(answer_len);
        if self.tokens_left() == Some(0) {
            return self.finish_early("length");
        }
        let is_last = !self.allowance.can_splice();
        self.conversation.add_round(Round { answer_len, tag, passages, assessment: None, is_last });
        // A model that has written nothing but tags may write one more, and dropping it would leave no answer.
        if is_last && answer_len == 0 {
            self.conversation.forget_tag();
        }
        self.answer.start_leg(self.scan_rules(), self.plan.overlap);
        self.phase = Phase::Reading;
        self.outbox.push(Event::StartLeg);
    }

    fn scan_rules(&self) -> Rules {
        let tags = match self.plan.profile.uses(Trigger::Tag) {
            false => Tags::Ignore,
            true if self.allowance.can_splice() => Tags::Follow,
            true => Tags::Drop,
        };
        let citable =
            Some(self.conversation.numbering().len()).filter(|&count| count > 0 && self.plan.asks_for_markers());
        Rules { tags, citable, tag_bytes: self.plan.limits.tag_bytes }
    }

    fn reset_scanners(&mut self) {
        let rules = self.scan_rules();
        self.answer.scanner = Scanner::new(rules);
        self.alternatives.scan_by(rules);
    }
}

fn unwatched<'a>(plan: &Plan, conversation: &'a Conversation) -> Setting<'a> {
    let (prefill, hold_bytes) = (plan.prefills(), plan.limits.hold_bytes);
    Setting { checks: Checks::default(), score_every: None, prefill, hold_bytes, conversation }
}
