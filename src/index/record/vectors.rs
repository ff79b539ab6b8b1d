//! Passage vectors, kept so that a vector index can be refilled without the model.

use rusqlite::params;

use super::{Record, execute, rows};
use crate::index::StoreError;

impl Record {
    /// The vector in `space` of the passage with each hash, if it has one.
    pub(crate) fn vectors(
        &self,
        space: &str,
        hashes: impl IntoIterator<Item = [u8; 16]>,
    ) -> Result<Vec<Option<Vec<f32>>>, StoreError> {
        self.read(|db| {
            let sql = "SELECT vector FROM vectors WHERE space = ? AND hash = ?";
            hashes.into_iter().map(|hash| Ok(rows(db, sql, params![space, hash], decode)?.pop())).collect()
        })
    }

    /// The same, by passage id.
    pub(crate) fn vectors_of(&self, space: &str, passages: &[u64]) -> Result<Vec<Option<Vec<f32>>>, StoreError> {
        let sql = "SELECT vector FROM vectors WHERE space = ? AND hash = (SELECT hash FROM passages WHERE id = ?)";
        self.read(|db| passages.iter().map(|id| Ok(rows(db, sql, params![space, id], decode)?.pop())).collect())
    }

    pub(crate) fn add_vectors(&self, space: &str, vectors: &[([u8; 16], Vec<f32>)]) -> Result<(), StoreError> {
        self.write(|db| {
            vectors.iter().try_for_each(|(hash, vector)| {
                let bytes: Vec<_> = vector.iter().flat_map(|value| value.to_le_bytes()).collect();
                execute(db, "INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", params![space, hash, bytes]).map(drop)
            })
        })
    }

    /// Drops the vectors of passages that are gone. Other models' stay: another process may be searching with them.
    pub(crate) fn prune_vectors(&self) -> Result<(), StoreError> {
        self.write(|db| execute(db, "DELETE FROM vectors WHERE hash NOT IN (SELECT hash FROM passages)", []).map(drop))
    }
}

fn decode(row: &rusqlite::Row) -> rusqlite::Result<Vec<f32>> {
    Ok(row.get_ref(0)?.as_blob()?.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect())
}
