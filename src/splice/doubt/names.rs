//! Reads a name whole, as a title would spell it. "Henry II" alone would find every Henry II.

use std::ops::Range;

use super::terms::{Kind, terms};
use crate::text::{Word, fold, is_stop_word, words};

/// Words that stand inside a name without a capital.
const PARTICLES: [&str; 14] =
    ["of", "the", "al", "bin", "da", "de", "del", "der", "di", "du", "la", "le", "van", "von"];

/// The names of `sentence`, each with its initials, particles and rank, as in "Edward, 2nd Duke of York".
pub(super) fn whole_names(sentence: &str) -> impl Iterator<Item = Range<usize>> {
    let mut read = 0;
    terms(sentence, |_| false).into_iter().filter(|term| term.kind == Kind::Name).filter_map(move |term| {
        let Range { start, end } = term.range;
        (start >= read).then(|| {
            read = end.max(start + name_len(&sentence[start..]));
            start..read
        })
    })
}

pub(super) fn is_phrase(name: &str) -> bool {
    words(name).nth(1).is_some()
}

/// The length of the name that `text` starts with.
fn name_len(text: &str) -> usize {
    let mut len = 0;
    let mut previous: Option<Word> = None;
    for word in words(text) {
        let joins = previous.is_none_or(|previous| match &text[previous.end()..word.start] {
            " " | "-" | "'" => word.is_capitalised() || PARTICLES.contains(&word.text),
            "." | ". " => is_initial(previous) && word.is_capitalised() && !opens_sentence(word),
            ", " => starts_with_rank(&text[word.start..]),
            _ => false,
        });
        if !joins {
            break;
        }
        if word.is_capitalised() {
            len = word.end();
        }
        previous = Some(word);
    }
    len
}

fn is_initial(word: Word) -> bool {
    word.text.chars().nth(1).is_none()
}

/// As "She" does after "George V."
fn opens_sentence(word: Word) -> bool {
    !is_initial(word) && is_stop_word(&fold(word.text))
}

/// Whether `text` starts like "Duke of" or "2nd Duke of".
fn starts_with_rank(text: &str) -> bool {
    let ordinal = text.starts_with(|c: char| c.is_ascii_digit());
    let mut words = words(text).skip(usize::from(ordinal));
    words.next().is_some_and(|rank| rank.is_capitalised())
        && words.next().is_some_and(|next| next.text.eq_ignore_ascii_case("of"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(sentence: &str) -> Vec<&str> {
        whole_names(sentence).map(|name| &sentence[name]).collect()
    }

    #[test]
    fn initials_particles_and_ranks_belong_to_the_name() {
        assert_eq!(
            names("It was for R. D. Quill, Ann de Tarn and Orrin I, 2nd Earl of Zed, of the yard."),
            ["R. D. Quill", "Ann de Tarn", "Orrin I, 2nd Earl of Zed"]
        );
    }

    #[test]
    fn a_possessive_a_list_or_a_new_sentence_ends_the_name() {
        assert_eq!(names("Is Bo Tarn's yard in Oban, Hull or Zed?"), ["Bo Tarn", "Oban", "Hull", "Zed"]);
        assert_eq!(names("It was for Orrin V. She left."), ["Orrin V"]);
        assert_eq!(names("他用iPod和Grey Harbour。"), ["iPod", "Grey Harbour"]);
    }
}
