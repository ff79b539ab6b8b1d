//! The rule for quantities: a reference has to give each one, and give it for the same thing.

use super::{
    arithmetic,
    evidence::{Evidence, Origin},
    lexicon::{Key, Role},
    quantity::Quantity,
    statement::{Statement, Token, is_negative},
    subject::Subject,
};

/// The share of its subject that a reference's quantity must go with: to support a claim's, to contradict it, and to
/// contradict one that no reference gives at all.
const SUPPORTING_FIT: f32 = 0.15;
const CONTRADICTING_FIT: f32 = 0.55;
const CORRECTING_FIT: f32 = 0.45;
/// By how many words another quantity must fit better, for the claim's to belong to something else.
const SWAP_MARGIN: f32 = 0.6;
const SWAP_SHARE: f32 = 0.17;
/// Within one sentence, the two share all but the words that tell them apart.
const NEAR_MARGIN: f32 = 0.35;
const SMALL_COUNT: f64 = 10.0;
/// A bare number of at least this is taken for a code, which matches whatever words surround it.
const LEAST_CODE: f64 = 1000.0;
/// Bounds the work on a table's row of figures.
const MAX_CHECKED: usize = 16;

/// What the references say of one of a claim's quantities. The number is that of a reference sentence.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Finding {
    Given(usize),
    /// In another unit or notation, or it follows by arithmetic.
    Restated(usize),
    /// Among other words, though no other quantity fits better.
    Elsewhere(usize),
    Missing,
    /// Another figure of the claim belongs in its place.
    Swapped {
        rival: usize,
        given: usize,
    },
    Contradicted(usize),
}

/// The check of one quantity of a claim.
struct QuantityCheck<'a> {
    quantity: &'a Quantity,
    claim: &'a Statement,
    evidence: &'a Evidence,
}

/// A reference's quantity that is the claim's, or could stand in its place.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    sentence: usize,
    reference: &'a Statement,
    quantity: &'a Quantity,
    /// The weight of the subject's words that go with it.
    fit: f32,
    /// The same without the question's words.
    own_fit: f32,
    agrees: bool,
}

pub(super) fn check(claim: &Statement, evidence: &Evidence) -> Vec<Finding> {
    let quantities = || claim.firm_quantities().take(MAX_CHECKED);
    let mut findings: Vec<_> =
        quantities().filter_map(|quantity| QuantityCheck { quantity, claim, evidence }.finding()).collect();
    // A claim that has both figures has swapped them only if each stands in the other's place.
    if findings.iter().filter(|finding| matches!(finding, Finding::Swapped { .. })).count() == 1 {
        for finding in &mut findings {
            if let Finding::Swapped { given, .. } = *finding {
                *finding = Finding::Given(given);
            }
        }
    }
    findings
}

impl<'a> QuantityCheck<'a> {
    /// `None` for a number that needs no reference.
    fn finding(&self) -> Option<Finding> {
        let (candidates, total) = self.candidates(false);
        let users = best(&candidates, |it| it.agrees && self.is_users(it));
        let given = best(&candidates, |it| it.agrees && !self.is_users(it));
        let likeliest = best(&candidates, |it| self.is_rival(it, given));
        let is_headed = |rival: &Candidate| given.is_some_and(|given| self.is_headed(rival, &given));
        let rival =
            likeliest.filter(|rival| total > 0.0 && (rival.fit >= CONTRADICTING_FIT * total || is_headed(rival)));
        let is_firm = given.is_some_and(|given| given.fit >= SUPPORTING_FIT * total || given.own_fit >= SWAP_MARGIN);
        let beats = |other: &Candidate, given: Candidate| {
            let margin =
                if other.sentence == given.sentence { NEAR_MARGIN } else { SWAP_MARGIN.max(SWAP_SHARE * total) };
            other.fit >= given.fit + margin || self.is_headed(other, &given)
        };
        if let Some((rival, given)) = rival.zip(given).filter(|(rival, given)| beats(rival, *given) && users.is_none())
        {
            let swapped = Finding::Swapped { rival: rival.sentence, given: given.sentence };
            return Some(if self.is_mentioned(&rival) { swapped } else { Finding::Contradicted(rival.sentence) });
        }
        // A match is dropped if another quantity fits the claim's words better, even where that is no contradiction.
        let given = given.filter(|&given| {
            let is_better = |other: &Candidate| if is_firm { beats(other, given) } else { other.fit > given.fit };
            !likeliest.is_some_and(|other| is_better(&other) && !self.is_mentioned(&other))
        });
        let rival = rival.filter(|rival| !self.is_mentioned(rival));
        match (given, users) {
            (Some(given), _) if is_firm => Some(self.as_given(given)),
            (_, Some(users)) => Some(self.as_the_users(users, rival)),
            _ => self.without_a_reference(given, rival, candidates.iter().any(|it| it.agrees)),
        }
    }

