//! Cuts a message into parts that are searched one by one, so that each question gets matches of its own.

use super::{Role, Subquery};
use crate::text::{Kind, clip, fold, is_listed, sentences, single_line, terms, words};

/// How much of each end of a message is read. What lies between is taken for a pasted document.
const MAX_READ_BYTES: usize = 8 << 10;
const MAX_PART_BYTES: usize = 600;
/// The most questions that are searched, since each costs an embedding and a search.
const MAX_QUESTIONS: usize = 4;
const MAX_PARTS: usize = 7;
/// With fewer content words, a part does not say what it is about.
const MIN_CONTENT_WORDS: usize = 2;
/// Words that open a question. They are needed because people often leave out the question mark.
const QUESTION_OPENERS: &str =
    "how what when where which who whom whose why can could do does did is are was were should will would may";
const CONJUNCTIONS: [&str; 10] = [" and ", " also ", " plus ", "; ", " und ", " et ", "，", "；", "以及", "还有"];

/// Empty if the message is one short question.
pub(super) fn of(message: &str) -> Vec<Subquery> {
    let head = clip(message, MAX_READ_BYTES);
    let tail = &message[message.ceil_char_boundary(message.len().saturating_sub(MAX_READ_BYTES).max(head.len()))..];
    // A question mark ends a question even when the next one starts in lower case.
    let all = [head, tail].into_iter().flat_map(sentences).flat_map(|sentence| sentence.split_inclusive("? "));
    let all: Vec<_> = all.map(str::trim).filter(|sentence| words(sentence).next().is_some()).collect();

    let (mut questions, mut statements) = (Vec::new(), Vec::new());
    for (index, &sentence) in all.iter().enumerate() {
        if asks(sentence) || all.len() == 1 {
            let halves = halves(sentence);
            // "Is that allowed?" has its subject in the sentence before.
            let before = index.checked_sub(1).filter(|_| content_words(sentence) < MIN_CONTENT_WORDS);
            questions.push(before.map_or_else(|| sentence.into(), |before| format!("{} {sentence}", all[before])));
            questions.extend(halves.into_iter().flatten().map(String::from));
        } else if content_words(sentence) >= MIN_CONTENT_WORDS {
            statements.push(sentence);
        }
    }
    // The real question tends to come last.
    questions.drain(..questions.len().saturating_sub(MAX_QUESTIONS).max(usize::from(all.len() == 1)));
    let group = statements.len().div_ceil(MAX_PARTS - questions.len()).max(1);
    let statements = statements.chunks(group).map(|group| (group.join(" "), Role::Background));
    let parts = questions.into_iter().map(|question| (question, Role::Question)).chain(statements);
    parts.map(|(text, role)| Subquery { text: single_line(clip(&text, MAX_PART_BYTES)), role }).collect()
}

/// The last question of a message that also says other things.
pub(super) fn last_question(parts: &[Subquery]) -> Option<&str> {
    let has_background = parts.iter().any(|part| part.role == Role::Background);
    parts.iter().rfind(|part| part.role == Role::Question && has_background).map(|part| part.text.as_str())
}

pub(super) fn asks(sentence: &str) -> bool {
    sentence.contains(['?', '？', '؟']) || opens_question(sentence)
}

/// The two sides of a conjunction, if each could be a question by itself.
/// One that a question word follows is preferred.
fn halves(sentence: &str) -> Option<[&str; 2]> {
    let sentence = clip(sentence, MAX_PART_BYTES);
    let cuts = CONJUNCTIONS.iter().flat_map(|conjunction| sentence.match_indices(conjunction));
    let sides = cuts.map(|(at, conjunction)| [&sentence[..at], &sentence[at + conjunction.len()..]]);
    let least = |[_, second]: &[&str; 2]| if opens_question(second) { 1 } else { MIN_CONTENT_WORDS };
    let whole = sides.filter(|sides| sides.iter().all(|side| content_words(side) >= least(sides)));
    whole.min_by_key(|[first, second]| (!opens_question(second), first.len().abs_diff(second.len())))
}

fn opens_question(text: &str) -> bool {
    let mut folded = words(text).map(|word| fold(word.text));
    folded.find(|word| !is_listed("and also so but", word)).is_some_and(|word| is_listed(QUESTION_OPENERS, &word))
}

fn content_words(text: &str) -> usize {
    terms(text, |_| false).iter().filter(|term| term.kind != Kind::Filler).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn questions(message: &str) -> Vec<String> {
        of(message).into_iter().filter(|part| part.role == Role::Question).map(|part| part.text).collect()
    }

    #[test]
    fn one_short_question_has_no_parts() {
        assert_eq!(of("When does the ferry to Oban leave?"), []);
        assert_eq!(of("fares and times"), []);
    }

    #[test]
    fn two_questions_are_told_apart_with_or_without_punctuation() {
        assert_eq!(questions("where do I park and when is lunch"), ["where do I park", "when is lunch"]);
        assert_eq!(
            questions("is parking free? also who signs expenses"),
            ["is parking free?", "also who signs expenses"]
        );
    }

    #[test]
    fn a_question_is_found_in_the_middle_of_a_long_message() {
        let chatter = "The van broke down again. ".repeat(100);
        let parts = of(&format!("{chatter}Who signs expenses? {chatter}"));
        assert_eq!((parts.len(), last_question(&parts)), (MAX_PARTS, Some("Who signs expenses?")));
    }

    #[test]
    fn a_question_with_no_subject_takes_the_sentence_before_it() {
        assert_eq!(questions("I want to bring my dog. Is that allowed?"), ["I want to bring my dog. Is that allowed?"]);
    }
}
