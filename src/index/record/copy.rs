//! Copies one record into another: for a backup, a restore, or the move to PostgreSQL.
//!
//! A copy is an ordinary change: it removes every document and adds the original's, in one transaction and through the
//! log. Running servers, replicas, indexes and caches therefore follow it as they follow an upload.

use std::{collections::HashMap, path::Path};

use super::{
    Record,
    backend::Mode,
    knowledge,
    origins::{PASSAGES_PER_CHANGE, add_passages},
    passages::between,
    sql::{Result, Sql, Value, values},
};

/// The tables that are copied as they are, with their columns and their order.
const TABLES: [(&str, &str, &str); 7] = [
    ("knowledge", "name, metadata, created_at, description", "name"),
    ("files", "id, filename, purpose, created_at, owner, bytes, uploader, may_have_readers", "id"),
    ("file_parts", "file, part, content", "file, part"),
    ("attachments", "knowledge, file, batch, attributes, status, error_code, error, created_at, owner", "serial"),
    ("unread", "knowledge, root, files", "knowledge, root"),
    ("gaps", "question, outcome, model, knowledge, asked_at, expires_at", "id"),
    ("hits", "profile, model, knowledge, trigger, passages, used, recent_passages, recent_used", "profile"),
];
const ORIGIN: &str = "knowledge, location, name, hash, metadata, anchor, reader, warnings";
const DOCUMENT: &str = "knowledge, name, own_name, hash, revision, title, title_key, uri, attributes";
/// The settings that belong to one record. A link's secret is copied only to a record that has none.
const OWN_SETTINGS: &str = "'id', 'format', 'replica'";
const ROWS_PER_WRITE: usize = 64;

impl Record {
    /// Writes one snapshot of the record to an empty file, while other processes go on writing.
    pub(crate) fn back_up(&self, file: &Path) -> Result<()> {
        if self.is_shared() {
            return Self::open(file)?.restore(self).map(drop);
        }
        self.check()?;
        self.database
            .run(Mode::Statement, |db| db.execute("VACUUM INTO ?", values![&*file.to_string_lossy()]).map(drop))
    }

    /// Makes this record hold what `original` holds. Gives the number of documents.
    pub(crate) fn restore(&self, original: &Self) -> Result<usize> {
        original.check()?;
        self.database.write(|to| {
            for name in to.rows("SELECT name FROM knowledge", &[], |row| row.get::<String>(0))? {
                knowledge::remove(to, &name)?;
            }
            for table in
                ["files", "hits", "gaps", &format!("settings WHERE key NOT IN ({OWN_SETTINGS}, 'link_secret')")]
            {
                to.execute(&format!("DELETE FROM {table}"), &[])?;
            }
            original.database.read(|from| {
                for (table, columns, order) in TABLES {
                    copy_rows(
                        from,
                        &format!("SELECT {columns} FROM {table} ORDER BY {order}"),
                        &[],
                        to,
                        (table, columns),
                    )?;
                }
                let sql = format!("SELECT key, value FROM settings WHERE key NOT IN ({OWN_SETTINGS})");
                copy_rows(from, &sql, &[], to, ("settings", "key, value"))?;
                // The name of a vector space begins with the id of its record.
                let sql = "SELECT ?2 || substr(space, length(?1) + 1), hash, vector FROM vectors";
                copy_rows(from, sql, values![&original.id, &self.id], to, ("vectors", "space, hash, vector"))?;
                copy_documents(from, to)
            })
        })
    }
}

fn copy_rows(from: &dyn Sql, sql: &str, values: &[Value], to: &dyn Sql, (table, columns): (&str, &str)) -> Result<()> {
    let (insert, mut rows) = (format!("{} ON CONFLICT DO NOTHING", insert(table, columns)), Vec::new());
    from.each(sql, values, &mut |row| {
        rows.push(row.to_owned());
        if rows.len() < ROWS_PER_WRITE { Ok(()) } else { to.execute_many(&insert, &std::mem::take(&mut rows)) }
    })?;
    to.execute_many(&insert, &rows)
}

/// The copies get new ids, since the indexes must never see one id mean two things.
fn copy_documents(from: &dyn Sql, to: &dyn Sql) -> Result<usize> {
    let (mut origins, sql) = (HashMap::new(), format!("{} RETURNING id", insert("origins", ORIGIN)));
    from.each(&format!("SELECT id, {ORIGIN} FROM origins ORDER BY id"), &[], &mut |row| {
        origins.insert(row.get::<u64>(0)?, to.number(&sql, &row.0[1..])?);
        Ok(())
    })?;
    let span =
        "(SELECT min(id) FROM passages WHERE document = d.id), (SELECT max(id) FROM passages WHERE document = d.id)";
    let select = format!("SELECT id, {span}, origin, {DOCUMENT} FROM documents d WHERE id > ? ORDER BY id LIMIT ?");
    let sql = format!("{} RETURNING id", insert("documents", &format!("origin, {DOCUMENT}")));
    let (mut count, mut last) = (0, 0_u64);
    loop {
        let page = from.rows(&select, values![last, ROWS_PER_WRITE], |row| Ok((row.tuple()?, row.to_owned())))?;
        if page.is_empty() {
            return Ok(count);
        }
        for ((id, first, end, origin), mut row) in page {
            let (first, end): (Option<u64>, Option<u64>) = (first, end);
            row[3] = origins.get::<u64>(&origin).copied().into();
            let (document, end) = (to.number(&sql, &row[3..])?, end.unwrap_or(0));
            for start in (first.unwrap_or(1)..=end).step_by(PASSAGES_PER_CHANGE) {
                let passages = between(from, start..=end.min(start + PASSAGES_PER_CHANGE as u64 - 1))?;
                let knowledge = passages.first().map_or("", |first| &first.knowledge);
                add_passages(to, knowledge, document, passages.iter().map(|stored| (stored.hash, &stored.passage)))?;
            }
            (count, last) = (count + 1, id);
        }
    }
}

fn insert(table: &str, columns: &str) -> String {
    format!("INSERT INTO {table} ({columns}) VALUES ({})", vec!["?"; columns.split(',').count()].join(", "))
}
