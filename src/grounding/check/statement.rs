//! A sentence of an answer or of a reference, taken apart into clauses, stems and quantities.

use std::ops::Range;

use super::{
    lexicon::{self, Key, Role},
    numerals::gap,
    quantity::{self, Quantity},
    units::{Dimension, Unit},
};
use crate::text::{Word, fold, is_listed, words};

const CONJUNCTIONS: &str =
    "and but while whereas or plus although though unless except because so if when which 而 但 和 或 且";
/// A Han character is about half a word.
const HAN_WEIGHT: f32 = 0.5;

#[derive(Debug, Default)]
pub(super) struct Statement {
    /// One for each word.
    pub tokens: Vec<Token>,
    pub quantities: Vec<Quantity>,
}

#[derive(Debug, Clone)]
pub(super) struct Token {
    pub key: Key,
    /// For a Han character, the pairs that it makes with its neighbours. Most Chinese words are such pairs.
    pub pairs: Option<[Key; 2]>,
    /// For a word such as "unpaid", the key of "paid".
    pub negates: Option<Key>,
    /// For a word such as "monthly", or the noun of "per month" or "per mile".
    pub period: Option<Unit>,
    pub role: Role,
    /// Whether it is "or", or a word such as "if".
    pub is_alternative: bool,
    pub is_conditional: bool,
    pub clause: usize,
    pub bytes: Range<usize>,
}

impl Token {
    /// What it adds to a claim.
    pub(super) fn weight(&self) -> f32 {
        match self.role {
            Role::Content | Role::Name if self.pairs.is_some() => HAN_WEIGHT,
            Role::Content | Role::Name => 1.0,
            Role::Filler | Role::Negation | Role::Restriction | Role::Side(_) => 0.0,
        }
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = Key> {
        [self.key].into_iter().chain(self.pairs.into_iter().flatten())
    }

    /// From 0 to 1, by how much of it `has` holds. A Han character without a neighbour may be part of another word.
    pub(super) fn credit(&self, has: impl Fn(Key) -> bool) -> f32 {
        match self.pairs {
            _ if !has(self.key) => 0.0,
            Some(pairs) if !pairs.into_iter().any(has) => 0.5,
            _ => 1.0,
        }
    }
}

impl Statement {
    pub(super) fn of(text: &str) -> Self {
        let words: Vec<_> = words(text).collect();
        let folded: Vec<_> = words.iter().map(|word| fold(word.text)).collect();
        let quantities = quantity::find(text, &words, &folded);
        let mut in_quantity = vec![false; words.len()];
        for quantity in quantities.iter().filter(|quantity| !quantity.is_vague) {
            in_quantity[quantity.words.clone()].fill(true);
        }
        let word = |at: usize| folded.get(at).map_or("", String::as_str);
        let (mut tokens, mut clause) = (Vec::<Token>::with_capacity(words.len()), 0);
        for (at, current) in words.iter().enumerate() {
            let (gap, before) = (gap(text, &words, at), word(at.wrapping_sub(1)));
            let is_inside_date = at > 0 && in_quantity[at - 1] && in_quantity[at] && word(at).len() == 4;
            let has_break =
                gap.contains([',', ';', '(', ')', '|', '—', '，', '；', '（', '）', '、']) && !is_inside_date;
            clause += usize::from(has_break || is_listed(CONJUNCTIONS, word(at)));
            let han_pair = |from: usize| {
                let (a, b) = (words.get(from)?, words.get(from + 1)?);
                (a.is_unspaced() && b.is_unspaced() && a.end() == b.start).then(|| format!("{}{}", a.text, b.text))
            };
            let pairs = [at.checked_sub(1).and_then(han_pair), han_pair(at)];
            let unit = Unit::named(word(at))
                .filter(|unit| matches!(unit.dimension, Dimension::Duration | Dimension::Length | Dimension::Mass));
            let is_rate = is_listed("per a each every 每", before)
                || gap == "/"
                || word(at).ends_with("ly")
                || word(at) == "annual";
            let period = unit.filter(|_| is_rate);
            let key = lexicon::key(period.map_or(word(at), |unit| unit.name));
            let listed =
                pairs.iter().flatten().find_map(|pair| lexicon::listed(pair)).or_else(|| lexicon::listed(word(at)));
            let role = match listed {
                _ if in_quantity[at] => Role::Filler,
                Some(Role::Negation) if !negates(text, &words, &folded, at) => Role::Filler,
                Some(role) => role,
                None if is_name(text, &words, at)
                    && (is_capitals(current.text) || !lexicon::is_filler(word(at), key)) =>
                {
                    Role::Name
                }
                None if lexicon::is_filler(word(at), key) || word(at).bytes().all(|b| b.is_ascii_digit()) => {
                    Role::Filler
                }
                None => Role::Content,
            };
            let root = ["un", "non", "dis", "in", "im"].iter().find_map(|prefix| word(at).strip_prefix(prefix));
            tokens.push(Token {
                key,
                pairs: current
                    .is_unspaced()
                    .then(|| pairs.map(|pair| lexicon::key(&pair.unwrap_or_else(|| format!("{} ", current.text))))),
                negates: root
                    .filter(|root| root.len() >= if word(at).starts_with('i') { 5 } else { 4 })
                    .map(lexicon::key),
                period,
                role,
                is_alternative: is_listed("or nor 或", word(at)),
                is_conditional: is_listed("if when whether provided 如 若", word(at))
                    || (before, word(at)) == ("as", "long"),
                clause,
                bytes: current.range(),
            });
        }
        Self { tokens, quantities }
    }

