//! One question of a set, with what a prompt and an answer need to have for it.

use std::{collections::BTreeMap, sync::LazyLock};

use anyhow::ensure;
use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer, de::Error};
use serde_json::Value;

use super::metrics::{answer_scores, mean_of_any};
use crate::{
    config::Profile,
    text::{FoldedText, tag::without_markers},
    wire::message,
};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Question {
    #[serde(rename = "_id", deserialize_with = "string_or_number")]
    pub id: String,
    pub text: String,
    pub answers: Vec<String>,
    /// The relevant documents and their grades.
    #[serde(skip)]
    pub gold: BTreeMap<String, f64>,
    /// The messages before `text`.
    history: Vec<Value>,
    /// In place of those two, the whole conversation.
    messages: Vec<Value>,
    /// What a full answer has, each part in any of its spellings.
    parts: Vec<Part>,
    /// Phrases that have to reach the prompt, and outdated ones that had better not.
    must: Vec<String>,
    stale: Vec<String>,
    #[serde(deserialize_with = "patterns")]
    answer_patterns: Vec<Regex>,
    unanswerable: bool,
    kind: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(untagged, expecting = "a part must be a list of answers, or an object with `answers`")]
enum Part {
    Bare(Vec<String>),
    Described { answers: Vec<String> },
}

impl Question {
    pub(super) fn plain(text: String) -> Self {
        Self { text, ..Self::default() }
    }

    pub(super) fn parse(line: &str) -> anyhow::Result<Self> {
        let mut question: Self = serde_json::from_str(line)?;
        if let Some(last) = question.messages.iter().rposition(|said| message::role(said) == "user") {
            question.text = message::text(&question.messages[last]);
        }
        ensure!(!question.text.trim().is_empty(), "a question needs `text`, or `messages` with one from the user");
        Ok(question)
    }

    pub(super) fn messages(&self) -> Vec<Value> {
        match self.messages.is_empty() {
            true => [&self.history[..], &[message::new("user", &self.text)]].concat(),
            false => self.messages.clone(),
        }
    }

    pub(crate) fn has_gold(&self) -> bool {
        !self.gold.is_empty()
    }

    /// Whether the set says what the prompt should have.
    pub(crate) fn has_evidence(&self) -> bool {
        self.has_gold() || !self.must.is_empty()
    }

    /// Whether the set says what a right answer has.
    pub(crate) fn has_answer(&self) -> bool {
        !(self.answers.is_empty() && self.parts.is_empty() && self.answer_patterns.is_empty())
    }

    pub(crate) fn is_unanswerable(&self) -> bool {
        self.unanswerable || self.kind.as_deref() == Some("unanswerable")
    }

    /// For each `must` phrase and each `stale` one, whether `prompt` has it. Letter case and spacing do not count.
    pub(super) fn phrases_in(&self, prompt: &str) -> [Vec<bool>; 2] {
        let squeeze = |text: &str| text.split_whitespace().collect::<String>().to_lowercase();
        let prompt = squeeze(prompt);
        [&self.must, &self.stale]
            .map(|phrases| phrases.iter().map(|phrase| prompt.contains(&squeeze(phrase))).collect())
    }

    pub(super) fn share_of_parts(&self, answer: &str) -> Option<f64> {
        mean_of_any(
            self.parts
                .iter()
                .map(|(Part::Bare(answers) | Part::Described { answers })| answer_scores(answer, answers)[2]),
        )
    }

    pub(super) fn is_answered_by(&self, answer: &str) -> bool {
        let unmarked = without_markers(answer);
        let is_contained = match self.share_of_parts(answer) {
            Some(share) => share == 1.0,
            None => self.answers.is_empty() || answer_scores(answer, &self.answers)[2] == 1.0,
        };
        is_contained && self.answer_patterns.iter().all(|pattern| pattern.is_match(&unmarked))
    }
}

/// Whether an answer admits that it does not know, in the words of the `keyword` trigger.
pub(super) fn declines(answer: &str) -> bool {
    static CUES: LazyLock<Vec<FoldedText>> =
        LazyLock::new(|| Profile::default().keywords.answer.iter().map(|cue| FoldedText::of(cue)).collect());
    let said = FoldedText::of(answer);
    CUES.iter().any(|cue| said.includes(cue))
}

fn patterns<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Regex>, D::Error> {
    let compile =
        |pattern: &String| RegexBuilder::new(pattern).case_insensitive(true).build().map_err(D::Error::custom);
    Vec::<String>::deserialize(deserializer)?.iter().map(compile).collect()
}

fn string_or_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    Ok(match Value::deserialize(deserializer)? {
        Value::String(id) => id,
        other => other.to_string(),
    })
}
