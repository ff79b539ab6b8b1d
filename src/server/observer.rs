//! Records a turn for the log, the metrics, the hit rates, the inspector and later requests.

use std::{sync::Arc, time::Instant};

use futures::{StreamExt, stream};
use opentelemetry::StringValue;

use super::{agents::Round, app::App, dify, summaries::Job};
use crate::{
    index::Viewer,
    inspector::{Recording, Trace},
    metrics::{METRICS, ProfileHistograms},
    report::Degraded,
    sync::lock,
    telemetry::Span,
    turn::{Services, Steps},
    wire::{ApiError, ChatRequest, Output, Summary, message},
};

/// Counts the turn when it is dropped, so one whose client has left is counted too.
pub(super) struct Observer {
    app: Arc<App>,
    id: String,
    key: String,
    profile: String,
    model: String,
    knowledge: Vec<String>,
    viewer: Viewer,
    recording: Option<Recording>,
    span: Span,
    /// With the model's name as the client gave it, if unanswered questions are kept.
    question: Option<(String, String)>,
    has_begun: bool,
    /// Where the citations are to be stored.
    pub slot: Option<String>,
    pub round: Option<Round>,
    pub next_summary: Option<Job>,
    started: Instant,
    outcome: &'static str,
}

impl Observer {
    pub(super) fn new(
        app: &Arc<App>,
        id: &str,
        key: &str,
        profile: &str,
        request: &ChatRequest,
        services: &Services,
    ) -> Self {
        METRICS.open_turns.inc();
        let question = app.engine.gaps.is_on().then(|| message::question_at(&request.messages)).flatten();
        Self {
            app: Arc::clone(app),
            id: id.into(),
            key: key.into(),
            profile: profile.into(),
            model: services.target.model.clone(),
            knowledge: services.query.knowledge.clone(),
            viewer: services.access.viewer.clone(),
            recording: services.recording.clone(),
            span: services.span.clone(),
            question: question.map(|at| (message::text(&request.messages[at]), request.model.clone())),
            has_begun: false,
            slot: None,
            round: None,
            next_summary: None,
            started: Instant::now(),
            outcome: "cancelled",
        }
    }

    pub(super) fn watch(self, steps: Steps) -> Steps {
        let observed = stream::unfold((Box::new(self), steps), |(mut observer, mut steps)| async move {
            let mut step = steps.next().await?;
            match &mut step {
                Ok(Output::Delta { choice: 0, text, extras, .. }) => {
                    if !std::mem::replace(&mut observer.has_begun, true) {
                        observer.time(&METRICS.first_token);
                    }
                    observer.round.iter_mut().for_each(|round| round.hear(extras));
                    observer.record(|trace| trace.answered(text));
                    observer.next_summary.iter_mut().for_each(|job| job.hear(text));
                }
                Ok(Output::Finished(summary)) => Box::pin(observer.finish(summary)).await,
                Ok(_) => {}
                Err(error) => observer.fail(error),
            }
            Some((step, (observer, steps)))
        });
        observed.boxed()
    }

