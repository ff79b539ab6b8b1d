//! A reranker in the shape of Jina's, Cohere's or Voyage's API, or of text-embeddings-inference (TEI).

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{RemoteError, Server};
use crate::models::{ModelError, ModelLocation, Reranker, nn};

#[derive(Deserialize)]
struct Reply {
    #[serde(alias = "data")]
    results: Vec<Score>,
}

#[derive(Deserialize)]
struct Score {
    index: usize,
    #[serde(alias = "score")]
    relevance_score: f32,
}

pub(in crate::models) struct RemoteReranker {
    server: Server,
    is_tei: AtomicBool,
}

impl RemoteReranker {
    pub(in crate::models) fn new(
        location: &ModelLocation,
        url: &Url,
        http: &reqwest::Client,
    ) -> Result<Self, ModelError> {
        Ok(Self { server: Server::new(location, url, http)?, is_tei: AtomicBool::new(false) })
    }

    /// TEI is known by its complaint that `texts` is missing.
    /// Other servers would refuse a request that had both fields.
    async fn ask(&self, query: &str, passages: &[String]) -> Result<Vec<Score>, RemoteError> {
        if !self.is_tei.load(Ordering::Relaxed) {
            let body = json!({"model": self.server.model, "query": query, "documents": passages});
            match self.server.post::<Reply>(&body).await {
                Err(RemoteError::Status(_, words)) if words.contains("missing field `texts`") => {
                    self.is_tei.store(true, Ordering::Relaxed)
                }
                reply => return reply.map(|reply| reply.results),
            }
        }
        self.server.post(&json!({"query": query, "texts": passages, "truncate": true})).await
    }

    async fn request(&self, query: String, passages: Vec<String>) -> Result<Vec<f32>, RemoteError> {
        let mut results = self.ask(&query, &passages).await?;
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
