//! Brings the record in step with a file or folder, reading only what has changed.

use std::{
    collections::HashMap,
    io::Read,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use sha2::{Digest, Sha256};

use super::{
    read::{self, Outcome, ReadError, Reader},
    report::Report,
    roots::{last_root, note_root, root_name},
    walk::{FoundFile, anchor, fingerprint, is_gone, walk, was_deleted},
};
use crate::{
    config::Knowledge,
    index::{Edit, Origin, Stamp, Store, StoreError, presence::looks_deleted},
    text::hex,
};

const EDITS_PER_COMMIT: usize = 512;
const MAX_PASSES: usize = 4;
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);

/// What stored hashes begin with.
const HASH_PREFIX: u32 = 2;

/// A file or folder, and the knowledge base that is kept in step with it.
pub(crate) struct Job {
    pub knowledge: String,
    pub path: PathBuf,
    pub settings: Knowledge,
}

/// Files that gave no document, with their fingerprint, so that a watcher does not read them again and again.
pub(super) type Failures = HashMap<PathBuf, (String, ReadError)>;

/// `progress` gets the files done, their total, and the documents committed.
pub(crate) fn sync(
    store: &Store,
    reader: &Reader,
    job: &Job,
    progress: &dyn Fn(usize, usize, usize),
) -> Result<Report, StoreError> {
    sync_remembering(store, reader, job, &mut Failures::new(), progress)
}

pub(super) fn sync_remembering(
    store: &Store,
    reader: &Reader,
    job: &Job,
    failures: &mut Failures,
    progress: &dyn Fn(usize, usize, usize),
) -> Result<Report, StoreError> {
    let mut report = Report::default();
    for pass in 1..=MAX_PASSES {
        let next = sync_once(store, reader, job, failures, pass == MAX_PASSES, progress)?;
        report = Report { written: report.written + next.written, removed: report.removed + next.removed, ..next };
        if !report.is_stale {
            break;
        }
    }
    Ok(report)
}

/// If files vanish under it, others may have been moved to where it has not looked.
/// It then removes nothing, unless it `is_last`.
fn sync_once(
    store: &Store,
    reader: &Reader,
    job: &Job,
    failures: &mut Failures,
    is_last: bool,
    progress: &dyn Fn(usize, usize, usize),
) -> Result<Report, StoreError> {
    let Job { knowledge, path: given, settings } = job;
    let (root, root_metadata) = match given.canonicalize().and_then(|root| Ok((root.clone(), root.metadata()?))) {
        Ok(found) => found,
        Err(error) => {
            let removed = remove_if_deleted_file(store, knowledge, given)?;
            let report = Report { removed, skipped: vec![(given.into(), error.to_string())], ..Report::default() };
            return store
                .record
                .knowledge
                .set_unread(knowledge, &root_name(given), &report.unread(given))
                .map(|()| report);
        }
    };
    let _lock = store.lock_ingest()?;
    store.record.knowledge.create(knowledge)?;
    note_root(store, knowledge, given, &root.to_string_lossy())?;
    let (files, report) = walk(&root, &store.dir().canonicalize().unwrap_or_default(), settings, reader);
    let origins = store.record.origins.under(knowledge, &root.to_string_lossy())?.into_iter();
    let mut known: HashMap<_, _> = origins.map(|(origin, stamp)| (origin.location.clone(), (origin, stamp))).collect();

    let mut batch = Batch { store, reader, edits: Vec::new(), since: Instant::now(), report };
    let mut failed_before = std::mem::take(failures);
    for (done, file) in files.iter().enumerate() {
        let location = file.path.to_string_lossy().into_owned();
        let (origin, old) = known.remove(&location).unwrap_or_else(|| {
            (Origin { knowledge: knowledge.into(), location, name: file.name.clone() }, Stamp::default())
        });
        let print = fingerprint(&file.metadata);
        let (metadata, anchor) = (print.clone().unwrap_or_default(), anchor(&file.metadata, &root_metadata));
        let stamp = Stamp { metadata, anchor, ..old.clone() };
        let outcome = match failed_before.remove(&file.path) {
            _ if print.is_some() && stamp == old && reader.is_current(&old.reader) => {
                batch.report.unchanged_files += 1;
                Ok(old.warnings)
            }
            Some((failed, error)) if Some(&failed) == print.as_ref() => Err(error),
            _ => batch.read(file, origin, stamp, &|written| progress(done, files.len(), written))?,
        };
        match outcome {
            Ok(warnings) => batch.report.warnings.extend(warnings.into_iter().map(|cause| (file.path.clone(), cause))),
            Err(_) if is_gone(&file.path) => batch.report.is_stale = true,
            Err(error) => {
                let is_plain_picture = matches!(error, ReadError::NoTextInPicture) && file.path != root;
                let list = if is_plain_picture { &mut batch.report.passed_over } else { &mut batch.report.skipped };
                list.push((file.path.clone(), error.to_string()));
                // An IO error may be transient, so the file is not remembered as failed.
                let print = print.filter(|_| !matches!(error, ReadError::Io(_)));
                failures.extend(print.map(|print| (file.path.clone(), (print, error))));
            }
        }
        progress(done + 1, files.len(), batch.report.written);
    }
    let is_settled = is_last || !batch.report.is_stale;
    if is_settled && !known.is_empty() {
        // A moved file must be findable under its new name before the old one goes.
        batch.commit()?;
        store.refresh()?;
    }
    for (location, (origin, stamp)) in known.into_iter().filter(|_| is_settled) {
        let path = Path::new(&location);
        let is_removed = |within| settings.exclude.covers(within) || was_deleted(path, &stamp.anchor, &root_metadata);
        if path.strip_prefix(&root).is_ok_and(is_removed) {
            batch.push(Edit::Remove(origin))?;
        }
    }
    batch.commit()?;
    store.record.knowledge.set_unread(knowledge, &root_name(given), &batch.report.unread(&root))?;
    store.refresh()?;
    Ok(batch.report)
}