    fn as_given(&self, given: Candidate) -> Finding {
        let own = self.quantity;
        let has_same_digits =
            given.reference.tokens[given.quantity.words.start].key == self.claim.tokens[own.words.start].key;
        let is_alike = given.quantity.amount == own.amount && (has_same_digits || !own.is_date());
        if is_alike { Finding::Given(given.sentence) } else { Finding::Restated(given.sentence) }
    }

    /// A figure from the user supports the claim, unless the user only asked about it and the answer attributes it to
    /// the documents.
    fn as_the_users(&self, users: Candidate, rival: Option<Candidate>) -> Finding {
        let is_denied = is_negative(self.claim.clause(self.claim.clause_of(self.quantity)));
        let is_taken_over = self.evidence.sentences[users.sentence].is_question && !is_denied && self.is_alone();
        let is_limit = |rival: &Candidate| {
            let clause = rival.reference.clause(rival.reference.clause_of(rival.quantity));
            clause.iter().any(|token| matches!(token.role, Role::Side(_)))
        };
        let rival = rival.filter(|rival| is_taken_over && !is_limit(rival));
        rival.map_or(Finding::Given(users.sentence), |rival| Finding::Contradicted(rival.sentence))
    }

    /// The finding when no reference gives the quantity with the claim's words. `loose` gives it with other words.
    fn without_a_reference(
        &self,
        loose: Option<Candidate>,
        rival: Option<Candidate>,
        is_anywhere: bool,
    ) -> Option<Finding> {
        let own = self.quantity;
        if let Some(sentence) = arithmetic::derive(own, self.claim, self.evidence) {
            return Some(Finding::Restated(sentence));
        }
        // "In one minute" is "per minute".
        let mut tokens = self.evidence.sentences.iter().flat_map(|reference| &reference.statement.tokens);
        let is_rate = own.amount == 1.0
            && !self.is_alone()
            && tokens.any(|token| token.period.is_some() && token.period == own.unit);
        // "There are three ways" counts the answer's own list.
        let is_count =
            own.unit.is_none() && own.amount <= SMALL_COUNT && self.claim.tokens[own.words.start].bytes.len() > 2;
        let is_code = |loose: &Candidate| own.unit.or(loose.quantity.unit).is_none() && own.amount >= LEAST_CODE;
        match (rival.or_else(|| self.correction().filter(|_| !is_anywhere)), loose) {
            (rival, _) if is_rate && rival.is_none_or(|rival| rival.quantity.unit != own.unit) => None,
            (Some(rival), _) => Some(Finding::Contradicted(rival.sentence)),
            _ if is_count => None,
            (None, Some(loose)) if is_code(&loose) => Some(Finding::Given(loose.sentence)),
            (None, Some(loose)) => Some(Finding::Elsewhere(loose.sentence)),
            (None, None) => Some(Finding::Missing),
        }
    }

