//! Settings of the model servers that the proxy calls.

use serde::{Deserialize, Serialize};
use url::Url;

use super::values::{Millis, Secret};

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Upstream {
    /// The base URL, such as `https://api.openai.com/v1`.
    pub url: Url,
    pub api_key: Option<Secret>,
    /// Left out, it is told from the host name.
    pub dialect: Option<DialectName>,
    #[serde(default)]
    pub continuation: Continuation,
    /// The window of its models, which no leg exceeds.
    pub context_tokens: Option<usize>,
    /// Whether its chat template writes `<think>` into the prompt, so that answers have only the closing tag.
    #[serde(default)]
    pub opens_thought: bool,
    /// The longest silence, before the response or within it.
    #[serde(default = "Upstream::default_timeout")]
    pub timeout_ms: Millis,
}

impl Upstream {
    pub(crate) fn new(url: Url) -> Self {
        Self {
            url,
            api_key: None,
            dialect: None,
            continuation: Continuation::Auto,
            context_tokens: None,
            opens_thought: false,
            timeout_ms: Self::default_timeout(),
        }
    }

    fn default_timeout() -> Millis {
        Millis(300_000)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Continuation {
    /// Prefill where the dialect promises it or a probe has shown it, else instructed.
    #[default]
    Auto,
    /// Ask the model to go on, in a new user message.
    Instructed,
    /// End the request in the answer so far.
    Prefill,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DialectName {
    Generic,
    Openai,
    Azure,
    Vllm,
    Sglang,
    #[serde(rename = "llama.cpp", alias = "llamacpp")]
    #[value(name = "llama.cpp", alias = "llamacpp")]
    LlamaCpp,
    Ollama,
    Deepseek,
    Mistral,
    Qwen,
    Kimi,
    Openrouter,
    Groq,
    Anthropic,
    Gemini,
    Builtin,
}

impl DialectName {
    /// As OpenTelemetry's GenAI conventions name it, or else as the settings do.
    pub(crate) fn provider(self) -> String {
        match self {
            Self::Azure => "azure.ai.openai".into(),
            Self::Gemini => "gcp.gemini".into(),
            Self::Mistral => "mistral_ai".into(),
            other => serde_json::json!(other).as_str().unwrap_or_default().into(),
        }
    }
}

/// A model server that scores text for upstreams that give no logprobs.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Scorer {
    pub url: Url,
    pub model: String,
    pub api_key: Option<Secret>,
    #[serde(default)]
    pub template: ScorerTemplate,
    #[serde(default = "Scorer::default_interval")]
    pub every_tokens: usize,
    #[serde(default = "Scorer::default_timeout")]
    pub timeout_ms: Millis,
}

impl Scorer {
    fn default_interval() -> usize {
        16
    }

    fn default_timeout() -> Millis {
        Millis(1000)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ScorerTemplate {
    #[default]
    Chatml,
    Plain,
}

/// The entailment model that checks sentences.
#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Verifier {
    /// A hub id, a folder, `default`, `none`, or a chat model's name.
    pub model: Option<String>,
    pub url: Option<Url>,
    pub api_key: Option<Secret>,
    /// For one sentence. Left out, it follows from the kind of model.
    pub budget_ms: Option<Millis>,
    /// How many sentences may wait for the model at once.
    pub queue: usize,
}

impl Verifier {
    /// The `url`, unless it is that of a text-embeddings-inference server.
    pub(crate) fn chat_url(&self) -> Option<&Url> {
        self.url.as_ref().filter(|url| url.path() != "/" && !url.path().ends_with("/predict"))
    }
}

impl Default for Verifier {
    fn default() -> Self {
        Self { model: None, url: None, api_key: None, budget_ms: None, queue: 16 }
    }
}
