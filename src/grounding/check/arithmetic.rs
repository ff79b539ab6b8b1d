//! Whether a quantity that no reference gives follows from ones that they do.

use std::sync::LazyLock;

use super::{
    evidence::{Evidence, Origin},
    lexicon,
    quantity::{Quantity, is_near},
    statement::Statement,
    units::Dimension,
};

/// Operands come only from this many nearest sentences, since among enough numbers any sum can be found.
const MAX_SENTENCES: usize = 3;
const MAX_OPERANDS: usize = 12;
/// Arithmetic counts only with one of these words or a figure of the user's, since a wrong number may be a sum by
/// chance.
const CUES: &str = "total altogether combined together sum overall difference more less fewer extra left remaining \
    save cheaper longer shorter 共 合 总 差 剩 多 少";
/// Rounding to cents, or to a whole number of a hundred or more.
const ROUNDING: f64 = 0.005;

#[derive(Clone, Copy)]
struct Operand {
    amount: f64,
    dimension: Option<Dimension>,
    is_date: bool,
    sentence: usize,
    /// Whether the user gave it, or the claim shows it.
    is_in_play: bool,
}

/// The reference sentence with an operand from which `result` follows in one step, or as `a + b × c`.
pub(super) fn derive(result: &Quantity, claim: &Statement, evidence: &Evidence) -> Option<usize> {
    let (given, asked) = operands(result, claim, evidence);
    static CUE_KEYS: LazyLock<Vec<lexicon::Key>> =
        LazyLock::new(|| CUES.split_whitespace().map(lexicon::key).collect());
    let has_cue = claim.tokens.iter().any(|token| CUE_KEYS.contains(&token.key));
    let is_result = |amount: f64| is_near(amount.abs(), result.amount, if result.is_date() { 0.0 } else { ROUNDING });
    let all = || given.iter().chain(&asked);
    let periods = claim.tokens.iter().filter_map(|token| token.period);
    for a in given.iter().chain(&asked) {
        // A rate, for another period.
        let given_periods = || evidence.sentences[a.sentence].statement.tokens.iter().filter_map(|token| token.period);
        let mut ratios = periods.clone().flat_map(|to| {
            given_periods().filter(move |from| from.dimension == to.dimension).map(move |from| to.size / from.size)
        });
        if ratios.any(|ratio| {
            ratio != 1.0
                && is_result(a.amount * if ratio > 1.0 { ratio.round() } else { ratio.recip().round().recip() })
        }) {
            return Some(a.sentence);
        }
        for b in all().filter(|b| !std::ptr::eq(a, *b)) {
            let (x, y) = (a.amount, b.amount);
            let is_in_play = a.is_in_play || b.is_in_play;
            let is_sum = (has_cue || is_in_play) && (is_result(x + y) || is_result(x - y));
            let products = match a.dimension {
                Some(Dimension::Percent) => [x * y / 100.0, y + x * y / 100.0, y - x * y / 100.0],
                _ => [x * y, x / y, y / x],
            };
            let is_compound = || asked.iter().any(|c| is_result(x + y * c.amount));
            let follows = match (result.is_date(), a.is_date || b.is_date) {
                // A date is another date and a span of time, and two dates are such a span apart.
                (true, _) => is_sum && a.dimension == result.dimension() && b.dimension == Some(Dimension::Duration),
                (false, true) => {
                    is_result(x - y) && a.dimension == b.dimension && result.dimension() == Some(Dimension::Duration)
                }
                (false, false) => {
                    let are_alike = a.dimension == b.dimension || a.dimension.and(b.dimension).is_none();
                    (is_sum && are_alike) || (is_in_play && products.into_iter().any(is_result)) || is_compound()
                }
            };
            if follows {
                return Some(a.sentence);
            }
        }
    }
    None
}

/// The operands from the passages and tools, and those from the user.
fn operands(result: &Quantity, claim: &Statement, evidence: &Evidence) -> (Vec<Operand>, Vec<Operand>) {
    let is_users = |sentence: &usize| evidence.reference_of(*sentence).origin == Origin::User;
    let of = |sentence: usize| {
        let quantities = evidence.sentences[sentence].statement.firm_quantities();
        quantities.map(move |quantity| Operand {
            amount: quantity.amount,
            dimension: quantity.dimension(),
            is_date: quantity.is_date(),
            sentence,
            is_in_play: is_users(&sentence)
                || claim.firm_quantities().any(|own| own != result && own.agrees_with(quantity)),
        })
    };
    let shared = |sentence: usize| {
        let words = claim.content().chain(evidence.question.content());
        words.filter(|token| evidence.sentences[sentence].keys.contains(&token.key)).count()
    };
    let has_figures = |sentence: &usize| evidence.sentences[*sentence].statement.firm_quantities().next().is_some();
    let (users, mut others): (Vec<_>, Vec<_>) = (0..evidence.sentences.len()).filter(has_figures).partition(is_users);
    others.sort_by_cached_key(|&sentence| std::cmp::Reverse(shared(sentence)));
    let nearest = others.into_iter().take(MAX_SENTENCES).filter(|&sentence| shared(sentence) > 0);
    (
        nearest.flat_map(of).take(MAX_OPERANDS).collect(),
        users.into_iter().rev().flat_map(of).take(MAX_OPERANDS / 2).collect(),
    )
}
