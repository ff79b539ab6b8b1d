//! Reads an answer from a running proxy, as `ask`, `demo` and `eval` do.

use anyhow::{Context, bail};
use serde_json::Value;
use url::Url;

use crate::{
    config::{Limits, Secret},
    http::{endpoint, root_cause},
    report::{Progress, Report},
    wire::{ApiError, sse},
};

#[derive(Debug, Clone)]
pub(crate) struct Client {
    pub http: reqwest::Client,
    pub url: Url,
    pub key: Option<Secret>,
}

#[derive(Debug)]
pub(crate) enum Update<'a> {
    Text(&'a str),
    Progress(Progress),
}

#[derive(Debug, Default)]
pub(crate) struct Answer {
    pub text: String,
    pub report: Report,
    pub tokens: u64,
}

impl Client {
    /// Streams the answer to `request`, calling `show` as things happen.
    pub(crate) async fn ask(&self, mut request: Value, mut show: impl FnMut(Update)) -> anyhow::Result<Answer> {
        request["stream"] = true.into();
        request["ragsplice"]["progress"] = true.into();
        let mut response = self.send(self.http.post(endpoint(&self.url, "chat/completions")).json(&request)).await?;
        let mut decoder = sse::Decoder::new(Limits::default().event_bytes);
        let mut answer = Answer::default();
        while let Some(bytes) = response.chunk().await.context("the stream broke off")? {
            decoder.push(&bytes);
            while let Some(data) = decoder.next_event()? {
                if data == "[DONE]" {
                    return Ok(answer);
                }
                let mut chunk: Value = serde_json::from_slice(&data).context("the stream is not JSON")?;
                if chunk.get("error").is_some() {
                    bail!(ApiError::reported(&chunk));
                }
                if let Some(text) = chunk["choices"][0]["delta"]["content"].as_str() {
                    answer.text.push_str(text);
                    show(Update::Text(text));
                }
                answer.tokens = chunk["usage"]["total_tokens"].as_u64().unwrap_or(answer.tokens);
                match chunk.get_mut("ragsplice").map(Value::take) {
                    Some(ours) if ours.get("turn_id").is_some() => answer.report = serde_json::from_value(ours)?,
                    // A newer proxy may report kinds of progress that this client does not know.
                    Some(ours) => serde_json::from_value(ours["progress"].clone())
                        .into_iter()
                        .map(Update::Progress)
                        .for_each(&mut show),
                    None => {}
                }
            }
        }
        bail!("the stream ended before the answer did")
    }

    /// One blocking completion, as JSON.
    pub(crate) async fn complete(&self, request: &Value) -> anyhow::Result<Value> {
        Ok(self.send(self.http.post(endpoint(&self.url, "chat/completions")).json(request)).await?.json().await?)
    }

    pub(crate) async fn first_model(&self) -> anyhow::Result<String> {
        let models: Value = self.send(self.http.get(endpoint(&self.url, "models"))).await?.json().await?;
        models["data"][0]["id"].as_str().map(String::from).context("the proxy lists no model; name one with --model")
    }

    async fn send(&self, mut request: reqwest::RequestBuilder) -> anyhow::Result<reqwest::Response> {
        if let Some(key) = &self.key {
            request = request.bearer_auth(key.expose());
        }
        let response = match request.send().await {
            Ok(response) => response,
            Err(error) => bail!("cannot reach {}: {}; is `ragsplice serve` running?", self.url, root_cause(error)),
        };
        let status = response.status();
        if !status.is_success() {
            bail!(ApiError::relayed(status, Default::default(), response.bytes().await?));
        }
        Ok(response)
    }
}
