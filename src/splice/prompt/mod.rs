//! Builds the messages of each leg. Legs only append, so the upstream's prefix cache keeps hitting.

mod quote;
mod review;
mod wording;

use std::sync::OnceLock;

use quote::quote;
pub(crate) use review::{Review, summary_prompt};
use serde_json::Value;
use wording::{TAG_INSTRUCTION, Wording};

use super::{
    Plan,
    citations::{Citations, without_list},
    doubt::{Grounds, Kind, of_kind},
    joiner::Joiner,
    memory::Memory,
    piece::Piece,
    scan::{Item, Rules, Scanner, Tags, tag},
};
use crate::{
    text::{clip, single_line, words},
    wire::{Source, message},
};

/// A longer question is searched by its two ends, where the asking usually is.
const MAX_QUESTION_BYTES: usize = 1000;
/// A longer one is not repeated after the passages.
const MAX_REPEATED_BYTES: usize = 500;

#[derive(Debug, Default)]
pub(super) struct Conversation {
    messages: Vec<Value>,
    question: String,
    instruction: Option<String>,
    /// Whether the question is followed by a note that nothing has been searched yet.
    urges_tag: bool,
    markers: bool,
    rounds: Vec<Round>,
    remembers: bool,
    /// A model's account of the earlier turns.
    summary: Option<String>,
    /// What a judge said of the last draft.
    review: Option<String>,
    memory: OnceLock<Memory>,
    question_grounds: OnceLock<Grounds>,
    grounds: OnceLock<Grounds>,
    cues: OnceLock<Vec<Grounds>>,
}

/// One search, and what the model is told about it.
#[derive(Debug)]
pub(super) struct Round {
    /// How much of the answer came before it.
    pub answer_len: usize,
    /// The query, if the model asked with a tag.
    pub tag: Option<String>,
    pub passages: Vec<usize>,
    pub is_last: bool,
}

impl Conversation {
    pub(super) fn new(mut messages: Vec<Value>, plan: &Plan) -> Self {
        let (last_user, markers) = (last_user(&messages), plan.asks_for_markers());
        if markers {
            // Old numbers would be mistaken for this turn's.
            let earlier = messages[..last_user.unwrap_or(0)].iter_mut().filter(|m| message::role(m) == "assistant");
            earlier.for_each(|answer| message::edit_text(answer, without_citations));
        }
        let question = last_user.map(|at| both_ends(&message::text(&messages[at]))).unwrap_or_default();
        Self {
            messages,
            question,
            markers,
            remembers: plan.profile.memory,
            summary: plan.summary.clone(),
            review: plan.revision.as_ref().map(|revision| revision.review.note(&revision.draft)),
            ..Self::default()
        }
    }

    pub(super) fn teach_tag(&mut self, instruction: Option<&str>) {
        self.instruction = Some(instruction.unwrap_or(TAG_INSTRUCTION).into()).filter(|text: &String| !text.is_empty());
        // With no passage to remind them of the documents, small models answer from memory and never search.
        self.urges_tag = instruction.is_none() && self.rounds.is_empty();
    }

    /// Leaves the prompt as if every search so far had been made up front.
    pub(super) fn forget_tag(&mut self) {
        (self.instruction, self.urges_tag) = (None, false);
        self.rounds.iter_mut().for_each(|round| round.tag = None);
    }

    pub(super) fn add_round(&mut self, round: Round) {
        self.rounds.push(round);
        self.grounds.take();
    }

    /// Takes half the passages out of the prompt, sparing the best of each search longest.
    /// Gives how many of them were the latest search's, or `None` if there was nothing to take out.
    pub(super) fn shed(&mut self) -> Option<usize> {
        let latest = |rounds: &[Round]| rounds.last().map_or(0, |round| round.passages.len());
        let (count, unread) = (self.passages().count(), latest(&self.rounds));
        for _ in 0..count.div_ceil(2) {
            if let Some(round) = self.rounds.iter_mut().rev().max_by_key(|round| round.passages.len()) {
                round.passages.pop();
            }
        }
        self.grounds.take();
        (count > 0).then(|| unread - latest(&self.rounds))
    }

