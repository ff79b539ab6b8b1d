//! Turns outcomes into one row for each mode, with paired intervals against a baseline.

use serde::Serialize;

use super::{
    Mode, Question,
    answers::Outcome,
    metrics::{answer_scores, interval, mean},
};

#[derive(Debug, Serialize)]
pub(crate) struct Row {
    pub mode: Mode,
    pub em: Score,
    pub f1: Score,
    pub contained: Score,
    pub all_gold: Score,
    pub passages: f64,
    pub legs: f64,
    pub tokens: f64,
    pub pause_ms: f64,
    /// How many answers had a part fail.
    pub degraded: usize,
}

#[derive(Debug, Serialize)]
pub(crate) struct Score {
    pub mean: f64,
    /// The 95% interval of the difference from the baseline, on the same questions.
    pub versus_baseline: [f64; 2],
}

/// The baseline and the rows. The baseline is the strongest one-shot mode that was run, or else the first mode.
pub(crate) fn summarise(questions: &[Question], results: &[(Mode, Vec<Outcome>)]) -> Option<(Mode, Vec<Row>)> {
    let scores = |outcomes: &[Outcome]| -> Vec<[f64; 4]> {
        let score = |(question, outcome): (&Question, &Outcome)| {
            let [em, f1, contained] = answer_scores(&outcome.text, &question.answers);
            [em, f1, contained, question.gold.keys().all(|gold| outcome.documents.contains(gold)).into()]
        };
        questions.iter().zip(outcomes).map(score).collect()
    };
    let find = |wanted: Mode| results.iter().find(|(mode, _)| *mode == wanted);
    let (baseline, reference) = find(Mode::OneShotBudget).or(find(Mode::OneShot)).or(results.first())?;
    let reference = scores(reference);
    let row = |(mode, outcomes): &(Mode, Vec<Outcome>)| {
        let own = scores(outcomes);
        let [em, f1, contained, all_gold] = std::array::from_fn(|measure| Score {
            mean: mean(own.iter().map(|scores| scores[measure])),
            versus_baseline: interval(
                &own.iter().zip(&reference).map(|(a, b)| a[measure] - b[measure]).collect::<Vec<_>>(),
            ),
        });
        let average = |value: fn(&Outcome) -> f64| mean(outcomes.iter().map(value));
        Row {
            mode: *mode,
            em,
            f1,
            contained,
            all_gold,
            passages: average(|outcome| outcome.documents.len() as f64),
            legs: average(|outcome| outcome.legs as f64),
            tokens: average(|outcome| outcome.tokens as f64),
            pause_ms: average(|outcome| outcome.pause_ms),
            degraded: outcomes.iter().filter(|outcome| !outcome.degraded.is_empty()).count(),
        }
    };
    Some((*baseline, results.iter().map(row).collect()))
}
