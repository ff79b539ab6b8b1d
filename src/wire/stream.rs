//! Writes a turn as chat completion chunks that the strictest clients accept.
//!
//! One id, `created` and model; the role once; annotations in one delta; nothing with a choice after the finish.

use serde_json::{Value, json};

use super::{ApiError, Ending, Extras, Object, Output, Summary, ToolCalls, UsageWish, sse};
use crate::{clock::unix_now, report::Report};

/// Builds the chunks of one answer.
#[derive(Debug)]
pub(crate) struct StreamEncoder {
    /// `id`, `object`, `created`, `model` and the upstream's latest other top-level fields.
    envelope: Object,
    identity_fixed: bool,
    /// Whether `envelope` has fields that no chunk has carried yet.
    envelope_unsent: bool,
    /// A text frame up to its text, kept while the envelope stays the same.
    text_frame: Vec<u8>,
    usage: UsageWish,
    choices: Vec<ChoiceState>,
}

#[derive(Debug, Default)]
struct ChoiceState {
    role_sent: bool,
    /// The upstream's own annotations, kept back because SDKs cannot merge two deltas of them.
    annotations: Vec<Value>,
    calls: ToolCalls,
}

const IDENTITY: [&str; 4] = ["id", "object", "created", "model"];
const MAX_ANNOTATIONS: usize = 1024;

impl StreamEncoder {
    pub(crate) fn new(turn_id: &str, model: &str, usage: UsageWish) -> Self {
        let created = unix_now();
        let values =
            [format!("chatcmpl-{turn_id}").into(), "chat.completion.chunk".into(), created.into(), model.into()];
        let envelope = IDENTITY.map(String::from).into_iter().zip(values).collect();
        Self {
            envelope,
            identity_fixed: false,
            envelope_unsent: false,
            text_frame: Vec::new(),
            usage,
            choices: Vec::new(),
        }
    }

    /// Appends the frames for one step of the turn.
    pub(crate) fn write(&mut self, step: Result<Output, ApiError>, out: &mut Vec<u8>) {
        match step {
            Ok(Output::Delta { choice: 0, text, logprobs, extras })
                if logprobs.is_empty()
                    && extras.delta.is_empty()
                    && extras.choice.is_empty()
                    && self.state(0).role_sent =>
            {
                self.write_text(&text, out);
            }
            Ok(output) => {
                let last = matches!(output, Output::Finished(_));
                self.chunks(output, |chunk| sse::write_event(out, &chunk));
                if last {
                    out.extend_from_slice(sse::DONE);
                }
            }
            // No `choices` key and no `[DONE]`: with either, some clients take the failure for a success.
            Err(error) => sse::write_event(out, &error.to_json()),
        }
    }

    pub(super) fn chunks(&mut self, output: Output, mut send: impl FnMut(Object)) {
        match output {
            Output::Accepted(_) => {}
            Output::Envelope(fields) => self.adopt(fields),
            Output::Delta { choice, text, logprobs, extras } => send(self.delta(choice, text, logprobs, extras)),
            Output::Progress(progress) => {
                let mut chunk = self.chunk(json!([]));
                chunk.insert("ragsplice".into(), json!({"progress": progress}));
                send(chunk);
            }
            Output::Finished(summary) => self.finish(*summary, send),
        }
    }

    /// The usual frame, without building a JSON tree for it.
    fn write_text(&mut self, text: &str, out: &mut Vec<u8>) {
        const AFTER_TEXT: &[u8] = b"},\"finish_reason\":null}]}\n\n";
        if self.text_frame.is_empty() {
            let mut frame = Vec::new();
            sse::write_event(
                &mut frame,
                &self.chunk(json!([{"index": 0, "delta": {"content": ""}, "finish_reason": null}])),
            );
            frame.truncate(frame.len() - AFTER_TEXT.len() - b"\"\"".len());
            self.text_frame = frame;
        }
        out.reserve(self.text_frame.len() + text.len() + AFTER_TEXT.len() + 8);
        out.extend_from_slice(&self.text_frame);
        // Writing to memory cannot fail.
        let _ = serde_json::to_writer(&mut *out, text);
        out.extend_from_slice(AFTER_TEXT);
    }

