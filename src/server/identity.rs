//! Whom a request reads for: the user and groups that its key or its token names.

use axum::http::HeaderMap;

use crate::{
    config::split_names,
    index::{GROUP_PREFIX, Viewer},
    wire::ApiError,
};

pub(super) const USER_HEADER: &str = "x-ragsplice-user";
pub(super) const GROUPS_HEADER: &str = "x-ragsplice-groups";
const MAX_USER_BYTES: usize = 512;

/// `None` if neither header is there.
pub(super) fn from_headers(headers: &HeaderMap) -> Result<Option<Viewer>, ApiError> {
    let text = |name: &str| {
        let mut values = headers.get_all(name).iter();
        // A repeated header is refused: a gateway may have added its own after the client's, and either could be
        // picked.
        match (values.next().map(|value| str::from_utf8(value.as_bytes())), values.next()) {
            (None, _) => Ok(None),
            (Some(Ok(text)), None) => Ok(Some(text)),
            _ => Err(ApiError::invalid(None, format!("send `{name}` once, in UTF-8"))),
        }
    };
    match (text(USER_HEADER)?, text(GROUPS_HEADER)?) {
        (None, None) => Ok(None),
        (user, groups) => viewer(user.unwrap_or_default(), split_names(groups.unwrap_or_default())).map(Some),
    }
}

pub(super) fn viewer(user: &str, groups: impl IntoIterator<Item = String>) -> Result<Viewer, ApiError> {
    let user = user.trim();
    if user.starts_with(GROUP_PREFIX) || user.len() > MAX_USER_BYTES {
        let message =
            format!("a user's name has up to {MAX_USER_BYTES} bytes, and does not begin with `{GROUP_PREFIX}`");
        return Err(ApiError::invalid(None, message));
    }
    Ok(Viewer::named(Some(user.to_owned()).filter(|user| !user.is_empty()), groups))
}
