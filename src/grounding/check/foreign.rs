//! The rule for a claim in another language than its passages: only its figures can be compared.

use whatlang::Detector;

use super::{
    claim::Claim,
    evidence::{Evidence, Origin},
    lexicon::Role,
    quantity::Quantity,
};
use crate::text::{clip, fold, is_stop_word, words};

/// The start of a passage is enough to tell its language.
const SAMPLE_BYTES: usize = 600;
/// English prose has at least one function word in this many.
const ENGLISH_RUN: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Figures {
    None,
    /// One passage has them all, in these sentences.
    Given(Vec<usize>),
    Missing,
}

/// Whether the claim is plainly in another language than a passage that it cites, or than its nearest.
pub(super) fn is_foreign(claim: &Claim, cited: &[usize], nearest: &[usize], evidence: &Evidence) -> bool {
    candidates(cited, nearest, evidence).next().is_some_and(|reference| is_foreign_to(claim, reference, evidence))
}

fn is_foreign_to(claim: &Claim, reference: usize, evidence: &Evidence) -> bool {
    let passage = &evidence.references[reference];
    // A short answer tells little of its language. A question that shares no word with the passage is in the same one.
    let is_apart =
        evidence.question.content().all(|token| token.role == Role::Name || !passage.keys.contains(&token.key));
    let said = if is_apart { format!("{} {}", claim.text, evidence.question_text) } else { claim.text.clone() };
    let texts = [&said, &passage.text].map(|text| clip(text, SAMPLE_BYTES));
    let [Some(own), Some(other)] = texts.map(whatlang::detect) else { return false };
    let between = Detector::with_allowlist(vec![own.lang(), other.lang()]);
    let is_clear = |text| between.detect(text).is_some_and(|found| found.is_reliable());
    // A few words are hard to place, but English ones are never without function words for long.
    let is_no_english = words(texts[0]).count() >= ENGLISH_RUN && !is_english(texts[0]) && is_english(texts[1]);
    own.lang() != other.lang() && (own.script() != other.script() || is_no_english || texts.into_iter().all(is_clear))
}

fn is_english(text: &str) -> bool {
    let function_words = words(text).filter(|word| word.text.len() > 1 && is_stop_word(&fold(word.text))).count();
    function_words * ENGLISH_RUN >= words(text).count()
}

pub(super) fn figures(claim: &Claim, cited: &[usize], nearest: &[usize], evidence: &Evidence) -> Figures {
    // A single digit is no evidence, since nearly every passage has one.
    let is_telling = |quantity: &Quantity| quantity.unit.is_some() || quantity.amount.abs() >= 10.0;
    if !claim.statement.firm_quantities().any(is_telling) {
        return Figures::None;
    }
    let is_users = |quantity: &Quantity| evidence.question.quantities.iter().any(|given| quantity.agrees_with(given));
    let wanted: Vec<_> = claim.statement.firm_quantities().filter(|quantity| !is_users(quantity)).collect();
    let giving = |reference: usize, quantity: &Quantity| {
        let gives = |given: &Quantity| !given.is_vague && quantity.agrees_with(given);
        evidence
            .body_of(reference)
            .find(|&sentence| evidence.sentences[sentence].statement.quantities.iter().any(gives))
    };
    let all_in =
        |reference: usize| wanted.iter().map(|quantity| giving(reference, quantity)).collect::<Option<Vec<_>>>();
    let if_foreign = |reference: usize| all_in(reference).filter(|_| is_foreign_to(claim, reference, evidence));
    match candidates(cited, nearest, evidence).find_map(if_foreign) {
        Some(sentences) if sentences.is_empty() => Figures::None,
        Some(sentences) => Figures::Given(sentences),
        None => Figures::Missing,
    }
}

/// The passages that the claim may be about, the likeliest first.
pub(super) fn candidates(cited: &[usize], nearest: &[usize], evidence: &Evidence) -> impl Iterator<Item = usize> {
    let all = || 0..evidence.references.len();
    let named = all()
        .filter(|&reference| matches!(evidence.references[reference].origin, Origin::Passage(n) if cited.contains(&n)));
    let near = nearest.iter().map(|&sentence| evidence.sentences[sentence].reference);
    named
        .chain(near)
        .chain(all())
        .filter(|&reference| matches!(evidence.references[reference].origin, Origin::Passage(_)))
}
