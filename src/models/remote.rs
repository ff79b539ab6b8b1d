//! Embedders and rerankers behind HTTP, and the client that all remote models share.
//! Nothing is retried here: the caller knows whether waiting is worth it.

use std::time::Duration;

use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use async_openai::types::embeddings::{CreateEmbeddingRequest, EmbeddingInput};
use futures::FutureExt;
use futures::future::BoxFuture;
use reqwest::StatusCode;
use reqwest::header::{AUTHORIZATION, HeaderValue};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use super::scale::{Prefixes, Scale};
use super::{Embedder, ModelError, ModelSource, Purpose, Reranker, nn, root_cause};

/// The smallest limit among the common servers, that of text-embeddings-inference.
const BATCH_TEXTS: usize = 32;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_RESPONSE_BYTES: usize = 16 << 20;
const QUOTED_ERROR_CHARS: usize = 300;

pub(super) struct RemoteEmbedder {
    client: async_openai::Client<OpenAIConfig>,
    server: Server,
    id: String,
    dimensions: usize,
    prefixes: Prefixes,
    scale: Scale,
}

impl RemoteEmbedder {
    /// Embeds a few texts to learn the model's dimensions and scale.
    pub(super) async fn connect(source: &ModelSource, url: &Url, http: &reqwest::Client) -> Result<Self, ModelError> {
        let server = Server::new(source, url, http)?;
        // Every field is set, or the library would send what it finds in the OPENAI_* variables. `send` adds the key.
        let config =
            OpenAIConfig::new().with_api_base(&server.address).with_api_key("").with_org_id("").with_project_id("");
        // Replacing the library's service also removes its retries.
        let transport = server.clone();
        let service = tower::service_fn(move |factory: HttpRequestFactory| {
            let server = transport.clone();
            async move {
                let mut request = factory.build().await?;
                request.url_mut().set_query(server.url.query());
                request.headers_mut().remove(AUTHORIZATION);
                let body = server.send(request).await.map_err(|error| OpenAIError::Boxed(error.into()))?;
                Ok::<_, OpenAIError>(reqwest::Response::from(axum::http::Response::new(body)))
            }
        });
        let mut embedder = Self {
            client: async_openai::Client::build(http.clone(), config).with_http_service(service),
            server,
            id: String::new(),
            dimensions: 0,
            prefixes: Prefixes::for_name(&source.model),
            scale: Scale::default(),
        };
        let probe = embedder
            .request(vec!["dimensions".into()])
            .await
            .map_err(|cause| embedder.server.failed(cause.quoted()))?;
        embedder.dimensions = probe.first().map_or(0, Vec::len);
        // Some servers ignore the model's name, so the address is part of the identity.
        embedder.id = format!("{}@{}#{}", source.model, embedder.server.address, embedder.dimensions);
        embedder.scale = Scale::measure(&embedder).await?;
        Ok(embedder)
    }

    async fn request(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>, RemoteError> {
        // The library's own response type requires fields that several compatible servers leave out.
        #[derive(Deserialize)]
        struct Reply {
            data: Vec<Item>,
        }
        #[derive(Deserialize)]
        struct Item {
            #[serde(default)]
            index: usize,
            embedding: Vec<f32>,
        }
        let (count, input) = (texts.len(), EmbeddingInput::StringArray(texts));
        let request = CreateEmbeddingRequest { model: self.server.model.clone(), input, ..Default::default() };
        let mut reply: Reply = self.client.embeddings().create_byot(request).await.map_err(|error| match error {
            OpenAIError::JSONDeserialize(error, _) => RemoteError::Json(error),
            OpenAIError::Boxed(error) => {
                error.downcast().map_or_else(|other| RemoteError::Network(other.to_string()), |ours| *ours)
            }
            other => RemoteError::Network(other.to_string()),
        })?;
        if reply.data.len() != count {
            return Err(RemoteError::Count);
        }
        reply.data.sort_by_key(|item| item.index);
        reply.data.into_iter().map(|item| nn::unit(item.embedding).ok_or(RemoteError::Vector)).collect()
    }
}

impl Embedder for RemoteEmbedder {
    fn id(&self) -> &str {
        &self.id
    }

    fn dimensions(&self) -> usize {
        self.dimensions
    }

    fn reads(&self, _text: &str) -> bool {
        true
    }

    fn relevance(&self, cosine: f32) -> f32 {
        self.scale.relevance(cosine)
    }

    fn embed(&self, texts: Vec<String>, purpose: Purpose) -> BoxFuture<'_, Result<Vec<Vec<f32>>, ModelError>> {
        async move {
            let mut vectors = Vec::with_capacity(texts.len());
            for batch in texts.chunks(BATCH_TEXTS) {
                // OpenAI refuses a whole batch for one empty string.
                let filled = batch.iter().map(|text| if text.is_empty() { " ".into() } else { text.clone() });
                let batch = filled.map(|text| self.prefixes.apply(text, purpose)).collect();
                vectors.extend(self.request(batch).await.map_err(|cause| self.server.failed(cause))?);
            }
            if vectors.iter().any(|vector| vector.len() != self.dimensions) {
                return Err(self.server.failed(RemoteError::Vector));
            }
            Ok(vectors)
        }
        .boxed()
    }
}

