//! Turns files into documents: each format's reader fills a [`Draft`] with blocks, and one splitter makes passages.

mod child;
mod decode;
mod delimited;
mod draft;
mod html;
mod json;
mod jsonl;
mod markdown;
mod office;
mod pdf;
mod split;
mod table;
#[cfg(test)]
mod tests;
mod text;

use std::fs::File;
use std::io::{self, Read};
use std::panic::catch_unwind;
use std::path::Path;

use serde::{Deserialize, Serialize};

pub(crate) use self::child::child_main;
use self::decode::decode;
use self::draft::Draft;
use crate::index::Document;

/// Raised whenever the same file would give other passages, so that stored files are read again.
pub(crate) const VERSION: u32 = 2;

/// The largest file that is read, BEIR corpora aside.
pub(crate) const MAX_FILE_BYTES: u64 = 100 * MIB;

const MAX_CORPUS_BYTES: u64 = 64 * 1024 * MIB;
const MAX_IN_PROCESS_BYTES: usize = 1 << 20;
/// Repairing badly nested HTML takes time and memory that grow with the square of the number of tags.
const MAX_IN_PROCESS_TAGS: usize = 1000;
const MAX_WARNINGS: usize = 20;
const MIB: u64 = 1 << 20;

/// Why a file gave no document. The messages leave naming the file to the caller.
#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub(crate) enum ReadError {
    #[error("cannot read the file: {0}")]
    #[serde(skip)]
    Io(#[from] io::Error),
    #[error("unsupported file type; use Markdown, text, HTML, PDF, DOCX, PPTX, XLSX, CSV, TSV, JSON or JSONL")]
    Unsupported,
    #[error("the file is empty or holds no text")]
    Empty,
    #[error("the file is larger than {} MiB; split it", limit / MIB)]
    TooLarge { limit: u64 },
    #[error("the file unpacks to more than {} MiB; split it", limit / MIB)]
    UnpacksTooLarge { limit: u64 },
    #[error("the file holds binary data, not text; check its extension")]
    Binary,
    #[error("the file is encrypted; save a copy without the password")]
    Encrypted,
    #[error("the PDF has images but no text, so it is probably scanned; run it through OCR first")]
    Scanned,
    #[error("broken {format} file: {cause}")]
    Broken { format: String, cause: String },
    #[error("reading took longer than {seconds} s; split the file or save it again")]
    TimedOut { seconds: u64 },
    #[error("the reader crashed or ran out of memory ({0}); split the file or save it again")]
    Crashed(String),
}

/// Whether `name` ends in the extension of a known format, in any letter case.
pub(crate) fn is_supported(name: &str) -> bool {
    Format::of(name).is_some()
}

/// The size beyond which a file of this name is refused whatever it holds.
pub(crate) fn size_limit(name: &str) -> u64 {
    if Format::of(name) == Some(Format::Jsonl) { MAX_CORPUS_BYTES } else { MAX_FILE_BYTES }
}

/// Reads the file at `path`, passes each of its documents to `each`, and returns warnings. Blocks.
///
/// `name` is the file's relative name with `/`. It gives the format, the fallback title and the base of relative
/// links. It also names the document, except in a BEIR corpus, where each record is a document named by its `_id`.
pub(crate) fn read(path: &Path, name: &str, each: &mut dyn FnMut(Document)) -> Result<Vec<String>, ReadError> {
    let format = Format::of(name).ok_or(ReadError::Unsupported)?;
    // Checked before opening, because opening a named pipe blocks.
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("not a regular file").into());
    }
    let limit = size_limit(name);
    if metadata.len() > limit {
        return Err(ReadError::TooLarge { limit });
    }
    if format == Format::Jsonl
        && let Some(warnings) = jsonl::read_corpus(path, each)?
    {
        return Ok(warnings.into_vec());
    }

    let bytes = load(path)?;
    // A unit test's executable has no `read-file` command.
    let parsed = if format.needs_isolation(&bytes) && !cfg!(test) {
        drop(bytes);
        child::parse(path, name)?
    } else {
        parse(&bytes, name)?
    };
    each(parsed.document);
    Ok(parsed.warnings)
}

