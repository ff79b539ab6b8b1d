//! OpenAI's Responses API, translated to and from the chat turn that the proxy runs. It keeps no state.

mod encoder;
mod input;
mod items;
mod request;
mod sealed;

pub(crate) use encoder::ResponsesEncoder;
pub(crate) use request::{FileSearch, ResponsesRequest};

use super::ApiError;

fn unsupported(param: &str, advice: &str) -> ApiError {
    let mut error = ApiError::invalid(Some(param), format!("`{param}` is not supported: {advice}"));
    error.code = "unsupported_parameter".into();
    error
}

const STATELESS: &str = "this proxy keeps no state, so send the whole conversation as `input`, with `store: false`";
