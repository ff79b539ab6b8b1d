//! Calls to a Qdrant server, with a deadline on each and errors that say what to do.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use qdrant_client::config::QdrantConfig;
use qdrant_client::{Qdrant as Client, QdrantError};

use super::VectorError;

/// A write waits for Qdrant's disk and holds up no answer, so it gets this many times a read's deadline.
const WRITE_TIMEOUT_FACTOR: u32 = 10;

#[derive(Clone)]
pub(crate) struct QdrantSettings {
    /// The gRPC address.
    pub(crate) url: url::Url,
    pub(crate) api_key: Option<String>,
    /// The start of the collection's name; the vector space is the rest.
    pub(crate) collection: String,
    /// The deadline of one read. A write gets ten times as long.
    pub(crate) timeout: Duration,
    /// For a new collection. `None` leaves each to the server.
    pub(crate) shards: Option<u32>,
    pub(crate) replicas: Option<u32>,
}

pub(super) struct Connection {
    client: Mutex<Arc<Client>>,
    timeout: Duration,
}

impl Connection {
    /// Connects on first use.
    pub(super) fn new(settings: &QdrantSettings) -> Result<Self, VectorError> {
        let bad_url = || VectorError::Setting { name: "url", expected: "an http or https url" };
        if !matches!(settings.url.scheme(), "http" | "https") {
            return Err(bad_url());
        }
        // The client would quote a malformed key in its error, and so in our log.
        if settings.api_key.as_ref().is_some_and(|key| !key.bytes().all(|byte| matches!(byte, b' '..=b'~'))) {
            return Err(VectorError::Setting { name: "api_key", expected: "one line of printable ascii" });
        }
        // The client's own timeouts start over when it reconnects and retries, so ours must come first.
        let backstop = settings.timeout.saturating_mul(2 * WRITE_TIMEOUT_FACTOR);
        let mut config = QdrantConfig::from_url(&settings.url.origin().ascii_serialization())
            .api_key(settings.api_key.clone())
            .timeout(backstop)
            .connect_timeout(backstop)
            .skip_compatibility_check();
        config.set_pool_size(1);
        let client = config.build().map_err(|_| bad_url())?;
        Ok(Self { client: Mutex::new(Arc::new(client)), timeout: settings.timeout })
    }

    pub(super) async fn read<T, F>(&self, call: impl FnOnce(Arc<Client>) -> F) -> Result<T, VectorError>
    where
        F: Future<Output = Result<T, QdrantError>>,
    {
        self.within(self.timeout, call).await
    }

    pub(super) async fn write<T, F>(&self, call: impl FnOnce(Arc<Client>) -> F) -> Result<T, VectorError>
    where
        F: Future<Output = Result<T, QdrantError>>,
    {
        self.within(self.timeout.saturating_mul(WRITE_TIMEOUT_FACTOR), call).await
    }

    async fn within<T, F>(&self, deadline: Duration, call: impl FnOnce(Arc<Client>) -> F) -> Result<T, VectorError>
    where
        F: Future<Output = Result<T, QdrantError>>,
    {
        let client = Arc::clone(&self.client.lock().unwrap_or_else(PoisonError::into_inner));
        let Ok(reply) = tokio::time::timeout(deadline, call(Arc::clone(&client))).await else {
            // A peer that vanished without a reset leaves a connection that looks open for many minutes.
            if let Ok(fresh) = client.config.clone().build() {
                *self.client.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(fresh);
            }
            return Err(VectorError::Deadline(deadline));
        };
        reply.map_err(|error| explain(&error, &client.config.uri))
    }
}

/// gRPC status codes, whose type `qdrant-client` does not export.
mod code {
    pub(super) const CANCELLED: i32 = 1;
    pub(super) const UNKNOWN: i32 = 2;
    pub(super) const NOT_FOUND: i32 = 5;
    pub(super) const PERMISSION_DENIED: i32 = 7;
    pub(super) const INTERNAL: i32 = 13;
    pub(super) const UNAVAILABLE: i32 = 14;
    pub(super) const UNAUTHENTICATED: i32 = 16;
}

fn explain(error: &QdrantError, url: &str) -> VectorError {
    let (QdrantError::ResponseError { status } | QdrantError::ResourceExhaustedError { status, .. }) = error else {
        return VectorError::Refused(error.to_string());
    };
    let message = status.message();
    let unreachable = |cause: &str| VectorError::Unreachable { url: url.to_owned(), cause: cause.to_owned() };
    match i32::from(status.code()) {
        code::NOT_FOUND => VectorError::Lost,
        code::UNAUTHENTICATED | code::PERMISSION_DENIED => VectorError::Denied(message.to_owned()),
        code::CANCELLED | code::UNKNOWN | code::UNAVAILABLE => unreachable(message),
        // Only an error of the transport has a source; the server's own arrive as text.
        code::INTERNAL if std::error::Error::source(status).is_some() => unreachable(message),
        code::INTERNAL if message.starts_with("Failed to connect") => unreachable(innermost_cause(message)),
        _ => VectorError::Refused(message.to_owned()),
    }
}

/// The client reports a failed connection as a debug dump of nested errors, whose last field is the useful one.
fn innermost_cause(dump: &str) -> &str {
    let field = dump.rsplit_once("message: ").or_else(|| dump.rsplit_once("error: "));
    field.map_or(dump, |(_, cause)| cause.rsplit_once(" }").map_or(cause, |(cause, _)| cause).trim_matches('"'))
}
