//! Tells apart the tool calls of a streamed answer.

use serde_json::Value;

/// Gives each tool call its own `index`, which some upstreams leave out or repeat.
#[derive(Debug, Default)]
pub(crate) struct ToolCalls {
    /// The upstream's index and the id of each call so far.
    seen: Vec<(Option<u64>, String)>,
}

impl ToolCalls {
    const MAX: usize = 1024;

    pub(crate) fn number(&mut self, call: &mut Value) {
        let Some(call) = call.as_object_mut() else { return };
        let given = call.get("index").and_then(Value::as_u64);
        let id = call.get("id").and_then(Value::as_str).unwrap_or_default();
        // Some upstreams mint an id for every piece of one call; only its first piece names the function.
        let named = call.get("function").and_then(|function| function["name"].as_str()).is_some_and(|n| !n.is_empty());
        let same_call = |(index, known): &(Option<u64>, String)| {
            (given.is_none() || *index == given) && (id.is_empty() || known == id || (given.is_some() && !named))
        };
        let index = self.seen.iter().rposition(same_call).unwrap_or(self.seen.len());
        if index == self.seen.len() && index < Self::MAX {
            self.seen.push((given, id.into()));
        }
        call.insert("index".into(), index.into());
    }
}
