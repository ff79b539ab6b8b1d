//! The reasoning fields of a turn's legs: what the client gets, and what the model gets back.

use serde_json::Value;

use crate::wire::{Extras, Object, is_reasoning};

#[derive(Debug, Default)]
pub(super) struct Reasoning {
    /// Whether a leg may end in a tool call. Only then is reasoning ever wanted again.
    has_tools: bool,
    /// The current leg's, joined up.
    leg: Object,
    /// The number of blocks that the client has of earlier legs, and in all.
    earlier_blocks: u64,
    blocks: u64,
    has_called: bool,
}

impl Reasoning {
    pub(super) fn new(has_tools: bool) -> Self {
        Self { has_tools, ..Self::default() }
    }

    /// Clients show reasoning before the text, so that of a leg in `mid_answer` is left out. If that leg calls the
    /// client's tool, its reasoning goes out with the call, since the provider will want the two back together.
    pub(super) fn relay(&mut self, extras: &mut Extras, mid_answer: bool) {
        if extras.delta.is_empty() {
            return;
        }
        if self.has_tools {
            extras.add_reasoning_to(&mut self.leg);
        }
        if mid_answer && !self.has_called {
            extras.delta.retain(|name, _| !is_reasoning(name));
            self.has_called = extras.calls_tool();
            if self.has_called {
                extras.delta.extend(self.leg.clone());
            }
        }
        // Each leg counts its blocks from 0, and a client would join two signed blocks into one that is invalid.
        let lists =
            extras.delta.iter_mut().filter(|(name, _)| is_reasoning(name)).filter_map(|(_, it)| it.as_array_mut());
        for index in lists.flatten().filter_map(|block| block.get_mut("index")) {
            if let Some(shifted) = index.as_u64().map(|own| own.saturating_add(self.earlier_blocks)) {
                (*index, self.blocks) = (Value::from(shifted), self.blocks.max(shifted.saturating_add(1)));
            }
        }
    }

    /// Gives the reasoning of the leg that has ended.
    pub(super) fn end_leg(&mut self) -> Object {
        (self.earlier_blocks, self.has_called) = (self.blocks, false);
        std::mem::take(&mut self.leg)
    }
}
