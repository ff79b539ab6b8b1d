//! Reads a document, a section or a table's matching rows in order, for a summary or a list.

use std::collections::BTreeMap;

use super::{
    abridge::{self, Piece},
    fusion::Candidate,
    packing::Budget,
    relevance::Weights,
};
use crate::{
    index::{Record, StoreError, StoredPassage},
    query::Intent,
    report::{Coverage, Source},
    text::estimate_tokens,
};

/// The best matches, among whose documents and sections the meant one is looked for.
const CANDIDATES: usize = 8;
/// A title or heading names the subject if it has this share of the query.
const NAMES: f32 = 0.45;
const MIN_TABLE_RELEVANCE: f32 = 0.2;
const MAX_PASSAGES: u32 = 2000;

type Read = (Vec<Source>, Coverage);

/// `None` if the query names no one document or section, so that the best matches must do.
pub(super) fn read_named(
    record: &Record,
    candidates: &[Candidate],
    weights: &Weights,
    intent: Intent,
    budget: Budget,
) -> Result<Option<Read>, StoreError> {
    let mut named = Vec::new();
    for candidate in candidates.iter().take(CANDIDATES).filter(|c| c.is_stored() && !c.edition.is_replaced) {
        let StoredPassage { name, title, passage, .. } = &candidate.stored;
        for (depth, label) in [title].into_iter().chain(&passage.headings).enumerate() {
            let overlap = weights.overlap_under(name, &format!("{title}\n{}", passage.headings[..depth].join("\n")));
            let fit = (overlap.has_file_name, overlap.share, !candidate.edition.is_retired, weights.has_all_of(label));
            named.extend((overlap.has_file_name || overlap.share >= NAMES).then_some((fit, candidate, depth)));
        }
    }
    // Of equals, the better match's and the outermost.
    let best = named.iter().reduce(|best, next| if next.0 > best.0 { next } else { best });
    let is_rival = |(fit, other, _): &(_, &Candidate, _), (best, meant, _): &(_, &Candidate, _)| {
        fit == best && other.stored.document != meant.stored.document && !other.edition.precedes(&meant.edition)
    };
    let best = best.filter(|best| !named.iter().any(|other| is_rival(other, best)));
    // A table is asked for by the values in its rows, which its title lacks.
    let table = candidates
        .first()
        .filter(|first| first.is_stored() && first.relevance >= MIN_TABLE_RELEVANCE && is_table(&first.stored));
    let (candidate, depth) = match (best, table) {
        (Some(((false, ..), ..)) | None, Some(table)) if intent == Intent::List => {
            (table, table.stored.passage.headings.len())
        }
        (Some(&(_, candidate, depth)), _) => (candidate, depth),
        (None, _) => return Ok(None),
    };
    read(record, candidate, depth, Some(weights).filter(|_| is_table(&candidate.stored)), budget).map(Some)
}

/// Reads what lies under the first `depth` headings of `candidate`. A table that is too long is filtered by `rows`.
pub(super) fn read(
    record: &Record,
    candidate: &Candidate,
    depth: usize,
    rows: Option<&Weights>,
    budget: Budget,
) -> Result<Read, StoreError> {
    let path = &candidate.stored.passage.headings[..depth];
    let mut passages = record.passages.under(candidate.stored.document, path, MAX_PASSAGES)?;
    let is_all = passages.len() < MAX_PASSAGES as usize;
    let mut template = candidate.source(record)?;
    template.headings.truncate(depth);

    let size = budget.passage_tokens.unwrap_or(usize::MAX);
    let total = budget.tokens.unwrap_or(size.saturating_mul(budget.passages));
    let length: usize = passages.iter().map(|stored| estimate_tokens(&stored.passage.text)).sum();
    let is_filtered =
        rows.is_some_and(|weights| length > total && keep_matching_rows(&mut passages, weights, total * 3 / 4));
    // How many labels there will be depends on the text that they leave room for.
    let mut room = total.saturating_sub(template.label_tokens());
    loop {
        let (pieces, is_whole) = abridge::fit(&passages, depth, room);
        let mut sources = group(&passages, pieces, &template, size, is_filtered);
        let cost: usize = sources.iter().map(Source::tokens).sum();
        if cost > total && room > 0 {
            room = room.saturating_sub(cost - total).min(room - room.div_ceil(32)).max(room / 2);
            continue;
        }
        let coverage = match is_all && is_whole && sources.len() <= budget.passages {
            true if is_filtered => Coverage::Rows,
            true => Coverage::Whole,
            false => Coverage::Part,
        };
        sources.truncate(budget.passages);
        return Ok((sources, coverage));
    }
}

/// Joins neighbours on one page into passages of up to `size`, so that a label is not spent on each short section.
fn group(
    passages: &[StoredPassage],
    pieces: Vec<Piece>,
    template: &Source,
    size: usize,
    is_filtered: bool,
) -> Vec<Source> {
    let mut sources: Vec<Source> = Vec::new();
    for Piece { index, text, is_whole } in pieces {
        let StoredPassage { id, passage, .. } = &passages[index];
        let fits = |last: &&mut Source| {
            last.page == passage.page && estimate_tokens(&last.text) + estimate_tokens(&text) < size
        };
        match sources.last_mut().filter(fits) {
            Some(last) => last.text.extend(["\n\n", &text]),
            None => {
                sources.push(Source { text, page: passage.page, passage: *id, covers: *id..*id, ..template.clone() })
            }
        }
        // What was cut does not count as being in the prompt, so a later search can still bring it.
        if let Some(last) = sources.last_mut().filter(|last| is_whole && !is_filtered && last.covers.end == *id) {
            last.covers.end += 1;
        }
    }
    sources
}

/// Every reader writes a table's rows as lines of `label: value; label: value`.
fn is_table(stored: &StoredPassage) -> bool {
    let lines = || stored.passage.text.lines().filter(|line| !line.is_empty());
    lines().filter(|line| line.contains(": ") && line.contains("; ")).count() * 2 > lines().count()
}

/// Keeps the rows that have most of the query's terms, and those with fewer if they fit in `budget` too.
/// False, with nothing changed, if no row stands out.
fn keep_matching_rows(passages: &mut Vec<StoredPassage>, weights: &Weights, budget: usize) -> bool {
    let counts = |stored: &StoredPassage| stored.passage.text.lines().map(|row| weights.count_in(row)).collect();
    let counts: Vec<Vec<usize>> = passages.iter().map(counts).collect();
    let mut tokens_by_count = BTreeMap::new();
    for (row, &count) in passages.iter().flat_map(|stored| stored.passage.text.lines()).zip(counts.iter().flatten()) {
        *tokens_by_count.entry(count).or_insert(0) += estimate_tokens(row) + 1;
    }
    // The lowest count is dropped, since every row matches the column names.
    tokens_by_count.pop_first();
    let Some((mut least, mut tokens)) = tokens_by_count.pop_last() else { return false };
    while let Some((count, more)) = tokens_by_count.pop_last().filter(|(_, more)| tokens + more <= budget) {
        (least, tokens) = (count, tokens + more);
    }
    for (stored, counts) in passages.iter_mut().zip(&counts) {
        let matching = stored.passage.text.lines().zip(counts).filter(|(_, count)| **count >= least);
        stored.passage.text = matching.map(|(row, _)| row).collect::<Vec<_>>().join("\n");
    }
    passages.retain(|stored| !stored.passage.text.is_empty());
    true
}
