//! Where a page exists in two editions, puts the current one first.

use std::{
    cell::OnceCell,
    collections::{HashMap, hash_map::Entry},
};

use super::{
    duplicates::Shingles,
    edition::Edition,
    fusion::{Candidate, Scorer, sort},
};
use crate::{
    index::{DocumentSet, Record, StoreError, StoredPassage},
    text::title_key,
};

/// Two passages are editions of one if they share this much of their wording.
const SAME_PASSAGE: f32 = 0.4;
/// What is left of the rank of a passage that a current edition replaces.
const REPLACED: f32 = 0.5;
/// Each of the best candidates is compared with each other one.
const MAX_COMPARED: usize = 64;
const MAX_NAMESAKES: usize = 8;
const MAX_PASSAGES_COMPARED: u32 = 256;

/// Gives each candidate its edition, and reorders them. An old edition that the query asks for stays where it is.
pub(super) fn order(
    record: &Record,
    candidates: &mut Vec<Candidate>,
    scorer: &Scorer,
    allowed: Option<&DocumentSet>,
) -> Result<(), StoreError> {
    let mut editions = Editions { record, allowed, known: HashMap::new(), successors: HashMap::new() };
    let stored = candidates.iter().filter(|candidate| candidate.is_stored()).map(|candidate| &candidate.stored);
    let names: HashMap<_, _> = stored.map(|stored| (stored.document, &stored.name)).collect();
    let attributes = record.documents.attributes(names.keys().copied())?;
    editions.known.extend(attributes.iter().map(|(id, attributes)| (*id, Edition::of(names[id], attributes))));
    for candidate in candidates.iter_mut().filter(|candidate| candidate.is_stored()) {
        candidate.edition = editions.of(&candidate.stored)?;
    }
    let compared = candidates.len().min(MAX_COMPARED);
    let wordings: Vec<OnceCell<Wording>> = (0..compared).map(|_| OnceCell::new()).collect();
    for index in 0..compared {
        let old = &candidates[index];
        if old.edition.marks().any(|mark| scorer.weights.has_all_of(&mark)) {
            continue;
        }
        let wording = |at: usize| wordings[at].get_or_init(|| Wording::of(&candidates[at].stored));
        let replaces = |&at: &usize| {
            old.edition.precedes(&candidates[at].edition)
                && wording(index).is_edition_of(wording(at), old.edition.is_retired)
        };
        let mut newer = (0..compared).find(replaces);
        if newer.is_none()
            && old.edition.is_retired
            && let Some(stored) = editions.successor(&old.stored, wording(index))?
        {
            newer = candidates.iter().position(|known| known.stored.id == stored.id).or(Some(candidates.len()));
            if newer == Some(candidates.len()) {
                let (edition, relevance) = (editions.of(&stored)?, scorer.relevance(record, &stored)?);
                candidates.push(Candidate { edition, is_indirect: true, ..Candidate::new(stored, 0.0, relevance) });
            }
        }
        if let Some(Ok([old, new])) = newer.map(|newer| candidates.get_disjoint_mut([index, newer])) {
            new.is_indirect |= new.rank < old.rank;
            new.rank = new.rank.max(old.rank);
            old.edition.is_replaced = old.edition.is_retired;
            // A dated series, such as monthly reports, looks like editions too, so it only changes places.
            old.rank = if old.edition.is_retired { old.rank * REPLACED } else { old.rank.min(new.rank.next_down()) };
        }
    }
    sort(candidates);
    Ok(())
}

struct Editions<'a> {
    record: &'a Record,
    allowed: Option<&'a DocumentSet>,
    known: HashMap<u64, Edition>,
    /// For each retired document, the passages of the current ones with its title.
    successors: HashMap<u64, Vec<(Wording, StoredPassage)>>,
}

impl Editions<'_> {
    fn of(&mut self, passage: &StoredPassage) -> Result<Edition, StoreError> {
        Ok(match self.known.entry(passage.document) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(new) => {
                let (_, attributes) = self.record.documents.attributes([passage.document])?.pop().unwrap_or_default();
                new.insert(Edition::of(&passage.name, &attributes)).clone()
            }
        })
    }

    /// The passage that has taken a retired one's place. It may be worded so differently that the search missed it.
    fn successor(&mut self, old: &StoredPassage, wording: &Wording) -> Result<Option<StoredPassage>, StoreError> {
        if !self.successors.contains_key(&old.document) {
            let mut current = Vec::new();
            for document in self.record.titles.documents(&old.knowledge, &title_key(&old.title), MAX_NAMESAKES)? {
                if document != old.document && self.allowed.is_none_or(|ids| ids.contains(document)) {
                    let passages = self.record.passages.of(document, MAX_PASSAGES_COMPARED)?;
                    if passages.first().map(|first| self.of(first)).transpose()?.is_some_and(|new| !new.is_retired) {
                        current.extend(passages.into_iter().map(|new| (Wording::of(&new), new)));
                    }
                }
            }
            self.successors.insert(old.document, current);
        }
        let scored = self.successors[&old.document].iter().map(|(other, new)| (wording.likeness(other), new));
        let best = scored.filter(|(likeness, _)| *likeness >= SAME_PASSAGE).max_by(|a, b| a.0.total_cmp(&b.0));
        Ok(best.map(|(_, new)| new.clone()))
    }
}

/// What passages are compared by.
struct Wording {
    /// Its letters only, since an edition's title may have its year.
    title: String,
    heading: Option<String>,
    text: Shingles,
}

impl Wording {
    fn of(StoredPassage { title, passage, .. }: &StoredPassage) -> Self {
        let title = title_key(title).replace(|c: char| !c.is_alphabetic(), "");
        Self { title, heading: passage.headings.last().cloned(), text: Shingles::of(&passage.text) }
    }

    /// Besides being alike, they must have the same title, or the old one must be retired.
    fn is_edition_of(&self, new: &Self, is_retired: bool) -> bool {
        match (self.title == new.title, is_retired) {
            (true, true) => self.likeness(new) >= SAME_PASSAGE,
            (false, false) => false,
            _ => self.text.share_in(&new.text) >= SAME_PASSAGE,
        }
    }

    /// Within one document's editions, the same heading is enough by itself.
    fn likeness(&self, new: &Self) -> f32 {
        let has_same_heading = self.heading.is_some() && self.heading == new.heading;
        self.text.share_in(&new.text) + if has_same_heading { SAME_PASSAGE } else { 0.0 }
    }
}
