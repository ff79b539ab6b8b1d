//! What differs between SQLite and PostgreSQL: connections, transactions, locks, notifications and the schema.

mod postgres;
mod sqlite;

use std::{fmt::Debug, path::Path};

pub(crate) use postgres::Postgres;
#[cfg(test)]
pub(super) use sqlite::MIGRATIONS;
pub(crate) use sqlite::Sqlite;
use tokio::sync::watch;

use super::sql::{Result, Sql};

/// All calls block.
pub(crate) trait Backend: Debug + Send + Sync {
    /// Runs `work` once, on a connection. A transaction is rolled back if it fails, and durable if it does not.
    fn run(&self, mode: Mode, work: &mut dyn FnMut(&dyn Sql) -> Result<()>) -> Result<()>;

    /// Takes a job, unless another has it. It is given up when the claim is dropped, or when its process dies.
    fn claim(&self, job: &str) -> Result<Option<Claim>>;

    /// Fails if the record is known to be damaged or out of reach.
    fn require_sound(&self) -> Result<()>;

    /// Reads every page, to find damage before a search does.
    fn check(&self) -> Result<()> {
        self.require_sound()
    }

    /// Changes whenever what has been read may no longer be true, as after a failover to a server that was behind.
    fn generation(&self) -> u64 {
        0
    }

    /// Ticks after each write by any instance. `None` if nothing says so, and followers have to look.
    fn notifications(&self) -> Option<watch::Receiver<()>> {
        None
    }

    /// The record's file. One that has none is shared by instances on other machines.
    fn file(&self) -> Option<&Path> {
        None
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// One statement that reads.
    Statement,
    /// Several, which see one state of the record.
    Snapshot,
    /// No other write of this kind runs meanwhile, in any process. Ids and log positions are therefore committed in
    /// their order, and a follower that has read up to one has missed none before it.
    Write,
    /// A write that draws no id and adds nothing to the logs, and so need not wait for the others.
    SideWrite,
}

pub(crate) type Claim = Box<dyn Held>;

pub(crate) trait Held: Send + Sync {
    /// False once another may have taken the job over.
    fn is_held(&self) -> bool {
        true
    }
}
