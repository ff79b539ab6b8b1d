//! Runs the statements of the record's parts on its back end, and reports how the writes go.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use super::{
    backend::{Backend, Mode},
    sql::{FromValue, Result, Row, Sql, Value, values},
};
use crate::{breaker::Breaker, index::StoreError};

/// The value of `epoch_generation` while this process does not write.
const NOT_WRITING: u64 = u64::MAX;
/// Its value while this process writes, but has yet to begin its first epoch.
const NO_EPOCH: u64 = u64::MAX - 1;

#[derive(Debug)]
pub(crate) struct Database {
    pub backend: Box<dyn Backend>,
    /// Only reports whether writes succeed.
    pub breaker: Arc<Breaker>,
    /// The back end's generation in which this process last began an epoch.
    epoch_generation: AtomicU64,
}

impl Database {
    pub(super) fn new(backend: Box<dyn Backend>) -> Self {
        Self { backend, breaker: Breaker::new("record"), epoch_generation: NOT_WRITING.into() }
    }

    /// Begins an epoch of the log. If that fails, as on a full disk, the first write that succeeds begins it.
    pub(super) fn begin_epoch(&self) {
        self.epoch_generation.store(NO_EPOCH, Ordering::Release);
        self.write(|_| Ok(())).ok();
    }

    pub(crate) fn rows<T>(&self, sql: &str, values: &[Value], read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.run(Mode::Statement, |db| db.rows(sql, values, read))
    }

    pub(crate) fn row<T>(&self, sql: &str, values: &[Value], read: impl FnMut(&Row) -> Result<T>) -> Result<Option<T>> {
        Ok(self.rows(sql, values, read)?.pop())
    }

    pub(crate) fn value<T: FromValue>(&self, sql: &str, values: &[Value]) -> Result<Option<T>> {
        self.run(Mode::Statement, |db| db.value(sql, values))
    }

    pub(crate) fn number(&self, sql: &str, values: &[Value]) -> Result<u64> {
        self.run(Mode::Statement, |db| db.number(sql, values))
    }

    /// Runs `work` on one snapshot of the record.
    pub(crate) fn read<T>(&self, work: impl FnOnce(&dyn Sql) -> Result<T>) -> Result<T> {
        self.run(Mode::Snapshot, work)
    }

    /// Runs `work` as one transaction, which is on disk when this returns.
    pub(crate) fn write<T>(&self, work: impl FnOnce(&dyn Sql) -> Result<T>) -> Result<T> {
        let mut begun = None;
        let result = self.run(Mode::Write, |db| {
            let generation = self.backend.generation();
            if ![NOT_WRITING, generation].contains(&self.epoch_generation.load(Ordering::Acquire)) {
                let sql = "INSERT INTO epochs (id, changes, attachments) VALUES (?,
                    (SELECT coalesce(max(position), 0) FROM changes), (SELECT coalesce(max(position), 0) FROM attachment_changes))";
                db.execute(sql, values![fastrand::u64(1..1 << 53)])?;
                begun = Some(generation);
            }
            work(db)
        })?;
        begun.inspect(|&generation| self.epoch_generation.store(generation, Ordering::Release));
        Ok(result)
    }

    /// A write of one statement. Gives the number of rows that it changed.
    pub(crate) fn execute(&self, sql: &str, values: &[Value]) -> Result<usize> {
        self.write(|db| db.execute(sql, values))
    }

    pub(super) fn run<T>(&self, mode: Mode, work: impl FnOnce(&dyn Sql) -> Result<T>) -> Result<T> {
        let (mut work, mut result) = (Some(work), None);
        let outcome = self.backend.run(mode, &mut |db| {
            result = work.take().map(|work| work(db)).transpose()?;
            Ok(())
        });
        self.report(&outcome, matches!(mode, Mode::Write | Mode::SideWrite));
        outcome.and_then(|()| result.ok_or(StoreError::Interrupted))
    }

    pub(super) fn report(&self, outcome: &Result<()>, is_write: bool) {
        match outcome {
            Err(error @ StoreError::Damaged(_)) => self.breaker.fail(error.to_string()),
            // A server that is down is reported as `database`, also to an instance that writes nothing.
            Err(StoreError::Unavailable(_)) => {}
            Err(error) if is_write => self.breaker.fail(error.to_string()),
            Ok(()) if is_write && self.backend.require_sound().is_ok() => self.breaker.succeed(),
            _ => {}
        }
    }
}
