//! The documents of a knowledge base: their list, and the stored text that a citation links to.

use std::{fmt::Write, sync::Arc};

use axum::{
    Json,
    extract::State,
    http::header::{CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    response::IntoResponse,
};

use serde_json::{Value, json};

use super::{App, path::Path, vector_stores::within};
use crate::{
    index::{StoredDocument, StoredPassage},
    wire::ApiError,
};

const MAX_PASSAGES: u32 = 20_000;
const MAX_LISTED: u32 = 1000;

pub(super) async fn list(State(app): State<Arc<App>>, Path(knowledge): Path<String>) -> Result<Json<Value>, ApiError> {
    let listing =
        within(&app, &knowledge, |record, base| Ok((base.documents, record.documents(&base.name, MAX_LISTED)?)));
    let (total, documents) = listing.await?;
    let describe = |StoredDocument { name, title, passages, file, .. }| json!({"document": name, "title": title, "passages": passages, "file_id": file});
    let documents: Vec<_> = documents.into_iter().map(describe).collect();
    Ok(Json(json!({"total": total, "documents": documents, "problems": app.engine.problems(&knowledge)})))
}

pub(super) async fn show(
    State(app): State<Arc<App>>,
    Path((knowledge, name)): Path<(String, String)>,
) -> Result<impl IntoResponse, ApiError> {
    let missing = ApiError::not_found("document_not_found", format!("{knowledge:?} has no document {name:?}"));
    let text = app.engine.store().run(move |store| match store.record.document(&knowledge, &name)? {
        Some(document) => Ok(Some(render(&document.title, &store.record.passages_of(document.id, MAX_PASSAGES)?))),
        None => Ok(None),
    });
    let inert = [
        (CONTENT_TYPE, "text/plain; charset=utf-8"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CONTENT_SECURITY_POLICY, "default-src 'none'"),
    ];
    Ok((inert, text.await?.ok_or(missing)?))
}

fn render(title: &str, passages: &[StoredPassage]) -> String {
    let mut text = format!("# {title}\n");
    let (mut headings, mut page) = (&[][..], None);
    for StoredPassage { passage, .. } in passages {
        if let Some(number) = passage.page.filter(|_| passage.page != page) {
            let _ = writeln!(text, "\n(page {number})");
        }
        if passage.headings != headings && !passage.headings.is_empty() {
            let _ = writeln!(text, "\n## {}", passage.headings.join(" > "));
        }
        let _ = writeln!(text, "\n{}", passage.text);
        (headings, page) = (&passage.headings, passage.page);
    }
    if passages.len() == MAX_PASSAGES as usize {
        let _ = writeln!(text, "\n(only the first {MAX_PASSAGES} passages are shown)");
    }
    text
}
