//! Reads and extends chat messages, whose content is a string or a list of parts.

use serde_json::{Value, json};

pub(crate) fn new(role: &str, content: &str) -> Value {
    json!({"role": role, "content": content})
}

pub(crate) fn role(message: &Value) -> &str {
    message["role"].as_str().unwrap_or_default()
}

/// `developer` is OpenAI's later name for the same role.
pub(crate) fn is_system(message: &Value) -> bool {
    matches!(role(message), "system" | "developer")
}

/// The position of the question: the last user message, but for those with which a ReAct agent goes on.
pub(crate) fn question_at(messages: &[Value]) -> Option<usize> {
    let is_scratchpad = |said| role(said) == "assistant" && texts(said).any(|it| it.contains("Action:"));
    let is_nudge = |at: usize| {
        let text = texts(&messages[at]).next().unwrap_or_default().trim();
        (text == "continue" || text.starts_with("Observation:")) && at > 0 && is_scratchpad(&messages[at - 1])
    };
    let users = (0..messages.len()).rev().filter(|&at| role(&messages[at]) == "user");
    users.clone().find(|&at| !is_nudge(at)).or(users.max())
}

/// The text of a message, without its images and files.
pub(crate) fn text(message: &Value) -> String {
    texts(message).collect::<Vec<_>>().join("\n")
}

/// The content if it is a string, or else its text parts.
pub(crate) fn texts(message: &Value) -> impl Iterator<Item = &str> {
    let parts = message["content"].as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
    message["content"].as_str().into_iter().chain(parts)
}

/// Adds a paragraph at the end, so that what came before stays a prefix.
pub(crate) fn append(message: &mut Value, paragraph: &str) {
    match &mut message["content"] {
        Value::Array(parts) => parts.push(json!({"type": "text", "text": paragraph})),
        Value::String(content) if !content.is_empty() => content.extend(["\n\n", paragraph]),
        content => *content = paragraph.into(),
    }
}

pub(crate) fn prepend(message: &mut Value, paragraph: &str) {
    match &mut message["content"] {
        Value::Array(parts) => parts.insert(0, json!({"type": "text", "text": paragraph})),
        content => *content = format!("{paragraph}\n\n{}", content.as_str().unwrap_or_default()).into(),
    }
}

/// Applies `edit` to each piece of text in a message.
pub(crate) fn edit_text(message: &mut Value, mut edit: impl FnMut(&str) -> String) {
    let texts = match message.get_mut("content") {
        Some(Value::Array(parts)) => parts.iter_mut().filter_map(|part| part.get_mut("text")).collect(),
        content => Vec::from_iter(content),
    };
    for text in texts {
        if let Value::String(text) = text {
            *text = edit(text);
        }
    }
}

/// Gives an assistant's message the reasoning fields that its deltas had.
pub(crate) fn add_reasoning(message: &mut Value, reasoning: super::Object) {
    for (name, mut value) in reasoning {
        // Reasoning that came as parts of the content stands before the text.
        if let Some(parts) = value.as_array_mut().filter(|_| name == "content") {
            parts.extend(texts(message).map(|text| json!({"type": "text", "text": text})));
        }
        message[name] = value;
    }
}
