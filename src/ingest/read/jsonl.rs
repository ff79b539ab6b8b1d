//! JSON Lines: a BEIR corpus gives a document for each record, any other file one document with a row for each.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::block::Kind;
use super::builder::DocumentBuilder;
use super::decode::decode;
use super::outcome::Warnings;
use super::{ReadError, json, limits::MIB, options::Options};
use crate::index::{Document, is_readers_key};

const MAX_LINE_BYTES: u64 = 16 * MIB;
const MAX_RECORD_VALUES: usize = 20_000;
const MAX_ID_BYTES: usize = 1024;
/// How much of the start decides the encoding and whether the file is a corpus, before the line there is finished.
const SAMPLE_BYTES: u64 = 1 << 16;

pub(super) fn read(text: &str, builder: &mut DocumentBuilder) -> Result<(), ReadError> {
    builder.title_from_name();
    let lines = || (1..).zip(text.lines().map(trim)).filter(|(_, line)| !line.is_empty());
    // Indented records span lines, and the JSON reader names the place if they are broken.
    if lines().next().is_none_or(|(_, line)| line.len() <= 1) || !lines().any(|(_, line)| parse(line).is_some()) {
        return json::read(text, builder);
    }
    for (number, line) in lines() {
        match parse(line) {
            Some(record) => json::records(&record, builder),
            None => builder.warnings.push(format!("line {number}: not JSON, skipped")),
        }
    }
    Ok(())
}

/// Streams the documents of a BEIR corpus. Returns `None`, having passed on nothing, if the file is not one.
pub(super) fn read_corpus(
    path: &Path,
    options: &Arc<Options>,
    each: &mut dyn FnMut(Document),
) -> Result<Option<Warnings>, ReadError> {
    let Some((sample, file)) = sample_of_corpus(path)? else { return Ok(None) };
    if str::from_utf8(&sample).is_ok() && memchr::memchr(b'\n', &sample).is_some() {
        stream(sample.as_slice().chain(file), options, each).map(Some)
    } else {
        stream(decode(&super::disk::load(path)?)?.as_bytes(), options, each).map(Some)
    }
}

pub(super) fn is_corpus(path: &Path) -> Result<bool, ReadError> {
    Ok(sample_of_corpus(path)?.is_some())
}

/// The start of a file, and the rest.
type Sampled = (Vec<u8>, BufReader<File>);

fn sample_of_corpus(path: &Path) -> Result<Option<Sampled>, ReadError> {
    let mut file = BufReader::new(File::open(path)?);
    let mut sample = Vec::new();
    file.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
    file.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut sample)?;
    let text = decode(&sample)?;
    let records = || text.lines().filter(|line| is_small(line)).filter_map(|line| parse(trim(line))).take(100);
    let in_form = records().filter(|record| id(record).is_some() && record["text"].is_string()).count();
    Ok((in_form > 0 && in_form * 2 >= records().count()).then_some((sample, file)))
}

/// A corpus is read in the server's own process, where a vast tree must not be built.
fn is_small(line: &str) -> bool {
    crate::wire::count_values(line.as_bytes()) <= MAX_RECORD_VALUES
}

fn stream(
    mut lines: impl BufRead,
    options: &Arc<Options>,
    each: &mut dyn FnMut(Document),
) -> Result<Warnings, ReadError> {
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
        match document(&line, options) {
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

fn document(line: &[u8], options: &Arc<Options>) -> Result<Option<Document>, &'static str> {
    let line = decode(line).map_err(|_| "not text")?;
    if trim(&line).is_empty() {
        return Ok(None);
    }
    if !is_small(&line) {
        return Err("too many values");
    }
    let mut record = parse(trim(&line)).ok_or("not JSON")?;
    let id = id(&record).ok_or("no usable `_id`")?;
    let mut builder = DocumentBuilder::new(&id, options, 2 * MAX_LINE_BYTES);
    for key in ["title", "url"] {
        if record[key] != "" {
            builder.field(key, &record[key]);
        }
    }
    record["metadata"].as_object().into_iter().flatten().for_each(|(key, value)| builder.field(key, value));
    builder.title(&id);
    let mut texts = ["text", "title"].into_iter().filter_map(|key| record[key].as_str()).map(str::trim);
    builder.verbatim(Kind::Paragraph, texts.find(|text| !text.is_empty()).unwrap_or_default());
    if let Some(others) = record.as_object_mut() {
        others.retain(|key, _| !matches!(key.as_str(), "_id" | "title" | "text" | "url" | "metadata"));
        others.iter().for_each(|(key, value)| builder.field(key, value));
        others.retain(|key, _| !is_readers_key(key));
        json::records(&record, &mut builder);
    }
    builder.finish().map(|parsed| Some(parsed.document)).map_err(|_| "no text")
}

fn parse(line: &str) -> Option<Value> {
    serde_json::from_str(line).or_else(|_| serde_json::from_str(&json::without_nan(line))).ok()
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
