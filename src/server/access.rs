//! The door: who may call which route.

use std::{net::IpAddr, sync::Arc};

use axum::{
    RequestExt,
    extract::{MatchedPath, RawPathParams, Request, State},
    http::{
        HeaderMap, StatusCode,
        header::{AUTHORIZATION, HOST, ORIGIN},
    },
    middleware::Next,
    response::Response,
};
use url::Url;

use super::{
    App,
    keys::{Grant, Right},
    replication, vector_stores,
};
use crate::{
    metrics::METRICS,
    upstream::{Caller, Upstream},
    wire::ApiError,
};

/// Gives the handler the request's `Arc<Grant>` and `Seat` as extensions.
pub(super) async fn guard(
    State(app): State<Arc<App>>,
    route: MatchedPath,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let (grant, route) = (app.authenticate(request.headers())?, route.as_str());
    // Checked here for every route, so that no handler can forget it. What is out of scope looks absent.
    if let Ok(parameters) = request.extract_parts::<RawPathParams>().await
        && let Some((_, name)) = parameters.iter().find(|(key, _)| matches!(*key, "store" | "knowledge"))
        && !grant.knowledge.has(name)
    {
        return Err(vector_stores::no_such_store(name));
    }
    if route.starts_with("/v1/files") || (route.starts_with("/v1/vector_stores") && !route.ends_with("/search")) {
        if !request.method().is_safe() {
            grant.require(Right::Write)?;
        }
        if let Some(replica) = &app.engine.replica {
            let _seat = app.allowance.seat("the proxy")?;
            return replication::forward(&app, replica, request).await;
        }
    }
    // Scrapers, replicas and the page's polling must get through when the proxy is busiest.
    let is_limited = route.starts_with("/v1/") || route.starts_with("/documents/");
    let seat = if is_limited { app.admit(&grant).await? } else { Default::default() };
    request.extensions_mut().insert(grant);
    request.extensions_mut().insert(seat.clone());
    Ok(next.run(request).await)
}

impl App {
    pub(super) fn authenticate(&self, headers: &HeaderMap) -> Result<Arc<Grant>, ApiError> {
        let local = if self.config.has_keys() { Ok(()) } else { check_local(headers, self) };
        local.and_then(|()| self.keyring.identify(headers)).inspect_err(|_| {
            METRICS.refusals.get_or_create(&[("reason", "access")]).inc();
        })
    }

    /// A client's `Authorization` goes upstream only when neither side has a key configured.
    pub(super) fn caller(&self, headers: &HeaderMap, upstream: &Upstream) -> Caller {
        let passes = !self.config.has_keys() && !upstream.has_key();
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
    let origin = headers.get(ORIGIN).map(|origin| origin.to_str().ok().and_then(|origin| origin.parse().ok()));
    // The proxy's own page has the host that was just accepted as its origin.
    let foreign_origin =
        origin.is_some_and(|origin| (origin.is_none() || origin != host_url(headers)) && !is_ours(origin));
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
