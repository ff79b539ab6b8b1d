//! Fuses the rankings of a main query and its subqueries into one.

use indexmap::IndexMap;

use super::{
    fusion::{Candidate, SPARE_CANDIDATES, best_relevance},
    ranking::Ranking,
};
use crate::{
    fitted::fitted,
    index::{Record, StoreError},
    query::{Lookup, Role},
};

/// An answer seldom rests on more passages than this.
const LAST_ANSWER_PASSAGES: usize = 2;

// Fitted on MTRAG-UN, E-Manual and the handbook set. `benches/fit.py evidence` fits them again.
fitted! {
    /// A message whose best match has the first relevance needs the conversation, and one with the second stands alone.
    DEPENDENT = 0.3;
    INDEPENDENT = 0.6;
    /// The weight of the sentences that ask nothing.
    BACKGROUND_WEIGHT = 0.8;
    /// The weights of the queries from the conversation: for a message that needs it, and for one that stands alone.
    FOLLOW_UP_IF_DEPENDENT = 1.1;
    FOLLOW_UP_IF_INDEPENDENT = 0.75;
    LAST_ANSWER_IF_DEPENDENT = 0.95;
    LAST_ANSWER_IF_INDEPENDENT = 0.65;
    /// The share of its rank for the second-best query that a passage gains.
    AGREEMENT = 0.15;
}

struct Fused {
    best: Candidate,
    /// Its rank for the query that liked it second best.
    second: f32,
    /// Its relevance to the message itself, if a query from that found it.
    relevance: Option<f32>,
}

/// A passage ranks by its best query, so that each of two questions keeps its own matches, and gains a little from
/// the next best. The first ranking is the main query's, and the result has its scorer.
pub(super) fn fuse(record: &Record, rankings: Vec<Ranking>, lookup: &Lookup) -> Result<Option<Ranking>, StoreError> {
    let roles = [Role::Question].into_iter().chain(lookup.subqueries.iter().map(|subquery| subquery.role));
    let mut rankings: Vec<_> = rankings.into_iter().zip(roles).collect();
    if rankings.len() <= 1 {
        return Ok(rankings.pop().map(|(only, _)| only));
    }
    let is_own = |role: Role| matches!(role, Role::Question | Role::Background);
    let own = rankings.iter().filter(|(_, role)| is_own(*role));
    let strongest = own.map(|(ranking, _)| best_relevance(&ranking.candidates)).fold(f32::EPSILON, f32::max);
    // From 0, for a message that finds nothing by itself, to 1.
    let independence = ((strongest - *DEPENDENT) / (*INDEPENDENT - *DEPENDENT)).clamp(0.0, 1.0);
    let between = |[most, least]: [f32; 2]| most - (most - least) * independence;

    let mut fused: IndexMap<u64, Fused> = IndexMap::new();
    for (ranking, role) in &mut rankings {
        // Every ranking has a best passage near 1, so a query counts by how relevant that is.
        let relative = (best_relevance(&ranking.candidates) / strongest).sqrt();
        let (weight, count) = match role {
            Role::Question => (relative, usize::MAX),
            Role::Background => (relative * *BACKGROUND_WEIGHT, usize::MAX),
            Role::FollowUp => (between([*FOLLOW_UP_IF_DEPENDENT, *FOLLOW_UP_IF_INDEPENDENT]), usize::MAX),
            Role::LastAnswer => {
                (between([*LAST_ANSWER_IF_DEPENDENT, *LAST_ANSWER_IF_INDEPENDENT]), LAST_ANSWER_PASSAGES)
            }
        };
        for candidate in std::mem::take(&mut ranking.candidates).into_iter().take(count) {
            let (rank, relevance) = (candidate.rank * weight, is_own(*role).then_some(candidate.relevance));
            let new = || Fused { best: Candidate { rank: 0.0, ..candidate.clone() }, second: 0.0, relevance: None };
            let known = fused.entry(candidate.stored.id).or_insert_with(new);
            known.second = known.second.max(known.best.rank.min(rank));
            known.best.rank = known.best.rank.max(rank);
            known.relevance = known.relevance.into_iter().chain(relevance).reduce(f32::max);
        }
    }
    let rank = |fused: &Fused| fused.best.rank + *AGREEMENT * fused.second;
    fused.sort_by(|_, a, _, b| rank(b).total_cmp(&rank(a)));

    let (main, _) = rankings.swap_remove(0);
    let mut candidates = Vec::new();
    for fused in fused.into_values().take(lookup.limit + SPARE_CANDIDATES) {
        // How well a passage fits the last exchange is not its score for this question.
        let relevance = fused.relevance.map_or_else(|| main.scorer.relevance(record, &fused.best.stored), Ok)?;
        candidates.push(Candidate { rank: rank(&fused), relevance, ..fused.best });
    }
    Ok(Some(Ranking { candidates, ..main }))
}
