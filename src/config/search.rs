//! Settings of the search pipeline and of the models and indexes behind it.

use std::num::{NonZeroU32, NonZeroUsize};

use serde::{Deserialize, Serialize};
use url::Url;

use super::values::{Millis, Secret};
use crate::fitted::fitted;

// Fitted together with the constants of `retrieval/relevance.rs`. `benches/fit.py gate` fits it again.
fitted! {
    DEFAULT_GATE = 0.4;
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Search {
    pub fusion: Fusion,
    pub keyword_weight: f32,
    pub vector_weight: f32,
    /// Left out, the up-front search has no gate, and the others have the default one.
    pub min_relevance: Option<f32>,
    pub follow_mentions: bool,
    pub timeout_ms: Millis,
    pub cache_bytes: u64,
}

impl Search {
    /// The relevance that a passage needs to be worth a new leg.
    pub(crate) fn gate(&self) -> f32 {
        self.min_relevance.unwrap_or(*DEFAULT_GATE)
    }
}

impl Default for Search {
    fn default() -> Self {
        Self {
            fusion: Fusion::Weighted,
            keyword_weight: 0.5,
            vector_weight: 0.5,
            min_relevance: None,
            follow_mentions: true,
            timeout_ms: Millis(5000),
            cache_bytes: 32 << 20,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Fusion {
    Weighted,
    Rrf,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Embedding {
    /// A hub id, a folder, `multilingual`, `none`, or a remote model's name. Left out: what the store last used.
    pub model: Option<String>,
    pub url: Option<Url>,
    pub api_key: Option<Secret>,
    /// How many tokens of a passage the model reads, where that is not known.
    pub max_tokens: Option<usize>,
    /// These five are for a model behind a `url`.
    pub query_prefix: Option<String>,
    pub passage_prefix: Option<String>,
    pub batch_size: Option<NonZeroUsize>,
    pub concurrency: Option<usize>,
    pub dimensions: Option<NonZeroU32>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Rerank {
    pub model: Option<String>,
    pub url: Option<Url>,
    pub api_key: Option<Secret>,
    pub budget_ms: Millis,
    pub depth: usize,
}

impl Default for Rerank {
    fn default() -> Self {
        Self { model: None, url: None, api_key: None, budget_ms: Millis(400), depth: 10 }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Qdrant {
    pub url: Option<Url>,
    pub api_key: Option<Secret>,
    pub collection: String,
    pub shards: Option<u32>,
    pub replicas: Option<u32>,
    pub timeout_ms: Millis,
}

impl Default for Qdrant {
    fn default() -> Self {
        Self {
            url: None,
            api_key: None,
            collection: "ragsplice".into(),
            shards: None,
            replicas: None,
            timeout_ms: Millis(2000),
        }
    }
}

/// An outside source: knowledge that another server searches. It is named after its table, `[sources.*]`.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Source {
    pub kind: SourceKind,
    pub url: Url,
    pub api_key: Option<Secret>,
    /// The other server's name for the knowledge base.
    pub id: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub min_score: f32,
    pub search_method: Option<DifySearch>,
    #[serde(default = "Source::default_timeout")]
    pub timeout_ms: Millis,
}

impl Source {
    fn default_timeout() -> Millis {
        Millis(2000)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum SourceKind {
    /// A Dify knowledge base.
    Dify,
    /// A server with Dify's External Knowledge API.
    External,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) enum DifySearch {
    #[serde(rename = "keyword_search")]
    Keyword,
    #[serde(rename = "semantic_search")]
    Semantic,
    #[serde(rename = "full_text_search")]
    FullText,
    #[serde(rename = "hybrid_search")]
    Hybrid,
}
