//! The record in PostgreSQL, in a schema named `ragsplice`, which any number of instances share.

mod connection;
mod session;
mod settings;

use std::{
    sync::{Condvar, Mutex, PoisonError},
    time::Duration,
};

use connection::Connection;
use session::{Link, Session};
use settings::{Address, CHANNEL};
use tokio::sync::watch;

use super::{Backend, Claim, Mode};
use crate::{
    config::Database,
    index::{
        StoreError,
        record::sql::{Result, Sql, values},
    },
    sync::lock,
};

/// Applying the first `n` of these gives format version `n`.
const MIGRATIONS: [&str; 1] = [include_str!("schema-1.sql")];
/// The advisory lock of [`Mode::Write`]: "ragsplic" in ASCII. It is released after the commit has become visible.
const WRITE_LOCK: &str = "SELECT pg_advisory_xact_lock(8241982624458107235)";
/// The longest wait for a pooled connection, which equals a write's longest wait for the lock.
const POOL_WAIT: Duration = Duration::from_secs(60);

pub(crate) struct Postgres {
    link: Link,
    pool: Mutex<Pool>,
    freed: Condvar,
    max_connections: usize,
    /// Queues this process's writes, so that those that wait do not each take a connection.
    writing: Mutex<()>,
}

#[derive(Default)]
struct Pool {
    idle: Vec<Connection>,
    in_use: usize,
}

impl Postgres {
    pub(crate) fn open(url: &str, settings: &Database) -> Result<Self> {
        let link = Link::open(Address::parse(url, settings.timeout_ms.duration())?)?;
        // The session takes one of the configured connections.
        let max_connections = settings.connections - 1;
        let postgres =
            Self { link, pool: Mutex::default(), freed: Condvar::new(), max_connections, writing: Mutex::new(()) };
        postgres.with_connection(migrate)?;
        Ok(postgres)
    }

    fn with_connection(&self, work: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
        let session = self.link.session()?;
        let is_full = |pool: &mut Pool| pool.in_use == self.max_connections;
        let (mut pool, wait) =
            self.freed.wait_timeout_while(lock(&self.pool), POOL_WAIT, is_full).unwrap_or_else(PoisonError::into_inner);
        if wait.timed_out() {
            return Err(StoreError::Unavailable("every connection is busy; see database.connections".into()));
        }
        pool.idle.retain(Connection::is_usable);
        pool.in_use += 1;
        let mut lease = Lease { postgres: self, connection: pool.idle.pop() };
        drop(pool);
        let connection = lease.connection.take().map_or_else(|| Connection::open(&session), Ok)?;
        let result = work(&connection);
        // A connection is not reused after a panic or a break, since its state is unknown.
        lease.connection = Some(connection).filter(|_| !matches!(result, Err(StoreError::Unavailable(_))));
        result
    }
}

/// A place in the pool.
struct Lease<'a> {
    postgres: &'a Postgres,
    connection: Option<Connection>,
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut pool = lock(&self.postgres.pool);
        pool.in_use -= 1;
        pool.idle.extend(self.connection.take());
        self.postgres.freed.notify_one();
    }
}

impl Backend for Postgres {
    fn run(&self, mode: Mode, work: &mut dyn FnMut(&dyn Sql) -> Result<()>) -> Result<()> {
        let _writing = (mode == Mode::Write).then(|| lock(&self.writing));
        self.with_connection(|connection| match mode {
            Mode::Statement => work(connection),
            Mode::Snapshot => connection.transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", work),
            Mode::Write => connection.transaction(&format!("{}; {WRITE_LOCK}", begin_writing()), work),
            Mode::SideWrite => connection.transaction(&begin_writing(), work),
        })
    }

    fn claim(&self, job: &str) -> Result<Option<Claim>> {
        Session::claim(&self.link.session()?, job)
    }

    fn require_sound(&self) -> Result<()> {
        self.link.session().map(drop)
    }

    fn generation(&self) -> u64 {
        self.link.generation()
    }

    fn notifications(&self) -> Option<watch::Receiver<()>> {
        Some(self.link.notifications())
    }
}

impl std::fmt::Debug for Postgres {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Postgres")
    }
}

/// Each statement must see what was committed while the lock was waited for. The notification goes out at the commit.
fn begin_writing() -> String {
    format!("BEGIN ISOLATION LEVEL READ COMMITTED; NOTIFY {CHANNEL}")
}

/// Under the write lock, so that of several instances that start at once, one migrates and the others find it done.
fn migrate(connection: &Connection) -> Result<()> {
    let version = |db: &dyn Sql| {
        let has_tables =
            db.exists("SELECT 1 FROM pg_tables WHERE schemaname = 'ragsplice' AND tablename = 'settings'", &[])?;
        let sql = "SELECT CAST(value AS BIGINT) FROM settings WHERE key = 'format'";
        let (found, known) = (if has_tables { db.number(sql, &[])? as u32 } else { 0 }, MIGRATIONS.len() as u32);
        if found > known {
            Err(StoreError::Newer { place: "the database".into(), found, known })
        } else {
            Ok(found as usize)
        }
    };
    if version(connection)? == MIGRATIONS.len() {
        return Ok(());
    }
    connection.transaction(&format!("{}; {WRITE_LOCK}", begin_writing()), &mut |db| {
        if db.value::<String>("SELECT current_setting('server_encoding')", &[])?.is_none_or(|it| it != "UTF8") {
            return Err(StoreError::Record("the database's encoding must be UTF8".into()));
        }
        // Even with IF NOT EXISTS, creating it takes a right that the owner of a prepared schema need not have.
        if !db.exists("SELECT 1 FROM pg_namespace WHERE nspname = 'ragsplice'", &[])? {
            connection.batch("CREATE SCHEMA ragsplice")?;
        }
        MIGRATIONS.iter().skip(version(db)?).try_for_each(|sql| connection.batch(sql))?;
        let id = crate::text::hex(&uuid::Uuid::new_v4().as_bytes()[10..]);
        db.execute("INSERT INTO settings VALUES ('id', ?) ON CONFLICT DO NOTHING", values![id])?;
        let sql = "INSERT INTO settings VALUES ('format', ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value";
        db.execute(sql, values![MIGRATIONS.len().to_string()]).map(drop)
    })
}
