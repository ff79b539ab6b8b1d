//! The change log that the indexes follow, and the epochs that tell one history of it from another.
//!
//! Each process begins an epoch, with a random id, before it writes. After a backup has been copied over the record,
//! or after a failover has lost the last writes, the same positions are reached again, but in other epochs.

use std::sync::Arc;

use super::{
    Database, StoredPassage,
    passages::between,
    sql::{Result, values},
};

#[derive(Debug)]
pub(crate) struct Log(pub(super) Arc<Database>);

/// A position in one history of the log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Mark {
    pub position: u64,
    /// The id of the epoch in which the position was reached, or 0 if that is not known.
    pub epoch: u64,
}

/// A stretch of the change log.
#[derive(Debug, Default)]
pub(crate) struct Change {
    pub added: Vec<StoredPassage>,
    pub removed: Vec<u64>,
    pub position: u64,
}

impl Log {
    pub(crate) fn begin_epoch(&self) {
        self.0.begin_epoch();
    }

    /// The position of the latest change.
    pub(crate) fn head(&self) -> Result<u64> {
        self.0.number("SELECT max(position) FROM changes", &[])
    }

    pub(crate) fn mark(&self, position: u64) -> Result<Mark> {
        let epoch =
            self.0.number("SELECT id FROM epochs WHERE changes < ? ORDER BY serial DESC LIMIT 1", values![position])?;
        Ok(Mark { position, epoch })
    }

    /// Whether this record's log has passed there, so that an index which stands at `reached` can go on.
    pub(crate) fn has_passed(&self, reached: Mark) -> Result<bool> {
        Ok(reached.position <= self.head()? && (reached.epoch == 0 || self.mark(reached.position)? == reached))
    }

    /// The latest change of each knowledge base that has one after `position`.
    pub(crate) fn latest_changes(&self, position: u64) -> Result<Vec<(String, Mark)>> {
        let sql = "SELECT knowledge, max(position) FROM changes WHERE position > ? GROUP BY knowledge";
        let latest = self.0.rows(sql, values![position], |row| row.tuple())?;
        latest.into_iter().map(|(knowledge, position)| Ok((knowledge, self.mark(position)?))).collect()
    }

    /// The same for the log of attachments.
    pub(crate) fn latest_attachments(&self, position: u64) -> Result<Vec<(String, u64)>> {
        // Grouped by the bare column, SQLite would walk the whole of its index.
        let sql = "SELECT knowledge || '', max(position) FROM attachment_changes WHERE position > ? GROUP BY 1";
        self.0.rows(sql, values![position], |row| row.tuple())
    }

    /// The changes after `position`, as far as about `passages` passages; `None` at the head of the log.
    pub(crate) fn changes_after(&self, position: u64, passages: usize) -> Result<Option<Change>> {
        self.0.read(|db| {
            let sql = "SELECT position, added, first, last FROM changes WHERE position > ? ORDER BY position LIMIT ?";
            let (mut change, mut added, mut count) = (Change::default(), None, 0);
            for (position, is_added, first, last) in db.rows(sql, values![position, passages], |row| row.tuple())? {
                if is_added {
                    added = Some((added.map_or(first, |(start, _)| start), last));
                } else {
                    change.removed.extend(first..=last);
                }
                (change.position, count) = (position, count + last + 1 - first);
                if count >= passages as u64 {
                    break;
                }
            }
            // Passages get their ids in the order of the log, and an entry goes when its passages do.
            change.added = added.map(|(first, last)| between(db, first..=last)).transpose()?.unwrap_or_default();
            Ok((change.position > 0).then_some(change))
        })
    }

    /// How many passages were added after `position`.
    pub(crate) fn added_after(&self, position: u64) -> Result<u64> {
        let sql = "SELECT CAST(sum(last - first + 1) AS BIGINT) FROM changes WHERE added = 1 AND position > ?";
        self.0.number(sql, values![position])
    }
}
