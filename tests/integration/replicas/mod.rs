//! Several instances: one writer, its replicas, and what they share through Redis and Qdrant.

mod following;
mod roles;
mod shared_state;
#[expect(dead_code, reason = "the back end's own tests use the other faults")]
#[path = "../../../src/index/vector/stand_in.rs"]
pub mod stand_in;
mod vectors;

use std::{ops::Deref, time::Duration};

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::{Answer, Mock, Proxy, Response, Site, eventually, redis::Port, says};

/// How soon a write shows on every replica.
const LAG: Duration = Duration::from_secs(5);
const FERRY: &str = "# Ferry\n\nThe ferry departs from pier 9.\n";

/// One instance, with an upstream and a port of its own, which it keeps over restarts.
struct Node {
    proxy: Option<Proxy>,
    upstream: Mock,
    site: Site,
    port: Port,
}

impl Node {
    /// Not yet started.
    fn new(site: Site, settings: &str) -> Self {
        let upstream = Mock::answering(|_| says("Noted [1]."));
        site.configure(&format!("upstreams.main.url = '{}'\n{settings}", upstream.url()));
        Self { proxy: None, upstream, site, port: Port::reserve() }
    }

    /// A running writer with the usual documents.
    #[track_caller]
    fn writer(settings: &str) -> Self {
        let mut writer = Self::new(Site::with_documents(), settings);
        writer.restart();
        writer
    }

    /// A running replica of this node.
    #[track_caller]
    fn replica(&self, settings: &str) -> Self {
        let mut replica = Self::new(Site::empty(), &(self.as_writer() + settings));
        replica.restart();
        replica
    }

    /// The setting that makes another instance follow this one.
    fn as_writer(&self) -> String {
        format!("writer = 'http://{}'\n", self.port.address())
    }

    fn stop(&mut self) {
        self.proxy = None;
    }

    #[track_caller]
    fn start(&mut self) {
        self.proxy = Some(Proxy::of(self.site.spawn(&["serve", "--listen", &self.port.address().to_string()])));
    }

    #[track_caller]
    fn restart(&mut self) {
        self.stop();
        self.start();
        eventually("the instance is ready", || self.get("/readyz").status == 200);
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Response {
        Response::to(self.request(Method::POST, path).json(&body))
    }

    #[track_caller]
    fn delete(&self, path: &str) {
        assert_eq!(Response::to(self.request(Method::DELETE, path)).ok()["deleted"], true);
    }

    /// Uploads a file and attaches it to a store. Gives the attachment's path.
    #[track_caller]
    fn add(&self, store: &str, name: &str, text: &str) -> String {
        let part = "--cut\r\ncontent-disposition: form-data; name=";
        let form = format!(
            "{part}\"purpose\"\r\n\r\nassistants\r\n{part}\"file\"; filename=\"{name}\"\r\n\r\n{text}\r\n--cut--\r\n"
        );
        let upload =
            self.request(Method::POST, "/v1/files").header("content-type", "multipart/form-data; boundary=cut");
        let (file, files) = (Response::to(upload.body(form)).ok(), format!("/v1/vector_stores/{store}/files"));
        self.post(&files, json!({"file_id": file["id"]})).ok();
        format!("{files}/{}", file["id"].as_str().unwrap())
    }

    /// A turn that shows what the up-front search makes of `query`.
    #[track_caller]
    fn look_up(&self, query: &str) -> Answer {
        self.ask(json!({"messages": [{"role": "user", "content": query}], "ragsplice": {"upfront": "always"}}))
    }

    #[track_caller]
    fn status(&self) -> Value {
        self.get("/ragsplice/status").ok()
    }

    /// The state of a dependency, and its cause.
    #[track_caller]
    fn dependency(&self, name: &str) -> (String, String) {
        let status = self.status();
        let found = status["dependencies"].as_array().unwrap().iter().find(|one| one["name"] == name).unwrap();
        (found["state"].as_str().unwrap().into(), found["cause"].as_str().unwrap_or_default().into())
    }
}

impl Deref for Node {
    type Target = Proxy;

    fn deref(&self) -> &Proxy {
        self.proxy.as_ref().expect("the instance is stopped")
    }
}
