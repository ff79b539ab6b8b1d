//! The questions that the documents did not answer.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Database,
    sql::{Result, Value, values},
};

/// Beyond this many, the oldest questions are deleted before they expire.
const MAX_GAPS: u64 = 20_000;

#[derive(Debug)]
pub(crate) struct Gaps(pub(super) Arc<Database>);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Gap {
    pub question: String,
    /// `not_found` or `partial`.
    pub outcome: String,
    /// The name that the client asked for.
    pub model: String,
    pub knowledge: Vec<String>,
    /// Unix seconds.
    pub asked_at: u64,
    pub expires_at: u64,
}

impl Gaps {
    pub(crate) fn add(&self, gaps: &[Gap]) -> Result<()> {
        self.0.write(|db| {
            for Gap { question, outcome, model, knowledge, asked_at, expires_at } in gaps {
                let sql = "INSERT INTO gaps (question, outcome, model, knowledge, asked_at, expires_at) VALUES (?, ?, ?, ?, ?, ?)";
                db.execute(sql, values![question, outcome, model, Value::json(knowledge), *asked_at, *expires_at])?;
            }
            db.execute("DELETE FROM gaps WHERE id <= (SELECT max(id) FROM gaps) - ?", values![MAX_GAPS]).map(drop)
        })
    }

    /// Those that have not expired at `now`, newest first.
    pub(crate) fn current(&self, now: u64) -> Result<Vec<Gap>> {
        let sql = "SELECT question, outcome, model, asked_at, expires_at, knowledge FROM gaps WHERE expires_at > ? ORDER BY id DESC";
        self.0.rows(sql, values![now], |row| {
            let (question, outcome, model, asked_at, expires_at) = row.tuple()?;
            Ok(Gap { question, outcome, model, asked_at, expires_at, knowledge: row.json(5)? })
        })
    }

    pub(crate) fn expire(&self, now: u64) -> Result<()> {
        if self.0.number("SELECT count(*) FROM gaps WHERE expires_at <= ?", values![now])? > 0 {
            self.0.execute("DELETE FROM gaps WHERE expires_at <= ?", values![now])?;
        }
        Ok(())
    }
}
