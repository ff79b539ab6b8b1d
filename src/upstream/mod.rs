//! The HTTP client for model servers, and what has been learned about each model.

mod dialect;
mod failure;
mod leg;
mod probe;
mod scorer;
mod target;
mod window;

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
pub(crate) use dialect::Encoding;
use dialect::{Dialect, Promise};
pub(crate) use failure::{Complaint, Failure};
use hyper::{
    HeaderMap, StatusCode,
    header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, HeaderValue},
};
pub(crate) use leg::{Frame, Leg};
use moka::future::Cache;
pub(crate) use scorer::Scorer;
use serde_json::Value;
pub(crate) use target::Target;
use url::Url;

use crate::{
    breaker::{Breaker, Proof},
    config::{self, Continuation, DialectName},
    http::{CONNECT_TIMEOUT, endpoint, http_client, read_capped, root_cause},
    splice::Overlap,
    wire::{ApiError, Object, Unparsed, message},
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_ERROR_BYTES: usize = 1 << 20;
const MAX_MODEL_LIST_BYTES: usize = 16 << 20;
const MAX_REMEMBERED: u64 = 4096;
/// After this long, a model gets another chance at what it refused.
const MEMORY: Duration = Duration::from_secs(600);
/// Short, since a model that is loaded again may get another window.
const WINDOW_MEMORY: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct Upstream {
    pub name: String,
    pub dialect: &'static Dialect,
    /// Consulted only where there is a fallback to go to.
    pub breaker: Arc<Breaker>,
    settings: config::Upstream,
    chat_url: Url,
    event_bytes: usize,
    http: reqwest::Client,
    lacks: Cache<(String, Feature), ()>,
    probed_prefill: Cache<String, bool>,
    /// The models whose probe a turn has lately waited for in vain.
    slow_probes: Cache<String, ()>,
    /// What the server has said of each model's window.
    windows: Cache<String, Option<usize>>,
}

/// Something that the proxy adds to a request, and can do without.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Feature {
    /// Some servers refuse logprobs only beside tools.
    Logprobs {
        with_tools: bool,
    },
    StreamUsage,
    Prefill,
    /// The `tool` trigger's functions.
    Tools,
    /// A stream, where the client did not ask for one.
    Streaming,
}

/// What a request to an upstream has of the client's.
#[derive(Debug, Clone, Default)]
pub(crate) struct Caller {
    /// Only where they may be passed on.
    pub credentials: Option<HeaderValue>,
    /// The headers of the trace that the request belongs to.
    pub trace: HeaderMap,
}

impl Upstream {
    pub(crate) fn new(name: &str, settings: config::Upstream, event_bytes: usize) -> reqwest::Result<Self> {
        let http =
            http_client().read_timeout(settings.timeout_ms.duration()).redirect(reqwest::redirect::Policy::none());
        Ok(Self {
            dialect: Dialect::of(settings.dialect, &settings.url),
            name: name.into(),
            chat_url: endpoint(&settings.url, "chat/completions"),
            breaker: Breaker::new(format!("upstream {name}")),
            settings,
            event_bytes,
            http: http.build()?,
            lacks: Cache::builder().max_capacity(MAX_REMEMBERED).time_to_live(MEMORY).build(),
            probed_prefill: Cache::builder().max_capacity(MAX_REMEMBERED).time_to_live(MEMORY * 6).build(),
            slow_probes: Cache::builder().max_capacity(MAX_REMEMBERED).time_to_live(MEMORY).build(),
            windows: Cache::builder().max_capacity(MAX_REMEMBERED).time_to_live(WINDOW_MEMORY).build(),
        })
    }

    /// Sends a chat request. The future owns what it needs, so a turn can hold it.
    pub(crate) fn open(&self, body: &Object, caller: &Caller) -> impl Future<Output = Result<Leg, Failure>> + use<> {
        self.open_with(body, &Unparsed::default(), caller)
    }

    pub(crate) fn open_with(
        &self,
        body: &Object,
        unparsed: &Unparsed,
        caller: &Caller,
    ) -> impl Future<Output = Result<Leg, Failure>> + use<> {
        // Sized ahead, since growing a long prompt's buffer costs more than writing it.
        let messages = body.get("messages").and_then(Value::as_array).into_iter().flatten();
        let text_bytes: usize = messages.flat_map(message::texts).map(str::len).sum();
        let mut json = Vec::with_capacity(text_bytes + text_bytes / 16 + 1024);
        unparsed.write(body, &mut json);
        let request = self
            .http
            .post(self.chat_url.clone())
            .header(CONTENT_TYPE, HeaderValue::from_static("application/json"))
            .body(json);
        let (request, limit, breaker) = (self.authorise(request, caller), self.event_bytes, Arc::clone(&self.breaker));
        let has_key = self.has_key();
        async move {
            let response = send(request).await.inspect_err(|failure| report(&breaker, failure, has_key, Proof::Began));
            Ok(Leg::new(response?, limit, breaker))
        }
    }

    /// Sends an embeddings request. Gives the headers to pass on, and the response with its body unread.
    pub(crate) async fn embeddings(
        &self,
        body: Vec<u8>,
        caller: &Caller,
    ) -> Result<(HeaderMap, reqwest::Response), Failure> {
        let request =
            self.http.post(endpoint(&self.settings.url, "embeddings")).header(CONTENT_TYPE, "application/json");
        let response = send(self.authorise(request.body(body), caller)).await?;
        Ok((relayed_headers(response.headers()), response))
    }

