//! A chat request: the few fields that the proxy acts on, checked, beside everything else as it came.

use std::sync::Arc;

use memchr::memmem;
use serde::Deserialize;
use serde_json::Value;

use super::{ApiError, Object, Unparsed, message, parse_body, typed};
use crate::{
    config::{CitationStyle, Grounding, Profile, Trigger, Upfront},
    filter::Filter,
};

const OPTIONS_MARKER: &str = "[[ragsplice:options";
const MAX_CHOICES: usize = 128;
const MAX_STOPS: usize = 64;
const MAX_STOP_BYTES: usize = 1024;

#[derive(Debug, Clone)]
pub(crate) struct ChatRequest {
    pub model: String,
    pub messages: Vec<Value>,
    pub stream: bool,
    pub usage: UsageWish,
    pub choices: usize,
    pub max_tokens: Option<u64>,
    /// Whether the client's API has a name of its own for that limit, so that the proxy chooses the upstream's.
    pub names_limit: bool,
    pub stop: Vec<String>,
    /// How many alternatives to each token the client wants, if it wants logprobs at all.
    pub logprobs: Option<u64>,
    pub options: Options,
    /// The body without `messages` and `ragsplice`.
    pub rest: Object,
    pub unparsed: Unparsed,
}

/// What `stream_options.include_usage` said.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum UsageWish {
    Asked,
    Unsaid,
    Declined,
}

/// The request's `ragsplice` key.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object")]
pub(crate) struct Options {
    pub enabled: Option<bool>,
    pub knowledge: Option<Vec<String>>,
    pub filters: Option<Arc<Filter>>,
    pub upfront: Option<Upfront>,
    pub triggers: Option<Vec<Trigger>>,
    pub grounding: Option<Grounding>,
    pub citations: Option<CitationStyle>,
    pub max_splices: Option<usize>,
    pub progress: bool,
}

impl ChatRequest {
    /// The fields that the proxy looks into, of those that may be large.
    pub(crate) const READ: &str = "messages ragsplice tools tool_choice response_format stop stream_options";

    pub(crate) fn parse(body: &[u8]) -> Result<Self, ApiError> {
        Self::read(parse_body(body)?)
    }

    pub(crate) fn read(mut rest: Object) -> Result<Self, ApiError> {
        let model = field(&rest, "model")?.ok_or_else(|| wrong("model", "is required"))?;
        let mut messages = messages(rest.shift_remove("messages"))?;
        if let Some(marked) = take_options(&mut messages)? {
            lay_under(rest.entry("ragsplice").or_insert(Value::Null), marked);
        }
        let options: Options = field(&rest, "ragsplice")?.unwrap_or_default();
        rest.shift_remove("ragsplice");
        if !options.triggers.iter().flatten().all(Trigger::is_mid_stream) {
            return Err(ApiError::invalid(Some("ragsplice.triggers"), Trigger::NOT_MID_STREAM));
        }
        if options.max_splices.is_some_and(|max| max > Profile::MAX_SPLICES) {
            return Err(wrong("ragsplice.max_splices", &format!("must be at most {}", Profile::MAX_SPLICES)));
        }
        let choices = field(&rest, "n")?.unwrap_or(1);
        if !(1..=MAX_CHOICES).contains(&choices) {
            return Err(wrong("n", &format!("must be from 1 to {MAX_CHOICES}")));
        }
        for name in ["temperature", "top_p", "frequency_penalty", "presence_penalty"] {
            field::<f64>(&rest, name)?;
        }
        field::<Object>(&rest, "response_format")?;
        field::<Vec<Object>>(&rest, "tools")?;
        let alternatives = field(&rest, "top_logprobs")?.unwrap_or(0);
        // Some servers take -1 to mean no limit.
        let max_tokens = field::<i64>(&rest, "max_completion_tokens")?.or(field(&rest, "max_tokens")?);
        Ok(Self {
            model,
            messages,
            stream: field(&rest, "stream")?.unwrap_or(false),
            usage: match field::<StreamOptions>(&rest, "stream_options")?.and_then(|options| options.include_usage) {
                Some(true) => UsageWish::Asked,
                Some(false) => UsageWish::Declined,
                None => UsageWish::Unsaid,
            },
            choices,
            max_tokens: max_tokens.and_then(|max| max.try_into().ok()),
            names_limit: false,
            stop: stop(&rest)?,
            logprobs: field(&rest, "logprobs")?.unwrap_or(false).then_some(alternatives),
            options,
            rest,
            unparsed: Unparsed::default(),
        })
    }

    /// Whether the answer must follow a format, which a marker, a list or a seam would break.
    pub(crate) fn is_structured(&self) -> bool {
        let format = self.rest.get("response_format").and_then(|format| format["type"].as_str());
        let guided = [
            "grammar",
            "json_schema",
            "guided_json",
            "guided_regex",
            "guided_choice",
            "structured_outputs",
            "regex",
            "ebnf",
        ];
        format.is_some_and(|format| format != "text") || guided.into_iter().any(|name| self.has(name))
    }

    /// Whether it is a round of a ReAct agent, which stops the model before it can invent a tool's result.
    pub(crate) fn is_react(&self) -> bool {
        self.stop.iter().any(|stop| stop.trim().trim_end_matches(':') == "Observation")
    }

