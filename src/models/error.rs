//! Why a model could not be loaded or run.

use std::{io, path::PathBuf, time::Duration};

use reqwest::StatusCode;

/// Each message includes its cause.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ModelError {
    #[error("model `{0}` is neither an existing folder nor a Hugging Face id such as `owner/name`")]
    UnknownModel(String),
    #[error("cannot download model `{model}`: {cause}; you can give a folder that holds the model instead")]
    Download { model: String, cause: DownloadError },
    #[error("cannot read model file {}: {cause}", path.display())]
    File { path: PathBuf, cause: String },
    #[error("model `{model}` is not supported: {reason}")]
    Unsupported { model: String, reason: String },
    #[error("model server {url} failed: {cause}")]
    Remote { url: String, cause: RemoteError },
    #[error("cannot tokenise the text: {0}")]
    Tokenize(String),
    #[error("the model's weights, configuration and tokenizer do not fit together")]
    Shape,
    #[error("cannot start the model's threads: {0}")]
    Threads(String),
    #[error("the model's worker has stopped")]
    Stopped,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum DownloadError {
    #[error("there is no cache folder, so set RAGSPLICE_MODEL_DIR")]
    NoCache,
    #[error("HF_HUB_OFFLINE is set and {} does not exist", .0.display())]
    Offline(PathBuf),
    #[error("HF_ENDPOINT is not a URL ({0})")]
    Endpoint(url::ParseError),
    #[error("the connection to the hub failed for {0} ({1})")]
    Network(&'static str, String),
    #[error("the hub answered {1} for {0} (check the name; a private model needs HF_TOKEN)")]
    Status(&'static str, StatusCode),
    #[error("it has no {0}, and weights in other formats or in several files are not read")]
    NoWeights(&'static str),
    #[error("{0} stalled for {1:?}")]
    Stalled(&'static str, Duration),
    #[error("{} is larger than {} GiB", .0, .1 >> 30)]
    TooLarge(&'static str, u64),
    #[error("cannot write {} ({}); RAGSPLICE_MODEL_DIR chooses another folder", .0.display(), .1)]
    Write(PathBuf, io::Error),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum RemoteError {
    #[error("its api_key holds a character that cannot go in an HTTP header")]
    Key,
    #[error("{0}")]
    Network(String),
    /// The server's words are not shown, since they may repeat a query or a passage.
    #[error("it answered {0}")]
    Status(StatusCode, String),
    #[error("it asked for a pause of {} s", .0.as_secs())]
    Pause(Duration),
    #[error("it answered {0}: {1}")]
    Quoted(StatusCode, String),
    #[error("its answer is larger than {} MiB", .0 >> 20)]
    TooLarge(usize),
    #[error("its answer is not in the expected shape: {0}")]
    Json(serde_json::Error),
    #[error("it did not return one result for each text")]
    Count,
    #[error("it returned a vector that is zero or has the wrong dimensions")]
    Vector,
    #[error("none of its labels is `entailment`")]
    Labels,
}
