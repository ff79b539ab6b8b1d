//! Runs an encoder on its own thread. Queries are batched, and overtake passages even between the layers of a batch.

use std::ops::ControlFlow;
use std::thread;

use futures::{Stream, StreamExt, stream};
use tokio::sync::{mpsc, oneshot};

use super::encoder::{Encoder, Input};
use super::{ModelError, Purpose, nn};

/// Jobs that may wait in each lane. Further callers wait for a place.
const LANE_CAPACITY: usize = 256;
/// Waiting queries join a batch until it has about this many tokens.
const QUERY_BATCH_TOKENS: usize = 512;
/// A rough figure, used only to size batches before they are tokenised.
const BYTES_PER_TOKEN: usize = 4;

/// The callers' side. The thread ends when this is dropped.
pub(super) struct Queue {
    queries: mpsc::Sender<Job>,
    passages: mpsc::Sender<Job>,
    max_tokens: usize,
}

pub(super) type Outputs = Result<Vec<Vec<f32>>, ModelError>;

impl Queue {
    pub(super) fn start(encoder: Encoder) -> Result<Self, ModelError> {
        let (queries, query_lane) = mpsc::channel(LANE_CAPACITY);
        let (passages, passage_lane) = mpsc::channel(LANE_CAPACITY);
        let queue = Self { queries, passages, max_tokens: encoder.max_tokens };
        let pool = nn::thread_pool()?;
        let mut worker = Worker { encoder, query_lane, passage_lane };
        let work = move || {
            while let Some((job, purpose)) = futures::executor::block_on(worker.next()) {
                pool.install(|| worker.run(job, purpose));
            }
        };
        let spawned = thread::Builder::new().name("encoder".into()).spawn(work);
        spawned.map_err(|error| ModelError::Threads(error.to_string()))?;
        Ok(queue)
    }

    /// Runs `inputs` in pieces of about `piece_tokens` and yields each piece's outputs, in order.
    /// Dropping the stream abandons the rest.
    pub(super) fn run(&self, inputs: Vec<Input>, purpose: Purpose, piece_tokens: usize) -> impl Stream<Item = Outputs> {
        let mut pieces: Vec<(Vec<Input>, usize)> = Vec::new();
        for input in inputs {
            let bytes = match &input {
                Input::Text(text) => text.len(),
                Input::Pair(first, second) => first.len() + second.len(),
            };
            let tokens = (bytes / BYTES_PER_TOKEN + 2).min(self.max_tokens);
            match pieces.last_mut() {
                Some((piece, total)) if *total + tokens <= piece_tokens => {
                    piece.push(input);
                    *total += tokens;
                }
                _ => pieces.push((vec![input], tokens)),
            }
        }
        // Two at a time keep the worker busy, and let callers take turns.
        stream::iter(pieces).map(move |(inputs, tokens)| self.submit(inputs, tokens, purpose)).buffered(2)
    }

    async fn submit(&self, inputs: Vec<Input>, tokens: usize, purpose: Purpose) -> Outputs {
        let lane = match purpose {
            Purpose::Query => &self.queries,
            Purpose::Passage => &self.passages,
        };
        let (reply, outputs) = oneshot::channel();
        lane.send(Job { inputs, tokens, reply }).await.map_err(|_| ModelError::Stopped)?;
        outputs.await.map_err(|_| ModelError::Stopped)?
    }
}

struct Job {
    inputs: Vec<Input>,
    tokens: usize,
    reply: oneshot::Sender<Outputs>,
}

struct Worker {
    encoder: Encoder,
    query_lane: mpsc::Receiver<Job>,
    passage_lane: mpsc::Receiver<Job>,
}

impl Worker {
    async fn next(&mut self) -> Option<(Job, Purpose)> {
        tokio::select! {
            biased;
            job = self.query_lane.recv() => Some((job?, Purpose::Query)),
            job = self.passage_lane.recv() => Some((job?, Purpose::Passage)),
        }
    }

    fn run(&mut self, job: Job, purpose: Purpose) {
        let Self { encoder, query_lane, .. } = self;
        match purpose {
            Purpose::Query => answer(encoder, query_batch(job, query_lane), &mut || {}),
            Purpose::Passage => answer(encoder, vec![job], &mut || {
                while let Ok(query) = query_lane.try_recv() {
                    answer(encoder, query_batch(query, query_lane), &mut || {});
                }
            }),
        }
    }
}

fn query_batch(first: Job, lane: &mut mpsc::Receiver<Job>) -> Vec<Job> {
    let mut tokens = first.tokens;
    let mut jobs = vec![first];
    while tokens < QUERY_BATCH_TOKENS
        && let Ok(job) = lane.try_recv()
    {
        tokens += job.tokens;
        jobs.push(job);
    }
    jobs
}

/// Runs the jobs as one batch, stopping as soon as nobody waits for it.
fn answer(encoder: &Encoder, mut jobs: Vec<Job>, give_way: &mut dyn FnMut()) {
    jobs.retain(|job| !job.reply.is_closed());
    let inputs: Vec<&Input> = jobs.iter().flat_map(|job| &job.inputs).collect();
    let result = encoder.run(&inputs, || {
        give_way();
        if jobs.iter().all(|job| job.reply.is_closed()) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    match result {
        Ok(None) => {}
        Ok(Some(outputs)) => {
            let mut outputs = outputs.into_iter();
            for job in jobs {
                job.reply.send(Ok(outputs.by_ref().take(job.inputs.len()).collect())).ok();
            }
        }
        // One caller's input must not fail the others.
        Err(_) if jobs.len() > 1 => jobs.into_iter().for_each(|job| answer(encoder, vec![job], give_way)),
        Err(error) => {
            if let Some(job) = jobs.pop() {
                job.reply.send(Err(error)).ok();
            }
        }
    }
}
