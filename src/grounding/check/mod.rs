//! The check of one sentence against the evidence: rules first, and then an entailment model if it could change the
//! ruling.

mod alignment;
mod amounts;
mod arithmetic;
mod claim;
mod comparison;
mod evidence;
mod foreign;
mod lexicon;
mod numerals;
mod polarity;
mod quantity;
mod quotes;
mod statement;
mod subject;
#[cfg(test)]
mod tests;
mod units;
mod weighing;

use amounts::Finding;
pub(crate) use claim::subject_of;
use claim::{Claim, Utterance};
use comparison::Comparison;
pub(super) use evidence::{Evidence, Origin};
use foreign::Figures;

use super::{Quote, Ruling};
use crate::report::{Entailment, Pair, Verdict};

/// A shorter line of code, such as a closing brace, is in any passage that has code.
const MIN_CODE_BYTES: usize = 8;

/// What the rules found. It does not borrow the evidence, so it can wait for the entailment model.
#[derive(Debug, Clone)]
pub(crate) struct Check(Kind);

#[derive(Debug, Clone)]
enum Kind {
    Decided(Ruling),
    Open(Box<Open>),
}

/// A claim whose ruling depends on the entailment model.
#[derive(Debug, Clone)]
struct Open {
    basis: Basis,
    /// The nearest words of each reference that the claim may rest on, the best reference first.
    support: Vec<Quote>,
    pair: Pair,
}

#[derive(Debug, Clone)]
enum Basis {
    Words(Comparison),
    /// The claim is in another language than its references.
    Foreign {
        has_figures: bool,
    },
}

impl Check {
    pub(super) fn of(sentence: &str, cited: &[usize], evidence: &Evidence) -> Self {
        Self(match Utterance::of(sentence, true) {
            Utterance::Claim(claim) => of_claim(&claim, cited, evidence),
            Utterance::Admission => of_admission(sentence, cited, evidence),
            Utterance::Other => Kind::Decided(Ruling::NoFact),
        })
    }

    /// Code states no fact, but a line that is copied from a passage may cite it.
    pub(super) fn of_code(line: &str, evidence: &Evidence) -> Self {
        let line = line.trim_matches(|c: char| c.is_whitespace() || c == '`');
        let has_line = |reference: &&evidence::Reference| line.len() >= MIN_CODE_BYTES && reference.text.contains(line);
        let passage = evidence.references.iter().filter(has_line).find_map(|reference| reference.origin.passage());
        let copied = |passage| Ruling::Supported(vec![Quote { passage: Some(passage), text: line.into() }]);
        Self(Kind::Decided(passage.map_or(Ruling::NoFact, copied)))
    }

    /// What to ask the entailment model, unless no answer of its could change the ruling.
    pub(crate) fn pair(&self) -> Option<&Pair> {
        match &self.0 {
            Kind::Decided(_) => None,
            Kind::Open(open) => Some(&open.pair),
        }
    }

    /// With no `entailment`, the rules decide alone.
    pub(crate) fn rule(&self, entailment: Option<Entailment>) -> Ruling {
        let Open { basis, support, .. } = match &self.0 {
            Kind::Decided(ruling) => return ruling.clone(),
            Kind::Open(open) => &**open,
        };
        let verdict = match (entailment, basis) {
            (Some(entailment), _) if entailment.is_final => weighing::by_chat_model(entailment),
            (_, Basis::Words(comparison)) => weighing::by_words(comparison, entailment),
            (_, Basis::Foreign { has_figures }) => weighing::across_languages(*has_figures, entailment),
        };
        match (verdict, support.first()) {
            (Verdict::Supported, Some(_)) => Ruling::Supported(support.clone()),
            (Verdict::Contradicted, Some(quote)) => Ruling::Contradicted(quote.clone()),
            (Verdict::Unchecked, _) => Ruling::Unchecked,
            _ => Ruling::Unsupported { has_specifics: matches!(basis, Basis::Words(words) if words.new_names > 0) },
        }
    }
}

/// "Claims with no reference are refused" sounds like an admission, but is a claim if a passage says so.
fn of_admission(sentence: &str, cited: &[usize], evidence: &Evidence) -> Kind {
    let is_quoted = |claim: &Claim| {
        let found = Comparison::of(claim, &[], cited, evidence);
        let nearest = found.nearest.first().filter(|_| !weighing::is_mostly_new(&found));
        nearest.is_some_and(|&nearest| claim::sounds_unsure(evidence.text_of(nearest)))
    };
    match Utterance::of(sentence, false) {
        Utterance::Claim(claim) if is_quoted(&claim) => of_claim(&claim, cited, evidence),
        _ => Kind::Decided(Ruling::Admission),
    }
}

fn of_claim(claim: &Claim, cited: &[usize], evidence: &Evidence) -> Kind {
    let amounts = amounts::check(&claim.statement, evidence);
    let comparison = Comparison::of(claim, &amounts, cited, evidence);
    let nearest = &comparison.nearest;
    if weighing::is_mostly_new(&comparison) && foreign::is_foreign(claim, cited, nearest, evidence) {
        return of_foreign_claim(claim, cited, nearest, evidence);
    }
    let support = || quotes::supporting(&claim.statement, nearest, cited, evidence);
    Kind::Decided(match comparison.amounts {
        Some(Finding::Contradicted(sentence) | Finding::Swapped { rival: sentence, .. }) => {
            Ruling::Contradicted(quotes::of(&[sentence], evidence))
        }
        Some(Finding::Missing) => Ruling::Unsupported { has_specifics: true },
        // "It is not allowed" has no word to look for.
        _ if comparison.size == 0.0 && nearest.is_empty() => Ruling::Unchecked,
        _ if nearest.is_empty() => Ruling::Unsupported { has_specifics: comparison.new_names > 0 },
        _ if comparison.is_copy => Ruling::Supported(support()),
        _ => {
            let (support, pair) =
                (support(), Pair { premise: quotes::premise(nearest, evidence), hypothesis: claim.plain_text() });
            return Kind::Open(Box::new(Open { basis: Basis::Words(comparison), support, pair }));
        }
    })
}

fn of_foreign_claim(claim: &Claim, cited: &[usize], nearest: &[usize], evidence: &Evidence) -> Kind {
    let (sentences, has_figures) = match foreign::figures(claim, cited, nearest, evidence) {
        Figures::Missing => return Kind::Decided(Ruling::Unsupported { has_specifics: true }),
        Figures::Given(sentences) => (sentences, true),
        Figures::None => {
            let likeliest = foreign::candidates(cited, nearest, evidence).take(1);
            (likeliest.flat_map(|reference| evidence.body_of(reference)).collect(), false)
        }
    };
    if sentences.is_empty() {
        return Kind::Decided(Ruling::Unchecked);
    }
    let quote = quotes::of(&sentences, evidence);
    let premise = if has_figures { quotes::premise(&sentences, evidence) } else { quote.text.clone() };
    let pair = Pair { premise, hypothesis: claim.plain_text() };
    Kind::Open(Box::new(Open { basis: Basis::Foreign { has_figures }, support: vec![quote], pair }))
}
