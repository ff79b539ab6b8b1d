//! Finds documents by title. Nearly every word of a passage begins no title, so that is decided in memory.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::{Arc, Mutex},
};

use super::{
    Database,
    backend::Mode,
    sql::{Result, values},
};
use crate::sync::lock;

#[derive(Debug)]
pub(crate) struct TitleIndex(Arc<Database>, Mutex<Titles>);

/// Hashes of every run of words with which a title begins. A removed title stays, and costs one needless read.
#[derive(Debug, Default)]
pub(crate) struct Titles {
    /// Whether the run is also a whole title.
    beginnings: HashMap<u64, bool>,
    hasher: RandomState,
    /// Within one generation of the back end ids only grow, so later documents are all that can be new.
    last_document: u64,
    generation: u64,
}

impl Titles {
    /// `None` if no title begins with `key`, and otherwise whether one may be just that.
    pub(crate) fn begin_with(&self, knowledge: &str, key: &str) -> Option<bool> {
        self.beginnings.get(&self.hasher.hash_one((knowledge, key))).copied()
    }
}

impl TitleIndex {
    pub(super) fn new(database: Arc<Database>) -> Self {
        Self(database, Mutex::default())
    }

    pub(crate) fn with<T>(&self, look: impl FnOnce(&Titles) -> T) -> Result<T> {
        let (titles, generation) = (&mut *lock(&self.1), self.0.backend.generation());
        if titles.generation != generation {
            (titles.generation, titles.last_document) = (generation, 0);
        }
        self.0.run(Mode::Statement, |db| {
            let sql = "SELECT id, knowledge, title_key FROM documents WHERE id > ? ORDER BY id";
            db.each(sql, values![titles.last_document], &mut |row| {
                let (knowledge, key) = (row.text(1)?, row.text(2)?);
                for (space, _) in key.match_indices(' ') {
                    let beginning = titles.hasher.hash_one((knowledge, &key[..=space]));
                    *titles.beginnings.entry(beginning).or_default() |= space + 1 == key.len();
                }
                row.get(0).map(|id| titles.last_document = id)
            })
        })?;
        Ok(look(titles))
    }

    /// The first few documents that have this title key.
    pub(crate) fn documents(&self, knowledge: &str, key: &str, limit: usize) -> Result<Vec<u64>> {
        let sql = "SELECT id FROM documents WHERE knowledge = ? AND title_key = ? LIMIT ?";
        self.0.rows(sql, values![knowledge, key, limit], |row| row.get(0))
    }
}
