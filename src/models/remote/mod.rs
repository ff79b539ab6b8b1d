//! Models behind HTTP, and the client that they share.

mod embedder;
mod reranker;

use std::time::Duration;

pub(super) use embedder::RemoteEmbedder;
use reqwest::header::{AUTHORIZATION, HeaderValue, RETRY_AFTER};
pub(super) use reranker::RemoteReranker;
use serde::de::DeserializeOwned;
use serde_json::Value;
use url::Url;

use super::{ModelError, ModelLocation, error::RemoteError};
use crate::http::root_cause;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(60);
const MAX_RESPONSE_BYTES: usize = 16 << 20;
const QUOTED_ERROR_CHARS: usize = 300;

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
    pub(super) fn new(location: &ModelLocation, url: &Url, http: &reqwest::Client) -> Result<Self, ModelError> {
        let address = format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
        let mut server =
            Self { http: http.clone(), url: url.clone(), address, model: location.model.clone(), authorization: None };
        if let Some(key) = &location.api_key {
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
                return Err(RemoteError::TooLarge(MAX_RESPONSE_BYTES));
            }
            body.extend_from_slice(&chunk);
        }
        if !response.status().is_success() {
            if let Some(seconds) = response.headers().get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok()) {
                return Err(RemoteError::Pause(Duration::from_secs(seconds)));
            }
            let quote = String::from_utf8_lossy(&body).chars().take(QUOTED_ERROR_CHARS).collect();
            return Err(RemoteError::Status(response.status(), quote));
        }
        Ok(body)
    }

    pub(super) fn failed(&self, cause: RemoteError) -> ModelError {
        ModelError::Remote { url: self.address.clone(), cause }
    }
}
