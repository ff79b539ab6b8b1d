//! Lists the files under a path, and notes enough about each to tell later whether it has changed or gone.

use std::{
    fs::Metadata,
    path::{Path, PathBuf},
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use walkdir::{DirEntry, WalkDir};

use super::{
    read::{ReadError, Reader, is_known},
    report::Report,
};
use crate::{
    config::Knowledge,
    index::presence::{folder_left_behind, looks_deleted},
};

/// A file changed this recently could change again without its times showing it.
const CLOCK_GRANULARITY: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub(super) struct FoundFile {
    pub path: PathBuf,
    /// Relative to the root, with `/`.
    pub name: String,
    pub metadata: Metadata,
}

/// The files to read under `root`, in name order, and a report on the others.
/// Hidden and excluded entries, and everything under `data_dir`, are in neither.
pub(super) fn walk(root: &Path, data_dir: &Path, base: &Knowledge, reader: &Reader) -> (Vec<FoundFile>, Report) {
    let (mut files, mut report) = (Vec::new(), Report::default());
    let wanted = |entry: &DirEntry| {
        let is_excluded = || entry.path().strip_prefix(root).is_ok_and(|within| base.exclude.covers(within));
        entry.depth() == 0
            || !(is_scratch(entry) || is_beir_answer_key(entry) || entry.path() == data_dir || is_excluded())
    };
    for entry in WalkDir::new(root).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted) {
        match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
            Ok((metadata, _)) if metadata.is_dir() => {}
            Ok((metadata, entry)) => {
                let relative = entry.path().strip_prefix(root).ok().filter(|_| entry.depth() > 0);
                let parts = relative.unwrap_or(Path::new(entry.file_name())).iter().map(|part| part.to_string_lossy());
                let name = parts.collect::<Vec<_>>().join("/");
                let (is_included, is_named) = (base.include.covers(Path::new(&name)), entry.depth() == 0);
                if let Some(cause) = reader.passes_over(&name).filter(|_| !is_included && !is_named) {
                    report.passed_over.push((entry.into_path(), cause));
                    continue;
                }
                match entry.path().to_str() {
                    _ if !is_known(&name) && !is_included => {
                        report.skipped.push((entry.into_path(), ReadError::Unsupported.to_string()));
                    }
                    Some(_) => files.push(FoundFile { path: entry.into_path(), name, metadata }),
                    None => report.skipped.push((entry.into_path(), "the name is not UTF-8; rename the file".into())),
                }
            }
            Err(error) if error.path().is_some_and(is_gone) => report.is_stale = true,
            Err(error) => {
                let cause = error.io_error().map_or_else(|| error.to_string(), ToString::to_string);
                report.skipped.push((error.path().unwrap_or(root).into(), cause));
            }
        }
    }
    (files, report)
}

/// Whether nothing is there, not even a broken link.
pub(super) fn is_gone(path: &Path) -> bool {
    folder_left_behind(path).is_some()
}

/// Size and times, or nothing if they cannot be trusted yet.
pub(super) fn fingerprint(metadata: &Metadata) -> Option<String> {
    let modified = metadata.modified().ok()?;
    let (_, inode, changed) = identity(metadata);
    let latest = modified.max(UNIX_EPOCH + Duration::from_secs(changed));
    let nanos = modified.duration_since(UNIX_EPOCH).ok()?.as_nanos();
    (SystemTime::now().duration_since(latest).ok()? > CLOCK_GRANULARITY)
        .then(|| format!("{} {nanos} {changed} {inode}", metadata.len()))
}

/// Names the file system that holds `entry`, and the very folder that `root` is.
pub(super) fn anchor(entry: &Metadata, root: &Metadata) -> String {
    format!("{} {}", identity(entry).0, identity(root).1)
}

/// Whether a file that the walk did not find was really deleted.
///
/// An unmounted disk leaves an empty folder behind, but not the one in which the file was anchored.
pub(super) fn was_deleted(path: &Path, anchored: &str, root: &Metadata) -> bool {
    let folder = folder_left_behind(path).filter(|folder| folder.read_dir().is_ok());
    looks_deleted(path)
        || folder.and_then(|folder| folder.metadata().ok()).is_some_and(|f| anchor(&f, root) == anchored)
}

/// Hidden entries, and the lock files that Office leaves beside an open document.
fn is_scratch(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    name.starts_with('.') || name.starts_with("~$")
}

/// The questions and labels beside a BEIR corpus are not documents.
fn is_beir_answer_key(entry: &DirEntry) -> bool {
    matches!(entry.file_name().to_str(), Some("queries.jsonl" | "qrels.tsv" | "qrels"))
        && entry.path().with_file_name("corpus.jsonl").exists()
}

/// Device, inode and the time of the last change of any kind.
#[cfg(unix)]
fn identity(metadata: &Metadata) -> (u64, u64, u64) {
    use std::os::unix::fs::MetadataExt;
    (metadata.dev(), metadata.ino(), metadata.ctime().unsigned_abs())
}

#[cfg(not(unix))]
fn identity(_: &Metadata) -> (u64, u64, u64) {
    (0, 0, 0)
}
