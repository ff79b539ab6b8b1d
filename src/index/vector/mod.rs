//! The vector index: one trait, with an embedded back end and one for Qdrant.
//!
//! Neither is the record. Each follows the record's change log, remembers how far it got, and can be refilled.

mod connection;
mod embedded;
mod graph;
mod qdrant;
mod snapshot;
#[cfg(test)]
mod stand_in;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::time::Duration;

use futures::future::BoxFuture;

pub(crate) use self::embedded::Embedded;
#[cfg(test)]
pub(crate) use self::stand_in::StandIn;
pub(crate) use self::{connection::QdrantSettings, qdrant::Qdrant};
use super::DocumentSet;

/// Finds the passages whose vectors are nearest to a query's.
///
/// One task at a time feeds an index: it reads `position`, applies the log from there, and reads `position` again
/// after an error. That reading is how a back end knows which point of the log the next changes build on.
pub(crate) trait VectorIndex: Send + Sync {
    /// The position of the last applied changes: 0 when the index is new or its storage was lost.
    fn position(&self) -> BoxFuture<'_, Result<u64, VectorError>>;

    /// The epoch of those changes, or 0 if it is not known.
    fn epoch(&self) -> BoxFuture<'_, Result<u64, VectorError>>;

    /// Applies a stretch of the log. Applying it twice, or again after a failure, does no harm.
    fn apply(&self, changes: Changes) -> BoxFuture<'_, Result<(), VectorError>>;

    /// Up to `limit` passages within `scope`, nearest first.
    fn search(
        &self,
        vector: Vec<f32>,
        scope: Scope,
        limit: usize,
    ) -> BoxFuture<'_, Result<Vec<Neighbour>, VectorError>>;

    /// The vector of each passage that has one, if this back end can give them with no round trip. Blocks.
    fn vectors_at_hand(&self, _passages: &[u64]) -> Option<Vec<Option<Vec<f32>>>> {
        None
    }

    /// Empties the index and returns it to position 0.
    fn clear(&self) -> BoxFuture<'_, Result<(), VectorError>>;

    /// Saves what a restart would otherwise have to replay.
    fn persist(&self) -> BoxFuture<'_, Result<(), VectorError>>;

    /// Every indexed passage, in rising order.
    #[cfg(test)]
    fn passages(&self) -> BoxFuture<'_, Result<Vec<u64>, VectorError>>;
}

/// A passage's vector, with the fields that searches filter by.
#[derive(Clone, Debug)]
pub(crate) struct Point {
    /// At least 1, and never reused for another vector, document or knowledge base.
    pub(crate) passage: u64,
    pub(crate) document: u64,
    pub(crate) knowledge: String,
    /// Of unit length.
    pub(crate) vector: Vec<f32>,
}

/// A stretch of the change log, ending at `position`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Changes {
    pub(crate) add: Vec<Point>,
    /// Passages to drop once `add` is in. Unknown ones are ignored.
    pub(crate) remove: Vec<u64>,
    pub(crate) position: u64,
    pub(crate) epoch: u64,
}

/// Where a search may look. An empty list allows nothing.
#[derive(Clone, Debug)]
pub(crate) struct Scope {
    pub(crate) knowledge: Vec<String>,
    /// Narrows the knowledge bases to these documents.
    pub(crate) documents: Option<DocumentSet>,
}

impl Scope {
    pub(crate) fn holds(&self, knowledge: &str, document: u64) -> bool {
        self.knowledge.iter().any(|name| name == knowledge)
            && self.documents.as_ref().is_none_or(|documents| documents.contains(document))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Neighbour {
    pub(crate) passage: u64,
    pub(crate) cosine: f32,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum VectorError {
    #[error("a vector has {found} dimensions, but the index takes {expected}")]
    Dimensions { expected: usize, found: usize },
    #[error("a vector holds a value that is not a finite number; check the embedding model")]
    NotFinite,
    #[error("the embedded vector index failed: {0}")]
    Graph(String),
    #[error("cannot write the vector snapshot in {}: {cause}", dir.display())]
    Snapshot { dir: PathBuf, cause: std::io::Error },
    #[error("work on the vector index was cut short: {0}")]
    Interrupted(tokio::task::JoinError),
    #[error("qdrant.{name} must be {expected}")]
    Setting { name: &'static str, expected: &'static str },
    #[error("cannot reach qdrant at {url} ({cause}); check that it runs, its tls, and its grpc port, usually 6334")]
    Unreachable { url: String, cause: String },
    #[error("qdrant did not answer within {} ms; see qdrant.timeout_ms", .0.as_millis())]
    Deadline(Duration),
    #[error("qdrant denied access ({0}); check qdrant.api_key")]
    Denied(String),
    #[error("qdrant refused the request: {0}")]
    Refused(String),
    #[error("qdrant has lost its vectors and has yet to be refilled from the record")]
    Lost,
}

/// The most neighbours that one search returns, whatever its `limit`.
const MAX_NEIGHBOURS: usize = 10_000;

fn check_vector(vector: &[f32], dimensions: usize) -> Result<(), VectorError> {
    if vector.len() != dimensions {
        return Err(VectorError::Dimensions { expected: dimensions, found: vector.len() });
    }
    if !vector.iter().all(|value| value.is_finite()) {
        return Err(VectorError::NotFinite);
    }
    Ok(())
}

/// Keeps the best `limit`. Ties go to the older passage, and rounding never takes a cosine out of range.
fn rank(mut found: Vec<Neighbour>, limit: usize) -> Vec<Neighbour> {
    found.iter_mut().for_each(|neighbour| neighbour.cosine = neighbour.cosine.clamp(-1.0, 1.0));
    found.sort_unstable_by(|a, b| b.cosine.total_cmp(&a.cosine).then(a.passage.cmp(&b.passage)));
    found.truncate(limit);
    found
}
