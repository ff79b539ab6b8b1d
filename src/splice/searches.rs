//! When the core searches, and what it does with the result.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    Event, LegCount, Phase, Revision, Splicer,
    doubt::Doubt,
    prompt::{Round, is_placeholder},
};
use crate::{
    config::Trigger,
    query::{Intent, Lookup, Purpose},
    text::FoldedText,
    wire::{Assessment, Citation, Considered, Degraded, Extras, Output, Progress, Retrieval, Source, milliseconds},
};

/// False alarms cost no leg, so they need a cap of their own.
const MAX_SEARCHES: usize = 64;

/// The result of a search. A failed one has no passages and names `retrieval` as degraded.
#[derive(Debug, Default)]
pub(crate) struct Found {
    pub sources: Vec<Source>,
    pub assessment: Assessment,
    /// The knowledge bases and sources that were searched.
    pub searched: Vec<String>,
    pub candidates: Arc<[Considered]>,
    pub degraded: BTreeSet<Degraded>,
    pub took: Duration,
}

#[derive(Debug, Default)]
pub(super) struct Searches {
    pending: Option<(Trigger, String)>,
    /// The queries to try next, if the pending one finds nothing new.
    fallbacks: VecDeque<String>,
    asked: Vec<FoldedText>,
    /// The query of the tag that the model is waiting on.
    tag: String,
    prefetched: String,
    pub splices: usize,
    /// Set when no further splice is possible.
    pub exhausted: bool,
}

impl Splicer {
    pub(crate) fn handle_found(&mut self, now: Instant, found: Found) {
        if let Some((trigger, query)) = self.searches.pending.take() {
            self.take_result(trigger, query, found);
            self.advance(0);
            self.send(now, 0, Extras::default());
        }
    }

    pub(super) fn begin(&mut self) {
        self.searches.exhausted = self.plan.profile.max_splices == 0;
        if let Some(revision) = self.plan.revision.take() {
            self.revise(*revision);
        } else if self.plan.searches_up_front(&self.conversation.question) {
            self.search_up_front();
        } else {
            self.open();
        }
    }

    /// A tag ends the leg whatever the search finds, since the model is waiting for it.
    pub(super) fn follow_tag(&mut self, query: String) {
        self.cancel_search();
        self.events.push_back(Event::EndLeg);
        self.phase = Phase::BetweenLegs;
        let question = &self.conversation.question;
        let query =
            if query.is_empty() || is_placeholder(&query) { question.query() } else { question.complete(&query) };
        self.searches.tag.clone_from(&query);
        if !self.search(Trigger::Tag, query.clone()) {
            self.take_result(Trigger::Tag, query, Found::default());
        }
    }

    /// Doubt only starts a search; the leg goes on behind the held sentence.
    pub(super) fn check_doubt(&mut self, Doubt { trigger, queries }: Doubt) {
        self.searches.fallbacks = queries.into();
        self.try_next_query(trigger);
    }

    pub(super) fn cancel_search(&mut self) {
        if self.searches.pending.take().is_some() {
            self.events.push_back(Event::CancelSearch);
        }
    }

    /// Starts the search from the partial tag or sentence, so that its result is waiting when it is wanted.
    pub(super) fn prefetch(&mut self) {
        if self.searches.exhausted || self.searches.pending.is_some() {
            return;
        }
        let (answer, setting) = self.stages(0);
        let doubted = || answer.judge.likely_query(&answer.context(&setting)).map(|query| (query, true));
        let likely = answer.scanner.open_query().map(|query| (query, false)).or_else(doubted);
        if let Some((query, is_doubt)) =
            likely.filter(|(query, _)| !query.is_empty() && *query != self.searches.prefetched)
        {
            self.searches.prefetched.clone_from(&query);
            self.events.push_back(Event::Prefetch(self.lookup_more(query, is_doubt)));
        }
    }

    /// Starts from the last draft's passages, and searches for what its judge missed.
    fn revise(&mut self, Revision { review, passages: earlier, .. }: Revision) {
        let mut passages = Vec::new();
        for Citation { source, trigger, .. } in earlier {
            let trigger = trigger.unwrap_or(Trigger::Upfront);
            passages.extend(self.citations.admit(vec![source], trigger, self.plan.profile.max_passages));
        }
        self.conversation.add_round(Round { passages, ..Round::default() });
        let query = if review.query.is_empty() { self.conversation.question.query() } else { review.query };
        self.search(Trigger::Critique, query);
    }

    /// When no query is left, the doubted sentence stands.
    fn try_next_query(&mut self, trigger: Trigger) {
        while self.citations.len() < self.plan.profile.max_passages
            && self.searches.asked.len() < MAX_SEARCHES
            && let Some(query) = self.searches.fallbacks.pop_front()
        {
            if self.search(trigger, query) {
                return;
            }
        }
        self.choices[0].answer.judge.accept();
    }

    /// Starts a search, unless the same one has been made.
    fn search(&mut self, trigger: Trigger, query: String) -> bool {
        let words = FoldedText::of(&query);
        if self.searches.asked.contains(&words) {
            return false;
        }
        self.searches.asked.push(words);
        let is_doubt = !matches!(trigger, Trigger::Tag | Trigger::Critique);
        self.events.push_back(Event::Search(self.lookup_more(query.clone(), is_doubt)));
        self.searches.pending = Some((trigger, query));
        true
    }

