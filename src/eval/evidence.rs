//! `eval evidence`: what reaches the up-front prompt. The real proxy asks a stand-in that returns its prompt.

use anyhow::ensure;
use axum::{Json, Router, routing::post};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Dataset, Mode, Question,
    local_proxy::{serve_locally, start_mode},
    metrics::{mean, mean_of_any},
};
use crate::{
    config::{Config, DEFAULT_NAME, Profile, Upstream},
    engine::Engine,
    progress_bar::ProgressBar,
    report::Report,
    wire::message,
};

/// Each share is of the questions that have such labels, and `None` if none has.
#[derive(Debug, Serialize)]
pub(crate) struct Row {
    pub mode: Mode,
    pub any_gold: Option<f64>,
    pub all_gold: Option<f64>,
    pub all_phrases: Option<f64>,
    /// The prompt has an outdated phrase.
    pub stale: Option<f64>,
    /// The prompt has no passage.
    pub empty: Option<f64>,
    /// These two are means over the questions that need evidence.
    pub passages: f64,
    pub characters: f64,
    /// The same as `characters`, over the other questions.
    pub other_characters: Option<f64>,
    /// The ids of the questions whose prompt lacks every gold document, or a phrase.
    pub missed: Vec<String>,
}

struct Seen<'a> {
    question: &'a Question,
    gold: Vec<bool>,
    must: Vec<bool>,
    stale: Vec<bool>,
    passages: usize,
    characters: usize,
}

/// Replaces the upstreams of `config` with the stand-in.
pub(crate) async fn stand_in(config: &mut Config) -> anyhow::Result<()> {
    // The proxy passes a field that it does not know on to its client.
    let reply = async |Json(request): Json<Value>| {
        let choice = json!({"index": 0, "message": message::new("assistant", "OK"), "finish_reason": "stop"});
        Json(json!({"choices": [choice], "prompt": request["messages"]}))
    };
    let url = serve_locally(Router::new().route("/v1/chat/completions", post(reply)).into()).await?;
    config.upstreams = [(DEFAULT_NAME.into(), Upstream::new(url))].into();
    Ok(())
}

pub(crate) async fn measure(
    mode: Mode,
    base: &Profile,
    config: &Config,
    engine: &Engine,
    dataset: &Dataset,
) -> anyhow::Result<Row> {
    let knowledge = vec![dataset.knowledge.clone()];
    let base =
        Profile { knowledge, upstream: None, fallback: None, summariser: None, max_refinements: 0, ..base.clone() };
    let client = start_mode(mode, &base, config, engine).await?;
    let (bar, mut seen) = (ProgressBar::new("searching", "questions"), Vec::new());
    for question in &dataset.questions {
        let mut reply = client.complete(&json!({"model": mode.name(), "messages": question.messages()})).await?;
        let report: Report = serde_json::from_value(reply["ragsplice"].take())?;
        ensure!(report.degraded.is_empty(), "a part failed, which would skew the scores: {:?}", report.degraded);
        // Earlier answers may have a phrase too, and are no evidence.
        let asked = reply["prompt"].as_array().and_then(|prompt| prompt.last()).map(message::text).unwrap_or_default();
        let [must, stale] = question.phrases_in(&asked);
        let sources = || report.citations.iter().map(|citation| &citation.source);
        let gold = question.gold.keys().map(|gold| sources().any(|source| source.document == *gold)).collect();
        let characters = sources().map(|source| source.text.chars().count()).sum();
        seen.push(Seen { question, gold, must, stale, passages: report.citations.len(), characters });
        bar.set(seen.len() as u64, dataset.questions.len() as u64);
    }
    Ok(summarise(mode, &seen))
}

fn summarise(mode: Mode, seen: &[Seen]) -> Row {
    let (needing, others): (Vec<_>, Vec<_>) = seen.iter().partition(|seen| seen.question.has_evidence());
    // The share of the questions with such labels for which one of them is `found`, or is not.
    let share_with = |labels: for<'s> fn(&'s Seen) -> &'s [bool], found: bool| {
        let labelled = seen.iter().map(labels).filter(|labels| !labels.is_empty());
        mean_of_any(labelled.map(|labels| labels.contains(&found).into()))
    };
    let is_miss = |seen: &&&Seen| seen.must.contains(&false) || (!seen.gold.is_empty() && !seen.gold.contains(&true));
    Row {
        mode,
        any_gold: share_with(|seen| &seen.gold, true),
        all_gold: share_with(|seen| &seen.gold, false).map(|lacking| 1.0 - lacking),
        all_phrases: share_with(|seen| &seen.must, false).map(|lacking| 1.0 - lacking),
        stale: share_with(|seen| &seen.stale, true),
        empty: mean_of_any(needing.iter().map(|seen| (seen.passages == 0).into())),
        passages: mean(needing.iter().map(|seen| seen.passages as f64)),
        characters: mean(needing.iter().map(|seen| seen.characters as f64)),
        other_characters: mean_of_any(others.iter().map(|seen| seen.characters as f64)),
        missed: needing.iter().filter(is_miss).map(|seen| seen.question.id.clone()).collect(),
    }
}
