//! The record of all documents, and the indexes that follow its change log.

pub(crate) mod analysis;
mod document;
mod keyword;
mod language;
pub(crate) mod presence;
mod record;
mod shelves;
pub(crate) mod vector;
mod vocabulary;

use std::{
    fs::File,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

pub(crate) use document::{Attributes, Document, Passage};
pub(crate) use keyword::{KeywordIndex, KeywordMatches, TermCounts};
pub(crate) use language::Language;
pub(crate) use record::{
    Attachment, Change, Cursor, Edit, Failure, Hits, Knowledge, Missing, Origin, Page, Record, Stamp, StoredDocument,
    StoredPassage, Titles, Upload,
};

pub(crate) const VECTOR_FOLDER: &str = "vectors";
/// The record's note of the local model that it was last used with.
pub(crate) const EMBEDDING_SETTING: &str = "embedding";
const RECORD_FILE: &str = "record.sqlite";

/// A data directory. Several processes may have the same one open. All calls block.
#[derive(Debug)]
pub(crate) struct Store {
    pub record: Record,
    pub keyword: KeywordIndex,
    dir: PathBuf,
    descriptions_hash: AtomicU64,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum StoreError {
    #[error("cannot use {}: {cause}", path.display())]
    Io { path: PathBuf, cause: std::io::Error },
    #[error("the record failed: {0}")]
    Record(rusqlite::Error),
    #[error("the keyword index failed: {0}")]
    Keyword(tantivy::TantivyError),
    #[error("{} has format version {found}, and this ragsplice reads up to {known}; upgrade ragsplice", path.display())]
    Newer { path: PathBuf, found: u32, known: u32 },
    #[error("work on the store was cut short")]
    Interrupted,
}

impl Store {
    /// Opens or creates the store. The keyword index may be behind until [`Store::refresh`].
    pub(crate) fn open(dir: &Path) -> Result<Self, StoreError> {
        let record = Self::open_record(dir)?;
        let keyword = KeywordIndex::open(dir, &record)?;
        Ok(Self { record, keyword, dir: dir.into(), descriptions_hash: AtomicU64::new(0) })
    }

    pub(crate) fn open_record(dir: &Path) -> Result<Record, StoreError> {
        std::fs::create_dir_all(dir).map_err(StoreError::at(dir))?;
        let _creating = lock_file(&dir.join("open.lock"))?;
        Record::open(&dir.join(RECORD_FILE))
    }

    /// Removes the indexes of a store that is not open. They are rebuilt from the record.
    pub(crate) fn drop_indexes(dir: &Path) -> Result<(), StoreError> {
        let indexes = [keyword::folder(dir), dir.join(VECTOR_FOLDER)];
        let mut present = indexes.iter().filter(|folder| folder.exists());
        present.try_for_each(|folder| std::fs::remove_dir_all(folder).map_err(StoreError::at(folder)))
    }

    pub(crate) fn exists(dir: &Path) -> bool {
        dir.join(RECORD_FILE).exists()
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// Makes everything in the record findable by keyword, whichever process wrote it.
    pub(crate) fn refresh(&self) -> Result<(), StoreError> {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(self.record.descriptions()?);
        self.descriptions_hash.store(hash, Ordering::Release);
        self.keyword.follow(&self.record)
    }

    /// Changes with the knowledge bases' descriptions, which the change log does not cover.
    pub(crate) fn descriptions_hash(&self) -> u64 {
        self.descriptions_hash.load(Ordering::Acquire)
    }

    /// Waits until no other process is syncing files. The turn lasts as long as the returned handle.
    pub(crate) fn take_ingest_turn(&self) -> Result<File, StoreError> {
        lock_file(&self.dir.join("ingest.lock"))
    }

    /// Runs `work` off the async threads.
    pub(crate) async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let store = Arc::clone(self);
        tokio::task::spawn_blocking(move || work(&store)).await.map_err(|_| StoreError::Interrupted)?
    }
}

impl StoreError {
    fn at(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Record(error)
    }
}

impl From<tantivy::TantivyError> for StoreError {
    fn from(error: tantivy::TantivyError) -> Self {
        Self::Keyword(error)
    }
}

/// An advisory lock, which the system releases if the process dies.
fn lock_file(path: &Path) -> Result<File, StoreError> {
    let file = File::options().create(true).append(true).open(path).map_err(StoreError::at(path))?;
    file.lock().map_err(StoreError::at(path))?;
    Ok(file)
}
