//! Finds the name to which a passage gives a role that the question asks about: "directed by …" for "the director".

use std::ops::Range;

use super::{
    names::is_phrase,
    terms::{Kind, of_kind},
};
use crate::text::{fold, is_stop_word, words};

/// Words that begin alike for this long count as one, as "director" and "directed" do.
const STEM_CHARS: usize = 5;
/// How far before a name its role may stand, as in "married to the marine painter …".
const ROLE_WORDS: usize = 6;
/// Roles that a question and a passage word differently: one's father is whom one is the "son of".
const COUNTERPARTS: [(&[&str], &[&str]); 7] = [
    (&["mother", "maternal"], &["wife", "son of", "daughter of", "child of"]),
    (&["father", "paternal", "parent", "grandfather", "grandmother"], &["son of", "daughter of", "child of"]),
    (&["husband", "wife", "spouse"], &["married", "wife", "husband", "spouse"]),
    (&["son", "daughter", "child"], &["father of", "mother of"]),
    (&["author", "writer"], &["written", "wrote"]),
    (&["performer", "singer"], &["singer", "songwriter", "band", "recorded"]),
    (&["composer"], &["music", "score"]),
];

/// The phrases that give a wanted role, as stems, the plainest first.
pub(super) struct Roles(Vec<Vec<String>>);

impl Roles {
    pub(super) fn asked_in(question: &str) -> Self {
        let asked: Vec<_> = of_kind(question, Kind::Content).map(fold).collect();
        let counterparts = COUNTERPARTS.iter().filter(|(roles, _)| asked.iter().any(|word| roles.contains(&&**word)));
        let counterparts = counterparts.flat_map(|(_, worded)| worded.iter().copied());
        let phrases = asked.iter().map(String::as_str).chain(counterparts);
        Self(phrases.map(|phrase| phrase.split(' ').map(stem).collect()).collect())
    }

    /// How plainly `sentence` gives a wanted role to `name`, if it does. Lower is plainer.
    pub(super) fn rank(&self, sentence: &str, name: &Range<usize>) -> Option<usize> {
        let describes_next_word = sentence[name.end..]
            .strip_prefix(' ')
            .and_then(|rest| words(rest).next().filter(|next| next.start == 0))
            .is_some_and(|next| !is_stop_word(&fold(next.text)));
        // As "Welsh" does in "by the Welsh painter".
        if describes_next_word && !is_phrase(&sentence[name.clone()]) {
            return None;
        }
        let before: Vec<_> = words(&sentence[..name.start]).map(|word| word.text).collect();
        // In "a film directed by", only "directed" leads on to the name.
        let leads_on = |at: &usize| before.get(at + 1).is_none_or(|&next| matches!(next, "by" | "of" | "to" | "and"));
        let candidates = (before.len().saturating_sub(ROLE_WORDS)..before.len()).filter(leads_on);
        let said = |at: usize| before[at..].iter().map(|word| stem(word));
        let rank = |at| self.0.iter().position(|role| said(at).take(role.len()).eq(role.iter().cloned()));
        candidates.filter_map(rank).min()
    }
}

fn stem(word: &str) -> String {
    fold(word).chars().take(STEM_CHARS).collect()
}

#[cfg(test)]
mod tests {
    use super::{super::names::whole_names, *};

    fn in_role<'a>(question: &str, sentence: &'a str) -> Option<&'a str> {
        let roles = Roles::asked_in(question);
        let ranked = whole_names(sentence).filter_map(|name| Some((roles.rank(sentence, &name)?, &sentence[name])));
        ranked.min_by_key(|&(rank, _)| rank).map(|(_, name)| name)
    }

    #[test]
    fn a_role_is_found_in_the_questions_word_or_its_counterpart() {
        let film = "It is a film written by Ann Quill, and directed and cut by Orrin.";
        let family = "She was the daughter of Bo Tarn and his wife Ann Quill, and married to the Welsh painter Orrin.";
        for (question, sentence, name) in [
            ("Where was the director of the film born?", film, Some("Orrin")),
            ("Where was its author born?", film, Some("Ann Quill")),
            ("Which film is older?", film, None),
            ("Where was her father born?", family, Some("Bo Tarn")),
            ("Where was her father born?", "She was followed by her son Bo Tarn.", None),
            ("Who is her maternal grandfather?", family, Some("Ann Quill")),
            ("Where was her husband born?", family, Some("Orrin")),
        ] {
            assert_eq!(in_role(question, sentence), name, "{question}");
        }
    }
}
