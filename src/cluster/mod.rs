//! What instances share besides the record: Redis, and the older way of copying a SQLite record from a writer.

pub(crate) mod redis;
pub(crate) mod replica;
