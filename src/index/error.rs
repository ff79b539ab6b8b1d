//! Why the store failed.

use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("the record failed: {0}")]
    Record(String),
    #[error("the database cannot be used just now: {0}")]
    Unavailable(String),
    #[error("the keyword index failed: {0}")]
    Keyword(tantivy::TantivyError),
    #[error("{place} has format version {found}, and this ragsplice reads up to {known}; upgrade ragsplice")]
    Newer { place: String, found: u32, known: u32 },
    #[error("the record is damaged ({0}); put a backup in its place with `ragsplice restore FILE`")]
    Damaged(String),
    #[error("work on the store was cut short")]
    Interrupted,
}

impl StoreError {
    pub(crate) fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }
}

impl From<tantivy::TantivyError> for StoreError {
    fn from(error: tantivy::TantivyError) -> Self {
        Self::Keyword(error)
    }
}
