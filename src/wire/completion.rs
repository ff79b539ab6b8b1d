//! Folds the chunks of a turn into one blocking `chat.completion`.

use serde_json::{Value, json};

use super::{Object, Output, StreamWriter, UsageWish};

#[derive(Debug)]
pub(crate) struct CompletionWriter {
    chunks: StreamWriter,
    envelope: Object,
    choices: Vec<Object>,
}

/// Fields whose repeats name the same thing again instead of continuing it.
const LABELS: [&str; 6] = ["id", "type", "role", "name", "format", "finish_reason"];

impl CompletionWriter {
    pub(crate) fn new(turn_id: &str, model: &str) -> Self {
        Self {
            chunks: StreamWriter::new(turn_id, model, UsageWish::Asked),
            envelope: Object::new(),
            choices: Vec::new(),
        }
    }

    pub(crate) fn write(&mut self, output: Output) {
        if matches!(output, Output::Progress(_)) {
            return;
        }
        self.chunks.chunks(output, |mut chunk| {
            if let Some(Value::Array(choices)) = chunk.shift_remove("choices") {
                choices.into_iter().for_each(|choice| add_choice(&mut self.choices, choice));
            }
            self.envelope.extend(chunk);
        });
    }

    pub(crate) fn finish(mut self) -> Object {
        for choice in &mut self.choices {
            let mut message = choice.shift_remove("delta").unwrap_or_default();
            if let Some(Value::Array(calls)) = message.get_mut("tool_calls") {
                calls.iter_mut().filter_map(Value::as_object_mut).for_each(|call| drop(call.shift_remove("index")));
            }
            // Dify needs the key even beside a tool call.
            if message.get("content").is_none() {
                let other_answer = ["tool_calls", "function_call", "refusal", "audio"].map(|name| &message[name]);
                message["content"] =
                    if other_answer.iter().all(|field| field.is_null()) { json!("") } else { json!(null) };
            }
            choice.insert("message".into(), message);
        }
        self.envelope.shift_remove("obfuscation");
        self.envelope.insert("object".into(), "chat.completion".into());
        self.envelope.insert("choices".into(), self.choices.into());
        self.envelope
    }
}

fn add_choice(choices: &mut Vec<Object>, choice: Value) {
    let Value::Object(choice) = choice else { return };
    let index = choice.get("index").and_then(Value::as_u64).unwrap_or(0) as usize;
    if choices.len() <= index {
        choices.resize_with(index + 1, Object::new);
    }
    for (name, value) in choice {
        let continues = matches!(name.as_str(), "delta" | "logprobs") || value.is_array();
        let slot = choices[index].entry(name).or_insert(Value::Null);
        if continues { merge(slot, value) } else { *slot = value }
    }
}

/// Continues strings, extends lists, and joins list items that share an `index`.
fn merge(total: &mut Value, piece: Value) {
    match (total, piece) {
        (_, Value::Null) => {}
        (Value::String(total), Value::String(piece)) => total.push_str(&piece),
        (Value::Object(total), Value::Object(piece)) => {
            for (name, value) in piece {
                let is_label = LABELS.contains(&name.as_str());
                let slot = total.entry(name).or_insert(Value::Null);
                if !is_label || slot.is_null() || slot == "" {
                    merge(slot, value);
                }
            }
        }
        (Value::Array(total), Value::Array(pieces)) => {
            for piece in pieces {
                let index = piece.get("index").filter(|index| index.is_u64());
                match index.and_then(|index| total.iter_mut().rfind(|item| item.get("index") == Some(index))) {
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
