//! Changes to the record. A document is added, replaced or removed whole, together with its log entries.

use std::path::Path;

use rusqlite::{Connection, params};
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Record, execute, reads::indexed_text, rows};
use crate::{
    index::{Attributes, Document, Passage, StoreError, presence::looks_deleted},
    text::title_key,
};

/// A log entry covers at most this many passages, so that followers can work in small steps.
const PASSAGES_PER_CHANGE: u64 = 32;

/// A file or an upload, within a knowledge base.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Origin {
    pub knowledge: String,
    /// An absolute path, or an upload's id.
    pub location: String,
    /// The name under which it is read.
    pub name: String,
}

/// What is remembered of an origin, to tell later whether it has changed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub hash: String,
    /// Size and times: while they are the same, the file need not be hashed.
    pub metadata: String,
    /// The file system and folder that it was found in.
    pub anchor: String,
}

#[derive(Debug)]
pub(crate) enum Edit {
    /// Adds or replaces one of an origin's documents. `revision` is the hash that the origin will be sealed with.
    Put {
        origin: Origin,
        revision: String,
        document: Box<Document>,
    },
    /// Marks an origin as read. With `prune`, removes its documents that this revision no longer has.
    Seal {
        origin: Origin,
        stamp: Stamp,
        prune: bool,
    },
    Remove(Origin),
}

impl Record {
    /// Applies all edits or none. Returns how many documents were written and how many removed.
    pub(crate) fn apply(&self, edits: &[Edit]) -> Result<(usize, usize), StoreError> {
        self.write(|db| apply(db, edits))
    }

    pub(crate) fn create_knowledge(&self, name: &str) -> Result<(), StoreError> {
        let exists = self.read(|db| db.prepare_cached("SELECT 1 FROM knowledge WHERE name = ?")?.exists([name]))?;
        if exists { Ok(()) } else { self.write(|db| create_knowledge(db, name)) }
    }

    /// Moves the origins at and under `from` to `to`, as when a symbolic link points somewhere new.
    pub(crate) fn relocate(&self, knowledge: &str, from: &str, to: &str) -> Result<(), StoreError> {
        let sql = "UPDATE OR IGNORE origins SET location = ?3 || substr(location, length(?2) + 1)
                   WHERE knowledge = ?1 AND (location = ?2 OR substr(location, 1, length(?2) + 1) = ?2 || ?4)";
        self.write(|db| execute(db, sql, [knowledge, from, to, std::path::MAIN_SEPARATOR_STR]).map(drop))
    }

    pub(crate) fn set_metadata(&self, name: &str, metadata: &Attributes) -> Result<(), StoreError> {
        let sql = "UPDATE knowledge SET metadata = ? WHERE name = ?";
        self.write(|db| execute(db, sql, [&json!(metadata).to_string(), name]).map(drop))
    }

    pub(crate) fn set_description(&self, name: &str, description: &str) -> Result<(), StoreError> {
        self.write(|db| {
            execute(db, "UPDATE knowledge SET description = ? WHERE name = ?", [description, name]).map(drop)
        })
    }

    /// False if there is no such document.
    pub(crate) fn remove_document(&self, knowledge: &str, name: &str) -> Result<bool, StoreError> {
        self.write(|db| {
            let sql = "SELECT id, origin FROM documents WHERE knowledge = ? AND name = ?";
            let found = rows(db, sql, [knowledge, name], |row| Ok((row.get(0)?, row.get(1)?)))?.pop();
            found.map_or(Ok(()), |(id, origin)| evict(db, id, origin)).map(|()| found.is_some())
        })
    }

    /// False if there is no such knowledge base.
    pub(crate) fn remove_knowledge(&self, name: &str) -> Result<bool, StoreError> {
        self.write(|db| {
            for origin in rows(db, "SELECT id FROM origins WHERE knowledge = ?", [name], |row| row.get(0))? {
                remove_origin(db, origin)?;
            }
            Ok(execute(db, "DELETE FROM knowledge WHERE name = ?", [name])? > 0)
        })
    }
}

