//! Encodes a turn as a response and its events. However many legs it took, its text is one message.

use serde_json::{Value, json};

use super::{
    ResponsesRequest,
    items::{Events, Item, Kind},
    sealed::Sealed,
};
use crate::wire::{ApiError, Extras, Output, Summary, ToolCalls};
use crate::{
    clock::unix_now,
    report::{Progress, Source},
};

/// The cap on output items, far above any real number of tool calls.
const MAX_ITEMS: usize = 2048;

pub(crate) struct ResponsesEncoder {
    sequence: u64,
    response: Response,
}

struct Response {
    turn: String,
    /// Everything but `output`.
    fields: Value,
    wants_results: bool,
    items: Vec<Item>,
    calls: ToolCalls,
    sealed: Sealed,
}

impl ResponsesEncoder {
    pub(crate) fn new(turn: &str, request: &ResponsesRequest) -> Self {
        let mut fields = json!({
            "id": format!("resp_{turn}"), "object": "response", "status": "in_progress",
            "created_at": unix_now(),
            "error": null, "incomplete_details": null, "usage": null,
        });
        request.echo.iter().for_each(|(name, value)| fields[name] = value.clone());
        let (items, calls, sealed) = Default::default();
        Self {
            sequence: 0,
            response: Response {
                turn: turn.into(),
                fields,
                wants_results: request.wants_results,
                items,
                calls,
                sealed,
            },
        }
    }

    /// Takes in one step, and appends its events if there is somewhere to put them.
    pub(crate) fn write(&mut self, step: Result<Output, ApiError>, out: Option<&mut Vec<u8>>) {
        let (response, is_first) = (&mut self.response, self.sequence == 0);
        let events = &mut Events { out, sequence: &mut self.sequence };
        if is_first && events.out.is_some() {
            ["response.created", "response.in_progress"].into_iter().for_each(|kind| response.announce(kind, events));
        }
        match step {
            Ok(Output::Delta { text, extras, .. }) => response.add(&text, extras, events),
            Ok(Output::Progress(Progress::Searched { retrieval, sources, .. })) => {
                response.searched(&retrieval.query, &sources, events)
            }
            Ok(Output::Finished(summary)) => response.finish(*summary, events),
            Ok(_) => {}
            Err(error) => response.fail(&error, events),
        }
    }

    pub(crate) fn finish(self) -> Value {
        self.response.to_json()
    }
}

impl Response {
    fn add(&mut self, text: &str, extras: Extras, events: &mut Events) {
        self.sealed.add_reasoning(&extras);
        let mut delta = extras.delta;
        let field = |name: &str| delta.get(name).and_then(Value::as_str).filter(|text| !text.is_empty());
        let pieces = [
            (Kind::Reasoning, field("reasoning_content").or(field("reasoning"))),
            (Kind::Text, Some(text).filter(|text| !text.is_empty())),
            (Kind::Refusal, field("refusal")),
        ];
        for (kind, piece) in pieces {
            if let Some(piece) = piece
                && let Some(item) = self.item(kind, || json!({}), events)
            {
                item.append(piece, events);
            }
        }
        for call in delta.get_mut("tool_calls").and_then(Value::as_array_mut).into_iter().flatten() {
            self.calls.number(call);
            let (index, function) = (call["index"].as_u64().unwrap_or(0), &call["function"]);
            let begun = self.items.iter().find(|item| item.kind == Kind::Call(index));
            let id = begun.map_or(&call["id"], |item| item.field("call_id")).as_str().filter(|id| !id.is_empty());
            let (id, is_new) =
                (id.map_or_else(|| format!("call_{}{index:x}", self.turn), String::from), begun.is_none());
            self.sealed.add_call(&id, call);
            if is_new {
                self.seal(events);
            }
            let fields = || json!({"call_id": id, "name": function["name"].as_str().unwrap_or_default()});
            if let Some(item) = self.item(Kind::Call(index), fields, events) {
                function["name"].as_str().into_iter().for_each(|name| item.name(name));
                item.append(function["arguments"].as_str().unwrap_or_default(), events);
            }
        }
    }