    pub(super) fn content(&self) -> impl Iterator<Item = &Token> + Clone {
        self.tokens.iter().filter(|token| token.weight() > 0.0)
    }

    /// The quantities that a reference has to give.
    pub(super) fn firm_quantities(&self) -> impl Iterator<Item = &Quantity> {
        self.quantities.iter().filter(|quantity| !quantity.is_vague)
    }

    pub(super) fn clause_of(&self, quantity: &Quantity) -> usize {
        self.tokens[quantity.words.start].clause
    }

    pub(super) fn clause(&self, clause: usize) -> &[Token] {
        let start = self.tokens.partition_point(|token| token.clause < clause);
        &self.tokens[start..self.tokens.partition_point(|token| token.clause <= clause)]
    }

    pub(super) fn clauses(&self) -> impl Iterator<Item = &[Token]> {
        self.tokens.chunk_by(|a, b| a.clause == b.clause)
    }
}

pub(super) fn is_negative(clause: &[Token]) -> bool {
    clause.iter().any(|token| token.role == Role::Negation)
}

/// "No, …", "not only" and "no more than" deny nothing.
fn negates(text: &str, words: &[Word], folded: &[String], at: usize) -> bool {
    let next = folded.get(at + 1).map_or("", String::as_str);
    match folded[at].as_str() {
        "t" => matches!(gap(text, words, at), "'" | "’"),
        _ if at == 0 && gap(text, words, 1).starts_with([',', '，', '.', '!']) => false,
        // 不到 and 不满 before a number mean "less than".
        "不" if is_listed("到 满", next) => folded
            .get(at + 2)
            .is_none_or(|after| !after.starts_with(|c: char| c.is_numeric() || "一二两三四五六七八九十半".contains(c))),
        _ => !is_listed("only just matter", next),
    }
}

fn is_capitals(word: &str) -> bool {
    word.len() > 2 && word.bytes().all(|b| b.is_ascii_uppercase())
}

fn is_name(text: &str, words: &[Word], at: usize) -> bool {
    let word = words[at].text;
    let is_code = word.contains(char::is_numeric) && !word.bytes().all(|b| b.is_ascii_digit());
    // Capitals mean nothing at the start of a sentence, a quotation, a cell or an item, or in a label.
    let starts_part = at == 0 || gap(text, words, at).contains([':', '|', '"', '“', '*', '.', '(']);
    let is_label = text[words[at].end()..].chars().take(40).take_while(|c| !matches!(c, ',' | '.')).any(|c| c == ':');
    is_code || (words[at].is_capitalised() && word.len() > 1 && !starts_part && !is_label)
}
