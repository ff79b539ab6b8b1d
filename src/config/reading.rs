//! Settings of the helpers that read scans, pictures and other formats.

use serde::Deserialize;
use url::Url;

use super::{
    ModelAt,
    values::{Millis, Secret},
};

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Reading {
    pub ocr: bool,
    /// Tesseract's names for them. Left out: those installed.
    pub ocr_languages: Vec<String>,
    pub vision: Option<ModelAt>,
    pub service: Option<DocumentService>,
}

impl Default for Reading {
    fn default() -> Self {
        Self { ocr: true, ocr_languages: Vec::new(), vision: None, service: None }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DocumentService {
    pub kind: ServiceKind,
    pub url: Url,
    pub api_key: Option<Secret>,
    #[serde(default = "DocumentService::default_timeout")]
    pub timeout_ms: Millis,
}

impl DocumentService {
    fn default_timeout() -> Millis {
        Millis(120_000)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ServiceKind {
    Docling,
    Tika,
}

impl ServiceKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Docling => "docling",
            Self::Tika => "tika",
        }
    }
}
