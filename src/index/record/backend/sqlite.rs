//! The record in one SQLite file, which several processes on one machine may have open.

use std::{
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    rc::Rc,
    sync::{Mutex, OnceLock},
    time::Duration,
};

use rusqlite::{
    Connection, ErrorCode, ToSql, TransactionBehavior, params_from_iter,
    types::{Assign, ValueRef},
};
use sha2::{Digest, Sha256};

use super::{Backend, Claim, Held, Mode};
use crate::{
    index::{
        StoreError,
        record::sql::{Result, Row, Sql, Value},
    },
    sync::lock,
    text::hex,
};

/// Applying the first `n` of these gives format version `n`.
pub(crate) const MIGRATIONS: [&str; 3] =
    [include_str!("sqlite-1.sql"), include_str!("sqlite-2.sql"), include_str!("sqlite-3.sql")];
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
const IDLE_READERS: usize = 8;
const LOCK_FOLDER: &str = "locks";

#[derive(Debug)]
pub(crate) struct Sqlite {
    path: PathBuf,
    write_connection: Mutex<Connection>,
    readers: Mutex<Vec<Connection>>,
    /// What SQLite has said of a damaged page.
    damage: OnceLock<String>,
}

impl Sqlite {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let mut write_connection = connect(path)?;
        let found: u32 = write_connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        let known = MIGRATIONS.len() as u32;
        if found > known {
            return Err(StoreError::Newer { place: path.display().to_string(), found, known });
        }
        if found < known {
            write_connection.pragma_update(None, "journal_mode", "WAL")?;
            let migration = write_connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // Another process may have migrated it while this one waited.
            let found: u32 = migration.pragma_query_value(None, "user_version", |row| row.get(0))?;
            MIGRATIONS.iter().skip(found as usize).try_for_each(|sql| migration.execute_batch(sql))?;
            migration.execute("INSERT OR IGNORE INTO settings VALUES ('id', lower(hex(randomblob(6))))", [])?;
            migration.pragma_update(None, "user_version", known)?;
            migration.commit()?;
        }
        Ok(Self {
            path: path.into(),
            write_connection: Mutex::new(write_connection),
            readers: Mutex::default(),
            damage: OnceLock::new(),
        })
    }

    /// Turns off syncing to disk, which would take most of a test's time.
    #[cfg(test)]
    pub(crate) fn unsynced(self) -> Self {
        lock(&self.write_connection).execute_batch("PRAGMA synchronous = OFF").unwrap();
        self
    }

    fn read(&self, mode: Mode, work: &mut dyn FnMut(&dyn Sql) -> Result<()>) -> Result<()> {
        let idle = lock(&self.readers).pop();
        let mut connection = idle.map_or_else(|| connect(&self.path), Ok)?;
        let result = if mode == Mode::Snapshot { work(&*connection.transaction()?) } else { work(&connection) };
        let mut readers = lock(&self.readers);
        if readers.len() < IDLE_READERS {
            readers.push(connection);
        }
        result
    }

    fn write(&self, work: &mut dyn FnMut(&dyn Sql) -> Result<()>) -> Result<()> {
        let mut write_connection = lock(&self.write_connection);
        let transaction = write_connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        work(&*transaction)?;
        Ok(transaction.commit()?)
    }
}

impl Backend for Sqlite {
    fn run(&self, mode: Mode, work: &mut dyn FnMut(&dyn Sql) -> Result<()>) -> Result<()> {
        let result =
            if matches!(mode, Mode::Write | Mode::SideWrite) { self.write(work) } else { self.read(mode, work) };
        if let Err(StoreError::Damaged(cause)) = &result {
            self.damage.get_or_init(|| cause.clone());
        }
        result
    }

    fn claim(&self, job: &str) -> Result<Option<Claim>> {
        let folder = self.path.with_file_name(LOCK_FOLDER);
        let open = || File::options().create(true).append(true).open(folder.join(hex(&Sha256::digest(job)[..8])));
        let file = std::fs::create_dir_all(&folder).and_then(|()| open()).map_err(StoreError::at(&folder))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(StoreError::at(&folder)(cause)),
        }
    }

    fn require_sound(&self) -> Result<()> {
        self.damage.get().map_or(Ok(()), |cause| Err(StoreError::Damaged(cause.clone())))
    }

    fn check(&self) -> Result<()> {
        self.run(Mode::Statement, &mut |db| match db.value::<String>("PRAGMA quick_check(1)", &[])? {
            Some(finding) if finding != "ok" => Err(StoreError::Damaged(finding)),
            _ => Ok(()),
        })
    }

    fn file(&self) -> Option<&Path> {
        Some(&self.path)
    }
}

/// An advisory lock, which the system releases if the process dies.
impl Held for File {}

impl Sql for Connection {
    fn each(&self, sql: &str, values: &[Value], each: &mut dyn FnMut(&Row) -> Result<()>) -> Result<()> {
        let mut statement = self.prepare_cached(sql)?;
        let columns = statement.column_count();
        let mut rows = statement.query(params_from_iter(values))?;
        while let Some(row) = rows.next()? {
            each(&Row((0..columns).map(|at| read(row.get_ref(at)?)).collect::<Result<_>>()?))?;
        }
        Ok(())
    }

    fn execute(&self, sql: &str, values: &[Value]) -> Result<usize> {
        Ok(self.prepare_cached(sql)?.execute(params_from_iter(values))?)
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        let Self::List(items) = self else { return scalar(self).to_sql(place) };
        let items = items.iter().map(|item| rusqlite::types::Value::try_from(scalar(item)));
        Rc::new(items.collect::<std::result::Result<Vec<_>, _>>()?).into_sql(place)
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged(error.to_string()),
            _ => Self::Record(error.to_string()),
        }
    }
}

fn scalar<'a>(value: &'a Value) -> ValueRef<'a> {
    match value {
        Value::Null | Value::List(_) => ValueRef::Null,
        Value::Integer(number) => ValueRef::Integer(*number),
        Value::Real(number) => ValueRef::Real(*number),
        Value::Text(text) => ValueRef::Text(text.as_bytes()),
        Value::Blob(bytes) => ValueRef::Blob(bytes),
    }
}

fn read(value: ValueRef<'_>) -> Result<Value<'_>> {
    Ok(match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(text) => str::from_utf8(text).map_err(|error| StoreError::Record(error.to_string()))?.into(),
        ValueRef::Blob(bytes) => bytes.into(),
    })
}

fn connect(path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    connection.set_prepared_statement_cache_capacity(48);
    connection.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL;")?;
    rusqlite::vtab::array::load_module(&connection)?;
    Ok(connection)
}
