//! Writes the messages of a leg. Each round adds to their end, so the upstream's prefix cache keeps hitting.

use serde_json::{Value, json};

use super::{
    Conversation, Round, SearchInstruction,
    round::PromptStyle,
    wording::{Wording, translation_request},
};
use crate::wire::message;

/// A longer question is not repeated after the passages.
const MAX_REPEATED_BYTES: usize = 500;

impl Conversation {
    /// The messages for a leg that goes on from `answer`.
    pub(crate) fn leg(&self, answer: &str, prefill: bool) -> Vec<Value> {
        let mut messages = self.messages.clone();
        self.add_search_instruction(&mut messages);
        let mut said = 0;
        for (index, round) in self.rounds.iter().enumerate() {
            let so_far = answer[..round.answer_len].trim();
            let style =
                self.style(index, Wording::matching(if so_far.is_empty() { self.question.text() } else { so_far }));
            let tag = round.tag.as_ref().map(|query| format!(" [RETRIEVE: {query}]")).unwrap_or_default();
            let turn = format!("{}{tag}", answer[said..round.answer_len].trim());
            if !round.calls.is_empty() {
                said = round.answer_len;
                let task = if so_far.is_empty() { self.reminder(style.wording) } else { style.wording.go_on.into() };
                messages.extend(self.exchange_of_calls(round, &turn, style, &task));
                continue;
            }
            let mut reply = self.reply(index, style, prefill || so_far.is_empty());
            if !prefill && !turn.is_empty() {
                said = round.answer_len;
                if !so_far.is_empty() {
                    reply = format!("{reply} {}", style.wording.go_on);
                }
                let mut written = message::new("assistant", turn.trim());
                message::add_reasoning(&mut written, round.reasoning.clone());
                messages.extend([written, message::new("user", reply.trim())]);
            } else if !reply.is_empty() {
                add_to_question(&mut messages, &reply);
            }
        }
        // Templates trim trailing whitespace, and Anthropic refuses it.
        if prefill && !answer[said..].trim().is_empty() {
            messages.push(message::new("assistant", answer[said..].trim()));
        }
        messages
    }

    /// No system message is added: it would replace the model's own, and some templates have no such role.
    fn add_search_instruction(&self, messages: &mut Vec<Value>) {
        let wording = Wording::matching(self.question.text());
        match &self.search_instruction {
            SearchInstruction::System { text, urges } => {
                match messages.first_mut().filter(|first| message::is_system(first)) {
                    Some(system) => message::append(system, text),
                    None => match message::question_at(messages) {
                        Some(at) => message::prepend(&mut messages[at], text),
                        None => add_to_question(messages, text),
                    },
                }
                if *urges {
                    add_to_question(messages, wording.not_searched);
                }
            }
            SearchInstruction::Tool
                if self.question.needs_search() && self.rounds.first().is_none_or(|first| !first.calls.is_empty()) =>
            {
                add_to_question(messages, wording.should_call);
            }
            _ => {}
        }
    }

    fn style(&self, index: usize, wording: &'static Wording) -> PromptStyle {
        let offer = match self.search_instruction {
            _ if self.rounds[index].missed_language().is_some() => None,
            SearchInstruction::WithPassages => Some([wording.may_search, wording.should_search]),
            SearchInstruction::Tool => Some([wording.may_call, wording.should_call]),
            SearchInstruction::None | SearchInstruction::System { .. } => None,
        };
        PromptStyle {
            wording,
            asks_for_markers: self.markers,
            offer,
            knows_tag: self.search_instruction != SearchInstruction::None,
            has_explained: self.rounds[..index].iter().any(|earlier| !earlier.passages.is_empty()),
        }
    }

    /// What the model is told of a round that it did not start with a call.
    fn reply(&self, index: usize, style: PromptStyle, ends_in_question: bool) -> String {
        let round = &self.rounds[index];
        // "Nothing was found" must not stay in a prompt that has since got passages, or asks for a better query.
        let is_superseded = round.passages.is_empty()
            && round.tag.is_none()
            && round.correction.is_none()
            && (self.has_passages() || self.language_to_ask_for().is_some());
        let mut reply = if is_superseded { String::new() } else { round.write(style, &self.numbering) };
        let is_unasked = |round: &Round| round.answer_len == 0 && round.tag.is_none() && round.calls.is_empty();
        let review = self.review.as_ref().filter(|_| Some(index) == self.rounds.iter().rposition(is_unasked));
        reply.extend(review.into_iter().flat_map(|review| ["\n\n", review]));
        // Small models go on with whatever stands last, so that must be the task and not a passage.
        let task = match self.language_to_ask_for() {
            Some(language) => translation_request(language, self.offers_tools()),
            None if ends_in_question && !reply.is_empty() => self.reminder(style.wording),
            None => return reply,
        };
        format!("{reply}\n\n{task}").trim_start().into()
    }

    /// The model's message with its calls, and their results, the last of which ends in `task`.
    fn exchange_of_calls(&self, round: &Round, text: &str, style: PromptStyle, task: &str) -> Vec<Value> {
        let calls: Vec<_> = round.calls.iter().map(|answered| &answered.call).collect();
        let content = Some(text).filter(|text| !text.is_empty());
        let mut messages = vec![json!({"role": "assistant", "content": content, "tool_calls": calls})];
        message::add_reasoning(&mut messages[0], round.reasoning.clone());
        let results = calls.iter().zip(round.results(style, &self.numbering));
        messages
            .extend(results.map(|(call, text)| json!({"role": "tool", "tool_call_id": call["id"], "content": text})));
        messages.last_mut().into_iter().for_each(|last| message::append(last, task));
        messages
    }

    fn reminder(&self, wording: &Wording) -> String {
        match self.question.text().len() {
            1..=MAX_REPEATED_BYTES => format!("{} {}", wording.question, self.question.text()),
            _ => wording.answer_now.into(),
        }
    }
}

fn add_to_question(messages: &mut Vec<Value>, paragraph: &str) {
    match message::question_at(messages) {
        Some(at) => message::append(&mut messages[at], paragraph),
        None => messages.push(message::new("user", paragraph)),
    }
}
