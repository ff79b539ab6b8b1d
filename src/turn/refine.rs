//! Self-refinement: draft, have a judge review the draft, search for what it lacks, and draft again.
//!
//! Each draft is an ordinary turn whose text is kept back. The client gets the best one.

use std::collections::VecDeque;

use futures::{StreamExt, stream};

use super::{Services, Steps, driver::write_answer};
use crate::{
    prompt::Review,
    report::{Citation, Degraded, Grade, Outcome, Progress, Report},
    splice::{Plan, Revision},
    sync::lock,
    text::without_thoughts,
    wire::{ApiError, ChatRequest, Extras, Object, Output, Summary, Usage},
};

const REVIEW_TOKENS: u64 = 96;
const MAX_ENVELOPE_FIELDS: usize = 32;

pub(super) fn run(id: String, request: ChatRequest, plan: Plan, services: Services) -> Steps {
    let refinement = Refinement {
        drafting: Some(write_answer(id.clone(), request.clone(), plan.clone(), services.clone())),
        id,
        request,
        plan,
        services,
        written: Vec::new(),
        best: None,
        totals: Report::default(),
        usage: Usage::default(),
        outputs: VecDeque::new(),
    };
    stream::unfold(Box::new(refinement), |mut refinement| async move { Some((refinement.next().await?, refinement)) })
        .boxed()
}

struct Refinement {
    id: String,
    request: ChatRequest,
    plan: Plan,
    services: Services,
    drafting: Option<Steps>,
    /// What the current draft has produced. `limits.answer_bytes` caps it.
    written: Vec<Output>,
    best: Option<Draft>,
    /// The searches, legs and failures of all drafts.
    totals: Report,
    usage: Usage,
    outputs: VecDeque<Output>,
}

struct Draft {
    written: Vec<Output>,
    summary: Box<Summary>,
    /// `None` if it has not been judged.
    grade: Option<Grade>,
}

impl Refinement {
    async fn next(&mut self) -> Option<Result<Output, ApiError>> {
        loop {
            if let Some(output) = self.outputs.pop_front() {
                return Some(Ok(output));
            }
            match self.drafting.as_mut()?.next().await? {
                Ok(Output::Accepted(_)) if self.best.is_some() => {}
                Ok(output @ (Output::Accepted(_) | Output::Progress(_))) => return Some(Ok(output)),
                Ok(Output::Finished(summary)) => self.review(summary).await,
                Ok(output) => self.keep(output),
                Err(error) if self.best.is_none() => return Some(Err(error)),
                Err(error) => {
                    tracing::warn!(turn = self.id, status = error.status.as_u16(), "a later draft failed");
                    self.totals.degraded.insert(Degraded::Upstream);
                    self.deliver();
                }
            }
        }
    }

    /// Envelopes and plain text are joined up, so that a draft of many small deltas takes no more room than its text.
    fn keep(&mut self, output: Output) {
        if let (Some(Output::Envelope(kept)), Output::Envelope(fields)) = (self.written.first_mut(), &output) {
            kept.extend(fields.clone());
            *kept = std::mem::take(kept).into_iter().take(MAX_ENVELOPE_FIELDS).collect();
        } else if matches!(output, Output::Envelope(_)) {
            self.written.insert(0, output);
        } else if let (Some(Output::Delta { text: kept, .. }), Output::Delta { text, logprobs, extras, .. }) =
            (self.written.last_mut(), &output)
            && !kept.is_empty()
            && logprobs.is_empty()
            && extras.is_empty()
        {
            kept.push_str(text);
        } else {
            self.written.push(output);
        }
    }

