//! The attachment of uploads to knowledge bases. An attached file is an origin named by the file's id.

use std::sync::Arc;

use super::{
    Database, Edit, Span,
    origins::{apply, note_readers, remove_origin},
    sql::{Result, Row, Sql, Value, values},
};
use crate::index::Attributes;

const ATTACHMENTS: &str = "SELECT a.serial, a.knowledge, a.file, f.filename, f.bytes, a.attempts, a.attributes,
    a.status, a.error_code, a.error, a.created_at, coalesce(o.warnings, '[]'), f.owner, f.uploader,
    f.may_have_readers FROM attachments a
    JOIN files f ON f.id = a.file LEFT JOIN origins o ON o.knowledge = a.knowledge AND o.location = a.file";

#[derive(Debug)]
pub(crate) struct Attachments(pub(super) Arc<Database>);

#[derive(Debug)]
pub(crate) struct Attachment {
    /// New each time the file is attached, so that work on an earlier attachment cannot change this one.
    pub serial: u64,
    pub knowledge: String,
    pub file: String,
    pub filename: String,
    pub bytes: u64,
    /// How many readings of it have begun and not ended.
    pub attempts: u32,
    pub attributes: Attributes,
    /// `in_progress`, `completed`, `failed` or `cancelled`.
    pub status: String,
    pub failure: Option<Failure>,
    pub warnings: Vec<String>,
    pub created_at: u64,
    /// `owner`, `uploader` and `may_have_readers` are those of the file.
    pub owner: String,
    pub uploader: String,
    pub may_have_readers: bool,
}

#[derive(Debug, serde::Serialize)]
pub(crate) struct Failure {
    pub code: String,
    pub message: String,
}

/// What stopped files from being attached.
#[derive(Debug)]
pub(crate) enum Missing {
    Knowledge,
    File(String),
}

/// The files of one key that wait to be read into one knowledge base.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Queue {
    pub owner: String,
    pub knowledge: String,
}

/// The totals of the attachments that have one status.
#[derive(Debug)]
pub(crate) struct Tally {
    pub status: String,
    pub files: u64,
    pub bytes: u64,
    pub created_at: u64,
}

impl Attachments {
    /// Queues all of the files for reading, or none. A file that is attached already stays searchable meanwhile.
    pub(crate) fn attach(
        &self,
        knowledge: &str,
        files: &[(String, Attributes)],
        batch: Option<&str>,
    ) -> Result<std::result::Result<(), Missing>> {
        self.0.write(|db| {
            if !db.exists("SELECT 1 FROM knowledge WHERE name = ?", values![knowledge])? {
                return Ok(Err(Missing::Knowledge));
            }
            for (file, _) in files {
                if !db.exists("SELECT 1 FROM files WHERE id = ?", values![file])? {
                    return Ok(Err(Missing::File(file.clone())));
                }
            }
            for (file, attributes) in files {
                db.execute("DELETE FROM attachments WHERE knowledge = ? AND file = ?", values![knowledge, file])?;
                let sql = "INSERT INTO attachments (knowledge, file, batch, attributes, owner)
                           VALUES (?1, ?2, ?3, ?4, (SELECT owner FROM files WHERE id = ?2))";
                db.execute(sql, values![knowledge, file, batch, Value::json(attributes)])?;
                note_readers(db, file, attributes)?;
            }
            Ok(Ok(()))
        })
    }

    /// False if the file is not attached.
    pub(crate) fn detach(&self, knowledge: &str, file: &str) -> Result<bool> {
        self.0.write(|db| detach(db, knowledge, file))
    }

    pub(crate) fn get(&self, knowledge: &str, file: &str) -> Result<Option<Attachment>> {
        self.0.row(&format!("{ATTACHMENTS} WHERE a.knowledge = ? AND a.file = ?"), values![knowledge, file], attachment)
    }

    pub(crate) fn page(
        &self,
        knowledge: &str,
        span: &Span,
        batch: Option<&str>,
        status: Option<&str>,
    ) -> Result<Vec<Attachment>> {
        let wanted = "a.knowledge = ?3 AND (a.batch = ?4 OR ?4 IS NULL) AND (a.status = ?5 OR ?5 IS NULL)";
        let (sql, (above, below)) =
            (format!("{ATTACHMENTS} WHERE {wanted} AND {}", span.clause("a.file")), span.bounds());
        self.0.rows(&sql, values![above, below, knowledge, batch, status], attachment)
    }

    pub(crate) fn tally(&self, knowledge: &str, batch: Option<&str>) -> Result<Vec<Tally>> {
        let sql = "SELECT a.status, count(*), CAST(sum(f.bytes) AS BIGINT), min(a.created_at) FROM attachments a
                   JOIN files f ON f.id = a.file WHERE a.knowledge = ?1 AND (a.batch = ?2 OR ?2 IS NULL) GROUP BY a.status";
        let tally = |row: &Row| {
            row.tuple().map(|(status, files, bytes, created_at)| Tally { status, files, bytes, created_at })
        };
        self.0.rows(sql, values![knowledge, batch], tally)
    }

