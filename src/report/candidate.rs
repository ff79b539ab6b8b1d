//! A passage that a search weighed, as the inspector shows it.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Considered {
    /// The id of the stored passage.
    pub passage: u64,
    pub knowledge: String,
    pub document: String,
    pub title: String,
    pub headings: Vec<String>,
    pub page: Option<u32>,
    /// The start of its text.
    pub excerpt: String,
    #[serde(flatten)]
    pub signals: Signals,
    pub fused: f32,
    pub relevance: f32,
    /// `None` if the search chose it.
    pub left_out: Option<LeftOut>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Signals {
    /// BM25.
    pub keyword: Option<f32>,
    /// The cosine, on the scale that all embedding models share.
    pub vector: Option<f32>,
    pub rerank: Option<f32>,
}

/// Why a search did not choose a candidate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum LeftOut {
    /// Its relevance is below the gate.
    Gate,
    /// The prompt has it already.
    Known,
    /// A passage in the prompt matches better.
    NoBetter,
    /// Its document has a newer edition.
    Replaced,
    /// It ranks too far below the first.
    LowRank,
    /// It repeats a better one.
    Copy,
    /// A document or section was read whole instead.
    Whole,
    /// Better ones filled the budget.
    NoRoom,
}
