//! Reads uploaded files into the knowledge bases that they were attached to.

use std::{
    collections::HashMap,
    io::Write,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tempfile::NamedTempFile;

use super::read::{Outcome, ReadError, Reader, is_known};
use crate::{
    index::{Attachment, Edit, Failure, Origin, Queue, Stamp, Store, StoreError, record::backend::Claim},
    sync::lock,
};

const FILES_PER_ROUND: usize = 16;
const ROUND_TIME: Duration = Duration::from_secs(1);
/// How far down a queue a process looks for files that no other has claimed.
const LOOK_AHEAD: usize = 64;
const CLAIMS: u64 = 251;
/// A file whose reading has ended the process this often is not read again.
const MAX_ATTEMPTS: u32 = 2;
/// For this long, a failure of the machine, such as a lack of file descriptors, is retried as transient.
const RETRY_TIME: Duration = Duration::from_secs(300);

pub(crate) struct Uploads {
    reader: Arc<Reader>,
    /// The attachments whose reading is counted in the record as begun.
    open: Mutex<Vec<u64>>,
    /// When each attachment first failed for a transient cause.
    failing: Mutex<HashMap<u64, Instant>>,
}

/// Files that have been read. They wait until they are settled, so after a crash they are simply read again.
#[derive(Default)]
pub(crate) struct Round {
    pub outcomes: Vec<(u64, Option<Failure>)>,
    claims: Vec<Claim>,
}

impl Uploads {
    pub(crate) fn new(reader: Arc<Reader>) -> Self {
        Self { reader, open: Mutex::default(), failing: Mutex::default() }
    }

    /// Stores the documents of the first few files in a queue.
    pub(crate) fn read(&self, store: &Store, queue: &Queue) -> Result<Round, StoreError> {
        let (mut round, started) = (Round::default(), Instant::now());
        for Attachment { serial, knowledge, file, .. } in store.record.attachments.waiting(queue, LOOK_AHEAD)? {
            let Some(claim) = store.record.claim(&format!("upload-{}", serial % CLAIMS))? else { continue };
            // Its last reader may have finished just before the claim.
            let now = store.record.attachments.get(&knowledge, &file)?;
            let Some(attachment) = now.filter(|now| now.serial == serial && now.status == "in_progress") else {
                continue;
            };
            match self.attempt(store, &attachment) {
                Ok(failure) => round.outcomes.push((serial, failure)),
                Err(error) if round.outcomes.is_empty() => return Err(error),
                Err(_) => break,
            }
            round.claims.push(claim);
            if round.outcomes.len() == FILES_PER_ROUND || started.elapsed() > ROUND_TIME {
                break;
            }
        }
        store.refresh().map(|()| round)
    }

    /// Stops counting the open readings as attempts, since a requested shutdown is not a crash that a file caused.
    pub(crate) fn give_up(&self, store: &Store) -> Result<(), StoreError> {
        let open = std::mem::take(&mut *lock(&self.open));
        open.into_iter().try_for_each(|serial| store.record.attachments.count_attempt(serial, -1))
    }

    fn attempt(&self, store: &Store, attachment: &Attachment) -> Result<Option<Failure>, StoreError> {
        let serial = attachment.serial;
        let is_counted = lock(&self.open).contains(&serial);
        if attachment.attempts >= MAX_ATTEMPTS && !is_counted {
            let message = "the proxy ended twice while it read this file; split it, or give the proxy more memory";
            return Ok(Some(Failure { code: "server_error".into(), message: message.into() }));
        }
        if !is_counted {
            store.record.attachments.count_attempt(serial, 1)?;
            lock(&self.open).push(serial);
        }
        let failure = match self.store(store, attachment)? {
            Err(ReadError::Io(cause))
                if lock(&self.failing).entry(serial).or_insert_with(Instant::now).elapsed() < RETRY_TIME =>
            {
                return Err(StoreError::at(&std::env::temp_dir())(cause));
            }
            stored => stored.err().map(|error| Failure { code: code(&error).into(), message: error.to_string() }),
        };
        lock(&self.open).retain(|&other| other != serial);
        lock(&self.failing).remove(&serial);
        Ok(failure)
    }

    fn store(&self, store: &Store, attachment: &Attachment) -> Result<Result<(), ReadError>, StoreError> {
        let Attachment { serial, knowledge, file, filename, .. } = attachment;
        let origin = Origin { knowledge: knowledge.clone(), location: file.clone(), name: filename.clone() };
        let mut edits = Vec::new();
        let outcome = on_disk(store, &origin)?.and_then(|copy| {
            self.reader.read_whole(copy.path(), filename, &mut |document| {
                edits.push(Edit::Put { origin: origin.clone(), revision: file.clone(), document: document.into() });
            })
        });
        let Outcome { reader, warnings, memory: _memory, .. } = match outcome {
            Ok(outcome) => outcome,
            Err(error) => return Ok(Err(error)),
        };
        for cause in &warnings {
            tracing::warn!(file, cause, "read in part");
        }
        edits.push(Edit::Seal {
            origin,
            stamp: Stamp { hash: file.clone(), reader, warnings, ..Stamp::default() },
            prune: true,
        });
        store.record.attachments.apply_if_waiting(*serial, &edits).map(Ok)
    }
}

impl Round {
    /// Gives how many files it had.
    pub(crate) fn settle(self, store: &Store) -> Result<usize, StoreError> {
        store.record.attachments.settle(&self.outcomes).map(|()| self.outcomes.len())
    }
}

/// A copy of an upload, which is never whole in memory.
pub(super) fn on_disk(store: &Store, upload: &Origin) -> Result<Result<NamedTempFile, ReadError>, StoreError> {
    let mut copy = if is_known(&upload.name) {
        NamedTempFile::new().map_err(ReadError::from)
    } else {
        Err(ReadError::Unsupported)
    };
    for part in 0.. {
        let (Ok(file), Some(bytes)) = (&mut copy, store.record.files.part(&upload.location, part)?) else { break };
        if let Err(error) = file.write_all(&bytes) {
            copy = Err(error.into());
        }
    }
    Ok(copy)
}

/// One of the three codes that OpenAI's SDKs know.
fn code(error: &ReadError) -> &'static str {
    match error {
        ReadError::Unsupported => "unsupported_file",
        ReadError::Io(_) | ReadError::Service(_) => "server_error",
        _ => "invalid_file",
    }
}