    /// Only an answer that calls a tool is sent back to the model with its reasoning.
    fn seal(&mut self, events: &mut Events) {
        if let Some(content) = self.sealed.seal()
            && let Some(item) = self.item(Kind::Reasoning, || json!({}), events)
        {
            item.seal(content);
        }
    }

    fn searched(&mut self, query: &str, sources: &[Source], events: &mut Events) {
        let result = |source: &Source| {
            let (file_id, filename) = source.file();
            json!({"file_id": file_id, "filename": filename, "score": source.score, "text": source.text, "attributes": {}})
        };
        let results = self.wants_results.then(|| sources.iter().map(result).collect::<Vec<_>>());
        if let Some(item) = self.item(Kind::Search, || json!({"queries": [query], "results": results}), events) {
            item.close("completed", events);
        }
    }

    /// The open item of this kind, or else a new one. Whatever follows reasoning ends it.
    fn item(&mut self, kind: Kind, fields: impl FnOnce() -> Value, events: &mut Events) -> Option<&mut Item> {
        let thinking =
            self.items.last_mut().filter(|last| last.is_open && last.kind == Kind::Reasoning && kind != last.kind);
        thinking.into_iter().for_each(|item| item.close("completed", events));
        let index = self.items.iter().rposition(|item| item.is_open && item.kind == kind).unwrap_or(self.items.len());
        if index == self.items.len() && index < MAX_ITEMS {
            self.items.push(Item::open(kind, index, &self.turn, fields(), events));
        }
        self.items.get_mut(index)
    }

    fn finish(&mut self, Summary { endings, usage, report }: Summary, events: &mut Events) {
        let ending = endings.into_iter().next().unwrap_or_default();
        if let Some(message) = self.items.iter_mut().find(|item| item.kind == Kind::Text) {
            for (citation, span) in
                ending.cited.iter().filter_map(|(n, span)| Some((report.citations.get(n - 1)?, span)))
            {
                let (file_id, filename) = citation.source.file();
                let annotation =
                    json!({"type": "file_citation", "file_id": file_id, "filename": filename, "index": span.end});
                message.annotate(annotation, events);
            }
        }
        // Some upstreams sign a call only after it.
        if self.items.iter().any(|item| matches!(item.kind, Kind::Call(_))) {
            self.seal(events);
        }
        let cut_short_by = match ending.reason.as_str() {
            "length" => Some("max_output_tokens"),
            "content_filter" => Some("content_filter"),
            _ => None,
        };
        let status = if cut_short_by.is_some() { "incomplete" } else { "completed" };
        self.items.iter_mut().filter(|item| item.is_open).for_each(|item| item.close(status, events));

        let chat = usage.to_json();
        let count = |pointer: &str| chat.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
        self.fields["usage"] = json!({
            "input_tokens": count("/prompt_tokens"), "output_tokens": count("/completion_tokens"),
            "total_tokens": count("/total_tokens"),
            "input_tokens_details": {
                "cached_tokens": count("/prompt_tokens_details/cached_tokens"),
                "cache_write_tokens": count("/prompt_tokens_details/cache_write_tokens"),
            },
            "output_tokens_details": {"reasoning_tokens": count("/completion_tokens_details/reasoning_tokens")},
        });
        self.fields["incomplete_details"] = json!(cut_short_by.map(|reason| json!({"reason": reason})));
        (self.fields["status"], self.fields["ragsplice"]) = (status.into(), json!(report));
        self.announce(&format!("response.{status}"), events);
    }

    /// Sends both failure events, since some clients look only for one and some only for the other.
    fn fail(&mut self, error: &ApiError, events: &mut Events) {
        let mut event = error.to_json();
        ["code", "message", "param"].into_iter().for_each(|name| event[name] = event["error"][name].clone());
        events.send("error", event);
        let code = if error.status.as_u16() == 429 { "rate_limit_exceeded" } else { "server_error" };
        (self.fields["status"], self.fields["error"]) =
            ("failed".into(), json!({"code": code, "message": error.message}));
        self.announce("response.failed", events);
    }

    fn announce(&self, kind: &str, events: &mut Events) {
        events.send(kind, json!({"response": self.to_json()}));
    }

    fn to_json(&self) -> Value {
        let mut response = self.fields.clone();
        response["output"] = self.items.iter().map(Item::to_json).collect();
        response
    }
}
