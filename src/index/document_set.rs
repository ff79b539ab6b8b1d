//! The documents that a search may look at.

use std::{fmt, hash::Hash, sync::Arc};

use roaring::RoaringTreemap;
use sha2::{Digest, Sha256};

use crate::text::hex;

/// Cheap to clone and to compare, so that it can be part of a cache key.
#[derive(Clone)]
pub(crate) struct DocumentSet {
    ids: Arc<RoaringTreemap>,
    /// The documents of the same knowledge bases that it lacks, if they are known.
    others: Option<Arc<RoaringTreemap>>,
    digest: [u8; 32],
}

impl DocumentSet {
    pub(super) fn new(ids: RoaringTreemap, others: Option<RoaringTreemap>) -> Self {
        let mut bytes = Vec::with_capacity(ids.serialized_size());
        // Writing to memory cannot fail.
        let _ = ids.serialize_into(&mut bytes);
        Self { ids: ids.into(), others: others.map(Arc::new), digest: Sha256::digest(bytes).into() }
    }

    pub(crate) fn contains(&self, document: u64) -> bool {
        self.ids.contains(document)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ids.is_empty()
    }

    /// Whether it had every document of its knowledge bases when it was made.
    pub(crate) fn is_whole(&self) -> bool {
        self.others.as_ref().is_some_and(|others| others.is_empty())
    }

    pub(crate) fn bytes(&self) -> usize {
        self.ids.serialized_size() + self.others.as_ref().map_or(0, |others| others.serialized_size())
    }

    pub(super) fn ids(&self) -> &RoaringTreemap {
        &self.ids
    }

    pub(super) fn others(&self) -> Option<&RoaringTreemap> {
        self.others.as_deref()
    }
}

#[cfg(test)]
impl FromIterator<u64> for DocumentSet {
    fn from_iter<I: IntoIterator<Item = u64>>(ids: I) -> Self {
        Self::new(ids.into_iter().collect(), None)
    }
}

impl PartialEq for DocumentSet {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for DocumentSet {}

impl Hash for DocumentSet {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}

impl fmt::Debug for DocumentSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex(&self.digest))
    }
}
