//! Reads a streamed answer, and fails on anything that the OpenAI SDKs or Dify would misread.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Answer, block_on};

pub struct Stream {
    pub response: reqwest::Response,
    unread: Vec<u8>,
    answer: Answer,
    choices: BTreeMap<u64, Choice>,
    keep_alives: usize,
    ending: Option<Ending>,
}

#[derive(Default)]
struct Choice {
    reasoning: bool,
    annotated: bool,
    finished: bool,
}

#[derive(Debug, PartialEq)]
enum Ending {
    Done,
    Error(String),
}

impl Stream {
    #[track_caller]
    pub(super) fn new(response: reqwest::Response) -> Self {
        if response.status() != 200 {
            panic!("{}: {:?}", response.status(), block_on(response.text()));
        }
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        assert_eq!(response.headers()["x-accel-buffering"], "no");
        assert!(!response.headers().contains_key("content-length"));
        let (unread, answer, choices) = Default::default();
        Self { response, unread, answer, choices, keep_alives: 0, ending: None }
    }

    /// Reads until the answer so far contains `text`.
    #[track_caller]
    pub fn await_text(&mut self, text: &str) {
        while !self.answer.text.contains(text) {
            assert!(self.read(), "the stream ended without {text:?}: {:?}, {:?}", self.answer.text, self.ending);
        }
    }

    /// Reads a few comments in a row, to show that they keep coming.
    #[track_caller]
    pub fn await_keep_alives(&mut self) {
        self.keep_alives = 0;
        while self.keep_alives < 3 {
            assert!(self.read(), "the stream ended: {:?}", self.ending);
        }
    }

    /// Reads the rest of an answer that must end well.
    #[track_caller]
    pub fn finish(mut self) -> Answer {
        while self.read() {}
        assert_eq!(self.ending, Some(Ending::Done), "after {:?}", self.answer.text);
        assert!(!self.choices.is_empty() && self.choices.values().all(|choice| choice.finished), "no finish");
        assert!(self.answer.report["turn_id"].is_string(), "no report");
        self.answer
    }

    /// Reads the rest of an answer that must fail, and gives its text and the error's message.
    #[track_caller]
    pub fn failure(mut self) -> (String, String) {
        while self.read() {}
        assert!(self.choices.values().all(|choice| !choice.finished), "a finish after {:?}", self.answer.text);
        match self.ending {
            Some(Ending::Error(message)) => (self.answer.text, message),
            other => panic!("{other:?} in place of an error frame"),
        }
    }

    /// Takes in one frame. False at the end of the body.
    #[track_caller]
    fn read(&mut self) -> bool {
        loop {
            if let Some(end) = memchr::memmem::find(&self.unread, b"\n\n") {
                let frame = String::from_utf8(self.unread.drain(..end + 2).take(end).collect()).unwrap();
                self.take_frame(&frame);
                return true;
            }
            let Some(bytes) = block_on(self.response.chunk()).unwrap() else {
                assert!(self.unread.is_empty(), "half a frame: {}", String::from_utf8_lossy(&self.unread));
                return false;
            };
            self.unread.extend_from_slice(&bytes);
        }
    }

    fn take_frame(&mut self, frame: &str) {
        assert_eq!(self.ending, None, "a frame after the end: {frame}");
        assert!(!frame.contains(['\r', '\n']), "a frame must be one line, ended by LF: {frame:?}");
        if frame.starts_with(':') {
            self.keep_alives += 1;
            return;
        }
        self.keep_alives = 0;
        let data = frame.strip_prefix("data: ").unwrap_or_else(|| panic!("neither data nor a comment: {frame}"));
        if data == "[DONE]" {
            self.ending = Some(Ending::Done);
            return;
        }
        let chunk: Value = serde_json::from_str(data).unwrap_or_else(|error| panic!("{error}: {data}"));
        match chunk.get("error") {
            Some(_) => self.ending = Some(Ending::Error(error_message(&chunk))),
            None => self.take_chunk(chunk),
        }
    }

    fn take_chunk(&mut self, chunk: Value) {
        let first = self.answer.chunks.first().unwrap_or(&chunk);
        assert!(["id", "created", "model"].iter().all(|name| chunk[name] == first[name]), "{chunk} after {first}");
        assert!(chunk["id"].as_str().is_some_and(|id| !id.is_empty()) && chunk["created"].is_u64(), "{chunk}");
        assert!(chunk["model"].is_string() && chunk["object"] == "chat.completion.chunk", "{chunk}");
        for choice in chunk["choices"].as_array().expect("a chunk without choices") {
            self.take_choice(choice);
        }
        if let Some(usage) = chunk.get("usage") {
            assert!(usage["prompt_tokens"].is_u64() && usage["completion_tokens"].is_u64(), "{chunk}");
            assert!(std::mem::replace(&mut self.answer.usage, usage.clone()).is_null(), "a second usage");
        }
        if let Some(report) = chunk.get("ragsplice").filter(|ours| ours.get("progress").is_none()) {
            assert!(chunk["choices"][0]["finish_reason"].is_string(), "the report is not on the finish: {chunk}");
            assert!(std::mem::replace(&mut self.answer.report, report.clone()).is_null(), "a second report");
        }
        self.answer.chunks.push(chunk);
    }

    fn take_choice(&mut self, choice: &Value) {
        let (index, finish) = (choice["index"].as_u64().unwrap(), choice["finish_reason"].as_str());
        let delta = choice["delta"].as_object().expect("a choice without a delta");
        assert_eq!(delta.contains_key("role"), !self.choices.contains_key(&index), "the role comes once: {choice}");
        assert!(!delta.values().any(Value::is_null), "some clients print a null: {choice}");
        let state = self.choices.entry(index).or_default();
        if delta.is_empty() && finish.is_none() {
            assert!(!state.reasoning, "an empty delta closes Dify's think block: {choice}");
            assert_ne!(choice, &json!({"index": index, "delta": {}, "finish_reason": null}), "a chunk for nothing");
        }
        assert!(!state.finished, "a choice after its finish: {choice}");
        assert!(!state.annotated || finish.is_some(), "annotations come once, just before the finish: {choice}");
        let reasoning = delta.contains_key("reasoning") || delta.contains_key("reasoning_content");
        *state = Choice { reasoning, annotated: delta.contains_key("annotations"), finished: finish.is_some() };
        if index == 0 {
            self.answer.text.extend(choice["delta"]["content"].as_str());
            self.answer.finish.extend(finish);
            if let Some(annotations) = delta.get("annotations") {
                self.answer.annotations = annotations.clone();
            }
        }
    }
}

/// The message of an error in OpenAI's shape. With `choices` beside it, Dify would take it for a success.
#[track_caller]
pub(super) fn error_message(body: &Value) -> String {
    let error = &body["error"];
    assert!(body.get("choices").is_none() && error["type"].is_string() && error["code"].is_string(), "{body}");
    error["message"].as_str().unwrap().into()
}
