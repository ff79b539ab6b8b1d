//! Reads documents and their attributes. An upload's attributes override a document's own.

use std::sync::Arc;

use serde::Serialize;

use super::{
    Database,
    origins::evict,
    sql::{Result, Row, Value, values},
};
use crate::index::{Attributes, DocumentSet};

const ATTACHED: &str = "LEFT JOIN attachments a ON a.file = o.location AND a.knowledge = d.knowledge";
const WITH_ORIGIN: &str = "FROM documents d JOIN origins o ON o.id = d.origin";
const ATTRIBUTES: &str = "d.attributes, coalesce(a.attributes, '{}')";
const STORED: &str =
    "d.id, d.name, d.title, o.location, (SELECT count(*) FROM passages WHERE document = d.id), a.file, o.warnings";
const LABELLED: &str = "d.id, d.name, d.title, o.name, a.file IS NULL AND o.location LIKE 'file-%'";
const HEAD: &str =
    "SELECT (SELECT coalesce(max(id), 0) FROM documents), (SELECT coalesce(max(position), 0) FROM attachment_changes)";

#[derive(Debug)]
pub(crate) struct Documents(pub(super) Arc<Database>);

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
    /// What was left out of its file.
    pub warnings: Vec<String>,
    /// The id of the upload that it came from.
    #[serde(skip)]
    pub file: Option<String>,
}

/// What filters and readers are decided from.
#[derive(Debug)]
pub(crate) struct Labelled {
    pub id: u64,
    pub name: String,
    pub title: String,
    /// The name of its file, from the knowledge base's folder down.
    pub file: String,
    /// Whether it comes from an upload whose attachment this record does not have.
    pub lacks_attachment: bool,
    pub attributes: Attributes,
}

/// Changes whenever a document is added or relabelled.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct LabelsHead {
    /// The back end's generation. Ids of one generation may mean other documents in the next.
    pub generation: u64,
    last_document: u64,
    attachments: u64,
}

impl Documents {
    pub(crate) fn get(&self, knowledge: &str, name: &str) -> Result<Option<StoredDocument>> {
        let sql =
            format!("SELECT {STORED}, {ATTRIBUTES} {WITH_ORIGIN} {ATTACHED} WHERE d.knowledge = ? AND d.name = ?");
        self.0.row(&sql, values![knowledge, name], stored)
    }

    /// The first `limit` by name, of those in `allowed`, and how many there are.
    pub(crate) fn list(
        &self,
        knowledge: &str,
        allowed: Option<&DocumentSet>,
        limit: usize,
    ) -> Result<(Vec<StoredDocument>, u64)> {
        self.list_matching(knowledge, allowed, "", limit).map(|(documents, total, _)| (documents, total))
    }

    /// Lists only those whose name or title contains `words`, in any case, and counts them after the total.
    pub(crate) fn list_matching(
        &self,
        knowledge: &str,
        allowed: Option<&DocumentSet>,
        words: &str,
        limit: usize,
    ) -> Result<(Vec<StoredDocument>, u64, u64)> {
        let words = words.to_lowercase();
        self.0.read(|db| {
            let label = if words.is_empty() { "''" } else { "name || ' ' || title" };
            let sql = format!("SELECT id, {label} FROM documents WHERE knowledge = ? ORDER BY name");
            let matches = |row: &Row| Ok((row.get(0)?, row.get::<String>(1)?.to_lowercase().contains(&words)));
            let mut all: Vec<(u64, bool)> = db.rows(&sql, values![knowledge], matches)?;
            all.retain(|&(id, _)| allowed.is_none_or(|allowed| allowed.contains(id)));
            let ids = || all.iter().filter(|(_, matches)| *matches).map(|&(id, _)| id);
            let sql = format!(
                "SELECT {STORED}, {ATTRIBUTES} {WITH_ORIGIN} {ATTACHED} WHERE d.id IN rarray(?) ORDER BY d.name"
            );
            Ok((db.rows(&sql, &[Value::list(ids().take(limit))], stored)?, all.len() as u64, ids().count() as u64))
        })
    }

    pub(crate) fn all(&self, knowledge: &str) -> Result<Vec<StoredDocument>> {
        Ok(self.list(knowledge, None, usize::MAX)?.0)
    }

    pub(crate) fn count(&self, knowledge: &str) -> Result<u64> {
        self.0.number("SELECT count(*) FROM documents WHERE knowledge = ?", values![knowledge])
    }

