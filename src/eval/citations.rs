//! Checks a finished answer's citations afresh, so that modes with and without the check are measured alike.

use super::Question;
use crate::{
    grounding::Checker,
    report::Citation,
    text::{sentences, tag},
    verifier::Verifier,
};

/// For each sentence that has a marker and states a fact, whether the passages that it names support it.
pub(super) async fn support(
    answer: &str,
    question: &Question,
    citations: &[Citation],
    verifier: Option<&Verifier>,
) -> anyhow::Result<Vec<bool>> {
    let (mut checker, mut supported) = (Checker::new(&question.messages(), &question.text), Vec::new());
    for sentence in with_trailing_markers(answer) {
        let cited: Vec<_> = tag::markers(sentence).flat_map(|(_, numbers)| numbers).collect();
        if cited.is_empty() {
            continue;
        }
        let named = citations.iter().filter(|citation| cited.contains(&citation.n));
        checker.set_passages(&named.map(|citation| citation.source.clone()).collect::<Vec<_>>());
        let check = checker.check(sentence, &[]);
        let entailment = match verifier.zip(check.pair()) {
            Some((verifier, pair)) => verifier.ask(pair.clone()).await?,
            None => None,
        };
        let ruling = check.rule(entailment);
        supported.extend(ruling.states_fact().then(|| !ruling.passages().is_empty()));
    }
    Ok(supported)
}

/// A marker after a full stop belongs to the sentence before it, unless the answer puts its markers first.
fn with_trailing_markers(answer: &str) -> Vec<&str> {
    let leading = |sentence: &str| {
        let is_leading = |end: usize, start: usize| sentence[end..start].trim_matches([' ', ',']).is_empty();
        tag::markers(sentence).fold(0, |end, (bytes, _)| if is_leading(end, bytes.start) { bytes.end } else { end })
    };
    let puts_markers_first = leading(answer.trim_start()) > 0;
    let (mut found, mut start, mut end) = (Vec::new(), 0, 0);
    for sentence in sentences(answer) {
        end += sentence.len();
        let until =
            end + if puts_markers_first { 0 } else { leading(sentences(&answer[end..]).next().unwrap_or_default()) };
        found.extend(answer.get(start..until).filter(|sentence| !sentence.is_empty()));
        start = until.max(start);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marker_goes_with_the_sentence_that_it_cites_for() {
        assert_eq!(
            with_trailing_markers("It is red. [1] It is old [2]. [3]"),
            ["It is red. [1]", " It is old [2]. [3]"]
        );
        assert_eq!(with_trailing_markers("[1] It is red. [2] It is old."), ["[1] It is red.", " [2] It is old."]);
    }
}
