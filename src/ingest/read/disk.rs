//! Loads a file within its cap, and writes a temporary one.

use std::{
    fs::File,
    io::{self, Read, Write},
    path::Path,
};

use super::{limits::MAX_FILE_BYTES, outcome::ReadError};

pub(super) fn on_disk(bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(bytes).map(|()| file)
}

pub(super) fn load(path: &Path) -> Result<Vec<u8>, ReadError> {
    let too_large = ReadError::TooLarge { limit: MAX_FILE_BYTES };
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_FILE_BYTES {
        return Err(too_large);
    }
    // The file may still be growing.
    let mut bytes = Vec::new();
    match file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)? as u64 {
        0 => Err(ReadError::Empty),
        1..=MAX_FILE_BYTES => Ok(bytes),
        _ => Err(too_large),
    }
}