    /// The ids of the documents of one origin.
    pub(crate) fn of_origin(&self, knowledge: &str, location: &str) -> Result<Vec<u64>> {
        let sql = format!("SELECT d.id {WITH_ORIGIN} WHERE o.knowledge = ? AND o.location = ?");
        self.0.rows(&sql, values![knowledge, location], |row| row.get(0))
    }

    /// The attributes of those of these documents that still exist.
    pub(crate) fn attributes(&self, ids: impl IntoIterator<Item = u64>) -> Result<Vec<(u64, Attributes)>> {
        let sql = format!("SELECT d.id, {ATTRIBUTES} {WITH_ORIGIN} {ATTACHED} WHERE d.id IN rarray(?)");
        self.0.rows(&sql, &[Value::list(ids)], |row| Ok((row.get(0)?, attributes(row, 1)?)))
    }

    /// The id and name of the upload that a document came from.
    pub(crate) fn upload(&self, document: u64) -> Result<Option<(String, String)>> {
        let sql = format!("SELECT f.id, f.filename {WITH_ORIGIN} JOIN files f ON f.id = o.location WHERE d.id = ?");
        self.0.row(&sql, values![document], |row| row.tuple())
    }

    /// False if there is no such document.
    pub(crate) fn remove(&self, knowledge: &str, name: &str) -> Result<bool> {
        self.0.write(|db| {
            let sql = "SELECT id, origin FROM documents WHERE knowledge = ? AND name = ?";
            let found = db.rows(sql, values![knowledge, name], |row| row.tuple())?.pop();
            found.map_or(Ok(()), |(id, origin)| evict(db, id, origin)).map(|()| found.is_some())
        })
    }

    pub(crate) fn labelled(&self, knowledge: &str, name: &str) -> Result<Option<Labelled>> {
        let sql =
            format!("SELECT {LABELLED}, {ATTRIBUTES} {WITH_ORIGIN} {ATTACHED} WHERE d.knowledge = ? AND d.name = ?");
        self.0.row(&sql, values![knowledge, name], labelled)
    }

    pub(crate) fn labels_head(&self) -> Result<LabelsHead> {
        let (last_document, attachments) = self.0.row(HEAD, &[], |row| row.tuple())?.unwrap_or_default();
        Ok(LabelsHead { generation: self.0.backend.generation(), last_document, attachments })
    }

    /// Passes on a knowledge base's documents that were added or relabelled since `seen`, and returns the next `seen`.
    pub(crate) fn labelled_since(
        &self,
        knowledge: &str,
        seen: LabelsHead,
        each: &mut dyn FnMut(Labelled),
    ) -> Result<LabelsHead> {
        self.0.read(|db| {
            let (last_document, attachments) = db.rows(HEAD, &[], |row| row.tuple())?.pop().unwrap_or_default();
            let now = LabelsHead { last_document, attachments, ..seen };
            // SQLite keeps to the order of a CROSS JOIN, in which only new rows are read.
            let relabelled = format!(
                "SELECT {LABELLED}, {ATTRIBUTES} FROM attachment_changes c CROSS JOIN origins o CROSS JOIN documents d {ATTACHED}
                 WHERE c.position > ?3 AND c.knowledge || '' = ?1 AND o.knowledge = c.knowledge AND o.location = c.file
                 AND d.origin = o.id AND d.id + 0 <= ?2"
            );
            let added = format!(
                "SELECT {LABELLED}, {ATTRIBUTES} FROM documents d CROSS JOIN origins o {ATTACHED}
                 WHERE d.id > ?2 AND d.knowledge || '' = ?1 AND o.id = d.origin AND ?3 >= 0 ORDER BY d.id"
            );
            for sql in [relabelled, added].iter().filter(|_| now != seen) {
                db.each(sql, values![knowledge, seen.last_document, seen.attachments], &mut |row| labelled(row).map(&mut *each))?;
            }
            Ok(now)
        })
    }
}

fn stored(row: &Row) -> Result<StoredDocument> {
    let (id, name, title, origin, passages, file) = row.tuple()?;
    Ok(StoredDocument {
        id,
        name,
        title,
        origin,
        passages,
        file,
        warnings: row.json(6)?,
        attributes: attributes(row, 7)?,
    })
}

fn labelled(row: &Row) -> Result<Labelled> {
    let (id, name, title, file, lacks_attachment) = row.tuple()?;
    Ok(Labelled { id, name, title, file, lacks_attachment, attributes: attributes(row, 5)? })
}

fn attributes(row: &Row, column: usize) -> Result<Attributes> {
    let mut all: Attributes = row.json(column)?;
    all.extend(row.json::<Attributes>(column + 1)?);
    Ok(all)
}
