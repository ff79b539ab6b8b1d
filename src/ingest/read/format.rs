//! The formats that are read, by extension, and the reader of each.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use super::{
    ReadError,
    builder::DocumentBuilder,
    decode::{decode, decode_page},
    delimited, email, epub, html, json, jsonl, markdown, odf, office,
    options::Options,
    outcome::Parsed,
    pdf, pictures, rtf, text,
};
use crate::text::is_listed;

pub(super) const MAX_IN_PROCESS_BYTES: u64 = 1 << 20;
const MAX_IN_PROCESS_DATA_BYTES: usize = 128 << 10;
/// Repairing badly nested HTML takes time and memory that grow with the square of the number of tags.
const MAX_IN_PROCESS_TAGS: usize = 1000;

const CODE: &str = "bash c cc cfg conf cpp cs css dart go gradle graphql h hpp ini java js jsx kt lua php pl \
                    properties proto ps1 py r rb rs scala sh sql swift tex tf toml ts tsx vue xml yaml yml";
/// Documents that only a document service reads.
const FOREIGN: &str =
    "adoc chm djvu doc dot key mht mhtml msg numbers odg one pages pps ppt pub vsd vsdx wpd wps xlsb xps";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Format {
    Markdown,
    Text,
    Code,
    Html,
    Delimited,
    Json,
    Jsonl,
    Pdf,
    Docx,
    Pptx,
    Xlsx,
    Xls,
    OpenDocument,
    Epub,
    Email,
    Rtf,
    Picture,
    Foreign,
}

impl Format {
    pub(super) fn of(name: &str) -> Option<Self> {
        Some(match name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "md" | "markdown" | "mdx" => Self::Markdown,
            "txt" | "text" | "rst" => Self::Text,
            "html" | "htm" | "xhtml" => Self::Html,
            "csv" | "tsv" => Self::Delimited,
            "json" => Self::Json,
            "jsonl" | "ndjson" => Self::Jsonl,
            "pdf" => Self::Pdf,
            "docx" | "docm" => Self::Docx,
            "pptx" | "pptm" | "ppsx" => Self::Pptx,
            "xlsx" | "xlsm" => Self::Xlsx,
            "xls" => Self::Xls,
            "odt" | "ods" | "odp" => Self::OpenDocument,
            "epub" => Self::Epub,
            "eml" => Self::Email,
            "rtf" => Self::Rtf,
            "png" | "jpg" | "jpeg" | "tif" | "tiff" | "webp" | "bmp" | "gif" => Self::Picture,
            other if is_listed(CODE, other) => Self::Code,
            other if is_listed(FOREIGN, other) => Self::Foreign,
            _ => return None,
        })
    }

    pub(super) fn read(self, bytes: &[u8], builder: &mut DocumentBuilder) -> Result<(), ReadError> {
        match self {
            Self::Markdown => markdown::read(&decode(bytes)?, builder),
            Self::Text => text::read(&decode(bytes)?, builder),
            Self::Code => text::read_code(&decode(bytes)?, builder),
            Self::Html => html::read(&decode_page(bytes)?, builder),
            Self::Delimited => delimited::read(&decode(bytes)?, builder)?,
            Self::Json => json::read(&decode(bytes)?, builder)?,
            Self::Jsonl => jsonl::read(&decode(bytes)?, builder)?,
            Self::Pdf => pdf::read(bytes, builder)?,
            Self::Docx => office::docx::read(bytes, builder)?,
            Self::Pptx => office::pptx::read(bytes, builder)?,
            Self::Xlsx => office::xlsx::read(bytes, builder)?,
            Self::Xls => office::xls::read(bytes, builder)?,
            Self::OpenDocument => odf::read(bytes, builder)?,
            Self::Epub => epub::read(bytes, builder)?,
            Self::Email => email::read(bytes, builder, &|name, bytes, builder| {
                let is_document = |format: &Self| !matches!(format, Self::Code | Self::Email);
                Self::of(name).filter(is_document).ok_or(ReadError::Unsupported)?.read(bytes, builder)
            })?,
            Self::Rtf => rtf::read(bytes, builder)?,
            Self::Picture => pictures::read_file(bytes, builder)?,
            Self::Foreign => return Err(ReadError::Unsupported),
        }
        Ok(())
    }

    /// Whether parsing a small file could cost enough time or memory to harm the server.
    /// The rest is not worth a process each.
    pub(super) fn needs_isolation(self, bytes: &[u8]) -> bool {
        let has_picture = || memchr::memmem::find(bytes, b";base64,").is_some();
        match self {
            Self::Markdown | Self::Html => {
                memchr::memchr_iter(b'<', bytes).count() > MAX_IN_PROCESS_TAGS || has_picture()
            }
            // Each value becomes a node or a cell, and is written with its label.
            Self::Delimited | Self::Json | Self::Jsonl => bytes.len() > MAX_IN_PROCESS_DATA_BYTES,
            Self::Text | Self::Code | Self::Foreign => false,
            _ => true,
        }
    }
}

pub(super) fn parse(
    bytes: &[u8],
    name: &str,
    options: &Arc<Options>,
    max_text_bytes: u64,
) -> Result<Parsed, ReadError> {
    let format = Format::of(name).unwrap_or(Format::Code);
    let parse = || {
        let mut builder = DocumentBuilder::new(name, options, max_text_bytes);
        format.read(bytes, &mut builder)?;
        builder.finish()
    };
    match catch_unwind(AssertUnwindSafe(parse)) {
        Ok(Err(ReadError::Empty)) if format == Format::Picture => Err(ReadError::NoTextInPicture),
        Ok(parsed) => parsed,
        Err(_) => Err(ReadError::Crashed("the parser panicked".to_owned())),
    }
}
