//! Writes the search for a doubtful sentence, without a model call.

use super::{
    Context,
    grounds::Grounds,
    terms::{Kind, Term, terms},
};
use crate::text::{is_unspaced, sentences};

/// With fewer content words than this, a sentence does not say what it is about.
const SELF_CONTAINED: usize = 3;

/// `kept` holds the terms of `sentence` that are not in doubt: a wrong name would find the wrong passages.
pub(super) fn for_sentence(sentence: &str, kept: &[&Term], context: &Context) -> String {
    let words = kept.iter().map(|term| &sentence[term.range.clone()]);
    if !context.conversation.has_passages() {
        return with_question(words, context);
    }
    let names = kept.iter().filter(|term| term.kind == Kind::Name).map(|term| &sentence[term.range.clone()]);
    match next_hop(names, context) {
        Some(query) => query,
        None if kept.len() < SELF_CONTAINED => with_question(words, context),
        None => join(words),
    }
}

/// If the answer has reached a name through the passages, and no passage is about that name yet, the search for it.
///
/// The question's own names are left out: they would only find again what the prompt already has.
pub(in crate::splice) fn next_hop<'a>(names: impl Iterator<Item = &'a str>, context: &Context<'a>) -> Option<String> {
    let conversation = context.conversation;
    let earlier = sentences(context.answer).last().into_iter().flat_map(|last| of_kind(last, Kind::Name));
    let mut bridges: Vec<_> = earlier.chain(names).collect();
    bridges.retain(|name| {
        !conversation.question_grounds().contains(name) && conversation.is_lead(name, context.citations)
    });
    bridges.dedup();
    (!bridges.is_empty()).then(|| join(bridges.into_iter().chain(of_kind(conversation.question(), Kind::Content))))
}

fn with_question<'a>(words: impl Iterator<Item = &'a str>, context: &Context<'a>) -> String {
    let asked: &Grounds = context.conversation.question_grounds();
    join([context.conversation.question()].into_iter().chain(words.filter(|word| !asked.contains(word))))
}

fn of_kind(sentence: &str, kind: Kind) -> impl Iterator<Item = &str> {
    terms(sentence, |_| false).into_iter().filter(move |term| term.kind == kind).map(|term| &sentence[term.range])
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
