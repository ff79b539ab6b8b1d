//! Folds the chunks of a turn into one blocking `chat.completion`.

use serde_json::{Value, json};

use super::{Object, Output, StreamEncoder, UsageWish, merge::merge};

#[derive(Debug)]
pub(crate) struct CompletionEncoder {
    chunks: StreamEncoder,
    envelope: Object,
    choices: Vec<Object>,
}

impl CompletionEncoder {
    pub(crate) fn new(turn_id: &str, model: &str) -> Self {
        Self {
            chunks: StreamEncoder::new(turn_id, model, UsageWish::Asked),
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
