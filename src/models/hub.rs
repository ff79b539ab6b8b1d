//! Finds a model on disk, downloading it from the Hugging Face hub on first use.

use std::env;
use std::fs::TryLockError;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::header::{ACCEPT_ENCODING, LOCATION, RANGE};
use reqwest::{Client, Response, StatusCode};
use tokio::fs;
use tokio::io::AsyncWriteExt;
use tokio::time::timeout;
use url::Url;

use super::error::{DownloadError, ModelError};
use super::folder::{self, Folder};
use crate::http::root_cause;

const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Replaces whatever limit the shared client puts on a whole request.
const FILE_TIMEOUT: Duration = Duration::from_secs(12 * 3600);
const MAX_FILE_BYTES: u64 = 16 << 30;
const MAX_REDIRECTS: usize = 5;
const LOCK_POLL: Duration = Duration::from_millis(200);
const OPTIONAL_FILES: [&str; 4] = [folder::MODULES, folder::POOLING, folder::SEQUENCE, folder::PROMPTS];
/// The commits that the tests and the published figures used. Other models come from their main branch.
const PINNED: [(&str, &str); 5] = [
    ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"),
    ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"),
    ("cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a"),
    ("cross-encoder/nli-MiniLM2-L6-H768", "b95119ce93d3e065de6214e38cd4a97b0f2f2c6d"),
    ("HuggingFaceTB/SmolLM2-360M-Instruct", "a10cc1512eabd3dde888204e902eca88bddb4951"),
];
const MAIN: &str = "main";

pub(crate) struct Hub {
    pub(crate) endpoint: String,
    pub(crate) token: Option<String>,
    pub(crate) offline: bool,
    pub(crate) cache: Option<PathBuf>,
    /// The cache of Hugging Face's own tools, which is only read.
    pub(crate) shared_cache: Option<PathBuf>,
    pub(crate) stall_timeout: Duration,
}

impl Hub {
    pub(crate) fn from_env() -> Self {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let is_set = |value: String| ["1", "true", "yes", "on"].contains(&value.to_lowercase().as_str());
        let user_cache = || dirs::cache_dir().map(|cache| cache.join("ragsplice").join("models"));
        let xdg_cache =
            || variable("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".cache")));
        let home = || variable("HF_HOME").map(PathBuf::from).or_else(|| Some(xdg_cache()?.join("huggingface")));
        Self {
            endpoint: variable("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into()),
            token: variable("HF_TOKEN"),
            offline: variable("HF_HUB_OFFLINE").is_some_and(is_set),
            cache: variable("RAGSPLICE_MODEL_DIR").map(PathBuf::from).or_else(user_cache),
            shared_cache: variable("HF_HUB_CACHE").map(PathBuf::from).or_else(|| Some(home()?.join("hub"))),
            stall_timeout: STALL_TIMEOUT,
        }
    }

    /// Resolves a folder or hub id to a folder holding a model whose `model_type` is one of `types`.
    pub(crate) async fn locate(&self, model: &str, types: &[&str], http: &Client) -> Result<Folder, ModelError> {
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
            let pinned = PINNED.iter().find(|(name, _)| *name == model).map_or(MAIN, |(_, commit)| commit);
            let wanted = Download { hub: self, http, model, revision: pinned };
            let commit = wanted.fetch(folder::CONFIG, &partial.path.join(folder::CONFIG), 0).await.map_err(failed)?;
            partial.require_type(types)?;
            // The other files come from the same commit, even if the branch moves meanwhile.
            let rest = Download { revision: commit.as_deref().unwrap_or(pinned), ..wanted };
            rest.fetch_rest(&partial.path).await.map_err(failed)?;
            fs::rename(&partial.path, &path).await.map_err(|error| failed(DownloadError::Write(path.clone(), error)))
        };
        if let Err(error) = download.await {
            fs::remove_dir_all(&partial.path).await.ok();
            return Err(error);
        }
        Ok(path)
    }
}

/// The files of one revision of a model.
struct Download<'a> {
    hub: &'a Hub,
    http: &'a Client,
    model: &'a str,
    revision: &'a str,
}

