//! Copies the record to a replica, page by page. Ids and log positions are kept, so all share one vector index.

use serde::{Deserialize, Serialize};

use crate::{
    index::{
        EMBEDDING_SETTING, Origin, Record, StoredPassage,
        record::{
            LINK_SECRET, REPLICA_SETTING,
            origins::{create_knowledge, delete_document, origin_id, passage_row, remove_origin_if_empty},
            passages::between,
            sql::{Result, Sql, Value, values},
        },
    },
    text::title_key,
};

/// A page ends at the first whole document past this many passages.
const PASSAGES_PER_PAGE: usize = 512;
const ENTRIES_PER_PAGE: usize = 4096;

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
    /// The secret that signs links, so that a link from one instance opens on the others.
    pub link_secret: Option<String>,
    /// Every knowledge base, with its description.
    knowledge: Vec<(String, String)>,
    /// The id and start of the cursor's epoch and of each later one, by which a replica names the history it has.
    #[serde(default)]
    epochs: Vec<(u64, u64)>,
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
    /// The name of its file, to which the rules on folders apply.
    file: Option<String>,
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

impl Page {
    /// A page with nothing on it, which says only where the logs end and whether they pass `cursor`.
    pub(crate) fn blank(record: &Record, cursor: Cursor) -> Result<Self> {
        record.database.read(|db| blank(db, record.id(), cursor))
    }

    /// What follows `cursor`, from one snapshot.
    pub(crate) fn after(record: &Record, cursor: Cursor) -> Result<Self> {
        record.database.read(|db| {
            let blank = blank(db, record.id(), cursor)?;
            if blank.after.is_none() {
                return Ok(blank);
            }
            let sql = "SELECT c.position, c.knowledge, c.file, f.filename, a.attributes FROM attachment_changes c
                       LEFT JOIN attachments a USING (knowledge, file) LEFT JOIN files f ON f.id = a.file
                       WHERE c.position > ? ORDER BY c.position LIMIT ?";
            let attachments = db.rows(sql, values![cursor.attachments, ENTRIES_PER_PAGE], |row| {
                let (position, knowledge, file, name, attributes): (_, _, _, Option<_>, _) = row.tuple()?;
                Ok(AttachmentChange { position, knowledge, file, labels: name.zip(attributes) })
            })?;
            Ok(Self { entries: entries_after(db, cursor.changes)?, attachments, ..blank })
        })
    }

    /// Applies it in one transaction, unless it does not start where the replica's record has got to.
    pub(super) fn apply(&self, record: &Record) -> Result<()> {
        let Some(after) = self.after else { return Ok(()) };
        if after == self.head && record.knowledge.descriptions()? == self.knowledge {
            return Ok(());
        }
        record.database.write(|db| {
            if cursor(db)? != Some(after) {
                return Ok(());
            }
            let changes = self.entries.last().map_or(after.changes, |last| last.position);
            let attachments = self.attachments.last().map_or(after.attachments, |last| last.position);
            set_cursor(db, Cursor { changes, attachments, epoch: self.head.epoch })?;
            for &(id, changes) in &self.epochs {
                db.execute(
                    "INSERT INTO epochs (id, changes, attachments) VALUES (?, ?, 0) ON CONFLICT DO NOTHING",
                    values![id, changes],
                )?;
            }
            for (name, description) in &self.knowledge {
                create_knowledge(db, name)?;
                db.execute("UPDATE knowledge SET description = ? WHERE name = ?", values![description, name])?;
            }
            self.entries.iter().try_for_each(|entry| apply_entry(db, entry))?;
            self.attachments.iter().try_for_each(|change| apply_attachment(db, change))?;
            // The removals of a deleted knowledge base's documents may still be on their way.
            let sql =
                "DELETE FROM knowledge WHERE name = ?1 AND NOT EXISTS (SELECT 1 FROM origins WHERE knowledge = ?1)";
            for (name, _) in descriptions(db)?.iter().filter(|base| !self.knowledge.contains(base)) {
                db.execute(sql, values![name])?;
            }
            Ok(())
        })
    }
}

impl Cursor {
    /// `None` if the record is not a replica's.
    pub(super) fn of(record: &Record) -> Result<Option<Self>> {
        record.database.read(cursor)
    }
}

/// Empties a record and makes it a replica of the one with this id. Open it again afterwards.
pub(super) fn become_replica(record: &Record, id: &str) -> Result<()> {
    let tables = "attachments attachment_changes files passages documents origins unread knowledge vectors changes epochs settings";
    record.database.write(|db| {
        tables.split(' ').try_for_each(|table| db.execute(&format!("DELETE FROM {table}"), &[]).map(drop))?;
        db.execute("INSERT INTO settings VALUES ('id', ?)", values![id])?;
        set_cursor(db, Cursor::default())
    })
}

fn blank(db: &dyn Sql, record: &str, cursor: Cursor) -> Result<Page> {
    let head = Cursor {
        changes: db.number("SELECT max(position) FROM changes", &[])?,
        attachments: db.number("SELECT max(position) FROM attachment_changes", &[])?,
        epoch: db.number("SELECT id FROM epochs ORDER BY serial DESC LIMIT 1", &[])?,
    };
    let sql = "SELECT changes, attachments FROM epochs WHERE serial > (SELECT serial FROM epochs WHERE id = ?)
               ORDER BY serial LIMIT 1";
    let epoch_end = match cursor.epoch {
        epoch if epoch == head.epoch => Some((head.changes, head.attachments)),
        0 => Some((0, 0)),
        epoch => db.rows(sql, values![epoch], |row| row.tuple())?.pop(),
    };
    let is_passed = epoch_end.is_some_and(|end| cursor.changes <= end.0 && cursor.attachments <= end.1);
    let setting = |key: &str| db.value("SELECT value FROM settings WHERE key = ?", values![key]);
    let sql = "SELECT id, changes FROM epochs WHERE serial >= coalesce((SELECT serial FROM epochs WHERE id = ?), 0)
               ORDER BY serial";
    Ok(Page {
        record: record.into(),
        head,
        after: is_passed.then_some(cursor),
        embedding: setting(EMBEDDING_SETTING)?,
        link_secret: setting(LINK_SECRET)?,
        knowledge: descriptions(db)?,
        epochs: db.rows(sql, values![cursor.epoch], |row| row.tuple())?,
        entries: Vec::new(),
        attachments: Vec::new(),
    })
}

