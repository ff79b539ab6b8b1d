//! The files that documents come from. A document is added, replaced or removed whole, together with its log entries.

use std::{path::Path, sync::Arc};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{
    Database,
    passages::indexed_text,
    sql::{Result, Sql, Value, values},
};
use crate::{
    index::{Attributes, Document, Passage, is_readers_key, presence::looks_deleted},
    text::title_key,
};

/// A log entry covers at most this many passages, so that followers can work in small steps.
pub(super) const PASSAGES_PER_CHANGE: usize = 32;

#[derive(Debug)]
pub(crate) struct Origins(pub(super) Arc<Database>);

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
    /// What read it, and what that warned of.
    pub reader: String,
    pub warnings: Vec<String>,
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

impl Origins {
    /// Those whose location starts with `prefix`.
    pub(crate) fn under(&self, knowledge: &str, prefix: &str) -> Result<Vec<(Origin, Stamp)>> {
        let sql = "SELECT location, name, hash, metadata, anchor, reader, warnings FROM origins
                   WHERE knowledge = ? AND location >= ? AND location < ?";
        self.0.rows(sql, values![knowledge, prefix, format!("{prefix}{}", char::MAX)], |row| {
            let (location, name, hash, metadata, anchor, reader) = row.tuple()?;
            let stamp = Stamp { hash, metadata, anchor, reader, warnings: row.json(6)? };
            Ok((Origin { knowledge: knowledge.into(), location, name }, stamp))
        })
    }

    /// Applies all edits or none. Returns how many documents were written and how many removed.
    pub(crate) fn apply(&self, edits: &[Edit]) -> Result<(usize, usize)> {
        self.0.write(|db| apply(db, edits))
    }

    /// Whether the origin is still there, as `stamp` says that it was read.
    pub(crate) fn is_stamped(&self, origin: &Origin, stamp: &Stamp) -> Result<bool> {
        self.0.read(|db| is_stamped(db, origin, stamp))
    }

    /// Applies the edits, unless the origin has been read or removed since it had `stamp`.
    pub(crate) fn apply_if_stamped(&self, origin: &Origin, stamp: &Stamp, edits: &[Edit]) -> Result<()> {
        self.0.write(|db| if is_stamped(db, origin, stamp)? { apply(db, edits).map(drop) } else { Ok(()) })
    }

    /// Moves the origins at and under `from` to `to`, as when a symbolic link points somewhere new.
    pub(crate) fn relocate(&self, knowledge: &str, from: &str, to: &str) -> Result<()> {
        let moved = "?3 || substr(origins.location, length(?2) + 1)";
        let sql = format!(
            "UPDATE origins SET location = {moved}
             WHERE knowledge = ?1 AND (location = ?2 OR substr(location, 1, length(?2) + 1) = ?2 || ?4)
             AND NOT EXISTS (SELECT 1 FROM origins taken WHERE taken.knowledge = ?1 AND taken.location = {moved})"
        );
        self.0.execute(&sql, values![knowledge, from, to, std::path::MAIN_SEPARATOR_STR]).map(drop)
    }
}

pub(super) fn apply(db: &dyn Sql, edits: &[Edit]) -> Result<(usize, usize)> {
    let (mut written, mut removed) = (0, 0);
    // A corpus puts thousands of documents of one origin in a row.
    let mut open: Option<(&Origin, u64)> = None;
    for edit in edits {
        let before = open.take();
        match edit {
            Edit::Put { origin, revision, document } => {
                removed += remove_if_moved(db, origin, revision, &document.name)?;
                let id =
                    before.filter(|(last, _)| *last == origin).map_or_else(|| unseal(db, origin), |(_, id)| Ok(id))?;
                written += usize::from(put(db, origin, id, revision, document)?);
                open = Some((origin, id));
            }
            Edit::Seal { origin, stamp, prune } => removed += seal(db, origin, stamp, *prune)?,
            Edit::Remove(origin) => removed += remove_origin(db, origin_id(db, origin)?)?,
        }
    }
    Ok((written, removed))
}

fn is_stamped(db: &dyn Sql, origin: &Origin, stamp: &Stamp) -> Result<bool> {
    let sql = "SELECT 1 FROM origins WHERE knowledge = ? AND location = ? AND hash = ? AND reader = ?";
    db.exists(sql, values![&origin.knowledge, &origin.location, &stamp.hash, &stamp.reader])
}

/// Until it is sealed again, the origin counts as unread, even if its file returns to the old content. Gives its id.
fn unseal(db: &dyn Sql, origin: &Origin) -> Result<u64> {
    let id = origin_id(db, origin)?;
    db.execute("UPDATE origins SET hash = '', metadata = '' WHERE id = ? AND hash != ''", values![id]).map(|_| id)
}

