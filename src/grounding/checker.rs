//! Keeps a turn's evidence in step with its passages, and checks sentences against it.

use serde_json::Value;

use super::check::{Check, Evidence, Origin};
use crate::{report::Source, text::clip, wire::message};

/// How much of the messages is evidence. The system message and the latest ones come first.
const MAX_MESSAGE_BYTES: usize = 128 << 10;
const MAX_QUESTION_BYTES: usize = 1000;

#[derive(Debug)]
pub(crate) struct Checker {
    evidence: Evidence,
    /// How many of its references are messages. The passages follow them.
    messages: usize,
}

impl Checker {
    /// Takes the messages as evidence, except the model's own earlier answers.
    pub(crate) fn new(messages: &[Value], question: &str) -> Self {
        let mut evidence = Evidence::default();
        evidence.set_question(clip(question, MAX_QUESTION_BYTES));
        let (system, others): (Vec<_>, Vec<_>) = messages.iter().partition(|said| message::is_system(said));
        let mut room = MAX_MESSAGE_BYTES;
        for said in system.into_iter().chain(others.into_iter().rev()) {
            let origin = match message::role(said) {
                "assistant" => continue,
                "user" => Origin::User,
                _ => Origin::Application,
            };
            // Each message is clipped, so that a long one leaves room for the others.
            let text = message::text(said);
            let text = clip(&text, room / 2);
            if !text.is_empty() {
                room -= text.len();
                evidence.add(origin, "", text);
            }
        }
        let messages = evidence.texts().len();
        Self { evidence, messages }
    }

    /// `passages` are all of the turn's, in the order of their numbers.
    pub(crate) fn set_passages(&mut self, passages: &[Source]) {
        let had = self.evidence.texts().skip(self.messages);
        let kept = had.zip(passages).take_while(|(text, passage)| *text == passage.text).count();
        self.evidence.truncate(self.messages + kept);
        for (n, passage) in (1..).zip(passages).skip(kept) {
            self.evidence.add(Origin::Passage(n), &label(passage), &passage.text);
        }
    }

    /// `cited` are the passages that the sentence's markers name.
    pub(crate) fn check(&self, sentence: &str, cited: &[usize]) -> Check {
        Check::of(sentence, cited, &self.evidence)
    }

    pub(crate) fn check_code(&self, line: &str) -> Check {
        Check::of_code(line, &self.evidence)
    }
}

/// What the prompt says of a passage besides its text. The nearest heading comes last.
fn label(passage: &Source) -> String {
    let about = [&passage.date, &passage.status].into_iter().flatten().map(String::as_str);
    let path = [&passage.title].into_iter().chain(&passage.headings).map(String::as_str);
    let parts: Vec<_> =
        [passage.file().1].into_iter().chain(about).chain(path).filter(|part| !part.is_empty()).collect();
    parts.join(" > ")
}
