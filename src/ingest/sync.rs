//! Brings the record in step with a file or folder, reading only what has changed.

use std::{
    collections::HashMap,
    io::Read,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use sha2::{Digest, Sha256};

use super::{
    read::{self, ReadError},
    walk::{FoundFile, anchor, fingerprint, walk, was_deleted},
};
use crate::{
    config::Exclude,
    index::{Edit, Origin, Stamp, Store, StoreError, presence::looks_deleted},
    text::hex,
};

const EDITS_PER_COMMIT: usize = 512;
const COMMIT_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(crate) struct Report {
    /// Documents added or replaced.
    pub written: usize,
    pub removed: usize,
    pub unchanged_files: usize,
    /// What could not be read, and why. The record keeps its last good version.
    pub skipped: Vec<(PathBuf, String)>,
    /// Parts of files that were passed over.
    pub warnings: Vec<(PathBuf, String)>,
}

/// Files that failed, with their fingerprint and the cause, so that a watcher does not read them again and again.
pub(super) type Failures = HashMap<PathBuf, (String, String)>;

/// Syncs `root` into a knowledge base. `progress` gets the files done, their total, and the documents committed.
pub(crate) fn sync(
    store: &Store,
    knowledge: &str,
    root: &Path,
    exclude: &Exclude,
    progress: &dyn Fn(usize, usize, usize),
) -> Result<Report, StoreError> {
    sync_remembering(store, knowledge, root, exclude, &mut Failures::new(), progress)
}

pub(super) fn sync_remembering(
    store: &Store,
    knowledge: &str,
    given: &Path,
    exclude: &Exclude,
    failures: &mut Failures,
    progress: &dyn Fn(usize, usize, usize),
) -> Result<Report, StoreError> {
    let (root, root_metadata) = match given.canonicalize().and_then(|root| Ok((root.clone(), root.metadata()?))) {
        Ok(found) => found,
        Err(error) => {
            let removed = remove_if_deleted_file(store, knowledge, given)?;
            return Ok(Report { removed, skipped: vec![(given.into(), error.to_string())], ..Report::default() });
        }
    };
    let _turn = store.take_ingest_turn()?;
    store.record.create_knowledge(knowledge)?;
    note_root(store, knowledge, given, &root.to_string_lossy())?;
    let (files, skipped) = walk(&root, &store.dir().canonicalize().unwrap_or_default(), exclude);
    let origins = store.record.origins(knowledge, &root.to_string_lossy())?.into_iter();
    let mut known: HashMap<_, _> = origins.map(|(origin, stamp)| (origin.location.clone(), (origin, stamp))).collect();

    let report = Report { skipped, ..Report::default() };
    let mut batch = Batch { store, edits: Vec::new(), since: Instant::now(), report };
    let failed_before = std::mem::take(failures);
    for (done, file) in files.iter().enumerate() {
        let location = file.path.to_string_lossy().into_owned();
        let (origin, old) = known.remove(&location).unwrap_or_else(|| {
            (Origin { knowledge: knowledge.into(), location, name: file.name.clone() }, Stamp::default())
        });
        let metadata = fingerprint(&file.metadata).map(|print| format!("{} {print}", read::VERSION));
        let stamp = Stamp {
            hash: old.hash.clone(),
            metadata: metadata.clone().unwrap_or_default(),
            anchor: anchor(&file.metadata, &root_metadata),
        };
        let readable = if metadata.is_some() && stamp == old {
            batch.report.unchanged_files += 1;
            true
        } else if let Some((_, cause)) =
            failed_before.get(&file.path).filter(|(print, _)| Some(print) == metadata.as_ref())
        {
            batch.skip(file, cause)
        } else {
            batch.read(file, origin, stamp, &|written| progress(done, files.len(), written))?
        };
        let failure = metadata.zip(batch.report.skipped.last().filter(|_| !readable));
        failures.extend(failure.map(|(print, (path, cause))| (path.clone(), (print, cause.clone()))));
        progress(done + 1, files.len(), batch.report.written);
    }
    for (location, (origin, stamp)) in known {
        let path = Path::new(&location);
        let is_gone = |within| exclude.covers(within) || was_deleted(path, &stamp.anchor, &root_metadata);
        if path.strip_prefix(&root).is_ok_and(is_gone) {
            batch.push(Edit::Remove(origin))?;
        }
    }
    batch.commit()?;
    store.refresh()?;
    Ok(batch.report)
}

/// Where a path led when it was last synced, if it ever was.
pub(crate) fn last_root(store: &Store, knowledge: &str, given: &Path) -> Result<Option<String>, StoreError> {
    store.record.setting(&root_key(knowledge, given))
}

/// A symbolic link that now leads elsewhere takes its documents along, so that they are updated and not doubled.
fn note_root(store: &Store, knowledge: &str, given: &Path, root: &str) -> Result<(), StoreError> {
    match last_root(store, knowledge, given)? {
        Some(last) if last == root => return Ok(()),
        Some(last) => store.record.relocate(knowledge, &last, root)?,
        None => {}
    }
    store.record.set(&root_key(knowledge, given), root)
}

fn root_key(knowledge: &str, given: &Path) -> String {
    format!("root/{knowledge}/{}", std::path::absolute(given).unwrap_or_default().display())
}

/// A missing folder deletes nothing, but a single file that is gone from among its neighbours was deleted.
fn remove_if_deleted_file(store: &Store, knowledge: &str, given: &Path) -> Result<usize, StoreError> {
    let Some(last) = last_root(store, knowledge, given)?.filter(|last| looks_deleted(Path::new(last))) else {
        return Ok(0);
    };
    let file = store.record.origins(knowledge, &last)?.into_iter().find(|(origin, _)| origin.location == last);
    file.map_or(Ok(0), |(origin, _)| store.record.apply(&[Edit::Remove(origin)]).map(|(_, removed)| removed))
}

/// Groups edits, because a commit waits for the disk.
struct Batch<'a> {
    store: &'a Store,
    edits: Vec<Edit>,
    since: Instant,
    report: Report,
}

