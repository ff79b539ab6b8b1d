//! Follows mentions: a document that a top passage links to or names is a candidate too.

use std::ops::Range;

use super::fusion::{Candidate, Scorer, sort};
use crate::{
    fitted::fitted,
    index::{DocumentSet, Record, StoreError, StoredPassage, Titles},
    text::{Word, fold, is_stop_word, title_key, words},
};

const PARENTS: usize = 3;
/// Mentions are followed only from a match of at least this relevance.
const MIN_PARENT_RELEVANCE: f32 = 0.3;

// Fitted on the first 200 questions of 2WikiMultihopQA. `benches/fit.py evidence` fits them again.
fitted! {
    /// A good match has this share of the parent's relevance, and a relevance of `GOOD`.
    NEARLY_AS_RELEVANT = 0.75;
    GOOD = 0.45;
}

const MENTIONS_PER_PARENT: usize = 8;
/// A title that more documents than this share is too ambiguous to follow.
const NAMESAKES: usize = 3;
const PASSAGES_PER_DOCUMENT: u32 = 64;
/// The share of its parent's rank that a mention inherits, and what it can add by matching the query itself.
const INHERITED: f32 = 0.75;
const EARNED: f32 = 0.24;

/// A mention barely matches the query, so it takes its rank from its parent, but stays below every good match:
/// one that is relevant in itself, nearly as relevant as the parent, and more relevant than the mention.
pub(super) fn follow(
    record: &Record,
    candidates: &mut Vec<Candidate>,
    scorer: &Scorer,
    allowed: Option<&DocumentSet>,
) -> Result<(), StoreError> {
    let mut mentioned = Vec::new();
    for parent in
        candidates.iter().take(PARENTS).filter(|parent| parent.is_stored() && parent.relevance >= MIN_PARENT_RELEVANCE)
    {
        let documents = mentions(record, &parent.stored)?.into_iter();
        for document in documents.filter(|id| allowed.is_none_or(|ids| ids.contains(*id))).take(MENTIONS_PER_PARENT) {
            let passages = record.passages.of(document, PASSAGES_PER_DOCUMENT)?.into_iter();
            let scored = passages.map(|passage| (scorer.weights.overlap_of(&passage), passage));
            let best = scored.reduce(|best, next| if next.0.share > best.0.share { next } else { best });
            let Some((overlap, stored)) = best else { continue };
            let relevance = scorer.relevance(record, &stored)?;
            let least = (parent.relevance * *NEARLY_AS_RELEVANT).max(*GOOD).max(relevance.next_up());
            let better = candidates.iter().filter(|other| other.relevance >= least).map(|other| other.rank.next_down());
            let rank = better.fold(parent.rank * (INHERITED + EARNED * overlap.share), f32::min);
            mentioned.push(Candidate { is_indirect: true, ..Candidate::new(stored, rank, relevance) });
        }
    }
    for mention in mentioned {
        match candidates.iter_mut().find(|candidate| candidate.stored.id == mention.stored.id) {
            Some(known) if known.rank < mention.rank => (known.rank, known.is_indirect) = (mention.rank, true),
            Some(_) => {}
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
    let possible = record.titles.with(|titles| possible_titles(titles, knowledge, &parent.passage.text))?;
    let mut taken_until = 0;
    for (span, key) in possible {
        if span.start >= taken_until {
            let documents = titled(record, knowledge, &key)?;
            if !documents.is_empty() {
                taken_until = span.end;
            }
            // A passage that says its own title is not pointing at a namesake.
            if !documents.contains(&parent.document) {
                found.extend(documents);
            }
        }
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
        if let Some(document) = record.documents.get(&parent.knowledge, &name)? {
            return Ok(vec![document.id]);
        }
    }
    titled(record, &parent.knowledge, &title_key(link))
}

/// The runs of words that may be titles, with their keys: from left to right, and the longest first.
fn possible_titles(titles: &Titles, knowledge: &str, text: &str) -> Vec<(Range<usize>, String)> {
    let words: Vec<_> = words(text).collect();
    let (mut possible, mut key) = (Vec::new(), String::new());
    for start in 0..words.len() {
        let (run, first) = (&words[start..], possible.len());
        key.clear();
        for (index, word) in run.iter().enumerate() {
            key.extend([fold(word.text).as_str(), " "]);
            let Some(is_whole) = titles.begin_with(knowledge, &key) else { break };
            let opens_with_stop_word = index == 0 && is_stop_word(key.trim_end());
            if opens_with_stop_word && !word.is_capitalised() {
                break;
            }
            // One ordinary word, or two Han characters, would match by accident.
            let distinctive = match index {
                0 => word.is_capitalised() && !opens_with_stop_word && !opens_sentence(text, &words, start),
                1 => !word.is_unspaced() || run.len() > 2 && run[2].start > word.end(),
                _ => true,
            };
            if distinctive && is_whole {
                possible.insert(first, (start..start + index + 1, key.clone()));
            }
        }
    }
    possible
}

/// Whether a word would have a capital anyway: it opens a sentence, a line, a list item or a table's cell.
fn opens_sentence(text: &str, words: &[Word], index: usize) -> bool {
    let between = |before: usize| &text[words[before].end()..words[index].start];
    index.checked_sub(1).is_none_or(|before| between(before).contains(['.', '!', '?', ':', ';', '|', '\n']))
}

fn titled(record: &Record, knowledge: &str, key: &str) -> Result<Vec<u64>, StoreError> {
    let documents = record.titles.documents(knowledge, key, NAMESAKES + 1)?;
    Ok(if documents.len() > NAMESAKES { Vec::new() } else { documents })
}
