//! What reading a file gives: a document with its warnings, or the cause why there is none.

use std::io;

use serde::{Deserialize, Serialize};

use super::limits::MIB;
use crate::index::{Document, Passage};
use crate::text::clip;

const MAX_CAUSE_BYTES: usize = 300;
pub(super) const MAX_WARNINGS: usize = 20;

/// Why a file gave no document. The messages leave naming the file to the caller.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub(crate) enum ReadError {
    #[error("cannot read the file: {0}")]
    #[serde(skip)]
    Io(#[from] io::Error),
    #[error("unsupported file type; convert it to PDF, Office, OpenDocument, HTML, Markdown or text")]
    Unsupported,
    #[error("the file is empty or holds no text")]
    Empty,
    #[error("the file is larger than {} MiB; split it", limit / MIB)]
    TooLarge { limit: u64 },
    #[error("the file unpacks, or its text grows, to more than {} MiB; split it", limit / MIB)]
    UnpacksTooLarge { limit: u64 },
    #[error(
        "the file holds binary data, not text, or UTF-16 with no byte-order mark; check its extension, or save it as UTF-8"
    )]
    Binary,
    #[error("line {line} is not UTF-8, unlike most of the file; mend that line")]
    MixedEncodings { line: usize },
    #[error("the file is encrypted; save a copy without the password")]
    Encrypted,
    #[error("the file has pictures but no text, so it is probably scanned; {0}")]
    OnlyPictures(String),
    #[error("no text was found in the picture")]
    NoTextInPicture,
    #[error("broken {format} file: {cause}; open it in its own program and save it again")]
    Broken { format: String, cause: String },
    #[error("reading took longer than {seconds} s; split the file or save it again")]
    TimedOut { seconds: u64 },
    #[error("the reader crashed or ran out of memory ({0}); split the file or save it again")]
    Crashed(String),
    #[error("the document service failed: {0}")]
    Service(String),
}

impl ReadError {
    pub(super) fn broken(format: &str, cause: impl ToString) -> Self {
        Self::Broken { format: format.to_owned(), cause: clip(&cause.to_string(), MAX_CAUSE_BYTES).to_owned() }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Parsed {
    pub document: Document,
    pub figures: Vec<Figure>,
    pub warnings: Vec<String>,
}

/// A picture for the vision model.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Figure {
    pub data_url: String,
    /// Its page and headings, with no text yet.
    pub place: Passage,
}

/// Keeps the first few warnings and counts the rest.
#[derive(Debug, Default)]
pub(super) struct Warnings {
    kept: Vec<String>,
    dropped: usize,
}

impl Warnings {
    pub(super) fn push(&mut self, mut warning: String) {
        warning.truncate(warning.floor_char_boundary(MAX_CAUSE_BYTES));
        if self.kept.contains(&warning) {
        } else if self.kept.len() < MAX_WARNINGS {
            self.kept.push(warning);
        } else {
            self.dropped += 1;
        }
    }

    pub(super) fn note_struck_text(&mut self) {
        self.push("struck-out text was left out".into());
    }

    pub(super) fn into_vec(mut self) -> Vec<String> {
        if self.dropped > 0 {
            self.kept.push(format!("and {} more", self.dropped));
        }
        self.kept
    }
}