    fn search_up_front(&mut self) {
        let question = &self.conversation.question;
        let ((intent, text, subqueries), (limit, tokens)) = (self.conversation.queries(), self.evidence_budget());
        let purpose = Purpose::Evidence { intent, tokens };
        let (query, context) = (question.query(), question.context(question.text(), false));
        self.searches.asked.push(FoldedText::of(&query));
        self.searches.pending = Some((Trigger::Upfront, query));
        self.events.push_back(Event::Search(Lookup { text, subqueries, context, limit, purpose }));
    }

    /// A doubt is worth a leg only for a passage that matches better than all in the prompt. A tag has cost one already.
    fn lookup_more(&self, text: String, is_doubt: bool) -> Lookup {
        let sources = || (1..=self.citations.len()).map(|n| self.citations.source(n));
        let context = self.conversation.question.context(&text, self.conversation.has_passages());
        // The model's translation of the question stands in for the up-front query, and gets what is left of its budget.
        let (limit, purpose) = if !is_doubt && self.conversation.language_to_ask_for().is_some() {
            let (limit, tokens) = self.evidence_budget();
            let tokens = tokens.map(|tokens| tokens.saturating_sub(sources().map(Source::tokens).sum()));
            (limit, Purpose::Evidence { intent: Intent::Answer, tokens })
        } else {
            let known = sources().map(|source| source.covers.clone()).collect();
            (self.plan.profile.splice_top_k, Purpose::More { known, must_beat_known: is_doubt })
        };
        Lookup { text, subqueries: Vec::new(), context, limit, purpose }
    }

    /// The most passages and tokens of evidence, within the window.
    fn evidence_budget(&self) -> (usize, Option<usize>) {
        let (limit, tokens) = self.plan.profile.evidence();
        let room = self.plan.room(self.tokens_left()).map(|room| self.conversation.room_for_evidence(room));
        (limit, tokens.map(|tokens| tokens.min(room.unwrap_or(tokens))))
    }

    /// A model that has read no passage often puts a wrong guess in its tag, where the question has none.
    fn search_question(&mut self) -> bool {
        !self.conversation.has_passages()
            && self.conversation.question.needs_search()
            && self.search(Trigger::Tag, self.conversation.question.query())
    }

    fn take_result(&mut self, trigger: Trigger, query: String, found: Found) {
        let passages = self.citations.admit(found.sources, trigger, self.plan.profile.max_passages);
        let spliced = !passages.is_empty();
        let failed = found.degraded.contains(&Degraded::Retrieval);
        if failed {
            self.searches.fallbacks.clear();
        }
        self.report.degraded.extend(found.degraded);
        let retrieval = Retrieval { trigger, query, spliced, ms: milliseconds(found.took), knowledge: found.searched };
        self.report.retrievals.push(retrieval.clone());
        self.events.push_back(Event::Send(Output::Progress(Progress::Searched {
            retrieval,
            withheld: self.choices[0].answer.judge.doubted().filter(|_| spliced).unwrap_or_default().trim().into(),
            passages: passages.iter().map(|&n| (n, self.citations.source(n).title.clone())).collect(),
            sources: passages.iter().map(|&n| self.citations.source(n).clone()).collect(),
            candidates: found.candidates,
        })));
        match trigger {
            Trigger::Upfront | Trigger::Critique => {
                let assessment = (trigger == Trigger::Upfront && !failed).then_some(found.assessment);
                self.conversation.add_round(Round { passages, assessment, ..Round::default() });
                self.open();
            }
            Trigger::Tag => {
                if spliced || failed || !self.search_question() {
                    let tag = std::mem::take(&mut self.searches.tag);
                    self.splice(Some(tag), passages);
                }
            }
            _ if spliced => {
                self.events.push_back(Event::EndLeg);
                self.splice(None, passages);
            }
            _ => self.try_next_query(trigger),
        }
    }

    fn open(&mut self) {
        let searchable = !self.searches.exhausted && !self.report.degraded.contains(&Degraded::Retrieval);
        if searchable && self.plan.profile.uses(Trigger::Tag) {
            self.conversation.teach_tag(self.plan.profile.instruction.as_deref());
        }
        self.start_first_leg();
    }

    fn splice(&mut self, tag: Option<String>, passages: Vec<usize>) {
        self.searches.splices += 1;
        self.searches.exhausted = self.searches.splices >= self.plan.profile.max_splices;
        let answer = &self.choices[0].answer;
        let answer_len = answer.said.len();
        // Only the share of the leg that reached the client counts against `max_tokens`.
        let shown = (answer_len - self.leg.said_before).min(self.leg.bytes);
        self.tokens_shown += (self.leg.tokens * shown).div_ceil(self.leg.bytes.max(1)) as u64;
        self.leg = LegCount { said_before: answer_len, ..LegCount::default() };
        if self.tokens_left() == Some(0) {
            return self.finish_early("length");
        }
        self.conversation.add_round(Round {
            answer_len,
            tag,
            passages,
            assessment: None,
            is_last: self.searches.exhausted,
        });
        // A model that has written nothing but tags may write one more, and dropping it would leave no answer.
        if self.searches.exhausted && answer_len == 0 {
            self.conversation.forget_tag();
        }
        let rules = self.scan_rules();
        let choice = &mut self.choices[0];
        choice.answer.start_leg(rules, self.plan.overlap);
        choice.unplaced.clear();
        choice.ending = None;
        self.phase = Phase::Reading;
        self.events.push_back(Event::StartLeg);
    }
}
