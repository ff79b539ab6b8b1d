//! An embedder behind OpenAI's embeddings API.

use std::time::Duration;

use async_openai::config::OpenAIConfig;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use async_openai::types::embeddings::{CreateEmbeddingRequest, EmbeddingInput};
use futures::FutureExt;
use futures::future::BoxFuture;
use reqwest::StatusCode;
use reqwest::header::AUTHORIZATION;
use serde::Deserialize;
use url::Url;

use super::{RemoteError, Server};
use crate::config;
use crate::models::scale::{Prefixes, Scale};
use crate::models::{Embedder, ModelError, ModelLocation, Purpose, nn};
use crate::text::clip;

/// The limit of text-embeddings-inference.
const DEFAULT_BATCH_SIZE: usize = 32;
const MIN_PAUSE: Duration = Duration::from_secs(1);
const MAX_PAUSE: Duration = Duration::from_secs(600);
/// How often one batch is sent again. Where the server names no time, the pause doubles each time.
const BACK_OFFS: u32 = 5;

pub(in crate::models) struct RemoteEmbedder {
    client: async_openai::Client<OpenAIConfig>,
    server: Server,
    id: String,
    dimensions: usize,
    asked_dimensions: Option<u32>,
    batch_size: usize,
    prefixes: Prefixes,
    scale: Scale,
}

impl RemoteEmbedder {
    /// Embeds a few texts to learn the model's dimensions and scale.
    pub(in crate::models) async fn connect(
        location: &ModelLocation,
        url: &Url,
        settings: &config::Embedding,
        http: &reqwest::Client,
    ) -> Result<Self, ModelError> {
        let server = Server::new(location, url, http)?;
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
        let usual = Prefixes::for_name(&location.model);
        let mut embedder = Self {
            client: async_openai::Client::build(http.clone(), config).with_http_service(service),
            server,
            id: String::new(),
            dimensions: 0,
            asked_dimensions: settings.dimensions.map(Into::into),
            batch_size: settings.batch_size.map_or(DEFAULT_BATCH_SIZE, Into::into),
            prefixes: Prefixes {
                query: settings.query_prefix.clone().unwrap_or(usual.query),
                passage: settings.passage_prefix.clone().unwrap_or(usual.passage),
            },
            scale: Scale::default(),
        };
        let probe = embedder
            .request(vec!["dimensions".into()])
            .await
            .map_err(|cause| embedder.server.failed(cause.quoted()))?;
        embedder.dimensions = probe.first().map_or(0, Vec::len);
        // Some servers ignore the model's name, so the address is part of the identity.
        embedder.id = format!("{}@{}#{}", location.model, embedder.server.address, embedder.dimensions);
        // So is the prefix. Stores from before it could be set have E5's or none, and keep their vectors.
        if embedder.prefixes.passage != Prefixes::for_e5(&location.model).unwrap_or_default().passage {
            embedder.id = format!("{} {:?}", embedder.id, embedder.prefixes.passage);
        }
        embedder.scale = Scale::measure(&embedder).await?;
        Ok(embedder)
    }

    /// A refused batch is halved, and so is a text that is refused alone, so that no text holds up the others.
    async fn embed_all(&self, mut texts: Vec<String>, purpose: Purpose) -> Result<Vec<Vec<f32>>, RemoteError> {
        let (mut vectors, mut size) = (Vec::with_capacity(texts.len()), self.batch_size);
        while vectors.len() < texts.len() {
            let rest = &mut texts[vectors.len()..];
            let count = size.min(rest.len());
            let batch = &mut rest[..count];
            match (self.request_patiently(batch, purpose).await, batch) {
                (Ok(made), _) => {
                    vectors.extend(made);
                    size = if count == 1 { self.batch_size } else { size };
                }
                (Err(error), _) if !refuses_input(&error) => return Err(error),
                (Err(error), [only]) if only.is_empty() => return Err(error.quoted()),
                (Err(error), [only]) => {
                    tracing::warn!(%error, bytes = only.len(), "the embedder refused a text; sending its first half");
                    *only = clip(only, only.len() / 2).into();
                }
                (Err(_), _) => size = count.div_ceil(2),
            }
        }
        Ok(vectors)
    }

    /// Passages wait out a rate limit here, so that the batches before are not paid for again. A query cannot wait.
    async fn request_patiently(&self, texts: &[String], purpose: Purpose) -> Result<Vec<Vec<f32>>, RemoteError> {
        // OpenAI refuses a whole batch for one empty string.
        let filled = texts.iter().map(|text| if text.is_empty() { " ".into() } else { text.clone() });
        let texts: Vec<_> = filled.map(|text| self.prefixes.apply(text, purpose)).collect();
        let mut back_offs = (0..BACK_OFFS).map(|count| MIN_PAUSE * (2 << count));
        loop {
            let outcome = self.request(texts.clone()).await;
            let pause = match &outcome {
                Err(RemoteError::Pause(asked)) => back_offs.next().map(|_| (*asked).clamp(MIN_PAUSE, MAX_PAUSE)),
                Err(RemoteError::Status(StatusCode::TOO_MANY_REQUESTS, _)) => back_offs.next(),
                _ => None,
            };
            let Some(pause) = pause.filter(|_| purpose == Purpose::Passage) else { return outcome };
            tracing::info!(seconds = pause.as_secs(), "waiting for the embedder's rate limit");
            tokio::time::sleep(pause).await;
        }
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
        let request = CreateEmbeddingRequest {
            model: self.server.model.clone(),
            input,
            dimensions: self.asked_dimensions,
            ..Default::default()
        };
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
            let vectors = self.embed_all(texts, purpose).await.map_err(|cause| self.server.failed(cause))?;
            if vectors.iter().any(|vector| vector.len() != self.dimensions) {
                return Err(self.server.failed(RemoteError::Vector));
            }
            Ok(vectors)
        }
        .boxed()
    }
}

/// llama.cpp answers a text that is too long with a 500.
fn refuses_input(error: &RemoteError) -> bool {
    let RemoteError::Status(status, words) = error else { return false };
    let is_too_long = ["too large", "too long", "context length"].iter().any(|phrase| words.contains(phrase));
    matches!(status.as_u16(), 400 | 413 | 422) || (*status == StatusCode::INTERNAL_SERVER_ERROR && is_too_long)
}
