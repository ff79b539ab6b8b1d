//! A client: asks for a streamed answer and notes when each piece of its text arrives.

use std::{
    net::Ipv4Addr,
    rc::Rc,
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::{Context, bail, ensure};
use memchr::memmem::Finder;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{net::TcpStream, time::timeout};

use crate::{
    http::Connection,
    scenario::{Run, Timeline},
    text::STREAM_MARK,
};

const TIME_LIMIT: Duration = Duration::from_secs(120);

// Events are searched and not parsed, to keep the client far cheaper than what it measures.
static EVENT_END: LazyLock<Finder> = LazyLock::new(|| Finder::new("\n\n"));
static CONTENT: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""content":""#));
static REPORT: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""ragsplice":"#));

pub struct Client {
    run: Rc<Run>,
    connection: Option<Connection>,
}

pub struct Received {
    pub stream: usize,
    pub asked: Instant,
    pub text: Timeline,
    /// The answer's `ragsplice` key.
    pub report: Value,
    pub error: Option<String>,
}

impl Client {
    pub fn new(run: Rc<Run>) -> Self {
        Self { run, connection: None }
    }

    /// Calls `accepted` when the response's head arrives.
    pub async fn ask(&mut self, stream: usize, accepted: impl FnOnce()) -> Received {
        let mut received =
            Received { stream, asked: Instant::now(), text: Timeline::default(), report: Value::Null, error: None };
        let outcome = timeout(TIME_LIMIT, self.exchange(&mut received, accepted)).await;
        received.error = outcome.context("no end of the answer").flatten().err().map(|error| format!("{error:#}"));
        received
    }

    async fn exchange(&mut self, received: &mut Received, accepted: impl FnOnce()) -> anyhow::Result<()> {
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => Connection::new(TcpStream::connect((Ipv4Addr::LOCALHOST, self.run.scenario.port)).await?)?,
        };
        let request = self.request(received.stream);
        received.asked = Instant::now();
        connection.write(request.as_bytes()).await?;
        let head = connection.head().await?;
        accepted();
        if !head.0.starts_with("http/1.1 200") {
            let body = connection.body(head.content_length()?).await?;
            bail!("{}: {}", head.0.lines().next().unwrap_or_default(), String::from_utf8_lossy(&body));
        }

        let (mut events, mut is_done) = (Vec::new(), false);
        while connection.chunk(&mut events).await? {
            let mut rest = &events[..];
            while let Some(end) = EVENT_END.find(rest) {
                is_done = &rest[..end] == b"data: [DONE]";
                received.take_in(&rest[..end], connection.read_at)?;
                rest = &rest[end + 2..];
            }
            events.drain(..events.len() - rest.len());
        }
        ensure!(is_done, "the stream ended without [DONE]");
        self.connection = (head.header("connection") != Some("close")).then_some(connection);
        Ok(())
    }

    fn request(&self, stream: usize) -> String {
        let Run { scenario, prompt, .. } = &*self.run;
        let mark = format!("{STREAM_MARK}{stream}");
        let fields = match self.run.replayed(stream) {
            // The question has to stay as it was recorded. Not every peer passes `user` on.
            Some(answer) => {
                format!(r#""user":"{mark}","messages":{}"#, json!([{"role": "user", "content": answer.question}]))
            }
            None => {
                let user = format!(r#"{{"role":"user","content":"What happened in {mark}?"}}"#);
                format!(r#""messages":[{{"role":"system","content":"{prompt}"}},{user}]"#)
            }
        };
        let body = format!(r#"{{"model":"{}","stream":true,{fields}}}"#, scenario.model);
        format!(
            "POST /v1/chat/completions HTTP/1.1\r\nhost: 127.0.0.1:{}\r\ncontent-type: application/json\r\n\
             authorization: Bearer {}\r\ncontent-length: {}\r\n\r\n{body}",
            scenario.port,
            scenario.key,
            body.len()
        )
    }
}

impl Received {
    fn take_in(&mut self, event: &[u8], at: Instant) -> anyhow::Result<()> {
        if let Some(key) = CONTENT.find(event) {
            let string = &event[key + CONTENT.needle().len() - 1..];
            self.text.push(String::deserialize(&mut serde_json::Deserializer::from_slice(string))?.as_bytes(), at);
        }
        if REPORT.find(event).is_some() {
            let mut chunk: Value = serde_json::from_slice(event.strip_prefix(b"data: ").unwrap_or(event))?;
            self.report = chunk.get_mut("ragsplice").map(Value::take).unwrap_or_default();
        }
        Ok(())
    }
}
