//! What a quantity is for: the words of its sentence that go with it, and how well a reference's quantity fits those.

use super::{
    evidence::Evidence,
    lexicon::Key,
    quantity::Quantity,
    statement::{Statement, Token},
};

/// How much a word has to do with a quantity, by where it stands.
const SAME_CLAUSE: f32 = 1.0;
/// In the same clause, but nearer to another quantity of the kind.
const FURTHER: f32 = 0.7;
/// In a clause that has no such quantity, and lies next to this one's or next to another's.
const OWN_SIDE: f32 = 0.9;
const OTHER_SIDE: f32 = 0.5;
const OTHER_CLAUSE: f32 = 0.2;
/// In the heading, or in the sentence before.
const IMPLIED: f32 = 0.6;
/// The reference has another word in its place: "primary carers" for "secondary carers".
const CONTRASTED: f32 = -0.5;

/// With fewer words than this, as in "It is 6 weeks", the question says what the quantity is for.
const MIN_WORDS: f32 = 1.5;

pub(super) struct Subject<'a> {
    claim: &'a Statement,
    words: Vec<ContextWord<'a>>,
    /// How many of them are the claim's own. The question's follow.
    own: usize,
}

impl<'a> Subject<'a> {
    /// With `asks`, the question's words count even if the claim has enough of its own.
    pub(super) fn of(quantity: &Quantity, claim: &'a Statement, question: &'a Statement, asks: bool) -> Self {
        let words = context(quantity, claim, true);
        let mut subject = Self { claim, own: words.len(), words };
        if asks || subject.weight() < MIN_WORDS {
            let is_new = |word: &ContextWord| claim.content().all(|own| own.key != word.token.key);
            subject.words.extend(context(quantity, question, false).into_iter().filter(is_new));
        }
        subject
    }

    pub(super) fn weight(&self) -> f32 {
        self.words.iter().map(|word| word.weight).sum()
    }

    /// The weight of its words that go with `given`, a quantity of a reference sentence: of all, and of the claim's
    /// own.
    pub(super) fn fit(&self, given: &Quantity, sentence: usize, evidence: &Evidence) -> (f32, f32) {
        let sum = |words: &[ContextWord]| -> f32 {
            words.iter().map(|word| word.weight * fit(word, given, sentence, self.claim, evidence)).sum()
        };
        let own = sum(&self.words[..self.own]);
        (own + sum(&self.words[self.own..]), own)
    }
}

struct ContextWord<'a> {
    token: &'a Token,
    /// The keys of the words before and after it.
    neighbours: [Option<Key>; 2],
    weight: f32,
}

/// The words of `statement` that say what `quantity` is for. Unless it `is_own`, the quantity is not in it.
fn context<'a>(quantity: &Quantity, statement: &'a Statement, is_own: bool) -> Vec<ContextWord<'a>> {
    let word = |(at, token): (usize, &'a Token)| {
        let bond = if is_own { bond(statement, quantity, at) } else { OTHER_SIDE };
        let neighbour =
            |at: usize| statement.tokens.get(at).filter(|near| near.clause == token.clause).map(|near| near.key);
        // In "in 2024 it was 5%", the year says which share is meant.
        let is_key = |other: &Quantity| other.words.start == at && other.dimension() != quantity.dimension();
        let weight = if statement.firm_quantities().any(is_key) { bond } else { token.weight() * bond };
        (weight > 0.0 && bond > OTHER_CLAUSE && token.period.is_none()).then(|| ContextWord {
            token,
            neighbours: [neighbour(at.wrapping_sub(1)), neighbour(at + 1)],
            weight,
        })
    };
    statement.tokens.iter().enumerate().filter_map(word).collect()
}

/// How much a word of the claim has to do with a quantity of a reference.
fn fit(word: &ContextWord, given: &Quantity, sentence: usize, claim: &Statement, evidence: &Evidence) -> f32 {
    let reference = &evidence.sentences[sentence];
    let credit = word.token.credit(|key| reference.keys.contains(&key));
    let places =
        reference.statement.tokens.iter().enumerate().filter(|(_, token)| credit > 0.0 && token.key == word.token.key);
    let stated = credit * places.map(|(at, _)| bond(&reference.statement, given, at)).fold(0.0, f32::max);
    let implied = IMPLIED * word.token.credit(|key| evidence.implies(sentence, key));
    if stated >= OWN_SIDE || !reference.keys.contains(&word.neighbours[1].unwrap_or_default()) {
        return stated.max(implied);
    }
    // The word before the same noun tells two things of a kind apart.
    let is_contrasted = reference.statement.tokens.windows(2).enumerate().any(|(at, pair)| {
        Some(pair[1].key) == word.neighbours[1]
            && pair.iter().all(|token| token.weight() == 1.0)
            && claim.tokens.iter().all(|own| own.key != pair[0].key)
            && bond(&reference.statement, given, at) >= OWN_SIDE
    });
    if is_contrasted && evidence.has(word.token.key) { CONTRASTED } else { stated.max(implied) }
}

/// How much word `at` of a sentence has to do with one of its quantities, and not with another of the kind.
fn bond(statement: &Statement, quantity: &Quantity, at: usize) -> f32 {
    let (clause, own_clause) = (statement.tokens[at].clause, statement.clause_of(quantity));
    let others =
        || statement.firm_quantities().filter(|other| *other != quantity && other.dimension() == quantity.dimension());
    if clause == own_clause {
        let distance = |quantity: &Quantity| quantity.words.start.abs_diff(at);
        // The two ends of a range share their words.
        let is_nearer =
            |other: &Quantity| statement.clause_of(other) == clause && distance(other) + 2 < distance(quantity);
        return if others().any(is_nearer) { FURTHER } else { SAME_CLAUSE };
    }
    let between = clause.min(own_clause) + 1..clause.max(own_clause);
    match () {
        () if others().any(|other| statement.clause_of(other) == clause) => OTHER_CLAUSE,
        () if others().any(|other| between.contains(&statement.clause_of(other))) => OTHER_SIDE,
        // A clause between two quantities introduces the later one.
        () if clause > own_clause && others().any(|other| statement.clause_of(other) > clause) => OTHER_SIDE,
        () => OWN_SIDE,
    }
}
