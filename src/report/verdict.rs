//! What the check says of a sentence and of a whole answer.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Supported,
    Unsupported,
    Contradicted,
    /// It states no fact, or it could not be checked.
    Unchecked,
}

impl Verdict {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Supported => "supported",
            Self::Unsupported => "unsupported",
            Self::Contradicted => "contradicted",
            Self::Unchecked => "unchecked",
        }
    }

    pub(crate) fn is_flagged(self) -> bool {
        matches!(self, Self::Unsupported | Self::Contradicted)
    }
}

/// A question to the verifier: does the premise entail the hypothesis?
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Pair {
    pub premise: String,
    pub hypothesis: String,
}

/// The verifier's answer. What the two probabilities leave is that of "neutral".
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Entailment {
    pub entailed: f32,
    pub contradicted: f32,
    /// True for a chat model, whose answer decides alone. A small classifier's is weighed with the rules.
    pub is_final: bool,
}

/// One sentence of the answer, in the `ragsplice` key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct CheckedSentence {
    /// In characters, as the annotations count them.
    pub start: usize,
    pub end: usize,
    /// Whether it states a fact, unlike a greeting, a heading or code.
    #[serde(default)]
    pub claim: bool,
    pub verdict: Verdict,
    /// The passage that supports it. A sentence that rests on a message has none.
    pub citation: Option<usize>,
    /// The words of the passage or message that support or contradict it.
    pub quote: Option<String>,
    /// Whether it replaces a sentence that was withheld.
    pub repaired: bool,
}

/// How far an answer rests on its sources.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Outcome {
    /// Every fact that it states is supported.
    Grounded,
    /// Some of it is not supported, or could not be checked.
    Partial,
    /// A search was made, and none of the answer rests on it.
    NotFound,
    #[default]
    NoSearch,
}

impl Outcome {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Grounded => "grounded",
            Self::Partial => "partial",
            Self::NotFound => "not_found",
            Self::NoSearch => "no_search",
        }
    }
}

/// What the judge made of the draft that the client got.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Grade {
    pub score: u8,
    pub passed: bool,
}
