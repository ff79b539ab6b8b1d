//! A client of the running proxy.

use std::{io::Write, net::TcpStream, sync::Arc};

use reqwest::{Client, Method, RequestBuilder, header::HeaderMap};
use rustls::crypto::CryptoProvider;
use serde_json::{Value, json};

use super::{Answer, Mock, QUESTION, Reply, Site, block_on, says, site::Process, stream::Stream};

const CHAT: &str = "/v1/chat/completions";

pub struct Proxy {
    pub process: Process,
    /// Such as `http://127.0.0.1:40123`.
    pub origin: String,
    /// What the requests from now on present.
    pub key: Option<&'static str>,
    pub headers: Vec<(&'static str, String)>,
    http: Client,
}

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

/// The usual set-up: a proxy over the usual documents, in front of a scripted upstream named `main`.
pub struct Rig {
    pub proxy: Proxy,
    pub upstream: Mock,
    pub site: Site,
}

pub fn tls_provider() -> Arc<CryptoProvider> {
    #[expect(deprecated, reason = "ring is the only provider that the crate builds")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Arc::clone(CryptoProvider::get_default().unwrap())
}

pub fn http_client() -> Client {
    // reqwest wants one installed even for plain HTTP.
    tls_provider();
    Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// A streamed request for [`QUESTION`], with `fields` laid over it.
pub fn chat_request(fields: Value) -> Value {
    let mut request = json!({"model": "m", "stream": true, "messages": [{"role": "user", "content": QUESTION}]});
    request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    request
}

/// The fields of a request whose messages alternate, from the user's.
pub fn conversation(said: &[&str]) -> Value {
    let roles = ["user", "assistant"].into_iter().cycle();
    json!({"messages": roles.zip(said).map(|(role, text)| json!({"role": role, "content": text})).collect::<Value>()})
}

impl Proxy {
    #[track_caller]
    pub fn of(mut process: Process) -> Self {
        Self { origin: process.origin(), process, key: None, headers: Vec::new(), http: http_client() }
    }

    pub fn url(&self) -> String {
        format!("{}/v1", self.origin)
    }

    /// Sends SIGHUP, and waits until the proxy has taken the settings or refused them. Gives which.
    #[track_caller]
    pub fn reload(&self) -> bool {
        let counts =
            || ["the settings are reloaded", "keeping the old"].map(|it| self.process.stderr().matches(it).count());
        let before = counts();
        self.process.signal("HUP");
        super::eventually("the settings are read again", || counts() != before);
        counts()[0] > before[0]
    }

    /// Finish it with [`Response::to`].
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.origin));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        self.key.iter().fold(request, RequestBuilder::bearer_auth)
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        Response::to(self.request(Method::GET, path))
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Response {
        Response::to(self.request(Method::POST, path).json(&body))
    }

    #[track_caller]
    pub fn upload(&self, name: &str, content: impl AsRef<[u8]>) -> Response {
        let part = "--edge\r\ncontent-disposition: form-data; name=";
        let head = format!("{part}\"purpose\"\r\n\r\nassistants\r\n{part}\"file\"; filename=\"{name}\"\r\n\r\n");
        let request =
            self.request(Method::POST, "/v1/files").header("content-type", "multipart/form-data; boundary=edge");
        Response::to(request.body([head.as_bytes(), content.as_ref(), b"\r\n--edge--\r\n"].concat()))
    }

    /// Uploads a file and attaches it to `default`. Gives the path of the attachment.
    #[track_caller]
    pub fn attach(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let id = self.upload(name, content).ok()["id"].as_str().unwrap().to_owned();
        self.post("/v1/vector_stores/default/files", json!({"file_id": id})).ok();
        format!("/v1/vector_stores/default/files/{id}")
    }

    /// The attachment at `path`, once it has been read or has failed.
    #[track_caller]
    pub fn settled(&self, path: &str) -> Value {
        super::eventually("the file is read", || self.get(path).ok()["status"] != "in_progress");
        self.get(path).ok()
    }

    /// The documents of `default` that a search finds.
    #[track_caller]
    pub fn find(&self, query: &str) -> Vec<String> {
        let found = self.post("/v1/vector_stores/default/search", json!({"query": query})).ok();
        found["data"]
            .as_array()
            .unwrap()
            .iter()
            .map(|hit| hit["ragsplice"]["document"].as_str().unwrap().into())
            .collect()
    }

