//! `contract` runs over both back ends; the other modules cover what only one of them can get wrong.

mod contract;
mod embedded;
mod qdrant;

use super::{Changes, Neighbour, Point, Scope, VectorIndex};

const DIMENSIONS: usize = 48;
const COSINE_TOLERANCE: f32 = 0.005;

fn unit_vector(seed: u64) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let vector: Vec<f32> = (0..DIMENSIONS).map(|_| random.f32() - 0.5).collect();
    let length = cosine(&vector, &vector).sqrt();
    vector.iter().map(|value| value / length).collect()
}

fn cosine(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Passages 10 to 19 belong to document 1, and so on. Each one's vector is `unit_vector(passage)`.
fn points(knowledge: &str, passages: impl IntoIterator<Item = u64>) -> Vec<Point> {
    let point =
        |passage| Point { passage, document: passage / 10, knowledge: knowledge.into(), vector: unit_vector(passage) };
    passages.into_iter().map(point).collect()
}

fn adding(passages: impl IntoIterator<Item = u64>, position: u64) -> Changes {
    Changes { add: points("hr", passages), position, epoch: position + 100, ..Changes::default() }
}

fn within(knowledge: &[&str]) -> Scope {
    Scope { knowledge: knowledge.iter().map(|&name| name.to_owned()).collect(), documents: None }
}

fn ids(found: &[Neighbour]) -> Vec<u64> {
    found.iter().map(|neighbour| neighbour.passage).collect()
}

/// The passage of `hr` that is nearest to `passage`'s own vector.
async fn nearest(index: &dyn VectorIndex, passage: u64) -> Option<u64> {
    ids(&index.search(unit_vector(passage), within(&["hr"]), 1).await.unwrap()).pop()
}

/// The right answer, by brute force.
fn exact<'a>(
    points: impl IntoIterator<Item = &'a Point>,
    query: &[f32],
    scope: &Scope,
    limit: usize,
) -> Vec<Neighbour> {
    let mut found: Vec<_> = points
        .into_iter()
        .filter(|point| scope.knowledge.contains(&point.knowledge))
        .filter(|point| scope.documents.as_ref().is_none_or(|documents| documents.contains(point.document)))
        .map(|point| Neighbour { passage: point.passage, cosine: cosine(&point.vector, query) })
        .collect();
    found.sort_by(|a, b| b.cosine.total_cmp(&a.cosine));
    found.truncate(limit);
    found
}

/// Near ties may swap places, so each rank is compared by its cosine.
async fn assert_exact(index: &dyn VectorIndex, points: &[Point], query: Vec<f32>, scope: Scope, limit: usize) {
    let all = exact(points, &query, &scope, usize::MAX);
    let found = index.search(query, scope.clone(), limit).await.unwrap();
    assert_eq!(found.len(), all.len().min(limit), "{scope:?}");
    assert_eq!(std::collections::HashSet::<u64>::from_iter(ids(&found)).len(), found.len(), "a passage came twice");
    for (found, expected) in found.iter().zip(&all) {
        let own = all.iter().find(|neighbour| neighbour.passage == found.passage).expect("a passage from out of scope");
        assert!((found.cosine - own.cosine).abs() < COSINE_TOLERANCE, "{found:?} is really {own:?}");
        assert!((found.cosine - expected.cosine).abs() < COSINE_TOLERANCE, "{found:?} has the rank of {expected:?}");
    }
}
