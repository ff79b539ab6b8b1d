//! Says what each search is for, and how much it may bring.

use super::plan::Plan;
use crate::{
    prompt::Conversation,
    query::{Intent, Lookup, Purpose},
    report::Source,
};

pub(super) struct Lookups<'a> {
    pub plan: &'a Plan,
    pub conversation: &'a Conversation,
    pub tokens_left: Option<u64>,
}

impl Lookups<'_> {
    pub(super) fn up_front(&self) -> Lookup {
        let question = &self.conversation.question;
        let ((intent, text, subqueries), (limit, tokens)) = (self.conversation.queries(), self.evidence_budget());
        let context = question.context(question.text(), false);
        Lookup { text, subqueries, context, limit, purpose: Purpose::Evidence { intent, tokens } }
    }

    /// The lookup for a search in mid-answer. A doubt starts a leg only for a passage that matches better than all in
    /// the prompt. A tag has ended its leg already.
    pub(super) fn more(&self, text: String, is_doubt: bool) -> Lookup {
        let sources = self.conversation.numbering().sources().iter();
        let context = self.conversation.question.context(&text, self.conversation.has_passages());
        // The model's translation of the question stands in for the up-front query, and gets the rest of its budget.
        let (limit, purpose) = if !is_doubt && self.conversation.language_to_ask_for().is_some() {
            let (limit, tokens) = self.evidence_budget();
            let tokens = tokens.map(|tokens| tokens.saturating_sub(sources.map(Source::tokens).sum()));
            (limit, Purpose::Evidence { intent: Intent::Answer, tokens })
        } else {
            let known = sources.map(|source| source.covers.clone()).collect();
            (self.plan.profile.splice_top_k, Purpose::More { known, is_doubt })
        };
        Lookup { text, subqueries: Vec::new(), context, limit, purpose }
    }

    /// A whole document or section, as far as the budget of the up-front search goes.
    pub(super) fn document(&self, name: String) -> Lookup {
        let (limit, tokens) = self.evidence_budget();
        Lookup {
            text: name,
            limit,
            purpose: Purpose::Evidence { intent: Intent::Summary, tokens },
            ..Lookup::default()
        }
    }

    /// The most passages and tokens of evidence, within the window.
    fn evidence_budget(&self) -> (usize, Option<usize>) {
        let (limit, tokens) = self.plan.profile.evidence();
        let room = self.plan.room(self.tokens_left).map(|room| self.conversation.room_for_evidence(room));
        (limit, tokens.map(|tokens| tokens.min(room.unwrap_or(tokens))))
    }
}
