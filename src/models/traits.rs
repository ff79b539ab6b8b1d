//! What each kind of model does, wherever it runs.

use std::time::Duration;

use futures::future::BoxFuture;

use super::ModelError;
use crate::report::{Entailment, Pair};

/// Turns texts into vectors whose dot product measures how close their meanings are.
pub(crate) trait Embedder: Send + Sync {
    /// Names the vector space. Vectors made under different ids must never be compared.
    fn id(&self) -> &str;

    fn dimensions(&self) -> usize;

    /// False when the text is in a script that the model's vocabulary does not cover, so its vector means little.
    fn reads(&self, text: &str) -> bool;

    /// Whether the model's vocabulary has this lower-case word whole, which makes it no typing slip.
    fn knows(&self, _word: &str) -> bool {
        false
    }

    /// Maps a cosine to a scale that all models share, on which unrelated texts score about 0 to 0.15.
    fn relevance(&self, cosine: f32) -> f32;

    /// One unit vector per text, in order. Dropping the future abandons the work.
    fn embed(&self, texts: Vec<String>, purpose: Purpose) -> BoxFuture<'_, Result<Vec<Vec<f32>>, ModelError>>;
}

/// Scores how well each passage answers a query, reading the two together.
pub(crate) trait Reranker: Send + Sync {
    /// See [`Embedder::reads`].
    fn reads(&self, text: &str) -> bool;

    /// Scores from 0 to 1, in order, for as many of the first passages as fit in `budget`: possibly none.
    fn score(
        &self,
        query: String,
        passages: Vec<String>,
        budget: Duration,
    ) -> BoxFuture<'_, Result<Vec<f32>, ModelError>>;
}

/// Tells whether one text follows from another.
pub(crate) trait EntailmentModel: Send + Sync {
    /// See [`Embedder::reads`].
    fn reads(&self, text: &str) -> bool;

    fn classify(&self, pair: Pair) -> BoxFuture<'_, Result<Entailment, ModelError>>;
}

/// Selects the model's prefix for the text. Queries also run ahead of passages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    Query,
    Passage,
}

/// Where a model comes from. It has no `Debug`, which would print the key.
#[derive(Clone)]
pub(crate) struct ModelLocation {
    /// A Hugging Face id, a local folder, or the name of the model at `url`.
    pub(crate) model: String,
    /// An OpenAI-compatible base URL for embeddings; the full URL of the endpoint for the others.
    pub(crate) url: Option<url::Url>,
    pub(crate) api_key: Option<String>,
}