    async fn finish(&mut self, Summary { endings, usage, report }: &mut Summary) {
        // Citations are stored before the finish goes out, since Dify asks for them as soon as it has that.
        if let Some(slot) = &self.slot
            && dify::store_citations(&self.app, slot, &report.citations).await.is_err()
        {
            report.degraded.insert(Degraded::Cache);
        }
        if let Some(round) = &self.round
            && self.app.rounds.keep(round, &report.citations).await.is_err()
        {
            report.degraded.insert(Degraded::Cache);
        }
        self.outcome = "answered";
        // A tool call has had no chance to use the passages, and a fallback's answer says nothing about this model.
        if !report.degraded.contains(&Degraded::Upstream) && endings.iter().all(|ending| ending.reason != "tool_calls")
        {
            self.app.engine.feedback.note(&self.profile, &self.model, &report.citations);
            if let Some((question, model)) = &self.question {
                self.app.engine.gaps.note(question, model, &self.knowledge, report);
            }
        }
        self.time(&METRICS.turn_time);
        self.next_summary.take().into_iter().for_each(Job::start);
        self.record(|trace| (trace.usage, trace.report) = (Some(usage.to_json()), Some(report.clone())));

        let [prompt, completion] = ["prompt", "completion"].map(|kind| {
            let tokens = usage.count(&format!("{kind}_tokens"));
            METRICS.tokens.get_or_create(&[("profile", self.profile.clone()), ("kind", kind.into())]).inc_by(tokens);
            METRICS.key_tokens.get_or_create(&[("key", self.key.clone()), ("kind", kind.into())]).inc_by(tokens);
            tokens
        });
        self.span.set_usage(prompt, completion);
        let reasons = || endings.iter().map(|ending| StringValue::from(ending.reason.clone())).collect::<Vec<_>>();
        self.span.set("gen_ai.response.finish_reasons", || opentelemetry::Value::Array(reasons().into()));
        self.span.set("ragsplice.outcome", || report.outcome.name());
        for retrieval in &report.retrievals {
            let trigger = [("trigger", retrieval.trigger.name())];
            METRICS.triggers.get_or_create(&trigger).inc();
            METRICS.splices.get_or_create(&trigger).inc_by(retrieval.spliced.into());
        }
        for sentence in &report.sentences {
            METRICS.sentences.get_or_create(&[("verdict", sentence.verdict.name())]).inc();
        }
        METRICS.withheld.inc_by(report.withheld as u64);
        METRICS.answers.get_or_create(&[("outcome", report.outcome.name())]).inc();
        if report.pause_ms > 0.0 {
            METRICS.pause.observe(report.pause_ms / 1e3);
        }
        let degraded: Vec<_> = report.degraded.iter().map(|part| part.name()).collect();
        for part in &degraded {
            METRICS.degradations.get_or_create(&[("part", part)]).inc();
        }
        tracing::info!(
            turn = self.id,
            key = self.key,
            profile = self.profile,
            outcome = report.outcome.name(),
            legs = report.legs,
            searches = report.retrievals.len(),
            prompt_tokens = prompt,
            completion_tokens = completion,
            ms = self.milliseconds(),
            degraded = degraded.join(","),
            "answered"
        );
    }

    /// The upstream's words stay out of the log, since they may quote the prompt.
    fn fail(&mut self, error: &ApiError) {
        self.outcome = "failed";
        self.span.fail(error);
        self.record(|trace| trace.error = Some(crate::text::clip(&error.message, 2000).into()));
        let (status, ms) = (error.status.as_u16(), self.milliseconds());
        tracing::warn!(turn = self.id, key = self.key, profile = self.profile, status, ms, "the turn failed upstream");
    }

    fn record(&self, note: impl FnOnce(&mut Trace)) {
        if let Some(recording) = &self.recording {
            note(&mut lock(recording));
        }
    }

    fn time(&self, histograms: &ProfileHistograms) {
        histograms.get_or_create(&[("profile", self.profile.clone())]).observe(self.started.elapsed().as_secs_f64());
    }

    fn milliseconds(&self) -> u64 {
        self.started.elapsed().as_millis() as u64
    }
}

impl Drop for Observer {
    fn drop(&mut self) {
        if self.outcome == "cancelled" {
            tracing::info!(
                turn = self.id,
                key = self.key,
                profile = self.profile,
                ms = self.milliseconds(),
                "the client left"
            );
        }
        if let Some((inspector, trace)) = self.app.inspector.as_ref().zip(self.recording.as_ref()) {
            inspector.file(&lock(trace), self.outcome, std::mem::take(&mut self.knowledge), self.viewer.clone());
        }
        METRICS.turns.get_or_create(&[("profile", self.profile.clone()), ("outcome", self.outcome.into())]).inc();
        METRICS.open_turns.dec();
    }
}
