//! Turns `input` into chat messages.

use serde_json::{Value, json};

use super::{STATELESS, sealed::Sealed, unsupported};
use crate::wire::{ApiError, message};

/// Many chat templates take one system message, and only in first place. So all of them are joined there.
pub(super) fn messages(instructions: Option<String>, input: &Value) -> Result<Vec<Value>, ApiError> {
    let (systems, others): (Vec<_>, Vec<_>) = convert(input)?.into_iter().partition(message::is_system);
    let texts = instructions.into_iter().chain(systems.iter().map(message::text));
    let system = texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n");
    Ok((!system.is_empty()).then(|| message::new("system", &system)).into_iter().chain(others).collect())
}

fn convert(input: &Value) -> Result<Vec<Value>, ApiError> {
    let items = match input {
        Value::String(text) => return Ok(vec![message::new("user", text)]),
        Value::Array(items) if !items.is_empty() => items,
        _ => return Err(wrong("input", "a string or an array of at least one item")),
    };
    let last_where = |field: &str, value: &str| items.iter().rposition(|item| item[field] == value);
    let tool_loop = last_where("role", "user").unwrap_or(0)..last_where("type", "function_call_output").unwrap_or(0);
    let (mut messages, mut sealed) = (Vec::<Value>::new(), Sealed::default());
    for (index, item) in items.iter().enumerate() {
        let at = format!("input[{index}]");
        let text = |name: &str| item[name].as_str().ok_or_else(|| wrong(&format!("{at}.{name}"), "a string"));
        match item["type"].as_str().unwrap_or("message") {
            "message" => {
                let role = match text("role")? {
                    // Many chat servers do not know the newer name.
                    "system" | "developer" => "system",
                    role @ ("user" | "assistant") => role,
                    _ => return Err(wrong(&format!("{at}.role"), "user, assistant, system or developer")),
                };
                let content = content(&item["content"], &format!("{at}.content"))?;
                match (messages.last_mut().filter(|last| last["tool_calls"].is_array()), content.as_str()) {
                    // In chat, nothing may stand between a call and its output.
                    (Some(calling), Some(text)) if role == "assistant" => message::append(calling, text),
                    _ => messages.push(json!({"role": role, "content": content})),
                }
            }
            "function_call" => {
                let function = json!({"name": text("name")?, "arguments": text("arguments")?});
                add_call(&mut messages, json!({"id": text("call_id")?, "type": "function", "function": function}));
            }
            "function_call_output" => {
                let output = content(&item["output"], &format!("{at}.output"))?;
                if !output.is_string() {
                    return Err(unsupported(&format!("{at}.output"), "chat servers take only text from a tool"));
                }
                if let Some(calling) = messages.last_mut().filter(|said| said["tool_calls"].is_array()) {
                    sealed.restore(calling);
                }
                messages.push(json!({"role": "tool", "tool_call_id": text("call_id")?, "content": output}));
            }
            // An earlier response's own items, sent back with the rest of its output.
            "reasoning" => sealed.add_item(item),
            "file_search_call" => {}
            "item_reference" if is_dispensable(text("id")?, tool_loop.contains(&index)) => {}
            "item_reference" => return Err(unsupported(&format!("{at}.type"), STATELESS)),
            _ => return Err(unsupported(&format!("{at}.type"), "use message, function_call or function_call_output")),
        }
    }
    if messages.is_empty() { Err(wrong("input", "an array with at least one message")) } else { Ok(messages) }
}

/// Vercel's SDK refers to earlier items by id. A tool loop can do without its searches, thoughts and preamble.
fn is_dispensable(id: &str, in_tool_loop: bool) -> bool {
    id.starts_with("fs_") || id.starts_with("rs_") || (id.starts_with("msg_") && in_tool_loop)
}

/// Chat has one assistant message for a turn's text and all its calls.
fn add_call(messages: &mut Vec<Value>, call: Value) {
    match messages.last_mut().filter(|last| message::role(last) == "assistant").map(|last| &mut last["tool_calls"]) {
        Some(Value::Array(calls)) => calls.push(call),
        Some(none) => *none = json!([call]),
        None => messages.push(json!({"role": "assistant", "content": null, "tool_calls": [call]})),
    }
}

/// Text alone becomes a string, which every chat server takes in every role.
fn content(content: &Value, at: &str) -> Result<Value, ApiError> {
    let parts = match content {
        Value::String(_) => return Ok(content.clone()),
        Value::Array(parts) => parts.iter().enumerate().map(|(index, one)| part(one, &format!("{at}[{index}]"))),
        _ => return Err(wrong(at, "a string or an array of parts")),
    };
    let parts = parts.collect::<Result<Vec<_>, _>>()?;
    let texts: Option<Vec<_>> = parts.iter().map(|part| part["text"].as_str()).collect();
    Ok(texts.map(|texts| texts.join("\n").into()).unwrap_or_else(|| parts.clone().into()))
}

fn part(part: &Value, at: &str) -> Result<Value, ApiError> {
    let text = |name: &str| part[name].as_str().ok_or_else(|| wrong(&format!("{at}.{name}"), "a string"));
    match text("type")? {
        "input_text" | "output_text" => Ok(json!({"type": "text", "text": text("text")?})),
        "refusal" => Ok(json!({"type": "text", "text": text("refusal")?})),
        "input_image" if !part["file_id"].is_null() => Err(unsupported(&format!("{at}.file_id"), "give `image_url`")),
        "input_image" => {
            let mut image = json!({"url": text("image_url")?});
            if let Some(detail) = part["detail"].as_str() {
                image["detail"] = detail.into();
            }
            Ok(json!({"type": "image_url", "image_url": image}))
        }
        _ => Err(unsupported(&format!("{at}.type"), "use input_text or input_image, and put files in a vector store")),
    }
}

pub(super) fn wrong(param: &str, expected: &str) -> ApiError {
    ApiError::invalid(Some(param), format!("`{param}` must be {expected}"))
}
