//! What the model is told in one turn: the client's messages, and a round for each search or correction.

mod entailment;
mod leg;
mod numbering;
mod quote;
mod review;
mod round;
mod tools;
mod window;
mod wording;

use std::sync::OnceLock;

pub(crate) use entailment::{entailment_prompt, read_entailment};
pub(crate) use numbering::Numbering;
use quote::quote;
pub(crate) use review::{Review, summary_prompt};
pub(crate) use round::Round;
use serde_json::Value;
pub(crate) use tools::{AnsweredCall, Function, Tools};
use wording::TAG_INSTRUCTION;
pub(crate) use wording::{is_placeholder, not_found};

use crate::{
    config::Trigger,
    query::{Intent, Question, Subquery},
    report::{Coverage, Source},
    text::{FoldedText, tag},
    wire::message,
};

#[derive(Debug, Default)]
pub(crate) struct Conversation {
    messages: Vec<Value>,
    pub question: Question,
    search_instruction: SearchInstruction,
    markers: bool,
    numbering: Numbering,
    rounds: Vec<Round>,
    /// Passages that support a sentence, and that no leg has read. They join the next round.
    unread: Vec<usize>,
    /// What a judge said of the last draft.
    review: Option<String>,
    folded_prompt: OnceLock<FoldedText>,
}

/// How the model is taught to search.
#[derive(Debug, Default, PartialEq, Eq)]
enum SearchInstruction {
    #[default]
    None,
    /// The tag, in one line beside the up-front passages, where a small model is likeliest to heed it.
    WithPassages,
    /// The tag, in the system message. With `urges`, the question is followed by a note that nothing has been searched.
    System { text: String, urges: bool },
    /// It is offered functions.
    Tool,
}

impl Conversation {
    /// `review` is what a judge said of the last draft.
    pub(crate) fn new(messages: Vec<Value>, question: Question, markers: bool, review: Option<String>) -> Self {
        Self { messages, question, markers, review, ..Self::default() }
    }

    /// The client's own.
    pub(crate) fn messages(&self) -> &[Value] {
        &self.messages
    }

    pub(crate) fn numbering(&self) -> &Numbering {
        &self.numbering
    }

    /// Numbers those of `found` that the turn lacks, up to `max` passages in all. A round puts them in the prompt.
    pub(crate) fn admit(&mut self, found: Vec<Source>, trigger: Trigger, max: usize) -> Vec<usize> {
        self.numbering.admit(found, trigger, max)
    }

    /// Keeps the passages just admitted, since a sentence that has gone out may cite them.
    pub(crate) fn keep(&mut self, passages: Vec<usize>) {
        self.numbering.pin();
        self.unread.extend(passages);
    }

    /// Forgets the passages just admitted.
    pub(crate) fn withdraw(&mut self, passages: &[usize]) {
        self.numbering.withdraw(passages.len());
    }

    pub(crate) fn teach_tag(&mut self, instruction: Option<&str>) {
        self.search_instruction = match instruction {
            Some("") => SearchInstruction::None,
            Some(text) => SearchInstruction::System { text: text.into(), urges: false },
            None if self.rounds.iter().any(|round| round.assessment.is_some()) => SearchInstruction::WithPassages,
            // With no passage to remind them of the documents, small models answer from memory and never search.
            None => SearchInstruction::System {
                text: TAG_INSTRUCTION.into(),
                urges: self.rounds.is_empty() && self.question.needs_search(),
            },
        };
    }

    pub(crate) fn offer_tools(&mut self) {
        self.search_instruction = SearchInstruction::Tool;
    }

    pub(crate) fn offers_tools(&self) -> bool {
        self.search_instruction == SearchInstruction::Tool
    }

    /// Leaves the prompt as if the proxy had made every search so far unasked, and the model could ask for none.
    pub(crate) fn forget_search_instruction(&mut self) {
        self.search_instruction = SearchInstruction::None;
        for round in &mut self.rounds {
            round.tag = None;
            round.calls.clear();
        }
    }

