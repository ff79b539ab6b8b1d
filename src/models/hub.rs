//! Finds a model on disk, downloading it from the Hugging Face hub on first use.

use std::env;
use std::fs::TryLockError;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::header::LOCATION;
use reqwest::{Client, Response, StatusCode};
use tokio::fs;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;
use url::Url;

use super::folder::{self, Folder};
use super::{ModelError, root_cause};

const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Replaces whatever limit the shared client puts on a whole request.
const FILE_TIMEOUT: Duration = Duration::from_secs(12 * 3600);
const MAX_FILE_BYTES: u64 = 16 << 30;
const MAX_REDIRECTS: usize = 5;
const LOCK_POLL: Duration = Duration::from_millis(200);
const OPTIONAL_FILES: [&str; 4] = [folder::MODULES, folder::POOLING, folder::SEQUENCE, folder::PROMPTS];

pub(super) struct Hub {
    pub(super) endpoint: String,
    pub(super) token: Option<String>,
    pub(super) offline: bool,
    pub(super) cache: Option<PathBuf>,
    pub(super) stall_timeout: Duration,
}

impl Hub {
    pub(super) fn from_env() -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let is_set = |value: String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
        let user_cache = || dirs::cache_dir().map(|cache| cache.join("ragsplice").join("models"));
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            token: variable("HF_TOKEN"),
            offline: variable("HF_HUB_OFFLINE").is_some_and(is_set),
            cache: variable("RAGSPLICE_MODEL_DIR").map(PathBuf::from).or_else(user_cache),
            stall_timeout: STALL_TIMEOUT,
        }
    }

    /// Resolves a folder or hub id to a folder holding a model whose `model_type` is one of `types`.
    pub(super) async fn locate(&self, model: &str, types: &[&str], http: &Client) -> Result<Folder, ModelError> {
        let path = match fs::canonicalize(model).await {
            Ok(path) if path.is_dir() => path,
            _ if is_hub_id(model) => self.cached(model, types, http).await?,
            _ => return Err(ModelError::UnknownModel(model.into())),
        };
        let folder = Folder { model: model.into(), path };
        folder.require_type(types)?;
        Ok(folder)
    }

    /// A model's folder appears by one rename, so one that exists is complete and needs no network.
    async fn cached(&self, model: &str, types: &[&str], http: &Client) -> Result<PathBuf, ModelError> {
        let failed = |cause| ModelError::Download { model: model.into(), cause };
        let path = self.cache.as_ref().ok_or_else(|| failed(DownloadError::NoCache))?.join(model);
        if path.is_dir() {
            return Ok(path);
        }
        if self.offline {
            return Err(failed(DownloadError::Offline(path)));
        }
        let _lock = lock(&path).await.map_err(|error| failed(DownloadError::Write(path.clone(), error)))?;
        if path.is_dir() {
            return Ok(path);
        }
        // Only the lock's holder writes here, so whatever a killed download left is overwritten.
        let partial = Folder { model: model.into(), path: path.with_added_extension("~partial") };
        let download = async {
            self.fetch(&partial, folder::CONFIG, http).await.map_err(failed)?;
            partial.require_type(types)?;
            self.fetch_rest(&partial, http).await.map_err(failed)?;
            fs::rename(&partial.path, &path).await.map_err(|error| failed(DownloadError::Write(path.clone(), error)))
        };
        if let Err(error) = download.await {
            fs::remove_dir_all(&partial.path).await.ok();
            return Err(error);
        }
        Ok(path)
    }

    async fn fetch_rest(&self, folder: &Folder, http: &Client) -> Result<(), DownloadError> {
        for file in OPTIONAL_FILES {
            match self.fetch(folder, file, http).await {
                Ok(()) | Err(DownloadError::Status(_, StatusCode::NOT_FOUND)) => {}
                Err(error) => return Err(error),
            }
        }
        self.fetch(folder, folder::TOKENIZER, http).await?;
        self.fetch(folder, folder::WEIGHTS, http).await.map_err(|error| match error {
            DownloadError::Status(_, StatusCode::NOT_FOUND) => DownloadError::NoWeights,
            other => other,
        })
    }

    async fn fetch(&self, folder: &Folder, file: &'static str, http: &Client) -> Result<(), DownloadError> {
        let mut response = self.request(&folder.model, file, http).await?;
        let progress = match file {
            folder::WEIGHTS => progress_bar(&folder.model, response.content_length()),
            _ => ProgressBar::hidden(),
        };
        let path = folder.path.join(file);
        let unwritable = |error| DownloadError::Write(path.clone(), error);
        let mut output = create(&path).await.map_err(unwritable)?;
        while let Some(chunk) = self.unless_stalled(file, response.chunk()).await? {
            progress.inc(chunk.len() as u64);
            if progress.position() > MAX_FILE_BYTES {
                return Err(DownloadError::TooLarge(file));
            }
            output.write_all(&chunk).await.map_err(unwritable)?;
        }
        output.flush().await.map_err(unwritable)?;
        output.sync_all().await.map_err(unwritable)
    }

    /// Follows redirects even if the client does not: the hub keeps large files on other hosts.
    async fn request(&self, model: &str, file: &'static str, http: &Client) -> Result<Response, DownloadError> {
        let address = format!("{}/{model}/resolve/main/{file}", self.endpoint.trim_end_matches('/'));
        let mut url = Url::parse(&address).map_err(DownloadError::Endpoint)?;
        let (hub, mut redirects) = (url.origin(), 0);
        loop {
            let mut request = http.get(url.clone()).timeout(FILE_TIMEOUT);
            if let Some(token) = self.token.as_ref().filter(|_| url.origin() == hub) {
                request = request.bearer_auth(token);
            }
            let response = self.unless_stalled(file, request.send()).await?;
            let location = response.headers().get(LOCATION).and_then(|value| url.join(value.to_str().ok()?).ok());
            match (response.status(), location) {
                (StatusCode::OK, _) => return Ok(response),
                (status, Some(next)) if status.is_redirection() && redirects < MAX_REDIRECTS => url = next,
                (status, _) => return Err(DownloadError::Status(file, status)),
            }
            redirects += 1;
        }
    }

    async fn unless_stalled<T>(
        &self,
        file: &'static str,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, DownloadError> {
        let result = timeout(self.stall_timeout, step).await;
        let result = result.map_err(|_| DownloadError::Stalled(file, self.stall_timeout))?;
        result.map_err(|error| DownloadError::Network(file, root_cause(error)))
    }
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
    #[error("it has no {}, and weights in other formats or in several files are not read", folder::WEIGHTS)]
    NoWeights,
    #[error("{0} stalled for {1:?}")]
    Stalled(&'static str, Duration),
    #[error("{} is larger than {} GiB", .0, MAX_FILE_BYTES >> 30)]
    TooLarge(&'static str),
    #[error("cannot write {} ({}); RAGSPLICE_MODEL_DIR chooses another folder", .0.display(), .1)]
    Write(PathBuf, io::Error),
}

/// Also keeps the id from climbing out of the cache folder.
fn is_hub_id(model: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    model.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name))
}

/// Waits for any other process that is downloading to `folder`. The system frees the lock if its holder dies.
async fn lock(folder: &Path) -> io::Result<std::fs::File> {
    let file = create(&folder.with_added_extension("~lock")).await?.into_std().await;
    let mut announced = false;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if announced => tokio::time::sleep(LOCK_POLL).await,
            Err(TryLockError::WouldBlock) => {
                tracing::info!("waiting for another download to {}", folder.display());
                announced = true;
            }
        }
    }
}

async fn create(path: &Path) -> io::Result<fs::File> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent).await?;
    }
    fs::File::create(path).await
}

fn progress_bar(model: &str, bytes: Option<u64>) -> ProgressBar {
    if !io::stderr().is_terminal() {
        tracing::info!(megabytes = bytes.map(|bytes| bytes / 1_000_000), "downloading {model}");
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes} {eta}");
    bytes
        .map_or_else(ProgressBar::no_length, ProgressBar::new)
        .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        .with_message(format!("Downloading {model}"))
        .with_finish(ProgressFinish::AndClear)
}