    /// The figure that answers the question, where the claim's is in no reference.
    fn correction(&self) -> Option<Candidate<'a>> {
        let (candidates, total) = self.candidates(true);
        let is_measure = |it: &Candidate| it.quantity.unit.is_some() && self.is_alone();
        best(&candidates, |it| is_measure(it) && self.is_rival(it, None))
            .filter(|it| total > 0.0 && it.fit >= CORRECTING_FIT * total)
    }

    /// With the weight of the subject. `asks` counts the question's words in.
    fn candidates(&self, asks: bool) -> (Vec<Candidate<'a>>, f32) {
        let subject = Subject::of(self.quantity, self.claim, &self.evidence.question, asks);
        let mut candidates = Vec::new();
        for (sentence, reference) in self.evidence.sentences.iter().map(|reference| &reference.statement).enumerate() {
            for quantity in &reference.quantities {
                let agrees = self.quantity.agrees_with(quantity);
                if agrees || self.quantity.is_like(quantity) {
                    let agrees = agrees && !differs_in_period((self.claim, self.quantity), (reference, quantity));
                    let (fit, own_fit) = subject.fit(quantity, sentence, self.evidence);
                    candidates.push(Candidate { sentence, reference, quantity, fit, own_fit, agrees });
                }
            }
        }
        (candidates, subject.weight())
    }

    /// Whether `other` could be what the claim should have said, though `given` is what it says.
    fn is_rival(&self, other: &Candidate, given: Option<Candidate>) -> bool {
        let (claim, own) = (self.claim, self.quantity);
        // A label gives the document's date and version, which are not those of what it says.
        let is_label = self.evidence.sentences[other.sentence].bytes.is_empty();
        // Two figures of one clause, as in "84 out of 100", go with the same words.
        let mut partners =
            claim.quantities.iter().filter(|it| claim.clause_of(it) == claim.clause_of(own) && *it != own);
        let is_partner = partners.any(|partner| partner.agrees_with(other.quantity));
        !(other.agrees || other.quantity.is_vague || is_label || is_partner || self.is_users(other))
            && given.is_none_or(|given| !self.is_settled_by(given, other))
            && can_replace((claim, own), (other.reference, other.quantity))
    }

    /// Whether only `given` has the claim's words, its heading, its date, or the thing that it counts.
    fn is_settled_by(&self, given: Candidate, other: &Candidate) -> bool {
        let all = || self.claim.firm_quantities();
        let is_dated = all().any(Quantity::is_date) && !all().all(Quantity::is_date);
        let has_all = is_dated && all().all(|own| given.reference.quantities.iter().any(|it| own.agrees_with(it)));
        let noun = counted(self.claim, self.quantity).next().filter(|_| self.quantity.unit.is_none());
        let counts_it = |it: &Candidate| counted(it.reference, it.quantity).any(|key| Some(key) == noun);
        // Under the claim's own heading, half the words are enough.
        let margin = if self.is_headed(other, &given) { 2.0 } else { 1.0 };
        given.own_fit > margin * other.own_fit
            || self.is_headed(&given, other)
            || (has_all && given.sentence != other.sentence)
            || (counts_it(&given) && !counts_it(other))
    }

    /// Whether the claim names a heading of `a` that `b` has nowhere near it, and not the other way round.
    fn is_headed(&self, a: &Candidate, b: &Candidate) -> bool {
        let heads = |a: &Candidate, b: &Candidate| {
            let (evidence, other) = (self.evidence, &self.evidence.sentences[b.sentence]);
            // A passage with headings of its own covers several subjects, so only the sentence's words count there.
            let around = if other.heading.is_some() { &other.keys } else { &evidence.reference_of(b.sentence).keys };
            let is_lacking = |key| !around.contains(&key) && !evidence.implies(b.sentence, key);
            self.claim.content().any(|token| evidence.heads(a.sentence, token.key) && is_lacking(token.key))
        };
        heads(a, b) && !heads(b, a)
    }

    fn is_users(&self, candidate: &Candidate) -> bool {
        self.evidence.reference_of(candidate.sentence).origin == Origin::User
    }

    /// Whether the claim has this figure too, in another place.
    fn is_mentioned(&self, candidate: &Candidate) -> bool {
        self.claim.quantities.iter().any(|own| own.agrees_with(candidate.quantity) && own != self.quantity)
    }

    fn is_alone(&self) -> bool {
        self.claim.firm_quantities().count() == 1
    }
}

/// The best fit, and of equals the first.
fn best<'a>(candidates: &[Candidate<'a>], keep: impl Fn(&Candidate<'a>) -> bool) -> Option<Candidate<'a>> {
    candidates.iter().rev().copied().filter(keep).max_by(|a, b| a.fit.total_cmp(&b.fit))
}

/// The first words after a quantity in its clause, which name what it counts.
fn counted(statement: &Statement, quantity: &Quantity) -> impl Iterator<Item = Key> {
    let after =
        statement.tokens[quantity.words.end..].iter().take_while(|it| it.clause == statement.clause_of(quantity));
    after.filter(|token| token.weight() > 0.0).take(2).map(|token| token.key)
}

/// Whether a reference's quantity is of the kind and the time that the claim's is.
fn can_replace((claim, own): (&Statement, &Quantity), (reference, given): (&Statement, &Quantity)) -> bool {
    // A quantity with one date cannot replace a quantity with another.
    let is_of_another_time = claim.firm_quantities().filter(|date| date.is_date() && !own.is_date()).any(|date| {
        let mut dates = reference.firm_quantities().filter(|other| other.dimension() == date.dimension()).peekable();
        dates.peek().is_some() && !dates.any(|other| date.agrees_with(other))
    });
    // Small bare numbers count anything, so they must stand beside the same word.
    let beside = |statement: &Statement, quantity: &Quantity| {
        let before = statement.tokens[..quantity.words.start].iter().rfind(|token: &&Token| token.weight() > 0.0);
        before.map(|token| token.key).into_iter().chain(counted(statement, quantity)).collect::<Vec<_>>()
    };
    let is_small = own.unit.is_none() && own.amount.min(given.amount) <= SMALL_COUNT;
    !is_of_another_time && (!is_small || beside(claim, own).iter().any(|key| beside(reference, given).contains(key)))
}

/// Whether one is, say, a month's and the other a year's.
fn differs_in_period(a: (&Statement, &Quantity), b: (&Statement, &Quantity)) -> bool {
    let [a, b] = [a, b].map(|(statement, quantity)| {
        statement.clause(statement.clause_of(quantity)).iter().filter_map(|token| token.period).collect::<Vec<_>>()
    });
    !a.is_empty() && !b.is_empty() && !a.iter().any(|period| b.contains(period))
}
