//! The proxy's own key-value entries in the record.

use std::sync::Arc;

use super::{
    Database,
    sql::{Result, values},
};

pub(crate) const LINK_SECRET: &str = "link_secret";
/// How far a replica has read its writer's logs.
pub(crate) const REPLICA_SETTING: &str = "replica";

#[derive(Debug)]
pub(crate) struct Settings(pub(super) Arc<Database>);

impl Settings {
    pub(crate) fn get(&self, key: &str) -> Result<Option<String>> {
        self.0.value("SELECT value FROM settings WHERE key = ?", values![key])
    }

    pub(crate) fn set(&self, key: &str, value: &str) -> Result<()> {
        let sql = "INSERT INTO settings VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = excluded.value";
        self.0.execute(sql, values![key, value]).map(drop)
    }

    pub(crate) fn unset(&self, key: &str) -> Result<()> {
        self.0.execute("DELETE FROM settings WHERE key = ?", values![key]).map(drop)
    }

    /// Those whose keys start with `prefix`, each with the rest of its key.
    pub(crate) fn under(&self, prefix: &str) -> Result<Vec<(String, String)>> {
        let sql = "SELECT substr(key, length(?1) + 1), value FROM settings WHERE substr(key, 1, length(?1)) = ?1 ORDER BY key";
        self.0.rows(sql, values![prefix], |row| row.tuple())
    }

    /// The secret with which every instance that serves this record signs links.
    pub(crate) fn link_secret(&self) -> Result<String> {
        if let Some(secret) = self.get(LINK_SECRET)? {
            return Ok(secret);
        }
        let drawn = [(); 2].map(|()| uuid::Uuid::new_v4().simple().to_string()).concat();
        self.0.execute("INSERT INTO settings VALUES (?, ?) ON CONFLICT DO NOTHING", values![LINK_SECRET, &drawn])?;
        Ok(self.get(LINK_SECRET)?.unwrap_or(drawn))
    }
}
