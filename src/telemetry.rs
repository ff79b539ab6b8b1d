//! Traces, named as OpenTelemetry's GenAI conventions ask and sent over OTLP. No span holds a user's text.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use hyper::{HeaderMap, Request, Response};
use opentelemetry::{
    Context, KeyValue, Value,
    propagation::TextMapPropagator,
    trace::{SpanKind, Status, TraceContextExt, Tracer, TracerProvider},
};
use opentelemetry_http::{HeaderExtractor, HeaderInjector, HttpClient, HttpError};
use opentelemetry_otlp::{SpanExporter, WithExportConfig, WithHttpConfig};
use opentelemetry_sdk::{
    Resource,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider},
};
use tokio::runtime::Handle;
use url::Url;

use crate::{config::DialectName, report::Verdict, text::clip, wire::ApiError};

const EXPORT_TIMEOUT: Duration = Duration::from_secs(10);
const LAST_EXPORT_TIMEOUT: Duration = Duration::from_secs(2);
/// The cap on a span's name, which may hold a model name that a client chose.
const MAX_NAME_BYTES: usize = 128;

/// Sends nothing unless it has been given an address.
#[derive(Clone, Default)]
pub(crate) struct Telemetry(Option<(SdkTracerProvider, SdkTracer)>);

/// It ends when its last clone and its last child are dropped, unless it has been ended before.
#[derive(Clone, Default)]
pub(crate) struct Span {
    /// `None` if there is neither a caller's trace to pass on, nor anywhere to send one.
    context: Option<Context>,
    tracer: Option<SdkTracer>,
}

impl Telemetry {
    pub(crate) fn new(url: Option<&Url>, http: &reqwest::Client) -> anyhow::Result<Self> {
        let Some(url) = url else { return Ok(Self::default()) };
        let endpoint = format!("{}/v1/traces", url.as_str().trim_end_matches('/').trim_end_matches("/v1/traces"));
        let sender = Sender(http.clone(), Handle::current());
        let exporter = SpanExporter::builder().with_http().with_http_client(sender).with_endpoint(endpoint).build()?;
        let name = std::env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| "ragsplice".into());
        let version = KeyValue::new("service.version", env!("CARGO_PKG_VERSION"));
        let resource = Resource::builder().with_service_name(name).with_attribute(version).build();
        let provider = SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build();
        let tracer = provider.tracer("ragsplice");
        Ok(Self(Some((provider, tracer))))
    }

    /// The span of a whole turn, within the trace that the request's `traceparent` names.
    pub(crate) fn turn(&self, headers: &HeaderMap, model: &str) -> Span {
        let tracer = self.0.as_ref().map(|(_, tracer)| tracer.clone());
        let extract = || TraceContextPropagator::new().extract_with_context(&Context::new(), &HeaderExtractor(headers));
        let context = (tracer.is_some() || headers.contains_key("traceparent")).then(extract);
        let span = Span { context, tracer }.start("chat", model, SpanKind::Server);
        span.set("gen_ai.request.model", || clip(model, MAX_NAME_BYTES).to_owned());
        span
    }

    /// Sends what is left.
    pub(crate) async fn close(self) {
        if let Some((provider, _)) = self.0 {
            tokio::task::spawn_blocking(move || provider.shutdown_with_timeout(LAST_EXPORT_TIMEOUT)).await.ok();
        }
    }
}

impl Span {
    pub(crate) fn leg(&self, provider: DialectName, model: &str) -> Self {
        let span = self.start("chat", model, SpanKind::Client);
        span.set("gen_ai.provider.name", || provider.provider());
        span.set("gen_ai.request.model", || clip(model, MAX_NAME_BYTES).to_owned());
        span
    }

    pub(crate) fn search(&self, knowledge: &[String]) -> Self {
        let names = if self.tracer.is_some() { knowledge.join(",") } else { String::new() };
        let span = self.start("retrieval", &names, SpanKind::Internal);
        span.set("gen_ai.data_source.id", || names);
        span
    }

    /// Records the verdict on one sentence. The verifier's time is in a span of its own.
    pub(crate) fn checked(&self, verdict: Verdict) {
        let span = self.start("check", "sentence", SpanKind::Internal);
        span.set("gen_ai.evaluation.name", || "grounding");
        span.set("gen_ai.evaluation.score.label", || verdict.name());
    }

    pub(crate) fn verification(&self) -> Self {
        self.start("check", "entailment", SpanKind::Internal)
    }

    pub(crate) fn set<T: Into<Value>>(&self, key: &'static str, value: impl FnOnce() -> T) {
        self.own().inspect(|context| context.span().set_attribute(KeyValue::new(key, value())));
    }

    pub(crate) fn set_usage(&self, prompt_tokens: u64, completion_tokens: u64) {
        self.set("gen_ai.usage.input_tokens", || prompt_tokens.cast_signed());
        self.set("gen_ai.usage.output_tokens", || completion_tokens.cast_signed());
    }

    /// The error's words stay out, since they may quote the prompt.
    pub(crate) fn fail(&self, error: &ApiError) {
        self.set("error.type", || error.status.as_str().to_owned());
        self.own().inspect(|context| context.span().set_status(Status::error("")));
    }

    pub(crate) fn end_at(&self, time: SystemTime) {
        self.own().inspect(|context| context.span().end_with_timestamp(time));
    }

    /// `traceparent` and `tracestate`, for a request that is made within this span.
    pub(crate) fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if let Some(context) = &self.context {
            TraceContextPropagator::new().inject_context(context, &mut HeaderInjector(&mut headers));
        }
        if headers.get("tracestate").is_some_and(|state| state.is_empty()) {
            headers.remove("tracestate");
        }
        headers
    }

    fn own(&self) -> Option<&Context> {
        self.context.as_ref().filter(|_| self.tracer.is_some())
    }

    fn start(&self, operation: &'static str, subject: &str, kind: SpanKind) -> Self {
        let Some((tracer, parent)) = self.tracer.as_ref().zip(self.context.as_ref()) else { return self.clone() };
        let span = tracer
            .span_builder(format!("{operation} {}", clip(subject, MAX_NAME_BYTES)))
            .with_kind(kind)
            .with_attributes([KeyValue::new("gen_ai.operation.name", operation)])
            .start_with_context(tracer, parent);
        Self { context: Some(parent.with_span(span)), tracer: Some(tracer.clone()) }
    }
}

/// The exporter has a thread of its own, and the proxy's client needs the runtime.
#[derive(Debug)]
struct Sender(reqwest::Client, Handle);

#[async_trait::async_trait]
impl HttpClient for Sender {
    async fn send_bytes(&self, request: Request<Bytes>) -> Result<Response<Bytes>, HttpError> {
        let request = reqwest::RequestBuilder::from_parts(self.0.clone(), request.try_into()?).timeout(EXPORT_TIMEOUT);
        let status = self.1.spawn(async { request.send().await.map(|response| response.status()) }).await??;
        Ok(Response::builder().status(status).body(Bytes::new())?)
    }
}
