//! The `confidence` trigger: a term of which the model was unsure.

use std::ops::Range;

use super::detector::{Detector, Sentence};
use crate::{
    config::{Confidence, Measure, Profile, Trigger},
    text::Term,
    wire::Token,
};

#[derive(Debug)]
struct Unsure(Confidence);

pub(super) fn detector(profile: &Profile) -> Option<Box<dyn Detector>> {
    profile.uses(Trigger::Confidence).then(|| Box::new(Unsure(profile.confidence)) as _)
}

impl Unsure {
    fn value(&self, term: &Term, sentence: &Sentence) -> Option<f32> {
        // A word from the question is skipped: low confidence in it is about wording, not about a fact.
        measure(&self.0, sentence.tokens, &term.range)
            .filter(|_| !sentence.conversation.question.has(sentence.text_of(term)))
    }
}

impl Detector for Unsure {
    fn trigger(&self) -> Trigger {
        Trigger::Confidence
    }

    fn needs_logprobs(&self) -> bool {
        true
    }

    fn doubts_term(&self, term: &Term, sentence: &Sentence) -> bool {
        self.value(term, sentence).is_some_and(|value| self.0.measure.is_worse(value, self.0.threshold()))
    }

    fn weakest(&self, terms: &[&Term], sentence: &Sentence) -> Option<f32> {
        let values = terms.iter().filter_map(|term| self.value(term, sentence));
        values.reduce(|worst, value| if self.0.measure.is_worse(worst, value) { worst } else { value })
    }
}

/// The configured measure for the text in `range`, or `None` if no token says anything about it.
fn measure(settings: &Confidence, tokens: &[Token], range: &Range<usize>) -> Option<f32> {
    let end = tokens.partition_point(|token| token.range.start < range.end);
    let start = tokens[..end].partition_point(|token| token.range.end <= range.start);
    if start == end {
        return None;
    }
    let known = |from: usize| tokens[from..end].iter().filter(|token| token.logprob > Token::UNKNOWN);
    let window = || known(end.saturating_sub(settings.window).min(start));
    match settings.measure {
        // The weakest token, since an average hides the one that starts an invention.
        Measure::Probability => known(start).map(|token| token.logprob.exp()).reduce(f32::min),
        Measure::Margin => known(start).map(margin).reduce(f32::min),
        Measure::Perplexity => mean(window().map(|token| -token.logprob)).map(f32::exp),
        Measure::Entropy => mean(window().map(entropy)),
    }
}

fn margin(token: &Token) -> f32 {
    match token.alternatives[..] {
        [first, second, ..] => first.exp() - second.exp(),
        _ => (2.0 * token.logprob.exp() - 1.0).max(0.0),
    }
}

/// In nats, with the probability that the alternatives leave over counted as one more outcome.
fn entropy(token: &Token) -> f32 {
    let listed = if token.alternatives.is_empty() { std::slice::from_ref(&token.logprob) } else { &token.alternatives };
    let probabilities = listed.iter().map(|logprob| logprob.exp());
    let rest = 1.0 - probabilities.clone().sum::<f32>();
    probabilities.chain([rest]).filter(|&p| p > 0.0).map(|p| -p * p.ln()).sum()
}

fn mean(values: impl Iterator<Item = f32>) -> Option<f32> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_measure_gives_its_textbook_value() {
        let token = |at: usize, p: f32, second: f32| Token {
            range: at..at + 1,
            logprob: p.ln(),
            alternatives: vec![p.ln(), second.ln()],
            ..Token::default()
        };
        let tokens = [token(0, 0.125, 0.125), token(1, 1.0, 0.0), token(2, 0.5, 0.25), token(3, 0.01, 0.01)];
        let expected = [
            (Measure::Probability, 2, 0.5),
            (Measure::Margin, 2, 0.25),
            (Measure::Perplexity, 3, 16f32.cbrt()),
            (Measure::Entropy, 2, 0.75 * 2f32.ln()),
        ];
        for (kind, window, value) in expected {
            let found =
                measure(&Confidence { measure: kind, window, ..Confidence::default() }, &tokens, &(1..3)).unwrap();
            assert!((found - value).abs() < 1e-4, "{kind:?}: {found} is not {value}");
        }
    }
}
