//! The user's last message, read with the conversation before it.

use serde_json::Value;

use super::{
    Intent, Memory, Role, Subquery,
    intent::{self, is_small_talk},
    parts,
};
use crate::{
    text::{FoldedText, Kind, clip, of_kind, sentences, single_line, without_source_list, without_thoughts, words},
    wire::message,
};

/// A longer message has its two ends as the main query. Its parts are searched as well.
const MAX_QUESTION_BYTES: usize = 1000;
/// How much of an earlier question, and of the last answer, goes into a query.
const MAX_EARLIER_BYTES: usize = 300;
const MAX_ANSWER_BYTES: usize = 500;

#[derive(Debug, Default)]
pub(crate) struct Question {
    /// On one line, and cut to its ends if it is long.
    text: String,
    folded: Option<FoldedText>,
    memory: Memory,
    last: Option<Exchange>,
    is_small_talk: bool,
}

/// The last question that was no small talk, and its answer.
#[derive(Debug)]
struct Exchange {
    /// The question, completed from the turns before it.
    question: String,
    answer: String,
}

impl Question {
    /// With `remembers`, the earlier turns count too, and so does a model's `summary` of them.
    pub(crate) fn of(messages: &[Value], remembers: bool, summary: Option<&str>) -> Self {
        let Some(at) = message::question_at(messages) else { return Self::default() };
        let (text, earlier) = (both_ends(&message::text(&messages[at])), &messages[..at]);
        let last = Exchange::last_of(earlier, &text).filter(|_| remembers);
        let was_offered = earlier.last().is_some_and(|said| message::text(said).trim_end().ends_with(['?', '？']));
        Self {
            is_small_talk: is_small_talk(&text, was_offered),
            memory: if remembers { Memory::of(earlier, summary) } else { Memory::default() },
            folded: Some(FoldedText::of(&text)),
            last,
            text,
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Whether the question has this word or phrase.
    pub(crate) fn has(&self, phrase: &str) -> bool {
        self.folded.as_ref().is_some_and(|folded| folded.contains(phrase))
    }

    pub(crate) fn needs_search(&self) -> bool {
        !self.text.is_empty() && !self.is_small_talk
    }

    /// Whether its answer is not meant to state facts: it is small talk, or asks for a poem or the like.
    pub(crate) fn invites_invention(&self) -> bool {
        self.is_small_talk || intent::is_creative(&self.text)
    }

    /// The question, completed with words from the earlier turns.
    pub(crate) fn query(&self) -> String {
        self.complete(&self.text)
    }

    /// Completes another query, such as a tag's, with words from the earlier turns.
    pub(crate) fn complete(&self, query: &str) -> String {
        self.memory.complete(query)
    }

    /// What the question wants, its main query and its subqueries. `messages` are those that it was read from.
    pub(crate) fn queries(&self, messages: &[Value]) -> (Intent, String, Vec<Subquery>) {
        let whole = message::question_at(messages).map(|at| message::text(&messages[at])).unwrap_or_default();
        let (intent, subject) = intent::of(&self.text);
        let main = self.complete(&subject);
        let mut subqueries = if intent == Intent::Answer { parts::of(&whole) } else { Vec::new() };
        if let Some(Exchange { question, answer }) = &self.last {
            let asked = parts::last_question(&subqueries).unwrap_or(&subject).to_owned();
            subqueries.push(Subquery { text: format!("{asked} {question}"), role: Role::FollowUp });
            subqueries.push(Subquery { text: format!("{question} {answer}"), role: Role::LastAnswer });
        }
        subqueries.retain(|subquery| subquery.text != main);
        (intent, main, subqueries)
    }

    /// The working memory's words, and those of the question that `query` leaves out.
    /// Once a passage is found, the question's names do not count: they would only find it again.
    pub(crate) fn context(&self, query: &str, has_passages: bool) -> String {
        let (context, searched) = (self.memory.context(&self.text), FoldedText::of(query));
        let asked = if has_passages { of_kind(&self.text, Kind::Content).collect() } else { vec![&*self.text] };
        let left_out = asked.into_iter().flat_map(words).filter(|word| !searched.contains(word.text));
        left_out.fold(context, |context, word| context + if word.is_unspaced() { "" } else { " " } + word.text)
    }
}

impl Exchange {
    fn last_of(earlier: &[Value], follow_up: &str) -> Option<Self> {
        let asks =
            |said: &Value| message::role(said) == "user" && !is_small_talk(&both_ends(&message::text(said)), false);
        let at = earlier.iter().rposition(asks)?;
        let question = message::text(&earlier[at]);
        let question = parts::last_question(&parts::of(&question)).map_or_else(|| both_ends(&question), String::from);
        let replies = earlier[at + 1..].iter().take_while(|said| message::role(said) != "user");
        let answer = replies.filter(|said| message::role(said) == "assistant").last().map(message::text);
        let answer = without_source_list(without_thoughts(answer.as_deref().unwrap_or_default()));
        Some(Self {
            question: Memory::of(&earlier[..at], None).complete(clip(&question, MAX_EARLIER_BYTES)),
            answer: single_line(clip(&meant_part(answer, follow_up), MAX_ANSWER_BYTES)),
        })
    }
}

/// The sentences of `answer` that cite the passage which the follow-up names, as in "quote [2]"; else all of it.
fn meant_part(answer: &str, follow_up: &str) -> String {
    let answer = clip(answer, 32 * MAX_ANSWER_BYTES);
    let marker = follow_up.find('[').and_then(|at| follow_up[at..].split_inclusive(']').next());
    let citing: String = sentences(answer).filter(|sentence| marker.is_some_and(|m| sentence.contains(m))).collect();
    if citing.is_empty() { answer.into() } else { citing }
}

fn both_ends(question: &str) -> String {
    if question.len() <= MAX_QUESTION_BYTES {
        return single_line(question);
    }
    let tail = &question[question.ceil_char_boundary(question.len() - MAX_QUESTION_BYTES / 2)..];
    single_line(&format!("{} {tail}", clip(question, MAX_QUESTION_BYTES / 2)))
}
