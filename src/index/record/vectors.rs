//! Passage vectors, kept so that a vector index can be refilled without the model.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use super::{
    Database,
    backend::Mode,
    sql::{Result, Value, values},
};

/// The most vectors that one pruning deletes. The next takes the rest.
const MAX_PRUNED: usize = 500_000;
const PRUNED_PER_COMMIT: usize = 1024;

#[derive(Debug)]
pub(crate) struct Vectors(pub(super) Arc<Database>);

impl Vectors {
    /// The vector in `space` of the passage with each hash, if it has one.
    pub(crate) fn get(&self, space: &str, hashes: impl IntoIterator<Item = [u8; 16]>) -> Result<Vec<Option<Vec<f32>>>> {
        let (hashes, sql) =
            (Vec::from_iter(hashes), "SELECT hash, vector FROM vectors WHERE space = ? AND hash IN rarray(?)");
        let found = self.0.rows(sql, values![space, Value::list(hashes.clone())], |row| row.tuple())?;
        let found: HashMap<[u8; 16], Vec<f32>> = found.into_iter().collect();
        Ok(hashes.iter().map(|hash| found.get(hash).cloned()).collect())
    }

    /// The vector of each passage, by its id.
    pub(crate) fn of(&self, space: &str, passages: &[u64]) -> Result<Vec<Option<Vec<f32>>>> {
        let sql = "SELECT id, (SELECT vector FROM vectors v WHERE space = ? AND v.hash = p.hash) FROM passages p WHERE id IN rarray(?)";
        let found = self.0.rows(sql, values![space, Value::list(passages.iter().copied())], |row| row.tuple())?;
        let found: HashMap<u64, Option<Vec<f32>>> = found.into_iter().collect();
        Ok(passages.iter().map(|id| found.get(id).cloned().flatten()).collect())
    }

    pub(crate) fn add(&self, space: &str, vectors: &[([u8; 16], Vec<f32>)]) -> Result<()> {
        // Rows are written in sorted order, or two instances with the same texts could deadlock.
        let mut sorted = Vec::from_iter(vectors);
        sorted.sort_by_key(|(hash, _)| *hash);
        let bytes = |vector: &[f32]| vector.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
        let rows: Vec<_> =
            sorted.iter().map(|(hash, vector)| vec![space.into(), (*hash).into(), bytes(vector).into()]).collect();
        self.0.run(Mode::SideWrite, |db| {
            db.execute_many("INSERT INTO vectors VALUES (?, ?, ?) ON CONFLICT DO NOTHING", &rows)
        })
    }

    /// Drops the vectors of passages that are gone. Other models' stay: another process may be searching with them.
    pub(crate) fn prune(&self) -> Result<()> {
        // They are found without the write lock, so passages that have been added since must keep theirs.
        let (last, unused): (u64, Vec<(String, [u8; 16])>) = self.0.read(|db| {
            let unused = "SELECT hash FROM vectors EXCEPT SELECT hash FROM passages";
            let sql = format!("SELECT space, hash FROM vectors WHERE hash IN ({unused}) LIMIT ?");
            Ok((
                db.number("SELECT max(id) FROM passages", &[])?,
                db.rows(&sql, values![MAX_PRUNED], |row| row.tuple())?,
            ))
        })?;
        unused.chunks(PRUNED_PER_COMMIT).try_for_each(|unused| {
            self.0.write(|db| {
                let added = db.rows("SELECT hash FROM passages WHERE id > ?", values![last], |row| row.get(0))?;
                let added: HashSet<[u8; 16]> = added.into_iter().collect();
                let gone = unused.iter().filter(|(_, hash)| !added.contains(hash));
                let rows: Vec<_> = gone.map(|(space, hash)| vec![space.into(), (*hash).into()]).collect();
                db.execute_many("DELETE FROM vectors WHERE space = ? AND hash = ?", &rows)
            })
        })
    }
}
