//! Starts a turn for a client, within what its key allows.

use std::sync::{Arc, Mutex};

use axum::{
    extract::FromRequestParts,
    http::{HeaderMap, request::Parts},
    response::{IntoResponse, Response},
};

use super::{
    admission::Permit, agents::Round, app::App, dify, identity, keys::Grant, observer::Observer, vector_stores::capped,
};
use crate::{
    config::{ANY_MODEL, Identity, Measure, ModelAt, Profile},
    index::{Access, StoreError},
    inspector::Trace,
    query::Lookup,
    report::Citation,
    retrieval::{CATALOGUE, Query},
    splice::Plan,
    turn::{self, Services, Steps},
    upstream::{Caller, Target},
    wire::{ApiError, ChatRequest, message},
};

const TURN_HEADER: &str = "x-ragsplice-turn-id";

/// A request that has passed the guard and names a model.
pub(super) struct Call {
    pub app: Arc<App>,
    pub grant: Arc<Grant>,
    pub permit: Permit,
    /// The id of its turn.
    pub id: String,
    headers: HeaderMap,
}

impl FromRequestParts<Arc<App>> for Call {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let (grant, permit) = parts
            .extensions
            .remove()
            .zip(parts.extensions.remove())
            .ok_or_else(|| ApiError::forbidden("this route has no guard"))?;
        let id = uuid::Uuid::new_v4().simple().to_string();
        Ok(Self { app: Arc::clone(app), grant, permit, id, headers: parts.headers.clone() })
    }
}

impl Call {
    /// Runs a handler, and gives its response the turn's id.
    pub(super) async fn answer<F: Future<Output = Result<Response, ApiError>>>(
        self,
        handle: impl FnOnce(Self) -> F,
    ) -> Response {
        ([(TURN_HEADER, self.id.clone())], handle(self).await).into_response()
    }

    /// Takes the end user from the request's `user`, if that is how its key names one.
    pub(super) fn identify(&mut self, request: &ChatRequest) -> Result<(), ApiError> {
        if self.grant.identity == Some(Identity::User) {
            self.grant = self.grant.acting_for(identity::viewer(request.user(), [])?).into();
        }
        Ok(())
    }

    /// The profile that serves a model name, with its own name, and the model behind it.
    pub(super) fn resolve(&self, model: &str) -> Result<(&str, &Profile, Target), ApiError> {
        let profiles = &self.app.config.profiles;
        let found = profiles.get_key_value(model).or_else(|| profiles.get_key_value(ANY_MODEL));
        let resolved = found.filter(|_| self.grant.profiles.has(model)).and_then(|(name, profile)| {
            let upstream = self.app.config.upstream_of(profile)?;
            Some((name.as_str(), profile, self.target(upstream, profile.model.as_deref().unwrap_or(model))?))
        });
        resolved.ok_or_else(|| {
            let known = if self.grant.profiles.has_all() {
                profiles.keys().cloned().collect()
            } else {
                self.grant.profiles.0.clone()
            };
            ApiError::not_found(
                "model_not_found",
                format!("there is no model {model:?}; use one of: {}", known.join(", ")),
            )
        })
    }

