//! Gets mid-stream passages into Dify's Citations panel, which only an LLM node's context can fill.
//!
//! The chatflow marks its answering call with an id, asks for that turn's passages with a second call, and makes
//! them the context of a third, which does nothing.

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use crate::{
    server::{App, keys::Grant, turns::Call},
    sharing::Unshared,
    turn::Steps,
    wire::{ApiError, ChatRequest, Citation, Ending, Extras, Output, Report, Summary, Usage, message},
};

const TURN: &str = "[[ragsplice:turn";
const CITATIONS: &str = "[[ragsplice:citations";
const NOOP: &str = "[[ragsplice:noop]]";
const MAX_ID_BYTES: usize = 128;
/// The most that Dify's Code node may return.
const MAX_PASSAGES: usize = 30;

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
            let start = message::first_text(only).trim_start();
            if start.starts_with(NOOP) {
                return Ok(Some(Self::Noop));
            }
            if let Some(rest) = start.strip_prefix(CITATIONS) {
                return Ok(Some(Self::Citations(read_id(rest)?.0.into())));
            }
        }
        let is_system = |said: &Value| matches!(message::role(said), "system" | "developer");
        let marked =
            request.messages.iter().position(|said| is_system(said) && message::first_text(said).contains(TURN));
        let Some(at) = marked else { return Ok(None) };
        let (before, rest) = message::first_text(&request.messages[at]).split_once(TURN).unwrap_or_default();
        let (id, after) = read_id(rest)?;
        let (id, text) = (id.to_owned(), format!("{before}{}", after.trim_start()));
        message::set_first_text(&mut request.messages[at], text.trim_end());
        if message::text(&request.messages[at]).is_empty() && request.messages.len() > 1 {
            request.messages.remove(at);
        }
        Ok(Some(Self::Turn(id)))
    }
}

/// The id, and the text after the marker.
fn read_id(text: &str) -> Result<(&str, &str), ApiError> {
    let is_id = |id: &str| {
        (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.:".contains(&b))
    };
    text.split_once("]]").map(|(id, after)| (id.trim(), after)).filter(|(id, _)| is_id(id)).ok_or_else(|| {
        let fix = format!(
            "a [[ragsplice:…]] marker needs an id of up to {MAX_ID_BYTES} letters, digits, '-', '_', '.' or ':'"
        );
        ApiError::invalid(Some("messages"), fix)
    })
}

/// Names the place of one turn's passages, which no other key or user can name.
pub(in crate::server) fn slot(grant: &Grant, request: &ChatRequest, id: &str) -> String {
    json!([grant.name, request.user(), id]).to_string()
}

/// Adds the used passages to the slot, since a workflow may answer several times under one id.
pub(in crate::server) async fn store_citations(app: &App, slot: &str, citations: &[Citation]) -> Result<(), Unshared> {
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
        let text = json!({"passages": stored(&call.app, &slot(&call.grant, request, &id)).await}).to_string();
        // Dify would cut whatever looks like a `<think>` block out of it.
        let text = text.replace('<', "\\u003c");
        outputs.push(Output::Delta { choice: 0, text, logprobs: Vec::new(), extras: Extras::default() });
    }
    let endings = vec![Ending { reason: "stop".into(), ..Ending::default() }];
    let report = Report { turn_id: call.id.clone(), ..Report::default() };
    outputs.push(Output::Finished(Summary { endings, usage: Usage::none(), report }.into()));
    Ok(stream::iter(outputs).map(Ok).boxed())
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
