//! Locks between the processes that share a data directory.

use std::{fs::File, path::Path};

use super::error::StoreError;

/// An advisory lock, which the system releases if the process dies.
pub(super) fn lock_file(path: &Path) -> Result<File, StoreError> {
    let file = File::options().create(true).append(true).open(path).map_err(StoreError::at(path))?;
    file.lock().map_err(StoreError::at(path))?;
    Ok(file)
}