    /// `marked` is the id under which Dify will ask for the citations. `adjust` has the last word on the searches.
    pub(super) async fn start_turn(
        self,
        request: ChatRequest,
        marked: Option<String>,
        adjust: impl FnOnce(&mut Profile, &mut Query, &mut Access),
    ) -> Result<Steps, ApiError> {
        let (app, engine) = (&self.app, &self.app.engine);
        let (name, profile, mut target) = self.resolve(&request.model)?;
        let mut access = self.grant.access.clone();
        access.filters.extend(profile.filters.clone());
        access
            .filters
            .extend(request.options.filters.clone().map(|filter| capped(filter, "ragsplice.filters")).transpose()?);
        let mut plan = Plan::new(&self.grant.narrow(profile), &request, app.config.limits)?;
        for name in plan.profile.knowledge.iter().filter(|name| !profile.knowledge.contains(name)) {
            self.require_knowledge(name.clone()).await?;
        }
        plan.profile.confidence.threshold = Some(engine.feedback.threshold(name, &target.model, &profile.confidence));
        let mut query = Query::for_prompt(Lookup::default(), &plan.profile);
        adjust(&mut plan.profile, &mut query, &mut access);
        let span = engine.telemetry.turn(&self.headers, &request.model);
        span.set("ragsplice.turn_id", || self.id.clone());
        target.caller.trace = span.headers();

        let helper = |at: &Option<ModelAt>| {
            let ModelAt { upstream, model } = at.as_ref()?;
            let own = &target.upstream.name;
            let helper = self.target(upstream.as_ref().unwrap_or(own), model.as_ref().unwrap_or(&target.model))?;
            // The client's key is meant for the profile's own upstream.
            let credentials = target.caller.credentials.clone().filter(|_| helper.upstream.name == *own);
            Some(Target { caller: Caller { credentials, trace: span.headers() }, ..helper })
        };
        // An agent's last round may be offered no tools.
        let is_agent = plan.profile.enabled
            && (plan.has_client_tools || request.messages.iter().any(|said| message::role(said) == "tool"));
        let round = is_agent.then(|| Round::new(&self.grant, &request, &query, &access));
        if let Some(round) = &round {
            plan.carried = self.still_allowed(app.rounds.recall(round, &request.messages).await, &access).await;
        }
        let summariser = helper(&profile.summariser).filter(|_| plan.profile.enabled && plan.profile.memory);
        let mut next_summary = None;
        if let Some(summariser) = summariser {
            plan.summary = app.summaries.recall(&self.grant, &request).await;
            next_summary = Some(app.summaries.prepare(&self.grant, &request, plan.summary.clone(), summariser));
        }
        let services = Services {
            fallback: helper(&profile.fallback),
            judge: helper(&profile.judge),
            target,
            retriever: Arc::clone(&engine.retriever),
            query,
            scorer: engine.scorer.clone(),
            verifier: engine.verifier.clone(),
            links: app.links(&self.headers),
            access,
            span,
            recording: app.inspector.as_ref().map(|_| Arc::new(Mutex::new(self.trace(&request, &plan)))),
        };
        let mut observer = Observer::new(app, &self.id, &self.grant.name, name, &request, &services);
        observer.slot = marked.map(|id| dify::slot(&self.grant, &request, &id));
        (observer.round, observer.next_summary) = (round, next_summary);
        Ok(observer.watch(turn::run(self.id.clone(), request, plan, services)))
    }

    /// An earlier round's passages, or none if one has been hidden since. Their numbers leave no room for a gap.
    async fn still_allowed(&self, carried: Vec<Citation>, access: &Access) -> Vec<Citation> {
        if carried.is_empty() || access.sees_all() {
            return carried;
        }
        let grant = Arc::new(self.grant.within(access.clone()));
        let check = self.app.with_view(&grant, |view| {
            for Citation { source, .. } in &carried {
                let is_catalogue = source.document == CATALOGUE && !view.sees_all_of(&source.knowledge)?;
                if is_catalogue || view.has_lost(&source.knowledge, &source.document)? {
                    return Ok(Vec::new());
                }
            }
            Ok(carried)
        });
        check.await.unwrap_or_default()
    }

    fn target(&self, upstream: &str, model: &str) -> Option<Target> {
        let upstream = Arc::clone(self.app.engine.upstreams.get(upstream)?);
        Some(Target { caller: self.app.caller(&self.headers, &upstream), upstream, model: model.into() })
    }

    /// Refuses an unknown knowledge base, so that a misspelt name does not look like one with nothing relevant.
    async fn require_knowledge(&self, name: String) -> Result<(), ApiError> {
        if self.app.config.sources.contains_key(&name) {
            return Ok(());
        }
        let missing = ApiError::invalid(Some("ragsplice.knowledge"), format!("there is no knowledge base {name:?}"));
        match self.app.engine.store().run(move |store| store.record.knowledge.get(&name)).await {
            // The search will fail too, and the answer will say so.
            Err(StoreError::Unavailable(_)) => Ok(()),
            found => found?.map(drop).ok_or(missing),
        }
    }

    fn trace(&self, request: &ChatRequest, plan: &Plan) -> Trace {
        let question = message::question_at(&request.messages).map(|at| message::text(&request.messages[at]));
        let user = self.grant.access.viewer.user().unwrap_or(request.user());
        let mut trace = Trace::start(&self.id, &request.model, user, &question.unwrap_or_default());
        let confidence = plan.profile.confidence;
        trace.threshold =
            confidence.threshold.filter(|_| plan.wants_logprobs() && confidence.measure == Measure::Probability);
        trace
    }
}
