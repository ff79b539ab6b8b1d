//! The documents of a knowledge base: their list, and the stored text that a citation links to.

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::State,
    http::{
        HeaderMap,
        header::{
            ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
        },
    },
    response::IntoResponse,
};
use serde_json::{Value, json};

use super::{
    admission::Permit,
    app::App,
    document_page::{self, MAX_PASSAGES},
    keys::Key,
    paging::Paging,
    path::Path,
    vector_stores::within,
};
use crate::{
    index::{StoredDocument, Unread},
    wire::ApiError,
};

pub(super) const ROUTE: &str = "/documents/{knowledge}/{*name}";
/// What a passage costs on its way from the record into a response.
pub(super) const PASSAGE_BYTES: usize = 5 << 10;
const MAX_LISTED: usize = 1000;

pub(super) async fn list(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Path(knowledge): Path<String>,
    query: Paging,
) -> Result<Json<Value>, ApiError> {
    within(&app, &knowledge, |_, _| Ok(())).await?;
    let (watched, base) = (app.engine.watched(&knowledge), app.config.knowledge.get(&knowledge).cloned());
    let listing = app.with_view(&grant, move |view| {
        let (record, access, folders) = (&view.store.record, &view.grant.access, base.unwrap_or_default().readers);
        let (allowed, words) = (view.allowed(&knowledge)?, query.get("q").unwrap_or_default());
        let (documents, total, matching) =
            record.documents.list_matching(&knowledge, allowed.as_ref(), &words, MAX_LISTED)?;
        let mut unread = record.knowledge.unread(&knowledge, |root| {
            std::path::Path::new(root).exists() || watched.iter().any(|path| path == root)
        })?;
        // A file that was not read has no attributes, so its folder decides alone.
        for listing in [&mut unread.skipped, &mut unread.passed_over] {
            let listed = listing.files.len();
            listing.files.retain(|problem| !access.is_filtered() && access.viewer.may_read(folders.of(&problem.file)));
            listing.total -= listed - listing.files.len();
        }
        let read_in_part = match view.sees_all_of(&knowledge)? {
            true => record.knowledge.read_in_part(&knowledge)?,
            false => documents.iter().filter(|document| !document.warnings.is_empty()).count() as u64,
        };
        Ok((total, matching, documents, read_in_part, unread))
    });
    let (total, matching, documents, read_in_part, Unread { skipped, passed_over }) = listing.await?;
    let describe = |StoredDocument { name, title, passages, file, warnings, .. }| json!({"document": name, "title": title, "passages": passages, "file_id": file, "warnings": warnings});
    let counts = json!({"problems": skipped.total, "passed_over": passed_over.total, "read_in_part": read_in_part});
    Ok(Json(json!({
        "total": total, "matching": matching, "documents": documents.into_iter().map(describe).collect::<Vec<_>>(),
        "problems": skipped.files, "passed_over": passed_over.files, "counts": counts,
    })))
}

pub(super) async fn show(
    State(app): State<Arc<App>>,
    Extension(grant): Key,
    Extension(permit): Extension<Permit>,
    Path((knowledge, name)): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, ApiError> {
    let missing = ApiError::not_found("document_not_found", format!("{knowledge:?} has no document {name:?}"));
    let document = app.with_view(&grant, move |view| view.document(&knowledge, &name)).await?.ok_or(missing)?;
    permit.reserve(PASSAGE_BYTES * document.passages.min(MAX_PASSAGES.into()) as usize).await?;
    let is_browser = headers.get(ACCEPT).is_some_and(|accept| accept.as_bytes().starts_with(b"text/html"));
    let (render, kind, policy): (fn(&str, &[_]) -> String, _, _) = match is_browser {
        true => (document_page::html, "text/html; charset=utf-8", "default-src 'none'; style-src 'unsafe-inline'"),
        false => (document_page::text, "text/plain; charset=utf-8", "default-src 'none'"),
    };
    let text = app
        .engine
        .store()
        .run(move |store| Ok(render(&document.title, &store.record.passages.of(document.id, MAX_PASSAGES)?)));
    let inert = [
        (CONTENT_TYPE, kind),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (CONTENT_SECURITY_POLICY, policy),
        (CACHE_CONTROL, "no-store"),
        (REFERRER_POLICY, "no-referrer"),
    ];
    Ok((inert, text.await?))
}
