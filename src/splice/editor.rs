//! Decides what becomes of each sentence: runs the check, and asks for the searches and rewrites that follow.

use std::collections::VecDeque;

use super::{
    hold::{Extent, PendingSentence},
    ledger::Ledger,
    plan::Plan,
    verifications::{Subject, Verifications},
};
use crate::{
    config::{Grounding, Trigger},
    grounding::{Check, Checker, Policy, Quote, Ruling, subject_of},
    prompt::Conversation,
    query::{Question, doubt},
    report::{Degraded, Entailment},
};

#[derive(Debug)]
pub(super) struct Editor {
    pub policy: Policy,
    pub verifications: Verifications,
    /// Whether the turn is small talk or invention, so that nothing it says is flagged.
    is_lenient: bool,
    /// Made for the first sentence, since many turns end in a tool call and have none.
    checker: Option<Checker>,
    case: Option<Case>,
}

/// The sentence that is being decided.
#[derive(Debug)]
struct Case {
    pending: PendingSentence,
    /// `None` if sentences are not checked.
    check: Option<Check>,
    /// `None` while the verifier is asked.
    ruling: Option<Ruling>,
    /// Whether the verifier is to be asked after the sentence has gone out.
    is_verified_late: bool,
    /// The searches still to try, once the first ruling has called for some.
    searches: Option<(Trigger, VecDeque<String>)>,
    /// Whether the last search has found a passage that matches better than all in the prompt.
    has_better_passage: bool,
}

/// What the turn can still do for a sentence.
#[derive(Debug, Clone, Copy)]
pub(super) struct Capabilities {
    pub can_splice: bool,
    pub can_search: bool,
    /// Whether a tag waits behind it.
    pub is_before_tag: bool,
}

#[derive(Debug)]
pub(super) enum Action {
    Search(Trigger, String),
    /// Have the model write it again, from the quote or from the new passages.
    Rewrite(Option<Quote>),
    Settle(Fate),
}

#[derive(Debug)]
pub(super) enum Fate {
    /// `late` is the check to put to the verifier once the sentence is out.
    Send {
        ruling: Ruling,
        is_rewrite: bool,
        late: Option<Check>,
    },
    SendUnchecked,
    SendFragment,
    /// Go on holding a fragment until its sentence is complete.
    Keep,
    Drop(Ruling),
}

impl Editor {
    pub(super) fn new(plan: &Plan, question: &Question) -> Self {
        let is_lenient = plan.grounding != Grounding::Strict && question.invites_invention();
        let mode = if is_lenient { plan.grounding.min(Grounding::Cite) } else { plan.grounding };
        Self {
            policy: Policy::new(mode, plan.names_triggers()),
            verifications: Verifications::new(plan.has_verifier && plan.choices == 1),
            is_lenient,
            checker: None,
            case: None,
        }
    }

    pub(super) fn mode(&self) -> Grounding {
        self.policy.mode
    }

    pub(super) fn has_case(&self) -> bool {
        self.case.is_some()
    }

    /// `None` while the verifier is asked.
    pub(super) fn held_ruling(&self) -> Option<&Ruling> {
        self.case.as_ref()?.ruling.as_ref()
    }

    /// Drops the held sentence, because its leg is being replaced.
    pub(super) fn dismiss(&mut self) {
        self.case = None;
    }

    /// Starts to decide a sentence. Unless it `can_wait`, the rules decide alone.
    pub(super) fn open(&mut self, pending: PendingSentence, conversation: &Conversation, can_wait: bool) {
        // In `cite`, only a marker or a doubt holds a sentence up.
        let is_held = self.mode().repairs() || !pending.cited.is_empty() || pending.finding.doubt.is_some();
        let (is_verified_late, waits) = (!is_held, is_held && can_wait && pending.extent != Extent::Fragment);
        self.case = Some(Case {
            pending,
            check: None,
            ruling: None,
            is_verified_late,
            searches: None,
            has_better_passage: false,
        });
        self.check(conversation, waits);
    }

    /// A search has brought passages, which are numbered by now.
    pub(super) fn reconsider(&mut self, conversation: &Conversation, are_better: bool) {
        self.case.iter_mut().for_each(|case| case.has_better_passage = are_better);
        self.check(conversation, true);
    }

    /// Stops waiting for searches and the verifier, so that the sentence is settled as it stands.
    pub(super) fn give_up(&mut self) {
        let Some(case) = &mut self.case else { return };
        (case.pending.extent, case.has_better_passage) = (Extent::Cut, false);
        if case.ruling.is_none() {
            self.verifications.abandon_held();
            self.rule(None);
        }
    }

    pub(super) fn take_entailment(&mut self, answer: Result<Option<Entailment>, Degraded>, ledger: &mut Ledger) {
        match (answer, self.verifications.end()) {
            (Ok(entailment), Some(Subject::Held)) => self.rule(entailment),
            (Ok(entailment), Some(Subject::Sent(place, check))) => {
                ledger.revise(place, self.ruling(&check, entailment))
            }
            (Ok(_), Some(Subject::Abandoned) | None) => {}
            (Err(degraded), _) => {
                self.verifications.fail(degraded);
                if self.case.as_ref().is_some_and(|case| case.ruling.is_none()) {
                    self.rule(None);
                }
            }
        }
    }

