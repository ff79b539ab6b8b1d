//! The upstream: streams tokens on a fixed schedule, and notes when it wrote each.

use std::{rc::Rc, time::Instant};

use anyhow::{Context, ensure};
use memchr::memmem;
use serde_json::json;
use tokio::{net::TcpListener, task::spawn_local, time::sleep_until};

use crate::{
    http::{Connection, push_event},
    scenario::{Chunk, Current, Resumption, Run, Shape},
    text::{self, STREAM_MARK, Tokens},
};

const HEALTHY: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 2\r\n\r\n{}";
const STREAM_HEAD: &[u8] = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
const USAGE: &str = r#""usage":{"prompt_tokens":200,"completion_tokens":100,"total_tokens":300}"#;
/// A model does not stop at its tag, so the proxy has to hang up on it.
const TOKENS_AFTER_TAG: usize = 100;

pub async fn serve(listener: TcpListener, current: Current) {
    loop {
        match listener.accept().await {
            // A fault on a connection shows in the tally, as a stream that failed.
            Ok((socket, _)) => drop(spawn_local(converse(socket, Rc::clone(&current)))),
            Err(error) => return eprintln!("the mock cannot accept connections: {error}"),
        }
    }
}

async fn converse(socket: tokio::net::TcpStream, current: Current) -> anyhow::Result<()> {
    let mut connection = Connection::new(socket)?;
    loop {
        let head = connection.head().await?;
        ensure!(head.header("transfer-encoding").is_none(), "a chunked request");
        let body = connection.body(head.content_length()?).await?;
        if head.0.starts_with("get ") {
            connection.write(HEALTHY).await?;
            continue;
        }
        let run = current.borrow().clone().context("no scenario is playing")?;
        let stream = stream_number(&body).filter(|&stream| stream < run.sent.len()).context("an unknown stream")?;
        drop(body);
        Leg::new(&mut connection, &run, stream).play().await?;
    }
}

fn stream_number(body: &[u8]) -> Option<usize> {
    let rest = &body[memmem::find(body, STREAM_MARK.as_bytes())? + STREAM_MARK.len()..];
    let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
    str::from_utf8(&rest[..digits]).ok()?.parse().ok()
}

struct Leg<'a> {
    connection: &'a mut Connection,
    run: &'a Run,
    stream: usize,
    envelope: String,
    due: Instant,
    out: Vec<u8>,
}

impl<'a> Leg<'a> {
    fn new(connection: &'a mut Connection, run: &'a Run, stream: usize) -> Self {
        let (scenario, asked) = (&run.scenario, connection.read_at);
        let due = match scenario.shape {
            // Each client has its own place in the interval, so the load is even however the requests bunched up.
            Shape::Series { clients, requests, .. } => {
                asked
                    + scenario.first_token.0
                    + scenario.interval.0.mul_f64((stream / requests) as f64 / clients as f64)
            }
            Shape::Steady { streams, .. } => {
                let intervals = (asked - run.epoch).div_duration_f64(scenario.interval.0).ceil();
                run.epoch + scenario.interval.0.mul_f64(intervals + stream as f64 / streams as f64)
            }
        };
        let envelope = format!(
            r#""id":"chatcmpl-{stream:024}","object":"chat.completion.chunk","created":1750000000,"model":"{}""#,
            scenario.model
        );
        Self { connection, run, stream, envelope, due, out: Vec::new() }
    }

