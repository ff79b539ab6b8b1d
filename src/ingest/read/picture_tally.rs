//! What has become of one file's pictures: which were seen, read, kept for the vision model or passed over.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::outcome::Figure;
use crate::index::Passage;

#[derive(Debug, Default)]
pub(super) struct PictureTally {
    seen: HashSet<u64>,
    pub read: usize,
    /// As `data:` URLs.
    pub for_vision: Vec<String>,
    /// How many were not read, and why the first was not.
    unread: Option<(usize, String)>,
}

impl PictureTally {
    /// False for a picture that the file has shown before, such as a logo.
    pub(super) fn is_new(&mut self, picture: impl Hash) -> bool {
        let mut hasher = DefaultHasher::new();
        picture.hash(&mut hasher);
        self.seen.insert(hasher.finish())
    }

    /// The figures in their `places`, and a warning about those that were not read.
    pub(super) fn finish(mut self, places: Vec<(usize, Passage)>) -> (Vec<Figure>, Option<String>) {
        let figure =
            |(index, place): (usize, _)| Figure { data_url: std::mem::take(&mut self.for_vision[index]), place };
        let figures = places.into_iter().map(figure).collect();
        (
            figures,
            self.unread.map(|(count, cause)| match count {
                1 => format!("1 picture or scanned page was not read: {cause}"),
                _ => format!("{count} pictures or scanned pages were not read: {cause}"),
            }),
        )
    }

    pub(super) fn pass_over(&mut self, cause: &str) {
        self.unread.get_or_insert_with(|| (0, cause.into())).0 += 1;
    }
}
