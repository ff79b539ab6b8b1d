//! Reads stored files again once the reader has improved. Their old passages stay until the new ones are stored.

use std::path::Path;

use super::{read::Reader, sync::content_hash, uploads::on_disk};
use crate::index::{Edit, Origin, Stamp, Store, StoreError};

/// The uploads that another reader has read, and the files that another version has.
///
/// A file may have been read with settings that were meant for it, so only `ingest` or its watcher replaces those.
pub(crate) fn outdated(store: &Store, reader: &Reader) -> Result<Vec<(Origin, Stamp)>, StoreError> {
    let mut origins = Vec::new();
    for base in store.record.knowledge.all()? {
        origins.extend(store.record.origins.under(&base.name, "")?.into_iter().filter(|(origin, stamp)| {
            let is_done =
                if is_file(origin) { reader.is_same_version(&stamp.reader) } else { reader.is_current(&stamp.reader) };
            // Without a hash, it was left half read, or a document of it was removed on purpose.
            !is_done && !stamp.hash.is_empty()
        }));
    }
    Ok(origins)
}

/// A file that is gone or has changed keeps its text, and so does one that can no longer be read.
pub(crate) fn reread(store: &Store, reader: &Reader, origin: Origin, old: Stamp) -> Result<(), StoreError> {
    let (path, mut edits) = (Path::new(&origin.location), Vec::new());
    // A watcher may have got there first. A corpus is too large to hold, and is left to its next sync.
    let is_readable = || {
        content_hash(path, &origin.name).is_ok_and(|hash| hash == old.hash)
            && path.metadata().is_ok_and(|file| file.len() <= super::read::MAX_FILE_BYTES)
    };
    let _lock = is_file(&origin).then(|| store.lock_ingest()).transpose()?;
    if !store.record.origins.is_stamped(&origin, &old)? || (is_file(&origin) && !is_readable()) {
        return Ok(());
    }
    let mut put = |document: crate::index::Document| {
        edits.push(Edit::Put { origin: origin.clone(), revision: old.hash.clone(), document: document.into() });
    };
    let outcome = match is_file(&origin) {
        true => reader.read_whole(path, &origin.name, &mut put),
        false => on_disk(store, &origin)?.and_then(|copy| reader.read_whole(copy.path(), &origin.name, &mut put)),
    };
    let (reader, warnings, _memory) = match outcome {
        Ok(outcome) => (outcome.reader, outcome.warnings, outcome.memory),
        Err(error) => (reader.provisional_id().into(), vec![format!("an earlier reading is kept: {error}")], None),
    };
    edits.push(Edit::Seal { origin: origin.clone(), stamp: Stamp { reader, warnings, ..old.clone() }, prune: false });
    store.record.origins.apply_if_stamped(&origin, &old, &edits)
}

fn is_file(origin: &Origin) -> bool {
    Path::new(&origin.location).is_absolute()
}
