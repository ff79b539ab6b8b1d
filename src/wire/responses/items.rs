//! The items of a response's `output`, and the events that announce, fill and close each.

use serde_json::{Value, json};

use crate::wire::sse;

/// Writes numbered events. With no buffer, as for a blocking response, it only lets the items be built.
pub(super) struct Events<'a> {
    pub out: Option<&'a mut Vec<u8>>,
    pub sequence: &'a mut u64,
}

impl Events<'_> {
    pub(super) fn send(&mut self, kind: &str, mut fields: Value) {
        let Some(out) = &mut self.out else { return };
        (fields["type"], fields["sequence_number"]) = (kind.into(), (*self.sequence).into());
        *self.sequence += 1;
        out.extend_from_slice(format!("event: {kind}\n").as_bytes());
        sse::write_event(out, &fields);
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Text,
    Refusal,
    Reasoning,
    /// With the index of the chat tool call.
    Call(u64),
    Search,
}

pub(super) struct Item {
    pub kind: Kind,
    pub is_open: bool,
    index: usize,
    id: String,
    /// The text, refusal, reasoning or arguments so far.
    text: String,
    annotations: Vec<Value>,
    /// The item's fixed fields.
    fields: Value,
}

impl Item {
    pub(super) fn open(kind: Kind, index: usize, turn: &str, fields: Value, events: &mut Events) -> Self {
        let prefix = match kind {
            Kind::Text | Kind::Refusal => "msg",
            Kind::Reasoning => "rs",
            Kind::Call(_) => "fc",
            Kind::Search => "fs",
        };
        let id = format!("{prefix}_{turn}{index:x}");
        let item = Self { kind, is_open: true, index, id, text: String::new(), annotations: Vec::new(), fields };
        events.send(
            "response.output_item.added",
            json!({"output_index": index, "item": item.with_parts("in_progress", [])}),
        );
        match kind {
            Kind::Text | Kind::Refusal => item.send(events, "content_part.added", json!({"part": item.part()})),
            Kind::Reasoning => item.send(events, "reasoning_summary_part.added", json!({"part": item.part()})),
            Kind::Search => ["in_progress", "searching", "completed"]
                .into_iter()
                .for_each(|stage| item.send(events, &format!("file_search_call.{stage}"), json!({}))),
            Kind::Call(_) => {}
        }
        item
    }

    pub(super) fn append(&mut self, delta: &str, events: &mut Events) {
        if !delta.is_empty() {
            self.text.push_str(delta);
            self.send_text(events, "delta", "delta", delta);
        }
    }

    /// Some upstreams name the function only in a later piece of its call.
    pub(super) fn name(&mut self, name: &str) {
        if self.fields["name"] == "" {
            self.fields["name"] = name.into();
        }
    }

    pub(super) fn field(&self, name: &str) -> &Value {
        &self.fields[name]
    }

    pub(super) fn seal(&mut self, content: String) {
        self.fields["encrypted_content"] = content.into();
    }

    pub(super) fn annotate(&mut self, annotation: Value, events: &mut Events) {
        let fields = json!({"annotation_index": self.annotations.len(), "annotation": annotation});
        self.send(events, "output_text.annotation.added", fields);
        self.annotations.push(annotation);
    }

    pub(super) fn close(&mut self, status: &str, events: &mut Events) {
        match self.kind {
            Kind::Text | Kind::Refusal => {
                self.send_text(events, "done", if self.kind == Kind::Text { "text" } else { "refusal" }, &self.text);
                self.send(events, "content_part.done", json!({"part": self.part()}));
            }
            Kind::Reasoning => {
                self.send_text(events, "done", "text", &self.text);
                self.send(events, "reasoning_summary_part.done", json!({"part": self.part()}));
            }
            Kind::Call(_) => {
                // The SDKs parse the arguments, even of a function that takes none.
                self.append(if self.text.is_empty() { "{}" } else { "" }, events);
                self.send_text(events, "done", "arguments", &self.text);
            }
            Kind::Search => {}
        }
        (self.is_open, self.fields["status"]) = (false, status.into());
        events.send("response.output_item.done", json!({"output_index": self.index, "item": self.to_json()}));
    }

    /// An item that was never closed is incomplete.
    pub(super) fn to_json(&self) -> Value {
        self.with_parts(self.fields["status"].as_str().unwrap_or("incomplete"), [self.part()])
    }

    fn with_parts<const N: usize>(&self, status: &str, parts: [Value; N]) -> Value {
        let mut item = match self.kind {
            Kind::Text | Kind::Refusal => json!({"type": "message", "role": "assistant", "content": parts.to_vec()}),
            Kind::Reasoning => json!({"type": "reasoning", "summary": parts.to_vec()}),
            Kind::Call(_) => json!({"type": "function_call", "arguments": self.text}),
            Kind::Search => json!({"type": "file_search_call"}),
        };
        self.fields.as_object().into_iter().flatten().for_each(|(name, value)| item[name] = value.clone());
        (item["id"], item["status"]) = (self.id.as_str().into(), status.into());
        item
    }

    fn part(&self) -> Value {
        match self.kind {
            Kind::Text => {
                json!({"type": "output_text", "text": self.text, "annotations": self.annotations, "logprobs": []})
            }
            Kind::Refusal => json!({"type": "refusal", "refusal": self.text}),
            Kind::Reasoning => json!({"type": "summary_text", "text": self.text}),
            Kind::Call(_) | Kind::Search => Value::Null,
        }
    }

    fn send_text(&self, events: &mut Events, stage: &str, field: &str, text: &str) {
        let (stream, mut fields) = match self.kind {
            Kind::Text => ("output_text", json!({"logprobs": []})),
            Kind::Refusal => ("refusal", json!({})),
            Kind::Reasoning => ("reasoning_summary_text", json!({})),
            Kind::Call(_) | Kind::Search => ("function_call_arguments", json!({"name": self.fields["name"]})),
        };
        fields[field] = text.into();
        self.send(events, &format!("{stream}.{stage}"), fields);
    }

    fn send(&self, events: &mut Events, event: &str, mut fields: Value) {
        (fields["item_id"], fields["output_index"]) = (self.id.as_str().into(), self.index.into());
        match self.kind {
            Kind::Text | Kind::Refusal => fields["content_index"] = 0.into(),
            Kind::Reasoning => fields["summary_index"] = 0.into(),
            Kind::Call(_) | Kind::Search => {}
        }
        events.send(&format!("response.{event}"), fields);
    }
}
