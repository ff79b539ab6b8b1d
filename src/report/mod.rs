//! Passages, citations and verdicts, and the `ragsplice` key of an answer that reports them.

mod candidate;
mod degraded;
mod passages;
mod verdict;

use std::{collections::BTreeSet, sync::Arc};

pub(crate) use candidate::{Considered, LeftOut, Signals};
pub(crate) use degraded::Degraded;
pub(crate) use passages::{Assessment, Coverage, Found, Source};
use serde::{Deserialize, Serialize};
pub(crate) use verdict::{CheckedSentence, Entailment, Grade, Outcome, Pair, Verdict};

use crate::config::Trigger;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Report {
    pub turn_id: String,
    #[serde(default)]
    pub outcome: Outcome,
    /// Those of the first choice.
    #[serde(default)]
    pub sentences: Vec<CheckedSentence>,
    #[serde(default)]
    pub markers: Vec<Marker>,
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

/// A citation marker in the answer's text, such as `[1, 2]`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Marker {
    /// In characters.
    pub start: usize,
    pub end: usize,
    pub citations: Vec<usize>,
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

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Retrieval {
    pub trigger: Trigger,
    pub query: String,
    /// Whether the search put new passages in the prompt.
    pub spliced: bool,
    pub ms: f64,
    /// The knowledge bases and outside sources that were searched.
    #[serde(default)]
    pub knowledge: Vec<String>,
}

/// What is happening behind the stream, for a client that sets `ragsplice.progress`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(crate) enum Progress {
    /// The confidence measure of a sentence's most doubtful word.
    #[serde(rename = "judged")]
    Measured { value: f32 },
    Searched {
        #[serde(flatten)]
        retrieval: Retrieval,
        /// The withheld text that the next leg replaces.
        withheld: String,
        /// The number and title of each new passage.
        passages: Vec<(usize, String)>,
        /// Those passages, in the same order.
        #[serde(default)]
        sources: Vec<Source>,
        #[serde(skip)]
        candidates: Arc<[Considered]>,
    },
    /// The sentences and markers that have gone out since the last such report. A later verdict replaces an earlier.
    Checked { sentences: Vec<CheckedSentence>, markers: Vec<Marker> },
    /// A sentence that the check keeps from the client, with the words that contradict it, if any.
    Withheld { text: String, verdict: Verdict, quote: Option<String> },
    /// A judge's verdict on a draft, counted from 1.
    Reviewed { draft: usize, score: u8, critique: String },
}

/// To a tenth of a millisecond.
pub(crate) fn milliseconds(duration: std::time::Duration) -> f64 {
    (duration.as_secs_f64() * 1e4).round() / 10.0
}
