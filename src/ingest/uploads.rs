//! Reads uploaded files into the knowledge bases that they were attached to.

use std::io::Write;

use super::read::{self, ReadError};
use crate::index::{Attachment, Edit, Failure, Origin, Stamp, Store, StoreError};

const FILES_PER_ROUND: usize = 16;

/// Stores the documents of some waiting attachments, and gives each one's outcome for the record to be told.
///
/// They stay waiting until then, so after a crash they are simply read again.
pub(crate) fn read_waiting(store: &Store) -> Result<Vec<(u64, Option<Failure>)>, StoreError> {
    let mut outcomes = Vec::new();
    for attachment in store.record.waiting_attachments(FILES_PER_ROUND)? {
        let Some(content) = store.record.upload_content(&attachment.file)? else { continue };
        let failure = match edits(&attachment, &content) {
            Ok(edits) => store.record.apply_if_waiting(attachment.serial, &edits).map(|()| None)?,
            Err(error) => Some(Failure { code: code(&error).into(), message: error.to_string() }),
        };
        outcomes.push((attachment.serial, failure));
    }
    if !outcomes.is_empty() {
        store.refresh()?;
    }
    Ok(outcomes)
}

fn edits(attachment: &Attachment, content: &[u8]) -> Result<Vec<Edit>, ReadError> {
    let Attachment { knowledge, file, filename, .. } = attachment;
    let origin = Origin { knowledge: knowledge.clone(), location: file.clone(), name: filename.clone() };
    let revision = format!("{} {file}", read::VERSION);
    let mut copy = tempfile::NamedTempFile::new()?;
    copy.write_all(content)?;
    let mut edits = Vec::new();
    let warnings = read::read(copy.path(), filename, &mut |document| {
        edits.push(Edit::Put { origin: origin.clone(), revision: revision.clone(), document: document.into() });
    })?;
    for cause in warnings {
        tracing::warn!(file, cause, "read in part");
    }
    edits.push(Edit::Seal { origin, stamp: Stamp { hash: revision, ..Stamp::default() }, prune: true });
    Ok(edits)
}

/// One of the three codes that OpenAI's SDKs know.
fn code(error: &ReadError) -> &'static str {
    match error {
        ReadError::Unsupported => "unsupported_file",
        ReadError::Io(_) => "server_error",
        _ => "invalid_file",
    }
}
