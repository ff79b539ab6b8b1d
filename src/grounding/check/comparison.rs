//! The rules for words: which reference sentences are nearest to a claim, what it adds to them, and what it changes.

use std::collections::BTreeSet;

use super::{
    alignment::{self, Replacement},
    amounts::Finding,
    claim::Claim,
    evidence::{Evidence, Origin},
    lexicon::{self, Role},
    polarity,
    statement::{Statement, Token, is_negative},
};

/// Added to a claim's size, so that one new word does not make a short sentence unsupported.
const SIZE_PRIOR: f32 = 4.0;
/// What a word counts for when a sentence only implies it, by its antecedent.
const IMPLIED: f32 = 0.6;
/// What a quantity counts for in choosing the nearest sentence, in words.
const QUANTITY_WEIGHT: f32 = 1.5;
const MAX_NEAREST: usize = 3;
/// A further sentence is worth reading if it has this many words that the nearer ones lack.
const MIN_GAIN: f32 = 0.9;
/// The share of a clause that must be new for it to count as an addition.
const NEW_CLAUSE: f32 = 0.65;
/// A claim follows a sentence closely if that lacks no more than this share of its words.
const CLOSE: f32 = 0.25;
/// Beyond this share, the two are on different subjects.
const NEAR: f32 = 0.5;
const BEFORE_A_NOUN: &str = "a an the your our their for of to in on at by with from 的 在 对";

#[derive(Debug, Default, Clone)]
pub(super) struct Comparison {
    /// The reference sentences that together have most of the claim, the nearest first.
    pub nearest: Vec<usize>,
    /// How many references they come from.
    pub references: usize,
    /// The claim's size in words.
    pub size: f32,
    /// How many of them are not in the nearest sentence, in none of the nearest, and in none of their references.
    pub beyond_first: f32,
    pub beyond_nearest: f32,
    pub beyond_references: f32,
    /// The new words of a clause that no reference has a counterpart of.
    pub addition: f32,
    /// The worst that was found of any of its quantities.
    pub amounts: Option<Finding>,
    /// Names that no reference has.
    pub new_names: usize,
    pub change: Option<Change>,
    /// Whether the nearest sentence has the claim word for word.
    pub is_copy: bool,
    pub is_conclusion: bool,
}

/// A way in which a claim departs from a reference sentence that it otherwise follows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    /// Another word in the same place, which may be a synonym.
    Word,
    /// A negation or an opposite, in a sentence that is otherwise reworded.
    Sense,
    /// In the same place, a word that the reference uses for something else.
    Swap,
    /// Another name or party in the same place.
    Name,
    /// A negation or an opposite, and nothing else.
    Reversal,
}

impl Comparison {
    pub(super) fn of(
        Claim { text, statement: claim, is_conclusion }: &Claim,
        amounts: &[Finding],
        cited: &[usize],
        evidence: &Evidence,
    ) -> Self {
        let tokens: Vec<_> = claim.content().collect();
        let (mut nearest, credits) = nearest(claim, &tokens, amounts, cited, evidence);
        let lacking = |credit: &dyn Fn(usize, &Token) -> f32| {
            tokens.iter().enumerate().map(|(at, token)| token.weight() * (1.0 - credit(at, token))).sum::<f32>()
        };
        let in_references =
            |token: &Token| token.credit(|key| nearest.iter().any(|&at| evidence.reference_of(at).keys.contains(&key)));
        let is_new_name = |token: &&&Token| {
            token.role == Role::Name && !evidence.has(token.key) && !is_acronym(&text[token.bytes.clone()], evidence)
        };
        let size = lacking(&|_, _| 0.0);
        let beyond_first = lacking(&|_, token| nearest.first().map_or(0.0, |&first| credit(token, first, evidence)));
        let (beyond_references, addition) = (lacking(&|_, token| in_references(token)), addition(claim, in_references));
        let mut change =
            nearest.first().and_then(|&first| change(claim, first, beyond_first / size.max(1.0), evidence));
        let is_denied = |&sentence: &usize| {
            let reference = &evidence.sentences[sentence].statement;
            polarity::denies_verbatim(claim, reference) && polarity::is_reversed(claim, reference)
        };
        let has_negation = |&sentence: &usize| is_negative(&evidence.sentences[sentence].statement.tokens);
        // The sentence that the claim denies need not be the one with most of its words.
        if let Some(at) = nearest.iter().position(is_denied).filter(|_| !nearest.iter().any(has_negation)) {
            nearest.swap(0, at);
            change = Some(Change::Reversal);
        }
        // A further sentence has the changed word, and would only mislead the entailment model.
        if change.is_some_and(|change| change != Change::Sense) {
            nearest.truncate(1);
        }
        let references: BTreeSet<_> = nearest.iter().map(|&at| evidence.sentences[at].reference).collect();
        Self {
            references: references.len(),
            size,
            beyond_first,
            amounts: amounts.iter().copied().max(),
            beyond_nearest: lacking(&|at, _| credits[at]),
            beyond_references,
            addition,
            new_names: tokens.iter().filter(is_new_name).count(),
            change,
            is_conclusion: *is_conclusion,
            is_copy: nearest.first().is_some_and(|&first| is_copy(claim, &evidence.sentences[first].statement)),
            nearest,
        }
    }

