//! Fits each match to the prompt: a short one grows into its section, and a long one is cut to its best sentences.

use std::ops::Range;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{fusion::Candidate, relevance::Weights};
use crate::{
    index::{Record, StoreError, StoredPassage},
    text::{estimate_tokens, sentences},
    wire::Source,
};

const REACH: u64 = 8;
const PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

pub(super) fn into_sources(
    record: &Record,
    candidates: &[Candidate],
    weights: &Weights,
    limit: usize,
    budget: Option<usize>,
) -> Result<Vec<Source>, StoreError> {
    let mut sources: Vec<Source> = Vec::new();
    for Candidate { stored, relevance, .. } in candidates {
        let taken = |id: u64| sources.iter().any(|source| source.covers.contains(&id));
        if sources.len() == limit || taken(stored.id) {
            continue;
        }
        let alone = stored.id..stored.id + 1;
        let (covers, text) = match budget {
            None => (alone, stored.passage.text.clone()),
            Some(budget) if estimate_tokens(&stored.passage.text) > budget => {
                (alone, excerpt(&stored.passage.text, budget, weights))
            }
            Some(budget) => widen(stored, record.section(stored, REACH)?, budget, taken),
        };
        // Callers sort and cut by score, so it never rises down the list.
        let score = sources.last().map_or(1.0, |above| above.score).min((f64::from(*relevance) * 1e3).round() / 1e3);
        let StoredPassage { id, document, knowledge, name, title, uri, passage, .. } = stored.clone();
        let route = || format!("/documents/{}", utf8_percent_encode(&format!("{knowledge}/{name}"), PATH));
        let (uri, headings, page) = (uri.unwrap_or_else(route), passage.headings, passage.page);
        let (file_id, filename) = record.file_of(document)?.unzip();
        sources.push(Source {
            knowledge,
            document: name,
            title,
            headings,
            uri,
            page,
            text,
            score,
            file_id,
            filename,
            passage: id,
            covers,
        });
    }
    Ok(sources)
}

/// Adds neighbours, after and before in turn, while they fit. They must be on the page that will be cited.
fn widen(
    centre: &StoredPassage,
    section: Vec<StoredPassage>,
    budget: usize,
    taken: impl Fn(u64) -> bool,
) -> (Range<u64>, String) {
    let mut covers = centre.id..centre.id + 1;
    let mut text = centre.passage.text.clone();
    let fitting = |id: u64, text: &str| {
        let neighbour = &section.iter().find(|other| other.id == id && !taken(id))?.passage;
        let fits = estimate_tokens(text) + estimate_tokens(&neighbour.text) <= budget;
        (fits && neighbour.page == centre.passage.page).then_some(&neighbour.text)
    };
    loop {
        let before = covers.clone();
        if let Some(next) = fitting(covers.end, &text) {
            (text, covers.end) = (format!("{text}\n\n{next}"), covers.end + 1);
        }
        if let Some(previous) = fitting(covers.start - 1, &text) {
            (text, covers.start) = (format!("{previous}\n\n{text}"), covers.start - 1);
        }
        if covers == before {
            return (covers, text);
        }
    }
}

/// The run of sentences within `budget` that has most of the query; of equals, the first.
fn excerpt(text: &str, budget: usize, weights: &Weights) -> String {
    let sentences: Vec<_> = sentences(text).collect();
    let runs = (0..sentences.len()).map(|start| {
        let mut run = sentences[start].to_owned();
        for sentence in &sentences[start + 1..] {
            if estimate_tokens(&run) + estimate_tokens(sentence) > budget {
                break;
            }
            run.push_str(sentence);
        }
        (weights.overlap(&run).share, run)
    });
    let best = runs.reduce(|best, next| if next.0 > best.0 { next } else { best });
    best.map_or_else(String::new, |(_, run)| run.trim().into())
}
