//! The state machine of one turn. Its parts keep their own state, and this file coordinates them.

use std::{
    iter::once,
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{
    allowance::Allowance,
    alternatives::Alternatives,
    answer::{Answer, Arrival, Signal, TurnContext},
    backlog::Backlog,
    calls::Calls,
    editor::{Action, Capabilities, Editor, Fate},
    ending::{self, Closed},
    history,
    hold::Boundary,
    logprobs::Logprobs,
    lookups::Lookups,
    outbox::{Event, Outbox},
    plan::{Plan, Revision, Window},
    reasoning::Reasoning,
    restate::Overlap,
    scan::Scanner,
    searches::{Results, Searches},
    sentences::Reported,
};
use crate::{
    config::{CitationStyle, Grounding, Trigger},
    grounding::{Detectors, Ruling},
    prompt::{Conversation, Function, Round, Tools, is_placeholder},
    query::Question,
    report::{Citation, Coverage, Degraded, Entailment, Found, Outcome, Progress, Report, Verdict},
    wire::{ApiError, Delta, Ending, Extras, Output, Token},
};

/// How long a closed tag in an unusual spelling waits to see whether it is a link.
const LOOKAHEAD: Duration = Duration::from_millis(250);
/// How long a checked sentence that looks complete waits for the next word, which would confirm its end.
const SILENCE: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Splicer {
    plan: Plan,
    conversation: Conversation,
    /// The first choice, which is the only one that can be spliced.
    answer: Answer,
    backlog: Backlog,
    alternatives: Alternatives,
    editor: Editor,
    detectors: Detectors,
    logprobs: Logprobs,
    searches: Searches,
    calls: Calls,
    reasoning: Reasoning,
    /// The last search for the held sentence, until the check shows whether its passages are kept.
    on_trial: Option<Results>,
    /// An opening tag's query and result, while it is not known whether the model writes on without them.
    spare: Option<(String, Found)>,
    allowance: Allowance,
    phase: Phase,
    held_since: Option<Instant>,
    outbox: Outbox,
    reported: Reported,
    report: Report,
}

#[derive(Debug, PartialEq, Eq)]
enum Phase {
    /// No leg has started, because the up-front search is under way.
    Opening,
    Reading,
    /// The model has asked with this query, and its leg has ended.
    FollowingTag(String),
    /// The model has called the proxy's functions, and its leg has ended.
    AnsweringCalls,
    /// The text is complete. The verifier may still be asked about it.
    Done,
    Finished,
}

// What the driver needs to open a leg.
impl Splicer {
    pub(crate) fn new(plan: Plan, mut messages: Vec<Value>) -> Self {
        let profile = &plan.profile;
        let question = profile.enabled.then(|| Question::of(&messages, profile.memory, plan.summary.as_deref()));
        history::remove_annotations(&mut messages);
        if plan.asks_for_markers() {
            history::remove_citations(&mut messages);
        }
        let review = plan.revision.as_ref().map(|revision| revision.review.note(&revision.draft));
        let conversation = Conversation::new(messages, question.unwrap_or_default(), plan.asks_for_markers(), review);
        let (editor, rules) =
            (Editor::new(&plan, &conversation.question), plan.scan_rules(&conversation, false, false));
        let holds_preamble = plan.grounding == Grounding::Strict && conversation.question.needs_search();
        // Where the check is waived, so is the trigger that was only there by default.
        let has_triggers = plan.watches_stream() && (plan.names_triggers() || editor.mode() == plan.grounding);
        let mut splicer = Self {
            conversation,
            answer: Answer::new(rules, plan.stop.clone(), holds_preamble),
            backlog: Backlog::default(),
            alternatives: Alternatives::new(plan.choices, rules, holds_preamble),
            editor,
            detectors: if has_triggers { Detectors::of(profile) } else { Detectors::default() },
            on_trial: None,
            spare: None,
            logprobs: Logprobs::default(),
            searches: Searches::default(),
            calls: Calls::default(),
            reasoning: Reasoning::new(plan.has_client_tools || plan.tools.is_some()),
            allowance: Allowance::new(&plan),
            phase: Phase::Opening,
            held_since: None,
            outbox: Outbox::new(plan.client_logprobs),
            reported: Reported::default(),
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
        (self.conversation.leg(self.answer.said(), self.plan.prefills()), self.is_prefill())
    }

    /// The functions to offer in that leg.
    pub(crate) fn tools(&self) -> Option<[Value; 2]> {
        self.plan.tools.as_ref().filter(|_| self.conversation.offers_tools()).map(Tools::definitions)
    }

    /// The prompt without the answer, as the outside scorer needs it.
    pub(crate) fn prompt(&self) -> Vec<Value> {
        let mut messages = self.conversation.leg(self.answer.said(), true);
        messages.truncate(messages.len() - usize::from(self.has_text_to_continue()));
        messages
    }

    /// What is left of the client's `max_tokens`.
    pub(crate) fn tokens_left(&self) -> Option<u64> {
        self.allowance.tokens_left()
    }

    /// Takes passages out of the prompt after a context overflow. False if there are none.
    pub(crate) fn shed_passages(&mut self) -> bool {
        let has_shed = self.conversation.shed();
        self.prepare_leg();
        has_shed
    }

    /// Makes the coming leg fit the window. False if the answer has filled it, and so ends here.
    pub(crate) fn fit(&mut self, now: Instant) -> Result<bool, ApiError> {
        let Some(room) = self.plan.room(self.tokens_left()) else { return Ok(true) };
        let trimmed = self.conversation.fit(room, self.answer.said(), self.plan.prefills());
        self.prepare_leg();
        self.report.degraded.extend(trimmed.is_degraded.then_some(Degraded::Context));
        let Some(overflow) = trimmed.overflow.and_then(|tokens| self.plan.overflow(tokens)) else { return Ok(true) };
        if !self.answer.has_begun() {
            return overflow.error().map_or(Ok(true), Err);
        }
        self.finish_early("length");
        self.send(now, Extras::default());
        Ok(false)
    }

    /// Another model takes over the turn.
    pub(crate) fn change_model(&mut self, window: Option<Window>, opens_thought: bool) {
        (self.plan.window, self.plan.opens_thought) = (window, opens_thought);
        self.conversation.forget_model();
        self.prepare_leg();
    }

    /// The upstream takes no tools, so the tag takes over.
    pub(crate) fn give_up_tools(&mut self) {
        self.plan.give_up_tools();
        self.report.degraded.insert(Degraded::Tools);
        if self.conversation.offers_tools() {
            self.conversation.forget_search_instruction();
            self.teach();
            self.prepare_leg();
        }
    }

    /// Changes how the coming leg continues the answer: the upstream has refused a prefill, or another takes over.
    pub(crate) fn continue_by(&mut self, overlap: Overlap) {
        self.plan.overlap = overlap;
        self.reasoning.end_leg();
        self.prepare_leg();
    }

    pub(crate) fn deadline(&self) -> Option<Instant> {
        let cap = self.plan.limits.hold_ms.duration();
        let wait = match () {
            () if self.editor.has_case() => cap,
            () if self.answer.scanner.awaits_lookahead() => LOOKAHEAD,
            () if self.awaits_next_sentence() => cap.min(SILENCE),
            () => cap,
        };
        self.held_since.map(|since| since + wait)
    }

    /// False while a sentence is being decided. The model writes on meanwhile, into the connection's buffers.
    pub(crate) fn wants_input(&self) -> bool {
        !self.is_deciding() && !matches!(self.phase, Phase::Done | Phase::Finished)
    }

    /// The splices so far. When this grows, the rest of the current chunk belongs to a replaced leg.
    pub(crate) fn splices(&self) -> usize {
        self.allowance.splices()
    }

    /// Whether the next `text` may complete a tag that stands in prose.
    pub(crate) fn may_follow_tag(&self, text: &str) -> bool {
        self.phase == Phase::Reading && self.answer.scanner.may_follow_tag(text)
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
        self.drop_spare();
        let (mut lists, mut endings) = (Vec::new(), Vec::new());
        for (choice, answer) in once(&mut self.answer).chain(self.alternatives.answers_mut()).enumerate() {
            let Closed { ending, sentences, markers, list: text } =
                ending::close(answer, self.conversation.numbering().sources());
            if self.plan.profile.citations == CitationStyle::List && !text.is_empty() {
                lists.push(Output::Delta { choice, text, logprobs: Vec::new(), extras: Extras::default() });
            }
            if choice == 0 {
                (self.report.sentences, self.report.markers) = (sentences, markers);
            }
            endings.push(ending);
        }
        self.report.outcome = match self.answer.transcript.ledger.outcome(self.conversation.numbering().len() > 0) {
            _ if self.answer.transcript.has_declined => Outcome::NotFound,
            _ if self.report.retrievals.is_empty() => Outcome::NoSearch,
            outcome => outcome,
        };
        let is_used = |n| endings.iter().flat_map(|ending| &ending.cited).any(|(used, _)| *used == n);
        self.report.citations = self.conversation.numbering().citations(is_used);
        self.report.degraded.extend(self.logprobs.degraded(&self.plan).chain(self.editor.verifications.degraded));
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
        let starts_hidden_call =
            self.plan.tools.as_ref().is_some_and(|tools| self.calls.sort(&mut delta.extras, tools));
        self.reasoning.relay(&mut delta.extras, self.allowance.leg_continues());
        let arrival = Arrival { starts_hidden_call, ..self.answer.receive(delta, self.outbox.keeps_logprobs()) };
        if let Some(piece) = &arrival.piece {
            self.logprobs.observe(&piece.tokens);
            self.allowance.count_delta(token_count, piece.len());
        }
        self.backlog.push(arrival);
        self.work_off_backlog(now);
    }

    /// The text to come closes a thought that the leg did not open, so what is arriving now is reasoning.
    pub(crate) fn handle_lone_closer(&mut self, closer: &'static str) {
        self.answer.scanner.notice_thought(closer);
        self.plan.has_shown_open_thought = true;
    }

    /// The upstream said `[DONE]` without finishing every choice.
    pub(crate) fn handle_done(&mut self, now: Instant) {
        let deltas: Vec<_> = self.answers().enumerate().map(|(choice, answer)| answer.closing_delta(choice)).collect();
        deltas.into_iter().for_each(|delta| self.handle_delta(now, delta));
    }

    pub(crate) fn handle_found(&mut self, now: Instant, found: Found) {
        if let Some((trigger, query)) = self.searches.end() {
            if trigger == Trigger::Tag && self.phase == Phase::Reading {
                self.weigh_opening_tag(query, found);
            } else if trigger == Trigger::Tool {
                self.answer_call(query, found);
            } else {
                self.take_result(trigger, query, found);
            }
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

    /// The verifier's answer to the last [`Event::Verify`].
    pub(crate) fn handle_entailment(&mut self, now: Instant, answer: Result<Option<Entailment>, Degraded>) {
        self.editor.take_entailment(answer, &mut self.answer.transcript.ledger);
        self.go_on(now);
    }

    pub(crate) fn handle_timeout(&mut self, now: Instant) {
        let scanner = &self.answer.scanner;
        if self.phase == Phase::Done {
            self.editor.verifications.fail(Degraded::Verifier);
        } else if self.editor.has_case() {
            self.give_up();
        } else if self.awaits_next_sentence() && !scanner.awaits_lookahead() {
            self.answer.flush_sentence(Boundary::End);
        } else if self.answer.pending_bytes() > 0 && scanner.is_holding() && !scanner.awaits_lookahead() {
            // Only the sentence has timed out. A tag that has just opened gets a time-out of its own.
            self.answer.flush_sentence(Boundary::Pause);
        } else {
            self.flush(Boundary::Pause);
        }
        self.held_since = None;
        self.go_on(now);
    }

    /// The leg has failed for good. Releases the text that did arrive, short of an open tag.
    pub(crate) fn handle_failure(&mut self, now: Instant) {
        self.allowance.forbid_splices();
        self.editor.verifications.stop();
        if self.phase == Phase::Reading {
            self.give_up();
            once(&mut self.answer).chain(self.alternatives.answers_mut()).for_each(Answer::abandon_tags);
            self.flush(Boundary::Break);
            self.go_on(now);
        }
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
    fn stages(&mut self) -> (&mut Answer, TurnContext<'_>) {
        let mut turn = TurnContext::unwatched(&self.plan, self.editor.mode(), &self.conversation);
        if self.allowance.can_splice() && !self.answer.calls_tool {
            (turn.triggers, turn.score_every) = self.logprobs.triggers(&self.detectors, &self.plan);
        }
        (&mut self.answer, turn)
    }

    /// Takes a delta of plain words round the stages, if nothing is watched.
    fn says_directly(&mut self, delta: &Delta) -> bool {
        let Delta { tokens, finish, extras, .. } = delta;
        let is_text = tokens.is_empty() && finish.is_none() && extras.delta.is_empty() && extras.choice.is_empty();
        is_text && self.editor.mode() == Grounding::Off && self.plan.choices == 1 && self.backlog.is_empty() && {
            let (answer, turn) = self.stages();
            !turn.triggers.any() && answer.say_directly(&delta.text)
        }
    }

    fn relay_alternative(&mut self, now: Instant, delta: Delta) {
        let turn = TurnContext::unwatched(&self.plan, self.editor.mode(), &self.conversation);
        if let Some(has_moved) = self.alternatives.relay(delta, &turn, &mut self.editor, &mut self.outbox) {
            if self.leg_is_finished() {
                self.phase = Phase::Done;
            }
            self.settle(now, has_moved);
        }
    }

    fn is_deciding(&self) -> bool {
        self.phase == Phase::Reading && (self.editor.has_case() || self.searches.is_pending())
    }

    fn go_on(&mut self, now: Instant) {
        self.advance();
        self.send(now, Extras::default());
        self.work_off_backlog(now);
    }

    fn work_off_backlog(&mut self, now: Instant) {
        while self.phase == Phase::Reading
            && self.answer.ending.is_none()
            && !self.is_deciding()
            && let Some(Arrival { piece, ending, extras, starts_tool_call, starts_hidden_call }) = self.backlog.pop()
        {
            self.answer.scanner.push(piece.unwrap_or_default());
            if starts_tool_call {
                // No later leg could continue a tool call.
                self.answer.scanner.drop_tags();
                self.flush(Boundary::Break);
            }
            let splices = self.allowance.splices();
            self.advance();
            if starts_hidden_call && self.allowance.splices() == splices {
                self.answer.drop_announcement();
            }
            if starts_tool_call {
                self.answer.transcript.release_preamble();
            }
            // The text may have ended the leg already, and then its finish no longer counts.
            if let Some(ending) = ending.filter(|_| self.phase == Phase::Reading && self.allowance.splices() == splices)
            {
                let reason = self.reason_for_client(ending.reason);
                self.answer.end(Ending { reason, ..ending }, !self.plan.stop.is_empty());
                self.advance();
            }
            self.send(now, extras);
        }
    }

    fn advance(&mut self) {
        while self.phase == Phase::Reading && !self.searches.is_pending() {
            if self.editor.has_case() {
                if self.answers_spare() {
                    continue;
                }
                match self.next_action() {
                    Some(action) => self.carry_out(action),
                    None => return,
                }
                continue;
            }
            let has_spare = self.spare.is_some();
            let (answer, turn) = self.stages();
            match answer.advance(&turn) {
                _ if answer.hit_stop() => return self.finish_early("stop"),
                Some(signal) => self.act_on(signal),
                // The model ended its leg after the opening tag, so it needs the tag's results.
                None if has_spare && answer.ending.is_some() && !answer.has_begun() && !answer.calls_tool => {
                    self.spare.take().into_iter().for_each(|(query, found)| self.answer_tag(query, found))
                }
                None if answer.pending_bytes() == 0 && answer.ending.is_some() => return self.end_leg(),
                None => return self.prefetch(),
            }
        }
    }

    /// The leg has ended, and all its text is decided.
    fn end_leg(&mut self) {
        let has_called = self.answer.ending.as_ref().is_some_and(|ending| ending.reason == "tool_calls");
        if has_called && self.awaits_results() {
            self.outbox.push(Event::EndLeg);
            self.phase = Phase::AnsweringCalls;
            self.calls.close();
            self.carry_out_calls();
        } else {
            self.finish();
        }
    }

    fn finish(&mut self) {
        let (answer, turn) = self.stages();
        answer.finish(&turn);
        if self.leg_is_finished() {
            self.phase = Phase::Done;
        }
    }

    fn act_on(&mut self, signal: Signal) {
        match signal {
            Signal::Tag { query } => {
                self.drop_spare();
                self.follow_tag(&query);
            }
            Signal::Score { before, block } => self.outbox.push(Event::Score { before, block }),
            Signal::Sentence(pending) => {
                if let Some(value) = pending.finding.weakest {
                    self.outbox.report(Progress::Measured { value });
                }
                // A tool call's deltas are not held, so the text before them cannot be either.
                self.editor.open(pending, &self.conversation, !self.answer.calls_tool);
            }
        }
    }

    /// Has all that is held decided at the next advance, with no search and no rewrite.
    fn flush(&mut self, boundary: Boundary) {
        let turn = TurnContext::unwatched(&self.plan, self.editor.mode(), &self.conversation);
        self.alternatives.flush(&turn, boundary, &mut self.editor, &mut self.outbox);
        self.answer.flush(&turn, boundary);
    }

    fn finish_early(&mut self, reason: &str) {
        self.cancel_search();
        if !self.leg_is_finished() {
            self.outbox.push(Event::EndLeg);
        }
        self.answer.ending = Some(Ending { reason: reason.into(), ..Ending::default() });
        let (answer, turn) = self.stages();
        answer.finish(&turn);
        self.phase = Phase::Done;
    }

    fn send(&mut self, now: Instant, extras: Extras) {
        let has_moved = self.outbox.send_text(0, &mut self.answer, extras);
        if self.plan.reports_sentences {
            self.reported.news(&mut self.answer).into_iter().for_each(|news| self.outbox.report(news));
        }
        let has_own_clock =
            self.answer.is_restating() || self.answer.scanner.awaits_lookahead() || self.awaits_next_sentence();
        self.settle(now, has_moved || has_own_clock);
    }

    fn awaits_next_sentence(&self) -> bool {
        self.editor.mode() != Grounding::Off && self.answer.sentence.looks_complete()
    }

    /// Ends the handling of an input: sets the clock of what is held, and says if the answer is complete.
    fn settle(&mut self, now: Instant, restarts_clock: bool) {
        let is_holding = match self.phase {
            Phase::Reading if self.is_deciding() => self.editor.has_case(),
            Phase::Reading => self.answers().any(Answer::is_holding),
            Phase::Done => !self.editor.verifications.are_over(),
            _ => false,
        };
        self.held_since = is_holding.then(|| self.held_since.filter(|_| !restarts_clock).unwrap_or(now));
        if let Some(pair) = self.editor.verifications.start_next() {
            self.outbox.push(Event::Verify(pair));
        }
        if self.phase == Phase::Done && self.editor.verifications.are_over() {
            self.phase = Phase::Finished;
            self.outbox.push(Event::Finish);
        }
    }
}

// The held sentence, as the editor decides.
impl Splicer {
    /// `None` while the verifier is waited for.
    fn next_action(&mut self) -> Option<Action> {
        let has_room = self.conversation.numbering().len() < self.plan.profile.max_passages;
        let capabilities = Capabilities {
            can_splice: self.allowance.can_splice() && !self.answer.calls_tool,
            can_search: has_room
                && !self.searches.are_used_up()
                && !self.report.degraded.contains(&Degraded::Retrieval),
            is_before_tag: self.answer.has_tag(),
        };
        self.editor.decide(&self.conversation, capabilities)
    }

    fn carry_out(&mut self, action: Action) {
        let passages = self.end_trial(&action);
        let verdict = match &action {
            Action::Rewrite(quote) => Some(if quote.is_some() { Verdict::Contradicted } else { Verdict::Unsupported }),
            Action::Settle(Fate::Send { ruling, .. } | Fate::Drop(ruling)) => Some(ruling.verdict()),
            Action::Search(..) | Action::Settle(_) => None,
        };
        if let Some(verdict) = verdict.filter(|_| self.editor.mode() != Grounding::Off) {
            self.outbox.push(Event::Checked(verdict));
        }
        match action {
            Action::Search(trigger, query) => {
                self.search(trigger, query);
            }
            Action::Rewrite(correction) => {
                self.report.withheld += 1;
                correction.iter().for_each(|quote| self.tell_withheld(&Ruling::Contradicted(quote.clone())));
                self.outbox.push(Event::EndLeg);
                self.splice(Round { passages, correction: correction.map(|quote| quote.text), ..Round::default() });
            }
            Action::Settle(fate) => {
                if let Fate::Drop(ruling) = &fate {
                    self.report.withheld += 1;
                    self.tell_withheld(ruling);
                }
                if let (Some(place), Fate::Send { late: Some(check), .. }) = (self.answer.settle(&fate), fate) {
                    self.editor.verifications.ask_for_sent(place, check);
                }
                self.held_since = None;
            }
        }
    }

    /// Keeps the last search's passages if they support the sentence, and gives them if the next leg is to read them.
    fn end_trial(&mut self, action: &Action) -> Vec<usize> {
        let Some(mut results) = self.on_trial.take() else { return Vec::new() };
        let is_rewritten = matches!(action, Action::Rewrite(_));
        match action {
            Action::Rewrite(_) => {}
            Action::Settle(Fate::Send { ruling, .. }) if ruling.is_supported() => {
                self.conversation.keep(results.passages.clone())
            }
            _ => self.conversation.withdraw(&std::mem::take(&mut results.passages)),
        }
        self.report_search(&results, is_rewritten);
        if is_rewritten { results.passages } else { Vec::new() }
    }

    fn give_up(&mut self) {
        self.cancel_search();
        self.editor.give_up();
    }

    fn tell_withheld(&mut self, ruling: &Ruling) {
        let text = self.answer.sentence.pending().unwrap_or_default().trim().into();
        let quote = ruling.quotes().first().map(|quote| quote.text.clone());
        self.report_in_place(Progress::Withheld { text, verdict: ruling.verdict(), quote });
    }
}

// Searches, and the legs that they lead to.
impl Splicer {
    fn begin(&mut self) {
        if let Some(revision) = self.plan.revision.take() {
            return self.revise(*revision);
        }
        let carried = std::mem::take(&mut self.plan.carried);
        let passages = self.admit_again(carried);
        if self.plan.searches_up_front(&self.conversation.question) {
            self.conversation.keep(passages);
            self.searches.start(Trigger::Upfront, &self.conversation.question.query());
            return self.outbox.push(Event::Search(self.lookups().up_front()));
        }
        if !passages.is_empty() {
            self.conversation.add_round(Round { passages, ..Round::default() });
        }
        self.open();
    }

    /// Numbers the passages of an earlier draft or round, in the same order.
    fn admit_again(&mut self, earlier: Vec<Citation>) -> Vec<usize> {
        let max = self.plan.profile.max_passages;
        let admit = |Citation { source, trigger, .. }| {
            self.conversation.admit(vec![source], trigger.unwrap_or(Trigger::Upfront), max)
        };
        earlier.into_iter().flat_map(admit).collect()
    }

    /// Starts from the last draft's passages, and searches for what its judge missed.
    fn revise(&mut self, Revision { review, passages: earlier, .. }: Revision) {
        let passages = self.admit_again(earlier);
        self.conversation.add_round(Round { passages, ..Round::default() });
        let query = if review.query.is_empty() { self.conversation.question.query() } else { review.query };
        self.search(Trigger::Critique, query);
    }

    /// A tag ends the leg whatever the search finds, since the model is waiting for it. An opening tag may be spared.
    fn follow_tag(&mut self, query: &str) {
        self.editor.policy.note_tag();
        let question = &self.conversation.question;
        let query = if query.is_empty() || is_placeholder(query) { question.query() } else { question.complete(query) };
        if self.is_at_opening() {
            if self.searches.start(Trigger::Tag, &query) {
                return self.outbox.push(Event::Search(self.lookups().more(query, true)));
            }
            return self.weigh_opening_tag(query, Found::default());
        }
        self.outbox.push(Event::EndLeg);
        self.phase = Phase::FollowingTag(query.clone());
        if !self.search(Trigger::Tag, query.clone()) {
            self.allowance.note_repeated_tag(self.answer.said());
            self.take_result(Trigger::Tag, query, Found::default());
        }
    }

    /// Whether the model has good passages and has done nothing with them yet, in a mode that checks what it says.
    fn is_at_opening(&self) -> bool {
        let is_fresh = self.report.retrievals.len() == 1 && !self.answer.has_begun();
        is_fresh && self.editor.mode().repairs() && self.conversation.has_good_match()
    }

    /// Handles a tag at the start of the answer. The leg is kept, since a small model often asks for passages that it
    /// already has, and then answers.
    fn weigh_opening_tag(&mut self, query: String, found: Found) {
        if found.sources.is_empty() || found.assessment.is_weak {
            self.answer.pass_over_tag();
            self.spare = Some((query, found));
        } else {
            self.answer_tag(query, found);
        }
    }

    /// Decides by the model's first fact whether it needs the opening tag's results. True if it is given them.
    fn answers_spare(&mut self) -> bool {
        match self.editor.held_ruling().filter(|_| self.spare.is_some()) {
            None | Some(Ruling::NoFact) => false,
            Some(Ruling::Unsupported { .. }) if self.allowance.can_splice() && !self.answer.calls_tool => {
                self.editor.dismiss();
                self.report.withheld += 1;
                self.spare.take().into_iter().for_each(|(query, found)| self.answer_tag(query, found));
                true
            }
            Some(_) => {
                self.drop_spare();
                false
            }
        }
    }

    fn drop_spare(&mut self) {
        if let Some((query, found)) = self.spare.take() {
            self.report.degraded.extend(&found.degraded);
            self.report_search(&Results { trigger: Trigger::Tag, query, passages: Vec::new(), found }, false);
        }
    }

    fn answer_tag(&mut self, query: String, found: Found) {
        self.outbox.push(Event::EndLeg);
        self.phase = Phase::FollowingTag(query.clone());
        self.take_result(Trigger::Tag, query, found);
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
            let is_doubt = !matches!(trigger, Trigger::Tag | Trigger::Tool | Trigger::Critique);
            self.outbox.push(Event::Search(self.lookups().more(query, is_doubt)));
        }
        is_new
    }

    /// Starts the search from the partial tag or sentence, so that its result is waiting when it is wanted.
    fn prefetch(&mut self) {
        if !self.allowance.can_splice() || self.searches.is_pending() {
            return;
        }
        let is_at_opening = self.is_at_opening();
        let (answer, turn) = self.stages();
        let doubted = || answer.sentence.likely_query(&answer.context(&turn)).map(|query| (query, true));
        let likely = answer.scanner.open_query().map(|query| (query, is_at_opening)).or_else(doubted);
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

    fn admit(&mut self, trigger: Trigger, query: String, mut found: Found) -> Results {
        let sources = std::mem::take(&mut found.sources);
        let passages = self.conversation.admit(sources, trigger, self.plan.profile.max_passages);
        self.report.degraded.extend(&found.degraded);
        Results { trigger, query, passages, found }
    }

    fn take_result(&mut self, trigger: Trigger, query: String, found: Found) {
        let results = self.admit(trigger, query, found);
        let (has_news, failed) = (!results.passages.is_empty(), results.failed());
        if self.phase == Phase::Reading {
            if has_news {
                self.editor.reconsider(&self.conversation, !results.found.assessment.is_weak);
            }
            self.on_trial = Some(results);
            return;
        }
        self.report_search(&results, has_news);
        if let Phase::FollowingTag(tag) = &self.phase {
            let tag = tag.clone();
            if has_news || failed || !self.search_question() {
                self.splice(Round { tag: Some(tag), passages: results.passages, ..Round::default() });
            }
        } else {
            let assessment = (trigger == Trigger::Upfront && !failed).then_some(results.found.assessment);
            self.conversation.add_round(Round { passages: results.passages, assessment, ..Round::default() });
            self.open();
        }
    }

    fn report_search(&mut self, results: &Results, spliced: bool) {
        let withheld = self.answer.sentence.pending().filter(|_| spliced).unwrap_or_default();
        let (retrieval, progress) = results.report(spliced, withheld, self.conversation.numbering());
        self.report.retrievals.push(retrieval);
        self.report_in_place(progress);
    }

    /// Reports after the text that has been released so far, so that a client can tell where it happened.
    fn report_in_place(&mut self, progress: Progress) {
        if self.outbox.send_text(0, &mut self.answer, Extras::default()) {
            self.held_since = None;
        }
        self.outbox.report(progress);
    }

    fn open(&mut self) {
        self.teach();
        self.start_leg();
    }

    fn teach(&mut self) {
        if !self.allowance.can_splice() || self.report.degraded.contains(&Degraded::Retrieval) {
            return;
        }
        if self.plan.tools.is_some() {
            self.conversation.offer_tools();
        } else if self.plan.profile.uses(Trigger::Tag) {
            self.conversation.teach_tag(self.plan.profile.instruction.as_deref());
        }
    }

    fn splice(&mut self, round: Round) {
        (self.backlog, self.calls) = Default::default();
        let answer_len = self.answer.said().len();
        self.allowance.count_splice(answer_len);
        if self.tokens_left() == Some(0) {
            return self.finish_early("length");
        }
        let is_last = !self.allowance.can_splice();
        let has_asked = (round.tag.is_some() || !round.calls.is_empty()) && self.answer.sentence.pending().is_none();
        let is_in_vain = has_asked && round.passages.is_empty() && self.conversation.has_good_match();
        self.conversation.add_round(Round { answer_len, is_last, reasoning: self.reasoning.end_leg(), ..round });
        // The search instruction stays for a model that has only asked so far: it may ask once more, and dropping that
        // would leave no answer. Told that there is nothing new, it denies the passages that it has. And not every
        // server heeds `tool_choice: "none"`.
        if ((is_last || is_in_vain) && answer_len == 0) || (is_last && self.conversation.offers_tools()) {
            self.conversation.forget_search_instruction();
        }
        self.answer.start_leg();
        self.held_since = None;
        self.start_leg();
    }

    fn start_leg(&mut self) {
        self.prepare_leg();
        self.phase = Phase::Reading;
        self.outbox.push(Event::StartLeg);
    }

    /// Sets the first stages for the coming leg. Any change to its prompt calls for this again.
    fn prepare_leg(&mut self) {
        let rules = self.plan.scan_rules(&self.conversation, self.allowance.can_splice(), self.is_prefill());
        self.answer.scanner = Scanner::new(rules);
        self.answer.holds_thought = !self.plan.opens_thought || self.editor.mode() == Grounding::Strict;
        self.alternatives.scan_by(rules);
        // After a call the model starts a new message, and a prefill is only the part of the answer since then.
        let has_called = self.conversation.said_before_calls().is_some();
        self.answer.expect(if has_called { Overlap::AfterInstruction } else { self.plan.overlap });
        self.answer.hold_announcement(self.conversation.offers_tools() && self.answer.transcript.lead().is_empty());
    }

    fn has_text_to_continue(&self) -> bool {
        !self.answer.said()[self.conversation.said_before_calls().unwrap_or(0)..].trim().is_empty()
    }

    fn is_prefill(&self) -> bool {
        self.plan.prefills() && self.has_text_to_continue()
    }
}

// The model's calls of the proxy's functions.
impl Splicer {
    fn awaits_results(&self) -> bool {
        self.calls.has_ours() && self.conversation.offers_tools() && self.allowance.can_splice()
    }

    /// Some servers say `stop` after a call, and the client must not hear of calls that it does not get.
    fn reason_for_client(&self, reason: String) -> String {
        if !self.calls.has_ours() || !matches!(reason.as_str(), "stop" | "tool_calls") {
            return reason;
        }
        if self.answer.calls_tool || self.awaits_results() { "tool_calls" } else { "stop" }.into()
    }

    /// Starts the next call's search, or goes on if all are answered.
    fn carry_out_calls(&mut self) {
        while let Some((function, argument)) = self.calls.next() {
            self.editor.policy.note_tag();
            if function == Function::Read {
                self.searches.start_reading(&argument);
                return self.outbox.push(Event::Search(self.lookups().document(argument)));
            }
            if self.search(Trigger::Tool, self.conversation.question.complete(&argument)) {
                return;
            }
            self.calls.answer(Some(Vec::new()), Coverage::Matches);
        }
        let calls = std::mem::take(&mut self.calls).into_answered();
        let passages = calls.iter().flat_map(|call| call.passages.iter().flatten().copied()).collect();
        if self.answer.calls_tool {
            // The client's tools have to run first. The agent's next round starts with these passages.
            self.conversation.keep(passages);
            self.finish();
        } else {
            self.splice(Round { calls, passages, ..Round::default() });
        }
    }

    fn answer_call(&mut self, query: String, found: Found) {
        let results = self.admit(Trigger::Tool, query, found);
        self.report_search(&results, !results.passages.is_empty());
        self.calls.answer(Some(results.passages), results.found.assessment.coverage);
        self.carry_out_calls();
    }
}