    /// Keeps what the calls found, without the calls and the reasoning, which only their own model can take back.
    pub(crate) fn forget_model(&mut self) {
        for round in &mut self.rounds {
            round.calls.clear();
            round.reasoning.clear();
        }
    }

    /// How much of the answer stands in messages that end in a call, if there are any. No prefill repeats it.
    pub(crate) fn said_before_calls(&self) -> Option<usize> {
        self.rounds.iter().rfind(|round| !round.calls.is_empty()).map(|round| round.answer_len)
    }

    pub(crate) fn add_round(&mut self, mut round: Round) {
        round.passages.splice(..0, self.unread.drain(..));
        self.rounds.push(round);
        self.folded_prompt.take();
    }

    /// Takes half the passages out of the prompt. False if it has none.
    pub(crate) fn shed(&mut self) -> bool {
        let count = self.passages().count();
        let dropped = (0..count.div_ceil(2)).filter_map(|_| self.drop_passage());
        let unread = dropped.filter(|&(_, is_latest)| is_latest).count();
        self.numbering.withdraw(unread);
        count > 0
    }

    /// Spares the best of each search longest. Gives the passage's number, and whether it was the latest search's.
    fn drop_passage(&mut self) -> Option<(usize, bool)> {
        let (age, round) = self.rounds.iter_mut().rev().enumerate().max_by_key(|(_, round)| round.passages.len())?;
        let n = round.passages.pop()?;
        if let Some(assessment) =
            round.assessment.as_mut().filter(|assessment| assessment.coverage != Coverage::Matches)
        {
            assessment.coverage = Coverage::Part;
        }
        // With no passage left, the model would be told that the search found none.
        round.assessment = round.assessment.take().filter(|_| !round.passages.is_empty());
        self.folded_prompt.take();
        Some((n, age == 0))
    }

    /// What the question wants, its main query and its subqueries.
    pub(crate) fn queries(&self) -> (Intent, String, Vec<Subquery>) {
        self.question.queries(&self.messages)
    }

    /// The language in which the model is asked for a query. Only the first leg is asked, or it would obey again.
    pub(crate) fn language_to_ask_for(&self) -> Option<&str> {
        let [only] = &self.rounds[..] else { return None };
        only.missed_language()
            .filter(|_| matches!(self.search_instruction, SearchInstruction::WithPassages | SearchInstruction::Tool))
    }

    pub(crate) fn has_passages(&self) -> bool {
        self.passages().next().is_some()
    }

    /// Whether any search has found a passage that seems to be about its query.
    pub(crate) fn has_good_match(&self) -> bool {
        let is_good =
            |round: &Round| !round.passages.is_empty() && round.assessment.as_ref().is_none_or(|it| !it.is_weak);
        self.rounds.iter().any(is_good)
    }

    /// Whether the client has given the model numbered sources of its own, or told it to write `[1]`.
    pub(crate) fn has_own_markers(&self) -> bool {
        self.given().any(|text| tag::markers(text).next().is_some())
    }

    /// Whether a message or a passage has an index such as `items[i]`.
    pub(crate) fn has_indexes(&self) -> bool {
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let has_index = |text: &str| text.match_indices('[').any(|(at, _)| text[..at].ends_with(is_name));
        self.given().chain(self.sources().map(|source| source.text.as_str())).any(has_index)
    }

    /// Everything that the model was told by the client or by a passage.
    pub(crate) fn folded_prompt(&self) -> &FoldedText {
        self.folded_prompt.get_or_init(|| {
            let passages = self.passages().map(|n| round::passage(self.numbering.source(n), None));
            FoldedText::of(&self.messages.iter().map(message::text).chain(passages).collect::<Vec<_>>().join("\n"))
        })
    }

    /// The passages in the prompt, in order.
    pub(crate) fn sources(&self) -> impl Iterator<Item = &Source> {
        self.passages().map(|n| self.numbering.source(n))
    }

    fn given(&self) -> impl Iterator<Item = &str> {
        self.messages.iter().filter(|said| message::role(said) != "assistant").flat_map(message::texts)
    }

    fn passages(&self) -> impl Iterator<Item = usize> {
        self.rounds.iter().flat_map(|round| round.passages.iter().copied())
    }
}
