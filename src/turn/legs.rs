//! The upstream requests of one turn: the one being read, and what all of them have cost.

use std::{
    collections::BTreeSet,
    future::pending,
    time::{Duration, SystemTime},
};

use futures::{FutureExt, future::BoxFuture};
use hyper::HeaderMap;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout_at};

use crate::{
    telemetry::Span,
    text::estimate_tokens,
    upstream::{Failure, Frame, Leg},
    wire::{ApiError, Chunk, Object, Usage, message},
};

/// How long to wait, after the last finish, for usage and `[DONE]`.
const USAGE_WAIT: Duration = Duration::from_secs(2);
/// What a chat template adds to each message.
const TOKENS_PER_MESSAGE: usize = 4;

pub(super) enum Read {
    Accepted(HeaderMap),
    /// `bytes` is the size of what it adds to the answer.
    Chunk {
        chunk: Box<Chunk>,
        bytes: usize,
    },
    Done,
    /// Before the leg's first token, so it can be sent again without repeating anything.
    FailedEarly(Failure),
    Failed(Failure),
}

#[derive(Default)]
pub(super) struct Legs {
    current: Option<Open>,
    /// Earlier legs. Those that the model finished keep their connection, since their usage is on its way.
    earlier: Vec<Open>,
    accepted: bool,
    paused_at: Option<Instant>,
    pause: Duration,
}

pub(super) struct Totals {
    pub legs: usize,
    pub usage: Usage,
    pub pause: Duration,
    /// Top-level fields of chunks that came after the finish.
    pub late_envelope: Object,
}

struct Open {
    connection: Connection,
    span: Span,
    /// When the model stopped, or was stopped. Its usage may come later.
    ended: Option<SystemTime>,
    /// For when the upstream never reports usage.
    prompt_tokens: usize,
    unfinished_choices: BTreeSet<usize>,
    /// Whether the core has ended the leg, so that it is read for its usage only.
    retired: bool,
    has_content: bool,
    has_reasoned: bool,
    /// Whether it has had text or a tool call.
    has_answered: bool,
    usage: Option<Object>,
    estimated_tokens: usize,
    late_envelope: Object,
}

enum Connection {
    Opening(BoxFuture<'static, Result<Leg, Failure>>),
    Reading(Box<Leg>),
    Closed,
}

impl Legs {
    pub(super) fn count(&self) -> usize {
        self.earlier.len() + 1
    }

    /// Starts a leg after `delay`. It replaces the current one if that failed early.
    pub(super) fn open(
        &mut self,
        body: &Object,
        choices: usize,
        delay: Duration,
        span: Span,
        opening: impl Future<Output = Result<Leg, Failure>> + Send + 'static,
    ) {
        if let Some(mut old) = self.current.take().filter(|old| old.retired) {
            old.cancel_unless_finished();
            self.earlier.push(old);
        }
        let opening = async move {
            if !delay.is_zero() {
                sleep(delay).await;
            }
            opening.await
        };
        self.current = Some(Open {
            connection: Connection::Opening(opening.boxed()),
            span,
            ended: None,
            prompt_tokens: prompt_tokens(body),
            unfinished_choices: (0..choices).collect(),
            retired: false,
            has_content: false,
            has_reasoned: false,
            has_answered: false,
            usage: None,
            estimated_tokens: 0,
            late_envelope: Object::new(),
        });
    }

    pub(super) fn retire(&mut self) {
        self.current
            .iter_mut()
            .for_each(|leg| (leg.retired, leg.ended) = (true, leg.ended.or(Some(SystemTime::now()))));
        self.paused_at.get_or_insert_with(Instant::now);
    }

    pub(super) fn has_content(&self) -> bool {
        self.current.as_ref().is_some_and(|leg| leg.has_content)
    }

    pub(super) fn has_only_reasoned(&self) -> bool {
        self.current.as_ref().is_some_and(|leg| leg.has_reasoned && !leg.has_answered)
    }

    /// The text that has arrived and has not been read.
    pub(super) fn text_ahead(&mut self) -> String {
        match self.current.as_mut().map(|leg| &mut leg.connection) {
            Some(Connection::Reading(reading)) => reading.text_ahead(),
            _ => String::new(),
        }
    }

