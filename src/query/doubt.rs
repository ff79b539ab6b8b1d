//! Writes the searches for a doubtful sentence, without a model call.

use super::{Question, leads};
use crate::{
    report::Source,
    text::{FoldedText, Kind, Term, ends_sentence, is_unspaced, of_kind, sentences, single_line, terms},
};

/// With fewer content words than this, a sentence does not say what it is about.
const SELF_CONTAINED: usize = 3;
const MAX_LEADS: usize = 3;

/// A sentence that a trigger has doubted.
pub(crate) struct Doubted<'a> {
    pub sentence: &'a str,
    /// Its terms that are not in doubt: a wrong name would find the wrong passages.
    pub kept: &'a [&'a Term],
    /// Whether the doubt is about a name or number, or is an admission, and not about wording.
    pub lacks_fact: bool,
    /// The answer before it.
    pub answer: &'a str,
}

/// The queries to try, in order, until one finds something that `passages`, those in the prompt, lack.
pub(crate) fn queries(doubted: &Doubted, question: &Question, passages: &[&Source]) -> Vec<String> {
    let Doubted { sentence, kept, lacks_fact, answer } = *doubted;
    let words = kept.iter().map(|term| &sentence[term.range.clone()]);
    if passages.is_empty() {
        let mut queries = vec![with_question(words, question), question.query()];
        // A first sentence answers the question itself, and whatever else it says is a guess.
        if sentences(answer).all(|sentence| !ends_sentence(sentence)) {
            queries.reverse();
        }
        return queries;
    }
    let names = kept.iter().filter(|term| term.kind == Kind::Name).map(|term| &sentence[term.range.clone()]);
    let earlier = sentences(answer).last().into_iter().flat_map(|last| of_kind(last, Kind::Name));
    let leads = leads::find(names.chain(earlier), lacks_fact, question, passages);
    let own = if kept.len() < SELF_CONTAINED { with_question(words, question) } else { join(words) };
    leads.into_iter().take(MAX_LEADS).map(String::from).chain([own]).collect()
}

/// The queries that may find support for a sentence, in order.
pub(crate) fn for_claim(claim: &str, question: &Question, has_passages: bool) -> Vec<String> {
    let terms = terms(claim, |_| false);
    let said: Vec<_> =
        terms.iter().filter(|term| term.kind != Kind::Filler).map(|term| &claim[term.range.clone()]).collect();
    let own = if said.len() < SELF_CONTAINED { with_question(said.into_iter(), question) } else { single_line(claim) };
    // A model that has read nothing guesses, and the question finds more than a guess does.
    let asked = (!has_passages && question.needs_search()).then(|| question.query());
    asked.into_iter().chain([own]).collect()
}

fn with_question<'a>(words: impl Iterator<Item = &'a str>, question: &Question) -> String {
    let question = question.query();
    let asked = FoldedText::of(&question);
    let new: Vec<_> = words.filter(|word| !asked.contains(word)).collect();
    join([question.as_str()].into_iter().chain(new))
}

fn join<'a>(parts: impl Iterator<Item = &'a str>) -> String {
    parts.fold(String::new(), |mut query, part| {
        let unspaced = query.ends_with(is_unspaced) && part.starts_with(is_unspaced);
        if !query.is_empty() && !unspaced {
            query.push(' ');
        }
        query + part
    })
}
