//! JSON. An object's keys become headings until a value is small enough to be one row of `key: value` pairs.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Deserializer, Value};

use super::ReadError;
use super::block::Kind;
use super::builder::{DocumentBuilder, MAX_HEADING_BYTES};
use super::split::MAX_PASSAGE_BYTES;
use crate::index::is_readers_key;
use crate::text::clip;

const MAX_HEADING_LEVEL: u8 = 4;

pub(super) fn read(text: &str, builder: &mut DocumentBuilder) -> Result<(), ReadError> {
    // Several values in a row are JSONL under another name.
    let values: Result<Vec<Value>, _> = Deserializer::from_str(&without_nan(text)).into_iter().collect();
    let mut values = values.map_err(|error| ReadError::broken("JSON", error))?;
    if let [Value::Object(fields)] = values.as_mut_slice() {
        let own =
            fields.iter().filter(|(key, _)| matches!(key.as_str(), "title" | "url" | "uri") || is_readers_key(key));
        own.for_each(|(key, value)| builder.field(key, value));
        // Who may read a document is no part of what it says.
        fields.retain(|key, _| !is_readers_key(key));
        outline(&values[0], 1, builder);
    } else {
        values.iter().for_each(|value| records(value, builder));
    }
    builder.title_from_name();
    Ok(())
}

/// Python writes `NaN` and `Infinity` for numbers that JSON does not have. They are taken as no value.
pub(super) fn without_nan(text: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(r#"("(?:[^"\\]|\\.)*")|NaN|-?Infinity"#).ok());
    let Some(token) = TOKEN.as_ref().filter(|_| text.contains("NaN") || text.contains("Infinity")) else {
        return text.into();
    };
    token.replace_all(text, |found: &Captures| found.get(1).map_or("null", |string| string.as_str()).to_owned())
}

/// Writes `value` as one row, or each of its elements if it is an array.
pub(super) fn records(value: &Value, builder: &mut DocumentBuilder) {
    for record in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
        if record.as_object().is_some_and(|fields| fields.keys().any(|key| is_readers_key(key))) {
            builder.hide("is set on a row, but a file's rows are one document");
        }
        builder.block(Kind::Row, &row("", record));
    }
}

fn outline(value: &Value, level: u8, builder: &mut DocumentBuilder) {
    let Some(fields) = value.as_object().filter(|_| level <= MAX_HEADING_LEVEL) else { return records(value, builder) };
    // Small values go first, so that none of them lands under a sibling's heading.
    let mut large = Vec::new();
    for (key, value) in fields {
        let text = row(key, value);
        let is_table = value.as_array().is_some_and(|items| items.iter().any(Value::is_object));
        if is_table || (text.len() > MAX_PASSAGE_BYTES && !value.is_string()) {
            large.push((key, value));
        } else {
            builder.block(Kind::Row, &text);
        }
    }
    for (key, value) in large {
        builder.block(Kind::Heading(level), key);
        outline(value, level + 1, builder);
    }
}

/// Recurses no deeper than the parser's limit of 128 levels.
fn row(path: &str, value: &Value) -> String {
    let join = |parts: &mut dyn Iterator<Item = String>, separator| {
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(separator)
    };
    let nested = |key: &str| if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => text.trim().to_owned(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::Array(items) if !items.iter().any(|item| item.is_object() || item.is_array()) => {
            join(&mut items.iter().map(|item| row("", item)), ", ")
        }
        Value::Array(items) => return join(&mut items.iter().map(|item| row(path, item)), "; "),
        Value::Object(fields) => {
            let mut parts = fields.iter().map(|(key, value)| row(clip(&nested(key), MAX_HEADING_BYTES), value));
            return join(&mut parts, "; ");
        }
    };
    if path.is_empty() || text.is_empty() { text } else { format!("{path}: {text}") }
}
