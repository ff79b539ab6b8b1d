//! A lead is a name that matters to the question, and that no passage in the prompt is about: the next hop.

use indexmap::IndexSet;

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

/// Why a name is a lead, the strongest reason first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    /// A passage gives it the role that the question asks about.
    Role,
    /// The answer has reached it through a passage.
    Answered,
    /// The question has it and no passage does, as when a search for two things found only one.
    Unfound,
    /// It follows "by", "of" or "to" in a passage.
    Object,
    /// The answer has it, but a lone capitalised word is mostly an adjective or a country.
    AnsweredWord,
    Mentioned,
}

/// The leads, likeliest first. `names` are those of the doubted sentence.
///
/// Small models seldom name the next hop, so if the answer lacks a fact, the question and the passages are read too.
pub(super) fn find<'a>(names: impl Iterator<Item = &'a str>, lacks_fact: bool, context: &Context<'a>) -> Vec<&'a str> {
    let earlier = sentences(context.answer).last().into_iter().flat_map(|last| of_kind(last, Kind::Name));
    let reached = names.chain(earlier).filter(|name| is_open(name, context) && is_mentioned(name, context));
    let mut leads: Vec<_> =
        reached.map(|name| (if is_phrase(name) { Reason::Answered } else { Reason::AnsweredWord }, name)).collect();
    if lacks_fact {
        let asked = of_kind(context.conversation.question(), Kind::Name);
        leads.extend(asked.filter(|name| !is_mentioned(name, context)).map(|name| (Reason::Unfound, name)));
        leads.extend(in_passage(context));
    }
    leads.sort_by_key(|&(reason, _)| reason);
    leads.into_iter().map(|(_, name)| name).collect::<IndexSet<_>>().into_iter().collect()
}

/// The names in the passage about the question's subject.
fn in_passage<'a>(context: &Context<'a>) -> Vec<(Reason, &'a str)> {
    let conversation = context.conversation;
    let sources = || conversation.sources(context.citations);
    let subject = sources().find(|source| conversation.question_grounds().contains(&title_key(&source.title)));
    let stem = |word: &str| fold(word).chars().take(STEM_CHARS).collect::<String>();
    let roles: Vec<_> = of_kind(conversation.question(), Kind::Content).map(stem).collect();

    let mut leads = Vec::new();
    for sentence in subject.or_else(|| sources().next()).into_iter().flat_map(|source| sentences(&source.text)) {
        for term in terms(sentence, |_| false).into_iter().filter(|term| term.kind == Kind::Name) {
            let before: Vec<_> = words(&sentence[..term.range.start]).map(|word| word.text).collect();
            let reason = match before.last() {
                // A sentence opens with its subject, under one of its other names.
                None => continue,
                _ if before.iter().rev().take(ROLE_WORDS).any(|word| roles.contains(&stem(word))) => Reason::Role,
                Some(&("by" | "of" | "to")) => Reason::Object,
                Some(_) => Reason::Mentioned,
            };
            let name = &sentence[term.range];
            leads.extend((is_phrase(name) && is_open(name, context)).then_some((reason, name)));
        }
    }
    leads
}

fn is_phrase(name: &str) -> bool {
    words(name).nth(1).is_some()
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
