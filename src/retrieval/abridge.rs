//! Fits a run of sections to a budget, in order. Where they are too long, each keeps its opening.

use std::ops::Range;

use crate::{
    index::StoredPassage,
    text::{estimate_tokens, sentences},
};

/// A shorter opening says nothing, so with too many sections the last ones are left out.
const MIN_OPENING_TOKENS: usize = 40;
const CUT: &str = " …";

/// A passage as it will be shown, after its heading if it opens a section.
pub(super) struct Piece {
    /// Its position in the run.
    pub index: usize,
    pub text: String,
    pub is_whole: bool,
}

/// The pieces that fit in `budget`, and whether nothing was left out. The first `depth` headings are in the label.
pub(super) fn fit(passages: &[StoredPassage], depth: usize, budget: usize) -> (Vec<Piece>, bool) {
    let texts: Vec<_> = (0..passages.len()).map(|index| with_heading(passages, index, depth)).collect();
    let sections = sections(passages);
    let cost = |text: &String| estimate_tokens(text) + 1;
    let costs: Vec<usize> = sections.iter().map(|section| texts[section.clone()].iter().map(cost).sum()).collect();
    let (mut pieces, mut left) = (Vec::new(), budget);
    for (at, section) in sections.into_iter().enumerate() {
        // Worked out afresh, since an opening ends at a sentence and leaves a little for the next.
        let mut allowance = fair_share(&costs[at..], left).max(MIN_OPENING_TOKENS).min(left);
        for index in section {
            let is_whole = cost(&texts[index]) <= allowance;
            let text = if is_whole { texts[index].clone() } else { opening(&texts[index], allowance) };
            (allowance, left) = (allowance.saturating_sub(cost(&text)), left.saturating_sub(cost(&text)));
            pieces.extend((!text.is_empty()).then_some(Piece { index, text, is_whole }));
            if !is_whole {
                break;
            }
        }
        if left < MIN_OPENING_TOKENS && costs.get(at + 1).is_some_and(|&next| next > left) {
            break;
        }
    }
    let is_whole = pieces.len() == passages.len() && pieces.iter().all(|piece| piece.is_whole);
    (pieces, is_whole)
}

fn sections(passages: &[StoredPassage]) -> Vec<Range<usize>> {
    let runs = passages.chunk_by(|a, b| a.passage.headings == b.passage.headings);
    let range = |end: &mut usize, run: &[StoredPassage]| {
        *end += run.len();
        Some(*end - run.len()..*end)
    };
    runs.scan(0, range).collect()
}

fn with_heading(passages: &[StoredPassage], index: usize, depth: usize) -> String {
    let own = &passages[index].passage;
    let before = index.checked_sub(1).map_or(&[][..], |before| &passages[before].passage.headings);
    let shared = own.headings.iter().zip(before).take_while(|(own, before)| own == before).count().max(depth);
    let new = own.headings.iter().enumerate().skip(shared);
    let lines: String = new.map(|(level, heading)| format!("{} {heading}\n", "#".repeat(level + 2))).collect();
    lines + &own.text
}

/// The largest size that, given to every section that needs it, keeps them all within `budget`.
fn fair_share(costs: &[usize], mut budget: usize) -> usize {
    let mut sorted = costs.to_vec();
    sorted.sort_unstable();
    for (done, &cost) in sorted.iter().enumerate() {
        let share = budget / (sorted.len() - done);
        if cost > share {
            return share;
        }
        budget -= cost;
    }
    usize::MAX
}

/// The first sentences within `budget`, or the first words if that would leave most of it unused.
fn opening(text: &str, budget: usize) -> String {
    let fits = |end: &usize| estimate_tokens(&text[..*end]) + estimate_tokens(CUT) < budget;
    let ends = sentences(text).scan(0, |end, sentence| {
        *end += sentence.len();
        Some(*end)
    });
    let by_sentence = ends.take_while(fits).last().filter(|&end| estimate_tokens(&text[..end]) * 2 >= budget);
    let breaks = text.char_indices().filter(|(_, c)| c.is_whitespace() || c.len_utf8() > 2).map(|(at, _)| at);
    let end = by_sentence.or_else(|| breaks.take_while(fits).last()).filter(|_| budget * 2 >= MIN_OPENING_TOKENS);
    end.map(|end| format!("{}{CUT}", &text[..end])).unwrap_or_default()
}
