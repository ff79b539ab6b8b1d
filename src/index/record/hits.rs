//! How often the passages that were put in prompts were used.

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Record, execute, rows};
use crate::index::StoreError;

/// Clients choose model names, so the rows need a cap. A new row then takes the place of the smallest.
const MAX_ROWS: usize = 4096;
/// What each new passage leaves of the weight of those before it. The last 50 or so decide.
const FADE: f64 = 0.98;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hits {
    pub profile: String,
    pub model: String,
    pub knowledge: String,
    pub trigger: String,
    pub passages: u32,
    pub used: u32,
    pub recent_passages: f64,
    pub recent_used: f64,
}

impl Hits {
    /// Adds these counts to their row of `table`, as the latest.
    pub(crate) fn add_to(&self, table: &mut Vec<Self>) {
        let has_room = table.len() < MAX_ROWS;
        match table.iter_mut().find(|row| row.key() == self.key()) {
            Some(row) => {
                let left = FADE.powf(self.passages.into());
                row.recent_passages = row.recent_passages * left + self.recent_passages;
                row.recent_used = row.recent_used * left + self.recent_used;
                // Halving keeps the rate, where an overflow would not.
                let shift = u32::from(row.passages.checked_add(self.passages).is_none());
                row.passages = (row.passages >> shift).saturating_add(self.passages);
                row.used = (row.used >> shift).saturating_add(self.used);
            }
            None if has_room => table.push(self.clone()),
            None => table.iter_mut().min_by_key(|row| row.passages).into_iter().for_each(|row| row.clone_from(self)),
        }
    }

    pub(crate) fn rate(&self) -> f64 {
        f64::from(self.used) / f64::from(self.passages.max(1))
    }

    /// As `stats` and the page show it.
    pub(crate) fn describe(&self) -> Value {
        let Self { profile, model, knowledge, trigger, passages, used, .. } = self;
        json!({
            "profile": profile, "model": model, "knowledge": knowledge, "trigger": trigger,
            "passages": passages, "used": used, "hit_rate": self.rate(),
        })
    }

    fn key(&self) -> [&str; 4] {
        [&self.profile, &self.model, &self.knowledge, &self.trigger]
    }
}

impl Record {
    pub(crate) fn hits(&self) -> Result<Vec<Hits>, StoreError> {
        self.read(all)
    }

    /// Adds new counts, and gives the totals.
    pub(crate) fn add_hits(&self, new: &[Hits]) -> Result<Vec<Hits>, StoreError> {
        if new.is_empty() {
            return self.hits();
        }
        self.write(|db| {
            let before = all(db)?;
            let mut totals = before.clone();
            new.iter().for_each(|hits| hits.add_to(&mut totals));
            for (replaced, _) in before.iter().zip(&totals).filter(|(old, now)| old.key() != now.key()) {
                execute(
                    db,
                    "DELETE FROM hits WHERE (profile, model, knowledge, trigger) = (?, ?, ?, ?)",
                    replaced.key(),
                )?;
            }
            for row in totals.iter().filter(|row| new.iter().any(|hits| hits.key() == row.key())) {
                let Hits { profile, model, knowledge, trigger, passages, used, recent_passages, recent_used } = row;
                let values = params![profile, model, knowledge, trigger, passages, used, recent_passages, recent_used];
                execute(db, "INSERT OR REPLACE INTO hits VALUES (?, ?, ?, ?, ?, ?, ?, ?)", values)?;
            }
            Ok(totals)
        })
    }
}

fn all(db: &Connection) -> rusqlite::Result<Vec<Hits>> {
    rows(db, "SELECT * FROM hits", [], |row| {
        let (profile, model, knowledge, trigger, passages, used, recent_passages, recent_used) = row.try_into()?;
        Ok(Hits { profile, model, knowledge, trigger, passages, used, recent_passages, recent_used })
    })
}
