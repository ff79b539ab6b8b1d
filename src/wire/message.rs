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

/// The position of the question.
pub(crate) fn last_user(messages: &[Value]) -> Option<usize> {
    messages.iter().rposition(|candidate| role(candidate) == "user")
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
