//! A lead is a name that matters to the question, and that no passage in the prompt is about: the next hop.

use indexmap::IndexSet;

use super::Question;
use crate::{
    report::Source,
    text::{FoldedText, Kind, of_kind, sentences, terms, title_key, words},
};

/// Why a name is a lead, the strongest reason first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    /// The question has it and no passage does, as when a search for two things found only one.
    Unfound,
    /// The answer has reached it through a passage.
    Answered,
    /// The answer has it, but a lone capitalised word is mostly an adjective or a country.
    AnsweredWord,
    Mentioned,
}

/// The leads, likeliest first. `answered` are the names in the doubted sentence and in the one before it.
///
/// Small models seldom name the next hop, so the question and the passages are read too.
/// A name that a passage merely mentions counts only if the answer lacks a fact.
pub(super) fn find<'a>(
    answered: impl Iterator<Item = &'a str>,
    lacks_fact: bool,
    question: &'a Question,
    passages: &[&'a Source],
) -> Vec<&'a str> {
    let titles: Vec<_> = passages.iter().map(|passage| FoldedText::of(&passage.title)).collect();
    let texts: Vec<_> = passages.iter().map(|passage| FoldedText::of(&passage.text)).collect();
    let is_mentioned = |name: &str| titles.iter().chain(&texts).any(|text| text.contains(name));
    let is_open = |name: &str| !question.has(name) && !titles.iter().any(|title| title.contains(name));

    let unfound = of_kind(question.text(), Kind::Name).filter(|name| !is_mentioned(name));
    let mut leads: Vec<_> = unfound.map(|name| (Reason::Unfound, name)).collect();
    let reached = answered.filter(|name| is_open(name) && is_mentioned(name));
    leads.extend(reached.map(|name| (if is_phrase(name) { Reason::Answered } else { Reason::AnsweredWord }, name)));

    let subject = passages.iter().find(|passage| question.has(&title_key(&passage.title))).or(passages.first());
    for sentence in subject.filter(|_| lacks_fact).into_iter().flat_map(|passage| sentences(&passage.text)) {
        // A sentence opens with its subject, under one of its other names.
        let names = terms(sentence, |_| false).into_iter().skip(1).filter(|term| term.kind == Kind::Name);
        let names = names.map(|term| &sentence[term.range]).filter(|name| is_phrase(name) && is_open(name));
        leads.extend(names.map(|name| (Reason::Mentioned, name)));
    }
    leads.sort_by_key(|&(reason, _)| reason);
    leads.into_iter().map(|(_, name)| name).collect::<IndexSet<_>>().into_iter().collect()
}

fn is_phrase(name: &str) -> bool {
    words(name).nth(1).is_some()
}