pub(super) fn apply(db: &Connection, edits: &[Edit]) -> rusqlite::Result<(usize, usize)> {
    let (mut written, mut removed) = (0, 0);
    for edit in edits {
        match edit {
            Edit::Put { origin, revision, document } => written += usize::from(put(db, origin, revision, document)?),
            Edit::Seal { origin, stamp, prune } => removed += seal(db, origin, stamp, *prune)?,
            Edit::Remove(origin) => removed += remove_origin(db, origin_id(db, origin)?)?,
        }
    }
    Ok((written, removed))
}

fn put(db: &Connection, origin: &Origin, revision: &str, document: &Document) -> rusqlite::Result<bool> {
    let origin_id = origin_id(db, origin)?;
    // Until it is sealed again, the origin counts as unread, even if its file returns to the old content.
    execute(db, "UPDATE origins SET hash = '', metadata = '' WHERE id = ? AND hash != ''", [origin_id])?;
    let hash = digest(&json!(document).to_string());
    let sql = "SELECT id, hash, name FROM documents WHERE origin = ? AND own_name = ?";
    let old = rows(db, sql, params![origin_id, document.name], |row| <(u64, [u8; 16], String)>::try_from(row))?.pop();
    let name = match old {
        Some((id, old_hash, _)) if old_hash == hash => {
            return execute(db, "UPDATE documents SET revision = ? WHERE id = ?", params![revision, id]).map(|_| false);
        }
        Some((id, _, name)) => remove(db, id).map(|()| name)?,
        None => free_name(db, &origin.knowledge, &document.name)?,
    };
    execute(
        db,
        "INSERT INTO documents (origin, knowledge, name, own_name, hash, revision, title, title_key, uri, attributes)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        params![
            origin_id,
            origin.knowledge,
            name,
            document.name,
            hash,
            revision,
            document.title,
            title_key(&document.title),
            document.uri,
            json!(document.attributes).to_string(),
        ],
    )?;
    let id = db.last_insert_rowid().cast_unsigned();
    for passages in document.passages.chunks(PASSAGES_PER_CHANGE as usize) {
        for passage in passages {
            insert_passage(db, None, id, &digest(&indexed_text(&document.title, passage)), passage)?;
        }
        let last = db.last_insert_rowid();
        let first = last + 1 - passages.len() as i64;
        execute(db, "INSERT INTO changes (added, first, last) VALUES (1, ?, ?)", [first, last])?;
    }
    Ok(true)
}

