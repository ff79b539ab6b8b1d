//! Who may call the proxy.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{
        HeaderMap, StatusCode,
        header::{AUTHORIZATION, HOST, ORIGIN},
    },
    middleware::Next,
    response::Response,
};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use url::Url;

use super::App;
use crate::{
    upstream::{Caller, Upstream},
    wire::ApiError,
};

pub(super) async fn guard(State(app): State<Arc<App>>, request: Request, next: Next) -> Result<Response, ApiError> {
    match &app.config.api_key {
        Some(key) => check_key(request.headers(), key.expose())?,
        None => check_local(request.headers(), &app)?,
    }
    Ok(next.run(request).await)
}

impl App {
    /// A client's `Authorization` goes upstream only when neither side has a key configured.
    pub(super) fn caller(&self, headers: &HeaderMap, upstream: &Upstream) -> Caller {
        let passes = self.config.api_key.is_none() && !upstream.has_key();
        let mut credentials = headers.get(AUTHORIZATION).filter(|_| passes).cloned();
        credentials.iter_mut().for_each(|value| value.set_sensitive(true));
        Caller(credentials)
    }

    /// The address under which this client reaches the proxy.
    pub(super) fn base_url(&self, headers: &HeaderMap) -> String {
        let asked = || host_url(headers).map(|url| url.origin().ascii_serialization());
        let configured = self.config.public_url.as_ref().map(Url::to_string);
        configured.or_else(asked).unwrap_or_else(|| format!("http://{}", self.config.listen))
    }
}

fn check_key(headers: &HeaderMap, key: &str) -> Result<(), ApiError> {
    let header = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let bearer =
        header.and_then(|value| value.split_once(' ')).filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    // Hashing first hides the key's length too.
    let message = match bearer {
        Some((_, given)) if Sha256::digest(given.trim())[..].ct_eq(&Sha256::digest(key)[..]).into() => return Ok(()),
        Some(_) => "the API key is wrong",
        None => "send the proxy's API key as `Authorization: Bearer KEY`",
    };
    Err(ApiError::new(StatusCode::UNAUTHORIZED, "invalid_api_key", message))
}

/// Without a key, a web page in the user's browser must not be able to reach the documents.
fn check_local(headers: &HeaderMap, app: &App) -> Result<(), ApiError> {
    let public_host = app.config.public_url.as_ref().and_then(Url::host_str);
    let is_ours = |url: Option<Url>| {
        url.as_ref().and_then(Url::host_str).is_some_and(|host| {
            let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
            host == "localhost" || address.is_ok_and(|address| address.is_loopback()) || Some(host) == public_host
        })
    };
    let foreign_host = !app.config.allow_unauthenticated && headers.contains_key(HOST) && !is_ours(host_url(headers));
    let foreign_origin =
        headers.get(ORIGIN).is_some_and(|origin| !is_ours(origin.to_str().ok().and_then(|o| o.parse().ok())));
    if foreign_host || foreign_origin {
        let header = if foreign_host { "Host" } else { "Origin" };
        let message = format!("this proxy has no API key, so it refuses a foreign `{header}`; start it with --api-key");
        return Err(ApiError::new(StatusCode::FORBIDDEN, "foreign_origin", message));
    }
    Ok(())
}

fn host_url(headers: &HeaderMap) -> Option<Url> {
    format!("http://{}", headers.get(HOST)?.to_str().ok()?).parse().ok()
}
