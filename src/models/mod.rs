//! Embedders, rerankers and entailment models: run in this process, or reached over HTTP.

mod bert;
mod encoder;
mod entailment;
pub(crate) mod folder;
pub(crate) mod hub;
mod int8;
mod local;
pub(crate) mod nn;
mod priority;
mod queue;
mod remote;
mod scale;
mod scripts;
#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod weights;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;

use self::entailment::{LocalEntailment, RemoteEntailment};
use self::hub::Hub;
use self::local::{LocalEmbedder, LocalReranker};
use self::remote::{RemoteEmbedder, RemoteReranker};
use crate::{
    config,
    http::root_cause,
    report::{Entailment, Pair},
};

pub(crate) const DEFAULT_EMBEDDING_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
pub(crate) const DEFAULT_RERANK_MODEL: &str = "cross-encoder/ms-marco-MiniLM-L6-v2";
pub(crate) const DEFAULT_ENTAILMENT_MODEL: &str = "cross-encoder/nli-MiniLM2-L6-H768";
const MULTILINGUAL_EMBEDDING_MODEL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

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

/// Loads a local embedder, downloading it on first use, or probes a remote one.
pub(crate) async fn load_embedder(
    location: &ModelLocation,
    settings: &config::Embedding,
    http: &reqwest::Client,
) -> Result<Arc<dyn Embedder>, ModelError> {
    if let Some(url) = &location.url {
        return Ok(Arc::new(RemoteEmbedder::connect(location, url, settings, http).await?));
    }
    let model = if location.model == "multilingual" { MULTILINGUAL_EMBEDDING_MODEL } else { &location.model };
    let folder = Hub::from_env().locate(model, bert::MODEL_TYPES, http).await?;
    Ok(Arc::new(LocalEmbedder::load(folder).await?))
}

/// How many tokens a local embedder reads. For a model that is not one of ours, that is known once it is on disk.
pub(crate) fn passage_tokens(location: &ModelLocation) -> Option<usize> {
    match location.model.as_str() {
        _ if location.url.is_some() => None,
        DEFAULT_EMBEDDING_MODEL => Some(256),
        "multilingual" | MULTILINGUAL_EMBEDDING_MODEL => Some(128),
        model => {
            let path = [Some(model.into()), Hub::from_env().cache.map(|cache| cache.join(model))];
            let path = path.into_iter().flatten().find(|path: &PathBuf| path.is_dir())?;
            local::max_tokens(&folder::Folder { model: model.into(), path }).ok()?.map(|tokens| tokens.max(64))
        }
    }
}

/// Loads a local reranker, downloading it on first use. A remote one is not contacted until it is used.
pub(crate) async fn load_reranker(
    location: &ModelLocation,
    http: &reqwest::Client,
) -> Result<Arc<dyn Reranker>, ModelError> {
    if let Some(url) = &location.url {
        return Ok(Arc::new(RemoteReranker::new(location, url, http)?));
    }
    let folder = Hub::from_env().locate(&location.model, bert::MODEL_TYPES, http).await?;
    Ok(Arc::new(LocalReranker::load(folder).await?))
}

/// Loads a local entailment model, downloading it on first use. A remote one is not contacted until it is used.
pub(crate) async fn load_entailment_model(
    location: &ModelLocation,
    http: &reqwest::Client,
) -> Result<Arc<dyn EntailmentModel>, ModelError> {
    if let Some(url) = &location.url {
        return Ok(Arc::new(RemoteEntailment::new(location, url, http)?));
    }
    let folder = Hub::from_env().locate(&location.model, bert::MODEL_TYPES, http).await?;
    Ok(Arc::new(LocalEntailment::load(folder).await?))
}

/// Why a model could not be loaded or run. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ModelError {
    #[error("model `{0}` is neither an existing folder nor a Hugging Face id such as `owner/name`")]
    UnknownModel(String),
    #[error("cannot download model `{model}`: {cause}; you can give a folder that holds the model instead")]
    Download { model: String, cause: hub::DownloadError },
    #[error("cannot read model file {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("model `{model}` is not supported: {reason}")]
    Unsupported { model: String, reason: String },
    #[error("model server {url} failed: {cause}")]
    Remote { url: String, cause: remote::RemoteError },
    #[error("cannot tokenise the text: {0}")]
    Tokenize(String),
    #[error("the model's weights, configuration and tokenizer do not fit together")]
    Shape,
    #[error("cannot start the model's threads: {0}")]
    Threads(String),
    #[error("the model's worker has stopped")]
    Stopped,
}

/// Runs slow loading work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ModelError> + Send + 'static,
) -> Result<T, ModelError> {
    tokio::task::spawn_blocking(work).await.map_err(|_| ModelError::Stopped)?
}
