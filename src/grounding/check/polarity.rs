//! Whether a claim reverses its reference: by a negation that only one of them has, or by an opposite.

use super::{
    lexicon::{self, Key, Role},
    statement::{Statement, Token, is_negative},
};

/// Two clauses are about the same thing if the reference's has this share of the claim's words.
const SAME_SUBJECT: f32 = 0.6;
const PHRASE_WORDS: usize = 3;

/// A negation, with the first word that it denies.
struct Denial {
    head: Option<Key>,
    /// In "if you do not register", nothing is denied.
    is_condition: bool,
}

pub(super) fn is_reversed(claim: &Statement, reference: &Statement) -> bool {
    is_negated(claim, reference) || claim.clauses().any(|clause| has_opposite(clause, claim, reference))
}

/// Whether one denies what the other says, and the other has no negation left that could mean the same.
fn is_negated(claim: &Statement, reference: &Statement) -> bool {
    let (own, given) = (denials(claim, reference), denials(reference, claim));
    let lone = |denials: &[Denial], others: &[Denial], other: &Statement| {
        let is_shared = |denial: &&Denial| others.iter().any(|it| it.head == denial.head);
        let is_said = |denial: &Denial| !denial.is_condition && denial.head.is_some_and(|key| says(other, key));
        denials.iter().filter(|denial| !is_shared(denial)).map(is_said).reduce(|a, b| a || b)
    };
    let excluded = lexicon::key("exclude");
    // "Not included" is "excluded".
    let is_guarded = |statement: &Statement, other: &Statement| {
        statement.tokens.iter().any(|token| match token.role {
            Role::Side(side) => {
                let opposite = Role::Side(side.opposite());
                token.key == excluded || other.tokens.iter().any(|it| it.role == opposite && !says(statement, it.key))
            }
            role => role == Role::Restriction,
        })
    };
    match (lone(&own, &given, reference), lone(&given, &own, claim)) {
        // A negation may reach over "or", so the word that it denies need not stand next to it.
        (Some(true), None) => !is_guarded(reference, claim) && !reaches_on(reference),
        (None, Some(true)) => !is_guarded(claim, reference) && !reaches_on(claim),
        _ => false,
    }
}

/// Whether the words that a negation governs stand in the other sentence just as they are.
pub(super) fn denies_verbatim(a: &Statement, b: &Statement) -> bool {
    let denies = |a: &Statement, b: &Statement| {
        a.clauses().any(|clause| {
            let denied = clause.iter().skip_while(|token| token.role != Role::Negation).skip(1).take(PHRASE_WORDS + 1);
            denied.clone().filter(|token| says(b, token.key)).count() >= denied.count().clamp(2, PHRASE_WORDS)
        })
    };
    denies(a, b) || denies(b, a)
}

fn says(statement: &Statement, key: Key) -> bool {
    statement.tokens.iter().any(|token| token.key == key)
}

fn reaches_on(statement: &Statement) -> bool {
    let mut after = statement.tokens.iter().skip_while(|token| token.role != Role::Negation);
    after.any(|token| token.is_alternative)
}

/// A prefix, as in "unpaid", counts only if `other` has the word without it, beside the same word.
fn denials(statement: &Statement, other: &Statement) -> Vec<Denial> {
    let mut found = Vec::new();
    for clause in statement.clauses() {
        let is_condition = clause.iter().any(|token| token.is_conditional);
        for (at, token) in clause.iter().enumerate() {
            let root = token.negates.filter(|&root| !says(other, token.key) && has_in_place(other, root, clause, at));
            let head = match token.role {
                // In "no more than", it is the comparison that is denied.
                Role::Negation if matches!(clause.get(at + 1), Some(Token { role: Role::Side(_), .. })) => {
                    Some(clause[at + 1].key)
                }
                Role::Negation => clause[at + 1..]
                    .iter()
                    .chain(&clause[..at])
                    .find(|token| token.weight() > 0.0)
                    .map(|token| token.key),
                _ if root.is_some() => root,
                _ => continue,
            };
            found.push(Denial { head, is_condition });
        }
    }
    found
}

/// Whether `other` has `key` with a neighbour that word `at` of the clause has.
fn has_in_place(other: &Statement, key: Key, clause: &[Token], at: usize) -> bool {
    let neighbours = |tokens: &[Token], at: usize| {
        let is_content = |token: &&Token| token.weight() > 0.0;
        [tokens[..at].iter().rfind(is_content), tokens[at + 1..].iter().find(is_content)]
            .map(|token| token.map(|it| it.key))
    };
    let own = neighbours(clause, at);
    let mut places = other.clauses().flat_map(|tokens| (0..tokens.len()).map(move |at| (tokens, at)));
    places.any(|(tokens, at)| {
        tokens[at].key == key && neighbours(tokens, at).iter().zip(own).any(|(a, b)| a.is_some() && *a == b)
    })
}

/// Whether the reference's clause on the same subject has the opposite of a word such as "before" or "at most".
fn has_opposite(clause: &[Token], claim: &Statement, reference: &Statement) -> bool {
    let has = |tokens: &[Token], role| tokens.iter().any(|token| token.role == role);
    let shared = |other: &[Token]| {
        let is_in = |key| other.iter().flat_map(Token::keys).any(|given| given == key);
        clause.iter().map(|token| token.weight() * token.credit(is_in)).sum::<f32>()
    };
    let least = (SAME_SUBJECT * clause.iter().map(Token::weight).sum::<f32>()).max(1.0);
    // "Not before" is "after".
    !is_negative(clause)
        && clause.iter().any(|token| {
            let Role::Side(side) = token.role else { return false };
            let opposite = Role::Side(side.opposite());
            let is_one_sided = !has(&reference.tokens, token.role) && !has(&claim.tokens, opposite);
            is_one_sided
                && reference
                    .clauses()
                    .any(|other| has(other, opposite) && !is_negative(other) && shared(other) >= least)
        })
}
