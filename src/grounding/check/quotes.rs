//! Picks the words of the references that a verdict rests on.

use super::{
    comparison::credit,
    evidence::{Evidence, Origin},
    polarity,
    statement::Statement,
};
use crate::grounding::Quote;

/// A marker may stay on a second passage that has this share of what the nearest sentence has.
const AS_GOOD: f32 = 0.8;
/// The entailment model's time grows with the premise, so a further sentence must fit in this.
const PREMISE_BYTES: usize = 400;

/// The first of `sentences`, with those of the others that adjoin it.
pub(super) fn of(sentences: &[usize], evidence: &Evidence) -> Quote {
    let is_body = |sentence: &usize| !evidence.sentences[*sentence].bytes.is_empty();
    let reference = evidence.sentences[sentences[0]].reference;
    let is_own = |sentence: &usize| {
        evidence.sentences.get(*sentence).is_some_and(|other| other.reference == reference) && is_body(sentence)
    };
    // A label is followed by the first sentence under it.
    let first = sentences.iter().copied().chain([sentences[0] + 1]).find(is_own).unwrap_or(sentences[0]);
    let adjoins = |sentence: &usize| sentences.contains(sentence) && is_own(sentence);
    let start = (0..first).rev().take_while(adjoins).last().unwrap_or(first);
    let end = (first + 1..).take_while(adjoins).last().unwrap_or(first);
    let reference = &evidence.references[reference];
    Quote {
        passage: reference.origin.passage(),
        text: reference.text[evidence.sentences[start].bytes.start..evidence.sentences[end].bytes.end].into(),
    }
}

/// One quote from each reference of `nearest`, and from each `cited` passage that says the same. Passages come first.
pub(super) fn supporting(claim: &Statement, nearest: &[usize], cited: &[usize], evidence: &Evidence) -> Vec<Quote> {
    let Some(&first) = nearest.first() else { return Vec::new() };
    // A sentence that is only a figure, perhaps in another unit, is about what the question asks.
    let is_figure = |at: usize| claim.quantities.iter().any(|quantity| quantity.words.contains(&at));
    let is_bare = claim.tokens.iter().enumerate().all(|(at, token)| is_figure(at) || token.weight() == 0.0);
    let subject = if is_bare && claim.firm_quantities().next().is_some() { &evidence.question } else { claim };
    let cover = |sentence: usize| {
        subject.content().map(|token| token.weight() * credit(token, sentence, evidence)).sum::<f32>()
    };
    let has_amounts = |sentence: usize| {
        let given = &evidence.sentences[sentence].statement.quantities;
        claim.firm_quantities().all(|quantity| given.iter().any(|given| quantity.agrees_with(given)))
    };
    let is_cited =
        |sentence: usize| matches!(evidence.reference_of(sentence).origin, Origin::Passage(n) if cited.contains(&n));
    let agrees = |sentence: usize| !polarity::is_reversed(claim, &evidence.sentences[sentence].statement);
    let least = AS_GOOD * cover(first);
    let twins = evidence
        .sharing_words(subject)
        .into_iter()
        .filter(|&other| is_cited(other) && cover(other) >= least && has_amounts(other) && agrees(other));
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for sentence in nearest.iter().copied().chain(twins) {
        match groups
            .iter_mut()
            .find(|group| evidence.sentences[group[0]].reference == evidence.sentences[sentence].reference)
        {
            Some(group) if nearest.contains(&sentence) => group.push(sentence),
            Some(_) => {}
            None => groups.push(vec![sentence]),
        }
    }
    let mut quotes: Vec<_> = groups.iter().map(|group| of(group, evidence)).collect();
    quotes.sort_by_key(|quote| quote.passage.is_none());
    quotes
}

/// What the entailment model reads: the nearest sentences in their own order, after the first one's heading.
pub(super) fn premise(nearest: &[usize], evidence: &Evidence) -> String {
    let Some(&first) = nearest.first() else { return String::new() };
    let introduction =
        evidence.sentences[first].antecedent.filter(|&before| evidence.text_of(before).ends_with([':', '：']));
    let (mut chosen, mut bytes) = (Vec::new(), 0);
    for sentence in [first].into_iter().chain(introduction).chain(nearest[1..].iter().copied()) {
        bytes += evidence.text_of(sentence).len();
        if chosen.is_empty() || (bytes <= PREMISE_BYTES && !chosen.contains(&sentence)) {
            chosen.push(sentence);
        }
    }
    chosen.sort_unstable();
    let heading = evidence.reference_of(first).label.rsplit(" > ").next().filter(|heading| !heading.is_empty());
    let body = chosen
        .iter()
        .filter(|&&sentence| !evidence.sentences[sentence].bytes.is_empty())
        .map(|&sentence| evidence.text_of(sentence));
    heading.map(|heading| format!("{heading}: ")).unwrap_or_default() + &body.collect::<Vec<_>>().join(" ")
}
