//! Takes the model's calls of the proxy's functions out of a leg, and keeps track of them until they are answered.

use std::collections::{BTreeMap, VecDeque};

use serde_json::{Value, json};

use crate::{
    prompt::{AnsweredCall, Function, Tools},
    report::Coverage,
    text::{clip, single_line},
    wire::{Extras, Object, ToolCalls, merge_fields},
};

/// Further calls of one leg are refused.
const MAX_CALLS: usize = 8;
const MAX_ARGUMENT_BYTES: usize = 1000;
/// Where Gemini signs the first call of a message.
const SIGNATURE: &str = "extra_content";

/// The calls of one leg.
#[derive(Debug, Default)]
pub(super) struct Calls {
    numbers: ToolCalls,
    /// By their index in the leg.
    seen: BTreeMap<u64, Call>,
    /// The proxy's, once the leg has ended.
    waiting: VecDeque<(Function, Object)>,
    answered: Vec<AnsweredCall>,
}

#[derive(Debug)]
enum Call {
    /// Its function has not been named yet.
    Unnamed(Object),
    Ours(Function, Object),
    Theirs,
}

impl Calls {
    /// Leaves only the client's calls in `extras`. True if the first of the proxy's has begun.
    pub(super) fn sort(&mut self, extras: &mut Extras, tools: &Tools) -> bool {
        let Some(Value::Array(pieces)) = extras.delta.shift_remove("tool_calls") else { return false };
        let had_ours = self.has_ours();
        let theirs: Vec<_> = pieces.into_iter().filter_map(|piece| self.sort_piece(piece, tools)).collect();
        if theirs.is_empty() {
            extras.choice.shift_remove("logprobs");
        } else {
            extras.delta.insert("tool_calls".into(), theirs.into());
        }
        !had_ours && self.has_ours()
    }

    pub(super) fn has_ours(&self) -> bool {
        self.seen.values().any(|call| matches!(call, Call::Ours(..)))
    }

    /// The leg has ended, so the calls are complete.
    pub(super) fn close(&mut self) {
        for call in std::mem::take(&mut self.seen).into_values() {
            if let Call::Ours(function, fields) = call {
                self.waiting.push_back((function, fields));
            }
        }
    }

    /// The next call to carry out, with its argument. It stays the next until it has been answered.
    pub(super) fn next(&mut self) -> Option<(Function, String)> {
        loop {
            let (function, fields) = self.waiting.front()?;
            let argument = arguments(fields)[function.parameter()].as_str().map(single_line).unwrap_or_default();
            if !argument.is_empty() && self.answered.len() < MAX_CALLS {
                return Some((*function, clip(&argument, MAX_ARGUMENT_BYTES).into()));
            }
            self.answer(None, Coverage::Matches);
        }
    }

    pub(super) fn answer(&mut self, passages: Option<Vec<usize>>, coverage: Coverage) {
        let Some((_, mut fields)) = self.waiting.pop_front() else { return };
        fields.shift_remove("index");
        fields.retain(|_, value| !value.is_null());
        let arguments = arguments(&fields).to_string();
        let mut call = Value::from(fields);
        // Servers refuse a call that has no id, or whose arguments are not JSON. Mistral wants nine letters or digits.
        if call["id"].as_str().is_none_or(str::is_empty) {
            call["id"] = format!("call{:05}", self.answered.len()).into();
        }
        call["type"] = "function".into();
        call["function"] = json!({"name": call["function"]["name"], "arguments": arguments});
        self.answered.push(AnsweredCall { call, passages, coverage });
    }

    pub(super) fn into_answered(self) -> Vec<AnsweredCall> {
        self.answered
    }

    /// Gives the piece back if it is the client's.
    fn sort_piece(&mut self, mut piece: Value, tools: &Tools) -> Option<Value> {
        self.numbers.number(&mut piece);
        let index = piece["index"].as_u64()?;
        let Value::Object(piece) = piece else { return None };
        let mut fields = match self.seen.entry(index).or_insert_with(|| Call::Unnamed(Object::new())) {
            Call::Theirs => return Some(piece.into()),
            Call::Ours(_, fields) => {
                merge_fields(fields, piece);
                return None;
            }
            Call::Unnamed(fields) => std::mem::take(fields),
        };
        merge_fields(&mut fields, piece);
        let name = fields.get("function").and_then(|function| function["name"].as_str()).unwrap_or_default();
        let is_function = fields.get("type").and_then(Value::as_str).is_none_or(|kind| kind == "function");
        let (call, theirs) = match tools.function(name) {
            Some(function) => (Call::Ours(function, fields), None),
            None if name.is_empty() && is_function => (Call::Unnamed(fields), None),
            None => (Call::Theirs, Some(self.signed(fields))),
        };
        self.seen.insert(index, call);
        theirs
    }

    /// The client's first call takes the signature of a hidden call before it, since it will come back as the first.
    fn signed(&self, mut fields: Object) -> Value {
        if let Some(Call::Ours(_, first)) = self.seen.values().next()
            && let Some(signature) = first.get(SIGNATURE)
            && !self.seen.values().any(|call| matches!(call, Call::Theirs))
        {
            fields.entry(SIGNATURE).or_insert_with(|| signature.clone());
        }
        fields.into()
    }
}

/// An empty object if they are malformed. Some servers give an object where the API has a string.
fn arguments(call: &Object) -> Value {
    let given = call.get("function").map_or(&Value::Null, |function| &function["arguments"]);
    let parsed = given.as_str().map_or_else(|| Some(given.clone()), |text| serde_json::from_str(text).ok());
    parsed.filter(Value::is_object).unwrap_or_else(|| json!({}))
}
