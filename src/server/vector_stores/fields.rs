//! Request fields that several vector store routes share.

use serde::Deserialize;
use serde_json::Value;

use crate::index::Attributes;

const MAX_LABELS: usize = 16;
const MAX_KEY_CHARS: usize = 64;
const MAX_VALUE_CHARS: usize = 512;
const MAX_ITEMS: usize = 1000;

/// A file's `attributes` or a store's `metadata`, within OpenAI's limits, but for lists.
#[derive(Debug, Default, Deserialize)]
#[serde(try_from = "Attributes")]
pub(super) struct Labels(pub Attributes);

impl TryFrom<Attributes> for Labels {
    type Error = String;

    fn try_from(labels: Attributes) -> Result<Self, String> {
        let is_scalar = |value: &Value| {
            value.as_str().is_some_and(|text| text.chars().count() <= MAX_VALUE_CHARS)
                || value.is_number()
                || value.is_boolean()
        };
        let fits = |(key, value): (&String, &Value)| {
            let is_list = value.as_array().is_some_and(|items| items.len() <= MAX_ITEMS && items.iter().all(is_scalar));
            key.chars().count() <= MAX_KEY_CHARS && (is_scalar(value) || is_list)
        };
        if labels.len() <= MAX_LABELS && labels.iter().all(fits) {
            return Ok(Self(labels));
        }
        Err(format!(
            "use up to {MAX_LABELS} keys of {MAX_KEY_CHARS} characters, each with a number, a boolean, \
             a string of up to {MAX_VALUE_CHARS} characters, or a list of up to {MAX_ITEMS} of those"
        ))
    }
}

/// What a store holds, for the router.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Description(pub String);

impl TryFrom<String> for Description {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let fits = text.chars().count() <= MAX_VALUE_CHARS;
        fits.then_some(Self(text)).ok_or_else(|| format!("use up to {MAX_VALUE_CHARS} characters"))
    }
}

/// A field that must not be ignored in silence, since the caller would rely on it.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) enum Refused {}

impl TryFrom<Value> for Refused {
    type Error = &'static str;

    fn try_from(_: Value) -> Result<Self, Self::Error> {
        Err("this is not supported; leave it out")
    }
}

pub(super) fn with_attributes(files: Vec<String>, attributes: &Attributes) -> Vec<(String, Attributes)> {
    files.into_iter().map(|file| (file, attributes.clone())).collect()
}