    async fn play(mut self) -> anyhow::Result<()> {
        let (run, stream) = (self.run, self.stream);
        let sent = &run.sent[stream];
        let is_resumed = sent.borrow().tag_ended.is_some();
        if is_resumed {
            let tokens_before = sent.borrow().text.pieces.len();
            sent.borrow_mut().resumed = Some(Resumption { asked: self.connection.read_at, tokens_before });
        }
        self.out.extend_from_slice(STREAM_HEAD);
        self.push_choice(r#"{"role":"assistant","content":""}"#, "null", "null")?;
        self.flush().await?;

        let count = match run.scenario.shape {
            Shape::Steady { .. } => usize::MAX,
            Shape::Series { tokens, .. } => tokens,
        };
        let (leg, answers) = (sent.borrow().legs, &run.scenario.answers);
        sent.borrow_mut().legs += 1;
        match run.scenario.tag_queries.get(stream) {
            _ if let Some(answer) = run.replayed(stream) => {
                self.write_answer(answer.legs.get(leg).into_iter().flatten()).await?;
            }
            _ if !answers.is_empty() => {
                let endless = answers.iter().cycle().skip(stream).flat_map(|answer| answer.legs.first()).flatten();
                self.write_answer(endless).await?;
            }
            _ if is_resumed => self.write_answer(Tokens::resuming(stream).take(count).map(confident)).await?,
            None => self.write_answer(Tokens::new(stream).take(count).map(confident)).await?,
            Some(query) => {
                self.write_answer(text::before_tag(stream, count).into_iter().map(confident)).await?;
                for token in text::tag(query) {
                    let at = self.write_chunk(&confident(token)).await?;
                    sent.borrow_mut().tag_ended = Some(at);
                }
                for token in Tokens::resuming(stream).take(TOKENS_AFTER_TAG) {
                    self.write_chunk(&confident(token)).await?;
                }
            }
        }
        self.finish().await
    }

    async fn write_answer(
        &mut self,
        chunks: impl IntoIterator<Item = impl std::borrow::Borrow<Chunk>>,
    ) -> anyhow::Result<()> {
        for chunk in chunks {
            if self.run.stopping.get() {
                break;
            }
            let chunk: &Chunk = chunk.borrow();
            let at = self.write_chunk(chunk).await?;
            self.run.sent[self.stream].borrow_mut().text.push(chunk.0.as_bytes(), at);
        }
        Ok(())
    }

    /// Waits for the chunk's turn, and returns the time just before it was written.
    async fn write_chunk(&mut self, Chunk(text, tokens): &Chunk) -> anyhow::Result<Instant> {
        self.wait().await;
        let logprobs = if self.run.scenario.logprobs { logprobs(tokens) } else { "null".into() };
        self.push_choice(&format!(r#"{{"content":{}}}"#, json!(text)), &logprobs, "null")?;
        let at = Instant::now();
        self.flush().await?;
        self.run.sent[self.stream].borrow_mut().chunks += 1;
        Ok(at)
    }

    async fn finish(mut self) -> anyhow::Result<()> {
        self.wait().await;
        self.push_choice("{}", "null", r#""stop""#)?;
        push_event(&mut self.out, &format!(r#"{{{},"choices":[],{USAGE}}}"#, self.envelope))?;
        push_event(&mut self.out, "[DONE]")?;
        self.out.extend_from_slice(b"0\r\n\r\n");
        self.flush().await
    }

    async fn wait(&mut self) {
        // Tokio's timer would round a time that has just passed up to the next millisecond.
        if self.due > Instant::now() {
            sleep_until(self.due.into()).await;
        }
        self.due += self.run.scenario.interval.0;
    }

    fn push_choice(&mut self, delta: &str, logprobs: &str, finish: &str) -> std::io::Result<()> {
        let choice = format!(r#"{{"index":0,"delta":{delta},"logprobs":{logprobs},"finish_reason":{finish}}}"#);
        push_event(&mut self.out, &format!(r#"{{{},"choices":[{choice}]}}"#, self.envelope))
    }

    async fn flush(&mut self) -> anyhow::Result<()> {
        self.connection.write(&self.out).await?;
        self.out.clear();
        Ok(())
    }
}

/// A made-up token, with a probability from 0.74 to 0.99, which is above the default threshold.
fn confident(token: String) -> Chunk {
    Chunk(token.clone(), vec![(token, -0.01 - 0.29 * fastrand::f64())])
}

/// With the one alternative that the proxy asks for.
fn logprobs(tokens: &[(String, f64)]) -> String {
    let entry = |(token, logprob): &(String, f64)| {
        let fields = format!(r#""token":{},"logprob":{logprob},"bytes":{}"#, json!(token), json!(token.as_bytes()));
        format!(r#"{{{fields},"top_logprobs":[{{{fields}}}]}}"#)
    };
    format!(r#"{{"content":[{}]}}"#, tokens.iter().map(entry).collect::<Vec<_>>().join(","))
}
