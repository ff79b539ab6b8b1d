//! Finds documents by title. Nearly every word of a passage begins no title, so that is decided in memory.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
};

use rusqlite::params;

use super::{Record, rows};
use crate::{health::lock, index::StoreError};

/// Hashes of every run of words with which a title begins. A removed title stays, and costs one needless read.
#[derive(Debug, Default)]
pub(crate) struct Titles {
    /// Whether the run is also a whole title.
    beginnings: HashMap<u64, bool>,
    hasher: RandomState,
    /// Ids only grow, so later documents are all that can be new.
    last_document: u64,
}

impl Titles {
    /// `None` if no title begins with `key`, and otherwise whether one may be just that.
    pub(crate) fn begin_with(&self, knowledge: &str, key: &str) -> Option<bool> {
        self.beginnings.get(&self.hasher.hash_one((knowledge, key))).copied()
    }
}

impl Record {
    pub(crate) fn with_titles<T>(&self, look: impl FnOnce(&Titles) -> T) -> Result<T, StoreError> {
        let titles = &mut *lock(&self.titles);
        self.read(|db| {
            let mut statement =
                db.prepare_cached("SELECT id, knowledge, title_key FROM documents WHERE id > ? ORDER BY id")?;
            let mut new = statement.query([titles.last_document])?;
            while let Some(row) = new.next()? {
                let (knowledge, key) = (row.get_ref(1)?.as_str()?, row.get_ref(2)?.as_str()?);
                for (space, _) in key.match_indices(' ') {
                    let beginning = titles.hasher.hash_one((knowledge, &key[..=space]));
                    *titles.beginnings.entry(beginning).or_default() |= space + 1 == key.len();
                }
                titles.last_document = row.get(0)?;
            }
            Ok(())
        })?;
        Ok(look(titles))
    }

    /// The first few documents that have this title key.
    pub(crate) fn titled(&self, knowledge: &str, key: &str, limit: usize) -> Result<Vec<u64>, StoreError> {
        let sql = "SELECT id FROM documents WHERE knowledge = ? AND title_key = ? LIMIT ?";
        self.read(|db| rows(db, sql, params![knowledge, key, limit], |row| row.get(0)))
    }
}
