//! Chooses the knowledge bases and outside sources that are likely to hold a query's answer, without searching them.

use futures::future::join_all;

use super::ranking::Ranker;
use crate::{
    fitted::fitted,
    index::{Language, Store, StoreError, TermCounts, analysis::passage_terms},
    metrics::Stage,
    sync::lock,
};

// Fitted on the first 300 questions of XQuAD, dealt into eight knowledge bases.
// `benches/fit.py router` fits them again.
fitted! {
    /// The part of a term's weight that a knowledge base earns by having it at all. The rest is for having it often.
    PRESENCE = 0.6;
    /// With less evidence from content than this, the router is unsure.
    MIN_CONTENT = 0.4;
    /// A knowledge base with this share of the best one's evidence is searched too.
    RUNNER_UP = 0.65;
}

/// A description fits if it has this share of the query, or this cosine with it.
const DESCRIPTION_FITS: f32 = 0.25;

struct Place {
    name: String,
    description: String,
    /// `None` for an outside source, whose content cannot be seen.
    counts: Option<TermCounts>,
}

impl Ranker<'_> {
    pub(super) async fn route(&self) -> Result<Vec<String>, StoreError> {
        let _stage = Stage::start("route");
        let places = self.places().await?;
        let weights = term_weights(&places, self.terms.len());
        let content: Vec<_> = places.iter().map(|place| content_evidence(place, &places, &weights)).collect();
        let best = content.iter().copied().fold(0.0, f32::max);

        let (mut chosen, mut is_sure) = (Vec::new(), best >= *MIN_CONTENT);
        let fits = join_all(places.iter().map(|place| self.description_fits(&place.description, &weights))).await;
        for ((place, content), described) in places.iter().zip(content).zip(fits) {
            let unknowable = place.counts.is_none() && place.description.is_empty();
            is_sure |= described;
            if described || unknowable || (content > 0.0 && content >= best * *RUNNER_UP) {
                chosen.push(place.name.clone());
            }
        }
        Ok(if is_sure { chosen } else { self.query.knowledge.clone() })
    }

    async fn places(&self) -> Result<Vec<Place>, StoreError> {
        let retriever = self.retriever;
        let known = |name: &String| {
            (name.clone(), lock(&retriever.descriptions).get(name).cloned(), !retriever.outside.contains_key(name))
        };
        let (names, terms): (Vec<_>, _) = (self.query.knowledge.iter().map(known).collect(), self.terms.clone());
        let look_up = move |store: &Store| {
            let recorded = store.record.knowledge.descriptions()?;
            let place = |(name, configured, is_stored): (String, Option<String>, bool)| {
                let recorded = || recorded.iter().find(|(base, _)| *base == name).map(|(_, text)| text.clone());
                let counts = is_stored.then(|| store.keyword.counts(&terms, &name)).transpose()?;
                Ok(Place { description: configured.or_else(recorded).unwrap_or_default(), counts, name })
            };
            names.into_iter().map(place).collect()
        };
        retriever.store.search(look_up).await
    }

    async fn description_fits(&self, description: &str, weights: &[f32]) -> bool {
        if description.is_empty() {
            return false;
        }
        let words = passage_terms(description, Language::ENGLISH);
        let shared = self.terms.iter().zip(weights).filter(|(term, _)| term.is_in(&words)).map(|(_, weight)| weight);
        if shared.sum::<f32>() >= DESCRIPTION_FITS {
            return true;
        }
        match (&self.retriever.vectors, self.vector.clone().await) {
            (Some(vectors), Ok(Some(query))) => {
                let time = self.time_left() / 2;
                // If the description cannot be compared, its knowledge base is searched.
                vectors.similarity(&query, description, time).await.is_none_or(|cosine| cosine >= DESCRIPTION_FITS)
            }
            _ => false,
        }
    }
}

/// Each term's IDF over all the places, as a share of the query's.
fn term_weights(places: &[Place], terms: usize) -> Vec<f32> {
    let counts = || places.iter().filter_map(|place| place.counts.as_ref());
    let total = counts().map(|counts| counts.total).sum::<u64>() as f32;
    let frequency = |term: usize| counts().map(|counts| counts.frequencies[term]).sum::<u64>() as f32;
    let idfs: Vec<_> = (0..terms).map(|term| ((total + 2.0) / (frequency(term) + 1.0)).ln()).collect();
    let sum: f32 = idfs.iter().sum();
    idfs.into_iter().map(|idf| idf / sum).collect()
}

/// From 0 to 1. Rates count as well as presence, since a large knowledge base has nearly every word somewhere.
fn content_evidence(place: &Place, all: &[Place], weights: &[f32]) -> f32 {
    let rate = |place: &Place, term: usize| {
        place.counts.as_ref().map_or(0.0, |counts| counts.frequencies[term] as f32 / counts.total.max(1) as f32)
    };
    let present = weights.iter().enumerate().filter(|&(term, _)| rate(place, term) > 0.0);
    let earned = present.map(|(term, weight)| {
        let highest = all.iter().map(|other| rate(other, term)).fold(0.0, f32::max);
        weight * (*PRESENCE + (1.0 - *PRESENCE) * rate(place, term) / highest)
    });
    earned.sum()
}