pub(super) struct RemoteReranker {
    server: Server,
}

impl RemoteReranker {
    pub(super) fn new(source: &ModelSource, url: &Url, http: &reqwest::Client) -> Result<Self, ModelError> {
        Ok(Self { server: Server::new(source, url, http)? })
    }

    async fn request(&self, query: String, passages: Vec<String>) -> Result<Vec<f32>, RemoteError> {
        #[derive(Deserialize)]
        struct Reply {
            #[serde(alias = "data")]
            results: Vec<Item>,
        }
        #[derive(Deserialize)]
        struct Item {
            index: usize,
            relevance_score: f32,
        }
        let body = json!({"model": self.server.model, "query": query, "documents": passages, "top_n": passages.len()});
        let mut results = self.server.post::<Reply>(&body).await?.results;
        results.sort_by_key(|item| item.index);
        if !results.iter().map(|item| item.index).eq(0..passages.len()) {
            return Err(RemoteError::Count);
        }
        let scores = results.iter().map(|item| item.relevance_score);
        // Some servers, llama.cpp among them, return logits.
        let are_logits = scores.clone().any(|score| !(0.0..=1.0).contains(&score));
        Ok(if are_logits { scores.map(nn::sigmoid).collect() } else { scores.collect() })
    }
}

impl Reranker for RemoteReranker {
    fn reads(&self, _text: &str) -> bool {
        true
    }

    fn score(
        &self,
        query: String,
        passages: Vec<String>,
        budget: Duration,
    ) -> BoxFuture<'_, Result<Vec<f32>, ModelError>> {
        async move {
            if passages.is_empty() {
                return Ok(Vec::new());
            }
            let scores = tokio::time::timeout(budget, self.request(query, passages)).await;
            scores.unwrap_or_else(|_| Ok(Vec::new())).map_err(|cause| self.server.failed(cause))
        }
        .boxed()
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum RemoteError {
    #[error("its api_key holds a character that cannot go in an HTTP header")]
    Key,
    #[error("{0}")]
    Network(String),
    /// The server's words are not shown, since they may repeat a query or a passage.
    #[error("it answered {0}")]
    Status(StatusCode, String),
    #[error("it answered {0}: {1}")]
    Quoted(StatusCode, String),
    #[error("its answer is larger than {} MiB", MAX_RESPONSE_BYTES >> 20)]
    TooLarge,
    #[error("its answer is not in the expected shape: {0}")]
    Json(serde_json::Error),
    #[error("it did not return one result for each text")]
    Count,
    #[error("it returned a vector that is zero or has the wrong dimensions")]
    Vector,
    #[error("none of its labels is `entailment`")]
    Labels,
}

impl RemoteError {
    /// With the server's words, for a request that held no user's text. A refusal may still repeat the key.
    fn quoted(self) -> Self {
        match self {
            Self::Status(status, words) if !matches!(status.as_u16(), 401 | 403) => Self::Quoted(status, words),
            other => other,
        }
    }
}

impl From<reqwest::Error> for RemoteError {
    fn from(error: reqwest::Error) -> Self {
        Self::Network(root_cause(error))
    }
}

#[derive(Clone)]
pub(super) struct Server {
    http: reqwest::Client,
    url: Url,
    /// The URL without credentials or query, safe to print.
    address: String,
    model: String,
    authorization: Option<HeaderValue>,
}

impl Server {
    pub(super) fn new(source: &ModelSource, url: &Url, http: &reqwest::Client) -> Result<Self, ModelError> {
        let address = format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
        let mut server =
            Self { http: http.clone(), url: url.clone(), address, model: source.model.clone(), authorization: None };
        if let Some(key) = &source.api_key {
            let mut header =
                HeaderValue::try_from(format!("Bearer {key}")).map_err(|_| server.failed(RemoteError::Key))?;
            header.set_sensitive(true);
            server.authorization = Some(header);
        }
        Ok(server)
    }

    pub(super) async fn post<T: DeserializeOwned>(&self, body: &Value) -> Result<T, RemoteError> {
        let reply = self.send(self.http.post(self.url.clone()).json(body).build()?).await?;
        serde_json::from_slice(&reply).map_err(RemoteError::Json)
    }

    /// The body of a successful answer.
    async fn send(&self, mut request: reqwest::Request) -> Result<Vec<u8>, RemoteError> {
        *request.timeout_mut() = Some(REQUEST_TIMEOUT);
        if let Some(authorization) = &self.authorization {
            request.headers_mut().insert(AUTHORIZATION, authorization.clone());
        }
        let mut response = self.http.execute(request).await?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            if body.len() + chunk.len() > MAX_RESPONSE_BYTES {
                return Err(RemoteError::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        if !response.status().is_success() {
            let quote = String::from_utf8_lossy(&body).chars().take(QUOTED_ERROR_CHARS).collect();
            return Err(RemoteError::Status(response.status(), quote));
        }
        Ok(body)
    }

    pub(super) fn failed(&self, cause: RemoteError) -> ModelError {
        ModelError::Remote { url: self.address.clone(), cause }
    }
}
