//! A replica's client for the instance that takes the writes.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use hyper::{Method, header::HeaderMap};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use url::Url;

use super::{Cursor, Page};
use crate::{
    breaker::Breaker,
    config::Secret,
    http::{read_capped, root_cause},
    index::{Gap, Hits},
    sync::lock,
    wire::ApiError,
};

pub(crate) const PAGE_ROUTE: &str = "/ragsplice/replication/changes";
pub(crate) const HEAD_ROUTE: &str = "/ragsplice/replication/head";
pub(crate) const VECTORS_ROUTE: &str = "/ragsplice/replication/vectors";
pub(crate) const HITS_ROUTE: &str = "/ragsplice/replication/hits";
const TIMEOUT: Duration = Duration::from_secs(60);
const PING_INTERVAL: Duration = Duration::from_secs(1);
const PING_TIMEOUT: Duration = Duration::from_secs(3);
/// A page holds at least one whole document.
const MAX_REPLY_BYTES: usize = 1 << 30;

pub(crate) struct Writer {
    pub breaker: Arc<Breaker>,
    url: Url,
    key: Mutex<Option<Secret>>,
    http: reqwest::Client,
}

#[derive(Debug, thiserror::Error)]
#[error("the writer failed: {0}")]
pub(crate) struct WriterError(String);

#[derive(Serialize, Deserialize)]
pub(crate) struct VectorRequest {
    pub space: String,
    pub hashes: Vec<[u8; 16]>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct HitReport {
    pub hits: Vec<Hits>,
    #[serde(default)]
    pub gaps: Vec<Gap>,
}

impl Writer {
    pub(crate) fn new(url: Url, key: Option<Secret>, http: reqwest::Client) -> Self {
        Self { breaker: Breaker::new("writer"), url, key: key.into(), http }
    }

    /// An empty page, which quickly tells where the writer's logs end.
    pub(crate) async fn head(&self, cursor: Cursor) -> Result<Page, WriterError> {
        self.post(HEAD_ROUTE, &cursor).await
    }

    pub(crate) async fn page(&self, cursor: Cursor) -> Result<Page, WriterError> {
        self.post(PAGE_ROUTE, &cursor).await
    }

    /// The vectors of the passages with these hashes, or `None` until the writer has them all.
    pub(crate) async fn vectors(
        &self,
        space: &str,
        hashes: Vec<[u8; 16]>,
    ) -> Result<Option<Vec<Vec<f32>>>, WriterError> {
        self.post(VECTORS_ROUTE, &VectorRequest { space: space.into(), hashes }).await
    }

    /// Adds this replica's counts, and gives the totals of all.
    pub(crate) async fn add_hits(&self, hits: Vec<Hits>) -> Result<Vec<Hits>, WriterError> {
        self.post(HITS_ROUTE, &HitReport { hits, gaps: Vec::new() }).await
    }

    pub(crate) async fn add_gaps(&self, gaps: Vec<Gap>) -> Result<(), WriterError> {
        self.post(HITS_ROUTE, &HitReport { hits: Vec::new(), gaps }).await.map(|_: Vec<Hits>| ())
    }

    pub(crate) fn set_key(&self, key: Option<Secret>) {
        *lock(&self.key) = key;
    }

    /// Passes a client's request on, under the client's own key.
    pub(crate) async fn forward(
        &self,
        method: Method,
        path: &str,
        headers: HeaderMap,
        body: Vec<u8>,
    ) -> Result<reqwest::Response, WriterError> {
        let request = self.http.request(method, self.address(path)).headers(headers).body(body).timeout(TIMEOUT);
        self.send(request).await
    }

    /// A page or an upload may take long, so meanwhile the writer is asked whether it is still there.
    async fn send(&self, request: reqwest::RequestBuilder) -> Result<reqwest::Response, WriterError> {
        let frozen = async {
            loop {
                tokio::time::sleep(PING_INTERVAL).await;
                if let Err(error) = self.http.get(self.address("/healthz")).timeout(PING_TIMEOUT).send().await {
                    return error;
                }
            }
        };
        let response = tokio::select! {
            response = request.send() => response,
            error = frozen => Err(error),
        };
        response.map_err(|error| WriterError(root_cause(error)))
    }

    async fn post<T: DeserializeOwned>(&self, route: &str, body: &impl Serialize) -> Result<T, WriterError> {
        let mut request = self.http.post(self.address(route)).json(body).timeout(TIMEOUT);
        if let Some(key) = &*lock(&self.key) {
            request = request.bearer_auth(key.expose());
        }
        let response = self.send(request).await?;
        let (status, reply) = (response.status(), read_capped(response, MAX_REPLY_BYTES).await);
        if !status.is_success() {
            return Err(WriterError(format!("{status}: {}", ApiError::relayed(status, HeaderMap::new(), reply))));
        }
        serde_json::from_slice(&reply)
            .map_err(|error| WriterError(format!("its reply cannot be read: {:?}", error.classify())))
    }

    /// The writer's address may be given with its `/v1`, as clients have it.
    fn address(&self, path: &str) -> String {
        format!("{}{path}", self.url.as_str().trim_end_matches('/').trim_end_matches("/v1"))
    }
}
