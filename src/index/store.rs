//! The store: a record with its indexes.

use std::{
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    path::{Path, PathBuf},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use super::{
    attributes::AttributeIndex,
    changes::Changes,
    error::StoreError,
    keyword::{self, KeywordIndex},
    lock::lock_file,
    record::{
        Record,
        backend::{Claim, Postgres},
    },
    versions::Versions,
};
use crate::{blocking, config::Database, sync::lock};

pub(crate) const VECTOR_FOLDER: &str = "vectors";
/// The record's note of the local model that it was last used with.
pub(crate) const EMBEDDING_SETTING: &str = "embedding";
const RECORD_FILE: &str = "record.sqlite";
const INGEST_LOCK_RETRY: Duration = Duration::from_millis(50);

/// A record, and a data directory with its indexes. Several processes may have the same one open. All calls block.
#[derive(Debug)]
pub(crate) struct Store {
    pub record: Record,
    pub keyword: KeywordIndex,
    pub attributes: AttributeIndex,
    pub versions: Versions,
    dir: PathBuf,
    descriptions_hash: AtomicU64,
    /// When the last refresh that succeeded began.
    refreshed: Mutex<Instant>,
}

impl Store {
    /// Opens or creates the store. The keyword index may be behind until [`Store::refresh`].
    pub(crate) fn open(dir: &Path, database: &Database) -> Result<Self, StoreError> {
        let record = match Self::open_database(database)? {
            Some(record) => std::fs::create_dir_all(dir).map(|()| record).map_err(StoreError::at(dir))?,
            None => Self::open_record(dir)?,
        };
        let keyword = KeywordIndex::open(dir, &record)?;
        let (attributes, versions, descriptions_hash) = Default::default();
        Ok(Self {
            record,
            keyword,
            attributes,
            versions,
            dir: dir.into(),
            descriptions_hash,
            refreshed: Instant::now().into(),
        })
    }

    /// The record in PostgreSQL, if the settings name one.
    pub(crate) fn open_database(database: &Database) -> Result<Option<Record>, StoreError> {
        database.url.as_ref().map(|url| Record::on(Postgres::open(url.expose(), database)?)).transpose()
    }

    /// The SQLite record in a data directory.
    pub(crate) fn open_record(dir: &Path) -> Result<Record, StoreError> {
        std::fs::create_dir_all(dir).map_err(StoreError::at(dir))?;
        let _creating = lock_file(&dir.join("open.lock"))?;
        let (path, temporary) = (dir.join(RECORD_FILE), dir.join("record.new"));
        match path.metadata() {
            Ok(file) if file.len() == 0 => return Err(StoreError::Damaged(format!("{RECORD_FILE} is empty"))),
            Ok(_) => {}
            Err(_) if keyword::folder(dir).exists() => {
                return Err(StoreError::Damaged(format!(
                    "{RECORD_FILE} is gone, or the folder belongs to an instance with --database-url; to start anew, delete it"
                )));
            }
            // Made under another name, so that an empty file is never a new record.
            Err(_) => {
                drop(Record::open(&temporary)?);
                std::fs::rename(&temporary, &path).map_err(StoreError::at(&path))?;
            }
        }
        Record::open(&path)
    }

    /// Opens a copy of a backup, which a migration may then change. The folder holds that copy.
    pub(crate) fn open_backup(file: &Path, dir: &Path) -> Result<(Record, tempfile::TempDir), StoreError> {
        let folder = tempfile::tempdir_in(dir).map_err(StoreError::at(dir))?;
        std::fs::copy(file, folder.path().join(RECORD_FILE)).map_err(StoreError::at(file))?;
        let backup = Self::open_record(folder.path())?;
        backup.check().map(|()| (backup, folder))
    }

    /// Puts an empty record with this id in the place of a damaged or missing one, which is kept under another name.
    pub(crate) fn replace_record(dir: &Path, id: &str) -> Result<Record, StoreError> {
        let _creating = lock_file(&dir.join("open.lock"))?;
        for ending in ["", "-wal", "-shm"] {
            let path = dir.join(format!("{RECORD_FILE}{ending}"));
            if path.exists() {
                std::fs::rename(&path, dir.join(format!("damaged.sqlite{ending}"))).map_err(StoreError::at(&path))?;
            }
        }
        Record::open(&dir.join(RECORD_FILE))?.settings.set("id", id)?;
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
        let started = Instant::now();
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(self.record.knowledge.descriptions()?);
        self.descriptions_hash.store(hash, Ordering::Release);
        self.versions.follow(&self.record)?;
        self.keyword.follow(&self.record)?;
        let mut refreshed = lock(&self.refreshed);
        *refreshed = started.max(*refreshed);
        Ok(())
    }

    /// The age of the oldest write that keyword search may still lack.
    pub(crate) fn lag(&self) -> Duration {
        lock(&self.refreshed).elapsed()
    }

    pub(crate) fn changes(&self) -> Changes {
        Changes(self.record.database.backend.notifications())
    }

    /// Changes with the knowledge bases' descriptions, which the change log does not cover.
    pub(crate) fn descriptions_hash(&self) -> u64 {
        self.descriptions_hash.load(Ordering::Acquire)
    }

    /// Takes the lock on syncing files, waiting for any other process. It is held until the returned handle is dropped.
    pub(crate) fn lock_ingest(&self) -> Result<Claim, StoreError> {
        if !self.record.is_shared() {
            return Ok(Box::new(lock_file(&self.dir.join("ingest.lock"))?));
        }
        loop {
            match self.record.claim("ingest")? {
                Some(claim) => return Ok(claim),
                None => std::thread::sleep(INGEST_LOCK_RETRY),
            }
        }
    }

    /// Runs `work` off the async threads.
    pub(crate) async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let store = Arc::clone(self);
        blocking::WAITING.run(move || work(&store)).await.map_err(|_| StoreError::Interrupted)?
    }

    /// Runs a step of a search off the async threads, in a pool where it never waits behind writes.
    pub(crate) async fn search<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let store = Arc::clone(self);
        blocking::SEARCHING.run(move || work(&store)).await.map_err(|_| StoreError::Interrupted)?
    }
}
