//! Tells a deleted file from one whose disk has gone away.

use std::{io::ErrorKind, path::Path};

/// The nearest folder above `path` that exists, if `path` itself certainly does not.
pub(crate) fn folder_left_behind(path: &Path) -> Option<&Path> {
    let missing = path.is_absolute() && path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound);
    path.ancestors().find(|ancestor| missing && ancestor.symlink_metadata().is_ok())
}

/// Whether a file is missing from among others. An unmounted disk leaves a folder with at most hidden entries.
pub(crate) fn looks_deleted(path: &Path) -> bool {
    let entries = folder_left_behind(path).and_then(|folder| folder.read_dir().ok());
    entries.into_iter().flatten().flatten().any(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
}
