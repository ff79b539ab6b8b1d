//! Server-sent events and chat JSON. Fields that the proxy does not own are carried along untouched.

mod chunk;
mod completion;
mod error;
pub(crate) mod fragment;
mod merge;
pub(crate) mod message;
mod output;
mod plain;
mod request;
mod responses;
pub(crate) mod sse;
mod stream;
mod tool_calls;
mod unparsed;
mod usage;

use std::borrow::Cow;

pub(crate) use chunk::{Chunk, Delta, Extras, Token, is_reasoning};
pub(crate) use completion::CompletionEncoder;
pub(crate) use error::ApiError;
pub(crate) use merge::merge_fields;
pub(crate) use output::{Ending, Output, Summary};
pub(crate) use plain::ChunkReader;
pub(crate) use request::{ChatRequest, UsageWish};
pub(crate) use responses::{FileSearch, ResponsesEncoder, ResponsesRequest};
use serde::de::DeserializeOwned;
use serde_json::Value;
pub(crate) use stream::StreamEncoder;
pub(crate) use tool_calls::ToolCalls;
pub(crate) use unparsed::{Unparsed, count_values};
pub(crate) use usage::Usage;

pub(crate) type Object = serde_json::Map<String, Value>;

/// Parses a request body, naming the field that is wrong.
pub(crate) fn parse_body<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    let value = parse_json(body).map_err(|error| ApiError::invalid(None, format!("the body is not JSON: {error}")))?;
    if !value.is_object() {
        return Err(ApiError::invalid(None, "the body must be a JSON object"));
    }
    typed(value, "")
}

/// Reads `T` from the value of the request field `field`.
pub(crate) fn typed<'a, T: serde::Deserialize<'a>>(
    value: impl serde::Deserializer<'a>,
    field: &str,
) -> Result<T, ApiError> {
    serde_path_to_error::deserialize(value).map_err(|error| {
        let path = format!("{field}.{}", error.path()).replace(".[", "[");
        let cause = error.inner().to_string();
        let cause = crate::text::clip(&cause, 300);
        match path.trim_matches('.') {
            "" => ApiError::invalid(cause.split('`').nth(1), cause),
            path => ApiError::invalid(Some(path), format!("`{path}`: {cause}")),
        }
    })
}

/// Parses JSON as leniently as Python and JavaScript do: a half of a surrogate pair becomes U+FFFD.
fn parse_json(bytes: &[u8]) -> Result<Value, serde_json::Error> {
    let bytes = bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(bytes);
    serde_json::from_slice(bytes).or_else(|error| match mend_surrogates(bytes) {
        Cow::Borrowed(_) => Err(error),
        Cow::Owned(mended) => serde_json::from_slice(&mended),
    })
}

fn mend_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    let unit = |at: usize| {
        let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    let mut mended = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(offset) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += offset;
        match (unit(at), unit(at + 6)) {
            (Some(0xD800..=0xDBFF), Some(0xDC00..=0xDFFF)) => at += 6,
            (Some(0xD800..=0xDFFF), _) => mended.to_mut()[at + 2..at + 6].copy_from_slice(b"FFFD"),
            _ => {}
        }
        at += 2;
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lone_surrogate_is_replaced_and_a_pair_is_kept() {
        assert_eq!(parse_json(br#""\ud83d\ude00 \ud83d \\ud83d""#).unwrap(), "😀 \u{FFFD} \\ud83d");
    }
}
