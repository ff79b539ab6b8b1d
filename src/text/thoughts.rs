//! Reasoning that a model writes into its text, between tags.

/// The opening and the closing tags.
pub(crate) const THOUGHT_TAGS: [(&str, &str); 3] =
    [("<think>", "</think>"), ("<thinking>", "</thinking>"), ("<thought>", "</thought>")];

/// An answer from the end of its reasoning on. Empty if the reasoning has not ended.
pub(crate) fn without_thoughts(answer: &str) -> &str {
    let opened = THOUGHT_TAGS.iter().find(|(opener, _)| answer.trim_start().starts_with(opener));
    match opened.map(|(_, closer)| *closer).or_else(|| lone_closer(answer)) {
        Some(closer) => answer.split_once(closer).map_or("", |(_, after)| after),
        None => answer,
    }
}

/// The closing tag of a thought that the chat template opened. It has a line break beside it, and no opening tag.
pub(crate) fn lone_closer(text: &str) -> Option<&'static str> {
    let is_lone = |(opener, closer): &&(&str, &str)| {
        text.split_once(closer).is_some_and(|(before, after)| {
            (before.ends_with('\n') || after.starts_with('\n')) && !before.contains(opener)
        })
    };
    THOUGHT_TAGS.iter().find(is_lone).map(|(_, closer)| *closer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_taken_off_whichever_tag_closes_it() {
        assert_eq!(without_thoughts(" <thinking>Hm.</thinking>Yes."), "Yes.");
        assert_eq!(without_thoughts("Hm.\n</think>\nYes."), "\nYes.");
        assert_eq!(without_thoughts("<think>Hm"), "");
        assert_eq!(without_thoughts("It ends in `</think>`."), "It ends in `</think>`.");
    }
}