    pub(super) fn new_share(&self) -> f32 {
        self.beyond_references / (self.size + SIZE_PRIOR)
    }
}

/// How much of a word a reference sentence has.
pub(super) fn credit(token: &Token, sentence: usize, evidence: &Evidence) -> f32 {
    let stated = token.credit(|key| evidence.sentences[sentence].keys.contains(&key));
    // A heading holds for all that stands under it.
    let stated = stated.max(token.credit(|key| evidence.heads(sentence, key)));
    stated.max(IMPLIED * token.credit(|key| evidence.implies(sentence, key)))
}

/// Covers the claim greedily. Also gives how much of each of `tokens` is covered.
fn nearest(
    claim: &Statement,
    tokens: &[&Token],
    amounts: &[Finding],
    cited: &[usize],
    evidence: &Evidence,
) -> (Vec<usize>, Vec<f32>) {
    let giving = amounts.iter().filter_map(|finding| match *finding {
        Finding::Given(sentence) | Finding::Restated(sentence) | Finding::Elsewhere(sentence) => Some(sentence),
        Finding::Missing | Finding::Swapped { .. } | Finding::Contradicted(_) => None,
    });
    let mut candidates = evidence.sharing_words(claim);
    candidates.extend(giving.clone());
    candidates.retain(|&sentence| !evidence.sentences[sentence].is_question);
    let rarities: Vec<_> = tokens.iter().map(|token| evidence.rarity(token)).collect();
    let (mut chosen, mut covered) = (Vec::new(), vec![0.0; tokens.len()]);
    while chosen.len() < MAX_NEAREST {
        let gain = |sentence: usize| {
            let gains = tokens
                .iter()
                .zip(&covered)
                .map(|(token, had)| token.weight() * (credit(token, sentence, evidence) - had).max(0.0));
            let (words, rare) =
                gains.zip(&rarities).fold((0.0, 0.0), |sum, (gain, rarity)| (sum.0 + gain, sum.1 + gain * rarity));
            let quantities = QUANTITY_WEIGHT * giving.clone().filter(|&given| given == sentence).count() as f32;
            // Ties go to a passage, which can be cited, and then to the shorter sentence, which is the better quote.
            let citable = match evidence.reference_of(sentence).origin {
                Origin::Passage(n) => {
                    if cited.contains(&n) {
                        0.1
                    } else {
                        0.05
                    }
                }
                Origin::User | Origin::Application => 0.0,
            };
            let reference = &evidence.sentences[sentence];
            let preference =
                citable - 0.3 * f32::from(reference.bytes.is_empty()) - 1e-3 * reference.statement.tokens.len() as f32;
            (sentence, words + quantities, rare + quantities + preference)
        };
        let open = candidates.iter().rev().filter(|sentence| !chosen.contains(*sentence));
        let Some((sentence, words, _)) = open.map(|&sentence| gain(sentence)).max_by(|a, b| a.2.total_cmp(&b.2)) else {
            break;
        };
        if words < MIN_GAIN && !chosen.is_empty() {
            break;
        }
        tokens.iter().zip(&mut covered).for_each(|(token, had)| *had = credit(token, sentence, evidence).max(*had));
        chosen.push(sentence);
    }
    (chosen, covered)
}

fn is_copy(claim: &Statement, reference: &Statement) -> bool {
    let is_same = |run: &[Token]| run.iter().zip(&claim.tokens).all(|(a, b)| a.key == b.key);
    is_negative(&claim.tokens) == is_negative(&reference.tokens)
        && reference.tokens.windows(claim.tokens.len().max(1)).any(is_same)
}