    /// Asks for the list of models, which costs nothing, to learn whether the server is there and takes the key.
    pub(crate) async fn probe_health(&self) {
        let request = self.http.get(endpoint(&self.settings.url, "models")).timeout(CONNECT_TIMEOUT);
        match send(self.authorise(request, &Caller::default())).await {
            // Not every server has that route, and some keys may do nothing but chat.
            Err(failure)
                if matches!(failure.status().as_u16(), 401 | 502..) && !failure.is_about(Complaint::Permission) =>
            {
                report(&self.breaker, &failure, self.has_key(), Proof::Reached);
            }
            _ => self.breaker.prove(Proof::Reached),
        }
    }

    /// The body of `GET /models`.
    pub(crate) async fn models(&self, caller: &Caller) -> Result<Bytes, Failure> {
        let request = self.http.get(endpoint(&self.settings.url, "models")).timeout(CONNECT_TIMEOUT);
        Ok(read_capped(send(self.authorise(request, caller)).await?, MAX_MODEL_LIST_BYTES).await)
    }

    pub(crate) fn has_key(&self) -> bool {
        self.settings.api_key.is_some()
    }

    pub(crate) fn opens_thought(&self) -> bool {
        self.settings.opens_thought
    }

    pub(crate) fn lacks(&self, model: &str, feature: Feature) -> bool {
        let never = matches!(feature, Feature::Logprobs { .. }) && self.dialect.logprobs.is_none();
        never || self.lacks.contains_key(&(model.into(), feature))
    }

    pub(crate) async fn learn_lack(&self, model: &str, feature: Feature) {
        if self.lacks.entry((model.into(), feature)).or_insert(()).await.is_fresh() {
            tracing::info!(model, ?feature, "the upstream lacks this; going on without it");
        }
    }

    /// How `model`'s answers are continued: by prefill only if that is configured, promised or shown by a probe.
    pub(crate) async fn overlap(self: &Arc<Self>, model: &str, caller: &Caller) -> Overlap {
        let prefills = match (self.settings.continuation, self.dialect.promise(&self.settings.url)) {
            _ if self.lacks(model, Feature::Prefill) => false,
            (Continuation::Prefill, _) | (Continuation::Auto, Promise::Always) => true,
            (Continuation::Auto, Promise::Probe) => self.passes_probe(model, caller).await,
            _ => false,
        };
        match (prefills, self.dialect.echoes) {
            (false, _) => Overlap::AfterInstruction,
            (true, true) => Overlap::AfterEchoedPrefill,
            (true, false) => Overlap::AfterPrefill,
        }
    }

    /// A slow probe runs on, since Ollama stops loading a model whose client leaves. Turns do without it meanwhile.
    async fn passes_probe(self: &Arc<Self>, model: &str, caller: &Caller) -> bool {
        if let Some(verdict) = self.probed_prefill.get(model).await {
            return verdict;
        }
        if self.slow_probes.contains_key(model) {
            return false;
        }
        let (upstream, name, caller) = (Arc::clone(self), model.to_owned(), caller.clone());
        let probing = tokio::spawn(async move {
            let probe = async { upstream.probe_prefill(&name, &caller).await.ok() };
            upstream.probed_prefill.optionally_get_with_by_ref(&name, probe).await
        });
        let verdict = tokio::time::timeout(PROBE_TIMEOUT, probing).await;
        if verdict.is_err() {
            self.slow_probes.insert(model.into(), ()).await;
        }
        matches!(verdict, Ok(Ok(Some(true))))
    }

    fn authorise(&self, request: reqwest::RequestBuilder, caller: &Caller) -> reqwest::RequestBuilder {
        // Compression makes servers buffer a stream. One that compresses regardless is still understood.
        let request = request.header(ACCEPT_ENCODING, "identity").headers(caller.trace.clone());
        match (&self.settings.api_key, &caller.credentials) {
            (Some(key), _) if self.dialect.name == DialectName::Azure => request.header("api-key", key.expose()),
            (Some(key), _) => request.bearer_auth(key.expose()),
            (None, Some(credentials)) => request.header(AUTHORIZATION, credentials),
            (None, None) => request,
        }
    }
}

/// Tells the breaker what an error says of the server. A client's own key says nothing of it.
fn report(breaker: &Breaker, failure: &Failure, has_key: bool, attempted: Proof) {
    let error = &failure.error;
    let is_down = failure.is_common_outage() || (has_key && error.status == StatusCode::UNAUTHORIZED);
    match (is_down, error.original.is_some()) {
        // An upstream's own words may quote the prompt.
        (true, true) => breaker.fail_before(attempted, format!("it answered {}", error.status)),
        (true, false) => breaker.fail(error.message.clone()),
        (false, _) => breaker.prove(attempted),
    }
}

async fn send(request: reqwest::RequestBuilder) -> Result<reqwest::Response, Failure> {
    let response = request.send().await.map_err(|error| match error.is_timeout() {
        true => ApiError::new(StatusCode::GATEWAY_TIMEOUT, "upstream_timeout", "the upstream did not answer in time"),
        false => ApiError::upstream(format!("cannot reach the upstream: {}", root_cause(error))),
    })?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    if status.is_redirection() {
        return Err(ApiError::upstream(format!(
            "the upstream answered {status}; configure the address that it moved to"
        ))
        .into());
    }
    let headers = relayed_headers(response.headers());
    Err(ApiError::relayed(status, headers, read_capped(response, MAX_ERROR_BYTES).await).into())
}

/// The headers that go with a body which reaches the client as it is.
fn relayed_headers(headers: &HeaderMap) -> HeaderMap {
    let mut passed = leg::passed_headers(headers);
    passed.extend(headers.get(CONTENT_TYPE).map(|kind| (CONTENT_TYPE, kind.clone())));
    passed
}
