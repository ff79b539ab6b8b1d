//! OpenAI's cursor paging, for every list route.

use std::collections::HashMap;

use axum::{Json, extract::FromRequestParts, http::request::Parts};
use serde_json::{Value, json};

use crate::wire::ApiError;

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
    /// Whether `value` passes the query's parameter `name`, if there is one.
    pub(super) fn wants(&self, name: &str, value: &str) -> bool {
        self.0.get(name).is_none_or(|wanted| wanted == value)
    }

    /// One page of the items, in the order of their ids, so that a cursor still works once its item is deleted.
    pub(super) fn page(&self, mut open: Vec<Value>, default_limit: usize) -> Result<Json<Value>, ApiError> {
        let limit = self.0.get("limit").map_or(Some(default_limit), |limit| limit.parse().ok());
        let limit = limit
            .filter(|limit| (1..=MAX_LIMIT).contains(limit))
            .ok_or_else(|| ApiError::invalid(Some("limit"), format!("`limit` must be from 1 to {MAX_LIMIT}")))?;
        let rising = match self.0.get("order").map(String::as_str) {
            Some("asc") => true,
            Some("desc") | None => false,
            Some(_) => return Err(ApiError::invalid(Some("order"), "`order` must be \"asc\" or \"desc\"")),
        };
        let order = |a: Option<&str>, b: Option<&str>| if rising { a.cmp(&b) } else { b.cmp(&a) };
        let [after, before] = ["after", "before"].map(|cursor| self.0.get(cursor).map(String::as_str));
        open.retain(|item| {
            let id = item["id"].as_str();
            (after.is_none() || order(id, after).is_gt()) && (before.is_none() || order(id, before).is_lt())
        });
        open.sort_by(|a, b| order(a["id"].as_str(), b["id"].as_str()));
        let size = limit.min(open.len());
        let data = if before.is_some() && after.is_none() { &open[open.len() - size..] } else { &open[..size] };
        let [first, last] = [data.first(), data.last()].map(|item| item.map(|item| &item["id"]));
        let has_more = open.len() > size;
        Ok(Json(json!({"object": "list", "data": data, "first_id": first, "last_id": last, "has_more": has_more})))
    }
}
