//! When each knowledge base last changed, so that a write to one leaves the cached searches of the others good.

use std::{collections::HashMap, sync::Mutex};

use super::{Mark, Record, StoreError};
use crate::sync::lock;

#[derive(Debug, Default)]
pub(crate) struct Versions(Mutex<Latest>);

#[derive(Debug, Default)]
struct Latest {
    /// Each knowledge base's latest change, and its latest position in the log of attachments.
    bases: HashMap<String, (Mark, u64)>,
    /// How far the two logs have been read.
    seen: (u64, u64),
    /// The record's generation in which the logs were read.
    generation: u64,
}

impl Versions {
    pub(super) fn follow(&self, record: &Record) -> Result<(), StoreError> {
        let generation = record.generation();
        let seen =
            Some(lock(&self.0)).filter(|latest| latest.generation == generation).map_or((0, 0), |latest| latest.seen);
        let (changes, attachments) = (record.log.latest_changes(seen.0)?, record.log.latest_attachments(seen.1)?);
        let latest = &mut *lock(&self.0);
        if latest.generation < generation {
            *latest = Latest { generation, ..Latest::default() };
        }
        let Latest { bases, seen, .. } = latest;
        for (knowledge, mark) in changes {
            let latest = &mut bases.entry(knowledge).or_default().0;
            *latest = std::cmp::max_by_key(*latest, mark, |mark| mark.position);
            seen.0 = seen.0.max(mark.position);
        }
        for (knowledge, position) in attachments {
            let latest = &mut bases.entry(knowledge).or_default().1;
            (*latest, seen.1) = (position.max(*latest), position.max(seen.1));
        }
        Ok(())
    }

    /// The latest change to any of these, and the same in the log of attachments.
    pub(crate) fn of(&self, knowledge: &[String]) -> (Mark, u64) {
        let latest = lock(&self.0);
        let own = || knowledge.iter().map(String::as_str).chain([""]).filter_map(|name| latest.bases.get(name));
        let mark = own().map(|(mark, _)| *mark).max_by_key(|mark| mark.position);
        (mark.unwrap_or_default(), own().map(|(_, position)| *position).max().unwrap_or(0))
    }
}