/// A missing folder deletes nothing, but a single file that is gone from among its neighbours was deleted.
fn remove_if_deleted_file(store: &Store, knowledge: &str, given: &Path) -> Result<usize, StoreError> {
    let Some(last) = last_root(store, knowledge, given)?.filter(|last| looks_deleted(Path::new(last))) else {
        return Ok(0);
    };
    let file = store.record.origins.under(knowledge, &last)?.into_iter().find(|(origin, _)| origin.location == last);
    file.map_or(Ok(0), |(origin, _)| store.record.origins.apply(&[Edit::Remove(origin)]).map(|(_, removed)| removed))
}

/// Groups edits, because a commit waits for the disk.
struct Batch<'a> {
    store: &'a Store,
    reader: &'a Reader,
    edits: Vec<Edit>,
    since: Instant,
    report: Report,
}

impl Batch<'_> {
    /// Reads a file, unless `stamp` shows that this reader has had its content. Gives its warnings.
    fn read(
        &mut self,
        file: &FoundFile,
        origin: Origin,
        stamp: Stamp,
        progress: &dyn Fn(usize),
    ) -> Result<Result<Vec<String>, ReadError>, StoreError> {
        let hash = match content_hash(&file.path, &file.name) {
            Ok(hash) => hash,
            Err(error) => return Ok(Err(error)),
        };
        if hash == stamp.hash && self.reader.is_current(&stamp.reader) {
            self.report.unchanged_files += 1;
            let warnings = stamp.warnings.clone();
            return self.push(Edit::Seal { origin, stamp, prune: false }).map(|()| Ok(warnings));
        }
        let mut stored = Ok(());
        let outcome = self.reader.read(&file.path, &origin.name, &mut |document| {
            if stored.is_ok() {
                stored =
                    self.push(Edit::Put { origin: origin.clone(), revision: hash.clone(), document: document.into() });
                progress(self.report.written);
            }
        });
        stored?;
        match outcome {
            Ok(Outcome { warnings, reader, has_gaps, memory }) => {
                self.report.unchanged_files += usize::from(hash == stamp.hash);
                let stamp = Stamp { hash, reader, warnings: warnings.clone(), ..stamp };
                // Nothing is pruned if lines were broken, since their records are unreadable and not deleted.
                self.push(Edit::Seal { origin, stamp, prune: !has_gaps })?;
                memory.map_or(Ok(()), |_large| self.commit()).map(|()| Ok(warnings))
            }
            Err(error) => Ok(Err(error)),
        }
    }

    fn push(&mut self, edit: Edit) -> Result<(), StoreError> {
        self.edits.push(edit);
        let due = self.edits.len() >= EDITS_PER_COMMIT || self.since.elapsed() >= COMMIT_INTERVAL;
        if due { self.commit() } else { Ok(()) }
    }

    fn commit(&mut self) -> Result<(), StoreError> {
        if !self.edits.is_empty() {
            let (written, removed) = self.store.record.origins.apply(&std::mem::take(&mut self.edits))?;
            self.report.written += written;
            self.report.removed += removed;
        }
        self.since = Instant::now();
        Ok(())
    }
}

pub(super) fn content_hash(path: &Path, name: &str) -> Result<String, ReadError> {
    let (limit, metadata) = (read::size_limit(name), path.metadata()?);
    if !metadata.is_file() {
        return Err(std::io::Error::other("not a regular file").into());
    } else if metadata.len() > limit {
        return Err(ReadError::TooLarge { limit });
    }
    let mut hasher = Sha256::new_with_prefix(HASH_PREFIX.to_le_bytes());
    let (mut content, mut buffer) = (std::fs::File::open(path)?.take(limit), [0; 16 << 10]);
    loop {
        match content.read(&mut buffer)? {
            0 => return Ok(hex(&hasher.finalize()[..16])),
            count => hasher.update(&buffer[..count]),
        }
    }
}
