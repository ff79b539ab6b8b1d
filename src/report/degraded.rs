//! The parts that a turn can go on without.

use serde::{Deserialize, Serialize};

/// A part that was configured but failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Degraded {
    Logprobs,
    Scorer,
    Vector,
    Rerank,
    Source,
    Cache,
    Retrieval,
    Upstream,
    Judge,
    Verifier,
    /// The model's window had no room for the oldest messages, for any passage, or for the question itself.
    Context,
    /// The upstream refused the `tool` trigger's functions, and the tag took over.
    Tools,
}

impl Degraded {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Logprobs => "logprobs",
            Self::Scorer => "scorer",
            Self::Vector => "vector",
            Self::Rerank => "rerank",
            Self::Source => "source",
            Self::Cache => "cache",
            Self::Retrieval => "retrieval",
            Self::Upstream => "upstream",
            Self::Judge => "judge",
            Self::Verifier => "verifier",
            Self::Context => "context",
            Self::Tools => "tools",
        }
    }
}
