//! Gets files into the record, and keeps the record in step with them.

pub(crate) mod read;
mod sync;
mod uploads;
mod walk;
mod watch;

pub(crate) use sync::{Report, last_root, sync};
pub(crate) use uploads::read_waiting;
pub(crate) use watch::{Problem, Watcher};