    /// The state of a dependency, such as `up`.
    #[track_caller]
    pub fn health(&self, name: &str) -> String {
        let status = self.get("/ragsplice/status").ok();
        let own = status["dependencies"].as_array().unwrap().iter().find(|dependency| dependency["name"] == name);
        own.unwrap()["state"].as_str().unwrap().into()
    }

    /// The value of a series such as `triggers_total{trigger="tag"}`, or 0 if there is none yet.
    #[track_caller]
    pub fn metric(&self, series: &str) -> f64 {
        let (scrape, start) = (self.get("/metrics"), format!("ragsplice_{series} "));
        assert_eq!(scrape.status, 200, "{}", scrape.text);
        scrape.text.lines().find_map(|line| line.strip_prefix(&start)).map_or(0.0, |value| value.parse().unwrap())
    }

    /// The [`chat_request`] with these fields, not yet sent.
    pub fn chat(&self, fields: Value) -> RequestBuilder {
        self.request(Method::POST, CHAT).json(&chat_request(fields))
    }

    /// An answer that must succeed, streamed unless `fields` says otherwise.
    #[track_caller]
    pub fn ask(&self, fields: Value) -> Answer {
        match fields["stream"].as_bool() {
            Some(false) => Answer::of_completion(Response::to(self.chat(fields)).ok()),
            _ => self.open(fields).finish(),
        }
    }

    /// Returns once the status line has come.
    #[track_caller]
    pub fn open(&self, fields: Value) -> Stream {
        Stream::new(block_on(async { self.chat(fields).send().await }).unwrap())
    }

    /// Sends a request and reads nothing. Dropping the socket is a client that leaves.
    pub fn connect(&self, fields: Value) -> TcpStream {
        let (host, body) = (self.origin.trim_start_matches("http://"), chat_request(fields).to_string());
        let mut socket = TcpStream::connect(host).unwrap();
        write!(socket, "POST {CHAT} HTTP/1.1\r\nhost: {host}\r\ncontent-length: {}\r\n\r\n{body}", body.len()).unwrap();
        socket
    }
}

impl Response {
    #[track_caller]
    pub fn to(request: RequestBuilder) -> Self {
        let exchange = async {
            let response = request.send().await?;
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            reqwest::Result::Ok(Self { status, headers, text: response.text().await? })
        };
        block_on(exchange).unwrap()
    }

    /// The JSON body of a success.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    /// The message of an error that must have this status and OpenAI's shape.
    #[track_caller]
    pub fn error(&self, status: u16) -> String {
        assert_eq!(self.status, status, "{}", self.text);
        assert_eq!(self.headers["content-type"], "application/json");
        super::stream::error_message(&serde_json::from_str(&self.text).unwrap())
    }
}

impl Rig {
    /// `settings` is TOML, best written with dotted keys.
    #[track_caller]
    pub fn new(settings: &str) -> Self {
        Self::at(Site::with_documents(), settings)
    }

    #[track_caller]
    pub fn at(site: Site, settings: &str) -> Self {
        let upstream = Mock::scripted();
        site.configure(&format!("upstreams.main.url = '{}'\n{settings}", upstream.url()));
        Self { proxy: site.serve(&[]), upstream, site }
    }

    /// Over the usual documents and these.
    #[track_caller]
    pub fn holding(files: &[(&str, &str)], settings: &str) -> Self {
        let site = Site::with_documents();
        files.iter().for_each(|(name, text)| site.write(&format!("docs/{name}"), text));
        Self::at(site, settings)
    }

    /// The last message of the first leg, when the messages alternate from the user's.
    #[track_caller]
    pub fn prompt_for(&self, said: &[&str]) -> String {
        self.turn(conversation(said), [says("Noted.")]);
        self.upstream.requests()[0].last_message()["content"].as_str().unwrap().into()
    }

    /// The answer to a request with `fields`, when the upstream gives these replies.
    #[track_caller]
    pub fn turn(&self, fields: Value, replies: impl IntoIterator<Item = Reply>) -> Answer {
        self.upstream.script(replies);
        self.proxy.ask(fields)
    }

    /// A turn that shows what the up-front search makes of `query`.
    #[track_caller]
    pub fn look_up(&self, query: &str) -> Answer {
        let fields = json!({"messages": [{"role": "user", "content": query}], "ragsplice": {"upfront": "always"}});
        self.turn(fields, [says("Noted.")])
    }
}
