//! The record, the only durable store: in SQLite, or in PostgreSQL.
//!
//! Each field of [`Record`] is one part of it, with its queries in the file of the same name. All parts write their SQL
//! once, for both back ends.

mod attachments;
pub(crate) mod backend;
mod copy;
mod database;
mod documents;
mod files;
mod gaps;
mod hits;
mod knowledge;
mod log;
pub(crate) mod origins;
mod page;
pub(crate) mod passages;
mod settings;
pub(crate) mod sql;
#[cfg(test)]
pub(crate) mod tests;
mod titles;
mod vectors;

use std::{path::Path, sync::Arc};

pub(crate) use attachments::{Attachment, Failure, Missing, Queue, Tally};
use backend::{Backend, Claim, Sqlite};
use database::Database;
pub(crate) use documents::{Labelled, LabelsHead, StoredDocument};
pub(crate) use files::{Full, NewUpload, Quota, Upload};
pub(crate) use gaps::Gap;
pub(crate) use hits::Hits;
pub(crate) use knowledge::{Knowledge, Listing, Problem, Unread};
pub(crate) use log::{Change, Mark};
pub(crate) use origins::{Edit, Origin, Stamp};
pub(crate) use page::Span;
pub(crate) use passages::StoredPassage;
pub(crate) use settings::{LINK_SECRET, REPLICA_SETTING};
use sql::Result;
pub(crate) use titles::Titles;

#[derive(Debug)]
pub(crate) struct Record {
    pub settings: settings::Settings,
    pub knowledge: knowledge::KnowledgeBases,
    /// Documents are written through the files that they come from.
    pub origins: origins::Origins,
    pub documents: documents::Documents,
    pub titles: titles::TitleIndex,
    pub passages: passages::Passages,
    pub vectors: vectors::Vectors,
    pub files: files::Files,
    pub attachments: attachments::Attachments,
    pub log: log::Log,
    pub hits: hits::HitRates,
    pub gaps: gaps::Gaps,
    pub database: Arc<Database>,
    /// Random, so that an index of one store is never taken for another's.
    id: String,
}

impl Record {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Self::on(Sqlite::open(path)?)
    }

    pub(crate) fn on(backend: impl Backend + 'static) -> Result<Self> {
        let database = Arc::new(Database::new(Box::new(backend)));
        let share = || Arc::clone(&database);
        let settings = settings::Settings(share());
        Ok(Self {
            id: settings.get("id")?.unwrap_or_default(),
            settings,
            knowledge: knowledge::KnowledgeBases(share()),
            origins: origins::Origins(share()),
            documents: documents::Documents(share()),
            titles: titles::TitleIndex::new(share()),
            passages: passages::Passages(share()),
            vectors: vectors::Vectors(share()),
            files: files::Files(share()),
            attachments: attachments::Attachments(share()),
            log: log::Log(share()),
            hits: hits::HitRates(share()),
            gaps: gaps::Gaps(share()),
            database,
        })
    }

    pub(crate) fn id(&self) -> &str {
        &self.id
    }

    /// Whether instances on other machines have it open too.
    pub(crate) fn is_shared(&self) -> bool {
        self.database.backend.file().is_none()
    }

    /// Whether it is a copy that `--writer` keeps.
    pub(crate) fn is_replica(&self) -> Result<bool> {
        Ok(self.settings.get(REPLICA_SETTING)?.is_some())
    }

    /// Whether anything that a person put here would be lost with this record.
    pub(crate) fn has_content(&self) -> Result<bool> {
        Ok(self.database.value::<u64>("SELECT 1 FROM documents UNION ALL SELECT 1 FROM files LIMIT 1", &[])?.is_some())
    }

    /// See [`Backend::generation`].
    pub(crate) fn generation(&self) -> u64 {
        self.database.backend.generation()
    }

    pub(crate) fn claim(&self, job: &str) -> Result<Option<Claim>> {
        self.database.backend.claim(job)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let outcome = self.database.backend.check();
        self.database.report(&outcome, false);
        outcome
    }

    pub(crate) fn require_sound(&self) -> Result<()> {
        self.database.backend.require_sound()
    }
}
