//! A lead is a name that matters to the question, and that no passage in the prompt is about: the next hop.

use super::{
    Context,
    grounds::Grounds,
    terms::{Kind, of_kind, terms},
};
use crate::text::{fold, sentences, title_key, words};

/// Words that begin alike for this long count as one, as "director" and "directed" do.
const STEM_CHARS: usize = 5;
/// How far before a name the word that gives its role may stand, as in "directed by".
const ROLE_WORDS: usize = 3;

/// The names that the answer has reached through the passages: those of this sentence, then those of the last.
pub(super) fn in_answer<'a>(names: impl Iterator<Item = &'a str>, context: &Context<'a>) -> Vec<&'a str> {
    let earlier = sentences(context.answer).last().into_iter().flat_map(|last| of_kind(last, Kind::Name));
    names.chain(earlier).filter(|name| is_open(name, context) && is_mentioned(name, context)).collect()
}

/// The question's names that no passage has, as when a search for two things found only one.
pub(super) fn in_question<'a>(context: &Context<'a>) -> impl Iterator<Item = &'a str> {
    of_kind(context.conversation.question(), Kind::Name).filter(|name| !is_mentioned(name, context))
}

/// The names in the passage about the question's subject, likeliest first. Small models seldom name the next hop.
pub(super) fn in_passage<'a>(context: &Context<'a>) -> impl Iterator<Item = &'a str> {
    let conversation = context.conversation;
    let sources = || conversation.sources(context.citations);
    let subject = sources().find(|source| conversation.question_grounds().contains(&title_key(&source.title)));
    let stem = |word: &str| fold(word).chars().take(STEM_CHARS).collect::<String>();
    let roles: Vec<_> = of_kind(conversation.question(), Kind::Content).map(stem).collect();

    let mut leads = Vec::new();
    for sentence in subject.or_else(|| sources().next()).into_iter().flat_map(|source| sentences(&source.text)) {
        for term in terms(sentence, |_| false).into_iter().filter(|term| term.kind == Kind::Name) {
            let before: Vec<_> = words(&sentence[..term.range.start]).map(|word| word.text).collect();
            let name = &sentence[term.range];
            let has_role = before.iter().rev().take(ROLE_WORDS).any(|word| roles.contains(&stem(word)));
            let is_object = matches!(before.last(), Some(&("by" | "of" | "to")));
            // A lone capitalised word is mostly an adjective or a month, and a sentence opens with its subject.
            if words(name).nth(1).is_some() && !before.is_empty() && is_open(name, context) {
                leads.push(((!has_role, !is_object), name));
            }
        }
    }
    leads.sort_by_key(|&(rank, _)| rank);
    leads.into_iter().map(|(_, name)| name)
}

/// Whether neither the question nor a passage's title has the name.
fn is_open(name: &str, context: &Context) -> bool {
    let mut sources = context.conversation.sources(context.citations);
    !context.conversation.question_grounds().contains(name)
        && !sources.any(|source| Grounds::of(&source.title).contains(name))
}

fn is_mentioned(name: &str, context: &Context) -> bool {
    let mut sources = context.conversation.sources(context.citations);
    sources.any(|source| [&source.title, &source.text].into_iter().any(|text| Grounds::of(text).contains(name)))
}
