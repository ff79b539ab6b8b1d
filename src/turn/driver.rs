//! Feeds the splice core from the upstream, the search, the verifier and the clock.

use std::{collections::VecDeque, future::pending, pin::Pin, sync::Arc, time::Duration};

use futures::{
    FutureExt, StreamExt, TryFutureExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use tokio::time::{Instant, Sleep, sleep};
use tracing::Instrument;

use super::{
    legs::{Legs, Read},
    requests::Requests,
};
use crate::{
    index::Access,
    inspector::{Recording, Trace},
    links::Links,
    query::Lookup,
    report::{Degraded, Entailment, Found},
    retrieval::{Query, Retriever},
    splice::{Event, Plan, Splicer},
    sync::lock,
    telemetry::Span,
    text::{lone_closer, tag},
    upstream::{Caller, Failure, Feature, Scorer, Target},
    verifier::Verifier,
    wire::{ApiError, ChatRequest, Chunk, Object, Output, Summary, Token},
};

/// The steps of a turn. They end after [`Output::Finished`] or after an error.
pub(crate) type Steps = BoxStream<'static, Result<Output, ApiError>>;

/// What a turn works with.
#[derive(Clone)]
pub(crate) struct Services {
    pub target: Target,
    pub fallback: Option<Target>,
    /// Reviews the drafts of a refined answer, in place of the model that wrote them.
    pub judge: Option<Target>,
    pub retriever: Arc<Retriever>,
    /// Every search is this one, with its own lookup.
    pub query: Query,
    pub scorer: Option<Arc<Scorer>>,
    pub verifier: Option<Arc<Verifier>>,
    pub access: Access,
    pub links: Links,
    pub span: Span,
    pub recording: Option<Recording>,
}

/// One answer, streamed as it is written.
pub(super) fn write_answer(id: String, request: ChatRequest, plan: Plan, services: Services) -> Steps {
    let steps = |turn| stream::unfold(turn, |mut turn: Box<Turn>| async move { Some((turn.next().await?, turn)) });
    Turn::start(id, request, plan, services).boxed().map(steps).flatten_stream().boxed()
}

struct Turn {
    id: String,
    core: Splicer,
    requests: Requests,
    legs: Legs,
    services: Services,
    search: Option<BoxFuture<'static, Found>>,
    prefetch: Option<(Lookup, BoxFuture<'static, Found>)>,
    score: Option<BoxFuture<'static, Option<Vec<Token>>>>,
    verification: Option<BoxFuture<'static, Result<Option<Entailment>, Degraded>>>,
    /// Left to ring early when the core's deadline moves on, which costs less than setting it at every chunk.
    timer: Pin<Box<Sleep>>,
    envelope: Object,
    shows_progress: bool,
    failed_over: bool,
    received_bytes: usize,
    outputs: VecDeque<Result<Output, ApiError>>,
    state: State,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Answering,
    /// The text is complete; usage may still come.
    Closing,
    Over,
}

impl Turn {
    async fn start(id: String, mut request: ChatRequest, mut plan: Plan, mut services: Services) -> Box<Self> {
        let standing_in = services.fallback.take_if(|_| !services.target.upstream.breaker.admit());
        let failed_over = standing_in.is_some();
        services.target = standing_in.unwrap_or(services.target);
        if plan.watches_stream() {
            plan.overlap = services.target.overlap().await;
            plan.score_every = services.scorer.as_ref().map(|scorer| scorer.settings.every_tokens);
        }
        if plan.profile.enabled {
            // After the probe, which has had Ollama load the model.
            plan.window = services.target.window().await;
            plan.opens_thought = services.target.upstream.opens_thought();
        }
        // The drafts of a refined answer are not the client's text.
        plan.reports_sentences =
            (request.options.progress || services.recording.is_some()) && plan.profile.max_refinements == 0;
        plan.has_verifier = services.verifier.is_some();
        let core = Splicer::new(plan, std::mem::take(&mut request.messages));
        Box::new(Self {
            id,
            core,
            shows_progress: request.options.progress,
            requests: Requests::new(request, services.target.clone()),
            failed_over,
            legs: Legs::default(),
            services,
            search: None,
            prefetch: None,
            score: None,
            verification: None,
            timer: Box::pin(sleep(Duration::MAX)),
            envelope: Object::new(),
            received_bytes: 0,
            outputs: VecDeque::new(),
            state: State::Answering,
        })
    }

    async fn next(&mut self) -> Option<Result<Output, ApiError>> {
        loop {
            while let Some(event) = self.core.poll_event().filter(|_| self.state != State::Over) {
                self.carry_out(event);
            }
            match (self.outputs.pop_front(), self.state) {
                (Some(output), _) => return Some(output),
                (None, State::Answering) => self.wait().await,
                (None, State::Closing) => Box::pin(self.conclude()).await,
                (None, State::Over) => return None,
            }
        }
    }

    fn carry_out(&mut self, event: Event) {
        self.record(|trace| match &event {
            Event::Send(Output::Delta { choice: 0, text, .. }) => trace.released_chars += text.chars().count(),
            Event::Send(Output::Progress(progress)) => trace.progressed(progress),
            _ => {}
        });
        match event {
            Event::Send(Output::Progress(_)) if !self.shows_progress => {}
            Event::Send(output) => self.outputs.push_back(Ok(output)),
            Event::Search(lookup) => {
                let prefetched = self.prefetch.take().filter(|(prefetched, _)| *prefetched == lookup);
                let searching = prefetched.map_or_else(|| self.searching(lookup), |(_, running)| running);
                let span = self.services.span.search(&self.services.query.knowledge);
                let count = move |found: &Found| span.set("ragsplice.passages", || found.sources.len() as i64);
                self.search = Some(searching.inspect(count).boxed());
            }
            Event::CancelSearch => self.search = None,
            // Another server should not be asked again at each word of a tag.
            Event::Prefetch(_) if self.services.retriever.asks_outside(&self.services.query.knowledge) => {}
            Event::Prefetch(lookup) => self.prefetch = Some((lookup.clone(), self.searching(lookup))),
            Event::Score { before, block } => {
                let (scorer, prompt) = (self.services.scorer.clone(), self.core.prompt());
                let alternatives = self.core.plan().profile.confidence.measure.alternatives();
                self.score = Some(async move { scorer?.score(&prompt, &before, &block, alternatives).await }.boxed());
            }
            Event::Verify(pair) => {
                let (verifier, span) = (self.services.verifier.clone(), self.services.span.verification());
                self.verification =
                    verifier.map(|verifier| async move { (verifier.verify(pair).await, span).0 }.boxed());
            }
            Event::Checked(verdict) => self.services.span.checked(verdict),
            Event::EndLeg => {
                self.score = None;
                self.legs.retire();
            }
            Event::StartLeg => {
                self.requests.reset_retries();
                self.open_leg(Duration::ZERO);
            }
            Event::Finish => {
                (self.search, self.prefetch, self.score) = (None, None, None);
                self.state = State::Closing;
            }
        }
    }

    async fn wait(&mut self) {
        let now = || Instant::now().into_std();
        let deadline = self.core.deadline().map(Instant::from_std);
        if let Some(deadline) = deadline.filter(|&deadline| self.timer.is_elapsed() || deadline < self.timer.deadline())
        {
            self.timer.as_mut().reset(deadline);
        }
        tokio::select! {
            biased;
            found = maybe(self.search.as_mut()) => {
                self.search = None;
                self.core.handle_found(now(), found);
            }
            tokens = maybe(self.score.as_mut()) => {
                self.score = None;
                self.core.handle_scores(now(), tokens);
            }
            answer = maybe(self.verification.as_mut()) => {
                self.verification = None;
                self.core.handle_entailment(now(), answer);
            }
            // Its result is in the cache now.
            _ = maybe(self.prefetch.as_mut().map(|(_, running)| running)) => self.prefetch = None,
            read = self.legs.next(), if self.core.wants_input() => self.take_in(read).await,
            () = &mut self.timer, if deadline.is_some() => {
                if deadline <= Some(self.timer.deadline()) {
                    self.core.handle_timeout(now());
                }
            }
        }
    }

    async fn take_in(&mut self, read: Read) {
        let now = Instant::now().into_std();
        let error = match read {
            Read::Accepted(headers) => return self.outputs.push_back(Ok(Output::Accepted(headers))),
            Read::Done if self.is_mislabelled() => return self.instruct_instead(),
            Read::Done => return self.core.handle_done(now),
            Read::Chunk { chunk, .. } if chunk.deltas.iter().any(|it| it.finish.is_some()) && self.is_mislabelled() => {
                return self.instruct_instead();
            }
            Read::Chunk { chunk, bytes } => match self.relay(*chunk, bytes) {
                Ok(()) if self.legs.has_content() => return self.requests.confirm_suspects().await,
                Ok(()) => return,
                Err(error) => error,
            },
            // Boxed, so that every open turn does not carry room for this rare path.
            Read::FailedEarly(failure) => match Box::pin(self.recover(&failure)).await {
                Some(delay) => return self.open_leg(delay),
                None => failure.error,
            },
            Read::Failed(failure) => failure.error,
        };
        self.fail(error);
    }

    /// Whether a prefill's continuation has all come as reasoning: the server's parser starts inside a thought.
    fn is_mislabelled(&self) -> bool {
        self.legs.has_only_reasoned() && self.requests.is_prefill()
    }

    fn instruct_instead(&mut self) {
        self.legs.retire();
        self.requests.give_up(Feature::Prefill, &mut self.core);
        self.open_leg(Duration::ZERO);
    }

    /// Before a tag is followed, looks whether the text that has arrived shows it to stand in a thought.
    fn look_for_lone_closer(&mut self, text: &str) {
        if text.contains(tag::is_closer)
            && self.core.may_follow_tag(text)
            && let Some(closer) = lone_closer(&format!("{text}{}", self.legs.text_ahead()))
        {
            self.core.handle_lone_closer(closer);
        }
    }

    fn fail(&mut self, error: ApiError) {
        self.core.handle_failure(Instant::now().into_std());
        while let Some(event) = self.core.poll_event() {
            if let Event::Send(text @ Output::Delta { .. }) = event {
                self.outputs.push_back(Ok(text));
            }
        }
        self.outputs.push_back(Err(error));
        (self.state, self.legs) = (State::Over, Legs::default());
    }

    /// Gets ready to send a leg again that failed before its first token, and says how long to wait first.
    async fn recover(&mut self, failure: &Failure) -> Option<Duration> {
        if self.requests.adapt(failure, &mut self.core) {
            return Some(Duration::ZERO);
        }
        if let Some(fallback) = self.services.fallback.take_if(|_| failure.is_outage()) {
            tracing::warn!(
                turn = self.id,
                status = failure.status().as_u16(),
                to = fallback.upstream.name,
                "failing over"
            );
            if self.core.plan().watches_stream() {
                self.core.continue_by(fallback.overlap().await);
            }
            if self.core.plan().profile.enabled {
                self.core.change_model(fallback.window().await, fallback.upstream.opens_thought());
            }
            self.requests.turn_to(fallback);
            self.failed_over = true;
            return Some(Duration::ZERO);
        }
        // The client can retry a first leg itself. It cannot retry half an answer.
        self.requests.back_off(failure).filter(|_| self.legs.count() > 1)
    }

    fn record(&self, note: impl FnOnce(&mut Trace)) {
        if let Some(recording) = &self.services.recording {
            note(&mut lock(recording));
        }
    }

    fn relay(&mut self, chunk: Chunk, bytes: usize) -> Result<(), ApiError> {
        let limit = self.core.plan().limits.answer_bytes;
        self.received_bytes += bytes;
        if self.received_bytes > limit {
            return Err(ApiError::upstream(format!("the answer is larger than {limit} bytes (limits.answer_bytes)")));
        }
        if let Some(envelope) = chunk.envelope.filter(|envelope| *envelope != self.envelope) {
            self.envelope.clone_from(&envelope);
            self.outputs.push_back(Ok(Output::Envelope(envelope)));
        }
        let now = Instant::now().into_std();
        self.record(|trace| chunk.deltas.iter().for_each(|delta| trace.written(delta)));
        let splices = self.core.splices();
        for delta in chunk.deltas {
            if self.core.splices() == splices {
                self.look_for_lone_closer(&delta.text);
                self.core.handle_delta(now, delta);
            }
        }
        Ok(())
    }

    fn open_leg(&mut self, delay: Duration) {
        match self.core.fit(Instant::now().into_std()) {
            Ok(true) => {}
            Ok(false) => return,
            Err(error) => return self.fail(error),
        }
        let body = self.requests.build(&mut self.core);
        let target = &self.requests.target;
        self.record(|trace| trace.open_leg(target));
        let keeps_logprobs = self.core.plan().client_logprobs.is_some();
        let span = self.services.span.leg(target.upstream.dialect.name, &target.model);
        let caller = Caller { credentials: target.caller.credentials.clone(), trace: span.headers() };
        let opening =
            target.upstream.open_with(&body, &self.requests.client.unparsed, &caller).map_ok(move |mut leg| {
                leg.chunks.keeps_logprobs = keeps_logprobs;
                leg
            });
        self.legs.open(&body, self.core.plan().choices, delay, span, opening);
    }

    fn searching(&self, lookup: Lookup) -> BoxFuture<'static, Found> {
        let query = Query { lookup, ..self.services.query.clone() };
        let Services { retriever, access, links, .. } = &self.services;
        let (retriever, access, links) = (Arc::clone(retriever), access.clone(), links.clone());
        let span = tracing::warn_span!("search", turn = self.id);
        Box::pin(async move {
            let mut found = retriever.search_as(&access, query).instrument(span).await;
            links.resolve(&retriever.store, &access.viewer, &mut found.sources).await;
            found
        })
    }

    async fn conclude(&mut self) {
        let (lists, endings, mut report) = self.core.conclude();
        self.requests.learn_from(&self.core).await;
        let totals = std::mem::take(&mut self.legs).close().await;
        report.turn_id.clone_from(&self.id);
        self.services.links.lead_to_quotes(&mut report);
        report.legs = totals.legs;
        report.pause_ms = crate::report::milliseconds(totals.pause);
        report.usage_estimated = totals.usage.estimated;
        report.degraded.extend(self.failed_over.then_some(Degraded::Upstream));

        let envelope = Some(totals.late_envelope).filter(|late| !late.is_empty()).map(Output::Envelope);
        let finished = Output::Finished(Summary { endings, usage: totals.usage, report }.into());
        self.outputs.extend(envelope.into_iter().chain(lists).chain([finished]).map(Ok));
        self.state = State::Over;
    }
}

/// Waits for `future`, or for ever if there is none.
async fn maybe<T>(future: Option<impl Future<Output = T>>) -> T {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}