fn cursor(db: &dyn Sql) -> Result<Option<Cursor>> {
    Ok(db.rows("SELECT value FROM settings WHERE key = ?", values![REPLICA_SETTING], |row| row.json(0))?.pop())
}

fn set_cursor(db: &dyn Sql, cursor: Cursor) -> Result<()> {
    db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", values![REPLICA_SETTING, Value::json(&cursor)])
        .map(drop)
}

fn descriptions(db: &dyn Sql) -> Result<Vec<(String, String)>> {
    db.rows("SELECT name, description FROM knowledge ORDER BY name", &[], |row| row.tuple())
}

fn entries_after(db: &dyn Sql, mut position: u64) -> Result<Vec<Entry>> {
    let sql = "SELECT c.position, c.first, c.last, o.location, d.attributes, p.document, o.name FROM changes c
               LEFT JOIN passages p ON c.added = 1 AND p.id = c.first LEFT JOIN documents d ON d.id = p.document
               LEFT JOIN origins o ON o.id = d.origin WHERE c.position > ? ORDER BY c.position LIMIT 1";
    let (mut entries, mut passages, mut previous) = (Vec::new(), 0, None);
    while let Some(row) = db.rows(sql, values![position], |row| row.tuple())?.pop() {
        let (reached, first, last, location, attributes, document, file): (_, _, _, Option<_>, _, Option<u64>, _) = row;
        // An addition that follows a removal may be the same document's new version.
        let is_boundary = document.is_none() || previous.is_some_and(|previous| Some(previous) != document);
        if is_boundary && (passages >= PASSAGES_PER_PAGE || entries.len() >= ENTRIES_PER_PAGE) {
            break;
        }
        let addition = match location.zip(attributes) {
            Some((location, attributes)) => {
                Some(Addition { location, file, attributes, passages: between(db, first..=last)? })
            }
            None => None,
        };
        passages += addition.as_ref().map_or(0, |addition| addition.passages.len());
        (position, previous) = (reached, document);
        entries.push(Entry { position, first, last, addition });
    }
    Ok(entries)
}

fn apply_entry(db: &dyn Sql, Entry { position, first, last, addition }: &Entry) -> Result<()> {
    let mut changed = String::new();
    if let Some(Addition { location, file, attributes, passages }) = addition {
        if let Some(StoredPassage { document, knowledge, name, title, uri, .. }) = passages.first() {
            changed.clone_from(knowledge);
            let file = file.as_ref().unwrap_or(name).clone();
            let origin =
                origin_id(db, &Origin { knowledge: knowledge.clone(), location: location.clone(), name: file })?;
            let sql = "INSERT INTO documents (id, origin, knowledge, name, own_name, hash, revision, title, title_key,
                       uri, attributes) VALUES (?1, ?2, ?3, ?4, ?4, x'', '', ?5, ?6, ?7, ?8) ON CONFLICT (id) DO NOTHING";
            db.execute(
                sql,
                values![*document, origin, knowledge, name, title, title_key(title), uri.as_ref(), attributes],
            )?;
        }
        for StoredPassage { id, document, hash, passage, .. } in passages {
            let row = [vec![(*id).into()], passage_row(*document, *hash, passage)].concat();
            db.execute("INSERT INTO passages VALUES (?, ?, ?, ?, ?, ?, ?, ?)", &row)?;
        }
    } else {
        let sql =
            "SELECT d.id, d.origin, d.knowledge FROM passages p JOIN documents d ON d.id = p.document WHERE p.id = ?";
        if let Some((document, origin, knowledge)) = db.rows(sql, values![*first], |row| row.tuple())?.pop() {
            changed = knowledge;
            delete_document(db, document, Some((*first, *last)))?;
            remove_origin_if_empty(db, origin)?;
        }
    }
    db.execute(
        "INSERT INTO changes VALUES (?, ?, ?, ?, ?)",
        values![*position, addition.is_some(), *first, *last, changed],
    )
    .map(drop)
}

/// Searches need a file's name and attributes. Its content stays with the writer.
fn apply_attachment(db: &dyn Sql, change: &AttachmentChange) -> Result<()> {
    let AttachmentChange { knowledge, file, labels, .. } = change;
    db.execute("DELETE FROM attachments WHERE knowledge = ? AND file = ?", values![knowledge, file])?;
    db.execute(
        "DELETE FROM files WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM attachments WHERE file = ?1)",
        values![file],
    )?;
    if let Some((name, attributes)) = labels {
        db.execute("INSERT OR IGNORE INTO files (id, filename, purpose) VALUES (?, ?, '')", values![file, name])?;
        let sql = "INSERT INTO attachments (knowledge, file, attributes, status) VALUES (?, ?, ?, 'completed')";
        db.execute(sql, values![knowledge, file, attributes])?;
    }
    Ok(())
}