    pub(crate) fn set_attributes(&self, knowledge: &str, file: &str, attributes: &Attributes) -> Result<()> {
        let sql = "UPDATE attachments SET attributes = ? WHERE knowledge = ? AND file = ?";
        self.0.write(|db| {
            note_readers(db, file, attributes)?;
            db.execute(sql, values![Value::json(attributes), knowledge, file]).map(drop)
        })
    }

    /// Stops the files of a batch that are still waiting.
    pub(crate) fn cancel_batch(&self, knowledge: &str, batch: &str) -> Result<()> {
        self.0.write(|db| {
            let sql = "UPDATE attachments SET status = 'cancelled'
                       WHERE knowledge = ? AND batch = ? AND status = 'in_progress' RETURNING file";
            let files = db.rows(sql, values![knowledge, batch], |row| row.get::<String>(0))?;
            files.iter().try_for_each(|file| remove_documents(db, knowledge, file))
        })
    }

    pub(crate) fn queues(&self) -> Result<Vec<Queue>> {
        let sql = "SELECT DISTINCT owner, knowledge FROM attachments WHERE status = 'in_progress'";
        self.0.rows(sql, &[], |row| Ok(Queue { owner: row.get(0)?, knowledge: row.get(1)? }))
    }

    /// The oldest attachments in a queue.
    pub(crate) fn waiting(&self, queue: &Queue, limit: usize) -> Result<Vec<Attachment>> {
        let wanted = "a.status = 'in_progress' AND a.owner = ? AND a.knowledge = ?";
        let sql = format!("{ATTACHMENTS} WHERE {wanted} ORDER BY a.serial LIMIT ?");
        self.0.rows(&sql, values![&queue.owner, &queue.knowledge, limit], attachment)
    }

    /// Counts a reading as begun, or with -1 as ended.
    pub(crate) fn count_attempt(&self, serial: u64, change: i32) -> Result<()> {
        let sql = "UPDATE attachments SET attempts = attempts + ?1
                   WHERE serial = ?2 AND status = 'in_progress' AND attempts + ?1 >= 0";
        self.0.execute(sql, values![change, serial]).map(drop)
    }

    /// Ends a reading and stores its documents, unless the file was detached or cancelled meanwhile.
    pub(crate) fn apply_if_waiting(&self, serial: u64, edits: &[Edit]) -> Result<()> {
        self.0.write(|db| {
            let sql = "UPDATE attachments SET attempts = 0 WHERE serial = ? AND status = 'in_progress'";
            if db.execute(sql, values![serial])? > 0 { apply(db, edits).map(drop) } else { Ok(()) }
        })
    }

    /// Marks each attachment as completed, or as failed with its cause.
    pub(crate) fn settle(&self, outcomes: &[(u64, Option<Failure>)]) -> Result<()> {
        let sql =
            "UPDATE attachments SET status = ?, error_code = ?, error = ? WHERE serial = ? AND status = 'in_progress'";
        self.0.write(|db| {
            outcomes.iter().try_for_each(|(serial, failure)| {
                let (code, message) = failure.as_ref().map(|failure| (&failure.code, &failure.message)).unzip();
                db.execute(sql, values![if failure.is_some() { "failed" } else { "completed" }, code, message, *serial])
                    .map(drop)
            })
        })
    }
}

pub(super) fn detach(db: &dyn Sql, knowledge: &str, file: &str) -> Result<bool> {
    let attached =
        db.execute("DELETE FROM attachments WHERE knowledge = ? AND file = ?", values![knowledge, file])? > 0;
    if attached {
        remove_documents(db, knowledge, file)?;
    }
    Ok(attached)
}

fn remove_documents(db: &dyn Sql, knowledge: &str, file: &str) -> Result<()> {
    let origin = db.value("SELECT id FROM origins WHERE knowledge = ? AND location = ?", values![knowledge, file])?;
    origin.map_or(Ok(()), |id| remove_origin(db, id).map(drop))
}

fn attachment(row: &Row) -> Result<Attachment> {
    let failure = row.get::<Option<String>>(8)?.zip(row.get(9)?);
    Ok(Attachment {
        serial: row.get(0)?,
        knowledge: row.get(1)?,
        file: row.get(2)?,
        filename: row.get(3)?,
        bytes: row.get(4)?,
        attempts: row.get(5)?,
        attributes: row.json(6)?,
        status: row.get(7)?,
        failure: failure.map(|(code, message)| Failure { code, message }),
        created_at: row.get(10)?,
        warnings: row.json(11)?,
        owner: row.get(12)?,
        uploader: row.get(13)?,
        may_have_readers: row.get(14)?,
    })
}