/// How the claim departs from its nearest sentence, if it follows that closely enough to tell.
fn change(claim: &Statement, sentence: usize, new_share: f32, evidence: &Evidence) -> Option<Change> {
    let reference = &evidence.sentences[sentence];
    let is_known = |token: &Token| credit(token, sentence, evidence) > 0.0;
    let replacement = alignment::sole_replacement(claim, &reference.statement, is_known);
    let negates = |a: &[Token], b: &[Token]| a.iter().any(|token| b.iter().any(|root| token.negates == Some(root.key)));
    let is_prefixed = replacement.as_ref().is_some_and(|it| negates(it.own, it.given) || negates(it.given, it.own));
    if new_share <= NEAR && polarity::is_reversed(claim, &reference.statement) {
        let is_close = new_share <= CLOSE || is_prefixed || polarity::denies_verbatim(claim, &reference.statement);
        return Some(if is_close { Change::Reversal } else { Change::Sense });
    }
    if new_share <= NEAR && takes_the_other(claim, &reference.statement, evidence) {
        return Some(Change::Name);
    }
    let Replacement { own, given } = replacement.filter(|_| !is_prefixed)?;
    let has_name = |run: &[Token]| run.iter().any(|token| token.role == Role::Name);
    let content = || own.iter().filter(|token| token.weight() > 0.0);
    let passage = evidence.reference_of(sentence);
    match () {
        () if content().all(|token| evidence.heads(sentence, token.key) && !reference.keys.contains(&token.key)) => {
            None
        }
        () if has_name(own) && has_name(given) => Some(Change::Name),
        () if content().all(|token| token.credit(|key| passage.keys.contains(&key)) == 1.0) => Some(Change::Swap),
        // A changed verb between the subject and its figure is taken for a paraphrase.
        () if content().find(|token| !is_known(token)).is_some_and(|first| is_verb(first, claim)) => None,
        // The rule for quantities has compared the periods.
        () if content().all(|token| token.period.is_some()) && claim.firm_quantities().next().is_some() => None,
        () => Some(Change::Word),
    }
}

/// Whether the claim has one word where `reference` has another, and some sentence sets those two against each other:
/// "the company pays 75% and the employee pays the rest".
fn takes_the_other(claim: &Statement, reference: &Statement, evidence: &Evidence) -> bool {
    let pairs = |statement: &Statement| -> Vec<_> {
        let pairs = statement.tokens.windows(2).filter(|pair| pair.iter().all(|token| token.weight() > 0.0));
        pairs.map(|pair| (pair[0].key, pair[1].key)).collect()
    };
    let (own, given) = (pairs(claim), pairs(reference));
    let lacks = |statement: &Statement, key| statement.tokens.iter().all(|token| token.key != key);
    own.iter().filter(|(word, _)| lacks(reference, *word)).any(|a| {
        given.iter().filter(|b| b.1 == a.1 && lacks(claim, b.0)).any(|b| {
            let both = evidence.sentences.iter().filter(|other| other.keys.contains(&a.0) && other.keys.contains(&b.0));
            both.map(|other| pairs(&other.statement)).any(|found| found.contains(a) && found.contains(b))
        })
    })
}

/// Whether `word` stands where a verb would: after a word that is no article or preposition, and before a figure.
fn is_verb(word: &Token, claim: &Statement) -> bool {
    let at = claim.tokens.partition_point(|token| token.bytes.start < word.bytes.start);
    let leads_noun = |token: &Token| BEFORE_A_NOUN.split(' ').any(|word| lexicon::key(word) == token.key);
    claim.tokens[..at].last().is_some_and(|previous| !leads_noun(previous))
        && claim.firm_quantities().any(|quantity| quantity.words.start > at)
}

/// The most new words in a clause that is nearly all new.
fn addition(claim: &Statement, has: impl Fn(&Token) -> f32) -> f32 {
    let new = |clause: &[Token]| clause.iter().map(|token| token.weight() * (1.0 - has(token))).sum::<f32>();
    let is_new = |clause: &&[Token]| new(clause) >= NEW_CLAUSE * clause.iter().map(Token::weight).sum::<f32>();
    // A clause with a figure is checked by that figure, and a sole clause by its share of new words.
    let is_extra = |clause: &&[Token]| {
        clause.len() < claim.tokens.len() && claim.firm_quantities().all(|it| claim.clause_of(it) != clause[0].clause)
    };
    claim.clauses().filter(is_extra).filter(is_new).map(new).fold(0.0, f32::max)
}

/// Whether capitals such as "PTO" are the initials of words in a reference.
fn is_acronym(name: &str, evidence: &Evidence) -> bool {
    let letters = name.trim_end_matches('s').to_ascii_lowercase();
    let spells = |text: &str| {
        let words = crate::text::words(text).filter(|word| !matches!(word.text, "of" | "and" | "the" | "for"));
        words.filter_map(|word| word.text.chars().next()).collect::<String>().to_ascii_lowercase().contains(&letters)
    };
    name.trim_end_matches('s').bytes().all(|b| b.is_ascii_uppercase())
        && evidence.references.iter().any(|reference| spells(&reference.text))
}
