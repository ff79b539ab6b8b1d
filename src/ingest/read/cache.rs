//! What OCR, the vision model and the document service have made of some content, so that none is asked twice.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::limits::MIB;
use crate::text::hex;

const MAX_BYTES: u64 = 512 * MIB;

/// Without a folder, it keeps nothing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Cache(Option<PathBuf>);

impl Cache {
    pub(super) fn open(data_dir: &Path) -> Self {
        Self(std::path::absolute(data_dir.join("readings")).ok().filter(|folder| folder.to_str().is_some()))
    }

    /// What `reader` makes of `content`. Failures are not kept.
    pub(super) fn get_or<E>(
        &self,
        reader: &str,
        content: &[u8],
        read: impl FnOnce() -> Result<String, E>,
    ) -> Result<String, E> {
        let Some(folder) = &self.0 else { return read() };
        let key = Sha256::new_with_prefix(reader).chain_update([0]).chain_update(content).finalize();
        let path = folder.join(hex(&key[..16]));
        if let Ok(text) = fs::read_to_string(&path) {
            return Ok(text);
        }
        let text = read()?;
        // A failed write is ignored, since it costs only time. One write in 16 prunes the cache.
        keep(folder, &path, &text).and_then(|()| if key[0] < 16 { prune(folder, MAX_BYTES) } else { Ok(()) }).ok();
        Ok(text)
    }
}

fn keep(folder: &Path, path: &Path, text: &str) -> std::io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}

/// Deletes the oldest entries that do not fit in `room`.
fn prune(folder: &Path, mut room: u64) -> std::io::Result<()> {
    const BLOCK_BYTES: u64 = 4096;
    let describe = |entry: fs::DirEntry| Some((entry.metadata().ok()?, entry.path()));
    let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    entries.sort_by_key(|(metadata, _)| std::cmp::Reverse(metadata.modified().ok()));
    for (metadata, path) in entries {
        room = room.saturating_sub(metadata.len().max(BLOCK_BYTES));
        if room == 0 {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_is_read_once_by_each_reader_until_its_entry_is_pruned() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::open(folder.path());
        let get = |reader, result: Result<&str, ()>| cache.get_or(reader, b"scan", || result.map(String::from));
        assert_eq!(
            [get("a", Err(())), get("a", Ok("one")), get("a", Ok("two"))],
            [Err(()), Ok("one".into()), Ok("one".into())]
        );
        assert_eq!(get("b", Ok("two")).unwrap(), "two");
        prune(&folder.path().join("readings"), 1).unwrap();
        assert_eq!(get("a", Ok("three")).unwrap(), "three");
    }
}
