//! The record of all documents, and the indexes that follow its change log.

mod access;
pub(crate) mod analysis;
mod attributes;
mod changes;
mod document;
mod document_set;
mod error;
mod keyword;
mod language;
mod lock;
pub(crate) mod presence;
pub(crate) mod record;
mod store;
mod term_prefix;
pub(crate) mod vector;
mod versions;
mod vocabulary;

pub(crate) use access::{Access, GROUP_PREFIX, READERS, Viewer, is_readers_key, mentions_readers};
pub(crate) use changes::POLL_INTERVAL;
pub(crate) use document::{Attributes, Document, Passage};
pub(crate) use document_set::DocumentSet;
pub(crate) use error::StoreError;
pub(crate) use keyword::{KeywordMatches, TermCounts};
pub(crate) use language::Language;
pub(crate) use record::{
    Attachment, Change, Edit, Failure, Full, Gap, Hits, Knowledge, Listing, Mark, Missing, NewUpload, Origin, Problem,
    Queue, Quota, Record, Span, Stamp, StoredDocument, StoredPassage, Tally, Titles, Unread, Upload,
};
pub(crate) use store::{EMBEDDING_SETTING, Store, VECTOR_FOLDER};
