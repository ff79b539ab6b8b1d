//! Reads passages.

use std::{collections::HashMap, ops::RangeInclusive, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Database,
    sql::{Result, Row, Sql, Value, values},
};
use crate::index::Passage;

const PASSAGES: &str = "SELECT p.id, p.document, p.hash, d.knowledge, d.name, d.title, d.uri,
    p.section, p.page, p.headings, p.links, p.text FROM passages p JOIN documents d ON d.id = p.document";

#[derive(Debug)]
pub(crate) struct Passages(pub(super) Arc<Database>);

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

impl Passages {
    /// The passage with each id, if it still exists.
    pub(crate) fn get(&self, ids: impl IntoIterator<Item = u64>) -> Result<Vec<Option<StoredPassage>>> {
        let ids = Vec::from_iter(ids);
        let found =
            self.0.rows(&format!("{PASSAGES} WHERE p.id IN rarray(?)"), &[Value::list(ids.clone())], passage)?;
        let mut found: HashMap<_, _> = found.into_iter().map(|stored| (stored.id, stored)).collect();
        Ok(ids.iter().map(|id| found.remove(id)).collect())
    }

    /// The passages of `centre`'s document from `before` ahead of it to `after` behind it, in order.
    pub(crate) fn neighbours(&self, centre: &StoredPassage, before: u64, after: u64) -> Result<Vec<StoredPassage>> {
        let sql = format!("{PASSAGES} WHERE p.document = ? AND p.id BETWEEN ? AND ? ORDER BY p.id");
        self.0.rows(&sql, values![centre.document, centre.id.saturating_sub(before), centre.id + after], passage)
    }

    /// The first `limit` passages of a document whose headings begin with `path`.
    pub(crate) fn under(&self, document: u64, path: &[String], limit: u32) -> Result<Vec<StoredPassage>> {
        // Headings are stored as a JSON array, so the path without its closing bracket is a prefix of theirs.
        let path = serde_json::json!(path).to_string();
        let sql = format!(
            "{PASSAGES} WHERE p.document = ?1 AND substr(p.headings, 1, length(?2)) = ?2 ORDER BY p.id LIMIT ?3"
        );
        self.0.rows(&sql, values![document, &path[..path.len() - 1], limit], passage)
    }

    /// The first `limit` passages of a document.
    pub(crate) fn of(&self, document: u64, limit: u32) -> Result<Vec<StoredPassage>> {
        self.0.rows(
            &format!("{PASSAGES} WHERE p.document = ? ORDER BY p.id LIMIT ?"),
            values![document, limit],
            passage,
        )
    }

    /// The passages of all documents of one origin.
    pub(crate) fn of_origin(&self, knowledge: &str, location: &str) -> Result<Vec<StoredPassage>> {
        let origin = "SELECT id FROM origins WHERE knowledge = ? AND location = ?";
        self.0.rows(
            &format!("{PASSAGES} WHERE d.origin = ({origin}) ORDER BY p.id"),
            values![knowledge, location],
            passage,
        )
    }

    pub(crate) fn count_of_origin(&self, knowledge: &str, location: &str) -> Result<usize> {
        let sql =
            "SELECT count(*) FROM origins o JOIN documents d ON d.origin = o.id JOIN passages p ON p.document = d.id
                   WHERE o.knowledge = ? AND o.location = ?";
        Ok(self.0.number(sql, values![knowledge, location])? as usize)
    }
}

pub(crate) fn between(db: &dyn Sql, ids: RangeInclusive<u64>) -> Result<Vec<StoredPassage>> {
    db.rows(&format!("{PASSAGES} WHERE p.id BETWEEN ? AND ? ORDER BY p.id"), values![*ids.start(), *ids.end()], passage)
}

fn passage(row: &Row) -> Result<StoredPassage> {
    let (id, document, hash, knowledge, name, title, uri, section) = row.tuple()?;
    let passage =
        Passage { section, page: row.get(8)?, headings: row.json(9)?, links: row.json(10)?, text: row.get(11)? };
    Ok(StoredPassage { id, document, hash, knowledge, name, title, uri, passage })
}
