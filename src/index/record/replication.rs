//! Copies the record to a replica, page by page. Ids and log positions are kept, so all share one vector index.

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::{
    Origin, Record, StoredPassage, execute,
    reads::{between, json},
    rows,
    writes::{create_knowledge, delete_document, insert_passage, origin_id},
};
use crate::{
    index::{EMBEDDING_SETTING, StoreError},
    text::title_key,
};

/// A page ends at the first whole document past this many passages.
const PASSAGES_PER_PAGE: usize = 512;
const ENTRIES_PER_PAGE: usize = 4096;
const REPLICA_SETTING: &str = "replica";

/// How far a replica has read the two logs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub changes: u64,
    pub attachments: u64,
    /// The writer's epoch when it was read; 0 before the first page.
    pub epoch: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Page {
    /// The id of the writer's record.
    pub record: String,
    /// The end of the writer's logs.
    pub head: Cursor,
    /// Where this page starts. `None` if the writer's logs never passed there, as after a restore from a backup.
    pub after: Option<Cursor>,
    /// The writer's embedding model, which a replica whose settings name none must use too.
    pub embedding: Option<String>,
    /// Every knowledge base, with its description.
    knowledge: Vec<(String, String)>,
    entries: Vec<Entry>,
    attachments: Vec<AttachmentChange>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Entry {
    position: u64,
    first: u64,
    last: u64,
    /// `None` for a removal.
    addition: Option<Addition>,
}

#[derive(Debug, Serialize, Deserialize)]
struct Addition {
    location: String,
    attributes: String,
    passages: Vec<StoredPassage>,
}

#[derive(Debug, Serialize, Deserialize)]
struct AttachmentChange {
    position: u64,
    knowledge: String,
    file: String,
    /// The file's name and attributes, or `None` if it is no longer attached.
    labels: Option<(String, String)>,
}

impl Record {
    pub(crate) fn begin_epoch(&self) -> Result<(), StoreError> {
        self.write(|db| {
            let values = [fastrand::u64(1..1 << 53), head(db, "changes")?, head(db, "attachment_changes")?];
            execute(db, "INSERT INTO epochs (id, changes, attachments) VALUES (?, ?, ?)", values).map(drop)
        })
    }

    /// A page with nothing on it, which says only where the logs end and whether they pass `cursor`.
    pub(crate) fn blank_page(&self, cursor: Cursor) -> Result<Page, StoreError> {
        self.read(|db| self.blank(db, cursor))
    }

    /// What follows `cursor`, from one snapshot.
    pub(crate) fn page(&self, cursor: Cursor) -> Result<Page, StoreError> {
        self.read(|db| {
            let blank = self.blank(db, cursor)?;
            if blank.after.is_none() {
                return Ok(blank);
            }
            let sql = "SELECT c.position, c.knowledge, c.file, f.filename, a.attributes FROM attachment_changes c
                       LEFT JOIN attachments a USING (knowledge, file) LEFT JOIN files f ON f.id = a.file
                       WHERE c.position > ? ORDER BY c.position LIMIT ?";
            let attachments = rows(db, sql, params![cursor.attachments, ENTRIES_PER_PAGE], |row| {
                let (position, knowledge, file, name, attributes): (_, _, _, Option<_>, _) = row.try_into()?;
                Ok(AttachmentChange { position, knowledge, file, labels: name.zip(attributes) })
            })?;
            Ok(Page { entries: entries_after(db, cursor.changes)?, attachments, ..blank })
        })
    }

    fn blank(&self, db: &Connection, cursor: Cursor) -> rusqlite::Result<Page> {
        let epoch = rows(db, "SELECT id FROM epochs ORDER BY serial DESC LIMIT 1", [], |row| row.get(0))?.pop();
        let head = Cursor {
            changes: head(db, "changes")?,
            attachments: head(db, "attachment_changes")?,
            epoch: epoch.unwrap_or(0),
        };
        let sql = "SELECT changes, attachments FROM epochs WHERE serial > (SELECT serial FROM epochs WHERE id = ?)
                   ORDER BY serial LIMIT 1";
        let epoch_end = match cursor.epoch {
            epoch if epoch == head.epoch => Some((head.changes, head.attachments)),
            0 => Some((0, 0)),
            epoch => rows(db, sql, [epoch.cast_signed()], |row| row.try_into())?.pop(),
        };
        let is_passed = epoch_end.is_some_and(|end| cursor.changes <= end.0 && cursor.attachments <= end.1);
        let (record, knowledge, after) = (self.id.clone(), descriptions(db)?, is_passed.then_some(cursor));
        let embedding =
            rows(db, "SELECT value FROM settings WHERE key = ?", [EMBEDDING_SETTING], |row| row.get(0))?.pop();
        Ok(Page { record, head, after, embedding, knowledge, entries: Vec::new(), attachments: Vec::new() })
    }

    /// `None` if this record is not a replica's.
    pub(crate) fn cursor(&self) -> Result<Option<Cursor>, StoreError> {
        self.read(cursor)
    }

    /// Whether anything that a person put here would be lost with this record.
    pub(crate) fn has_content(&self) -> Result<bool, StoreError> {
        self.read(|db| db.prepare("SELECT 1 FROM documents UNION ALL SELECT 1 FROM files")?.exists([]))
    }

    /// Empties the record and makes it a replica of the one with this id. Open it again afterwards.
    pub(crate) fn become_replica(self, id: &str) -> Result<(), StoreError> {
        let tables =
            "attachments attachment_changes files passages documents origins knowledge vectors changes settings";
        self.write(|db| {
            tables.split(' ').try_for_each(|table| db.execute_batch(&format!("DELETE FROM {table}")))?;
            execute(db, "INSERT INTO settings VALUES ('id', ?)", [id])?;
            set_cursor(db, Cursor::default())
        })
    }

    /// Applies a page in one transaction, unless it does not start where this record has got to.
    pub(crate) fn apply_page(&self, page: &Page) -> Result<(), StoreError> {
        let Some(after) = page.after else { return Ok(()) };
        if after == page.head && self.read(descriptions)? == page.knowledge {
            return Ok(());
        }
        self.write(|db| {
            if cursor(db)? != Some(after) {
                return Ok(());
            }
            let changes = page.entries.last().map_or(after.changes, |last| last.position);
            let attachments = page.attachments.last().map_or(after.attachments, |last| last.position);
            set_cursor(db, Cursor { changes, attachments, epoch: page.head.epoch })?;
            for (name, description) in &page.knowledge {
                create_knowledge(db, name)?;
                execute(db, "UPDATE knowledge SET description = ? WHERE name = ?", [description, name])?;
            }
            page.entries.iter().try_for_each(|entry| apply_entry(db, entry))?;
            page.attachments.iter().try_for_each(|change| apply_attachment(db, change))?;
            // The removals of a deleted knowledge base's documents may still be on their way.
            let sql =
                "DELETE FROM knowledge WHERE name = ?1 AND NOT EXISTS (SELECT 1 FROM origins WHERE knowledge = ?1)";
            for (name, _) in descriptions(db)?.iter().filter(|base| !page.knowledge.contains(base)) {
                execute(db, sql, [name])?;
            }
            Ok(())
        })
    }

    /// Each knowledge base's name and description.
    pub(crate) fn descriptions(&self) -> Result<Vec<(String, String)>, StoreError> {
        self.read(descriptions)
    }
}

fn cursor(db: &Connection) -> rusqlite::Result<Option<Cursor>> {
    Ok(rows(db, "SELECT value FROM settings WHERE key = ?", [REPLICA_SETTING], |row| json(row, 0))?.pop())
}

fn set_cursor(db: &Connection, cursor: Cursor) -> rusqlite::Result<()> {
    let text = serde_json::json!(cursor).to_string();
    execute(db, "INSERT OR REPLACE INTO settings VALUES (?, ?)", [REPLICA_SETTING, &text]).map(drop)
}

fn head(db: &Connection, log: &str) -> rusqlite::Result<u64> {
    db.prepare_cached(&format!("SELECT coalesce(max(position), 0) FROM {log}"))?.query_row([], |row| row.get(0))
}

fn descriptions(db: &Connection) -> rusqlite::Result<Vec<(String, String)>> {
    rows(db, "SELECT name, description FROM knowledge ORDER BY name", [], |row| row.try_into())
}

fn entries_after(db: &Connection, position: u64) -> rusqlite::Result<Vec<Entry>> {
    let sql = "SELECT c.position, c.first, c.last, o.location, d.attributes, p.document FROM changes c
               LEFT JOIN passages p ON c.added AND p.id = c.first LEFT JOIN documents d ON d.id = p.document
               LEFT JOIN origins o ON o.id = d.origin WHERE c.position > ? ORDER BY c.position";
    let mut statement = db.prepare_cached(sql)?;
    let mut log = statement.query([position])?;
    let (mut entries, mut passages, mut previous) = (Vec::new(), 0, None);
    while let Some(row) = log.next()? {
        let (position, first, last, location, attributes, document): (_, _, _, Option<_>, _, Option<u64>) =
            row.try_into()?;
        // An addition that follows a removal may be the same document's new version.
        let is_boundary = document.is_none() || previous.is_some_and(|previous| Some(previous) != document);
        if is_boundary && (passages >= PASSAGES_PER_PAGE || entries.len() >= ENTRIES_PER_PAGE) {
            break;
        }
        let addition = match location.zip(attributes) {
            Some((location, attributes)) => {
                Some(Addition { location, attributes, passages: between(db, first..=last)? })
            }
            None => None,
        };
        passages += addition.as_ref().map_or(0, |addition| addition.passages.len());
        entries.push(Entry { position, first, last, addition });
        previous = document;
    }
    Ok(entries)
}

fn apply_entry(db: &Connection, Entry { position, first, last, addition }: &Entry) -> rusqlite::Result<()> {
    if let Some(Addition { location, attributes, passages }) = addition {
        if let Some(StoredPassage { document, knowledge, name, title, uri, .. }) = passages.first() {
            let origin = Origin { knowledge: knowledge.clone(), location: location.clone(), name: name.clone() };
            let sql = "INSERT INTO documents (id, origin, knowledge, name, own_name, hash, revision, title, title_key,
                       uri, attributes) VALUES (?1, ?2, ?3, ?4, ?4, x'', '', ?5, ?6, ?7, ?8) ON CONFLICT (id) DO NOTHING";
            let origin = origin_id(db, &origin)?;
            execute(db, sql, params![document, origin, knowledge, name, title, title_key(title), uri, attributes])?;
        }
        for StoredPassage { id, document, hash, passage, .. } in passages {
            insert_passage(db, Some(*id), *document, hash, passage)?;
        }
    } else {
        let sql = "SELECT d.id, d.origin FROM passages p JOIN documents d ON d.id = p.document WHERE p.id = ?";
        if let Some((document, origin)) = rows(db, sql, [first], |row| <(u64, u64)>::try_from(row))?.pop() {
            delete_document(db, document, Some((*first, *last)))?;
            let sql = "DELETE FROM origins WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM documents WHERE origin = ?1)";
            execute(db, sql, [origin])?;
        }
    }
    execute(db, "INSERT INTO changes VALUES (?, ?, ?, ?)", params![position, addition.is_some(), first, last]).map(drop)
}

/// Searches need a file's name and attributes. Its content stays with the writer.
fn apply_attachment(db: &Connection, change: &AttachmentChange) -> rusqlite::Result<()> {
    let AttachmentChange { knowledge, file, labels, .. } = change;
    execute(db, "DELETE FROM attachments WHERE knowledge = ? AND file = ?", [knowledge, file])?;
    execute(db, "DELETE FROM files WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM attachments WHERE file = ?1)", [file])?;
    if let Some((name, attributes)) = labels {
        execute(
            db,
            "INSERT OR IGNORE INTO files (id, filename, purpose, content) VALUES (?, ?, '', x'')",
            [file, name],
        )?;
        let sql = "INSERT INTO attachments (knowledge, file, attributes, status) VALUES (?, ?, ?, 'completed')";
        execute(db, sql, [knowledge, file, attributes])?;
    }
    Ok(())
}