impl Download<'_> {
    async fn fetch_rest(&self, folder: &Path) -> Result<(), DownloadError> {
        for file in OPTIONAL_FILES {
            match self.fetch(file, &folder.join(file), 0).await {
                Ok(_) | Err(DownloadError::Status(_, StatusCode::NOT_FOUND)) => {}
                Err(error) => return Err(error),
            }
        }
        self.fetch(folder::TOKENIZER, &folder.join(folder::TOKENIZER), 0).await?;
        let weights = folder.join(folder::WEIGHTS);
        if let Some(shared) = &self.hub.shared_cache {
            let snapshots = shared.join(format!("models--{}", self.model.replace('/', "--"))).join("snapshots");
            if fs::copy(snapshots.join(self.revision).join(folder::WEIGHTS), &weights).await.is_ok() {
                return Ok(());
            }
        }
        // Kept outside the folder when a download fails. A branch may have moved since, so only a commit is resumed.
        let part = folder.with_extension(format!("~{}", self.revision));
        let received = fs::metadata(&part).await.ok().filter(|_| self.revision != MAIN).map_or(0, |part| part.len());
        // Asking for the last byte again keeps the range valid when the part is whole.
        self.fetch(folder::WEIGHTS, &part, received.saturating_sub(1)).await.map_err(|error| match error {
            DownloadError::Status(_, StatusCode::NOT_FOUND) => DownloadError::NoWeights(folder::WEIGHTS),
            other => other,
        })?;
        fs::rename(&part, &weights).await.map_err(|error| DownloadError::Write(weights, error))
    }

    /// Writes `file` to `path`, which has its first `from` bytes already. Gives the commit, if the hub names it.
    async fn fetch(&self, file: &'static str, path: &Path, from: u64) -> Result<Option<String>, DownloadError> {
        let (mut response, commit) = self.request(file, from).await?;
        let from = if response.status() == StatusCode::PARTIAL_CONTENT { from } else { 0 };
        let progress = match file {
            folder::WEIGHTS => progress_bar(self.model, response.content_length()),
            _ => ProgressBar::hidden(),
        };
        let unwritable = |error| DownloadError::Write(path.into(), error);
        let mut output = open_to_append(path).await.map_err(unwritable)?;
        output.set_len(from).await.map_err(unwritable)?;
        while let Some(chunk) = self.unless_stalled(file, response.chunk()).await? {
            progress.inc(chunk.len() as u64);
            if from + progress.position() > MAX_FILE_BYTES {
                return Err(DownloadError::TooLarge(file, MAX_FILE_BYTES));
            }
            output.write_all(&chunk).await.map_err(unwritable)?;
            output.flush().await.map_err(unwritable)?;
        }
        output.sync_all().await.map_err(unwritable)?;
        Ok(commit)
    }

    /// Follows redirects even if the client does not: the hub keeps large files on other hosts.
    async fn request(&self, file: &'static str, from: u64) -> Result<(Response, Option<String>), DownloadError> {
        let Self { hub, http, model, revision } = self;
        let address = format!("{}/{model}/resolve/{revision}/{file}", hub.endpoint.trim_end_matches('/'));
        let mut url = Url::parse(&address).map_err(DownloadError::Endpoint)?;
        let (origin, mut redirects, mut commit) = (url.origin(), 0, None);
        loop {
            let mut request = http.get(url.clone()).timeout(FILE_TIMEOUT);
            if let Some(token) = hub.token.as_ref().filter(|_| url.origin() == origin) {
                request = request.bearer_auth(token);
            }
            if from > 0 {
                request = request.header(RANGE, format!("bytes={from}-")).header(ACCEPT_ENCODING, "identity");
            }
            let response = self.unless_stalled(file, request.send()).await?;
            let header = |name: &str| response.headers().get(name)?.to_str().ok();
            commit = commit.or(header("x-repo-commit").filter(|commit| is_commit(commit)).map(String::from));
            match (response.status(), header(LOCATION.as_str()).and_then(|location| url.join(location).ok())) {
                (StatusCode::OK | StatusCode::PARTIAL_CONTENT, _) => return Ok((response, commit)),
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
        let result = timeout(self.hub.stall_timeout, step).await;
        let result = result.map_err(|_| DownloadError::Stalled(file, self.hub.stall_timeout))?;
        result.map_err(|error| DownloadError::Network(file, root_cause(error)))
    }
}

/// Also keeps the id from climbing out of the cache folder.
fn is_hub_id(model: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    model.split_once('/').is_some_and(|(owner, name)| is_name(owner) && is_name(name))
}

/// Also keeps the hub's header from naming another path.
fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Waits for any other process that is downloading to `folder`. The system frees the lock if its holder dies.
async fn lock(folder: &Path) -> io::Result<std::fs::File> {
    let file = open_to_append(&folder.with_added_extension("~lock")).await?.into_std().await;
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

async fn open_to_append(path: &Path) -> io::Result<fs::File> {
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent).await?;
    }
    fs::File::options().create(true).append(true).open(path).await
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