impl ReadError {
    fn broken(format: &str, cause: impl ToString) -> Self {
        Self::Broken { format: format.to_owned(), cause: split::shorten(&cause.to_string(), 300).to_owned() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Format {
    Markdown,
    Text,
    Html,
    Delimited,
    Json,
    Jsonl,
    Pdf,
    Docx,
    Pptx,
    Xlsx,
}

impl Format {
    fn of(name: &str) -> Option<Self> {
        Some(match name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "md" | "markdown" | "mdx" => Self::Markdown,
            "txt" | "text" | "rst" => Self::Text,
            "html" | "htm" | "xhtml" => Self::Html,
            "csv" | "tsv" => Self::Delimited,
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::Jsonl,
            "pdf" => Self::Pdf,
            "docx" => Self::Docx,
            "pptx" => Self::Pptx,
            "xlsx" | "xlsm" => Self::Xlsx,
            _ => return None,
        })
    }

    /// Whether parsing could cost enough time or memory to harm the server. The rest is not worth a process each.
    fn needs_isolation(self, bytes: &[u8]) -> bool {
        bytes.len() > MAX_IN_PROCESS_BYTES
            || match self {
                Self::Markdown | Self::Html => memchr::memchr_iter(b'<', bytes).count() > MAX_IN_PROCESS_TAGS,
                Self::Text | Self::Delimited | Self::Json | Self::Jsonl => false,
                Self::Pdf | Self::Docx | Self::Pptx | Self::Xlsx => true,
            }
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct Parsed {
    document: Document,
    warnings: Vec<String>,
}

/// Keeps the first few warnings and counts the rest.
#[derive(Debug, Default)]
struct Warnings {
    kept: Vec<String>,
    dropped: usize,
}

impl Warnings {
    fn push(&mut self, warning: String) {
        if self.kept.len() < MAX_WARNINGS {
            self.kept.push(warning);
        } else {
            self.dropped += 1;
        }
    }

    fn into_vec(mut self) -> Vec<String> {
        if self.dropped > 0 {
            self.kept.push(format!("and {} more", self.dropped));
        }
        self.kept
    }
}

fn load(path: &Path) -> Result<Vec<u8>, ReadError> {
    let too_large = ReadError::TooLarge { limit: MAX_FILE_BYTES };
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_FILE_BYTES {
        return Err(too_large);
    }
    // The file may still be growing.
    let mut bytes = Vec::new();
    match file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        0 => Err(ReadError::Empty),
        1..=MAX_FILE_BYTES => Ok(bytes),
        _ => Err(too_large),
    }
}

fn parse(bytes: &[u8], name: &str) -> Result<Parsed, ReadError> {
    let format = Format::of(name).ok_or(ReadError::Unsupported)?;
    let parse = || {
        let mut draft = Draft::new(name);
        match format {
            Format::Markdown => markdown::read(&decode(bytes)?, &mut draft),
            Format::Text => text::read(&decode(bytes)?, &mut draft),
            Format::Html => html::read(&decode(bytes)?, &mut draft),
            Format::Delimited => delimited::read(&decode(bytes)?, &mut draft)?,
            Format::Json => json::read(&decode(bytes)?, &mut draft)?,
            Format::Jsonl => jsonl::read(&decode(bytes)?, &mut draft)?,
            Format::Pdf => pdf::read(bytes, &mut draft)?,
            Format::Docx => office::docx::read(bytes, &mut draft)?,
            Format::Pptx => office::pptx::read(bytes, &mut draft)?,
            Format::Xlsx => office::xlsx::read(bytes, &mut draft)?,
        }
        draft.finish()
    };
    catch_unwind(parse).unwrap_or_else(|_| Err(ReadError::Crashed("the parser panicked".to_owned())))
}
