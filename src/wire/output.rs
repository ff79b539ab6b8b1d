//! What a turn produces, in terms that belong to no API.

use std::ops::Range;

use serde_json::Value;

use super::{Extras, Object, Usage};
use crate::report::{Progress, Report};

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