fn put(db: &dyn Sql, origin: &Origin, origin_id: u64, revision: &str, document: &Document) -> Result<bool> {
    let (Document { name: own_name, title, uri, attributes, passages }, hash) = (document, document_digest(document));
    note_readers(db, &origin.location, attributes)?;
    let sql = "SELECT id, hash, name FROM documents WHERE origin = ? AND own_name = ?";
    let old = db.rows(sql, values![origin_id, own_name], |row| row.tuple::<(u64, [u8; 16], String)>())?.pop();
    let name = match old {
        Some((id, old_hash, _)) if old_hash == hash => {
            return db.execute("UPDATE documents SET revision = ? WHERE id = ?", values![revision, id]).map(|_| false);
        }
        Some((id, _, name)) => remove(db, id).map(|()| name)?,
        None => free_name(db, &origin.knowledge, own_name)?,
    };
    let id = db.number(
        "INSERT INTO documents (origin, knowledge, name, own_name, hash, revision, title, title_key, uri, attributes)
         VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        values![
            origin_id,
            &origin.knowledge,
            name,
            own_name,
            hash,
            revision,
            title,
            title_key(title),
            uri.as_ref(),
            Value::json(attributes)
        ],
    )?;
    for passages in passages.chunks(PASSAGES_PER_CHANGE) {
        let hashed = passages.iter().map(|passage| (digest(&indexed_text(title, passage)), passage));
        add_passages(db, &origin.knowledge, id, hashed)?;
    }
    Ok(true)
}

/// Marks the upload with this id, if there is one, when the attributes name readers.
pub(super) fn note_readers(db: &dyn Sql, file: &str, attributes: &Attributes) -> Result<()> {
    if attributes.keys().any(|key| is_readers_key(key)) {
        db.execute("UPDATE files SET may_have_readers = 1 WHERE id = ?", values![file])?;
    }
    Ok(())
}

/// Adds up to [`PASSAGES_PER_CHANGE`] passages to the end of a document, with their log entry.
pub(super) fn add_passages<'a>(
    db: &dyn Sql,
    knowledge: &str,
    document: u64,
    passages: impl Iterator<Item = ([u8; 16], &'a Passage)>,
) -> Result<()> {
    let rows: Vec<_> = passages.map(|(hash, passage)| passage_row(document, hash, passage)).collect();
    db.execute_many(
        "INSERT INTO passages (document, hash, section, page, headings, links, text) VALUES (?, ?, ?, ?, ?, ?, ?)",
        &rows,
    )?;
    // No other write runs meanwhile, so they have the last ids, without a gap.
    let sql = "INSERT INTO changes (added, first, last, knowledge) SELECT 1, id + 1 - ?, id, ? FROM (SELECT max(id) AS id FROM passages) latest";
    db.execute(sql, values![rows.len(), knowledge]).map(drop)
}

/// A passage's columns, but for its id.
pub(crate) fn passage_row(document: u64, hash: [u8; 16], passage: &Passage) -> Vec<Value<'_>> {
    let Passage { section, page, headings, links, text } = passage;
    vec![
        document.into(),
        hash.into(),
        (*section).into(),
        (*page).into(),
        Value::json(headings),
        Value::json(links),
        text.into(),
    ]
}

/// A file with the name and the very content of one that is gone has been moved, and takes that one's place.
fn remove_if_moved(db: &dyn Sql, origin: &Origin, revision: &str, name: &str) -> Result<usize> {
    let sql = "SELECT d.id, d.origin, o.location FROM documents d JOIN origins o ON o.id = d.origin
               WHERE d.knowledge = ? AND d.name = ? AND d.revision = ? AND o.location != ?";
    let found = db.rows(sql, values![&origin.knowledge, name, revision, &origin.location], |row| {
        row.tuple::<(u64, u64, String)>()
    });
    match found?.pop() {
        Some((id, origin, location)) if looks_deleted(Path::new(&location)) => {
            evict(db, id, origin)?;
            remove_origin_if_empty(db, origin).map(|()| 1)
        }
        _ => Ok(0),
    }
}

/// Two files may have the same relative name. The later one gets a number, which is found by bisection.
fn free_name(db: &dyn Sql, knowledge: &str, wanted: &str) -> Result<String> {
    let name = |copy: u64| if copy == 1 { wanted.to_owned() } else { format!("{wanted} ({copy})") };
    let is_taken =
        |copy| db.exists("SELECT 1 FROM documents WHERE knowledge = ? AND name = ?", values![knowledge, name(copy)]);
    let (mut taken, mut free) = (0, 1);
    while is_taken(free)? {
        (taken, free) = (free, free * 2);
    }
    while taken + 1 < free {
        let middle = taken.midpoint(free);
        *if is_taken(middle)? { &mut taken } else { &mut free } = middle;
    }
    Ok(name(free))
}

