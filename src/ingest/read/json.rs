//! JSON. An object's keys become headings until a value is small enough to be one row of `key: value` pairs.

use serde_json::{Deserializer, Value};

use super::ReadError;
use super::draft::{Draft, Kind, MAX_HEADING_BYTES};
use super::split::{MAX_PASSAGE_BYTES, shorten};

const MAX_HEADING_LEVEL: u8 = 4;

pub(super) fn read(text: &str, draft: &mut Draft) -> Result<(), ReadError> {
    // Several values in a row are JSONL under another name.
    let values: Result<Vec<Value>, _> = Deserializer::from_str(text).into_iter().collect();
    let values = values.map_err(|error| ReadError::broken("JSON", error))?;
    if let [root @ Value::Object(fields)] = values.as_slice() {
        let own = fields.iter().filter(|(key, _)| matches!(key.as_str(), "title" | "url" | "uri"));
        own.for_each(|(key, value)| draft.field(key, value));
        outline(root, 1, draft);
    } else {
        values.iter().for_each(|value| records(value, draft));
    }
    draft.title_from_name();
    Ok(())
}

/// Writes `value` as one row, or each of its elements if it is an array.
pub(super) fn records(value: &Value, draft: &mut Draft) {
    for record in value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice) {
        draft.block(Kind::Row, &row("", record));
    }
}

fn outline(value: &Value, level: u8, draft: &mut Draft) {
    let Some(fields) = value.as_object().filter(|_| level <= MAX_HEADING_LEVEL) else { return records(value, draft) };
    // Small values go first, so that none of them lands under a sibling's heading.
    let mut large = Vec::new();
    for (key, value) in fields {
        let text = row(key, value);
        let is_table = value.as_array().is_some_and(|items| items.iter().any(Value::is_object));
        if is_table || (text.len() > MAX_PASSAGE_BYTES && !value.is_string()) {
            large.push((key, value));
        } else {
            draft.block(Kind::Row, &text);
        }
    }
    for (key, value) in large {
        draft.block(Kind::Heading(level), key);
        outline(value, level + 1, draft);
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
            let mut parts = fields.iter().map(|(key, value)| row(shorten(&nested(key), MAX_HEADING_BYTES), value));
            return join(&mut parts, "; ");
        }
    };
    if path.is_empty() || text.is_empty() { text } else { format!("{path}: {text}") }
}
