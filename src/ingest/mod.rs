//! Gets files into the record, and keeps the record in step with them.

pub(crate) mod read;
mod report;
mod reread;
mod roots;
mod sync;
mod uploads;
mod walk;
mod watch;

pub(crate) use read::Reader;
pub(crate) use report::Report;
pub(crate) use reread::{outdated, reread};
pub(crate) use roots::{last_root, leftovers, note_ingested, note_watched, remove_root, root_name};
pub(crate) use sync::{Job, sync};
pub(crate) use uploads::Uploads;
pub(crate) use watch::Watcher;
