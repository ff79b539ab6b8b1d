//! The counters and histograms behind `/metrics`. Their labels come from the settings, so their number is bounded.

use std::{sync::LazyLock, time::Instant};

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

pub(crate) const PREFIX: &str = "ragsplice";
pub(crate) static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

type Label = [(&'static str, &'static str); 1];
type TwoLabels = [(&'static str, String); 2];
pub(crate) type ProfileHistograms = Family<[(&'static str, String); 1], Histogram>;

pub(crate) struct Metrics {
    pub turns: Family<TwoLabels, Counter>,
    pub open_turns: Gauge,
    pub tokens: Family<TwoLabels, Counter>,
    pub key_tokens: Family<TwoLabels, Counter>,
    pub first_token: ProfileHistograms,
    pub turn_time: ProfileHistograms,
    pub triggers: Family<Label, Counter>,
    pub splices: Family<Label, Counter>,
    pub sentences: Family<Label, Counter>,
    pub withheld: Counter,
    pub answers: Family<Label, Counter>,
    pub pause: Histogram,
    pub degradations: Family<Label, Counter>,
    pub refusals: Family<Label, Counter>,
    pub search_cache: Family<Label, Counter>,
    pub embedding_batch: Histogram,
    search_stages: Family<Label, Histogram>,
}

/// Times a stage of the search until it is dropped.
pub(crate) struct Stage(&'static str, Instant);

impl Metrics {
    fn new() -> Self {
        // From 0.1 ms to 13 s.
        let seconds = || Histogram::new(exponential_buckets(1e-4, 2.0, 18));
        // From 10 ms to 5 minutes.
        let long = || Histogram::new(exponential_buckets(0.01, 2.0, 16));
        Self {
            turns: Family::default(),
            open_turns: Gauge::default(),
            tokens: Family::default(),
            key_tokens: Family::default(),
            first_token: Family::new_with_constructor(long),
            turn_time: Family::new_with_constructor(long),
            triggers: Family::default(),
            splices: Family::default(),
            sentences: Family::default(),
            withheld: Counter::default(),
            answers: Family::default(),
            pause: seconds(),
            degradations: Family::default(),
            refusals: Family::default(),
            search_cache: Family::default(),
            embedding_batch: seconds(),
            search_stages: Family::new_with_constructor(seconds),
        }
    }

    pub(crate) fn register(&self, registry: &mut Registry) {
        registry.register("turns", "Turns that have ended", self.turns.clone());
        registry.register("open_turns", "Turns under way", self.open_turns.clone());
        registry.register("tokens", "Tokens of answered turns, over all legs", self.tokens.clone());
        registry.register("key_tokens", "Tokens used, by the name of the key", self.key_tokens.clone());
        registry.register(
            "first_token_seconds",
            "From a turn's start to the first delta that it sends",
            self.first_token.clone(),
        );
        registry.register("turn_seconds", "The whole time of answered turns", self.turn_time.clone());
        registry.register("triggers", "Searches, by what started them", self.triggers.clone());
        registry.register("splices", "Searches that put new passages in a prompt", self.splices.clone());
        registry.register("sentences", "Sentences sent, by their verdict", self.sentences.clone());
        registry.register(
            "withheld",
            "Sentences rewritten or dropped before the client saw them",
            self.withheld.clone(),
        );
        registry.register("answers", "Answers, by how far they rest on their sources", self.answers.clone());
        registry.register("pause_seconds", "The summed pauses of each spliced turn", self.pause.clone());
        registry.register("degradations", "Turns that went on without a part", self.degradations.clone());
        registry.register("refusals", "Requests refused by a limit or for their key", self.refusals.clone());
        registry.register("search_cache", "Searches, by where their result came from", self.search_cache.clone());
        registry.register(
            "search_stage_seconds",
            "Stages of searches that were not cached",
            self.search_stages.clone(),
        );
        registry.register("embedding_batch_seconds", "Batches of passages embedded", self.embedding_batch.clone());
    }
}

impl Stage {
    pub(crate) fn start(name: &'static str) -> Self {
        Self(name, Instant::now())
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        METRICS.search_stages.get_or_create(&[("stage", self.0)]).observe(self.1.elapsed().as_secs_f64());
    }
}
