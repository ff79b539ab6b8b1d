//! Writes the searches for a doubtful sentence, without a model call.

use super::{
    Context,
    grounds::Grounds,
    leads,
    terms::{Kind, Term},
};
use crate::text::{ends_sentence, is_unspaced, sentences};

/// With fewer content words than this, a sentence does not say what it is about.
const SELF_CONTAINED: usize = 3;
const MAX_LEADS: usize = 3;

/// The queries to try, in order, until one finds something new.
///
/// `kept` holds the terms of `sentence` that are not in doubt: a wrong name would find the wrong passages.
/// `lacks_fact` says that the doubt is about a name or number, or is an admission, and not about wording.
pub(super) fn for_sentence(sentence: &str, kept: &[&Term], lacks_fact: bool, context: &Context) -> Vec<String> {
    let words = kept.iter().map(|term| &sentence[term.range.clone()]);
    if !context.conversation.has_passages() {
        let mut queries = vec![with_question(words, context), context.conversation.query()];
        // A first sentence answers the question itself, and whatever else it says is a guess.
        if sentences(context.answer).all(|sentence| !ends_sentence(sentence)) {
            queries.reverse();
        }
        return queries;
    }
    let names = kept.iter().filter(|term| term.kind == Kind::Name).map(|term| &sentence[term.range.clone()]);
    let own = if kept.len() < SELF_CONTAINED { with_question(words, context) } else { join(words) };
    leads::find(names, lacks_fact, context).into_iter().take(MAX_LEADS).map(String::from).chain([own]).collect()
}

fn with_question<'a>(words: impl Iterator<Item = &'a str>, context: &Context) -> String {
    let question = context.conversation.query();
    let asked = Grounds::of(&question);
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