/// With no `id`, the passage gets the next one.
pub(super) fn insert_passage(
    db: &Connection,
    id: Option<u64>,
    document: u64,
    hash: &[u8; 16],
    passage: &Passage,
) -> rusqlite::Result<()> {
    let (headings, links) = (json!(passage.headings).to_string(), json!(passage.links).to_string());
    let values = params![id, document, hash, passage.section, passage.page, headings, links, passage.text];
    execute(db, "INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values).map(drop)
}

/// Two files may have the same relative name. The later one gets a suffix, unless the earlier one's file is gone,
/// as when a folder has been moved.
fn free_name(db: &Connection, knowledge: &str, wanted: &str) -> rusqlite::Result<String> {
    let sql = "SELECT d.id, d.origin, o.location FROM documents d JOIN origins o ON o.id = d.origin
               WHERE d.knowledge = ? AND d.name = ?";
    let mut name = wanted.to_owned();
    for copy in 2.. {
        match rows(db, sql, [knowledge, &name], |row| <(u64, u64, String)>::try_from(row))?.pop() {
            None => break,
            Some((id, origin, location)) if looks_deleted(Path::new(&location)) => {
                return evict(db, id, origin).map(|()| name);
            }
            Some(_) => name = format!("{wanted} ({copy})"),
        }
    }
    Ok(name)
}

fn seal(db: &Connection, origin: &Origin, stamp: &Stamp, prune: bool) -> rusqlite::Result<usize> {
    let id = origin_id(db, origin)?;
    let sql = "UPDATE origins SET hash = ?, metadata = ?, anchor = ? WHERE id = ?";
    execute(db, sql, params![stamp.hash, stamp.metadata, stamp.anchor, id])?;
    if prune { remove_other_revisions(db, id, &stamp.hash) } else { Ok(0) }
}

pub(super) fn remove_origin(db: &Connection, id: u64) -> rusqlite::Result<usize> {
    let removed = remove_other_revisions(db, id, "")?;
    execute(db, "DELETE FROM origins WHERE id = ?", [id])?;
    Ok(removed)
}

fn remove_other_revisions(db: &Connection, origin: u64, revision: &str) -> rusqlite::Result<usize> {
    let sql = "SELECT id FROM documents WHERE origin = ? AND revision != ?";
    let stale = rows(db, sql, params![origin, revision], |row| row.get(0))?;
    stale.iter().try_for_each(|&id| remove(db, id))?;
    Ok(stale.len())
}

/// Removes a document whose origin stays, so that reading the origin again brings it back.
/// An upload that has no document left is no longer attached.
fn evict(db: &Connection, document: u64, origin: u64) -> rusqlite::Result<()> {
    remove(db, document)?;
    let sql =
        "DELETE FROM attachments WHERE (file, knowledge) IN (SELECT location, knowledge FROM origins WHERE id = ?1)
               AND NOT EXISTS (SELECT 1 FROM documents WHERE origin = ?1)";
    execute(db, sql, [origin])?;
    execute(db, "UPDATE origins SET hash = '', metadata = '' WHERE id = ?", [origin]).map(drop)
}

fn remove(db: &Connection, document: u64) -> rusqlite::Result<()> {
    let sql = "SELECT min(id), max(id) FROM passages WHERE document = ? HAVING count(*) > 0";
    let passages = rows(db, sql, [document], |row| <(u64, u64)>::try_from(row))?.pop();
    if let Some((first, last)) = passages {
        execute(db, "INSERT INTO changes (added, first, last) VALUES (0, ?, ?)", [first, last])?;
    }
    delete_document(db, document, passages)
}

/// Deletes a document whose first and last passages are given, and leaves its removal unlogged.
pub(super) fn delete_document(db: &Connection, document: u64, passages: Option<(u64, u64)>) -> rusqlite::Result<()> {
    if let Some((first, last)) = passages {
        // A follower that has yet to see the additions has no use for them.
        execute(db, "DELETE FROM changes WHERE added AND first BETWEEN ? AND ?", [first, last])?;
    }
    execute(db, "DELETE FROM passages WHERE document = ?", [document])?;
    execute(db, "DELETE FROM documents WHERE id = ?", [document]).map(drop)
}

pub(super) fn origin_id(db: &Connection, origin: &Origin) -> rusqlite::Result<u64> {
    let Origin { knowledge, location, name } = origin;
    let sql = "SELECT id FROM origins WHERE knowledge = ? AND location = ?";
    if let Some(id) = rows(db, sql, [knowledge, location], |row| row.get(0))?.pop() {
        return Ok(id);
    }
    create_knowledge(db, knowledge)?;
    let sql = "INSERT INTO origins (knowledge, location, name) VALUES (?, ?, ?) RETURNING id";
    db.prepare_cached(sql)?.query_row([knowledge, location, name], |row| row.get(0))
}

pub(super) fn create_knowledge(db: &Connection, name: &str) -> rusqlite::Result<()> {
    execute(db, "INSERT OR IGNORE INTO knowledge (name) VALUES (?)", [name]).map(drop)
}

fn digest(text: &str) -> [u8; 16] {
    let hash = Sha256::digest(text);
    std::array::from_fn(|index| hash[index])
}
