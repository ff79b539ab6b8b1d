//! Standard measures of retrieval and of answers.

use std::collections::BTreeMap;

use crate::text::{fold, tag::without_markers, words};

const RESAMPLES: usize = 2000;

/// nDCG at `depth` with linear gains, as `trec_eval` computes it.
pub(super) fn ndcg(ranked: &[String], gold: &BTreeMap<String, f64>, depth: usize) -> f64 {
    let dcg = |gains: Vec<f64>| {
        (2u32..).zip(gains).take(depth).map(|(rank, gain)| gain / f64::from(rank).log2()).sum::<f64>()
    };
    let mut ideal: Vec<_> = gold.values().copied().collect();
    ideal.sort_by(|a, b| b.total_cmp(a));
    dcg(ranked.iter().map(|document| gold.get(document).copied().unwrap_or(0.0)).collect()) / dcg(ideal)
}

pub(super) fn recall(ranked: &[String], gold: &BTreeMap<String, f64>, depth: usize) -> f64 {
    ranked.iter().take(depth).filter(|document| gold.contains_key(*document)).count() as f64 / gold.len() as f64
}

/// Exact match, token F1 and containment against the best of `answers`, after SQuAD's normalisation.
pub(super) fn answer_scores(text: &str, answers: &[String]) -> [f64; 3] {
    let said = tokens(&without_markers(text));
    answers.iter().map(|answer| tokens(answer)).filter(|gold| !gold.is_empty()).fold([0.0; 3], |best, gold| {
        let mut unmatched = gold.clone();
        let take = |token: &&String| {
            unmatched.iter().position(|other| other == *token).map(|at| unmatched.swap_remove(at)).is_some()
        };
        let shared = said.iter().filter(take).count();
        let f1 = 2.0 * shared as f64 / (said.len() + gold.len()) as f64;
        let contained = said.windows(gold.len()).any(|window| window == gold);
        [best[0].max(f64::from(said == gold)), best[1].max(f1), best[2].max(f64::from(contained))]
    })
}

pub(super) fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    if count > 0.0 { sum / count } else { 0.0 }
}

/// `None` where a set has no question to which a measure applies.
pub(super) fn mean_of_any(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut values = values.peekable();
    values.peek().is_some().then(|| mean(values))
}

pub(super) fn percentile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values.get((values.len().saturating_sub(1) as f64 * share).round() as usize).copied().unwrap_or(0.0)
}

/// The 95% bootstrap interval of the mean of per-question differences. Seeded, so a report can be repeated.
pub(super) fn interval(differences: &[f64]) -> [f64; 2] {
    let mut random = fastrand::Rng::with_seed(1);
    let mut resample = || mean(differences.iter().map(|_| differences[random.usize(..differences.len())]));
    let mut means: Vec<_> = (0..RESAMPLES).map(|_| resample()).collect();
    [percentile(&mut means, 0.025), percentile(&mut means, 0.975)]
}

fn tokens(text: &str) -> Vec<String> {
    words(text).map(|word| fold(word.text)).filter(|word| !matches!(word.as_str(), "a" | "an" | "the")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ndcg_and_recall_match_values_worked_by_hand() {
        let gold = BTreeMap::from([("a".into(), 1.0), ("b".into(), 1.0)]);
        let ranked = ["x", "a", "y", "b"].map(String::from);
        assert!((ndcg(&ranked, &gold, 10) - (0.630_930 + 0.430_677) / 1.630_930).abs() < 1e-5);
        assert_eq!((recall(&ranked, &gold, 3), recall(&ranked, &gold, 4)), (0.5, 1.0));
    }

    #[test]
    fn answers_are_normalised_and_markers_are_not_answers() {
        let scores = |text: &str, gold: &str| answer_scores(text, &[gold.into()]);
        assert_eq!(scores("The Eiffel tower [1].", "Eiffel Tower"), [1.0, 1.0, 1.0]);
        assert_eq!(scores("It is 308 points", "308"), [0.0, 0.4, 1.0]);
        assert_eq!(scores("Unknown [2]", "2"), [0.0; 3]);
        assert_eq!(scores("3080", "308"), [0.0; 3]);
    }

    #[test]
    fn the_interval_has_the_width_that_theory_gives() {
        let differences: Vec<_> = (0..100).map(|n| f64::from(n % 2)).collect();
        let [low, high] = interval(&differences);
        assert!((low - 0.4).abs() < 0.02 && (high - 0.6).abs() < 0.02, "{low} to {high}");
    }
}