    pub(super) fn question(&self) -> &str {
        &self.question
    }

    /// The question as a search needs it: with what it leaves to the earlier turns.
    pub(super) fn query(&self) -> String {
        self.memory().complete(&self.question)
    }

    /// The working memory's words, and those of the question that `query` leaves out.
    /// Once a passage is found, the question's names do not count: they would only find it again.
    pub(super) fn context(&self, query: &str) -> String {
        let (context, searched) = (self.memory().context(&self.question), Grounds::of(query));
        let asked =
            if self.has_passages() { of_kind(&self.question, Kind::Content).collect() } else { vec![&*self.question] };
        let left_out = asked.into_iter().flat_map(words).filter(|word| !searched.contains(word.text));
        left_out.fold(context, |context, word| context + if word.is_unspaced() { "" } else { " " } + word.text)
    }

    pub(super) fn memory(&self) -> &Memory {
        self.memory.get_or_init(|| match last_user(&self.messages).filter(|_| self.remembers) {
            Some(at) => Memory::of(&self.messages[..at], self.summary.as_deref()),
            None => Memory::default(),
        })
    }

    pub(super) fn has_passages(&self) -> bool {
        self.passages().next().is_some()
    }

    pub(super) fn question_grounds(&self) -> &Grounds {
        self.question_grounds.get_or_init(|| Grounds::of(&self.question))
    }

    /// The profile's answer cues, folded once for the whole turn.
    pub(super) fn cues(&self, written: &[String]) -> &[Grounds] {
        self.cues.get_or_init(|| written.iter().map(|cue| Grounds::of(cue)).collect())
    }

    /// Everything that the model was told by the client or by a passage.
    pub(super) fn grounds(&self, citations: &Citations) -> &Grounds {
        self.grounds.get_or_init(|| {
            let passages = self.passages().map(|n| self.passage(n, citations, false));
            Grounds::of(&self.messages.iter().map(message::text).chain(passages).collect::<Vec<_>>().join("\n"))
        })
    }

    /// The passages in the prompt, in order.
    pub(super) fn sources<'a>(&'a self, citations: &'a Citations) -> impl Iterator<Item = &'a Source> {
        self.passages().map(|n| citations.source(n))
    }

    /// The messages for a leg that goes on from `answer`.
    pub(super) fn leg(&self, answer: &str, prefill: bool, citations: &Citations) -> Vec<Value> {
        let mut messages = self.messages.clone();
        if let Some(at) = last_user(&messages).filter(|_| self.urges_tag) {
            message::append(&mut messages[at], Wording::matching(&self.question).not_searched);
        }
        if let Some(instruction) = &self.instruction {
            match messages.first_mut().filter(|first| matches!(message::role(first), "system" | "developer")) {
                Some(system) => message::append(system, instruction),
                None => messages.insert(0, message::new("system", instruction)),
            }
        }
        let mut said = 0;
        let last_before_answer = self.rounds.iter().rposition(|round| round.answer_len == 0 && round.tag.is_none());
        for (index, round) in self.rounds.iter().enumerate() {
            let so_far = answer[..round.answer_len].trim();
            let wording = Wording::matching(if so_far.is_empty() { &self.question } else { so_far });
            let mut reply = self.findings(round, wording, citations);
            let review = self.review.as_ref().filter(|_| Some(index) == last_before_answer);
            reply.extend(review.into_iter().flat_map(|review| ["\n\n", review]));
            // Small models go on with whatever stands last, so that must be the task and not a passage.
            if (!round.passages.is_empty() || review.is_some()) && (prefill || so_far.is_empty()) {
                reply = format!("{reply}\n\n{}", self.reminder(wording)).trim_start().into();
            }
            let tag = round.tag.as_ref().map(|query| format!(" [RETRIEVE: {query}]")).unwrap_or_default();
            let turn = format!("{}{tag}", answer[said..round.answer_len].trim());
            if !prefill && !turn.is_empty() {
                said = round.answer_len;
                if !so_far.is_empty() {
                    reply = format!("{reply} {}", wording.go_on);
                }
                messages.extend([message::new("assistant", turn.trim()), message::new("user", reply.trim())]);
            } else if !reply.is_empty() {
                match last_user(&messages) {
                    Some(at) => message::append(&mut messages[at], &reply),
                    None => messages.push(message::new("user", &reply)),
                }
            }
        }
        // Templates trim trailing whitespace, and Anthropic refuses it.
        if prefill && !answer.trim().is_empty() {
            messages.push(message::new("assistant", answer.trim()));
        }
        messages
    }

