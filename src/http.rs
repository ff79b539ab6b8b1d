//! What every call to another server needs.

use std::time::Duration;

use bytes::Bytes;
use url::Url;

pub(crate) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A client that trusts the system's roots and `SSL_CERT_FILE`.
pub(crate) fn http_client() -> reqwest::ClientBuilder {
    #[expect(deprecated, reason = "ring builds with cargo alone, and tonic needs it anyway")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .user_agent(concat!("ragsplice/", env!("CARGO_PKG_VERSION")))
}

/// Appends `path` to a base URL and keeps its query. A bare host gets `/v1`.
pub(crate) fn endpoint(base: &Url, path: &str) -> Url {
    let prefix = base.path().trim_end_matches('/').trim_end_matches("/chat/completions");
    let mut url = base.clone();
    url.set_path(&format!("{}/{path}", if prefix.is_empty() { "/v1" } else { prefix }));
    url
}

/// As much of the body as arrives, up to `limit`.
pub(crate) async fn read_capped(mut response: reqwest::Response, limit: usize) -> Bytes {
    let mut body = Vec::new();
    while let (true, Ok(Some(bytes))) = (body.len() < limit, response.chunk().await) {
        body.extend_from_slice(&bytes[..bytes.len().min(limit - body.len())]);
    }
    body.into()
}

/// The innermost cause, such as "connection refused". reqwest's own message has the URL, which may hold secrets.
pub(crate) fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(source) = cause.source() {
        cause = source;
    }
    cause.to_string()
}
