//! Entailment classifiers: in this process, or behind text-embeddings-inference's `/predict`.

use std::collections::BTreeMap;

use futures::{FutureExt, TryStreamExt, future::BoxFuture};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use super::{
    EntailmentModel, ModelError, ModelLocation, Purpose,
    bert::Bert,
    encoder::{Classifier, Encoder, Input, Output},
    error::RemoteError,
    folder::{self, Folder, blocking},
    nn,
    queue::Queue,
    remote::Server,
    scripts::Scripts,
};
use crate::report::{Entailment, Pair};

/// Bounds the time of one check. A few sentences of a passage and a claim seldom need half of it.
const MAX_TOKENS: usize = 256;

pub(super) struct LocalEntailment {
    labels: Vec<String>,
    scripts: Scripts,
    queue: Queue,
}

impl LocalEntailment {
    pub(super) async fn load(folder: Folder) -> Result<Self, ModelError> {
        blocking(move || Self::read(&folder)).await
    }

    fn read(folder: &Folder) -> Result<Self, ModelError> {
        #[derive(Deserialize)]
        struct Config {
            #[serde(default)]
            id2label: BTreeMap<usize, String>,
        }
        let labels: Vec<_> = folder.json::<Config>(folder::CONFIG)?.id2label.into_values().collect();
        if by_label(labels.iter().map(|label| (label.as_str(), 0.0))).is_none() {
            return Err(folder.unsupported("a verifier must be a classifier with the label `entailment`"));
        }
        let weights = folder.weights()?;
        let (tokenizer, bert) = rayon::join(|| folder.tokenizer(), || Bert::load(folder, &weights));
        let (tokenizer, bert) = (tokenizer?, bert?);
        let scripts = Scripts::of_vocabulary(tokenizer.get_vocab(false).into_keys());
        let output = Output::Logits(Box::new(Classifier::load(&weights, bert.width, labels.len())?));
        Ok(Self { labels, scripts, queue: Queue::start(Encoder::new(tokenizer, bert, output, Some(MAX_TOKENS))?)? })
    }
}

impl EntailmentModel for LocalEntailment {
    fn reads(&self, text: &str) -> bool {
        self.scripts.reads(text)
    }

    fn classify(&self, pair: Pair) -> BoxFuture<'_, Result<Entailment, ModelError>> {
        async move {
            // The query lane batches the sentences of all streams that wait.
            let outputs = self.queue.run(vec![Input::Pair(pair.premise, pair.hypothesis)], Purpose::Query, MAX_TOKENS);
            let probabilities = nn::softmax(outputs.try_concat().await?.concat());
            by_label(self.labels.iter().map(String::as_str).zip(probabilities)).ok_or(ModelError::Shape)
        }
        .boxed()
    }
}

pub(super) struct RemoteEntailment {
    server: Server,
}

impl RemoteEntailment {
    pub(super) fn new(location: &ModelLocation, url: &Url, http: &reqwest::Client) -> Result<Self, ModelError> {
        let mut url = url.clone();
        if url.path() == "/" {
            url.set_path("predict");
        }
        Ok(Self { server: Server::new(location, &url, http)? })
    }

    async fn request(&self, pair: Pair) -> Result<Entailment, RemoteError> {
        #[derive(Deserialize)]
        struct Prediction {
            label: String,
            score: f32,
        }
        let body = json!({"inputs": [[pair.premise, pair.hypothesis]], "truncate": true});
        let [predictions]: [Vec<Prediction>; 1] = self.server.post(&body).await?;
        by_label(predictions.iter().map(|it| (it.label.as_str(), it.score))).ok_or(RemoteError::Labels)
    }
}

impl EntailmentModel for RemoteEntailment {
    fn reads(&self, _text: &str) -> bool {
        true
    }

    fn classify(&self, pair: Pair) -> BoxFuture<'_, Result<Entailment, ModelError>> {
        async move { self.request(pair).await.map_err(|cause| self.server.failed(cause)) }.boxed()
    }
}

/// Models differ in the order and case of their labels, and a two-class one has none for a contradiction.
fn by_label<'a>(scores: impl Iterator<Item = (&'a str, f32)> + Clone) -> Option<Entailment> {
    let score = |name| scores.clone().find(|(label, _)| label.eq_ignore_ascii_case(name)).map(|(_, score)| score);
    Some(Entailment {
        entailed: score("entailment")?,
        contradicted: score("contradiction").unwrap_or(0.0),
        is_final: false,
    })
}
