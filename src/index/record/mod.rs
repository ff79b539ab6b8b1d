//! SQLite, the one place where anything is kept for good.

mod hits;
mod reads;
mod replication;
#[cfg(test)]
mod tests;
mod titles;
mod uploads;
mod vectors;
mod writes;

use std::{
    path::{Path, PathBuf},
    sync::Mutex,
    time::Duration,
};

pub(crate) use hits::Hits;
pub(crate) use reads::{Change, Knowledge, StoredDocument, StoredPassage};
pub(crate) use replication::{Cursor, Page};
use rusqlite::{Connection, OptionalExtension, Transaction, TransactionBehavior};
pub(crate) use titles::Titles;
pub(crate) use uploads::{Attachment, Failure, Missing, Upload};
pub(crate) use writes::{Edit, Origin, Stamp};

use super::StoreError;
use crate::health::lock;

/// Applying the first `n` of these gives format version `n`.
const MIGRATIONS: [&str; 2] = [include_str!("schema-1.sql"), include_str!("schema-2.sql")];
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
const IDLE_READERS: usize = 8;

#[derive(Debug)]
pub(crate) struct Record {
    path: PathBuf,
    /// Random, so that an index of one store is never taken for another's.
    id: String,
    writer: Mutex<Connection>,
    readers: Mutex<Vec<Connection>>,
    titles: Mutex<Titles>,
}

impl Record {
    pub(super) fn open(path: &Path) -> Result<Self, StoreError> {
        let mut writer = connect(path)?;
        let found: u32 = writer.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let known = MIGRATIONS.len() as u32;
        if found > known {
            return Err(StoreError::Newer { path: path.into(), found, known });
        }
        if found < known {
            writer.pragma_update(None, "journal_mode", "WAL")?;
            let migration = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
            MIGRATIONS[found as usize..].iter().try_for_each(|sql| migration.execute_batch(sql))?;
            migration.execute("INSERT OR IGNORE INTO settings VALUES ('id', lower(hex(randomblob(6))))", [])?;
            migration.pragma_update(None, "user_version", known)?;
            migration.commit()?;
        }
        let id = writer.query_row("SELECT value FROM settings WHERE key = 'id'", [], |row| row.get(0))?;
        Ok(Self {
            path: path.into(),
            id,
            writer: Mutex::new(writer),
            readers: Mutex::default(),
            titles: Mutex::default(),
        })
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    pub(crate) fn setting(&self, key: &str) -> Result<Option<String>, StoreError> {
        self.read(|db| db.query_row("SELECT value FROM settings WHERE key = ?", [key], |row| row.get(0)).optional())
    }

    pub(crate) fn set(&self, key: &str, value: &str) -> Result<(), StoreError> {
        self.write(|db| db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", [key, value]).map(drop))
    }

    /// Runs `work` on one snapshot of the record.
    fn read<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        let idle = lock(&self.readers).pop();
        let mut connection = idle.map_or_else(|| connect(&self.path), Ok)?;
        let result = work(&*connection.transaction()?);
        let mut readers = lock(&self.readers);
        if readers.len() < IDLE_READERS {
            readers.push(connection);
        }
        Ok(result?)
    }

    /// Runs `work` as one transaction, which is on disk when this returns.
    fn write<T>(&self, work: impl FnOnce(&Transaction) -> rusqlite::Result<T>) -> Result<T, StoreError> {
        let mut writer = lock(&self.writer);
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let result = work(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(32);
    connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL;")?;
    Ok(connection)
}

/// Collects every row of a query.
fn rows<T>(
    db: &Connection,
    sql: &str,
    params: impl rusqlite::Params,
    read: impl FnMut(&rusqlite::Row) -> rusqlite::Result<T>,
) -> rusqlite::Result<Vec<T>> {
    db.prepare_cached(sql)?.query_map(params, read)?.collect()
}

fn execute(db: &Connection, sql: &str, params: impl rusqlite::Params) -> rusqlite::Result<usize> {
    db.prepare_cached(sql)?.execute(params)
}
