//! `/ui/`: the playground's files, compiled in. They hold no data, so they need no key.

use std::sync::Arc;

use axum::{
    Router,
    http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS},
    response::{IntoResponse, Redirect},
    routing::get,
};

use super::{App, path::Path};
use crate::wire::ApiError;

/// Nothing inline and nothing from elsewhere. Trusted types make any write of markup throw.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../ui/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "answer.css",
    "answer.js",
    "api.js",
    "app.js",
    "base.css",
    "base.js",
    "chat.js",
    "compare.js",
    "composer.js",
    "controls.css",
    "conversation.css",
    "dialogs.js",
    "documents.js",
    "dom.js",
    "format.js",
    "health.js",
    "icon.svg",
    "icons.js",
    "index.html",
    "inline.js",
    "key.js",
    "knowledge.css",
    "knowledge.js",
    "markdown.js",
    "options.js",
    "passage.js",
    "poll.js",
    "prose.js",
    "searches.js",
    "splice.js",
    "storage.js",
    "stream.js",
    "theme.js",
    "timeline.js",
    "tokens.js",
    "trial.js",
    "turn.js",
    "turns.css",
    "turns.js",
    "types.js",
    "uploads.js",
    "widgets.js"
];

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/ui", get(async || Redirect::permanent("ui/")))
        .route("/ui/", get(async || file("index.html")))
        .route("/ui/{name}", get(async |Path(name): Path<String>| file(&name)))
}

fn file(name: &str) -> Result<impl IntoResponse + use<>, ApiError> {
    let found = FILES.iter().find(|(known, _)| *known == name);
    let &(_, content) = found.ok_or_else(|| ApiError::not_found("unknown_url", "the page has no such file"))?;
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    };
    let headers = [
        (CONTENT_TYPE, kind),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, content))
}
