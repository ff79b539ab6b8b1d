//! Embedders, rerankers and entailment models: run in this process, or reached over HTTP.

mod bert;
mod encoder;
mod entailment;
mod error;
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
mod traits;
pub(crate) mod weights;

use std::path::PathBuf;
use std::sync::Arc;

use self::entailment::{LocalEntailment, RemoteEntailment};
pub(crate) use self::error::ModelError;
use self::hub::Hub;
use self::local::{LocalEmbedder, LocalReranker};
use self::remote::{RemoteEmbedder, RemoteReranker};
pub(crate) use self::traits::{Embedder, EntailmentModel, ModelLocation, Purpose, Reranker};
use crate::config;

pub(crate) const DEFAULT_EMBEDDING_MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";
pub(crate) const DEFAULT_RERANK_MODEL: &str = "cross-encoder/ms-marco-MiniLM-L6-v2";
pub(crate) const DEFAULT_ENTAILMENT_MODEL: &str = "cross-encoder/nli-MiniLM2-L6-H768";
const MULTILINGUAL_EMBEDDING_MODEL: &str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2";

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
