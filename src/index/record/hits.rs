//! How often the passages that were put in prompts were used.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Database,
    sql::{Result, Row, values},
};

/// Clients choose model names, so the rows need a cap. A new row then takes the place of the smallest.
const MAX_ROWS: usize = 4096;
/// The decay of earlier passages' weight with each new one. The last 50 or so decide the recent rate.
const FADE: f64 = 0.98;

const HITS: &str = "SELECT * FROM hits ORDER BY profile, model, knowledge, trigger";

#[derive(Debug)]
pub(crate) struct HitRates(pub(super) Arc<Database>);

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
                // Both counts are halved before they overflow, which keeps the rate.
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

impl HitRates {
    pub(crate) fn all(&self) -> Result<Vec<Hits>> {
        self.0.rows(HITS, &[], hits)
    }

    /// Adds new counts, and gives the totals.
    pub(crate) fn add(&self, new: &[Hits]) -> Result<Vec<Hits>> {
        if new.is_empty() {
            return self.all();
        }
        self.0.write(|db| {
            let before = db.rows(HITS, &[], hits)?;
            let mut totals = before.clone();
            new.iter().for_each(|hits| hits.add_to(&mut totals));
            let replaced = before.iter().zip(&totals).filter(|(old, now)| old != now).map(|(old, _)| old);
            for old in replaced {
                let sql = "DELETE FROM hits WHERE (profile, model, knowledge, trigger) = (?, ?, ?, ?)";
                db.execute(sql, &old.key().map(Into::into))?;
            }
            for (_, row) in totals.iter().enumerate().filter(|(at, now)| before.get(*at) != Some(now)) {
                let Hits { profile, model, knowledge, trigger, passages, used, recent_passages, recent_used } = row;
                let values =
                    values![profile, model, knowledge, trigger, *passages, *used, *recent_passages, *recent_used];
                db.execute("INSERT INTO hits VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", values)?;
            }
            Ok(totals)
        })
    }
}

fn hits(row: &Row) -> Result<Hits> {
    let (profile, model, knowledge, trigger, passages, used, recent_passages, recent_used) = row.tuple()?;
    Ok(Hits { profile, model, knowledge, trigger, passages, used, recent_passages, recent_used })
}
