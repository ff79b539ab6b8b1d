//! One answer, in the same terms whether it was streamed or not.

use serde_json::Value;

use super::column;

#[derive(Debug, Default)]
pub struct Answer {
    /// The text of the first choice. `finish` and `annotations` are about that choice too.
    pub text: String,
    pub finish: String,
    pub annotations: Value,
    pub usage: Value,
    /// The `ragsplice` key.
    pub report: Value,
    /// The chunks of a stream, or the one body of a blocking answer.
    pub chunks: Vec<Value>,
}

impl Answer {
    #[track_caller]
    pub(super) fn of_completion(body: Value) -> Self {
        assert_eq!(body["object"], "chat.completion");
        let (choice, usage) = (&body["choices"][0], &body["usage"]);
        assert_eq!(choice["message"]["role"], "assistant", "{body}");
        assert!(choice["message"].get("content").is_some(), "Dify needs the `content` key: {body}");
        assert!(usage["prompt_tokens"].is_u64() && usage["completion_tokens"].is_u64(), "{body}");
        Self {
            text: choice["message"]["content"].as_str().unwrap_or_default().into(),
            finish: choice["finish_reason"].as_str().unwrap().into(),
            annotations: choice["message"]["annotations"].clone(),
            usage: usage.clone(),
            report: body["ragsplice"].clone(),
            chunks: vec![body],
        }
    }

    /// The documents whose passages were put in the prompt.
    pub fn documents(&self) -> Vec<String> {
        column(&self.report["citations"], "document")
    }

    /// The trigger of each search.
    pub fn triggers(&self) -> Vec<String> {
        column(&self.report["retrievals"], "trigger")
    }

    /// The knowledge bases and sources that the first search went to.
    pub fn searched(&self) -> &Value {
        &self.report["retrievals"][0]["knowledge"]
    }

    pub fn degraded(&self) -> Vec<&str> {
        self.report["degraded"].as_array().unwrap().iter().map(|part| part.as_str().unwrap()).collect()
    }

    /// The message of a blocking answer.
    pub fn message(&self) -> &Value {
        &self.chunks[0]["choices"][0]["message"]
    }

    /// What each chunk has at this JSON pointer, where it has anything.
    pub fn all(&self, pointer: &str) -> Vec<Value> {
        self.chunks.iter().filter_map(|chunk| chunk.pointer(pointer)).cloned().collect()
    }
}
