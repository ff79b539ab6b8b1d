//! Uploaded files, and their attachment to knowledge bases. An attached file is an origin named by the file's id.

use rusqlite::{Connection, Row, params};
use serde_json::json;

use super::{
    Edit, Record, execute,
    reads::json,
    rows,
    writes::{apply, remove_origin},
};
use crate::index::{Attributes, StoreError};

const FILES: &str = "SELECT id, filename, purpose, length(content), created_at, owner,
    (SELECT json_group_array(knowledge) FROM attachments WHERE file = id) FROM files";
const ATTACHMENTS: &str = "SELECT a.serial, a.knowledge, a.file, f.filename, length(f.content), a.batch, a.attributes,
    a.status, a.error_code, a.error, a.created_at FROM attachments a JOIN files f ON f.id = a.file";

#[derive(Debug)]
pub(crate) struct Upload {
    pub id: String,
    pub filename: String,
    pub purpose: String,
    pub bytes: u64,
    pub created_at: u64,
    /// The name of the key that uploaded it.
    pub owner: String,
    /// Where it is attached.
    pub knowledge: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Attachment {
    /// New for each attaching, so that work on an earlier one cannot land on it.
    pub serial: u64,
    pub knowledge: String,
    pub file: String,
    pub filename: String,
    pub bytes: u64,
    pub batch: Option<String>,
    pub attributes: Attributes,
    /// `in_progress`, `completed`, `failed` or `cancelled`.
    pub status: String,
    pub failure: Option<Failure>,
    pub created_at: u64,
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

impl Record {
    pub(crate) fn add_upload(
        &self,
        id: &str,
        name: &str,
        purpose: &str,
        owner: &str,
        content: &[u8],
    ) -> Result<(), StoreError> {
        let sql = "INSERT INTO files (id, filename, purpose, owner, content) VALUES (?, ?, ?, ?, ?)";
        self.write(|db| execute(db, sql, params![id, name, purpose, owner, content]).map(drop))
    }

    pub(crate) fn uploads(&self) -> Result<Vec<Upload>, StoreError> {
        self.read(|db| rows(db, FILES, [], upload))
    }

    pub(crate) fn upload(&self, id: &str) -> Result<Option<Upload>, StoreError> {
        Ok(self.read(|db| rows(db, &format!("{FILES} WHERE id = ?"), [id], upload))?.pop())
    }

    pub(crate) fn upload_content(&self, id: &str) -> Result<Option<Vec<u8>>, StoreError> {
        Ok(self.read(|db| rows(db, "SELECT content FROM files WHERE id = ?", [id], |row| row.get(0)))?.pop())
    }

    /// Removes a file and its documents from every knowledge base. False if there is no such file.
    pub(crate) fn remove_upload(&self, id: &str) -> Result<bool, StoreError> {
        self.write(|db| {
            let sql = "SELECT knowledge FROM attachments WHERE file = ?";
            for knowledge in rows(db, sql, [id], |row| row.get::<_, String>(0))? {
                detach(db, &knowledge, id)?;
            }
            Ok(execute(db, "DELETE FROM files WHERE id = ?", [id])? > 0)
        })
    }

    /// Queues all of the files for reading, or none. A file that is attached already stays searchable meanwhile.
    pub(crate) fn attach(
        &self,
        knowledge: &str,
        files: &[(String, Attributes)],
        batch: Option<&str>,
    ) -> Result<Result<(), Missing>, StoreError> {
        self.write(|db| {
            if !db.prepare_cached("SELECT 1 FROM knowledge WHERE name = ?")?.exists([knowledge])? {
                return Ok(Err(Missing::Knowledge));
            }
            for (file, _) in files {
                if !db.prepare_cached("SELECT 1 FROM files WHERE id = ?")?.exists([file])? {
                    return Ok(Err(Missing::File(file.clone())));
                }
            }
            for (file, attributes) in files {
                let sql = "INSERT OR REPLACE INTO attachments (knowledge, file, batch, attributes) VALUES (?, ?, ?, ?)";
                execute(db, sql, params![knowledge, file, batch, json!(attributes).to_string()])?;
            }
            Ok(Ok(()))
        })
    }

    /// False if the file is not attached.
    pub(crate) fn detach(&self, knowledge: &str, file: &str) -> Result<bool, StoreError> {
        self.write(|db| detach(db, knowledge, file))
    }

    /// Oldest first.
    pub(crate) fn attachments(&self, knowledge: &str) -> Result<Vec<Attachment>, StoreError> {
        let sql = format!("{ATTACHMENTS} WHERE a.knowledge = ? ORDER BY a.serial");
        self.read(|db| rows(db, &sql, [knowledge], attachment))
    }

    pub(crate) fn attachment(&self, knowledge: &str, file: &str) -> Result<Option<Attachment>, StoreError> {
        let sql = format!("{ATTACHMENTS} WHERE a.knowledge = ? AND a.file = ?");
        Ok(self.read(|db| rows(db, &sql, [knowledge, file], attachment))?.pop())
    }

    pub(crate) fn set_attributes(
        &self,
        knowledge: &str,
        file: &str,
        attributes: &Attributes,
    ) -> Result<(), StoreError> {
        let sql = "UPDATE attachments SET attributes = ? WHERE knowledge = ? AND file = ?";
        self.write(|db| execute(db, sql, [&json!(attributes).to_string(), knowledge, file]).map(drop))
    }

    /// Stops the files of a batch that are still waiting.
    pub(crate) fn cancel_batch(&self, knowledge: &str, batch: &str) -> Result<(), StoreError> {
        self.write(|db| {
            let sql = "UPDATE attachments SET status = 'cancelled'
                       WHERE knowledge = ? AND batch = ? AND status = 'in_progress' RETURNING file";
            let files = rows(db, sql, [knowledge, batch], |row| row.get::<_, String>(0))?;
            files.iter().try_for_each(|file| remove_documents(db, knowledge, file))
        })
    }

    /// The oldest attachments that have yet to be read.
    pub(crate) fn waiting_attachments(&self, limit: usize) -> Result<Vec<Attachment>, StoreError> {
        let sql = format!("{ATTACHMENTS} WHERE a.status = 'in_progress' ORDER BY a.serial LIMIT ?");
        self.read(|db| rows(db, &sql, [limit], attachment))
    }

    /// Stores an attachment's documents, unless it was detached or cancelled while they were being read.
    pub(crate) fn apply_if_waiting(&self, serial: u64, edits: &[Edit]) -> Result<(), StoreError> {
        self.write(|db| {
            let sql = "SELECT 1 FROM attachments WHERE serial = ? AND status = 'in_progress'";
            if db.prepare_cached(sql)?.exists([serial])? { apply(db, edits).map(drop) } else { Ok(()) }
        })
    }

    /// Marks each attachment as completed, or as failed with its cause.
    pub(crate) fn settle_attachments(&self, outcomes: &[(u64, Option<Failure>)]) -> Result<(), StoreError> {
        let sql = "UPDATE attachments SET status = iif(?1 IS NULL, 'completed', 'failed'), error_code = ?1, error = ?2
                   WHERE serial = ?3 AND status = 'in_progress'";
        self.write(|db| {
            outcomes.iter().try_for_each(|(serial, failure)| {
                let (code, message) = failure.as_ref().map(|failure| (&failure.code, &failure.message)).unzip();
                execute(db, sql, params![code, message, serial]).map(drop)
            })
        })
    }
}

fn detach(db: &Connection, knowledge: &str, file: &str) -> rusqlite::Result<bool> {
    let attached = execute(db, "DELETE FROM attachments WHERE knowledge = ? AND file = ?", [knowledge, file])? > 0;
    if attached {
        remove_documents(db, knowledge, file)?;
    }
    Ok(attached)
}

fn remove_documents(db: &Connection, knowledge: &str, file: &str) -> rusqlite::Result<()> {
    let sql = "SELECT id FROM origins WHERE knowledge = ? AND location = ?";
    rows(db, sql, [knowledge, file], |row| row.get(0))?.into_iter().try_for_each(|id| remove_origin(db, id).map(drop))
}

fn upload(row: &Row) -> rusqlite::Result<Upload> {
    let (id, filename, purpose, bytes, created_at, owner) = row.try_into()?;
    Ok(Upload { id, filename, purpose, bytes, created_at, owner, knowledge: json(row, 6)? })
}

fn attachment(row: &Row) -> rusqlite::Result<Attachment> {
    let failure = row.get::<_, Option<String>>(8)?.zip(row.get(9)?);
    Ok(Attachment {
        serial: row.get(0)?,
        knowledge: row.get(1)?,
        file: row.get(2)?,
        filename: row.get(3)?,
        bytes: row.get(4)?,
        batch: row.get(5)?,
        attributes: json(row, 6)?,
        status: row.get(7)?,
        failure: failure.map(|(code, message)| Failure { code, message }),
        created_at: row.get(10)?,
    })
}