    async fn review(&mut self, mut summary: Box<Summary>) {
        self.count(&mut summary);
        let written = std::mem::take(&mut self.written);
        let (text, calls_tool) = text_of(&written);
        // A draft that calls a tool is not reviewed, since it is not the final answer.
        let review = if calls_tool { None } else { self.ask_judge(&summary.report.citations, &text).await };
        let passages = worth_keeping(&summary.report.citations, &self.plan);
        let grade = review.as_ref().map(|review| Grade { score: review.score, passed: review.passes() });
        let score = |grade: Option<Grade>| grade.map(|grade| grade.score);
        // On a tie the later draft wins, since it has read more passages.
        if calls_tool || self.best.as_ref().is_none_or(|best| score(grade) >= score(best.grade)) {
            self.best = Some(Draft { written, summary, grade });
        }
        review.iter().for_each(|review| self.tell(review));
        match review.filter(|review| !review.passes() && self.totals.refinements < self.plan.profile.max_refinements) {
            Some(review) => {
                self.totals.refinements += 1;
                self.services.recording.iter().for_each(|trace| lock(trace).released_chars = 0);
                let plan =
                    Plan { revision: Some(Revision { draft: text, review, passages }.into()), ..self.plan.clone() };
                self.drafting = Some(write_answer(self.id.clone(), self.request.clone(), plan, self.services.clone()));
            }
            None => self.deliver(),
        }
    }

    fn count(&mut self, summary: &mut Summary) {
        let report = &mut summary.report;
        self.totals.retrievals.append(&mut report.retrievals);
        self.totals.degraded.append(&mut report.degraded);
        self.totals.withheld += report.withheld;
        self.totals.legs += report.legs;
        self.totals.pause_ms += report.pause_ms;
        self.usage.merge(std::mem::take(&mut summary.usage));
    }

    async fn ask_judge(&mut self, citations: &[Citation], text: &str) -> Option<Review> {
        let prompt = Review::prompt(&self.request.messages, citations, text);
        let Services { judge, fallback, target, .. } = &self.services;
        let author = fallback.as_ref().filter(|_| self.totals.degraded.contains(&Degraded::Upstream)).unwrap_or(target);
        let reply = judge.as_ref().unwrap_or(author).consult(&prompt, REVIEW_TOKENS, &mut self.usage).await;
        let review = reply.as_deref().ok().and_then(Review::read);
        if review.is_none() {
            let cause =
                reply.map_or_else(|error| format!("it failed with {}", error.status), |_| "it gave no score".into());
            tracing::warn!(turn = self.id, cause, "going on without the judge");
            self.totals.degraded.insert(Degraded::Judge);
        }
        review
    }

    fn tell(&mut self, Review { score, critique, .. }: &Review) {
        let draft = self.totals.refinements + 1;
        if self.request.options.progress {
            self.outputs.push_back(Output::Progress(Progress::Reviewed {
                draft,
                score: *score,
                critique: critique.clone(),
            }));
        }
        if self.plan.profile.show_reviews {
            let line = format!("{}\n", format!("Draft {draft} scored {score} of 5. {critique}").trim_end());
            let extras =
                Extras { delta: Object::from_iter([("reasoning_content".into(), line.into())]), ..Extras::default() };
            self.outputs.push_back(Output::Delta { choice: 0, text: String::new(), logprobs: Vec::new(), extras });
        }
    }

    fn deliver(&mut self) {
        self.drafting = None;
        let Some(Draft { written, mut summary, grade }) = self.best.take() else { return };
        summary.usage = std::mem::take(&mut self.usage);
        summary.report = Report {
            turn_id: self.id.clone(),
            outcome: match summary.report.outcome {
                Outcome::Grounded if grade.is_some_and(|grade| !grade.passed) => Outcome::Partial,
                outcome => outcome,
            },
            sentences: summary.report.sentences,
            markers: summary.report.markers,
            citations: summary.report.citations,
            review: grade,
            usage_estimated: summary.usage.estimated,
            ..std::mem::take(&mut self.totals)
        };
        self.outputs.extend(written.into_iter().chain([Output::Finished(summary)]));
    }
}

/// A draft's text without its thoughts, and whether it calls a tool.
fn text_of(written: &[Output]) -> (String, bool) {
    let (mut all, mut calls_tool) = (String::new(), false);
    for output in written {
        if let Output::Delta { text, extras, .. } = output {
            all += text;
            calls_tool |= extras.calls_tool();
        }
    }
    (without_thoughts(&all).into(), calls_tool)
}

/// Leaves room for the next search, by dropping unused passages first.
fn worth_keeping(citations: &[Citation], plan: &Plan) -> Vec<Citation> {
    let mut kept = citations.to_vec();
    kept.sort_by_key(|citation| !citation.used);
    kept.truncate(plan.profile.max_passages.saturating_sub(plan.profile.splice_top_k).max(1));
    kept.sort_by_key(|citation| citation.n);
    kept
}
