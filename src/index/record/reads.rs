//! Queries on the record.

use std::ops::RangeInclusive;

use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Origin, Record, Stamp, rows};
use crate::index::{Attributes, Passage, StoreError};

const PASSAGES: &str = "SELECT p.id, p.document, p.hash, d.knowledge, d.name, d.title, d.uri,
    p.section, p.page, p.headings, p.links, p.text FROM passages p JOIN documents d ON d.id = p.document";
/// The attributes that an upload was attached with are laid over the document's own.
const DOCUMENTS: &str =
    "SELECT d.id, d.name, d.title, o.location, json_patch(d.attributes, ifnull(a.attributes, '{}')),
    (SELECT count(*) FROM passages WHERE document = d.id), a.file FROM documents d JOIN origins o ON o.id = d.origin
    LEFT JOIN attachments a ON a.file = o.location AND a.knowledge = d.knowledge";
const KNOWLEDGE: &str =
    "SELECT name, (SELECT count(*) FROM documents WHERE knowledge = k.name), metadata, created_at, description
    FROM knowledge k";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredPassage {
    pub id: u64,
    pub document: u64,
    /// Of [`StoredPassage::indexed_text`].
    pub hash: [u8; 16],
    pub knowledge: String,
    pub name: String,
    pub title: String,
    pub uri: Option<String>,
    pub passage: Passage,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct StoredDocument {
    #[serde(skip)]
    pub id: u64,
    #[serde(rename = "document")]
    pub name: String,
    pub title: String,
    pub origin: String,
    pub attributes: Attributes,
    pub passages: u64,
    /// The id of the upload that it came from.
    #[serde(skip)]
    pub file: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Knowledge {
    pub name: String,
    pub documents: u64,
    pub metadata: Attributes,
    pub created_at: u64,
    pub description: String,
}

/// A stretch of the change log.
#[derive(Debug, Default)]
pub(crate) struct Change {
    pub added: Vec<StoredPassage>,
    pub removed: Vec<u64>,
    pub position: u64,
}

impl StoredPassage {
    /// The passage as both indexes see it: under its title and headings.
    pub(crate) fn indexed_text(&self) -> String {
        indexed_text(&self.title, &self.passage)
    }
}

pub(super) fn indexed_text(title: &str, passage: &Passage) -> String {
    let headings = passage.headings.iter().map(String::as_str);
    [title].into_iter().chain(headings).chain([passage.text.as_str()]).collect::<Vec<_>>().join("\n")
}

impl Record {
    /// The position of the latest change.
    pub(crate) fn head(&self) -> Result<u64, StoreError> {
        self.read(|db| db.prepare_cached("SELECT coalesce(max(position), 0) FROM changes")?.query_row([], |r| r.get(0)))
    }

    /// The changes after `position`, as far as about `passages` passages; `None` at the head of the log.
    pub(crate) fn changes_after(&self, position: u64, passages: usize) -> Result<Option<Change>, StoreError> {
        self.read(|db| {
            let sql = "SELECT position, added, first, last FROM changes WHERE position > ? ORDER BY position LIMIT ?";
            let mut change = Change::default();
            for (position, added, first, last) in rows(db, sql, params![position, passages], |row| row.try_into())? {
                if added {
                    change.added.extend(between(db, first..=last)?);
                } else {
                    change.removed.extend(first..=last);
                }
                change.position = position;
                if change.added.len() + change.removed.len() >= passages {
                    break;
                }
            }
            Ok((change.position > 0).then_some(change))
        })
    }

    /// How many passages were added after `position`.
    pub(crate) fn added_after(&self, position: u64) -> Result<u64, StoreError> {
        let sql = "SELECT coalesce(sum(last - first + 1), 0) FROM changes WHERE added AND position > ?";
        self.read(|db| db.query_row(sql, [position], |row| row.get(0)))
    }

    /// The passage with each id, if it still exists.
    pub(crate) fn passages(
        &self,
        ids: impl IntoIterator<Item = u64>,
    ) -> Result<Vec<Option<StoredPassage>>, StoreError> {
        let sql = format!("{PASSAGES} WHERE p.id = ?");
        self.read(|db| {
            let mut statement = db.prepare_cached(&sql)?;
            ids.into_iter().map(|id| statement.query_row([id], passage).optional()).collect()
        })
    }

    /// The passages of `centre`'s document from `before` ahead of it to `after` behind it, in order.
    pub(crate) fn neighbours(
        &self,
        centre: &StoredPassage,
        before: u64,
        after: u64,
    ) -> Result<Vec<StoredPassage>, StoreError> {
        let sql = format!("{PASSAGES} WHERE p.document = ? AND p.id BETWEEN ? AND ? ORDER BY p.id");
        self.read(|db| rows(db, &sql, [centre.document, centre.id.saturating_sub(before), centre.id + after], passage))
    }

    /// The first `limit` passages of a document whose headings begin with `path`.
    pub(crate) fn passages_under(
        &self,
        document: u64,
        path: &[String],
        limit: u32,
    ) -> Result<Vec<StoredPassage>, StoreError> {
        // Headings are stored as a JSON array, so the path without its closing bracket is a prefix of theirs.
        let path = serde_json::json!(path).to_string();
        let sql = format!("{PASSAGES} WHERE p.document = ? AND instr(p.headings, ?) = 1 ORDER BY p.id LIMIT ?");
        self.read(|db| rows(db, &sql, params![document, &path[..path.len() - 1], limit], passage))
    }

    /// The first `limit` passages of a document.
    pub(crate) fn passages_of(&self, document: u64, limit: u32) -> Result<Vec<StoredPassage>, StoreError> {
        let sql = format!("{PASSAGES} WHERE p.document = ? ORDER BY p.id LIMIT ?");
        self.read(|db| rows(db, &sql, params![document, limit], passage))
    }

    /// The passages of all documents of one origin.
    pub(crate) fn passages_from(&self, knowledge: &str, location: &str) -> Result<Vec<StoredPassage>, StoreError> {
        let origin = "SELECT id FROM origins WHERE knowledge = ? AND location = ?";
        let sql = format!("{PASSAGES} WHERE d.origin = ({origin}) ORDER BY p.id");
        self.read(|db| rows(db, &sql, [knowledge, location], passage))
    }

    pub(crate) fn document(&self, knowledge: &str, name: &str) -> Result<Option<StoredDocument>, StoreError> {
        let sql = format!("{DOCUMENTS} WHERE d.knowledge = ? AND d.name = ?");
        Ok(self.read(|db| rows(db, &sql, [knowledge, name], document))?.pop())
    }

    pub(crate) fn attributes_of(&self, document: u64) -> Result<Attributes, StoreError> {
        let sql = "SELECT json_patch(d.attributes, ifnull(a.attributes, '{}')) FROM documents d
                   JOIN origins o ON o.id = d.origin
                   LEFT JOIN attachments a ON a.file = o.location AND a.knowledge = d.knowledge WHERE d.id = ?";
        Ok(self.read(|db| rows(db, sql, [document], |row| json(row, 0)))?.pop().unwrap_or_default())
    }

    /// The names and titles of the first `limit` documents by name, of those in `allowed`, and how many there are.
    pub(crate) fn catalogue(
        &self,
        knowledge: &str,
        allowed: Option<&[u64]>,
        limit: usize,
    ) -> Result<(Vec<(String, String)>, u64), StoreError> {
        let from = "FROM documents WHERE knowledge = ?1 AND (?2 IS NULL OR id IN (SELECT value FROM json_each(?2)))";
        let allowed = allowed.map(|ids| serde_json::json!(ids).to_string());
        self.read(|db| {
            let sql = format!("SELECT name, title {from} ORDER BY name LIMIT ?3");
            let first = rows(db, &sql, params![knowledge, allowed, limit], |row| row.try_into())?;
            Ok((
                first,
                db.query_row(&format!("SELECT count(*) {from}"), params![knowledge, allowed], |row| row.get(0))?,
            ))
        })
    }

    /// The first `limit` documents, by name.
    pub(crate) fn documents(&self, knowledge: &str, limit: u32) -> Result<Vec<StoredDocument>, StoreError> {
        let sql = format!("{DOCUMENTS} WHERE d.knowledge = ? ORDER BY d.name LIMIT ?");
        self.read(|db| rows(db, &sql, params![knowledge, limit], document))
    }

    /// The ids of the documents that pass `accepts`.
    pub(crate) fn documents_where(
        &self,
        knowledge: &str,
        accepts: impl Fn(StoredDocument) -> bool,
    ) -> Result<Vec<u64>, StoreError> {
        let accepted = |row: &Row| if accepts(document(row)?) { row.get(0) } else { Ok(None) };
        let ids = self.read(|db| rows(db, &format!("{DOCUMENTS} WHERE d.knowledge = ?"), [knowledge], accepted))?;
        Ok(ids.into_iter().flatten().collect())
    }

    /// The id and name of the upload that a document came from.
    pub(crate) fn file_of(&self, document: u64) -> Result<Option<(String, String)>, StoreError> {
        let sql = "SELECT f.id, f.filename FROM documents d JOIN origins o ON o.id = d.origin JOIN files f ON f.id = o.location
                   WHERE d.id = ?";
        Ok(self.read(|db| rows(db, sql, [document], |row| row.try_into()))?.pop())
    }

    pub(crate) fn knowledge_bases(&self) -> Result<Vec<Knowledge>, StoreError> {
        self.read(|db| rows(db, &format!("{KNOWLEDGE} ORDER BY name"), [], knowledge))
    }

    pub(crate) fn knowledge_base(&self, name: &str) -> Result<Option<Knowledge>, StoreError> {
        Ok(self.read(|db| rows(db, &format!("{KNOWLEDGE} WHERE name = ?"), [name], knowledge))?.pop())
    }

    /// The origins whose location starts with `prefix`.
    pub(crate) fn origins(&self, knowledge: &str, prefix: &str) -> Result<Vec<(Origin, Stamp)>, StoreError> {
        let sql = "SELECT location, name, hash, metadata, anchor FROM origins
                   WHERE knowledge = ?1 AND location >= ?2 AND location < ?2 || char(1114111)";
        self.read(|db| {
            rows(db, sql, [knowledge, prefix], |row| {
                let (location, name, hash, metadata, anchor) = row.try_into()?;
                Ok((Origin { knowledge: knowledge.into(), location, name }, Stamp { hash, metadata, anchor }))
            })
        })
    }
}

pub(super) fn between(db: &Connection, ids: RangeInclusive<u64>) -> rusqlite::Result<Vec<StoredPassage>> {
    rows(db, &format!("{PASSAGES} WHERE p.id BETWEEN ? AND ? ORDER BY p.id"), [ids.start(), ids.end()], passage)
}

fn passage(row: &Row) -> rusqlite::Result<StoredPassage> {
    Ok(StoredPassage {
        id: row.get(0)?,
        document: row.get(1)?,
        hash: row.get(2)?,
        knowledge: row.get(3)?,
        name: row.get(4)?,
        title: row.get(5)?,
        uri: row.get(6)?,
        passage: Passage {
            section: row.get(7)?,
            page: row.get(8)?,
            headings: json(row, 9)?,
            links: json(row, 10)?,
            text: row.get(11)?,
        },
    })
}

fn document(row: &Row) -> rusqlite::Result<StoredDocument> {
    Ok(StoredDocument {
        id: row.get(0)?,
        name: row.get(1)?,
        title: row.get(2)?,
        origin: row.get(3)?,
        attributes: json(row, 4)?,
        passages: row.get(5)?,
        file: row.get(6)?,
    })
}

fn knowledge(row: &Row) -> rusqlite::Result<Knowledge> {
    let (name, documents, metadata) = (row.get(0)?, row.get(1)?, json(row, 2)?);
    Ok(Knowledge { name, documents, metadata, created_at: row.get(3)?, description: row.get(4)? })
}

pub(super) fn json<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(column, rusqlite::types::Type::Text, error.into()))
}
