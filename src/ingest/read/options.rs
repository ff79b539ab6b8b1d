//! The settings of the parsers.

use serde::{Deserialize, Serialize};

use super::{cache::Cache, ocr::Ocr};

/// What the parsers need to know. It goes to the child process, and so holds no key.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct Options {
    pub passage_tokens: Option<usize>,
    pub ocr: Ocr,
    pub cache: Cache,
    pub keeps_figures: bool,
}
