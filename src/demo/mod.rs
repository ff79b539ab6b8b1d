//! A small chat model that runs in this process behind an OpenAI-compatible API, like any other upstream.

mod error;
mod generator;
mod llama;
mod piece;
mod reply;
mod request;
mod sample;
#[cfg(test)]
mod tests;
mod vocabulary;

use std::{convert::Infallible, sync::Arc};

use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    response::{IntoResponse, Response, Sse, sse},
    routing::{get, post},
};
use futures::{Stream, StreamExt, stream};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, mpsc};

use self::{
    error::RequestError,
    generator::{Event, Finish, Generator, Task},
    piece::Piece,
    reply::Reply,
    request::{ChatRequest, CompletionRequest},
    vocabulary::Vocabulary,
};
use crate::models::{ModelError, folder::blocking, hub::Hub};

pub(crate) const DEFAULT_CHAT_MODEL: &str = "HuggingFaceTB/SmolLM2-360M-Instruct";
/// More than one, so that an answer can be scored while it is being written. Further requests wait.
const CONCURRENT_REQUESTS: usize = 4;

pub(crate) struct ChatModel {
    name: String,
    generator: Generator,
    places: Arc<Semaphore>,
}

impl ChatModel {
    /// Loads a Llama-architecture ChatML model from a folder or the hub, downloading it on first use.
    pub(crate) async fn load(model: &str, http: &reqwest::Client) -> Result<Self, ModelError> {
        let folder = Hub::from_env().locate(model, &[llama::MODEL_TYPE], http).await?;
        let generator = blocking(move || Generator::load(&folder)).await?;
        Ok(Self { name: model.into(), generator, places: Arc::new(Semaphore::new(CONCURRENT_REQUESTS)) })
    }

    /// Answers to any model name and asks for no key, so serve it on loopback only.
    pub(crate) fn router(self) -> Router {
        Router::new()
            .route("/v1/models", get(models))
            .route("/v1/chat/completions", post(chat))
            .route("/v1/completions", post(complete))
            .with_state(Arc::new(self))
    }

    /// Starts on the task. Dropping the receiver stops it.
    async fn start(
        self: Arc<Self>,
        task: Task,
        prompt: impl FnOnce(&Vocabulary) -> Result<Vec<u32>, ModelError> + Send + 'static,
    ) -> Result<Output, RequestError> {
        let place = self.places.clone().acquire_owned().await.map_err(|_| ModelError::Stopped)?;
        let model = self.clone();
        let prompt = blocking(move || prompt(&model.generator.vocabulary)).await?;
        let limit = self.generator.llama.context_tokens();
        if prompt.is_empty() {
            return Err(RequestError::Invalid("prompt: must not be empty".into()));
        }
        if prompt.len() >= limit {
            return Err(RequestError::ContextLength { tokens: prompt.len(), limit });
        }
        // There is room for every token and the finish, so a slow reader never keeps a place.
        let (events, output) = mpsc::channel(limit + 1);
        tokio::task::spawn_blocking(move || {
            if let Err(error) = self.generator.run(&prompt, task, &events) {
                events.blocking_send(Err(error)).ok();
            }
            drop(place);
        });
        Ok(output)
    }
}

type Output = mpsc::Receiver<Result<Event, ModelError>>;

async fn models(State(model): State<Arc<ChatModel>>) -> Json<Value> {
    let entry = json!({"id": model.name, "object": "model", "created": 0, "owned_by": "ragsplice"});
    Json(json!({"object": "list", "data": [entry]}))
}

async fn chat(State(model): State<Arc<ChatModel>>, body: Bytes) -> Result<Response, RequestError> {
    let request: ChatRequest = parse(&body)?;
    let reply = Reply::new("chatcmpl", &model.name, request.logprobs == Some(true));
    let output = model.start(request.task()?, move |vocabulary| vocabulary.chat_prompt(&request.messages)).await?;
    if request.stream == Some(true) {
        let include_usage = request.stream_options.and_then(|options| options.include_usage).unwrap_or(true);
        return Ok(Sse::new(frames(reply, output, include_usage)).into_response());
    }
    let (pieces, finish) = collect(output).await?;
    Ok(Json(reply.chat(&pieces, &finish)).into_response())
}

async fn complete(State(model): State<Arc<ChatModel>>, body: Bytes) -> Result<Json<Value>, RequestError> {
    let request: CompletionRequest = parse(&body)?;
    let reply = Reply::new("cmpl", &model.name, request.logprobs.is_some());
    let task = request.task()?;
    let unscored =
        if request.echo == Some(true) && !task.score_prompt { request.prompt.clone() } else { String::new() };
    let output = model.start(task, move |vocabulary| vocabulary.raw_prompt(&request.prompt)).await?;
    let (pieces, finish) = collect(output).await?;
    Ok(Json(reply.completion(&unscored, &pieces, &finish)))
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, RequestError> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(body))
        .map_err(|error| RequestError::Invalid(error.to_string()))
}

async fn collect(mut output: Output) -> Result<(Vec<Piece>, Finish), ModelError> {
    let mut pieces = Vec::new();
    loop {
        match output.recv().await.ok_or(ModelError::Stopped)?? {
            Event::Piece(piece) => pieces.push(piece),
            Event::Finish(finish) => return Ok((pieces, finish)),
        }
    }
}

fn frames(reply: Reply, mut output: Output, include_usage: bool) -> impl Stream<Item = Result<sse::Event, Infallible>> {
    let first = reply.first_chunk().to_string();
    let rest = stream::poll_fn(move |context| output.poll_recv(context)).flat_map(move |event| {
        let done = matches!(event, Ok(Event::Finish(_))).then(|| "[DONE]".to_owned());
        let chunks = match event {
            Ok(event) => reply.chunks(event, include_usage),
            Err(error) => vec![RequestError::from(error).body()],
        };
        stream::iter(chunks.into_iter().map(|chunk| chunk.to_string()).chain(done))
    });
    stream::iter([first]).chain(rest).map(|data| Ok(sse::Event::default().data(data)))
}
