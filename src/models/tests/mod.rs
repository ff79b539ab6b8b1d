//! These tests run the real models, which they download on first use.

mod download;
mod encoders;
mod entailment;
mod remote;

use tokio::net::TcpListener;
use url::Url;

use super::{Hub, ModelError, ModelLocation, bert};

/// For the hub, through whatever proxy the system has.
pub(crate) fn http() -> reqwest::Client {
    install_tls();
    reqwest::Client::new()
}

pub(crate) fn loopback_http() -> reqwest::Client {
    install_tls();
    reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

#[expect(deprecated, reason = "ring is the provider that the binary uses")]
fn install_tls() {
    // Fails when another test has installed it.
    rustls::crypto::ring::default_provider().install_default().ok();
}

pub(crate) async fn serve(router: axum::Router) -> Url {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap()).parse().unwrap();
    tokio::spawn(axum::serve(listener, router).into_future());
    url
}

fn local(model: &str) -> ModelLocation {
    ModelLocation { model: model.into(), url: None, api_key: None }
}

/// The same model under another name, so that it runs in floats.
async fn in_floats(model: &str) -> (ModelLocation, tempfile::TempDir) {
    let cached = Hub::from_env().locate(model, bert::MODEL_TYPES, &http()).await.unwrap();
    let copy = tempfile::tempdir().unwrap();
    for entry in cached.path.read_dir().unwrap().map(Result::unwrap) {
        std::os::unix::fs::symlink(entry.path(), copy.path().join(entry.file_name())).unwrap();
    }
    (local(copy.path().to_str().unwrap()), copy)
}

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|&text| text.into()).collect()
}

#[track_caller]
pub(crate) fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32) {
    let close = actual.len() == expected.len() && actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(close, "{actual:?} is not within {tolerance} of {expected:?}");
}

#[track_caller]
fn assert_fails<T>(result: Result<T, ModelError>, words: &[&str]) {
    let message = result.err().expect("an error").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message:?} lacks one of {words:?}");
}
