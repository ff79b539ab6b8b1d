//! The script of one HTTP response.

use std::sync::atomic::{AtomicU64, Ordering};

use serde_json::{Value, json};

use super::Gate;

#[derive(Clone)]
pub struct Reply {
    pub(super) status: u16,
    pub(super) headers: Vec<(&'static str, String)>,
    pub(super) steps: Vec<Step>,
    /// Gives each reply an id and a time of its own, as a real upstream does.
    serial: u64,
}

#[derive(Clone)]
pub(super) enum Step {
    Head,
    /// One HTTP chunk, and so one read at the other end.
    Bytes(Vec<u8>),
    Wait(Gate),
    Abort,
}

/// A whole streamed answer without logprobs.
pub fn says(text: &str) -> Reply {
    Reply::stream().text(text).end()
}

/// A tool call whose one argument is a string.
pub fn call(id: &str, function: &str, (parameter, argument): (&str, &str)) -> Value {
    let function = json!({"name": function, "arguments": json!({parameter: argument}).to_string()});
    json!({"id": id, "type": "function", "function": function})
}

/// The `tools` of a client that has one function.
pub fn tools(name: &str) -> Value {
    json!([{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}])
}

/// An error response in OpenAI's shape.
pub fn refusal(status: u16, message: &str) -> Reply {
    Reply::json(status, &json!({"error": {"message": message, "type": "refusal", "code": null}}))
}

impl Reply {
    pub fn new(status: u16, content_type: &str) -> Self {
        static SERIAL: AtomicU64 = AtomicU64::new(1);
        let (headers, serial) = (vec![("content-type", content_type.into())], SERIAL.fetch_add(1, Ordering::Relaxed));
        Self { status, headers, steps: vec![Step::Head], serial }
    }

    pub fn stream() -> Self {
        Self::new(200, "text/event-stream")
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json").raw(body.to_string())
    }

    /// A blocking completion with one choice for each message.
    pub fn completion(messages: &[Value]) -> Self {
        let choice = |(index, message)| json!({"index": index, "message": message, "finish_reason": "stop"});
        let choices: Vec<_> = messages.iter().enumerate().map(choice).collect();
        let usage = json!({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 15});
        Self::json(200, &json!({"id": "whole", "object": "chat.completion", "choices": choices, "usage": usage}))
    }

    pub fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub fn raw(self, bytes: impl Into<Vec<u8>>) -> Self {
        self.step(Step::Bytes(bytes.into()))
    }

    pub fn event(self, data: Value) -> Self {
        self.raw(format!("data: {data}\n\n"))
    }

    /// A chunk with this reply's identity and the given fields.
    pub fn chunk(self, mut fields: Value) -> Self {
        fields["id"] = format!("leg-{}", self.serial).into();
        fields["object"] = "chat.completion.chunk".into();
        fields["created"] = self.serial.into();
        fields["model"] = "mock".into();
        self.event(fields)
    }

    pub fn choice(self, mut choice: Value) -> Self {
        choice.as_object_mut().unwrap().entry("index").or_insert(0.into());
        self.chunk(json!({"choices": [choice]}))
    }

    pub fn delta(self, delta: Value) -> Self {
        self.choice(json!({"delta": delta, "finish_reason": null}))
    }

    /// One delta for each word, each with the role, which some upstreams repeat.
    pub fn text(self, text: &str) -> Self {
        tokens(text).into_iter().fold(self, |reply, token| reply.delta(json!({"role": "assistant", "content": token})))
    }

    /// One delta for each word, with logprobs that give every word this probability.
    pub fn scored(self, text: &str, probability: f64) -> Self {
        tokens(text).into_iter().fold(self, |reply, token| {
            let top = json!([{"token": token, "logprob": probability.ln()}]);
            let entry = json!({"token": token, "logprob": probability.ln(), "top_logprobs": top});
            reply.choice(json!({"delta": {"content": token}, "logprobs": {"content": [entry]}}))
        })
    }

    /// Streams each call with its arguments in a later piece, and ends the reply.
    pub fn calling(self, calls: &[Value]) -> Self {
        let stream = |reply: Self, (index, call): (usize, &Value)| {
            let mut head = call.clone();
            let arguments = std::mem::replace(&mut head["function"]["arguments"], "".into());
            head["index"] = index.into();
            let rest = json!({"index": index, "function": {"arguments": arguments}});
            reply.delta(json!({"tool_calls": [head]})).delta(json!({"tool_calls": [rest]}))
        };
        calls.iter().enumerate().fold(self, stream).finish("tool_calls").usage(10, 5).done()
    }

    pub fn finish(self, reason: &str) -> Self {
        self.choice(json!({"delta": {}, "finish_reason": reason}))
    }

    pub fn usage(self, prompt: u64, completion: u64) -> Self {
        let usage =
            json!({"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion});
        self.chunk(json!({"choices": [], "usage": usage}))
    }

    pub fn done(self) -> Self {
        self.raw("data: [DONE]\n\n")
    }

    /// The usual ending, with 15 tokens of usage.
    pub fn end(self) -> Self {
        self.finish("stop").usage(10, 5).done()
    }

    /// Stalls here until the gate opens.
    pub fn wait(self, gate: &Gate) -> Self {
        self.step(Step::Wait(gate.clone()))
    }

    /// Stalls before the status line until the gate opens.
    pub fn after(mut self, gate: &Gate) -> Self {
        self.steps.insert(0, Step::Wait(gate.clone()));
        self
    }

    /// Closes the connection in the middle of the body.
    pub fn abort(self) -> Self {
        self.step(Step::Abort)
    }

    /// The bytes of the body so far.
    pub fn body(&self) -> Vec<u8> {
        self.steps
            .iter()
            .flat_map(|step| if let Step::Bytes(bytes) = step { &bytes[..] } else { &[] })
            .copied()
            .collect()
    }

    /// The same body, in reads of `size` bytes.
    pub fn cut(self, size: usize) -> Self {
        let body = self.body();
        body.chunks(size).fold(Self { steps: vec![Step::Head], ..self }, Self::raw)
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }
}

/// Cuts before each space, as a tokenizer does.
pub(super) fn tokens(text: &str) -> Vec<&str> {
    let cuts: Vec<_> = [0].into_iter().chain(text.match_indices(' ').map(|(at, _)| at)).chain([text.len()]).collect();
    cuts.windows(2).map(|pair| &text[pair[0]..pair[1]]).filter(|token| !token.is_empty()).collect()
}
