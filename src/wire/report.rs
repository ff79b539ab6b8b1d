//! What a turn produces, in terms that belong to no API, and the `ragsplice` key of an answer.

use std::{collections::BTreeSet, ops::Range, sync::Arc};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{CheckedSentence, Extras, Grade, Object, Outcome, Usage, Verdict};
use crate::{config::Trigger, text::estimate_tokens};

/// One step of a turn, as its client sees it.
#[derive(Debug)]
pub(crate) enum Output {
    /// The upstream has accepted the first leg. Carries its rate-limit and request-id headers.
    Accepted(hyper::HeaderMap),
    /// Top-level chunk fields, sent when they change.
    Envelope(Object),
    Delta {
        choice: usize,
        text: String,
        logprobs: Vec<Value>,
        extras: Extras,
    },
    Progress(Progress),
    Finished(Box<Summary>),
}

#[derive(Debug)]
pub(crate) struct Summary {
    /// One for each choice.
    pub endings: Vec<Ending>,
    pub usage: Usage,
    pub report: Report,
}

#[derive(Debug, Default)]
pub(crate) struct Ending {
    pub reason: String,
    /// The choice's own fields on the upstream's finish chunk.
    pub extras: Object,
    /// Citation numbers, each with the characters of the answer that it supports.
    pub cited: Vec<(usize, Range<usize>)>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Report {
    pub turn_id: String,
    #[serde(default)]
    pub outcome: Outcome,
    /// Those of the first choice.
    #[serde(default)]
    pub sentences: Vec<CheckedSentence>,
    /// How many sentences were rewritten or dropped before the client saw them.
    #[serde(default)]
    pub withheld: usize,
    pub citations: Vec<Citation>,
    pub retrievals: Vec<Retrieval>,
    pub degraded: BTreeSet<Degraded>,
    pub legs: usize,
    /// The time from the end of each replaced leg to the first delta of the next, summed.
    pub pause_ms: f64,
    pub usage_estimated: bool,
    /// How many times a judge had the answer drafted again.
    #[serde(default)]
    pub refinements: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Grade>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Citation {
    pub n: usize,
    #[serde(flatten)]
    pub source: Source,
    pub used: bool,
    /// What started the search that found it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<Trigger>,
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

    /// The id and name of its file. One on disk has no id, and its path is not the client's business.
    pub(crate) fn file(&self) -> (&str, &str) {
        (self.file_id.as_ref().unwrap_or(&self.document), self.filename.as_ref().unwrap_or(&self.document))
    }

    /// Makes a link to the proxy's own document route absolute.
    pub(crate) fn resolve_uri(&mut self, base_url: &str) {
        if self.uri.starts_with('/') {
            self.uri.insert_str(0, base_url.trim_end_matches('/'));
        }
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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Retrieval {
    pub trigger: Trigger,
    pub query: String,
    /// Whether the search put new passages in the prompt.
    pub spliced: bool,
    pub ms: f64,
    /// The knowledge bases and sources that were searched.
    #[serde(default)]
    pub knowledge: Vec<String>,
}

/// A passage that a search weighed, with the scores that decided its place.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Considered {
    pub knowledge: String,
    pub document: String,
    pub title: String,
    #[serde(flatten)]
    pub signals: Signals,
    pub fused: f32,
    pub relevance: f32,
    pub chosen: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Signals {
    /// BM25.
    pub keyword: Option<f32>,
    /// The cosine, on the scale that all embedding models share.
    pub vector: Option<f32>,
    pub rerank: Option<f32>,
}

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

/// What is happening behind the stream, for a client that sets `ragsplice.progress`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(crate) enum Progress {
    /// The confidence measure of a sentence's most doubtful word.
    Judged { value: f32 },
    Searched {
        #[serde(flatten)]
        retrieval: Retrieval,
        /// The draft that the next leg replaces.
        withheld: String,
        /// The number and title of each new passage.
        passages: Vec<(usize, String)>,
        #[serde(skip)]
        sources: Vec<Source>,
        #[serde(skip)]
        candidates: Arc<[Considered]>,
    },
    /// A sentence that the check keeps from the client, with the words that contradict it, if any.
    Withheld { text: String, verdict: Verdict, quote: Option<String> },
    /// A judge's verdict on a draft, counted from 1.
    Reviewed { draft: usize, score: u8, critique: String },
}

/// To a tenth of a millisecond.
pub(crate) fn milliseconds(duration: std::time::Duration) -> f64 {
    (duration.as_secs_f64() * 1e4).round() / 10.0
}
