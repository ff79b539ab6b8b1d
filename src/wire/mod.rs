//! Server-sent events and chat JSON. Fields that the proxy does not own are carried along untouched.

mod chunk;
mod completion;
mod error;
pub(crate) mod fragment;
mod lenient;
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

pub(crate) use chunk::{Chunk, Delta, Extras, Token, is_reasoning};
pub(crate) use completion::CompletionEncoder;
pub(crate) use error::ApiError;
use lenient::parse_json;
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
