//! Puts streamed pieces of JSON back together.

use serde_json::{Value, json};

use super::Object;

/// Fields whose repeats name the same thing again instead of continuing it.
const LABELS: [&str; 6] = ["id", "type", "role", "name", "format", "finish_reason"];
/// How many items of a list may be streamed side by side. It keeps the work linear.
const MAX_OPEN_ITEMS: usize = 128;

pub(crate) fn merge_fields(total: &mut Object, piece: Object) {
    for (name, value) in piece {
        let is_label = LABELS.contains(&name.as_str());
        let slot = total.entry(name).or_insert(Value::Null);
        if !is_label || slot.is_null() || slot == "" {
            merge(slot, value);
        }
    }
}

/// Continues strings, extends lists, and joins the pieces of one list item.
pub(super) fn merge(total: &mut Value, piece: Value) {
    match (total, piece) {
        (_, Value::Null) => {}
        (Value::String(total), Value::String(piece)) => total.push_str(&piece),
        (Value::Object(total), Value::Object(piece)) => merge_fields(total, piece),
        (Value::Array(total), Value::Array(pieces)) => {
            for piece in pieces {
                match begun(total, &piece) {
                    Some(item) => merge(item, piece),
                    None => total.push(piece),
                }
            }
        }
        // Text that follows or precedes content parts becomes a part itself.
        (Value::Array(parts), Value::String(text)) => match parts.last_mut().and_then(|last| last.get_mut("text")) {
            Some(Value::String(so_far)) => so_far.push_str(&text),
            _ => parts.push(json!({"type": "text", "text": text})),
        },
        (total @ Value::String(_), Value::Array(mut parts)) => {
            parts.insert(0, json!({"type": "text", "text": total.take()}));
            *total = parts.into();
        }
        (total, piece) => *total = piece,
    }
}

/// The item that `piece` continues: one of the same `index` and `type`, or else a thought that is not yet signed.
fn begun<'a>(items: &'a mut [Value], piece: &Value) -> Option<&'a mut Value> {
    let is_alike = |item: &Value| item["type"].is_null() || piece["type"].is_null() || item["type"] == piece["type"];
    if piece["index"].is_u64() {
        return items
            .iter_mut()
            .rev()
            .take(MAX_OPEN_ITEMS)
            .find(|item| item["index"] == piece["index"] && is_alike(item));
    }
    let is_unsigned = |item: &Value| item["signature"].as_str().is_none_or(str::is_empty);
    items.last_mut().filter(|last| last["type"] == "thinking" && piece["type"] == "thinking" && is_unsigned(last))
}
