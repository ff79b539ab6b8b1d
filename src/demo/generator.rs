//! Reads a prompt and writes an answer. All of it blocks, and requests run side by side on one thread pool.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::{Mutex, mpsc};

use super::llama::{Cache, Llama};
use super::piece::{Piece, Pieces, Scored};
use super::sample::{Sampler, likeliest};
use super::vocabulary::Vocabulary;
use crate::models::folder::Folder;
use crate::models::{ModelError, nn};

/// Tokens read or scored between checks that the client is still there.
const STEP_TOKENS: usize = 60;
const KEPT_CACHES: usize = 4;

pub(super) struct Generator {
    pub(super) vocabulary: Vocabulary,
    pub(super) llama: Llama,
    pool: rayon::ThreadPool,
    /// The latest requests' caches, running ones included: a spliced leg arrives before the last one has wound down.
    /// These locks are fair, and are never taken on the pool, where work stealing could deadlock them.
    caches: Mutex<VecDeque<Arc<Mutex<Cache>>>>,
}

pub(super) struct Task {
    pub(super) max_tokens: usize,
    /// How many of the likeliest tokens to report at each position.
    pub(super) alternatives: usize,
    pub(super) score_prompt: bool,
    pub(super) stops: Vec<String>,
    pub(super) sampler: Sampler,
}

pub(super) enum Event {
    Piece(Piece),
    Finish(Finish),
}

pub(super) struct Finish {
    pub(super) reason: &'static str,
    pub(super) prompt_tokens: usize,
    pub(super) cached_tokens: usize,
    pub(super) completion_tokens: usize,
}

pub(super) type Events = mpsc::Sender<Result<Event, ModelError>>;

impl Generator {
    pub(super) fn load(folder: &Folder) -> Result<Self, ModelError> {
        let (vocabulary, pool) = (Vocabulary::load(folder)?, nn::thread_pool()?);
        let llama = pool.install(|| Llama::load(folder))?;
        Ok(Self { vocabulary, llama, pool, caches: Mutex::default() })
    }

    /// Stops early once `events` is closed. The prompt is not empty and leaves room in the context.
    pub(super) fn run(&self, prompt: &[u32], mut task: Task, events: &Events) -> Result<(), ModelError> {
        let send = |event| events.blocking_send(Ok(event)).ok();
        let (cache, cached_tokens) = self.cache_for(prompt);
        for tokens in prompt[cached_tokens..].chunks(STEP_TOKENS) {
            if events.is_closed() {
                return Ok(());
            }
            self.step(&cache, |cache| self.llama.extend(cache, tokens))?;
        }
        if task.score_prompt {
            self.score(prompt, &cache, task.alternatives, events)?;
        }

        let max_tokens = task.max_tokens.min(self.llama.context_tokens() - prompt.len());
        let mut finish = Finish { reason: "length", prompt_tokens: prompt.len(), cached_tokens, completion_tokens: 0 };
        let (mut pieces, mut unread) = (Pieces::new(task.stops), None);
        while finish.completion_tokens < max_tokens && !events.is_closed() {
            let logprobs = self.step(&cache, |cache| {
                unread.map_or(Ok(()), |token| self.llama.extend(cache, &[token]))?;
                self.llama.predict(cache, cache.tokens.len() - 1, 1)
            })?;
            let token = task.sampler.choose(&logprobs).ok_or(ModelError::Shape)?;
            finish.completion_tokens += 1;
            let ended = self.vocabulary.ends_answer(token);
            if !ended && let Some(piece) = pieces.push(self.scored(token, &logprobs, task.alternatives)) {
                send(Event::Piece(piece));
            }
            if ended || pieces.stopped() {
                finish.reason = "stop";
                break;
            }
            unread = Some(token);
        }
        if let Some(piece) = pieces.flush() {
            send(Event::Piece(piece));
        }
        send(Event::Finish(finish));
        Ok(())
    }

    /// Sends the prompt itself as scored pieces. Nothing predicts the first token, so its score is NaN.
    fn score(&self, prompt: &[u32], cache: &Mutex<Cache>, top: usize, events: &Events) -> Result<(), ModelError> {
        let mut pieces = Pieces::new(Vec::new());
        let send = |piece: Option<Piece>| events.blocking_send(Ok(Event::Piece(piece?))).ok();
        send(pieces.push(self.scored(prompt[0], &[], 0)));
        for (step, tokens) in prompt[1..].chunks(STEP_TOKENS).enumerate().take_while(|_| !events.is_closed()) {
            let rows = self.step(cache, |cache| self.llama.predict(cache, step * STEP_TOKENS, tokens.len()))?;
            for (&token, logprobs) in tokens.iter().zip(rows.chunks_exact(self.llama.vocabulary_size())) {
                send(pieces.push(self.scored(token, logprobs, top)));
            }
        }
        send(pieces.flush());
        Ok(())
    }

    /// A new cache that starts with the longest known prefix of `prompt`, and that prefix's length.
    fn cache_for(&self, prompt: &[u32]) -> (Arc<Mutex<Cache>>, usize) {
        let mut caches = self.caches.blocking_lock();
        let shared = |cache: &Cache| cache.tokens.iter().zip(prompt).take_while(|(a, b)| a == b).count();
        let best = caches.iter().map(|cache| (cache, shared(&cache.blocking_lock()))).max_by_key(|&(_, length)| length);
        let cache =
            best.map_or_else(Cache::default, |(cache, length)| self.llama.prefix(&cache.blocking_lock(), length));
        let length = cache.tokens.len();
        let cache = Arc::new(Mutex::new(cache));
        caches.push_front(cache.clone());
        caches.truncate(KEPT_CACHES);
        (cache, length)
    }

    fn step<T: Send>(&self, cache: &Mutex<Cache>, work: impl FnOnce(&mut Cache) -> T + Send) -> T {
        let mut cache = cache.blocking_lock();
        self.pool.install(|| work(&mut cache))
    }

    fn scored(&self, token: u32, logprobs: &[f32], alternatives: usize) -> Scored {
        let alternatives = likeliest(logprobs, alternatives).into_iter();
        Scored {
            bytes: self.vocabulary.bytes(token),
            logprob: logprobs.get(token as usize).copied().unwrap_or(f32::NAN),
            alternatives: alternatives.map(|(token, logprob)| (self.vocabulary.bytes(token), logprob)).collect(),
        }
    }
}
