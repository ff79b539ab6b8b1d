//! Turns files into documents: each format's reader fills a [`DocumentBuilder`] with blocks, and one splitter makes
//! passages.

mod block;
mod builder;
mod cache;
mod child;
mod decode;
mod delimited;
mod disk;
mod email;
mod epub;
mod format;
mod html;
mod inline;
mod json;
mod jsonl;
mod layout;
mod limits;
mod markdown;
mod math;
mod numbering;
mod ocr;
mod odf;
mod office;
mod options;
mod outcome;
mod package;
mod pdf;
mod picture_tally;
mod pictures;
mod process;
mod rtf;
mod service;
mod split;
mod table;
#[cfg(test)]
mod tests;
mod text;
mod vision;
mod xml;

use std::io;
use std::path::Path;
use std::sync::Arc;

use self::cache::Cache;
pub(crate) use self::child::child_main;
use self::disk::{load, on_disk};
use self::format::Format;
pub(crate) use self::limits::MAX_FILE_BYTES;
use self::limits::{IN_PROCESS_TEXT_BYTES, MAX_CORPUS_BYTES, MAX_GROWTH, MAX_TEXT_BYTES};
use self::ocr::Ocr;
use self::options::Options;
use self::outcome::Parsed;
pub(crate) use self::outcome::ReadError;
use self::service::Service;
use self::vision::Vision;
use crate::budget::{Budget, Share};
use crate::config::Config;
use crate::index::Document;
use crate::upstream::Target;

/// Raised whenever the same file would give other passages, so that stored files are read again.
const VERSION: u32 = 3;

/// The memory that passages take until they are stored, for each byte of their JSON.
const MEMORY_PER_BYTE: usize = 2;

pub(crate) struct Reader {
    options: Arc<Options>,
    budget: Arc<Budget>,
    vision: Option<Vision>,
    service: Option<Service>,
    /// Names the version and every setting that changes the passages.
    id: String,
    /// Stands for `id` where a helper failed. No other process has it, so the next one tries again.
    provisional_id: String,
}

/// How a file was read.
#[derive(Debug)]
pub(crate) struct Outcome {
    pub warnings: Vec<String>,
    /// To be stored, for [`Reader::is_current`].
    pub reader: String,
    /// Whether documents of the file may be missing only because their lines are broken.
    pub has_gaps: bool,
    /// Of a large file: to be held until its documents are stored.
    pub memory: Option<Share>,
}

impl Reader {
    /// `passage_tokens` is what the embedder reads. Blocks, and must be called within the runtime.
    pub(crate) fn new(
        config: &Config,
        passage_tokens: Option<usize>,
        vision: Option<Target>,
        http: &reqwest::Client,
        budget: &Arc<Budget>,
    ) -> Self {
        let (ocr, cache) = (Ocr::find(&config.reading), Cache::open(&config.data_dir));
        let service = config.reading.service.as_ref();
        let helpers = [vision.as_ref().map(|target| target.model.as_str()), service.map(|service| service.kind.name())];
        let id = format!("{VERSION} {}", serde_json::json!([passage_tokens, ocr.id(), helpers]));
        Self {
            options: Arc::new(Options { passage_tokens, ocr, cache: cache.clone(), keeps_figures: vision.is_some() }),
            budget: Arc::clone(budget),
            vision: vision.map(|target| Vision::new(target, cache.clone())),
            service: service.map(|settings| Service::new(settings.clone(), http.clone(), cache)),
            id,
            provisional_id: uuid::Uuid::new_v4().to_string(),
        }
    }

    pub(crate) fn provisional_id(&self) -> &str {
        &self.provisional_id
    }

    /// Whether reading a file again would give what `reader` made of it.
    pub(crate) fn is_current(&self, reader: &str) -> bool {
        reader == self.id || reader == self.provisional_id
    }

    /// Whether `reader` is this version, whatever its settings were.
    pub(crate) fn is_same_version(&self, reader: &str) -> bool {
        self.is_current(reader) || reader.split(' ').next() == self.id.split(' ').next()
    }

    /// The languages that OCR reads, or why there is none.
    pub(crate) fn ocr_languages(&self) -> Result<&str, &str> {
        self.options.ocr.languages()
    }

    /// Why a file in a folder is not read, unless `include` names it.
    pub(crate) fn passes_over(&self, name: &str) -> Option<String> {
        match Format::of(name) {
            Some(Format::Code) => {
                Some("source and settings files may hold secrets; `include` names those to read".into())
            }
            Some(Format::Foreign) if self.service.is_none() => {
                Some("only a document service reads this type; set `reading.service`, or convert the file".into())
            }
            Some(Format::Picture) if self.vision.is_none() && self.service.is_none() => {
                self.ocr_languages().err().map(|cause| format!("a picture; {cause}"))
            }
            Some(_) => None,
            None => Some("unsupported file type; `include` names those to read as text".into()),
        }
    }

