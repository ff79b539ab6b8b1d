//! Tracks the hit rate, the share of supplied passages that answers used. A low rate makes `confidence` fire less.

use std::sync::Mutex;

use crate::{
    config::{Confidence, Trigger},
    index::Hits,
    report::Citation,
    sync::lock,
    text::clip,
};

/// The fewest recent passages from which a hit rate is trusted.
const MIN_EVIDENCE: f64 = 10.0;
/// One turn in this many keeps the configured threshold, so that the hit rate of a suppressed trigger can recover.
const TRIAL_INTERVAL: u64 = 50;
const MAX_MODEL_BYTES: usize = 128;

pub(crate) struct Feedback(Mutex<Counts>);

struct Counts {
    /// Includes `unsaved`.
    totals: Vec<Hits>,
    unsaved: Vec<Hits>,
    turns: u64,
}

impl Feedback {
    pub(crate) fn new(totals: Vec<Hits>) -> Self {
        Self(Mutex::new(Counts { totals, unsaved: Vec::new(), turns: 0 }))
    }

    pub(crate) fn totals(&self) -> Vec<Hits> {
        lock(&self.0).totals.clone()
    }

    /// Counts the passages of one answer.
    pub(crate) fn note(&self, profile: &str, model: &str, citations: &[Citation]) {
        let mut counts = lock(&self.0);
        for (citation, trigger) in citations.iter().filter_map(|citation| Some((citation, citation.trigger?))) {
            let hit = Hits {
                profile: profile.into(),
                model: clip(model, MAX_MODEL_BYTES).into(),
                knowledge: citation.source.knowledge.clone(),
                trigger: trigger.name().into(),
                passages: 1,
                used: citation.used.into(),
                recent_passages: 1.0,
                recent_used: citation.used.into(),
            };
            hit.add_to(&mut counts.totals);
            hit.add_to(&mut counts.unsaved);
        }
    }

    /// The configured threshold while the recent hit rate is high enough. As that falls to 0, it moves to the quietest.
    pub(crate) fn threshold(&self, profile: &str, model: &str, settings: &Confidence) -> f32 {
        let Some(quietest) = settings.quietest_threshold else { return settings.threshold() };
        let wanted = [profile, clip(model, MAX_MODEL_BYTES), Trigger::Confidence.name()];
        let mut counts = lock(&self.0);
        counts.turns += 1;
        if counts.turns.is_multiple_of(TRIAL_INTERVAL) {
            return settings.threshold();
        }
        let rows = counts.totals.iter().filter(|row| [&row.profile, &row.model, &row.trigger] == wanted);
        let (passages, used) = rows.fold((0.0, 0.0), |sum, row| (sum.0 + row.recent_passages, sum.1 + row.recent_used));
        let shortfall =
            if passages < MIN_EVIDENCE { 0.0 } else { 1.0 - (used / passages) as f32 / settings.min_hit_rate };
        settings.threshold() + (quietest - settings.threshold()) * shortfall.max(0.0)
    }

    /// Hands the new counts to `store`, which gives the totals. If it fails, they wait for the next call.
    pub(crate) async fn save<E>(&self, store: impl AsyncFnOnce(Vec<Hits>) -> Result<Vec<Hits>, E>) -> Result<(), E> {
        let new = std::mem::take(&mut lock(&self.0).unsaved);
        let stored = store(new.clone()).await;
        let counts = &mut *lock(&self.0);
        match stored {
            Ok(totals) => {
                counts.totals = totals;
                counts.unsaved.iter().for_each(|hits| hits.add_to(&mut counts.totals));
                Ok(())
            }
            Err(error) => {
                let later = std::mem::replace(&mut counts.unsaved, new);
                later.iter().for_each(|hits| hits.add_to(&mut counts.unsaved));
                Err(error)
            }
        }
    }
}