    /// The names of the client's own functions.
    pub(crate) fn tool_names(&self) -> impl Iterator<Item = &str> {
        let tools = self.rest.get("tools").and_then(Value::as_array).into_iter().flatten();
        tools.filter_map(|tool| tool["function"]["name"].as_str())
    }

    /// Whether the model could call a function that the proxy adds.
    pub(crate) fn admits_tools(&self) -> bool {
        !self.has("functions") && self.rest.get("tool_choice").is_none_or(|choice| choice != "none")
    }

    /// Whether a second leg could continue the answer.
    pub(crate) fn can_splice(&self) -> bool {
        let prefilled = self.messages.last().is_some_and(|last| message::role(last) == "assistant");
        let forced_tool = self.rest.get("tool_choice").is_some_and(|choice| choice.is_object() || choice == "required");
        self.choices == 1 && !(self.is_structured() || self.is_react() || prefilled || forced_tool || self.has("audio"))
    }

    /// Whether this is the request with which Dify checks its credentials.
    pub(crate) fn is_ping(&self) -> bool {
        matches!(&self.messages[..], [only] if only["content"] == "ping")
            && self.max_tokens.is_some_and(|max| max <= 16)
    }

    /// The end user, if the client names one. Dify does.
    pub(crate) fn user(&self) -> &str {
        self.rest.get("user").and_then(Value::as_str).unwrap_or_default()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.rest.get(name).is_some_and(|value| !value.is_null())
    }
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct StreamOptions {
    include_usage: Option<bool>,
}

fn field<'a, T: Deserialize<'a>>(body: &'a Object, name: &str) -> Result<Option<T>, ApiError> {
    body.get(name).map_or(Ok(None), |value| typed(value, name))
}

fn wrong(param: &str, complaint: &str) -> ApiError {
    ApiError::invalid(Some(param), format!("`{param}` {complaint}"))
}

fn messages(value: Option<Value>) -> Result<Vec<Value>, ApiError> {
    let messages = match value {
        Some(Value::Array(messages)) if !messages.is_empty() => messages,
        _ => return Err(wrong("messages", "must be an array of at least one message")),
    };
    for (index, message) in messages.iter().enumerate() {
        if !message["role"].is_string() {
            return Err(wrong(&format!("messages[{index}].role"), "must be a string"));
        }
        let content = &message["content"];
        let parts = content.as_array().is_some_and(|parts| parts.iter().all(Value::is_object));
        if !(parts || content.is_string() || content.is_null()) {
            return Err(wrong(&format!("messages[{index}].content"), "must be a string or an array of parts"));
        }
    }
    Ok(messages)
}

/// Takes the first options marker out of the system messages. A later one may be a document's text, and stays text.
fn take_options(messages: &mut Vec<Value>) -> Result<Option<Object>, ApiError> {
    let has_marker = |text: &str| memmem::find(text.as_bytes(), OPTIONS_MARKER.as_bytes()).is_some();
    let Some(at) = messages.iter().position(|said| message::is_system(said) && message::texts(said).any(has_marker))
    else {
        return Ok(None);
    };
    let mut options = None;
    message::edit_text(&mut messages[at], |text| {
        let Some((before, after)) = text.split_once(OPTIONS_MARKER).filter(|_| options.is_none()) else {
            return text.into();
        };
        let mut values = serde_json::Deserializer::from_str(after).into_iter::<Object>();
        let read = values.next().and_then(Result::ok);
        let rest = after[values.byte_offset()..].trim_start().strip_prefix("]]");
        options = Some(read.filter(|_| rest.is_some()));
        format!("{before}{}", rest.unwrap_or_default().trim_start()).trim_end().into()
    });
    if message::text(&messages[at]).is_empty() && messages.len() > 1 {
        messages.remove(at);
    }
    // A filter that was passed over in silence would widen the search.
    let complaint = format!("has an options marker that cannot be read; write {OPTIONS_MARKER} {{JSON}}]]");
    options.flatten().map(Some).ok_or_else(|| wrong(&format!("messages[{at}]"), &complaint))
}

/// The request's own options go before the marker's, but the filters of both hold.
fn lay_under(own: &mut Value, marked: Object) {
    if own.is_null() {
        *own = Object::new().into();
    }
    let Some(own) = own.as_object_mut() else { return };
    for (name, value) in marked.into_iter().filter(|(_, value)| !value.is_null()) {
        match own.entry(&name).or_insert(Value::Null) {
            unset @ Value::Null => *unset = value,
            filter if name == "filters" => {
                *filter = serde_json::json!({"type": "and", "filters": [filter.take(), value]})
            }
            _ => {}
        }
    }
}

fn stop(body: &Object) -> Result<Vec<String>, ApiError> {
    let mut stop: Vec<String> = match body.get("stop") {
        Some(Value::String(only)) => vec![only.clone()],
        _ => field(body, "stop")?.unwrap_or_default(),
    };
    if stop.len() > MAX_STOPS || stop.iter().any(|stop| stop.len() > MAX_STOP_BYTES) {
        return Err(wrong("stop", &format!("takes at most {MAX_STOPS} strings of {MAX_STOP_BYTES} bytes")));
    }
    stop.retain(|stop| !stop.is_empty());
    Ok(stop)
}
