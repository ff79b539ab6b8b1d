//! Authentication and authorisation middleware: who may call which route.

use std::{net::IpAddr, sync::Arc, time::Duration};

use axum::{
    RequestExt,
    extract::{MatchedPath, RawPathParams, Request, State},
    http::{
        HeaderMap, HeaderValue, Method, StatusCode,
        header::{AUTHORIZATION, HOST, ORIGIN},
    },
    middleware::Next,
    response::{IntoResponse, Response},
};
use tower_http::cors::{AllowHeaders, AllowOrigin, Any, CorsLayer};
use url::Url;

use super::{
    admission::Permit,
    app::App,
    documents, gaps,
    keys::{Grant, Right},
    path::Path,
    replication, vector_stores,
};
use crate::{
    config::Config,
    index::Store,
    links::Links,
    metrics::METRICS,
    upstream::{Caller, Upstream},
    wire::ApiError,
};

const PREFLIGHT_LIFE: Duration = Duration::from_secs(600);

/// Gives the handler the request's `Arc<Grant>` and `Permit` as extensions.
pub(super) async fn guard(
    State(app): State<Arc<App>>,
    route: MatchedPath,
    mut request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let route = route.as_str();
    let grant = match route == documents::ROUTE && app.has_good_link(&mut request).await? {
        true => Arc::clone(&app.keyring.linked),
        false => app.authenticate(request.headers()).await?,
    };
    // The key's scope is checked here for every route, so that no handler can forget it. What is out of scope looks
    // absent.
    if let Ok(parameters) = request.extract_parts::<RawPathParams>().await
        && let Some((_, name)) = parameters.iter().find(|(key, _)| matches!(*key, "store" | "knowledge"))
        && !grant.knowledge.has(name)
    {
        return Err(vector_stores::no_such_store(name));
    }
    let is_managing =
        route.starts_with("/v1/files") || (route.starts_with("/v1/vector_stores") && !route.ends_with("/search"));
    if is_managing && !request.method().is_safe() {
        grant.require(Right::Write)?;
    }
    if let Some(replica) = app.engine.replica.as_ref().filter(|_| is_managing || route == gaps::ROUTE) {
        let permit = Permit::new(app.engine.budget.share(), [None, app.limiter.place("the proxy")?]);
        let forwarding = async { replication::forward(&app, replica, &permit, request).await.into_response() };
        return Ok(permit.clone().hold(forwarding).await);
    }
    // Scrapers, replicas and the page's polling must get through when the proxy is busiest.
    let is_limited = route.starts_with("/v1/") || route.starts_with("/documents/");
    let permit =
        if is_limited { app.admit(&grant).await? } else { Permit::new(app.engine.budget.share(), [None, None]) };
    request.extensions_mut().insert(grant);
    request.extensions_mut().insert(permit.clone());
    Ok(permit.hold(next.run(request)).await)
}

impl App {
    pub(super) async fn admit(&self, grant: &Grant) -> Result<Permit, ApiError> {
        let places = [grant.limiter.place("this key")?, self.limiter.place("the proxy")?];
        grant.limiter.count(&grant.name, self.engine.redis.as_deref()).await?;
        Ok(Permit::new(self.engine.budget.share(), places))
    }

    pub(super) async fn authenticate(&self, headers: &HeaderMap) -> Result<Arc<Grant>, ApiError> {
        let identified = match self.config.has_keys() {
            true => self.keyring.identify(headers).await,
            false => check_local(headers, self).and(self.keyring.identify(headers).await),
        };
        identified.inspect_err(|_| _ = METRICS.refusals.get_or_create(&[("reason", "access")]).inc())
    }

    /// Whether a request for a document has a valid signature. If the request has a key, the key decides instead.
    async fn has_good_link(&self, request: &mut Request) -> Result<bool, ApiError> {
        let Some(signer) = self.signer.clone().filter(|_| !request.headers().contains_key(AUTHORIZATION)) else {
            return Ok(false);
        };
        let query = request.uri().query().unwrap_or_default().as_bytes();
        let field =
            |name: &str| url::form_urlencoded::parse(query).find(|(key, _)| key == name).map(|it| it.1.into_owned());
        let Some((expires, signature)) = field("expires").zip(field("signature")) else { return Ok(false) };
        let Path((knowledge, name)) = request.extract_parts::<Path<(String, String)>>().await?;
        let verify =
            move |store: &Store| signer.verify(store, [&knowledge, &name], expires.parse().unwrap_or(0), &signature);
        let message =
            "this link has expired, or its document has been removed or given other readers; ask again for a new one";
        let is_good = self.engine.store().search(verify).await?;
        is_good.then_some(true).ok_or_else(|| ApiError::new(StatusCode::FORBIDDEN, "invalid_link", message))
    }

    /// A client's `Authorization` goes upstream only when neither side has a key configured.
    pub(super) fn caller(&self, headers: &HeaderMap, upstream: &Upstream) -> Caller {
        let passes = !self.config.has_keys() && !upstream.has_key();
        let mut credentials = headers.get(AUTHORIZATION).filter(|_| passes).cloned();
        credentials.iter_mut().for_each(|value| value.set_sensitive(true));
        Caller { credentials, ..Caller::default() }
    }

    pub(super) fn links(&self, headers: &HeaderMap) -> Links {
        let asked = || host_url(headers).map(|url| url.origin().ascii_serialization());
        let configured = self.config.public_url.as_ref().map(Url::to_string);
        let own_url = configured.or_else(asked).unwrap_or_else(|| format!("http://{}", self.config.listen));
        Links { own_url, config: Arc::clone(&self.config), signer: self.signer.clone() }
    }
}

/// Lets the pages of the configured origins call the API.
pub(super) fn cors(config: &Config) -> CorsLayer {
    let origins = config.cors_origins.clone();
    CorsLayer::new()
        .allow_origin(AllowOrigin::predicate(move |origin, _| is_listed(&origins, origin)))
        .allow_methods([Method::GET, Method::POST, Method::DELETE])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers(Any)
        .max_age(PREFLIGHT_LIFE)
}

fn is_listed(origins: &[String], origin: &HeaderValue) -> bool {
    origins.iter().any(|listed| listed == "*" || origin == listed.trim_end_matches('/'))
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
    let origin = headers.get(ORIGIN).filter(|origin| !is_listed(&app.config.cors_origins, origin));
    let origin = origin.map(|origin| origin.to_str().ok().and_then(|origin| origin.parse().ok()));
    // The proxy's own page has the host that was just accepted as its origin.
    let foreign_origin =
        origin.is_some_and(|origin| (origin.is_none() || origin != host_url(headers)) && !is_ours(origin));
    if foreign_host || foreign_origin {
        let (header, fix) = if foreign_host { ("Host", "--api-key") } else { ("Origin", "--cors-origin or --api-key") };
        let message = format!("this proxy has no API key, so it refuses a foreign `{header}`; start it with {fix}");
        return Err(ApiError::new(StatusCode::FORBIDDEN, "foreign_origin", message));
    }
    Ok(())
}

fn host_url(headers: &HeaderMap) -> Option<Url> {
    format!("http://{}", headers.get(HOST)?.to_str().ok()?).parse().ok()
}
