//! `/ui/`: the playground's files, compiled in. They hold no data, so they need no key.

use std::sync::Arc;

use axum::{
    Router,
    http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS},
    response::{IntoResponse, Redirect},
    routing::get,
};
use include_dir::{Dir, include_dir};

use super::{app::App, path::Path};
use crate::wire::ApiError;

/// Nothing inline and nothing from elsewhere. Trusted types make any write of markup throw.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/ui");

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/ui", get(async || Redirect::permanent("ui/")))
        .route("/ui/", get(async || file("index.html")))
        .route("/ui/{*name}", get(async |Path(name): Path<String>| file(&name)))
}

fn file(name: &str) -> Result<impl IntoResponse + use<>, ApiError> {
    let found = FILES.get_file(name).ok_or_else(|| ApiError::not_found("unknown_url", "the page has no such file"))?;
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("html") => "text/html; charset=utf-8",
        _ => "text/plain; charset=utf-8",
    };
    let headers = [
        (CONTENT_TYPE, kind),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-cache"),
    ];
    Ok((headers, found.contents()))
}
