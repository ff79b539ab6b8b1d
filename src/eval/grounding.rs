//! `eval grounding`: runs the check over answers whose unsupported spans are labelled.

use std::{path::Path, time::Instant};

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};

use super::{dataset::lines, metrics::percentile};
use crate::{
    grounding::Checker,
    progress_bar::ProgressBar,
    report::{Source, Verdict},
    text::sentences,
    verifier::Verifier,
    wire::message,
};

/// One line of the file, in the shape of RAGTruth's rows.
#[derive(Debug, Deserialize)]
pub(crate) struct Labelled {
    #[serde(default)]
    question: Option<String>,
    passages: Vec<String>,
    response: String,
    /// The characters of `response` that the passages do not support.
    spans: Vec<Span>,
}

/// Not a `Range`, which would refuse the label and text that RAGTruth's spans also have.
#[derive(Debug, Deserialize)]
struct Span {
    start: usize,
    end: usize,
}

/// Each share is from 0 to 1. A sentence is flagged if its verdict is unsupported or contradicted.
#[derive(Debug, Serialize)]
pub(crate) struct Scores {
    pub responses: usize,
    pub sentences: usize,
    /// F1 over whole responses: one is predicted to have a labelled span if it has a flagged sentence.
    pub response_f1: f64,
    pub response_precision: f64,
    pub response_recall: f64,
    /// The share of the sentences with a labelled span that were flagged.
    pub sentence_recall: f64,
    /// The shares of the other sentences that were flagged, and that `repair` would withhold as contradicted.
    pub false_flags: f64,
    pub false_rewrites: f64,
    /// The share of those that state a fact and get no citation, whether flagged or undecided.
    pub clean_uncited: f64,
    /// The share of the sentences with a labelled span that get a citation.
    pub labelled_cited: f64,
    /// The share of the sentences that the verifier was asked about.
    pub verified: f64,
    pub p50_ms: f64,
    pub p95_ms: f64,
}

struct SentenceResult {
    verdict: Verdict,
    states_fact: bool,
    is_labelled: bool,
    is_verified: bool,
    ms: f64,
}

pub(crate) fn read(file: &Path) -> anyhow::Result<Vec<Labelled>> {
    let parse = |(number, line): (usize, String)| {
        Labelled::parse(&line).with_context(|| format!("{}:{number}", file.display()))
    };
    let rows: Vec<_> = lines(file)?.into_iter().map(parse).collect::<Result<_, _>>()?;
    ensure!(!rows.is_empty(), "{} has no rows", file.display());
    Ok(rows)
}

/// A failure of the verifier ends the run, since the rules' verdict in its place would falsify the figures.
pub(crate) async fn score(rows: &[Labelled], verifier: Option<&Verifier>) -> anyhow::Result<Scores> {
    let (bar, mut all, mut responses) = (ProgressBar::new("checking", "responses"), Vec::new(), Vec::new());
    for row in rows {
        let results = row.check_sentences(verifier).await.context("the verifier failed")?;
        responses.push((!row.spans.is_empty(), results.iter().any(|sentence| sentence.verdict.is_flagged())));
        all.extend(results);
        bar.set(responses.len() as u64, rows.len() as u64);
    }
    let count = |holds: fn(&(bool, bool)) -> bool| responses.iter().filter(|response| holds(response)).count();
    let (labelled, flagged, both) = (count(|it| it.0), count(|it| it.1), count(|it| it.0 && it.1));
    let among = |is_labelled: bool, holds: fn(Verdict) -> bool| {
        let sentences = all.iter().filter(|sentence| sentence.is_labelled == is_labelled);
        share(sentences.clone().filter(|sentence| holds(sentence.verdict)).count(), sentences.count())
    };
    let claims = all.iter().filter(|sentence| sentence.states_fact && !sentence.is_labelled);
    let mut times: Vec<_> = all.iter().map(|sentence| sentence.ms).collect();
    Ok(Scores {
        responses: rows.len(),
        sentences: all.len(),
        response_f1: share(2 * both, labelled + flagged),
        response_precision: share(both, flagged),
        response_recall: share(both, labelled),
        sentence_recall: among(true, Verdict::is_flagged),
        false_flags: among(false, Verdict::is_flagged),
        false_rewrites: among(false, |verdict| verdict == Verdict::Contradicted),
        clean_uncited: share(claims.clone().filter(|it| it.verdict != Verdict::Supported).count(), claims.count()),
        labelled_cited: among(true, |verdict| verdict == Verdict::Supported),
        verified: share(all.iter().filter(|sentence| sentence.is_verified).count(), all.len()),
        p50_ms: percentile(&mut times, 0.5),
        p95_ms: percentile(&mut times, 0.95),
    })
}

impl Labelled {
    fn parse(line: &str) -> anyhow::Result<Self> {
        let row: Self = serde_json::from_str(line)?;
        let len = row.response.chars().count();
        let is_inside = |span: &Span| span.start <= span.end && span.end <= len;
        ensure!(row.spans.iter().all(is_inside), "a span lies outside the response; count in characters, not bytes");
        Ok(row)
    }

    async fn check_sentences(&self, verifier: Option<&Verifier>) -> anyhow::Result<Vec<SentenceResult>> {
        let question = self.question.as_deref().unwrap_or_default();
        let mut checker = Checker::new(&[message::new("user", question)], question);
        let passages: Vec<_> =
            self.passages.iter().map(|text| Source { text: text.clone(), ..Source::default() }).collect();
        checker.set_passages(&passages);
        let (mut results, mut end) = (Vec::new(), 0);
        for sentence in sentences(&self.response) {
            end += sentence.chars().count();
            let (start, started) = (end - sentence.trim_start().chars().count(), Instant::now());
            if start == end {
                continue;
            }
            let check = checker.check(sentence, &[]);
            let entailment = match verifier.zip(check.pair()) {
                Some((verifier, pair)) => verifier.ask(pair.clone()).await?,
                None => None,
            };
            let ruling = check.rule(entailment);
            results.push(SentenceResult {
                verdict: ruling.verdict(),
                states_fact: ruling.states_fact(),
                is_labelled: self.spans.iter().any(|span| span.start < end && start < span.end),
                is_verified: entailment.is_some(),
                ms: started.elapsed().as_secs_f64() * 1e3,
            });
        }
        Ok(results)
    }
}

fn share(part: usize, whole: usize) -> f64 {
    part as f64 / whole.max(1) as f64
}
