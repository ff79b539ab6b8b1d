//! Caps on the size of a file and of its text.

/// The largest file that is read, BEIR corpora aside.
pub(crate) const MAX_FILE_BYTES: u64 = 100 * MIB;
pub(super) const MAX_CORPUS_BYTES: u64 = 64 * 1024 * MIB;
pub(super) const MIB: u64 = 1 << 20;
/// How many times larger than its file a text may be. Labels and headings are repeated, so a small file can give a vast
/// text.
pub(super) const MAX_GROWTH: u64 = 100;
/// The text that any file may give, and the most that is made outside a child process.
pub(super) const IN_PROCESS_TEXT_BYTES: u64 = 8 * MIB;
pub(super) const MAX_TEXT_BYTES: u64 = 256 * MIB;
