//! Turns outcomes into one row for each mode, with paired intervals against a baseline.

use serde::Serialize;

use super::{
    Mode, Question,
    answers::Outcome,
    metrics::{answer_scores, interval, mean, mean_of_any},
    question::declines,
};

#[derive(Debug, Serialize)]
pub(crate) struct Row {
    pub mode: Mode,
    pub em: Score,
    pub f1: Score,
    pub contained: Score,
    pub all_gold: Score,
    /// Every pattern matches and every part is contained. For a question with neither, a gold answer is contained.
    pub right: Score,
    /// The share of a question's parts that are contained, over the questions that have parts.
    pub parts: Option<f64>,
    /// The share of the unanswerable questions whose answer admits it.
    pub declined: Option<f64>,
    /// The share of the answerable questions that got a wrong answer, and the share that were declined.
    pub wrong_answers: Option<f64>,
    pub wrong_refusals: Option<f64>,
    /// The share of the sentences with a marker that the passages which it names support, by the check.
    pub cited_supported: Option<f64>,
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

/// The baseline and the rows.
/// The baseline is plain RAG, else the strongest one-shot mode that was run, else the first mode.
pub(crate) fn summarise(questions: &[Question], results: &[(Mode, Vec<Outcome>)]) -> Option<(Mode, Vec<Row>)> {
    let scores = |outcomes: &[Outcome]| -> Vec<[f64; 5]> {
        let score = |(question, outcome): (&Question, &Outcome)| {
            let [em, f1, contained] = answer_scores(&outcome.text, &question.answers);
            let all_gold = question.has_gold() && question.gold.keys().all(|gold| outcome.documents.contains(gold));
            [em, f1, contained, all_gold.into(), question.is_answered_by(&outcome.text).into()]
        };
        questions.iter().zip(outcomes).filter(|(question, _)| question.has_answer()).map(score).collect()
    };
    let find = |wanted: Mode| results.iter().find(|(mode, _)| *mode == wanted);
    let (baseline, reference) =
        find(Mode::PlainRag).or(find(Mode::OneShotBudget)).or(find(Mode::OneShot)).or(results.first())?;
    let reference = scores(reference);
    let row = |(mode, outcomes): &(Mode, Vec<Outcome>)| {
        let own = scores(outcomes);
        let [em, f1, contained, all_gold, right] = std::array::from_fn(|measure| Score {
            mean: mean(own.iter().map(|scores| scores[measure])),
            versus_baseline: interval(
                &own.iter().zip(&reference).map(|(a, b)| a[measure] - b[measure]).collect::<Vec<_>>(),
            ),
        });
        let average = |value: fn(&Outcome) -> f64| mean(outcomes.iter().map(value));
        let answered = || questions.iter().zip(outcomes).map(|(question, outcome)| (question, outcome.text.as_str()));
        let unanswerable = answered().filter(|(question, _)| question.is_unanswerable());
        let misses = |is_declined: bool| {
            let answerable = answered().filter(|(question, _)| question.has_answer());
            mean_of_any(
                answerable
                    .map(|(question, text)| (!question.is_answered_by(text) && declines(text) == is_declined).into()),
            )
        };
        let cited = average(|outcome| outcome.cited as f64);
        Row {
            mode: *mode,
            em,
            f1,
            contained,
            all_gold,
            right,
            parts: mean_of_any(answered().filter_map(|(question, text)| question.share_of_parts(text))),
            declined: mean_of_any(unanswerable.map(|(_, text)| declines(text).into())),
            wrong_answers: misses(false),
            wrong_refusals: misses(true),
            cited_supported: (cited > 0.0).then(|| average(|outcome| outcome.cited_and_supported as f64) / cited),
            passages: average(|outcome| outcome.documents.len() as f64),
            legs: average(|outcome| outcome.legs as f64),
            tokens: average(|outcome| outcome.tokens as f64),
            pause_ms: average(|outcome| outcome.pause_ms),
            degraded: outcomes.iter().filter(|outcome| !outcome.degraded.is_empty()).count(),
        }
    };
    Some((*baseline, results.iter().map(row).collect()))
}
