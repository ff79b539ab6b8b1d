//! The words by which a message leans on the conversation, in English and Chinese.

use std::ops::Range;

use crate::text::{FoldedText, Kind, fold, is_listed, is_unspaced, terms, words};

/// Pronouns that cannot refer to a name in their own clause: "When did Ann Quill design it?"
const PERSONAL: &str = "it he him she they them";
/// Pronouns that can refer to a name in their own clause: "When did Ann Quill sell her yard?"
const POSSESSIVE: &str = "its his her hers their theirs former latter 它 他 她 其 该 此 这 那";
/// These point back only where they cannot open a clause, as "that" mostly does.
const POINTERS: &str = "this that these those there";
const VERBS: &str = "is was are were does did do has had have can will would";
const PREPOSITIONS: &str = "about of for in on with from to by at";
/// Chinese words that merely contain a pronoun.
const LOOK_ALIKES: [&str; 8] = ["其他", "其实", "其中", "尤其", "应该", "因此", "那么", "这么"];
/// After these, "it" stands for nothing: "how long does it take to…".
const AFTER_EMPTY_IT: &str = "take takes took possible true necessary safe ok okay allowed legal mean called";
/// A pronoun after one of these has its noun in the clause before.
const CLAUSE_OPENERS: &str = "and but if when while because after before since until although once unless that so";
const ELLIPSES: [&str; 6] = ["and ", "what about ", "how about ", "also ", "what else", "还有"];
const CONSTRAINTS: [&str; 13] =
    ["i am", "i m", "we are", "we re", "i use", "we use", "i work", "i live", "only", "我是", "我在", "我们用", "只"];
const FILLERS: &str = "please thanks thank tell know explain describe answer answers reply question questions ask \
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
    let said = FoldedText::of(sentence);
    !sentence.contains(['?', '？']) && CONSTRAINTS.iter().any(|cue| said.contains(cue))
}

/// Whether two capitalised words with this between them are one name, as in "Isle of Mull" or "Ben The Ferryman".
pub(super) fn is_within_name(between: &str) -> bool {
    !between.contains([',', ';'])
        && words(between).all(|word| word.is_capitalised() || matches!(word.text, "of" | "the" | "s"))
}

pub(super) fn is_filler(word: &str) -> bool {
    is_listed(FILLERS, &fold(word))
}

/// Whether `text` has a pronoun that nothing in it could stand for.
fn points_back(text: &str) -> bool {
    let text = LOOK_ALIKES.iter().fold(text.to_owned(), |text, word| text.replace(word, " "));
    let terms = terms(&text, |_| false);
    let first = |kinds: &[Kind]| {
        terms.iter().find(|term| kinds.contains(&term.kind)).map_or(text.len(), |term| term.range.start)
    };
    let (name, noun) = (first(&[Kind::Name, Kind::Title]), first(&[Kind::Name, Kind::Title, Kind::Content]));
    let all: Vec<_> = words(&text).map(|word| (word, fold(word.text))).collect();
    let opener = all
        .iter()
        .find(|(word, folded)| word.start > noun && is_listed(CLAUSE_OPENERS, folded))
        .map(|(word, _)| word.start);
    let comma = text[noun..].find([',', '，']).map(|at| noun + at);
    let first_clause_end = opener.into_iter().chain(comma).min().unwrap_or(text.len());

    all.iter().enumerate().any(|(index, (word, folded))| {
        let neighbour = |at: Option<usize>| at.and_then(|at| all.get(at)).map_or("", |(_, folded)| folded.as_str());
        let (before, after) = (neighbour(index.checked_sub(1)), neighbour(Some(index + 1)));
        let in_first_clause = word.start <= first_clause_end;
        // "IT" is a department, and "Him" may be part of a title.
        if index > 0 && word.is_capitalised() {
            false
        } else if is_listed(PERSONAL, folded) {
            let is_one_of_two = matches!(before, "or" | "than" | "of")
                || after == "or"
                || (before == "and" && !is_listed(VERBS, after));
            (in_first_clause || is_one_of_two) && !(folded == "it" && is_listed(AFTER_EMPTY_IT, after))
        } else if is_listed(POINTERS, folded) {
            let stands_alone =
                folded != "there" && (before.is_empty() || is_listed(VERBS, before) || is_listed(PREPOSITIONS, before));
            in_first_clause && word.start < name && (after.is_empty() || stands_alone)
        } else {
            in_first_clause && word.start < name && is_listed(POSSESSIVE, folded)
        }
    })
}

/// What a sentence is about: its names, numbers and other content words, each with whether it is a name.
pub(super) fn mentions(sentence: &str) -> Vec<(String, bool)> {
    let mut found: Vec<(Range<usize>, bool)> = Vec::new();
    for term in terms(sentence, |_| false).into_iter().filter(|term| term.kind != Kind::Filler) {
        let (text, is_name) = (&sentence[term.range.clone()], matches!(term.kind, Kind::Name | Kind::Title));
        let goes_on = |(last, after_name): &&mut (Range<usize>, bool)| match &sentence[last.end..term.range.start] {
            // A Chinese word is a run of characters.
            "" => text.starts_with(is_unspaced),
            between => *after_name && (is_name || term.kind == Kind::Number) && is_within_name(between),
        };
        match found.last_mut().filter(goes_on) {
            Some((last, _)) => last.end = term.range.end,
            None => found.push((term.range, is_name)),
        }
    }
    found.retain(|(range, _)| !is_filler(&sentence[range.clone()]));
    found.into_iter().map(|(range, is_name)| (sentence[range].into(), is_name)).collect()
}
