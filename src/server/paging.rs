//! OpenAI's cursor paging, for every list route.

use std::collections::HashMap;

use axum::{Json, extract::FromRequestParts, http::request::Parts};
use serde_json::{Value, json};

use crate::{index::Span, wire::ApiError};

const MAX_LIMIT: usize = 10_000;

/// The query string of a list request.
pub(super) struct Paging(HashMap<String, String>);

impl<S: Sync> FromRequestParts<S> for Paging {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Ok(Self(url::form_urlencoded::parse(parts.uri.query().unwrap_or("").as_bytes()).into_owned().collect()))
    }
}

impl Paging {
    pub(super) fn get(&self, name: &str) -> Option<String> {
        self.0.get(name).cloned()
    }

    /// The ids to read, and one more. A cursor is only compared with, so it still works once its item is deleted.
    pub(super) fn span(&self, default_limit: usize) -> Result<Span, ApiError> {
        let limit = self.0.get("limit").map_or(Some(default_limit), |limit| limit.parse().ok());
        let limit = limit
            .filter(|limit| (1..=MAX_LIMIT).contains(limit))
            .ok_or_else(|| ApiError::invalid(Some("limit"), format!("`limit` must be from 1 to {MAX_LIMIT}")))?;
        let (above, below, is_falling) = match self.0.get("order").map(String::as_str) {
            Some("asc") => (self.get("after"), self.get("before"), false),
            Some("desc") | None => (self.get("before"), self.get("after"), true),
            Some(_) => return Err(ApiError::invalid(Some("order"), "`order` must be \"asc\" or \"desc\"")),
        };
        Ok(Span { above, below, is_falling: is_falling != self.goes_back(), limit: limit + 1 })
    }

    /// The page of the items that were read for `span`.
    pub(super) fn page(&self, span: &Span, mut data: Vec<Value>) -> Json<Value> {
        let has_more = data.len() == span.limit;
        data.truncate(span.limit - 1);
        if self.goes_back() {
            data.reverse();
        }
        let [first, last] = [data.first(), data.last()].map(|item| item.map(|item| item["id"].clone()));
        let mut page =
            json!({"object": "list", "data": null, "first_id": first, "last_id": last, "has_more": has_more});
        page["data"] = data.into();
        Json(page)
    }

    /// The page before a cursor is read from the cursor backwards.
    fn goes_back(&self) -> bool {
        self.0.contains_key("before") && !self.0.contains_key("after")
    }
}
