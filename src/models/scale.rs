//! What differs between embedding models around the vectors: the prefixes they expect and the range of their cosines.

use super::{Embedder, ModelError, Purpose};

/// Below this, a model already scores unrelated texts as all-MiniLM-L6-v2 does, and its cosines are left alone.
const NATURAL_FLOOR: f32 = 0.1;
/// Keeps the scale finite for a model that gives every text the same vector.
const MAX_FLOOR: f32 = 0.95;
/// No question has anything to do with any passage.
const QUESTIONS: [&str; 4] = [
    "How do I renew a passport?",
    "Which planet has the most moons?",
    "Who composed the opera Carmen?",
    "What causes a memory leak in a program?",
];
const PASSAGES: [&str; 4] = [
    "Knead the dough for ten minutes, then leave it to rise in a warm place.",
    "The home side won the match with a penalty in the last minute of extra time.",
    "Quarterly revenue fell by four percent as demand for steel weakened.",
    "Otters live along rivers and feed mostly on fish and crayfish.",
];

#[derive(Clone, Default)]
pub(super) struct Prefixes {
    pub(super) query: String,
    pub(super) passage: String,
}

impl Prefixes {
    /// These models need prefixes, and a server that runs them does not add any.
    pub(super) fn for_name(model: &str) -> Self {
        const QWEN_QUERY: &str =
            "Instruct: Given a web search query, retrieve relevant passages that answer the query\nQuery:";
        let known = [
            ("nomic-embed-text", "search_query: ", "search_document: "),
            ("qwen3-embedding", QWEN_QUERY, ""),
            ("embeddinggemma", "task: search result | query: ", "title: none | text: "),
        ];
        let found = known.into_iter().find(|(name, ..)| model.to_lowercase().contains(name));
        let prefixes = found.map(|(_, query, passage)| Self { query: query.into(), passage: passage.into() });
        prefixes.or_else(|| Self::for_e5(model)).unwrap_or_default()
    }

    pub(super) fn for_e5(model: &str) -> Option<Self> {
        let has = |word: &str| model.split(|c: char| !c.is_alphanumeric()).any(|part| part.eq_ignore_ascii_case(word));
        (has("e5") && !has("instruct")).then(|| Self { query: "query: ".into(), passage: "passage: ".into() })
    }

    pub(super) fn apply(&self, mut text: String, purpose: Purpose) -> String {
        text.insert_str(0, if purpose == Purpose::Query { &self.query } else { &self.passage });
        text
    }
}

/// Stretches a model's cosines so that unrelated texts score about 0 and equal texts 1.
#[derive(Clone, Copy, Default)]
pub(super) struct Scale {
    floor: f32,
}

impl Scale {
    pub(super) async fn measure(embedder: &dyn Embedder) -> Result<Self, ModelError> {
        let questions = embedder.embed(QUESTIONS.map(String::from).into(), Purpose::Query).await?;
        let passages = embedder.embed(PASSAGES.map(String::from).into(), Purpose::Passage).await?;
        let pairs = questions.iter().flat_map(|question| passages.iter().map(move |passage| (question, passage)));
        let total: f32 = pairs.flat_map(|(question, passage)| question.iter().zip(passage)).map(|(a, b)| a * b).sum();
        let mean = total / (QUESTIONS.len() * PASSAGES.len()) as f32;
        Ok(Self { floor: if mean < NATURAL_FLOOR { 0.0 } else { mean.min(MAX_FLOOR) } })
    }

    pub(super) fn relevance(self, cosine: f32) -> f32 {
        ((cosine - self.floor) / (1.0 - self.floor)).clamp(-1.0, 1.0)
    }
}
