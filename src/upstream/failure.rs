//! Why a request to an upstream failed, in the terms that recovery needs.

use std::time::Duration;

use hyper::{StatusCode, header::RETRY_AFTER};

use crate::wire::ApiError;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{error}")]
pub(crate) struct Failure {
    /// What the client gets if the failure stands.
    pub error: ApiError,
    complaints: Vec<Complaint>,
}

/// What an upstream's error is about. Providers share no codes, so it is read from their words, and may be several.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Complaint {
    /// The prompt does not fit the model's window.
    Overflow,
    /// A request cannot end in the assistant's message.
    Prefill,
    /// Tools, or one call.
    Tools,
    /// The model takes no tools at all.
    NoTools,
    Streaming,
    StreamUsage,
    Logprobs,
    MaxTokens,
    Temperature,
    /// The account has no credit left, so waiting does not help.
    Quota,
    /// The key is good, but not for this route.
    Permission,
}

const PHRASES: [(Complaint, &[&str]); 10] = [
    (
        Complaint::Overflow,
        &[
            "context_length",
            "context length",
            "context_size",
            "context size",
            "context window",
            "prompt is too long",
            "input is too long",
            "maximum number of tokens",
            "range of input length",
            "exceeded model token limit",
            "`inputs` tokens",
            "reduce the length",
            "reduce your message size",
            "maximum model length",
            "maximum prompt length",
        ],
    ),
    // Some llama.cpp builds say so with a 500.
    (Complaint::Prefill, &["prefill"]),
    (Complaint::Tools, &["tool", "function call"]),
    (Complaint::NoTools, &["support tool", "support function", "auto-tool-choice", "--jinja", "calling is not"]),
    (Complaint::StreamUsage, &["stream_options", "usage_stats", "include_usage"]),
    (Complaint::Logprobs, &["logprob"]),
    (Complaint::MaxTokens, &["max_tokens"]),
    (Complaint::Temperature, &["temperature"]),
    (Complaint::Quota, &["insufficient_quota"]),
    (Complaint::Permission, &["scope", "permission"]),
];
/// These words are too common to count in an outage.
const PHRASES_IN_A_REFUSAL: [(Complaint, &[&str]); 2] = [
    (Complaint::Prefill, &["prefix", "last message", "last role", "final message", "final_message", "template"]),
    (Complaint::Streaming, &["stream"]),
];

impl From<ApiError> for Failure {
    fn from(error: ApiError) -> Self {
        let text = format!("{} {} {}", error.message, error.code, error.param.as_deref().unwrap_or(""));
        // Gateways speak of their "upstream", which is no complaint about a stream.
        let text = text.to_lowercase().replace("upstream", "");
        let mut failure = Self { error, complaints: Vec::new() };
        let known = PHRASES.iter().chain(PHRASES_IN_A_REFUSAL.iter().filter(|_| failure.is_refusal()));
        let made = known.filter(|(_, phrases)| phrases.iter().any(|phrase| text.contains(phrase)));
        failure.complaints = made.map(|&(complaint, _)| complaint).collect();
        failure
    }
}

impl From<Failure> for ApiError {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

impl Failure {
    pub(crate) fn is_about(&self, complaint: Complaint) -> bool {
        self.complaints.contains(&complaint)
    }

    pub(crate) fn status(&self) -> StatusCode {
        self.error.status
    }

    /// Whether the fault is the server's, so that the same request may succeed later or elsewhere.
    pub(crate) fn is_outage(&self) -> bool {
        matches!(self.status().as_u16(), 408 | 429 | 500..)
    }

    /// Whether the server is down for everyone. A 429 is about one caller's key, or one request.
    pub(crate) fn is_common_outage(&self) -> bool {
        self.is_outage() && self.status() != StatusCode::TOO_MANY_REQUESTS
    }

    /// Whether the server will not take the request as it is.
    pub(crate) fn is_refusal(&self) -> bool {
        matches!(self.status().as_u16(), 400 | 422)
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        let (headers, _) = self.error.original.as_deref()?;
        headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
    }
}
