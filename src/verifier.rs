//! Asks the entailment model about a sentence, within a time budget and a queue.

use std::{sync::Arc, time::Duration};

use anyhow::Context;
use tokio::sync::{Semaphore, watch};

use crate::{
    breaker::Breaker,
    config::{self, Config},
    models::{DEFAULT_ENTAILMENT_MODEL, EntailmentModel, ModelError, ModelLocation, load_entailment_model},
    prompt::{entailment_prompt, read_entailment},
    report::{Degraded, Entailment, Pair},
    upstream::{Caller, Target, Upstream},
    wire::Usage,
};

const CLASSIFIER_BUDGET: Duration = Duration::from_secs(1);
const CHAT_BUDGET: Duration = Duration::from_secs(5);
const REPLY_TOKENS: u64 = 8;

pub(crate) struct Verifier {
    model: Model,
    budget: Duration,
    places: Semaphore,
    pub breaker: Arc<Breaker>,
}

enum Model {
    Classifier(ModelLocation, watch::Sender<Load>),
    Chat(Target),
}

#[derive(Clone)]
enum Load {
    UnderWay,
    Failed,
    Done(Arc<dyn EntailmentModel>),
}

impl Verifier {
    /// `None` if the rules are to decide alone.
    pub(crate) fn new(config: &Config) -> anyhow::Result<Option<Self>> {
        let settings = &config.verifier;
        let runs_no_models = config.embedding.model.as_deref() == Some("none") && settings.url.is_none();
        let name = match settings.model.as_deref() {
            Some("none") => return Ok(None),
            None if runs_no_models => return Ok(None),
            None | Some("default") => DEFAULT_ENTAILMENT_MODEL,
            Some(name) => name,
        };
        let (model, budget) = if let Some(url) = settings.chat_url() {
            let server = config::Upstream { api_key: settings.api_key.clone(), ..config::Upstream::new(url.clone()) };
            let upstream = Arc::new(Upstream::new("verifier", server, config.limits.event_bytes)?);
            (Model::Chat(Target { upstream, model: name.into(), caller: Caller::default() }), CHAT_BUDGET)
        } else {
            let api_key = settings.api_key.as_ref().map(|key| key.expose().into());
            let location = ModelLocation { model: name.into(), url: settings.url.clone(), api_key };
            (Model::Classifier(location, watch::Sender::new(Load::UnderWay)), CLASSIFIER_BUDGET)
        };
        Ok(Some(Self {
            model,
            budget: settings.budget_ms.map_or(budget, config::Millis::duration),
            places: Semaphore::new(settings.queue),
            breaker: Breaker::new("verifier"),
        }))
    }

    pub(crate) async fn load(&self, http: &reqwest::Client) -> Result<(), ModelError> {
        let Model::Classifier(location, load) = &self.model else { return Ok(()) };
        if matches!(*load.borrow(), Load::Done(_)) {
            return Ok(());
        }
        let loaded = load_entailment_model(location, http).await;
        load.send_replace(loaded.as_ref().map_or(Load::Failed, |model| Load::Done(Arc::clone(model))));
        loaded.map(drop)
    }

    /// Loads the model and asks it one question.
    pub(crate) async fn check(&self, http: &reqwest::Client) -> anyhow::Result<()> {
        self.load(http).await?;
        let pair = Pair { premise: "The shop opens at nine.".into(), hypothesis: "The shop opens.".into() };
        tokio::time::timeout(self.budget, self.ask(pair)).await.context("no answer within `budget_ms`")?.map(drop)
    }

    /// `None` if the model does not read the pair's language. An error leaves the verdict to the rules.
    pub(crate) async fn verify(&self, pair: Pair) -> Result<Option<Entailment>, Degraded> {
        // A full queue is load and not a fault, so it does not trip the breaker.
        let _place = self.places.try_acquire().map_err(|_| Degraded::Verifier)?;
        self.breaker.call(self.budget, self.ask(pair)).await.ok_or(Degraded::Verifier)
    }

    /// As [`Self::verify`], but it waits as long as the model takes.
    pub(crate) async fn ask(&self, pair: Pair) -> anyhow::Result<Option<Entailment>> {
        match &self.model {
            Model::Classifier(_, load) => {
                let load = load.subscribe().wait_for(|load| !matches!(load, Load::UnderWay)).await?.clone();
                let Load::Done(model) = load else { anyhow::bail!("its model could not be loaded") };
                if !model.reads(&pair.premise) || !model.reads(&pair.hypothesis) {
                    return Ok(None);
                }
                Ok(Some(model.classify(pair).await?))
            }
            Model::Chat(target) => {
                let reply = target.consult(&entailment_prompt(&pair), REPLY_TOKENS, &mut Usage::default()).await;
                // The server's message is left out, since it may repeat the sentence.
                let reply = reply.map_err(|error| anyhow::anyhow!("the request failed with {}", error.status))?;
                read_entailment(&reply).map(Some).context("its reply was none of the three words")
            }
        }
    }
}
