//! Knowledge bases, and the files of theirs that gave no document.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Database, Span,
    origins::{create_knowledge, remove_origin},
    sql::{Result, Row, Sql, Value, values},
};
use crate::index::Attributes;

const KNOWLEDGE: &str = "SELECT name, created_at, description, metadata FROM knowledge";

#[derive(Debug)]
pub(crate) struct KnowledgeBases(pub(super) Arc<Database>);

#[derive(Debug)]
pub(crate) struct Knowledge {
    pub name: String,
    pub metadata: Attributes,
    pub created_at: u64,
    pub description: String,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unread {
    /// Those that could not be read.
    pub skipped: Listing,
    /// Those that are of no type to read, or are pictures without text.
    pub passed_over: Listing,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub total: usize,
    /// The first few.
    pub files: Vec<Problem>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Problem {
    /// Relative to the synced folder, so that clients do not learn the server's paths.
    pub file: String,
    pub cause: String,
}

impl KnowledgeBases {
    pub(crate) fn create(&self, name: &str) -> Result<()> {
        if self.get(name)?.is_some() { Ok(()) } else { self.0.write(|db| create_knowledge(db, name)) }
    }

    /// False if there is no such knowledge base.
    pub(crate) fn remove(&self, name: &str) -> Result<bool> {
        self.0.write(|db| remove(db, name))
    }

    pub(crate) fn get(&self, name: &str) -> Result<Option<Knowledge>> {
        self.0.row(&format!("{KNOWLEDGE} WHERE name = ?"), values![name], knowledge)
    }

    pub(crate) fn all(&self) -> Result<Vec<Knowledge>> {
        self.0.rows(&format!("{KNOWLEDGE} ORDER BY name"), &[], knowledge)
    }

    /// With `names`, only of those.
    pub(crate) fn page(&self, span: &Span, names: Option<&[String]>) -> Result<Vec<Knowledge>> {
        let sql = format!("{KNOWLEDGE} WHERE (?3 = 1 OR name IN rarray(?4)) AND {}", span.clause("name"));
        let (above, below) = span.bounds();
        self.0.rows(&sql, values![above, below, names.is_none(), Value::list(names.unwrap_or_default())], knowledge)
    }

    /// Each one's name and description.
    pub(crate) fn descriptions(&self) -> Result<Vec<(String, String)>> {
        self.0.rows("SELECT name, description FROM knowledge ORDER BY name", &[], |row| row.tuple())
    }

    pub(crate) fn set_metadata(&self, name: &str, metadata: &Attributes) -> Result<()> {
        self.0
            .execute("UPDATE knowledge SET metadata = ? WHERE name = ?", values![Value::json(metadata), name])
            .map(drop)
    }

    pub(crate) fn set_description(&self, name: &str, description: &str) -> Result<()> {
        self.0.execute("UPDATE knowledge SET description = ? WHERE name = ?", values![description, name]).map(drop)
    }

    /// Writes only if something has changed, since a watcher calls this every few seconds.
    pub(crate) fn set_unread(&self, knowledge: &str, root: &str, unread: &Unread) -> Result<()> {
        let sql = "SELECT files FROM unread WHERE knowledge = ? AND root = ?";
        if self.0.row(sql, values![knowledge, root], |row| row.json::<Unread>(0))?.unwrap_or_default() == *unread {
            return Ok(());
        }
        let sql =
            "INSERT INTO unread VALUES (?, ?, ?) ON CONFLICT (knowledge, root) DO UPDATE SET files = excluded.files";
        self.0.execute(sql, values![knowledge, root, Value::json(unread)]).map(drop)
    }

    /// Over those of a knowledge base's paths that pass `counts`.
    pub(crate) fn unread(&self, knowledge: &str, counts: impl Fn(&str) -> bool) -> Result<Unread> {
        let sql = "SELECT root, files FROM unread WHERE knowledge = ? ORDER BY root";
        let roots: Vec<(String, Unread)> =
            self.0.rows(sql, values![knowledge], |row| Ok((row.get(0)?, row.json(1)?)))?;
        let mut all = Unread::default();
        for (_, own) in roots.into_iter().filter(|(root, _)| counts(root)) {
            for (listing, more) in [(&mut all.skipped, own.skipped), (&mut all.passed_over, own.passed_over)] {
                listing.total += more.total;
                listing.files.extend(more.files);
            }
        }
        Ok(all)
    }

    /// How many of its files and uploads have warnings.
    pub(crate) fn read_in_part(&self, knowledge: &str) -> Result<u64> {
        self.0.number(
            "SELECT count(*) FROM origins WHERE knowledge = ? AND warnings != '[]' AND hash != ''",
            values![knowledge],
        )
    }
}

pub(super) fn remove(db: &dyn Sql, name: &str) -> Result<bool> {
    for origin in db.rows("SELECT id FROM origins WHERE knowledge = ?", values![name], |row| row.get(0))? {
        remove_origin(db, origin)?;
    }
    db.execute("DELETE FROM unread WHERE knowledge = ?", values![name])?;
    Ok(db.execute("DELETE FROM knowledge WHERE name = ?", values![name])? > 0)
}

fn knowledge(row: &Row) -> Result<Knowledge> {
    let (name, created_at, description) = row.tuple()?;
    Ok(Knowledge { name, created_at, description, metadata: row.json(3)? })
}
