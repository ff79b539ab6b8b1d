//! Moves text through an answer's stages and out to the client, and ends holds.

use std::time::Instant;

use super::{
    Event, Phase, Splicer,
    answer::{Answer, Setting, Signal},
    piece::Piece,
};
use crate::wire::{Delta, Ending, Extras, Output, Progress};

impl Splicer {
    /// Lends out one answer together with what its stages need to know.
    pub(super) fn stages(&mut self, index: usize) -> (&mut Answer, Setting<'_>) {
        let choice = &mut self.choices[index];
        let watching = !self.searches.exhausted && !choice.calls_tool;
        let (checks, score_every) = if watching { self.ladder.checks(&self.plan) } else { Default::default() };
        let (conversation, citations) = (&self.conversation, &self.citations);
        (
            &mut choice.answer,
            Setting { checks, score_every, hold_bytes: self.plan.limits.hold_bytes, conversation, citations },
        )
    }

    /// Sends a delta of plain words straight on while nothing is being judged. Gives any other back.
    pub(super) fn relay_plain(&mut self, delta: Delta) -> Option<Delta> {
        let is_text = delta.choice == 0
            && delta.tokens.is_empty()
            && delta.finish.is_none()
            && delta.extras.delta.is_empty()
            && delta.extras.choice.is_empty();
        let choice = &self.choices[0];
        if !(is_text
            && self.phase == Phase::Reading
            && self.choices.len() == 1
            && choice.ending.is_none()
            && choice.unplaced.is_empty())
        {
            return Some(delta);
        }
        let (answer, setting) = self.stages(0);
        if setting.checks.any() || !answer.say_directly(&delta.text) {
            return Some(delta);
        }
        self.ladder.observe(&[]);
        (self.leg.tokens, self.leg.bytes) = (self.leg.tokens + delta.token_count(), self.leg.bytes + delta.text.len());
        self.held_since = None;
        self.events.push_back(Event::Send(Output::Delta {
            choice: 0,
            text: delta.text,
            logprobs: Vec::new(),
            extras: delta.extras,
        }));
        None
    }

    pub(super) fn advance(&mut self, index: usize) {
        let ended = self.choices[index].ending.is_some();
        while self.phase == Phase::Reading {
            let (answer, setting) = self.stages(index);
            match answer.advance(&setting, ended) {
                _ if answer.hit_stop() => return self.finish_early("stop"),
                Some(signal) => self.act_on(signal),
                None if answer.draft_bytes() > setting.hold_bytes => {
                    answer.release_draft();
                    self.cancel_search();
                }
                None if answer.draft_bytes() == 0 && ended => {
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
            Signal::Tag { query } => self.follow_tag(query),
            Signal::Score { before, block } => self.events.push_back(Event::Score { before, block }),
            Signal::Judged { doubt, weakest } => {
                self.events.extend(weakest.map(|value| Event::Send(Output::Progress(Progress::Judged { value }))));
                if let Some(doubt) = doubt {
                    self.check_doubt(doubt);
                }
            }
        }
    }

    pub(super) fn release_all(&mut self, now: Instant) {
        self.held_since = None;
        for index in 0..self.choices.len() {
            if self.phase == Phase::Reading {
                self.release_holds(index);
                self.advance(index);
                self.send(now, index, Extras::default());
            }
        }
    }

    /// Ends every hold. What is released this way is not spliced, though a finished tag is still followed.
    pub(super) fn release_holds(&mut self, index: usize) {
        if self.choices[index].calls_tool {
            self.choices[index].answer.scanner.drop_tags();
        }
        self.cancel_search();
        let (answer, setting) = self.stages(index);
        match answer.scan(&setting, true) {
            Some(_) if answer.hit_stop() => self.finish_early("stop"),
            Some(tag) => self.act_on(tag),
            None => {
                answer.release_draft();
                answer.release_stop_prefix();
            }
        }
    }

    pub(super) fn finish_early(&mut self, reason: &str) {
        self.cancel_search();
        if !self.leg_is_finished() {
            self.events.push_back(Event::EndLeg);
        }
        self.choices[0].answer.release_stop_prefix();
        self.choices[0].ending = Some(Ending { reason: reason.into(), ..Ending::default() });
        self.phase = Phase::Done;
    }

    /// Hands released text to the client, ahead of any search or leg that it led to.
    pub(super) fn send(&mut self, now: Instant, index: usize, extras: Extras) {
        let answer = &mut self.choices[index].answer;
        let Piece { text, tokens, .. } = answer.out.take_all();
        if !text.is_empty() || answer.is_restating() || answer.scanner.awaits_lookahead() {
            self.held_since = None;
        }
        let holding = self.phase == Phase::Reading && self.choices.iter().any(|choice| choice.answer.is_holding());
        self.held_since = holding.then(|| self.held_since.unwrap_or(now));

        if !text.is_empty() || !extras.is_empty() {
            let alternatives = self.plan.client_logprobs.unwrap_or(0) as usize;
            let logprobs = tokens.into_iter().filter_map(|token| token.into_entry(alternatives)).collect();
            let delta = Event::Send(Output::Delta { choice: index, text, logprobs, extras });
            let after_earlier_text = self.events.iter().rposition(|event| matches!(event, Event::Send(_)));
            self.events.insert(after_earlier_text.map_or(0, |at| at + 1), delta);
        }
        if self.phase == Phase::Done {
            self.events.push_back(Event::Finish);
        }
    }
}