impl Batch<'_> {
    /// Reads a file if its content differs from `stamp`'s hash. False if it had to be skipped.
    fn read(
        &mut self,
        file: &FoundFile,
        origin: Origin,
        stamp: Stamp,
        progress: &dyn Fn(usize),
    ) -> Result<bool, StoreError> {
        let hash = match content_hash(file) {
            Ok(hash) => hash,
            Err(error) => return Ok(self.skip(file, &error)),
        };
        if hash == stamp.hash {
            self.report.unchanged_files += 1;
            return self.push(Edit::Seal { origin, stamp, prune: false }).map(|()| true);
        }
        let mut stored = Ok(());
        let outcome = read::read(&file.path, &origin.name, &mut |document| {
            if stored.is_ok() {
                stored =
                    self.push(Edit::Put { origin: origin.clone(), revision: hash.clone(), document: document.into() });
                progress(self.report.written);
            }
        });
        stored?;
        match outcome {
            Ok(warnings) => {
                // A record on a broken line is not a record that was deleted.
                let prune = warnings.is_empty();
                self.report.warnings.extend(warnings.into_iter().map(|warning| (file.path.clone(), warning)));
                self.push(Edit::Seal { origin, stamp: Stamp { hash, ..stamp }, prune }).map(|()| true)
            }
            Err(error) => Ok(self.skip(file, &error)),
        }
    }

    fn skip(&mut self, file: &FoundFile, error: &impl ToString) -> bool {
        self.report.skipped.push((file.path.clone(), error.to_string()));
        false
    }

    fn push(&mut self, edit: Edit) -> Result<(), StoreError> {
        self.edits.push(edit);
        let due = self.edits.len() >= EDITS_PER_COMMIT || self.since.elapsed() >= COMMIT_INTERVAL;
        if due { self.commit() } else { Ok(()) }
    }

    fn commit(&mut self) -> Result<(), StoreError> {
        if !self.edits.is_empty() {
            let (written, removed) = self.store.record.apply(&std::mem::take(&mut self.edits))?;
            self.report.written += written;
            self.report.removed += removed;
        }
        self.since = Instant::now();
        Ok(())
    }
}

/// Covers the reader's version too, so that a better reader reads everything again.
fn content_hash(file: &FoundFile) -> Result<String, ReadError> {
    let limit = read::size_limit(&file.name);
    if !read::is_supported(&file.name) {
        return Err(ReadError::Unsupported);
    } else if !file.metadata.is_file() {
        return Err(std::io::Error::other("not a regular file").into());
    } else if file.metadata.len() > limit {
        return Err(ReadError::TooLarge { limit });
    }
    let mut hasher = Sha256::new_with_prefix(read::VERSION.to_le_bytes());
    let (mut content, mut buffer) = (std::fs::File::open(&file.path)?.take(limit), [0; 16 << 10]);
    loop {
        match content.read(&mut buffer)? {
            0 => return Ok(hex(&hasher.finalize()[..16])),
            count => hasher.update(&buffer[..count]),
        }
    }
}
