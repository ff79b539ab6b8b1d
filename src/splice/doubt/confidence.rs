//! Measures how sure the model was of a stretch of text.

use std::ops::Range;

use crate::{
    config::{Confidence, Measure},
    wire::Token,
};

/// The configured measure for the text in `range`, or `None` if no token says anything about it.
pub(super) fn measure(settings: &Confidence, tokens: &[Token], range: &Range<usize>) -> Option<f32> {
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

/// Watches whether the upstream's logprobs keep coming and mean anything.
#[derive(Debug, Default)]
pub(in crate::splice) struct LogprobWatch {
    tokens: usize,
    informative: bool,
    deltas_without: usize,
}

impl LogprobWatch {
    const GAP_DELTAS: usize = 3;
    const DEGENERATE_TOKENS: usize = 24;

    /// Notes the tokens of a delta that has text.
    pub(in crate::splice) fn observe(&mut self, tokens: &[Token]) {
        self.deltas_without = if tokens.is_empty() { self.deltas_without + 1 } else { 0 };
        self.tokens += tokens.len();
        self.informative = self.informative || tokens.iter().any(Token::is_informative);
    }

    pub(in crate::splice) fn have_come(&self) -> bool {
        self.tokens > 0
    }

    /// Whether logprobs are absent, have stopped, or are nothing but 0 and -9999.
    pub(in crate::splice) fn has_failed(&self) -> bool {
        (self.deltas_without > 0 && !self.have_come()) || self.has_failed_for_good()
    }

    /// Whether there is enough evidence to stop asking this model for logprobs.
    pub(in crate::splice) fn has_failed_for_good(&self) -> bool {
        self.deltas_without >= Self::GAP_DELTAS || (self.tokens >= Self::DEGENERATE_TOKENS && !self.informative)
    }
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