    /// The next thing that the core needs to know. Safe to cancel.
    pub(super) async fn next(&mut self) -> Read {
        let Some(leg) = &mut self.current else { return pending().await };
        if let Connection::Opening(opening) = &mut leg.connection {
            let opened = opening.await;
            leg.connection = Connection::Closed;
            match opened {
                Err(failure) => {
                    leg.span.fail(&failure.error);
                    return Read::FailedEarly(failure);
                }
                Ok(reading) => {
                    let headers = (!std::mem::replace(&mut self.accepted, true)).then(|| reading.headers());
                    leg.connection = Connection::Reading(reading.into());
                    if let Some(headers) = headers {
                        return Read::Accepted(headers);
                    }
                }
            }
        }
        if leg.is_spent() {
            leg.drain().await;
            return pending().await;
        }
        let failure = match leg.read().await {
            Ok(Frame::Chunk(chunk)) => {
                if leg.has_content {
                    self.pause += self.paused_at.take().map_or(Duration::ZERO, |since| since.elapsed());
                }
                return Read::Chunk { bytes: chunk.payload_bytes(), chunk };
            }
            Ok(Frame::Done) => return Read::Done,
            Ok(Frame::Closed) => {
                ApiError::upstream("the upstream closed the stream before finishing the answer").into()
            }
            Err(failure) => failure,
        };
        leg.span.fail(&failure.error);
        if leg.has_content { Read::Failed(failure) } else { Read::FailedEarly(failure) }
    }

    pub(super) async fn close(mut self) -> Totals {
        self.current.iter_mut().for_each(Open::cancel_unless_finished);
        self.earlier.extend(self.current);
        let (legs, deadline) = (self.earlier.len(), Instant::now() + USAGE_WAIT);
        let mut totals = Totals { legs, usage: Usage::default(), pause: self.pause, late_envelope: Object::new() };
        for mut leg in self.earlier {
            let _ = timeout_at(deadline, leg.drain()).await;
            let count = |name: &str| leg.usage.as_ref()?.get(name)?.as_u64();
            if let Some((prompt, completion)) = count("prompt_tokens").zip(count("completion_tokens")) {
                leg.span.set_usage(prompt, completion);
            }
            leg.span.end_at(leg.ended.unwrap_or_else(SystemTime::now));
            totals.usage.add_leg(leg.usage, || (leg.prompt_tokens, leg.estimated_tokens));
            totals.late_envelope = leg.late_envelope;
        }
        totals
    }
}

impl Open {
    fn is_spent(&self) -> bool {
        self.retired || self.unfinished_choices.is_empty() || matches!(self.connection, Connection::Closed)
    }

    /// Takes what has already arrived, then closes the connection if the model is still writing.
    fn cancel_unless_finished(&mut self) {
        let _ = self.drain().now_or_never();
        if !self.unfinished_choices.is_empty() {
            self.connection = Connection::Closed;
        }
    }

    /// Reads on for the usage. Faults no longer matter.
    async fn drain(&mut self) {
        while let Ok(Frame::Chunk(chunk)) = self.read().await {
            if let Some(changed) = chunk.envelope {
                self.late_envelope = changed;
            }
        }
    }

    async fn read(&mut self) -> Result<Frame, Failure> {
        let Connection::Reading(reading) = &mut self.connection else { return Ok(Frame::Closed) };
        let mut frame = reading.next().await;
        match &mut frame {
            Ok(Frame::Chunk(chunk)) => {
                self.usage = chunk.usage.take().or(self.usage.take());
                for delta in &chunk.deltas {
                    self.has_content |= delta.has_content();
                    self.has_reasoned |= delta.extras.reasoning().next().is_some();
                    self.has_answered |= !delta.text.trim().is_empty() || delta.extras.calls_tool();
                    self.estimated_tokens += delta.token_count();
                    if delta.finish.is_some() {
                        self.unfinished_choices.remove(&delta.choice);
                        self.ended = Some(SystemTime::now());
                    }
                }
            }
            end => {
                if let (Connection::Reading(reading), Ok(_)) =
                    (std::mem::replace(&mut self.connection, Connection::Closed), end)
                {
                    reading.release();
                }
            }
        }
        frame
    }
}

fn prompt_tokens(body: &Object) -> usize {
    let messages = body.get("messages").and_then(Value::as_array).into_iter().flatten();
    let tools = body.get("tools").map_or(0, |tools| estimate_tokens(&tools.to_string()));
    tools
        + messages
            .map(|turn| message::texts(turn).map(estimate_tokens).sum::<usize>() + TOKENS_PER_MESSAGE)
            .sum::<usize>()
}
