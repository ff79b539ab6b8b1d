//! Follows mentions: a document that a top passage links to or names is a candidate too.

use super::{
    fusion::{Candidate, sort},
    outside::NO_DOCUMENT,
    relevance::Weights,
};
use crate::{
    index::{Record, StoreError, StoredPassage},
    text::{Word, fold, is_stop_word, title_key, words},
    wire::Signals,
};

const PARENTS: usize = 3;
const MENTIONS_PER_PARENT: usize = 8;
/// A title that more documents share names none of them.
const NAMESAKES: usize = 3;
const PASSAGES_PER_DOCUMENT: u32 = 64;
/// The share of its parent's rank that a mention inherits, and what it can add by matching the query itself.
const INHERITED: f32 = 0.75;
const EARNED: f32 = 0.24;

pub(super) fn follow(
    record: &Record,
    candidates: &mut Vec<Candidate>,
    weights: &Weights,
    allowed: Option<&[u64]>,
) -> Result<(), StoreError> {
    let mut mentioned = Vec::new();
    for parent in candidates.iter().take(PARENTS).filter(|parent| parent.stored.document != NO_DOCUMENT) {
        let documents = mentions(record, &parent.stored)?.into_iter();
        for document in documents.filter(|id| allowed.is_none_or(|ids| ids.contains(id))).take(MENTIONS_PER_PARENT) {
            let passages = record.passages_of(document, PASSAGES_PER_DOCUMENT)?.into_iter();
            let scored = passages.map(|passage| (weights.overlap(&passage.indexed_text()).share, passage));
            if let Some((share, stored)) = scored.reduce(|best, next| if next.0 > best.0 { next } else { best }) {
                // It barely matches the query, so it inherits its parent's verdict.
                let rank = parent.rank * (INHERITED + EARNED * share);
                mentioned.push(Candidate { stored, rank, relevance: parent.relevance, signals: Signals::default() });
            }
        }
    }
    for mention in mentioned {
        match candidates.iter_mut().find(|candidate| candidate.stored.id == mention.stored.id) {
            Some(known) => {
                known.rank = known.rank.max(mention.rank);
                known.relevance = known.relevance.max(mention.relevance);
            }
            None => candidates.push(mention),
        }
    }
    sort(candidates);
    Ok(())
}

/// The other documents of its knowledge base that a passage links to or names, in order.
fn mentions(record: &Record, parent: &StoredPassage) -> Result<Vec<u64>, StoreError> {
    let knowledge = &parent.knowledge;
    let mut found = Vec::new();
    for link in &parent.passage.links {
        found.extend(linked(record, parent, link)?);
    }
    let words: Vec<_> = words(&parent.passage.text).collect();
    let mut start = 0;
    while start < words.len() {
        let (length, documents) = longest_title(record, knowledge, &words[start..])?;
        // A passage that says its own title is not pointing at a namesake.
        if !documents.contains(&parent.document) {
            found.extend(documents);
        }
        start += length.max(1);
    }
    let mut distinct = Vec::new();
    for id in found {
        if id != parent.document && !distinct.contains(&id) {
            distinct.push(id);
        }
    }
    Ok(distinct)
}

/// A link gives a document's name. A wiki link gives its title, or its file name without `.md`.
fn linked(record: &Record, parent: &StoredPassage, link: &str) -> Result<Vec<u64>, StoreError> {
    let folder = &parent.name[..parent.name.rfind('/').map_or(0, |slash| slash + 1)];
    for name in [link.into(), format!("{folder}{link}.md"), format!("{link}.md")] {
        if let Some(document) = record.document(&parent.knowledge, &name)? {
            return Ok(vec![document.id]);
        }
    }
    let key = title_key(link);
    Ok(titled(&record.titles_from(&parent.knowledge, &key, NAMESAKES + 1)?, &key))
}

/// The longest title with which `words` begin: its length in words, and the documents that have it.
fn longest_title(record: &Record, knowledge: &str, words: &[Word]) -> Result<(usize, Vec<u64>), StoreError> {
    let (mut key, mut longest) = (String::new(), (0, Vec::new()));
    for (index, word) in words.iter().enumerate() {
        key.extend([fold(word.text).as_str(), " "]);
        if index == 0 && is_stop_word(key.trim_end()) && !word.is_capitalised() {
            break;
        }
        let titles = record.titles_from(knowledge, &key, NAMESAKES + 1)?;
        if titles.is_empty() {
            break;
        }
        // One ordinary word, or two Han characters, would match by accident.
        let distinctive = match index {
            0 => word.is_capitalised() && !is_stop_word(key.trim_end()),
            1 => !word.is_unspaced() || words.len() > 2 && words[2].start > word.end(),
            _ => true,
        };
        let documents = titled(&titles, &key);
        if distinctive && !documents.is_empty() {
            longest = (index + 1, documents);
        }
    }
    Ok(longest)
}

fn titled(titles: &[(u64, String)], key: &str) -> Vec<u64> {
    let exact: Vec<_> = titles.iter().filter(|(_, title)| title == key).map(|&(id, _)| id).collect();
    if exact.len() > NAMESAKES { Vec::new() } else { exact }
}