    /// Reads the file at `path`, and passes each of its documents to `each`. Blocks.
    ///
    /// `name` is the file's relative name with `/`. It gives the format, the fallback title and the base of relative
    /// links. It also names the document, except in a BEIR corpus, where each record is a document named by its `_id`.
    /// A name of no known format is read as text.
    pub(crate) fn read(&self, path: &Path, name: &str, each: &mut dyn FnMut(Document)) -> Result<Outcome, ReadError> {
        // Checked before opening, because opening a named pipe blocks.
        let metadata = path.metadata()?;
        if !metadata.is_file() {
            return Err(io::Error::other("not a regular file").into());
        }
        let limit = size_limit(name);
        if metadata.len() > limit {
            return Err(ReadError::TooLarge { limit });
        }
        if Format::of(name) == Some(Format::Jsonl)
            && let Some(warnings) = jsonl::read_corpus(path, &self.options, each)?
        {
            let warnings = warnings.into_vec();
            return Ok(Outcome { has_gaps: !warnings.is_empty(), warnings, reader: self.id.clone(), memory: None });
        }
        let (Parsed { mut document, figures, mut warnings }, memory) = match (self.parse(path, name), &self.service) {
            (Err(error), Some(service)) if service::may_mend(&error, name) => {
                self.parse_through(service, path, name)?
            }
            (parsed, _) => parsed?,
        };
        let failure = self.vision.as_ref().and_then(|vision| vision.describe(figures, &mut document).err());
        let reader = if failure.is_some() { &self.provisional_id } else { &self.id }.clone();
        if document.passages.is_empty() {
            return Err(failure.map_or(ReadError::NoTextInPicture, ReadError::OnlyPictures));
        }
        warnings.extend(failure);
        each(document);
        Ok(Outcome { warnings, reader, has_gaps: false, memory })
    }

    /// As [`Self::read`], for a caller that holds all the documents of a corpus at once.
    pub(crate) fn read_whole(
        &self,
        path: &Path,
        name: &str,
        each: &mut dyn FnMut(Document),
    ) -> Result<Outcome, ReadError> {
        if Format::of(name) != Some(Format::Jsonl) || !jsonl::is_corpus(path)? {
            return self.read(path, name, each);
        }
        let (limit, mut bytes) = (self.max_text_bytes(path)?, 0);
        let memory = self.budget.wait_for(MEMORY_PER_BYTE * limit as usize);
        let outcome = self.read(path, name, &mut |document| {
            // Estimates a document's memory: its passages, and its own origin, attributes and names.
            bytes += 500 + 100 * document.attributes.len() as u64 + split::size_of(&document.passages);
            if bytes <= limit {
                each(document);
            }
        })?;
        if bytes > limit {
            Err(ReadError::UnpacksTooLarge { limit })
        } else {
            Ok(Outcome { memory: Some(memory), ..outcome })
        }
    }

    fn max_text_bytes(&self, path: &Path) -> io::Result<u64> {
        let most = MAX_TEXT_BYTES.min((self.budget.total / MEMORY_PER_BYTE) as u64);
        Ok(most.min(IN_PROCESS_TEXT_BYTES + MAX_GROWTH * path.metadata()?.len()))
    }

    fn parse(&self, path: &Path, name: &str) -> Result<(Parsed, Option<Share>), ReadError> {
        let size = path.metadata()?.len();
        // A unit test's executable has no `read-file` command.
        if size <= format::MAX_IN_PROCESS_BYTES || cfg!(test) {
            let bytes = load(path)?;
            if !Format::of(name).unwrap_or(Format::Code).needs_isolation(&bytes) || cfg!(test) {
                match format::parse(&bytes, name, &self.options, IN_PROCESS_TEXT_BYTES) {
                    Err(ReadError::UnpacksTooLarge { .. }) if !cfg!(test) => {}
                    parsed => return parsed.map(|parsed| (parsed, None)),
                }
            }
        }
        let output = child::run(path, name, &self.options, self.max_text_bytes(path)?)?;
        let memory = self.budget.wait_for(MEMORY_PER_BYTE * output.metadata()?.len() as usize);
        Ok((child::result(output)?, Some(memory).filter(Share::is_large)))
    }

    fn parse_through(&self, service: &Service, path: &Path, name: &str) -> Result<(Parsed, Option<Share>), ReadError> {
        // The file is held as it is, in Base64, and in the request.
        let memory = self.budget.wait_for(4 * path.metadata()?.len() as usize);
        let (copy, extension) =
            service.convert(load(path)?, name).map(|(text, extension)| (on_disk(text.as_bytes()), extension))?;
        drop(memory);
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let (mut parsed, memory) = self.parse(copy?.path(), &format!("{stem}.{extension}"))?;
        parsed.document.name = name.into();
        Ok((parsed, memory))
    }
}

/// Whether `name` ends in the extension of a known format, in any letter case.
pub(crate) fn is_known(name: &str) -> bool {
    Format::of(name).is_some()
}

/// The size beyond which a file of this name is refused whatever it holds.
pub(crate) fn size_limit(name: &str) -> u64 {
    if Format::of(name) == Some(Format::Jsonl) { MAX_CORPUS_BYTES } else { MAX_FILE_BYTES }
}