    /// The next step for the sentence, or `None` while the verifier is asked.
    pub(super) fn decide(&mut self, conversation: &Conversation, capabilities: Capabilities) -> Option<Action> {
        let case = self.case.as_mut()?;
        let ruling = case.ruling.as_ref()?;
        let doubt = case.pending.finding.doubt.as_ref();
        if capabilities.can_splice && case.pending.extent == Extent::Whole && !ruling.is_supported() {
            let correction = self.policy.correction(ruling).cloned();
            let has_reason = std::mem::take(&mut case.has_better_passage) && self.policy.is_worth_a_leg(ruling, doubt);
            if !case.pending.is_out && (correction.is_some() || has_reason) {
                self.policy.note_rewrite(correction.as_ref());
                self.case = None;
                return Some(Action::Rewrite(correction));
            }
            if case.searches.is_none()
                && capabilities.can_search
                && let Some(trigger) = self.policy.reason_to_search(ruling, doubt)
            {
                case.searches = Some((trigger, queries(&case.pending, ruling, self.policy.mode, conversation)));
            }
            if let Some((trigger, queries)) = case.searches.as_mut().filter(|_| capabilities.can_search)
                && let Some(query) = queries.pop_front()
            {
                return Some(Action::Search(*trigger, query));
            }
        }
        self.settle(conversation, capabilities.is_before_tag).map(Action::Settle)
    }

    /// Ends the case as its ruling stands.
    pub(super) fn settle(&mut self, conversation: &Conversation, is_before_tag: bool) -> Option<Fate> {
        let Case { pending, check, ruling, is_verified_late, searches, .. } = self.case.take()?;
        let (ruling, mode, is_rewrite) = (ruling?, self.mode(), self.policy.is_rewriting());
        let is_wrong = mode.repairs() && matches!(ruling, Ruling::Contradicted(_));
        if pending.extent == Extent::Fragment {
            return Some(match () {
                () if mode == Grounding::Off => Fate::SendUnchecked,
                () if mode != Grounding::Strict && !is_wrong => Fate::SendFragment,
                () if is_before_tag => Fate::Drop(ruling),
                () => Fate::Keep,
            });
        }
        self.policy.note_end(&ruling, searches.is_some() && !conversation.has_good_match());
        Some(match () {
            () if mode == Grounding::Off => Fate::SendUnchecked,
            // The leg after the tag writes it again.
            () if self.policy.drops(&pending.text, &ruling)
                || (is_wrong && is_before_tag && pending.extent == Extent::Cut) =>
            {
                Fate::Drop(ruling)
            }
            () => Fate::Send { ruling, is_rewrite, late: check.filter(|_| is_verified_late) },
        })
    }

    fn check(&mut self, conversation: &Conversation, waits: bool) {
        let Some(case) = &mut self.case else { return };
        if self.policy.mode != Grounding::Off {
            let new = || Checker::new(conversation.messages(), conversation.question.text());
            let checker = self.checker.get_or_insert_with(new);
            checker.set_passages(conversation.numbering().sources());
            let PendingSentence { text, is_code, cited, .. } = &case.pending;
            let check = case.check.insert(if *is_code { checker.check_code(text) } else { checker.check(text, cited) });
            case.ruling = None;
            if waits && self.verifications.ask_for_held(check) {
                return;
            }
        }
        self.rule(None);
    }

    fn rule(&mut self, entailment: Option<Entailment>) {
        let check = self.case.as_ref().and_then(|case| case.check.as_ref());
        let ruling = check.map_or(Ruling::Unchecked, |check| self.ruling(check, entailment));
        self.case.iter_mut().for_each(|case| case.ruling = Some(ruling.clone()));
    }

    fn ruling(&self, check: &Check, entailment: Option<Entailment>) -> Ruling {
        let ruling = check.rule(entailment);
        if self.is_lenient && !ruling.is_supported() { Ruling::NoFact } else { ruling }
    }
}

/// The queries for a sentence. In a mode that repairs, the first is for the sentence's own support. A trigger's follow.
fn queries(
    pending: &PendingSentence,
    ruling: &Ruling,
    mode: Grounding,
    conversation: &Conversation,
) -> VecDeque<String> {
    let own = match ruling {
        _ if !mode.repairs() => Vec::new(),
        Ruling::Admission => {
            doubt::for_claim(&subject_of(&pending.text), &conversation.question, conversation.has_passages())
        }
        _ => doubt::for_claim(&pending.text, &conversation.question, conversation.has_passages()),
    };
    own.into_iter().chain(pending.finding.doubt.iter().flat_map(|doubt| doubt.queries.iter().cloned())).collect()
}
