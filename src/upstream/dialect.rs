//! How each provider departs from OpenAI's API, as one table.

use serde_json::{Value, json};
use url::Url;

use crate::{config::DialectName, wire::Object};

#[derive(Debug)]
pub(crate) struct Dialect {
    pub name: DialectName,
    /// Host names, or their endings, that give the dialect away.
    hosts: &'static [&'static str],
    pub encoding: Encoding,
    promise: Promise,
    /// Whether the answer to a prefill starts by repeating it.
    pub echoes: bool,
    /// The most alternatives to a token that it gives; `None` if it gives no logprobs.
    pub logprobs: Option<u64>,
    usage: UsageRule,
}

/// How a request says that its last message is to be continued.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    /// `continue_final_message: true` and `add_generation_prompt: false`.
    Flags,
    /// `prefix: true` on the message.
    Prefix,
    /// `partial: true` on the message.
    Partial,
    /// The trailing assistant message alone.
    Trailing,
    None,
}

/// Whether a prefill can be relied on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Promise {
    Always,
    /// Only when the base URL ends in `/beta`.
    Beta,
    /// It depends on the model or its template.
    Probe,
    Never,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum UsageRule {
    /// `stream_options.include_usage`.
    Ask,
    /// Also `continuous_usage_stats`, so that a cancelled leg has a true count.
    Continuous,
    /// It comes unasked, and asking may be refused.
    Unasked,
}

const fn row(
    name: DialectName,
    hosts: &'static [&'static str],
    (encoding, promise, echoes): (Encoding, Promise, bool),
    logprobs: Option<u64>,
    usage: UsageRule,
) -> Dialect {
    Dialect { name, hosts, encoding, promise, echoes, logprobs, usage }
}

/// Not all of `azure.com`: a server of one's own on a virtual machine has a name there too.
const AZURE_HOSTS: &[&str] = &[".openai.azure.com", ".cognitiveservices.azure.com", ".ai.azure.com"];

#[rustfmt::skip]
static DIALECTS: [Dialect; 16] = {
    use {DialectName::*, Encoding::{Flags, Partial, Prefix, Trailing}, Promise::*, UsageRule::*};
    [
        row(Generic,    &[],                                     (Trailing, Never, false),       Some(20), Ask),
        row(Openai,     &["api.openai.com"],                     (Encoding::None, Never, false), Some(20), Ask),
        row(Azure,      AZURE_HOSTS,                             (Encoding::None, Never, false), Some(5),  Ask),
        row(Vllm,       &[],                                     (Flags, Always, false),         Some(20), Continuous),
        row(Sglang,     &[],                                     (Flags, Always, false),         Some(20), Continuous),
        row(LlamaCpp,   &[],                                     (Trailing, Always, false),      Some(20), Ask),
        row(Ollama,     &[],                                     (Trailing, Probe, false),       Some(20), Ask),
        row(Deepseek,   &["api.deepseek.com"],                   (Prefix, Beta, false),          Some(20), Ask),
        row(Mistral,    &["api.mistral.ai"],                     (Prefix, Always, true),         None,     Unasked),
        row(Qwen,       &[".aliyuncs.com"],                      (Partial, Probe, false),        Some(5),  Ask),
        row(Kimi,       &["api.moonshot.ai", "api.moonshot.cn"], (Partial, Always, false),       None,     Ask),
        row(Openrouter, &["openrouter.ai"],                      (Trailing, Probe, false),       Some(20), Unasked),
        row(Groq,       &["api.groq.com"],                       (Trailing, Always, false),      None,     Unasked),
        row(Anthropic,  &["api.anthropic.com"],                  (Trailing, Probe, false),       None,     Ask),
        row(Gemini,     &["generativelanguage.googleapis.com"],  (Trailing, Probe, false),       None,     Ask),
        row(Builtin,    &[],                                     (Trailing, Always, false),      Some(20), Ask),
    ]
};

impl Dialect {
    /// The named dialect, else the one that the host is known for, else the generic one.
    pub(super) fn of(name: Option<DialectName>, url: &Url) -> &'static Self {
        let host = url.host_str().unwrap_or_default();
        let matches = |dialect: &&Self| match name {
            Some(name) => dialect.name == name,
            None => dialect.hosts.iter().any(|known| host.ends_with(known)),
        };
        DIALECTS.iter().find(matches).unwrap_or(&DIALECTS[0])
    }

    pub(super) fn promise(&self, url: &Url) -> Promise {
        match self.promise {
            Promise::Beta if url.path().trim_end_matches('/').ends_with("/beta") => Promise::Always,
            Promise::Beta => Promise::Never,
            promise => promise,
        }
    }

    /// Marks the last message of `body` as a prefill.
    pub(crate) fn mark_prefill(&self, body: &mut Object) {
        let flag = match self.encoding {
            Encoding::Flags => {
                body.insert("continue_final_message".into(), true.into());
                body.insert("add_generation_prompt".into(), false.into());
                return;
            }
            Encoding::Prefix => "prefix",
            Encoding::Partial => "partial",
            Encoding::Trailing | Encoding::None => return,
        };
        if let Some(last) = body.get_mut("messages").and_then(Value::as_array_mut).and_then(|all| all.last_mut()) {
            last[flag] = true.into();
        }
    }

    /// Gives OpenAI's fields the names that this provider knows, and removes those that it would refuse.
    pub(crate) fn translate(&self, body: &mut Object) {
        const LIMIT: (&str, Option<&str>) = ("max_completion_tokens", Some("max_tokens"));
        let changes: &[_] = match self.name {
            DialectName::Mistral => &[LIMIT, ("seed", Some("random_seed")), ("user", None)],
            DialectName::Ollama => &[LIMIT],
            _ => &[],
        };
        for &(name, own_name) in changes {
            let value = body.shift_remove(name).filter(|value| !value.is_null());
            body.extend(own_name.map(String::from).zip(value));
        }
    }

    /// Asks for usage in a stream.
    pub(crate) fn ask_for_usage(&self, body: &mut Object) {
        if self.usage == UsageRule::Unasked {
            body.shift_remove("stream_options");
            return;
        }
        let options = body.entry("stream_options").or_insert(Value::Null);
        if !options.is_object() {
            *options = json!({});
        }
        options["include_usage"] = true.into();
        if self.usage == UsageRule::Continuous {
            options["continuous_usage_stats"] = true.into();
        }
    }
}
