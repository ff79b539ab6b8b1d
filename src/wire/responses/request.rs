//! Turns a request into the chat request that does the same.

use std::{collections::BTreeMap, num::NonZeroU32};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    STATELESS,
    input::{messages, wrong},
    unsupported,
};
use crate::{
    config::Upfront,
    wire::{ApiError, ChatRequest, Object, parse_body, typed},
};

/// Fields that mean the same in both APIs.
const ALIKE: [&str; 11] = [
    "model",
    "stream",
    "temperature",
    "top_p",
    "user",
    "service_tier",
    "prompt_cache_key",
    "prompt_cache_options",
    "prompt_cache_retention",
    "safety_identifier",
    "ragsplice",
];
/// All that a function has in chat. A strict server refuses any other field.
const FUNCTION_FIELDS: [&str; 4] = ["name", "description", "parameters", "strict"];
const SEARCH_RESULTS: &str = "file_search_call.results";

pub(crate) struct ResponsesRequest {
    pub chat: ChatRequest,
    pub file_search: Option<FileSearch>,
    pub(super) wants_results: bool,
    /// The settings that a response repeats.
    pub(super) echo: Object,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FileSearch {
    /// Where it stands in `tools`.
    #[serde(skip)]
    pub param: String,
    pub vector_store_ids: Vec<String>,
    pub max_num_results: Option<usize>,
    pub filters: Option<Value>,
    pub ranking_options: Option<Ranking>,
}

#[derive(Deserialize)]
pub(crate) struct Ranking {
    pub score_threshold: Option<f64>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object")]
struct Reasoning {
    effort: Option<String>,
}

impl ResponsesRequest {
    pub(crate) fn parse(body: &[u8]) -> Result<Self, ApiError> {
        let mut given: Object = parse_body(body)?;
        given.retain(|_, value| !value.is_null());
        let mut chat = Object::new();
        given.iter().try_for_each(|(name, value)| translate(name, value, &mut chat))?;

        let field = |name: &str| given.get(name).unwrap_or(&Value::Null);
        let instructions: Option<String> = typed(field("instructions"), "instructions")?;
        chat.insert("messages".into(), messages(instructions, field("input"))?.into());
        let (functions, file_search) = tools(field("tools"))?;
        let choice = field("tool_choice");
        let forces_search = choice["type"] == "file_search" || (choice == "required" && functions.is_empty());
        let chat_choice = tool_choice(choice)?;
        let is_offered = || functions.iter().any(|tool| tool["function"]["name"] == choice["name"]);
        if (forces_search && file_search.is_none()) || (choice["type"] == "function" && !is_offered()) {
            return Err(wrong("tool_choice", "one of the tools in `tools`"));
        }
        if !functions.is_empty() {
            chat.insert("tools".into(), functions.into());
            chat.extend(chat_choice.map(|choice| ("tool_choice".into(), choice)));
            chat.extend(given.get_key_value("parallel_tool_calls").map(|(name, value)| (name.clone(), value.clone())));
        }

        let mut chat = ChatRequest::read(chat)?;
        chat.names_limit = true;
        // Progress is turned on, since each search becomes an output item.
        chat.options.progress = true;
        if let Some(search) = &file_search {
            chat.options.knowledge = Some(search.vector_store_ids.clone());
            chat.options.enabled = chat.options.enabled.or((choice == "none").then_some(false));
            chat.options.upfront = chat.options.upfront.or(forces_search.then_some(Upfront::Always));
        }
        let wants_results =
            field("include").as_array().is_some_and(|names| names.iter().any(|name| name == SEARCH_RESULTS));
        Ok(Self { chat, file_search, wants_results, echo: echo(&given) })
    }
}

/// Puts one field into the chat request, unless it needs the others beside it.
fn translate(name: &str, value: &Value, chat: &mut Object) -> Result<(), ApiError> {
    let mut set = |name: &str, value: &Value| chat.extend((!value.is_null()).then(|| (name.into(), value.clone())));
    match name {
        _ if ALIKE.contains(&name) => set(name, value),
        "max_output_tokens" => set("max_tokens", &typed::<NonZeroU32>(value, name)?.get().into()),
        "reasoning" => set("reasoning_effort", &typed::<Reasoning>(value, name)?.effort.into()),
        "text" => {
            typed::<Object>(value, name)?;
            set("response_format", &response_format(&value["format"])?);
            set("verbosity", &value["verbosity"]);
        }
        "include" => {
            // Reasoning that has to come back is always included.
            let is_known = |name: &String| name == SEARCH_RESULTS || name == "reasoning.encrypted_content";
            if !typed::<Vec<String>>(value, name)?.iter().all(is_known) {
                return Err(unsupported(name, &format!("only \"{SEARCH_RESULTS}\" can be included")));
            }
        }
        "metadata" => drop(typed::<BTreeMap<String, String>>(value, name)?),
        "stream_options" => drop(typed::<Object>(value, name)?),
        "parallel_tool_calls" => _ = typed::<bool>(value, name)?,
        "input" | "instructions" | "tools" | "tool_choice" => {}
        "store" | "background" if value == false => {}
        "truncation" if value == "disabled" => {}
        "top_logprobs" if value == 0 => {}
        "previous_response_id" | "conversation" | "store" | "background" | "prompt" => {
            return Err(unsupported(name, STATELESS));
        }
        _ => return Err(unsupported(crate::text::clip(name, 100), "leave it out")),
    }
    Ok(())
}

fn response_format(format: &Value) -> Result<Value, ApiError> {
    match format["type"].as_str() {
        _ if format.is_null() => Ok(Value::Null),
        Some("text") => Ok(Value::Null),
        Some("json_object") => Ok(format.clone()),
        Some("json_schema") if !format["schema"].is_object() => Err(wrong("text.format.schema", "an object")),
        Some("json_schema") if !format["name"].is_string() => Err(wrong("text.format.name", "a string")),
        Some("json_schema") => Ok(json!({"type": "json_schema", "json_schema": without_type(format)})),
        _ => Err(wrong("text.format.type", "text, json_object or json_schema")),
    }
}

/// The function tools in chat's shape, and the search tool.
fn tools(tools: &Value) -> Result<(Vec<Value>, Option<FileSearch>), ApiError> {
    let (mut functions, mut file_search) = (Vec::new(), None);
    for (index, tool) in typed::<Option<Vec<Value>>>(tools, "tools")?.iter().flatten().enumerate() {
        let param = format!("tools[{index}]");
        match tool["type"].as_str() {
            Some("function") if !tool["name"].is_string() => return Err(wrong(&format!("{param}.name"), "a string")),
            Some("function") => {
                let mut function = without_type(tool);
                function.retain(|name, _| FUNCTION_FIELDS.contains(&name.as_str()));
                functions.push(json!({"type": "function", "function": function}));
            }
            Some("file_search") if file_search.is_some() => {
                return Err(unsupported(&param, "give one file_search tool"));
            }
            Some("file_search") => {
                file_search =
                    Some(FileSearch { param: param.clone(), ..typed(Value::from(without_type(tool)), &param)? })
            }
            _ => return Err(unsupported(&format!("{param}.type"), "use function or file_search")),
        }
    }
    Ok((functions, file_search))
}

fn tool_choice(choice: &Value) -> Result<Option<Value>, ApiError> {
    match (choice.as_str(), choice["type"].as_str()) {
        _ if choice.is_null() => Ok(None),
        (Some("auto" | "none" | "required"), _) => Ok(Some(choice.clone())),
        (_, Some("function")) => Ok(Some(json!({"type": "function", "function": {"name": choice["name"]}}))),
        (_, Some("file_search")) => Ok(None),
        _ => Err(unsupported("tool_choice", "use auto, none, required, or name a function or file_search")),
    }
}

fn without_type(object: &Value) -> Object {
    let fields = object.as_object().into_iter().flatten().filter(|(name, value)| *name != "type" && !value.is_null());
    fields.map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn echo(given: &Object) -> Object {
    let defaults = json!({
        "model": null, "instructions": null, "max_output_tokens": null, "metadata": {}, "parallel_tool_calls": true,
        "previous_response_id": null, "reasoning": null, "store": false, "temperature": null, "top_p": null,
        "text": {"format": {"type": "text"}}, "tool_choice": "auto", "tools": [], "truncation": "disabled",
    });
    let fields = defaults.as_object().into_iter().flatten();
    fields.map(|(name, default)| (name.clone(), given.get(name).unwrap_or(default).clone())).collect()
}
