//! Working memory: a picture of the conversation, made from its messages alone, that completes and scores searches.

mod cues;
#[cfg(test)]
mod tests;

use cues::{Dependence, dependence, mentions, states_constraint};
use indexmap::IndexMap;
use serde_json::Value;

use crate::{
    text::{FoldedText, clip, fold, sentences, without_source_list, without_thoughts},
    wire::message,
};

const MAX_MESSAGES: usize = 12;
const MAX_MESSAGE_BYTES: usize = 2000;
/// What is left of earlier weights after a user's message that goes on, and after one that changes the subject.
const GOING_ON: f32 = 0.8;
const MOVING_ON: f32 = 0.2;
/// The weights of the other entries, relative to 1 for a name from the user.
const ANSWERED_NAME: f32 = 0.9;
const MAIN_TOPIC: f32 = 0.8;
const ASIDE: f32 = 0.35;
/// The share of the top weight that a word needs to complete a query, and to score results.
const COMPLETES: f32 = 0.6;
const SCORES: f32 = 0.25;
const MAX_COMPLETING: usize = 6;
const MAX_SCORING: usize = 12;

#[derive(Debug, Default)]
pub(crate) struct Memory {
    /// By their folded text.
    entries: IndexMap<String, Entry>,
    /// What the user has said of their own situation. It outlives a change of subject.
    constraints: Vec<String>,
}

#[derive(Debug)]
struct Entry {
    text: String,
    is_name: bool,
    weight: f32,
}

impl Memory {
    /// `earlier` are the messages before the question. `summary` is a model's account of them.
    pub(crate) fn of(earlier: &[Value], summary: Option<&str>) -> Self {
        let mut memory = Self::default();
        let recent = earlier.iter().rev().filter(|said| matches!(message::role(said), "user" | "assistant"));
        for said in recent.take(MAX_MESSAGES).collect::<Vec<_>>().into_iter().rev() {
            let text = message::text(said);
            match message::role(said) {
                "user" => memory.hear_user(clip(&text, MAX_MESSAGE_BYTES)),
                _ => memory.hear_model(without_source_list(without_thoughts(&text))),
            }
        }
        // Its first sentence gives the present subject.
        for (index, sentence) in sentences(summary.unwrap_or_default()).enumerate() {
            match index {
                0 => memory.note_subject(mentions(sentence)),
                _ => memory.constraints.extend(mentions(sentence).into_iter().map(|(text, _)| text)),
            }
        }
        memory.entries.sort_by(|_, a, _, b| b.weight.total_cmp(&a.weight));
        memory
    }

    /// `query`, with the words that it leaves to the conversation.
    pub(crate) fn complete(&self, query: &str) -> String {
        if self.entries.is_empty() {
            return query.into();
        }
        let has_name = mentions(query).iter().any(|&(_, is_name)| is_name);
        let missing: Vec<_> = match dependence(query) {
            Dependence::None => Vec::new(),
            // "What about Oban?" asks the last question of another subject.
            Dependence::Ellipsis if has_name => self.strongest(SCORES, query).filter(|entry| !entry.is_name).collect(),
            Dependence::Ellipsis | Dependence::Pronoun => self.strongest(COMPLETES, query).collect(),
        };
        missing.iter().take(MAX_COMPLETING).fold(query.into(), |query, entry| format!("{query} {}", entry.text))
    }

    /// Words that should raise a passage in the searches for `question`. After a change of subject, only constraints.
    pub(crate) fn context(&self, question: &str) -> String {
        if self.entries.is_empty() && self.constraints.is_empty() {
            return String::new();
        }
        let asked = FoldedText::of(question);
        let stays = dependence(question) != Dependence::None
            || self.entries.first().is_some_and(|(_, subject)| asked.contains(&subject.text));
        let topics = self.strongest(SCORES, question).filter(|_| stays).map(|entry| entry.text.as_str());
        let constraints = self.constraints.iter().rev().take(MAX_SCORING / 2).map(String::as_str);
        constraints.chain(topics).take(MAX_SCORING).collect::<Vec<_>>().join(" ")
    }

    /// The entries that have `share` of the top weight, and that `query` lacks.
    fn strongest(&self, share: f32, query: &str) -> impl Iterator<Item = &Entry> {
        let (least, asked) = (self.entries.first().map_or(0.0, |(_, top)| top.weight * share), FoldedText::of(query));
        self.entries.values().filter(move |entry| entry.weight >= least && !asked.contains(&entry.text))
    }

    fn hear_user(&mut self, text: &str) {
        let (constraints, rest): (Vec<_>, Vec<_>) = sentences(text).partition(|sentence| states_constraint(sentence));
        self.constraints.extend(constraints.iter().flat_map(|sentence| mentions(sentence)).map(|(text, _)| text));
        let mentioned: Vec<_> = rest.iter().flat_map(|sentence| mentions(sentence)).collect();
        if mentioned.is_empty() {
            return;
        }
        let goes_on = !self.entries.is_empty() && dependence(&rest.concat()) != Dependence::None;
        self.entries.values_mut().for_each(|entry| entry.weight *= if goes_on { GOING_ON } else { MOVING_ON });
        if goes_on {
            mentioned
                .into_iter()
                .for_each(|(text, is_name)| self.note(text, is_name, if is_name { 1.0 } else { ASIDE }));
        } else {
            self.note_subject(mentioned);
        }
    }

    /// The first new name in an answer is usually the answer, and so what the next "she" means.
    /// One that has faded counts as new.
    fn hear_model(&mut self, text: &str) {
        let mentioned = sentences(clip(text, MAX_MESSAGE_BYTES)).flat_map(mentions);
        let is_present = |text: &str| self.entries.get(&fold(text)).is_some_and(|entry| entry.weight >= SCORES);
        let new: Vec<_> = mentioned.filter(|(text, is_name)| *is_name && !is_present(text)).collect();
        for (index, (name, _)) in new.into_iter().take(MAX_SCORING).enumerate() {
            self.note(name, true, if index == 0 { ANSWERED_NAME } else { ASIDE });
        }
    }

    /// With no name among them, ordinary words are the subject, as in "parental leave".
    fn note_subject(&mut self, mentioned: Vec<(String, bool)>) {
        let topic = if mentioned.iter().any(|&(_, is_name)| is_name) { ASIDE } else { MAIN_TOPIC };
        mentioned.into_iter().for_each(|(text, is_name)| self.note(text, is_name, if is_name { 1.0 } else { topic }));
    }

    fn note(&mut self, text: String, is_name: bool, weight: f32) {
        let entry = self.entries.entry(fold(&text)).or_insert(Entry { text, is_name, weight });
        entry.weight = entry.weight.max(weight);
    }
}
