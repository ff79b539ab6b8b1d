//! The embedded index on disk: one file, replaced by a rename.
//!
//! Processes that share a directory each write a whole file, and whichever lands last is true for the position it
//! names. A new vector space takes the same file over, so old spaces leave nothing behind.
//!
//! The layout is a header line, the position, its epoch (not in format 1), the graphs, and the SHA-256 of all that. A
//! graph is its name, its `(passage, document)` pairs and usearch's own bytes, each after its length. Numbers are
//! little-endian `u64`s.

use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Buf;
use sha2::{Digest, Sha256};

use super::VectorError;
use super::graph::{Graph, Graphs};
use crate::index::Mark;

const FILE: &str = "vectors.snapshot";
const TEMPORARY_PREFIX: &str = "vectors.draft-";
const FORMAT: u32 = 2;
const COPY_BYTES: usize = 1 << 20;
/// A temporary file untouched for this long was left by a process that died while saving.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

pub(super) struct Snapshot {
    dir: PathBuf,
    header: String,
    dimensions: usize,
}

impl Snapshot {
    pub(super) fn new(dir: &Path, space: &str, dimensions: usize) -> Self {
        Self { dir: dir.to_owned(), header: format!("ragsplice vectors {FORMAT} {space} {dimensions}\n"), dimensions }
    }

    /// The saved position and graphs, unless the file is missing, damaged or of another space.
    pub(super) fn load(&self) -> Option<(Mark, Graphs)> {
        let path = self.dir.join(FILE);
        let loaded = self.decode(&std::fs::read(&path).ok()?);
        if loaded.is_none() {
            tracing::info!(path = %path.display(), "the vector snapshot is outdated or damaged; refilling from the record");
        }
        loaded
    }

    pub(super) fn save(&self, reached: Mark, graphs: &Graphs) -> Result<(), VectorError> {
        self.remove_abandoned_temporaries();
        self.write(reached, graphs).map_err(|cause| VectorError::Snapshot { dir: self.dir.clone(), cause })
    }

    fn decode(&self, file: &[u8]) -> Option<(Mark, Graphs)> {
        let (body, checksum) = file.split_last_chunk::<32>()?;
        let current = body.strip_prefix(self.header.as_bytes());
        let mut rest =
            current.or_else(|| body.strip_prefix(self.header.replacen(&FORMAT.to_string(), "1", 1).as_bytes()))?;
        if Sha256::digest(body)[..] != checksum[..] {
            return None;
        }
        let position = rest.try_get_u64_le().ok()?;
        let epoch = if current.is_some() { rest.try_get_u64_le().ok()? } else { 0 };
        let mut graphs = Graphs::new();
        while !rest.is_empty() {
            let name = str::from_utf8(take_block(&mut rest)?).ok()?;
            let pairs = take_block(&mut rest)?.chunks_exact(2 * size_of::<u64>());
            let members = pairs.map(|mut pair| (pair.get_u64_le(), pair.get_u64_le())).collect();
            graphs.insert(name.to_owned(), Graph::restore(self.dimensions, members, take_block(&mut rest)?).ok()?);
        }
        Some((Mark { position, epoch }, graphs))
    }

    /// There is no fsync: after a power cut the checksum exposes a torn file, and the record refills the index.
    fn write(&self, reached: Mark, graphs: &Graphs) -> io::Result<()> {
        let new_temporary = || tempfile::Builder::new().prefix(TEMPORARY_PREFIX).tempfile_in(&self.dir);
        let mut temporary = BufWriter::new(new_temporary()?);
        let mut checksum = Sha256::new();
        let mut put = |bytes: &[u8]| {
            checksum.update(bytes);
            temporary.write_all(bytes)
        };
        put(self.header.as_bytes())?;
        put(&reached.position.to_le_bytes())?;
        put(&reached.epoch.to_le_bytes())?;
        for (name, graph) in graphs {
            let members: Vec<u8> = graph.members().flat_map(<[u64; 2]>::from).flat_map(u64::to_le_bytes).collect();
            for block in [name.as_bytes(), &members] {
                put(&(block.len() as u64).to_le_bytes())?;
                put(block)?;
            }
            // usearch writes only to a path or to one buffer, and that buffer would double the index's memory.
            let saved = new_temporary()?;
            graph.save(saved.path()).map_err(io::Error::other)?;
            put(&saved.as_file().metadata()?.len().to_le_bytes())?;
            let mut piece = vec![0; COPY_BYTES];
            while let length @ 1.. = saved.as_file().read(&mut piece)? {
                put(&piece[..length])?;
            }
        }
        temporary.write_all(&checksum.finalize())?;
        temporary.into_inner()?.persist(self.dir.join(FILE))?;
        Ok(())
    }

    fn remove_abandoned_temporaries(&self) {
        for entry in std::fs::read_dir(&self.dir).into_iter().flatten().flatten() {
            let age = entry.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.elapsed().ok());
            if entry.file_name().to_string_lossy().starts_with(TEMPORARY_PREFIX) && age > Some(ABANDONED_AFTER) {
                // Another process may get there first, and a leftover only costs space.
                let _ = std::fs::remove_file(entry.path());
            }
        }
    }
}

fn take_block<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = usize::try_from(rest.try_get_u64_le().ok()?).ok()?;
    rest.split_off(..length)
}
