//! JSON Lines: a BEIR corpus gives a document for each record, any other file one document with a row for each.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use serde_json::Value;

use super::decode::{decode, detect};
use super::draft::{Draft, Kind};
use super::{MIB, ReadError, Warnings, json};
use crate::index::Document;

const MAX_LINE_BYTES: u64 = 16 * MIB;
const MAX_ID_BYTES: usize = 1024;
/// How much of the start decides the encoding and whether the file is a corpus, before the line there is finished.
const SAMPLE_BYTES: u64 = 1 << 16;

pub(super) fn read(text: &str, draft: &mut Draft) -> Result<(), ReadError> {
    draft.title_from_name();
    let lines = || (1..).zip(text.lines().map(trim)).filter(|(_, line)| !line.is_empty());
    // Indented records span lines, and the JSON reader names the place if they are broken.
    if lines().next().is_none_or(|(_, line)| line.len() <= 1)
        || !lines().any(|(_, line)| serde_json::from_str::<Value>(line).is_ok())
    {
        return json::read(text, draft);
    }
    for (number, line) in lines() {
        match serde_json::from_str(line) {
            Ok(record) => json::records(&record, draft),
            Err(_) => draft.warnings.push(format!("line {number}: not JSON, skipped")),
        }
    }
    Ok(())
}

/// Streams the documents of a BEIR corpus. Returns `None`, having passed on nothing, if the file is not one.
pub(super) fn read_corpus(path: &Path, each: &mut dyn FnMut(Document)) -> Result<Option<Warnings>, ReadError> {
    let mut file = BufReader::new(File::open(path)?);
    let mut sample = Vec::new();
    file.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut sample)?;
    let text = decode(&sample)?;
    let records = || text.lines().filter_map(|line| serde_json::from_str::<Value>(trim(line)).ok()).take(100);
    let in_form = records().filter(|record| id(record).is_some() && record["text"].is_string()).count();
    if in_form == 0 || in_form * 2 < records().count() {
        return Ok(None);
    }
    if detect(&sample) == encoding_rs::UTF_8 && memchr::memchr(b'\n', &sample).is_some() {
        stream(sample.as_slice().chain(file), each).map(Some)
    } else {
        stream(decode(&super::load(path)?)?.as_bytes(), each).map(Some)
    }
}

fn stream(mut lines: impl BufRead, each: &mut dyn FnMut(Document)) -> Result<Warnings, ReadError> {
    let mut warnings = Warnings::default();
    let mut line = Vec::new();
    let mut is_empty = true;
    for number in 1_u64.. {
        line.clear();
        let length = lines.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? as u64;
        if length == 0 {
            break;
        }
        if length == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            lines.skip_until(b'\n')?;
            warnings.push(format!("line {number}: longer than {} MiB, skipped", MAX_LINE_BYTES / MIB));
            continue;
        }
        match document(&line) {
            Ok(Some(document)) => {
                is_empty = false;
                each(document);
            }
            Ok(None) => {}
            Err(cause) => warnings.push(format!("line {number}: {cause}, skipped")),
        }
    }
    if is_empty { Err(ReadError::Empty) } else { Ok(warnings) }
}

fn document(line: &[u8]) -> Result<Option<Document>, &'static str> {
    let line = decode(line).map_err(|_| "not text")?;
    if trim(&line).is_empty() {
        return Ok(None);
    }
    let record: Value = serde_json::from_str(trim(&line)).map_err(|_| "not JSON")?;
    let id = id(&record).ok_or("no usable `_id`")?;
    let mut draft = Draft::new(&id);
    for key in ["title", "url"] {
        if record[key] != "" {
            draft.field(key, &record[key]);
        }
    }
    record["metadata"].as_object().into_iter().flatten().for_each(|(key, value)| draft.field(key, value));
    draft.title(&id);
    let mut texts = ["text", "title"].into_iter().filter_map(|key| record[key].as_str()).map(str::trim);
    draft.verbatim(Kind::Paragraph, texts.find(|text| !text.is_empty()).unwrap_or_default());
    draft.finish().map(|parsed| Some(parsed.document)).map_err(|_| "no text")
}

fn id(record: &Value) -> Option<String> {
    match &record["_id"] {
        Value::String(id) if !id.trim().is_empty() && id.len() <= MAX_ID_BYTES => Some(id.clone()),
        Value::Number(id) => Some(id.to_string()),
        _ => None,
    }
}

/// Joined files have byte-order marks in the middle, and lines cut from an array end in commas.
fn trim(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim().trim_end_matches(',')
}
