//! `POST /v1/chat/completions`, streamed and blocking.

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Json,
    body::Body,
    extract::State,
    http::{HeaderMap, HeaderValue},
    response::{IntoResponse, Response},
};
use futures::{
    FutureExt, StreamExt,
    stream::{self, BoxStream, Fuse},
};
use tokio::time::{Instant, timeout, timeout_at};

use super::{App, body};
use crate::{
    splice::Plan,
    turn::{self, Services},
    wire::{ApiError, ChatRequest, CompletionWriter, Output, StreamWriter, sse},
};

/// Frames that are ready together go out in one write, up to about this size.
const WRITE_BYTES: usize = 16 << 10;

type Steps = Fuse<BoxStream<'static, Result<Output, ApiError>>>;

pub(super) async fn complete(
    State(app): State<Arc<App>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, ApiError> {
    let limits = app.config.limits;
    let request = ChatRequest::parse(&body::read(body, limits.request_bytes).await?)?;
    let (profile, upstream) = app.profile(&request.model)?;
    let plan = Plan::new(profile, &request, limits)?;
    for name in plan.profile.knowledge.iter().filter(|name| !profile.knowledge.contains(name)) {
        require_knowledge(&app, name.clone()).await?;
    }
    let services = Services {
        upstream: Arc::clone(upstream),
        model: profile.model.clone().unwrap_or_else(|| request.model.clone()),
        caller: app.caller(&headers, upstream),
        retriever: Arc::clone(&app.engine.retriever),
        scorer: app.scorer.clone(),
        base_url: app.base_url(&headers),
    };
    let id = uuid::Uuid::new_v4().simple().to_string();
    if request.stream {
        let writer = StreamWriter::new(&id, &request.model, request.usage);
        streamed(turn::run(id, request, plan, services).fuse(), writer, limits.keep_alive_ms.duration()).await
    } else {
        let writer = CompletionWriter::new(&id, &request.model);
        blocking(turn::run(id, request, plan, services).fuse(), writer).await
    }
}

/// A misspelt name must not pass for a knowledge base with nothing relevant.
async fn require_knowledge(app: &App, name: String) -> Result<(), ApiError> {
    let missing = ApiError::invalid(Some("ragsplice.knowledge"), format!("there is no knowledge base {name:?}"));
    app.engine.store().run(move |store| store.record.knowledge_base(&name)).await?.map(drop).ok_or(missing)
}

async fn blocking(mut steps: Steps, mut writer: CompletionWriter) -> Result<Response, ApiError> {
    let mut headers = HeaderMap::new();
    while let Some(step) = steps.next().await {
        match step? {
            Output::Accepted(passed) => headers = passed,
            output => writer.write(output),
        }
    }
    Ok((headers, Json(writer.finish())).into_response())
}

/// The status line waits for the upstream's, so that its errors keep theirs, but no longer than one keep-alive.
async fn streamed(mut steps: Steps, mut writer: StreamWriter, keep_alive: Duration) -> Result<Response, ApiError> {
    let deadline = Instant::now() + keep_alive;
    let mut first = Vec::new();
    let mut headers = loop {
        match timeout_at(deadline, steps.next()).await {
            Ok(Some(Ok(Output::Accepted(headers)))) => break headers,
            Ok(Some(step)) => writer.write(Ok(step?), &mut first),
            Ok(None) | Err(_) => {
                first.extend_from_slice(sse::KEEP_ALIVE);
                break HeaderMap::new();
            }
        }
    };
    for (name, value) in
        [("content-type", "text/event-stream"), ("cache-control", "no-cache"), ("x-accel-buffering", "no")]
    {
        headers.insert(name, HeaderValue::from_static(value));
    }
    let rest = stream::unfold((steps, writer), move |(mut steps, mut writer)| async move {
        let frames = timeout(keep_alive, next_frames(&mut steps, &mut writer)).await;
        Some((frames.unwrap_or_else(|_| Some(sse::KEEP_ALIVE.into()))?, (steps, writer)))
    });
    let frames = stream::iter([first].into_iter().filter(|first| !first.is_empty())).chain(rest);
    Ok((headers, Body::from_stream(frames.map(Ok::<_, Infallible>))).into_response())
}

/// Waits for one frame and adds those that are ready behind it. Safe to cancel: it waits only while it holds none.
async fn next_frames(steps: &mut Steps, writer: &mut StreamWriter) -> Option<Vec<u8>> {
    let mut frames = Vec::new();
    while frames.is_empty() {
        writer.write(steps.next().await?, &mut frames);
    }
    while let Some(step) = (frames.len() < WRITE_BYTES).then(|| steps.next().now_or_never()).flatten().flatten() {
        writer.write(step, &mut frames);
    }
    Some(frames)
}
