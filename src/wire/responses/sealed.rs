//! What a thinking model needs back with its tool calls, and the Responses API has no field for.
//!
//! It travels in a reasoning item's `encrypted_content`, which clients return unread. It is JSON, and not encrypted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::wire::{Extras, Object, is_reasoning, merge_fields, message};

const PREFIX: &str = "ragsplice:";
/// The fields of a call that a `function_call` item has.
const CALL_FIELDS: [&str; 4] = ["index", "id", "type", "function"];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Sealed {
    reasoning: Object,
    /// The other fields of each call, such as Gemini's signature, by its id.
    calls: BTreeMap<String, Object>,
}

impl Sealed {
    pub(super) fn add_reasoning(&mut self, extras: &Extras) {
        extras.add_reasoning_to(&mut self.reasoning);
    }

    pub(super) fn add_call(&mut self, id: &str, call: &Value) {
        let mut fields = call.as_object().cloned().unwrap_or_default();
        fields.retain(|name, value| !CALL_FIELDS.contains(&name.as_str()) && !value.is_null());
        if !fields.is_empty() {
            merge_fields(self.calls.entry(id.into()).or_default(), fields);
        }
    }

    /// What has been added since the last time, if anything has.
    pub(super) fn seal(&mut self) -> Option<String> {
        let sealed = std::mem::take(self);
        (!sealed.reasoning.is_empty() || !sealed.calls.is_empty()).then(|| format!("{PREFIX}{}", json!(sealed)))
    }

    /// Takes in a reasoning item. One from another server is of no use to a chat model.
    pub(super) fn add_item(&mut self, item: &Value) {
        let text = item["encrypted_content"].as_str().and_then(|text| text.strip_prefix(PREFIX));
        if let Some(Self { reasoning, calls }) = text.and_then(|text| serde_json::from_str(text).ok()) {
            merge_fields(&mut self.reasoning, reasoning.into_iter().filter(|(name, _)| is_reasoning(name)).collect());
            calls.into_iter().for_each(|(id, fields)| self.add_call(&id, &fields.into()));
        }
    }

    /// Puts it all back on the message that made the calls.
    pub(super) fn restore(&mut self, calling: &mut Value) {
        let Self { reasoning, mut calls } = std::mem::take(self);
        for call in calling["tool_calls"].as_array_mut().into_iter().flatten() {
            let fields = call["id"].as_str().and_then(|id| calls.remove(id));
            fields.into_iter().flatten().for_each(|(name, value)| call[name] = value);
        }
        message::add_reasoning(calling, reasoning);
    }
}