    fn adopt(&mut self, fields: Object) {
        self.text_frame.clear();
        if !self.envelope_unsent {
            self.envelope.retain(|name, _| IDENTITY.contains(&name.as_str()));
        }
        for (name, value) in fields {
            let usable = match name.as_str() {
                "id" | "model" => !self.identity_fixed && value.as_str().is_some_and(|text| !text.is_empty()),
                "created" => !self.identity_fixed && value.as_u64().is_some_and(|time| (1..1 << 32).contains(&time)),
                "object" | "ragsplice" | "error" => false,
                _ => {
                    self.envelope_unsent |= !value.is_null();
                    self.envelope.len() < 256
                }
            };
            if usable {
                self.envelope.insert(name, value);
            }
        }
    }

    fn delta(&mut self, index: usize, text: String, logprobs: Vec<Value>, extras: Extras) -> Object {
        let Extras { mut choice, mut delta } = extras;
        let state = self.state(index);
        if let Some(Value::Array(annotations)) = delta.shift_remove("annotations") {
            state.annotations.extend(annotations);
            state.annotations.truncate(MAX_ANNOTATIONS);
        }
        if let Some(Value::Array(calls)) = delta.get_mut("tool_calls") {
            calls.iter_mut().for_each(|call| state.calls.number(call));
        }
        match delta.get_mut("content") {
            _ if text.is_empty() => {}
            Some(Value::Array(parts)) => parts.push(json!({"type": "text", "text": text})),
            _ => drop(delta.shift_insert(0, "content".into(), text.into())),
        }
        if !logprobs.is_empty() {
            choice.insert("logprobs".into(), json!({"content": logprobs, "refusal": null}));
        }
        self.choice_chunk(index, delta, choice, None)
    }

    fn finish(&mut self, Summary { endings, usage, report }: Summary, mut send: impl FnMut(Object)) {
        for (index, ending) in endings.iter().enumerate() {
            let state = self.state(index);
            let mut annotations = std::mem::take(&mut state.annotations);
            annotations.extend(url_citations(ending, &report));
            if !annotations.is_empty() {
                let delta = Object::from_iter([("annotations".into(), annotations.into())]);
                send(self.choice_chunk(index, delta, Object::new(), None));
            }
        }
        let last = endings.len().saturating_sub(1);
        for (index, ending) in endings.into_iter().enumerate() {
            let mut chunk = self.choice_chunk(index, Object::new(), ending.extras, Some(ending.reason));
            if index == last {
                chunk.insert("ragsplice".into(), json!(report));
                // Dify needs usage without asking, and a chunk with no choice breaks clients that did not ask.
                if self.usage == UsageWish::Unsaid {
                    chunk.insert("usage".into(), usage.to_json());
                }
            }
            send(chunk);
        }
        if self.usage == UsageWish::Asked {
            let mut chunk = self.chunk(json!([]));
            chunk.insert("usage".into(), usage.to_json());
            send(chunk);
        }
    }

    fn choice_chunk(&mut self, index: usize, mut delta: Object, extras: Object, finish: Option<String>) -> Object {
        if !std::mem::replace(&mut self.state(index).role_sent, true) {
            delta.shift_insert(0, "role".into(), "assistant".into());
        }
        let mut choice = Object::from_iter([("index".into(), index.into()), ("delta".into(), delta.into())]);
        choice.extend(extras);
        choice.insert("finish_reason".into(), finish.into());
        self.chunk(vec![Value::Object(choice)].into())
    }

    fn chunk(&mut self, choices: Value) -> Object {
        (self.identity_fixed, self.envelope_unsent) = (true, false);
        let mut chunk = self.envelope.clone();
        chunk.insert("choices".into(), choices);
        chunk
    }

    fn state(&mut self, index: usize) -> &mut ChoiceState {
        if self.choices.len() <= index {
            self.choices.resize_with(index + 1, ChoiceState::default);
        }
        &mut self.choices[index]
    }
}

fn url_citations<'a>(ending: &'a Ending, report: &'a Report) -> impl Iterator<Item = Value> + 'a {
    ending.cited.iter().filter_map(|(n, span)| {
        let source = Some(&report.citations.get(n.checked_sub(1)?)?.source).filter(|source| !source.uri.is_empty())?;
        let citation =
            json!({"url": source.uri, "title": source.title, "start_index": span.start, "end_index": span.end});
        Some(json!({"type": "url_citation", "url_citation": citation}))
    })
}
