//! The context window of a model.

use std::time::Duration;

use serde_json::Value;

use super::{Caller, MAX_MODEL_LIST_BYTES, Upstream, send};
use crate::{config::DialectName, http::read_capped, splice::Window};

/// What Ollama gives a model on an ordinary machine.
const OLLAMA_TOKENS: usize = 4096;
const TIMEOUT: Duration = Duration::from_secs(2);

impl Upstream {
    /// `None` where a prompt that is too long is refused, and so can be shortened and sent again.
    pub(super) async fn window(&self, model: &str, caller: &Caller) -> Option<Window> {
        let tokens = match self.settings.context_tokens {
            None if self.dialect.name != DialectName::Ollama => return None,
            None => self.windows.get_with_by_ref(model, self.ask_ollama(model, caller)).await,
            set => set,
        };
        Some(Window { tokens: tokens.unwrap_or(OLLAMA_TOKENS), is_certain: tokens.is_some() })
    }

    /// Ollama reports the window of each model that it has loaded.
    async fn ask_ollama(&self, model: &str, caller: &Caller) -> Option<usize> {
        let url = self.chat_url.join("../../api/ps").ok()?;
        let response = send(self.authorise(self.http.get(url).timeout(TIMEOUT), caller)).await.ok()?;
        let loaded: Value = serde_json::from_slice(&read_capped(response, MAX_MODEL_LIST_BYTES).await).ok()?;
        let is_asked = |entry: &&Value| entry["name"] == model || entry["name"] == format!("{model}:latest");
        let tokens = loaded["models"].as_array()?.iter().find(is_asked)?["context_length"].as_u64()?;
        tokens.try_into().ok().filter(|&tokens| tokens > 0)
    }
}
