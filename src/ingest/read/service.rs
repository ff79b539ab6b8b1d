//! Has docling-serve or Apache Tika convert the documents that no reader here can.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::ACCEPT;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::cache::Cache;
use super::format::Format;
use super::{ReadError, limits::MAX_FILE_BYTES};
use crate::{
    config::{DocumentService, ServiceKind},
    http::{endpoint, root_cause},
};

pub(super) struct Service {
    settings: DocumentService,
    http: reqwest::Client,
    cache: Cache,
    runtime: Handle,
}

/// Whether another program may do better. Text files, and those over a limit, are never sent.
pub(super) fn may_mend(error: &ReadError, name: &str) -> bool {
    use Format::{Code, Delimited, Json, Jsonl};
    let is_data = Format::of(name).is_none_or(|format| matches!(format, Delimited | Json | Jsonl | Code));
    !is_data && matches!(error, ReadError::Unsupported | ReadError::OnlyPictures(_) | ReadError::Broken { .. })
}

impl Service {
    pub(super) fn new(settings: DocumentService, http: reqwest::Client, cache: Cache) -> Self {
        Self { settings, http, cache, runtime: Handle::current() }
    }

    /// The document as text, and the extension of that text's format.
    pub(super) fn convert(&self, bytes: Vec<u8>, name: &str) -> Result<(String, &'static str), ReadError> {
        let kind = self.settings.kind;
        let text = self.cache.get_or(kind.name(), &bytes, || self.runtime.block_on(self.ask(&bytes, name)));
        Ok((text.map_err(ReadError::Service)?, if kind == ServiceKind::Tika { "xhtml" } else { "md" }))
    }

    async fn ask(&self, bytes: &[u8], name: &str) -> Result<String, String> {
        let DocumentService { kind, url, api_key, timeout_ms } = &self.settings;
        let mut request = match kind {
            ServiceKind::Tika => self.http.put(endpoint(url, "tika")).header(ACCEPT, "text/html").body(bytes.to_vec()),
            ServiceKind::Docling => {
                let filename = name.rsplit('/').next();
                let file =
                    json!({"kind": "file", "filename": filename, "base64_string": BASE64_STANDARD.encode(bytes)});
                let options = json!({"to_formats": ["md"], "image_export_mode": "placeholder"});
                self.http.post(endpoint(url, "v1/convert/source")).json(&json!({"options": options, "sources": [file]}))
            }
        };
        if let Some(key) = api_key {
            request = request.header("x-api-key", key.expose());
        }
        let mut response = request.timeout(timeout_ms.duration()).send().await.map_err(root_cause)?;
        if !response.status().is_success() {
            return Err(format!("it answered {}", response.status()));
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(root_cause)? {
            body.extend(chunk);
            if body.len() as u64 > MAX_FILE_BYTES {
                return Err("its answer is too long".into());
            }
        }
        if *kind == ServiceKind::Tika {
            return Ok(String::from_utf8_lossy(&body).into_owned());
        }
        let answer: Value = serde_json::from_slice(&body).map_err(|_| "its answer is not JSON")?;
        let text = answer["document"]["md_content"].as_str().filter(|_| answer["status"] == "success");
        text.map(String::from).ok_or_else(|| "it could not convert the whole file".into())
    }
}
