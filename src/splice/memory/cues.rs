//! The words by which a message leans on the conversation, in English and Chinese.

use super::mentions;
use crate::{
    splice::doubt::{Grounds, Kind, terms},
    text::{fold, words},
};

const PRONOUNS: &str = "it its he him his she her hers they them their theirs former latter 它 他 她 其 该 此 这 那";
/// These point back only where they cannot open a clause, as "that" mostly does.
const POINTERS: &str = "this that these those there";
const BEFORE_POINTER: &str = "is was are were does did do about of for in on with from to by at";
/// Chinese words that merely contain a pronoun.
const LOOK_ALIKES: [&str; 8] = ["其他", "其实", "其中", "尤其", "应该", "因此", "那么", "这么"];
/// After these, "it" stands for nothing: "how long does it take to…".
const AFTER_EMPTY_IT: &str = "take takes took possible true necessary safe ok okay allowed legal mean called";
/// A pronoun after one of these has its noun in the clause before.
const CLAUSE_OPENERS: &str = "and but if when while because after before since until although once unless that so";
const ELLIPSES: [&str; 6] = ["and ", "what about ", "how about ", "also ", "what else", "还有"];
const CONSTRAINTS: [&str; 13] =
    ["i am", "i m", "we are", "we re", "i use", "we use", "i work", "i live", "only", "我是", "我在", "我们用", "只"];
const SMALL_TALK: &str = "please thanks thank tell know explain describe answer answers reply question questions ask \
    short brief briefly keep more detail details hello hi hey ok okay sure yes great good help want like need let \
    talk say give show use work live m re s t else 谢谢 请 好 你好 告诉 介绍";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Dependence {
    None,
    /// It points at something that it does not name.
    Pronoun,
    /// It is a fragment, such as "and for contractors?".
    Ellipsis,
}

pub(super) fn dependence(text: &str) -> Dependence {
    let lower = text.trim().to_lowercase();
    let mentioned = mentions(text);
    if points_back(text) {
        Dependence::Pronoun
    } else if ELLIPSES.iter().any(|opening| lower.starts_with(opening))
        || lower.trim_end_matches(['?', '？']).ends_with('呢')
        || mentioned.is_empty()
    {
        Dependence::Ellipsis
    } else {
        Dependence::None
    }
}

/// Whether a sentence says something of the user's own situation, and asks nothing.
pub(super) fn states_constraint(sentence: &str) -> bool {
    let said = Grounds::of(sentence);
    !sentence.contains(['?', '？']) && CONSTRAINTS.iter().any(|cue| said.contains(cue))
}

pub(super) fn is_small_talk(word: &str) -> bool {
    is_in(SMALL_TALK, &fold(word))
}

/// Whether a pronoun comes before anything in `text` that it could stand for.
fn points_back(text: &str) -> bool {
    let text = LOOK_ALIKES.iter().fold(text.to_owned(), |text, word| text.replace(word, " "));
    let terms = terms(&text, |_| false);
    let first = |wanted: fn(Kind) -> bool| {
        terms.iter().find(|term| wanted(term.kind)).map_or(text.len(), |term| term.range.start)
    };
    let (name, content) = (first(|kind| matches!(kind, Kind::Name | Kind::Title)), first(|kind| kind == Kind::Content));
    let all: Vec<_> = words(&text).map(|word| (word, fold(word.text))).collect();
    for (index, (word, folded)) in all.iter().enumerate().take_while(|(_, (word, _))| word.start < name) {
        let neighbour = |at: Option<usize>| all.get(at?).map(|(_, folded)| folded.as_str());
        let (before, after) = (neighbour(index.checked_sub(1)), neighbour(Some(index + 1)));
        if word.start > content
            && (is_in(CLAUSE_OPENERS, folded) && after.is_some() || text[content..word.start].contains([',', '，']))
        {
            return false;
        }
        let is_empty_it = folded == "it" && after.is_some_and(|after| is_in(AFTER_EMPTY_IT, after));
        let points = is_in(POINTERS, folded)
            && (after.is_none() || folded != "there" && before.is_none_or(|before| is_in(BEFORE_POINTER, before)));
        // "IT" is a department.
        if (is_in(PRONOUNS, folded) && !is_empty_it && word.text != "IT") || points {
            return true;
        }
    }
    false
}

fn is_in(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}
