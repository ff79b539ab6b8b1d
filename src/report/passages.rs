//! What a search gives: passages, and what is known of them as a whole.

use std::{collections::BTreeSet, ops::Range, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{candidate::Considered, degraded::Degraded};
use crate::text::estimate_tokens;

/// The result of a search. A failed one has no passages and names `retrieval` as degraded.
#[derive(Debug, Default)]
pub(crate) struct Found {
    pub sources: Vec<Source>,
    pub assessment: Assessment,
    /// The knowledge bases and outside sources that were searched.
    pub searched: Vec<String>,
    pub candidates: Arc<[Considered]>,
    pub degraded: BTreeSet<Degraded>,
    pub took: Duration,
}

/// A passage as a search returns it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Source {
    pub knowledge: String,
    pub document: String,
    pub title: String,
    pub headings: Vec<String>,
    pub uri: String,
    pub page: Option<u32>,
    pub text: String,
    pub score: f64,
    /// From the document's attributes, as they have it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub date: Option<String>,
    /// From its attributes or its folder, such as `superseded`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    /// The upload that the document came from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub filename: Option<String>,
    /// The id of the stored passage that matched.
    #[serde(skip)]
    pub passage: u64,
    /// The ids of the stored passages that `text` was widened to.
    #[serde(skip)]
    pub covers: Range<u64>,
}

impl Source {
    /// About what it costs in a prompt.
    pub(crate) fn tokens(&self) -> usize {
        self.label_tokens() + estimate_tokens(&self.text)
    }

    /// About what its label costs in a prompt.
    pub(crate) fn label_tokens(&self) -> usize {
        const MARKUP_TOKENS: usize = 16;
        let parts =
            [&self.document, &self.title].into_iter().chain(&self.headings).chain(&self.date).chain(&self.status);
        MARKUP_TOKENS + parts.map(|part| estimate_tokens(part)).sum::<usize>()
    }

    /// The id and name of its file. One on disk has no id, and its path is kept from the client.
    pub(crate) fn file(&self) -> (&str, &str) {
        (self.file_id.as_ref().unwrap_or(&self.document), self.filename.as_ref().unwrap_or(&self.document))
    }
}

/// What the model should know about a search's passages as a whole.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Assessment {
    /// Whether none of them seems to be about the question.
    pub is_weak: bool,
    /// The language of most documents, if the question is in another.
    pub language: Option<String>,
    pub coverage: Coverage,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Coverage {
    /// The best matches for an ordinary question.
    #[default]
    Matches,
    /// All of the document, section or catalogue that was asked for.
    Whole,
    /// All of a table's matching rows.
    Rows,
    /// Some of what was asked for whole.
    Part,
}
