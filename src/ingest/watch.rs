//! Keeps knowledge bases in step with their folders while the proxy runs.

use std::{
    path::PathBuf,
    sync::{
        Arc,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    time::{Duration, Instant},
};

use notify::{RecommendedWatcher, RecursiveMode, Watcher as _};

use super::sync::{Failures, Report, sync_remembering};
use crate::{
    config::Exclude,
    index::{Store, StoreError},
};

/// Lets an editor finish saving.
const SETTLE: Duration = Duration::from_millis(300);
/// Network shares and some container mounts send no events, so folders are also looked at on a timer.
const MIN_RESCAN: Duration = Duration::from_secs(3);
const MAX_RESCAN: Duration = Duration::from_secs(60);
/// The timer keeps idle scans below one part in this many of the time.
const RESCAN_SHARE: u32 = 100;
const MAX_PROBLEMS: usize = 100;

pub(crate) struct Watcher {
    store: Arc<Store>,
    roots: Vec<Root>,
    wake: Receiver<()>,
    /// Keeps `wake` open when there are no events to be had.
    _alarm: SyncSender<()>,
    _events: Option<RecommendedWatcher>,
    rescan: Duration,
}

/// A watched file that could not be read.
#[derive(Debug, Clone, serde::Serialize)]
pub(crate) struct Problem {
    #[serde(skip)]
    pub knowledge: String,
    /// From the watched folder down. The rest of the path is not a client's business.
    file: String,
    cause: String,
}

struct Root {
    knowledge: String,
    path: PathBuf,
    exclude: Exclude,
    failures: Failures,
    /// What the last sync complained of, so that each problem is logged once.
    complaints: Vec<(PathBuf, String)>,
}

impl Watcher {
    /// Starts listening for changes to each knowledge base's paths.
    pub(crate) fn new(store: Arc<Store>, paths: Vec<(String, PathBuf, Exclude)>) -> Self {
        let (alarm, wake) = sync_channel(1);
        let (ring, data_dir) = (alarm.clone(), store.dir().canonicalize().unwrap_or_default());
        let mut events = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let is_ours = |event: &notify::Event| event.paths.iter().any(|path| path.starts_with(&data_dir));
            if !event.is_ok_and(|event| event.kind.is_access() || is_ours(&event)) {
                let _ = ring.try_send(());
            }
        });
        for (_, path, _) in &paths {
            let path = path.canonicalize().unwrap_or_else(|_| path.clone());
            let watching = events.as_mut().map_err(|error| error.to_string());
            if let Err(cause) =
                watching.and_then(|w| w.watch(&path, RecursiveMode::Recursive).map_err(|e| e.to_string()))
            {
                tracing::warn!(?path, cause, "no change events; looking at it on a timer only");
            }
        }
        let root = |(knowledge, path, exclude)| Root {
            knowledge,
            path,
            exclude,
            failures: Failures::new(),
            complaints: Vec::new(),
        };
        let roots = paths.into_iter().map(root).collect();
        Self { store, roots, wake, _alarm: alarm, _events: events.ok(), rescan: MIN_RESCAN }
    }

    /// Syncs every path once. Blocks.
    pub(crate) fn sync(&mut self) -> Result<(), StoreError> {
        let (started, mut idle) = (Instant::now(), true);
        for root in &mut self.roots {
            let report = sync_remembering(
                &self.store,
                &root.knowledge,
                &root.path,
                &root.exclude,
                &mut root.failures,
                &|_, _, _| (),
            )?;
            idle &= report.written + report.removed == 0 && report.skipped.len() == root.complaints.len();
            root.log(report);
        }
        self.rescan = if idle { (started.elapsed() * RESCAN_SHARE).clamp(MIN_RESCAN, MAX_RESCAN) } else { MIN_RESCAN };
        self.store.refresh()
    }

    /// The first few problems that the last sync had with each path.
    pub(crate) fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for root in &self.roots {
            let folder = root.path.canonicalize().unwrap_or_default();
            problems.extend(root.complaints.iter().take(MAX_PROBLEMS).map(|(path, cause)| {
                let within =
                    path.strip_prefix(&folder).ok().filter(|rest| rest.is_relative() && rest.file_name().is_some());
                let file = within.map(|rest| rest.as_os_str()).or(path.file_name()).unwrap_or_default();
                Problem { knowledge: root.knowledge.clone(), file: file.display().to_string(), cause: cause.clone() }
            }));
        }
        problems
    }

    /// Blocks until something may have changed.
    pub(crate) fn wait(&self) {
        if self.wake.recv_timeout(self.rescan).is_ok() {
            std::thread::sleep(SETTLE);
            let _ = self.wake.try_recv();
        }
    }
}

impl Root {
    fn log(&mut self, report: Report) {
        let Report { written, removed, skipped, warnings, .. } = report;
        if written + removed > 0 {
            tracing::info!(knowledge = self.knowledge, written, removed, "documents changed");
        }
        for (file, cause) in skipped.iter().filter(|complaint| !self.complaints.contains(complaint)) {
            tracing::warn!(?file, cause, "skipped");
        }
        for (file, cause) in warnings {
            tracing::warn!(?file, cause, "read in part");
        }
        self.complaints = skipped;
    }
}
