//! A model's files on disk, in the Hugging Face layout.

use std::fmt::Display;
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokenizers::Tokenizer;

use super::ModelError;
use super::weights::Weights;

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";
pub(crate) const MODULES: &str = "modules.json";
pub(crate) const POOLING: &str = "1_Pooling/config.json";
pub(crate) const SEQUENCE: &str = "sentence_bert_config.json";
pub(crate) const PROMPTS: &str = "config_sentence_transformers.json";

pub(crate) struct Folder {
    /// What the user called the model.
    pub(crate) model: String,
    pub(crate) path: PathBuf,
}

impl Folder {
    /// The model's name without its owner or parent folders.
    pub(crate) fn name(&self) -> String {
        self.path.file_name().map_or_else(|| self.model.clone(), |name| name.to_string_lossy().into_owned())
    }

    /// Comes before any other reading, so that another architecture is named as such and not as a missing field.
    pub(crate) fn require_type(&self, expected: &[&str]) -> Result<(), ModelError> {
        #[derive(Deserialize)]
        struct Config {
            model_type: String,
        }
        match self.json::<Config>(CONFIG)?.model_type {
            found if expected.contains(&found.as_str()) => Ok(()),
            found => Err(self.unsupported(format!(
                "its architecture is `{found}`, and only `{}` can run in-process here; serve it behind a URL",
                expected.join("`, `")
            ))),
        }
    }

    pub(crate) fn read(&self, file: &str) -> Result<Vec<u8>, ModelError> {
        std::fs::read(self.path.join(file)).map_err(|error| self.unreadable(file, error))
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, file: &str) -> Result<T, ModelError> {
        serde_json::from_slice(&self.read(file)?).map_err(|error| self.unreadable(file, error))
    }

    pub(crate) fn json_or_default<T: DeserializeOwned + Default>(&self, file: &str) -> Result<T, ModelError> {
        if self.path.join(file).exists() { self.json(file) } else { Ok(T::default()) }
    }

    /// The tokenizer, without the padding and truncation that it was saved with.
    pub(crate) fn tokenizer(&self) -> Result<Tokenizer, ModelError> {
        let failed = |error| self.unreadable(TOKENIZER, error);
        let mut tokenizer = Tokenizer::from_bytes(self.read(TOKENIZER)?).map_err(failed)?;
        tokenizer.with_padding(None).with_truncation(None).map_err(failed)?;
        // Text that spells a control token, such as `[SEP]`, stays text.
        tokenizer.set_encode_special_tokens(true);
        Ok(tokenizer)
    }

    pub(crate) fn weights(&self) -> Result<Weights, ModelError> {
        Weights::open(self.path.join(WEIGHTS))
    }

    pub(crate) fn unsupported(&self, reason: impl Into<String>) -> ModelError {
        ModelError::Unsupported { model: self.model.clone(), reason: reason.into() }
    }

    fn unreadable(&self, file: &str, cause: impl Display) -> ModelError {
        ModelError::File { path: self.path.join(file), cause: cause.to_string() }
    }
}

/// Runs slow loading work off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ModelError> + Send + 'static,
) -> Result<T, ModelError> {
    tokio::task::spawn_blocking(work).await.map_err(|_| ModelError::Stopped)?
}
