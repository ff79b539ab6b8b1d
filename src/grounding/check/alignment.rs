//! Lines a claim up with a reference sentence, to find the one place where it says something else.

use super::statement::{Statement, Token};

/// The most words that count as one replaced phrase.
const MAX_REPLACED: f32 = 2.0;
/// The least that two sentences share, for the rest to be read as a change to the same sentence.
const MIN_SHARED: f32 = 1.0;

/// Words of the claim, and those that the reference has between the same neighbours.
pub(super) struct Replacement<'a> {
    pub own: &'a [Token],
    pub given: &'a [Token],
}

/// The replacement, if it is all that the claim changes. `is_known` holds for words that may stand anywhere.
pub(super) fn sole_replacement<'a>(
    claim: &'a Statement,
    reference: &'a Statement,
    is_known: impl Fn(&Token) -> bool,
) -> Option<Replacement<'a>> {
    let (own, given) = (&claim.tokens[..], &reference.tokens[..]);
    let anchors = common_subsequence(own, given);
    let weight = |tokens: &[Token]| tokens.iter().map(Token::weight).sum::<f32>();
    if anchors.iter().map(|&(at, _)| own[at].weight()).sum::<f32>() < MIN_SHARED {
        return None;
    }
    let starts = [(0, 0)].into_iter().chain(anchors.iter().map(|&(a, b)| (a + 1, b + 1)));
    let ends = anchors.iter().copied().chain([(own.len(), given.len())]);
    let mut found = None;
    for ((from, given_from), (to, given_to)) in starts.zip(ends) {
        // At either end, the reference may go on to say much else.
        let clause = |at: usize| given.get(at).map(|token| token.clause);
        let edge = if from == 0 { clause(given_to) } else { clause(given_from.wrapping_sub(1)) };
        let gap = &given[given_from..given_to];
        let is_inside = from > 0 && to < own.len();
        let gap = gap
            .chunk_by(|a, b| is_inside || a.clause == b.clause)
            .find(|part| is_inside || Some(part[0].clause) == edge);
        let (run, gap) = (&own[from..to], gap.unwrap_or_default());
        let is_left_out = |token: &Token| token.weight() > 0.0 && own.iter().all(|own| own.key != token.key);
        let is_replaced =
            weight(run) > 0.0 && gap.iter().any(is_left_out) && weight(run).max(weight(gap)) <= MAX_REPLACED;
        if is_replaced && found.is_none() {
            found = Some(Replacement { own: run, given: gap });
        } else if run.iter().any(|token| token.weight() > 0.0 && !is_known(token)) {
            return None;
        }
    }
    found
}

/// The places of the words that both have in the same order. Content words count double.
fn common_subsequence(a: &[Token], b: &[Token]) -> Vec<(usize, usize)> {
    let width = b.len() + 1;
    let mut best = vec![0_u16; (a.len() + 1) * width];
    let matched = |best: &[u16], i: usize, j: usize| {
        (a[i].key == b[j].key).then(|| best[(i + 1) * width + j + 1] + 1 + u16::from(a[i].weight() > 0.0))
    };
    for i in (0..a.len()).rev() {
        for j in (0..b.len()).rev() {
            let skipped = best[(i + 1) * width + j].max(best[i * width + j + 1]);
            best[i * width + j] = matched(&best, i, j).unwrap_or(0).max(skipped);
        }
    }
    let (mut i, mut j, mut anchors) = (0, 0, Vec::new());
    while i < a.len() && j < b.len() {
        // Skipping first puts each word as late as it can be, next to those that follow it.
        if best[i * width + j + 1] == best[i * width + j] && anchors.is_empty() {
            j += 1;
        } else if matched(&best, i, j) == Some(best[i * width + j]) {
            anchors.push((i, j));
            (i, j) = (i + 1, j + 1);
        } else if best[(i + 1) * width + j] == best[i * width + j] {
            i += 1;
        } else {
            j += 1;
        }
    }
    anchors
}
