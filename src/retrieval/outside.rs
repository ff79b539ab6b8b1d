//! Knowledge that another server searches: a Dify knowledge base, or any server with the External Knowledge API.

use std::{sync::Arc, time::Duration};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use crate::{
    breaker::Breaker,
    config::{self, DifySearch, SourceKind},
    http::{read_capped, root_cause},
    index::{Passage, StoredPassage},
    metrics::Stage,
    text::clip,
};

/// Dify refuses a longer query.
const DIFY_QUERY_CHARS: usize = 250;
/// Extra records to ask for, since some will not pass the gate.
const SPARE_RECORDS: usize = 4;
const TEST_QUERY: &str = "ping";
const MAX_REASON_BYTES: usize = 300;
const MAX_REPLY_BYTES: usize = 8 << 20;
const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_NAME_BYTES: usize = 512;
const MAX_LINK_BYTES: usize = 2048;
/// No stored passage has an id this high, and no stored document has the id 0.
const FIRST_ID: u64 = 1 << 62;
pub(super) const NO_DOCUMENT: u64 = 0;

pub(crate) struct Outside {
    pub breaker: Arc<Breaker>,
    name: String,
    settings: config::Source,
    http: reqwest::Client,
}

/// A passage from another server, with that server's score if it gave one.
pub(super) type Record = (StoredPassage, Option<f32>);

impl Outside {
    pub(super) fn new(name: &str, settings: config::Source, http: reqwest::Client) -> Self {
        Self { breaker: Breaker::new(format!("source {name}")), name: name.into(), settings, http }
    }

    /// The server's records in its own order, or `None` if it is down or late.
    pub(super) async fn search(&self, query: &str, limit: usize, time_left: Duration) -> Option<Vec<Record>> {
        let _stage = Stage::start("source");
        self.breaker
            .call(self.settings.timeout_ms.duration().min(time_left), self.ask(query, limit + SPARE_RECORDS))
            .await
    }

    /// Makes one search, and gives the number of records.
    pub(crate) async fn check(&self) -> Result<usize, String> {
        let asking = tokio::time::timeout(self.settings.timeout_ms.duration(), self.ask(TEST_QUERY, 1)).await;
        asking.map_err(|_| "no answer within its timeout_ms".to_owned())?.map(|records| records.len())
    }

    async fn ask(&self, query: &str, limit: usize) -> Result<Vec<Record>, String> {
        let (url, body) = self.request(query, limit);
        let mut request = self.http.post(url).json(&body);
        if let Some(key) = &self.settings.api_key {
            request = request.bearer_auth(key.expose());
        }
        let response = request.send().await.map_err(root_cause)?;
        if !response.status().is_success() {
            return Err(self.refusal(response, query).await);
        }
        let reply: Value = serde_json::from_slice(&read_capped(response, MAX_REPLY_BYTES).await)
            .map_err(|_| format!("its reply is not JSON of up to {MAX_REPLY_BYTES} bytes"))?;
        let records = reply["records"].as_array().ok_or("its reply has no `records` array")?;
        let strong_enough = |(_, score): &Record| score.is_none_or(|score| score >= self.settings.min_score);
        // Dify's hybrid search gives its two lists one after the other, each as long as the limit.
        let limit = if matches!(self.settings.search_method, Some(DifySearch::Hybrid)) { 2 * limit } else { limit };
        Ok(records.iter().filter_map(|record| self.read(record)).filter(strong_enough).take(limit).collect())
    }

    /// Describes an error response. The server's words may repeat the query, so they are included only for `doctor`'s
    /// test query.
    async fn refusal(&self, response: reqwest::Response, query: &str) -> String {
        let status = response.status();
        let advice = match (status.as_u16(), self.settings.kind, self.settings.search_method) {
            (400, SourceKind::Dify, None) => {
                "set search_method, since a base with no saved settings is searched by vector"
            }
            (401 | 403 | 404, ..) => return format!("it answered {status}; check its url, api_key and id"),
            _ => "`ragsplice doctor` shows its reason",
        };
        if query != TEST_QUERY {
            return format!("it answered {status}; {advice}");
        }
        format!("it answered {status}: {}", String::from_utf8_lossy(&read_capped(response, MAX_REASON_BYTES).await))
    }

    fn request(&self, query: &str, limit: usize) -> (Url, Value) {
        let config::Source { kind, id, min_score, search_method, .. } = &self.settings;
        let (path, body) = match kind {
            SourceKind::Dify => {
                let mut body = json!({"query": query.chars().take(DIFY_QUERY_CHARS).collect::<String>()});
                if let Some(method) = search_method {
                    body["retrieval_model"] = json!({
                        "search_method": method, "top_k": limit,
                        "reranking_enable": false, "score_threshold_enabled": false,
                    });
                }
                (vec!["datasets", id, "retrieve"], body)
            }
            SourceKind::External => {
                let setting = json!({"top_k": limit, "score_threshold": min_score});
                (vec!["retrieval"], json!({"knowledge_id": id, "query": query, "retrieval_setting": setting}))
            }
        };
        let mut url = self.settings.url.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.pop_if_empty().extend(path);
        }
        (url, body)
    }

    /// `None` if the record has no text.
    fn read(&self, record: &Value) -> Option<Record> {
        let (parts, title, name, metadata) = match (self.settings.kind, &record["segment"]) {
            (SourceKind::Dify, segment) => {
                let document = &segment["document"];
                let parts = [&segment["content"], &segment["answer"]];
                (parts, &document["name"], &document["name"], &document["doc_metadata"])
            }
            (SourceKind::External, _) => {
                let metadata = &record["metadata"];
                ([&record["content"], &Value::Null], &record["title"], &metadata["document_id"], metadata)
            }
        };
        let text = parts.iter().filter_map(|part| part.as_str()).collect::<Vec<_>>().join("\n");
        let text = Some(clip(text.trim(), MAX_TEXT_BYTES)).filter(|text| !text.is_empty())?;
        let title = clip(title.as_str().filter(|title| !title.is_empty()).unwrap_or(&self.name), MAX_NAME_BYTES);
        let links = ["url", "uri", "source"].into_iter().filter_map(|key| Url::parse(metadata[key].as_str()?).ok());
        let link = links
            .into_iter()
            .find(|url| matches!(url.scheme(), "http" | "https") && url.as_str().len() <= MAX_LINK_BYTES);
        let digest = Sha256::digest(text);
        let hash: [u8; 16] = std::array::from_fn(|index| digest[index]);
        let page = metadata["page"].as_u64().and_then(|page| page.try_into().ok());
        let stored = StoredPassage {
            id: FIRST_ID + (u128::from_le_bytes(hash) >> 72) as u64,
            document: NO_DOCUMENT,
            hash,
            knowledge: self.name.clone(),
            name: name.as_str().map_or(title, |name| clip(name, MAX_NAME_BYTES)).into(),
            title: title.into(),
            uri: Some(link.map(String::from).unwrap_or_default()),
            passage: Passage { text: text.into(), page, ..Passage::default() },
        };
        // Dify's keyword search scores everything 0.
        let score = record["score"].as_f64().filter(|&score| score > 0.0 || self.settings.kind == SourceKind::External);
        Some((stored, score.map(|score| score.clamp(0.0, 1.0) as f32)))
    }
}
