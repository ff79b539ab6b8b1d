//! The request fields that the built-in model honours. Others are ignored.

use serde::Deserialize;

use super::error::RequestError;
use super::generator::Task;
use super::sample::Sampler;

const MAX_TOP_LOGPROBS: usize = 20;
const MAX_STOPS: usize = 16;
const MAX_STOP_BYTES: usize = 256;
/// OpenAI's default on `/v1/completions`.
const DEFAULT_COMPLETION_TOKENS: usize = 16;

#[derive(Deserialize)]
pub(super) struct ChatRequest {
    pub(super) messages: Vec<Message>,
    pub(super) stream: Option<bool>,
    pub(super) stream_options: Option<StreamOptions>,
    pub(super) logprobs: Option<bool>,
    top_logprobs: Option<usize>,
    max_tokens: Option<usize>,
    max_completion_tokens: Option<usize>,
    #[serde(flatten)]
    sampling: Sampling,
}

impl ChatRequest {
    pub(super) fn task(&self) -> Result<Task, RequestError> {
        if self.messages.is_empty() {
            return Err(RequestError::Invalid("messages: must not be empty".into()));
        }
        let max_tokens = self.max_completion_tokens.or(self.max_tokens).unwrap_or(usize::MAX);
        self.sampling.task(max_tokens, self.top_logprobs, false)
    }
}

#[derive(Deserialize)]
pub(super) struct StreamOptions {
    pub(super) include_usage: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct CompletionRequest {
    pub(super) prompt: String,
    pub(super) echo: Option<bool>,
    pub(super) logprobs: Option<usize>,
    stream: Option<bool>,
    max_tokens: Option<usize>,
    #[serde(flatten)]
    sampling: Sampling,
}

impl CompletionRequest {
    pub(super) fn task(&self) -> Result<Task, RequestError> {
        if self.stream == Some(true) {
            return Err(RequestError::Invalid("stream: only /v1/chat/completions streams".into()));
        }
        let score_prompt = self.echo == Some(true) && self.logprobs.is_some();
        self.sampling.task(self.max_tokens.unwrap_or(DEFAULT_COMPLETION_TOKENS), self.logprobs, score_prompt)
    }
}

#[derive(Deserialize)]
pub(super) struct Message {
    pub(super) role: Role,
    content: Option<Content>,
}

impl Message {
    pub(super) fn text(&self) -> String {
        match &self.content {
            None => String::new(),
            Some(Content::Text(text)) => text.clone(),
            Some(Content::Parts(parts)) => parts.iter().map(|part| part.text.as_str()).collect::<Vec<_>>().join("\n"),
        }
    }
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    #[serde(alias = "developer")]
    System,
    User,
    Assistant,
    Tool,
}

impl Role {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Tool => "tool",
        }
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "must be a string or a list of text parts")]
enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize)]
struct Part {
    text: String,
}

#[derive(Deserialize)]
struct Sampling {
    temperature: Option<f32>,
    top_p: Option<f32>,
    seed: Option<i64>,
    stop: Option<Stop>,
    n: Option<usize>,
}

impl Sampling {
    fn task(&self, max_tokens: usize, alternatives: Option<usize>, score_prompt: bool) -> Result<Task, RequestError> {
        let (temperature, top_p) = (self.temperature.unwrap_or(1.0), self.top_p.unwrap_or(1.0));
        let alternatives = alternatives.unwrap_or(0);
        let mut stops = match &self.stop {
            None => Vec::new(),
            Some(Stop::One(stop)) => vec![stop.clone()],
            Some(Stop::Many(stops)) => stops.clone(),
        };
        stops.retain(|stop| !stop.is_empty());

        let problem = if !(0.0..=2.0).contains(&temperature) {
            "temperature: must be from 0 to 2".into()
        } else if !(0.0..=1.0).contains(&top_p) {
            "top_p: must be from 0 to 1".into()
        } else if self.n.is_some_and(|n| n != 1) {
            "n: must be 1".into()
        } else if alternatives > MAX_TOP_LOGPROBS {
            format!("top_logprobs: must be at most {MAX_TOP_LOGPROBS}")
        } else if stops.len() > MAX_STOPS || stops.iter().any(|stop| stop.len() > MAX_STOP_BYTES) {
            format!("stop: must be at most {MAX_STOPS} strings of up to {MAX_STOP_BYTES} bytes")
        } else {
            let sampler = Sampler::new(temperature, top_p, self.seed);
            return Ok(Task { max_tokens, alternatives, score_prompt, stops, sampler });
        };
        Err(RequestError::Invalid(problem))
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "stop: must be a string or a list of strings")]
enum Stop {
    One(String),
    Many(Vec<String>),
}
