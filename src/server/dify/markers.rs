//! Gets mid-stream passages into Dify's Citations panel, which only an LLM node's context can fill.
//!
//! The chatflow marks its answering call with an id, asks for that turn's passages with a second call, and makes
//! them the context of a third, which does nothing.

use futures::{StreamExt, stream};
use memchr::memmem;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::{
    cluster::redis::RedisDown,
    index::StoreError,
    report::{Citation, Report},
    server::{app::App, keys::Grant, turns::Call, view::CallerView},
    turn::Steps,
    wire::{ApiError, ChatRequest, Ending, Extras, Output, Summary, Usage, message},
};

const TURN: &str = "[[ragsplice:turn";
const CITATIONS: &str = "[[ragsplice:citations";
const NOOP: &str = "[[ragsplice:noop]]";
const MAX_ID_BYTES: usize = 128;
/// The most passages that Dify's Code node may return.
const MAX_PASSAGES: usize = 30;

/// Parallel branches of a workflow add to one slot. There are several locks, so that a slow Redis holds up few turns.
static ADDING: [Mutex<()>; 64] = [const { Mutex::const_new(()) }; 64];

pub(in crate::server) enum Marker {
    Turn(String),
    Citations(String),
    Noop,
}

impl Marker {
    /// A turn marker counts only in a system message, and the others only at the start of a request's sole
    /// message, so that neither a user nor a document can set one off in the middle of a conversation.
    pub(in crate::server) fn take_from(request: &mut ChatRequest) -> Result<Option<Self>, ApiError> {
        if let [only] = &request.messages[..] {
            let start = message::texts(only).next().unwrap_or_default().trim_start();
            if start.starts_with(NOOP) {
                return Ok(Some(Self::Noop));
            }
            if let Some(rest) = start.strip_prefix(CITATIONS) {
                let fix = format!(
                    "the citations marker needs an id of up to {MAX_ID_BYTES} letters, digits, '-', '_', '.' or ':'"
                );
                let (id, _) = read_id(rest).ok_or_else(|| ApiError::invalid(Some("messages"), fix))?;
                return Ok(Some(Self::Citations(id.into())));
            }
        }
        let mut id = None;
        for at in 0..request.messages.len() {
            let said = &mut request.messages[at];
            if message::is_system(said)
                && message::texts(said).any(|text| memmem::find(text.as_bytes(), TURN.as_bytes()).is_some())
            {
                message::edit_text(said, |text| without_turn(text, &mut id));
            }
            if let Some(id) = id.take() {
                if message::text(said).is_empty() && request.messages.len() > 1 {
                    request.messages.remove(at);
                }
                return Ok(Some(Self::Turn(id)));
            }
        }
        Ok(None)
    }
}

/// Takes out the first well-formed marker, unless `id` has been found. A malformed one may be a document's text.
fn without_turn(text: &str, id: &mut Option<String>) -> String {
    let mut markers = text.match_indices(TURN).filter_map(|(at, _)| Some((at, read_id(&text[at + TURN.len()..])?)));
    let Some((at, (found, after))) = markers.next().filter(|_| id.is_none()) else { return text.into() };
    *id = Some(found.into());
    format!("{}{}", &text[..at], after.trim_start()).trim_end().into()
}

/// The id, and the text after the marker.
fn read_id(text: &str) -> Option<(&str, &str)> {
    let text = text.strip_prefix(' ')?.trim_start();
    let length =
        text.bytes().take(MAX_ID_BYTES).take_while(|b| b.is_ascii_alphanumeric() || b"-_.:".contains(b)).count();
    Some((&text[..length], text[length..].trim_start().strip_prefix("]]")?)).filter(|_| length > 0)
}

/// Names the place of one turn's passages, which no other key or user can name.
pub(in crate::server) fn slot(grant: &Grant, request: &ChatRequest, id: &str) -> String {
    json!([grant.caller(), request.user(), id]).to_string()
}

/// Adds the used passages to the slot, since a workflow may answer several times under one id.
pub(in crate::server) async fn store_citations(app: &App, slot: &str, citations: &[Citation]) -> Result<(), RedisDown> {
    let _adding = ADDING[slot.bytes().map(usize::from).sum::<usize>() % ADDING.len()].lock().await;
    let mut items = stored(app, slot).await;
    for citation in citations.iter().filter(|citation| citation.used) {
        if items.len() < MAX_PASSAGES && items.iter().all(|item| item["content"] != citation.source.text) {
            items.push(context_item(citation, items.len() + 1));
        }
    }
    app.citations.put(slot, Value::from(items).to_string()).await
}

/// The turn that answers a marker by itself, with no upstream call.
pub(in crate::server) async fn answer(call: &Call, request: &ChatRequest, marker: Marker) -> Result<Steps, ApiError> {
    call.resolve(&request.model)?;
    let mut outputs = vec![Output::Accepted(Default::default())];
    if let Marker::Citations(id) = marker {
        let items = stored(&call.app, &slot(&call.grant, request, &id)).await;
        let text =
            json!({"passages": call.app.with_view(&call.grant, |view| still_allowed(view, items)).await?}).to_string();
        // Dify would cut whatever looks like a `<think>` block out of it.
        let text = text.replace('<', "\\u003c");
        outputs.push(Output::Delta { choice: 0, text, logprobs: Vec::new(), extras: Extras::default() });
    }
    let endings = vec![Ending { reason: "stop".into(), ..Ending::default() }];
    let report = Report { turn_id: call.id.clone(), ..Report::default() };
    outputs.push(Output::Finished(Summary { endings, usage: Usage::none(), report }.into()));
    Ok(stream::iter(outputs).map(Ok).boxed())
}

fn still_allowed(view: &mut CallerView, items: Vec<Value>) -> Result<Vec<Value>, StoreError> {
    let mut kept = Vec::new();
    for item in items {
        // The id splits at its first slash, since no knowledge base has one in its name.
        let id = item["metadata"]["document_id"].as_str().and_then(|id| id.split_once('/')).unwrap_or_default();
        if !view.has_lost(id.0, id.1)? {
            kept.push(item);
        }
    }
    Ok(kept)
}

async fn stored(app: &App, slot: &str) -> Vec<Value> {
    app.citations.get(slot).await.and_then(|items| serde_json::from_str(&items).ok()).unwrap_or_default()
}

fn context_item(Citation { n, source, trigger, .. }: &Citation, position: usize) -> Value {
    json!({
        "content": source.text,
        "title": source.title,
        "metadata": {
            "_source": "knowledge", "data_source_type": "external", "retriever_from": "workflow",
            "dataset_id": source.knowledge, "dataset_name": source.knowledge,
            // Dify makes one chip for each document id.
            "document_id": format!("{}/{}", source.knowledge, source.document), "document_name": source.title,
            "position": position, "segment_position": n, "page": source.page, "score": source.score,
            "doc_metadata": {"uri": source.uri, "trigger": trigger},
        },
    })
}