fn seal(db: &dyn Sql, origin: &Origin, stamp: &Stamp, prune: bool) -> Result<usize> {
    let id = origin_id(db, origin)?;
    let sql = "UPDATE origins SET hash = ?, metadata = ?, anchor = ?, reader = ?, warnings = ? WHERE id = ?";
    let Stamp { hash, metadata, anchor, reader, warnings } = stamp;
    db.execute(sql, values![hash, metadata, anchor, reader, Value::json(warnings), id])?;
    if prune { remove_other_revisions(db, id, hash) } else { Ok(0) }
}

pub(super) fn remove_origin(db: &dyn Sql, id: u64) -> Result<usize> {
    let removed = remove_other_revisions(db, id, "")?;
    db.execute("DELETE FROM origins WHERE id = ?", values![id]).map(|_| removed)
}

pub(crate) fn remove_origin_if_empty(db: &dyn Sql, id: u64) -> Result<()> {
    db.execute(
        "DELETE FROM origins WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM documents WHERE origin = ?1)",
        values![id],
    )
    .map(drop)
}

fn remove_other_revisions(db: &dyn Sql, origin: u64, revision: &str) -> Result<usize> {
    let sql = "SELECT id FROM documents WHERE origin = ? AND revision != ?";
    let stale = db.rows(sql, values![origin, revision], |row| row.get(0))?;
    stale.iter().try_for_each(|&id| remove(db, id))?;
    Ok(stale.len())
}

/// Removes a document whose origin stays, so that reading the origin again brings it back.
/// An upload that has no document left is no longer attached.
pub(super) fn evict(db: &dyn Sql, document: u64, origin: u64) -> Result<()> {
    remove(db, document)?;
    let sql =
        "DELETE FROM attachments WHERE (file, knowledge) IN (SELECT location, knowledge FROM origins WHERE id = ?1)
               AND NOT EXISTS (SELECT 1 FROM documents WHERE origin = ?1)";
    db.execute(sql, values![origin])?;
    db.execute("UPDATE origins SET hash = '', metadata = '' WHERE id = ?", values![origin]).map(drop)
}

fn remove(db: &dyn Sql, document: u64) -> Result<()> {
    let sql = "SELECT min(id), max(id) FROM passages WHERE document = ? HAVING count(*) > 0";
    let passages = db.rows(sql, values![document], |row| row.tuple::<(u64, u64)>())?.pop();
    if let Some((first, last)) = passages {
        let sql =
            "INSERT INTO changes (added, first, last, knowledge) SELECT 0, ?, ?, knowledge FROM documents WHERE id = ?";
        db.execute(sql, values![first, last, document])?;
    }
    delete_document(db, document, passages)
}

/// Deletes a document whose first and last passages are given, and leaves its removal unlogged.
pub(crate) fn delete_document(db: &dyn Sql, document: u64, passages: Option<(u64, u64)>) -> Result<()> {
    if let Some((first, last)) = passages {
        // A follower that has yet to see the additions has no use for them.
        db.execute("DELETE FROM changes WHERE added = 1 AND first BETWEEN ? AND ?", values![first, last])?;
    }
    db.execute("DELETE FROM passages WHERE document = ?", values![document])?;
    db.execute("DELETE FROM documents WHERE id = ?", values![document]).map(drop)
}

pub(crate) fn origin_id(db: &dyn Sql, Origin { knowledge, location, name }: &Origin) -> Result<u64> {
    if let Some(id) =
        db.value("SELECT id FROM origins WHERE knowledge = ? AND location = ?", values![knowledge, location])?
    {
        return Ok(id);
    }
    create_knowledge(db, knowledge)?;
    db.number(
        "INSERT INTO origins (knowledge, location, name) VALUES (?, ?, ?) RETURNING id",
        values![knowledge, location, name],
    )
}

pub(crate) fn create_knowledge(db: &dyn Sql, name: &str) -> Result<()> {
    db.execute("INSERT INTO knowledge (name) VALUES (?) ON CONFLICT DO NOTHING", values![name]).map(drop)
}

/// Passage by passage, since the whole as one text would double the memory that a large file takes.
fn document_digest(Document { name, title, uri, attributes, passages }: &Document) -> [u8; 16] {
    let mut hasher = Sha256::new_with_prefix(json!([name, title, uri, attributes]).to_string());
    passages.iter().for_each(|passage| hasher.update(serde_json::to_vec(passage).unwrap_or_default()));
    let hash = hasher.finalize();
    std::array::from_fn(|index| hash[index])
}

fn digest(text: &str) -> [u8; 16] {
    let hash = Sha256::digest(text);
    std::array::from_fn(|index| hash[index])
}
