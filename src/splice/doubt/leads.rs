//! A lead is a name that matters to the question, and that no passage in the prompt is about: the next hop.

use indexmap::IndexSet;

use super::{
    Context,
    grounds::Grounds,
    names::{is_phrase, whole_names},
    roles::Roles,
    terms::{Kind, of_kind},
};
use crate::text::{sentences, title_key, words};

/// Why a name is a lead, the strongest reason first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reason {
    /// The question has it and no passage does, as when a search for two things found only one.
    Unfound,
    /// A passage gives it the role that the question asks about. The lower the rank, the more plainly.
    Role {
        rank: usize,
    },
    /// The answer has reached it through a passage.
    Answered,
    /// It follows "by", "of" or "to" in a passage.
    Object,
    /// The answer has it, but a lone capitalised word is mostly an adjective or a country.
    AnsweredWord,
    Mentioned,
}

/// The leads, likeliest first. `names` are those of the doubted sentence.
///
/// Small models seldom name the next hop, so the question and the passages are read too.
/// A name that a passage merely mentions counts only if the answer lacks a fact.
pub(super) fn find<'a>(names: impl Iterator<Item = &'a str>, lacks_fact: bool, context: &Context<'a>) -> Vec<&'a str> {
    let question = context.conversation.question();
    let unfound = whole_names(question).map(|name| &question[name]).filter(|name| !is_mentioned(name, context));
    let mut leads: Vec<_> = unfound.map(|name| (Reason::Unfound, name)).collect();

    let earlier = sentences(context.answer).last().into_iter().flat_map(|last| of_kind(last, Kind::Name));
    let reached = names.chain(earlier).filter(|name| is_open(name, context) && is_mentioned(name, context));
    leads.extend(reached.map(|name| (if is_phrase(name) { Reason::Answered } else { Reason::AnsweredWord }, name)));

    let read = in_passage(context).into_iter();
    leads.extend(read.filter(|(reason, _)| lacks_fact || matches!(reason, Reason::Role { .. })));
    leads.sort_by_key(|&(reason, _)| reason);
    leads.into_iter().map(|(_, name)| name).collect::<IndexSet<_>>().into_iter().collect()
}

/// The names in the passage about the question's subject.
fn in_passage<'a>(context: &Context<'a>) -> Vec<(Reason, &'a str)> {
    let conversation = context.conversation;
    let sources = || conversation.sources(context.citations);
    let subject = sources().find(|source| conversation.question_grounds().contains(&title_key(&source.title)));
    let roles = Roles::asked_in(conversation.question());

    let mut leads = Vec::new();
    for sentence in subject.or_else(|| sources().next()).into_iter().flat_map(|source| sentences(&source.text)) {
        for range in whole_names(sentence) {
            let name = &sentence[range.clone()];
            let reason = match (words(&sentence[..range.start]).last(), roles.rank(sentence, &range)) {
                // A sentence opens with its subject, under one of its other names.
                (None, _) => continue,
                (_, Some(rank)) => Reason::Role { rank },
                _ if !is_phrase(name) => continue,
                (Some(before), _) if matches!(before.text, "by" | "of" | "to") => Reason::Object,
                _ => Reason::Mentioned,
            };
            leads.extend(is_open(name, context).then_some((reason, name)));
        }
    }
    leads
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