    fn findings(&self, round: &Round, wording: &Wording, citations: &Citations) -> String {
        let mut text =
            round.tag.as_ref().map(|query| format!("{} {}\n", wording.searched, quote(query))).unwrap_or_default();
        let mut notes = Vec::new();
        if !round.passages.is_empty() {
            let passages: Vec<_> = round.passages.iter().map(|&n| self.passage(n, citations, self.markers)).collect();
            text.extend(["<passages>\n", &passages.join("\n\n"), "\n</passages>\n"]);
            if self.passages().next() == round.passages.first().copied() {
                notes.push(wording.use_passages);
                // A small model that was taught the tag is apt to write passages itself.
                let own_words = self.instruction.as_ref().map(|_| wording.own_words);
                notes.extend(self.markers.then_some(wording.cite).or(own_words));
            }
        } else if round.tag.is_some() {
            notes.push(wording.nothing_found);
        }
        notes.extend((round.is_last && self.instruction.is_some()).then_some(wording.no_more_searches));
        (text + &notes.join(" ")).trim_end().into()
    }

    fn reminder(&self, wording: &Wording) -> String {
        match self.question.len() {
            1..=MAX_REPEATED_BYTES => format!("{} {}", wording.question, self.question),
            _ => wording.answer_now.into(),
        }
    }

    fn passage(&self, n: usize, citations: &Citations, numbered: bool) -> String {
        let source = citations.source(n);
        let path: Vec<_> = [&source.title].into_iter().chain(&source.headings).map(|part| single_line(part)).collect();
        let number = if numbered { format!("[{n}] ") } else { String::new() };
        format!("{number}{}", quote(&format!("{}\n{}", path.join(" > "), source.text)))
    }

    fn passages(&self) -> impl Iterator<Item = usize> {
        self.rounds.iter().flat_map(|round| round.passages.iter().copied())
    }
}

fn last_user(messages: &[Value]) -> Option<usize> {
    messages.iter().rposition(|candidate| message::role(candidate) == "user")
}

fn both_ends(question: &str) -> String {
    if question.len() <= MAX_QUESTION_BYTES {
        return single_line(question);
    }
    let tail = &question[question.ceil_char_boundary(question.len() - MAX_QUESTION_BYTES / 2)..];
    single_line(&format!("{} {tail}", clip(question, MAX_QUESTION_BYTES / 2)))
}

/// With no passage to cite, every marker points nowhere, and the core's own stages drop it.
fn without_citations(answer: &str) -> String {
    if !answer.contains(tag::is_opener) {
        return answer.into();
    }
    let mut scanner = Scanner::new(Rules { tags: Tags::Ignore, citable: Some(0), tag_bytes: 64 });
    let mut joiner = Joiner::default();
    let mut cleaned = String::new();
    let mut rest = without_list(answer);
    loop {
        // Small steps keep the stages' buffers short, and so the work linear.
        let (step, after) = rest.split_at(rest.floor_char_boundary(1024));
        rest = after;
        scanner.push(Piece::plain(step));
        while let Some(Item::Text(piece) | Item::Thought(piece)) = scanner.next(rest.is_empty()) {
            cleaned += &joiner.push(piece, usize::MAX).text;
        }
        if rest.is_empty() {
            let cleaned = cleaned + &joiner.flush().text;
            return if cleaned.is_empty() { answer.into() } else { cleaned };
        }
    }
}
