//! Uploaded files, as they came.

use std::sync::Arc;

use super::{
    Database, Span,
    attachments::detach,
    sql::{Result, Row, Value, values},
};
use crate::index::mentions_readers;

/// Joins the names of knowledge bases with `/`, which no name contains.
const FILES: &str = "SELECT id, filename, purpose, bytes, created_at, owner, uploader, may_have_readers,
    (SELECT string_agg(knowledge, '/') FROM attachments WHERE file = id) FROM files";
const PART_BYTES: usize = 128 << 10;

#[derive(Debug)]
pub(crate) struct Files(pub(super) Arc<Database>);

#[derive(Debug)]
pub(crate) struct Upload {
    pub id: String,
    pub filename: String,
    pub purpose: String,
    pub bytes: u64,
    pub created_at: u64,
    /// The name of the key that uploaded it.
    pub owner: String,
    /// The end user whom that request named, or nothing.
    pub uploader: String,
    pub may_have_readers: bool,
    /// Where it is attached.
    pub knowledge: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct NewUpload<'a> {
    pub id: &'a str,
    pub filename: &'a str,
    pub purpose: &'a str,
    pub owner: &'a str,
    pub uploader: &'a str,
    pub content: &'a [u8],
}

/// How many bytes of uploads may be stored.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Quota {
    pub own: Option<u64>,
    pub all: Option<u64>,
}

/// The quota that an upload would exceed.
#[derive(Debug, PartialEq)]
pub(crate) enum Full {
    Own(u64),
    All(u64),
}

impl Files {
    pub(crate) fn add(&self, upload: NewUpload, quota: Quota) -> Result<std::result::Result<(), Full>> {
        let NewUpload { id, filename, purpose, owner, uploader, content } = upload;
        let may_have_readers = mentions_readers(content);
        self.0.write(|db| {
            let limits =
                [(quota.own, "owner = ?", Full::Own as fn(u64) -> Full), (quota.all, "? IS NOT NULL", Full::All)];
            for (limit, whose, full) in limits {
                let sql = format!("SELECT CAST(sum(bytes) AS BIGINT) FROM files WHERE {whose}");
                if let Some(limit) = limit
                    && db.number(&sql, values![owner])? + content.len() as u64 > limit
                {
                    return Ok(Err(full(limit)));
                }
            }
            let sql = "INSERT INTO files (id, filename, purpose, owner, uploader, may_have_readers, bytes)
                       VALUES (?, ?, ?, ?, ?, ?, ?)";
            db.execute(sql, values![id, filename, purpose, owner, uploader, may_have_readers, content.len()])?;
            for (part, bytes) in content.chunks(PART_BYTES).enumerate() {
                db.execute("INSERT INTO file_parts VALUES (?, ?, ?)", values![id, part, bytes])?;
            }
            Ok(Ok(()))
        })
    }

    /// With `scope`, only the uploads of that key and those that are attached to one of those knowledge bases.
    pub(crate) fn page(
        &self,
        span: &Span,
        purpose: Option<&str>,
        scope: Option<(&str, &[String])>,
    ) -> Result<Vec<Upload>> {
        let attached = "SELECT 1 FROM attachments WHERE file = id AND knowledge IN rarray(?5)";
        let wanted = format!("(purpose = ?3 OR ?3 IS NULL) AND (owner = ?4 OR ?4 IS NULL OR EXISTS ({attached}))");
        let (sql, (above, below)) = (format!("{FILES} WHERE {wanted} AND {}", span.clause("id")), span.bounds());
        let (owner, knowledge) = scope.unzip();
        self.0.rows(&sql, values![above, below, purpose, owner, Value::list(knowledge.unwrap_or_default())], upload)
    }

    pub(crate) fn get(&self, id: &str) -> Result<Option<Upload>> {
        self.0.row(&format!("{FILES} WHERE id = ?"), values![id], upload)
    }

    /// One part of a file's content, counted from 0, or `None` past the last.
    pub(crate) fn part(&self, id: &str, part: u64) -> Result<Option<Vec<u8>>> {
        self.0.value("SELECT content FROM file_parts WHERE file = ? AND part = ?", values![id, part])
    }

    /// Removes a file and its documents from every knowledge base. False if there is no such file.
    pub(crate) fn remove(&self, id: &str) -> Result<bool> {
        self.0.write(|db| {
            for knowledge in
                db.rows("SELECT knowledge FROM attachments WHERE file = ?", values![id], |row| row.get::<String>(0))?
            {
                detach(db, &knowledge, id)?;
            }
            Ok(db.execute("DELETE FROM files WHERE id = ?", values![id])? > 0)
        })
    }
}

fn upload(row: &Row) -> Result<Upload> {
    let (id, filename, purpose, bytes, created_at, owner, uploader, may_have_readers) = row.tuple()?;
    let knowledge = row.get::<Option<String>>(8)?.iter().flat_map(|names| names.split('/')).map(String::from).collect();
    Ok(Upload { id, filename, purpose, bytes, created_at, owner, uploader, may_have_readers, knowledge })
}
