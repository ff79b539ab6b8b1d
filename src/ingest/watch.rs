//! Keeps knowledge bases in step with their folders while the proxy runs.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    time::{Duration, Instant},
};

use notify::{RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio_util::sync::CancellationToken;

use super::{
    read::Reader,
    report::Report,
    roots::root_name,
    sync::{Failures, Job, sync_remembering},
};
use crate::index::{Store, StoreError, record::backend::Claim};

/// With the knowledge base and the path, the key of a setting that says that it has been synced to its end.
const SYNCED: &str = "synced/";
/// The wait after a change, which lets an editor finish saving.
const SETTLE: Duration = Duration::from_millis(300);
/// Network shares and some container mounts send no events, so folders are also looked at on a timer.
const MIN_RESCAN: Duration = Duration::from_secs(3);
const MAX_RESCAN: Duration = Duration::from_secs(60);
/// The timer keeps idle scans below one part in this many of the time.
const RESCAN_SHARE: u32 = 100;

pub(crate) struct Watcher {
    store: Arc<Store>,
    reader: Arc<Reader>,
    roots: Vec<Root>,
    wake: Receiver<()>,
    /// Keeps `wake` open when there are no events to be had.
    _alarm: SyncSender<()>,
    _events: Option<RecommendedWatcher>,
    rescan: Duration,
}

struct Root {
    job: Job,
    /// Held while this process is the one that watches it.
    claim: Option<Claim>,
    failures: Failures,
    /// The last report, kept so that each problem is logged once.
    last: Report,
}

impl Watcher {
    /// Starts listening for changes to each knowledge base's paths.
    pub(crate) fn new(store: Arc<Store>, reader: Arc<Reader>, jobs: Vec<Job>) -> Self {
        let (alarm, wake) = sync_channel(1);
        let (ring, data_dir) = (alarm.clone(), store.dir().canonicalize().unwrap_or_default());
        let mut events = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            let is_ours = |event: &notify::Event| event.paths.iter().any(|path| path.starts_with(&data_dir));
            if !event.is_ok_and(|event| event.kind.is_access() || is_ours(&event)) {
                let _ = ring.try_send(());
            }
        });
        for Job { path, .. } in &jobs {
            let path = path.canonicalize().unwrap_or_else(|_| path.clone());
            let watching = events.as_mut().map_err(|error| error.to_string());
            if let Err(cause) =
                watching.and_then(|w| w.watch(&path, RecursiveMode::Recursive).map_err(|e| e.to_string()))
            {
                tracing::warn!(?path, cause, "no change events; looking at it on a timer only");
            }
        }
        let roots = jobs
            .into_iter()
            .map(|job| Root { job, claim: None, failures: Failures::new(), last: Report::default() })
            .collect();
        Self { store, reader, roots, wake, _alarm: alarm, _events: events.ok(), rescan: MIN_RESCAN }
    }

    /// Syncs every path that no other process watches. Says whether each has been synced by one or the other. Blocks.
    pub(crate) fn sync(&mut self) -> Result<bool, StoreError> {
        let (started, mut idle, mut is_synced) = (Instant::now(), true, true);
        self.rescan = MIN_RESCAN;
        for root in &mut self.roots {
            let synced = format!("{SYNCED}{}/{}", root.job.knowledge, root_name(&root.job.path));
            if !root.claim(&self.store, &synced)? {
                (idle, is_synced) = (
                    false,
                    is_synced && (self.store.record.settings.get(&synced)?.is_some() || !root.job.path.exists()),
                );
                continue;
            }
            let report = sync_remembering(&self.store, &self.reader, &root.job, &mut root.failures, &|_, _, _| ())?;
            idle &= report.written + report.removed == 0 && report.skipped.len() == root.last.skipped.len();
            root.log(report);
            if self.store.record.settings.get(&synced)?.is_none() {
                self.store.record.settings.set(&synced, "")?;
            }
        }
        if idle {
            self.rescan = (started.elapsed() * RESCAN_SHARE).clamp(MIN_RESCAN, MAX_RESCAN);
        } else if !is_synced {
            self.rescan = SETTLE;
        }
        self.store.refresh().map(|()| is_synced)
    }

    /// Blocks until something may have changed, or until `stop`.
    pub(crate) fn wait(&self, stop: &CancellationToken) {
        let started = Instant::now();
        while started.elapsed() < self.rescan && !stop.is_cancelled() {
            if self.wake.recv_timeout(SETTLE).is_ok() {
                std::thread::sleep(SETTLE);
                self.wake.try_recv().ok();
                return;
            }
        }
    }
}

impl Root {
    /// An instance of a cluster that lacks the folder leaves it to one that has it.
    fn claim(&mut self, store: &Store, job: &str) -> Result<bool, StoreError> {
        self.claim.take_if(|claim| !claim.is_held());
        if self.claim.is_none() && (!store.record.is_shared() || self.job.path.exists()) {
            self.claim = store.record.claim(job)?;
        }
        Ok(self.claim.is_some())
    }

    fn log(&mut self, report: Report) {
        let (knowledge, Report { written, removed, .. }) = (&self.job.knowledge, &report);
        if written + removed > 0 {
            tracing::info!(knowledge, written, removed, "documents changed");
        }
        let logged: HashSet<_> = self.last.skipped.iter().chain(&self.last.warnings).collect();
        for (file, cause) in report.skipped.iter().filter(|complaint| !logged.contains(complaint)) {
            tracing::warn!(?file, cause, "skipped");
        }
        for (file, cause) in report.warnings.iter().filter(|complaint| !logged.contains(complaint)) {
            tracing::warn!(?file, cause, "read in part");
        }
        if let Some((first, cause)) = report.passed_over.first().filter(|_| report.passed_over != self.last.passed_over)
        {
            tracing::info!(knowledge, files = report.passed_over.len(), ?first, cause, "passed over");
        }
        self.last = report;
    }
}
