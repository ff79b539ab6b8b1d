//! What every back end must do.

use super::super::{Embedded, VectorError};
use super::qdrant::Server;
use super::*;

macro_rules! on_both_back_ends {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            use super::*;

            #[tokio::test]
            async fn embedded() {
                let dir = tempfile::tempdir().unwrap();
                $case(&|| Box::new(Embedded::open(dir.path(), "space", DIMENSIONS).unwrap())).await;
            }

            #[tokio::test]
            async fn qdrant_or_its_stand_in() {
                let server = Server::from_env();
                $case(&|| Box::new(server.open("space"))).await;
                server.open("space").clear().await.unwrap();
            }
        }
    )*};
}

on_both_back_ends!(
    a_new_index_is_empty,
    a_search_keeps_to_its_scope,
    a_scope_of_very_many_documents_is_kept_too,
    replays_change_nothing,
    bad_vectors_change_nothing,
    a_reopened_index_goes_on,
    clearing_starts_over,
    searches_run_during_a_large_write,
    random_histories_agree_with_a_list,
);

/// Opens the same storage each time.
type Open<'a> = &'a dyn Fn() -> Box<dyn VectorIndex>;

async fn a_new_index_is_empty(open: Open<'_>) {
    let index = open();
    assert_eq!(index.position().await.unwrap(), 0);
    assert_eq!(nearest(&*index, 1).await, None);
    index.apply(Changes { remove: vec![7], position: 3, ..Changes::default() }).await.unwrap();
    assert_eq!(index.position().await.unwrap(), 3);
    assert_eq!(nearest(&*index, 1).await, None);
    assert!(index.passages().await.unwrap().is_empty());
}

async fn a_search_keeps_to_its_scope(open: Open<'_>) {
    let index = open();
    let all = [points("hr", 1..300), points("hr policies", 300..340), points("法务", 340..345)].concat();
    index.apply(Changes { add: all.clone(), position: 1, ..Changes::default() }).await.unwrap();
    let only =
        |documents: &[u64]| Scope { documents: Some(documents.iter().copied().collect()), ..within(&["hr", "法务"]) };
    for scope in [
        within(&["hr"]),
        within(&["hr policies"]),
        within(&["法务", "hr policies", "法务", "unknown"]),
        within(&["policies"]),
        within(&[]),
        only(&[17]),
        only(&[2, 2, 31, 34, 999]),
        only(&[]),
    ] {
        for limit in [0, 10, usize::MAX] {
            assert_exact(&*index, &all, unit_vector(5), scope.clone(), limit).await;
        }
    }
}

async fn a_scope_of_very_many_documents_is_kept_too(open: Open<'_>) {
    let (index, all) = (open(), points("hr", 1..300));
    index.apply(Changes { add: all.clone(), position: 1, ..Changes::default() }).await.unwrap();
    // Nearly all, every other one, and many that have no passages.
    for is_allowed in [|id| id != 0, |id| id % 2 == 1, |id| id == 7 || id > 5000] as [fn(u64) -> bool; 3] {
        let [ids, others] = [true, false].map(|wanted| (0..10_000).filter(|&id| is_allowed(id) == wanted).collect());
        let scope = Scope { documents: Some(crate::index::DocumentSet::new(ids, Some(others))), ..within(&["hr"]) };
        assert_exact(&*index, &all, unit_vector(5), scope, 10).await;
    }
}

async fn replays_change_nothing(open: Open<'_>) {
    let index = open();
    let log = [adding(1..=4, 4), Changes { remove: vec![2, 6, 99], ..adding(5..=6, 9) }];
    for changes in [&log[0], &log[0], &log[1], &log[1], &log[0], &log[1]] {
        index.apply(changes.clone()).await.unwrap();
        assert_eq!((index.position().await.unwrap(), index.epoch().await.unwrap()), (changes.position, changes.epoch));
    }
    assert_eq!(index.passages().await.unwrap(), [1, 3, 4, 5]);
    assert_exact(&*index, &points("hr", [1, 3, 4, 5]), unit_vector(2), within(&["hr"]), 10).await;
}

async fn bad_vectors_change_nothing(open: Open<'_>) {
    let index = open();
    index.apply(adding([1], 1)).await.unwrap();
    let short = VectorError::Dimensions { expected: DIMENSIONS, found: 1 };
    for (vector, expected) in [(vec![1.0], short), (vec![f32::NAN; DIMENSIONS], VectorError::NotFinite)] {
        let mut changes = adding(2..=3, 2);
        changes.add[1].vector = vector.clone();
        assert_eq!(index.apply(changes).await.unwrap_err().to_string(), expected.to_string());
        assert_eq!(index.search(vector, within(&["hr"]), 1).await.unwrap_err().to_string(), expected.to_string());
    }
    assert_eq!(index.position().await.unwrap(), 1);
    assert_eq!(index.passages().await.unwrap(), [1]);
}

async fn a_reopened_index_goes_on(open: Open<'_>) {
    // Too large for an `f64` to hold exactly.
    let position = (1 << 60) + 1;
    let index = open();
    index.apply(Changes { remove: vec![3], ..adding(1..=20, position) }).await.unwrap();
    index.persist().await.unwrap();

    let index = open();
    assert_eq!(index.position().await.unwrap(), position);
    assert_eq!(nearest(&*index, 12).await, Some(12));
    index.apply(Changes { remove: vec![12], ..adding(21..=200, position + 1) }).await.unwrap();
    let left = points("hr", (1..=200).filter(|passage| ![3, 12].contains(passage)));
    assert_exact(&*index, &left, unit_vector(3), within(&["hr"]), 300).await;
    assert_exact(
        &*index,
        &left,
        unit_vector(3),
        Scope { documents: Some([1].into_iter().collect()), ..within(&["hr"]) },
        300,
    )
    .await;
}

async fn clearing_starts_over(open: Open<'_>) {
    let index = open();
    index.apply(adding(1..=5, 5)).await.unwrap();
    index.persist().await.unwrap();
    index.clear().await.unwrap();
    assert_eq!(nearest(&*index, 1).await, None);
    assert_eq!(open().position().await.unwrap(), 0);
    index.apply(adding([6], 1)).await.unwrap();
    assert_eq!(index.position().await.unwrap(), 1);
    assert_eq!(index.passages().await.unwrap(), [6]);
}

async fn searches_run_during_a_large_write(open: Open<'_>) {
    let index = open();
    index.apply(adding(1..=100, 1)).await.unwrap();
    let write = index.apply(Changes { remove: (701..=6000).collect(), ..adding(101..=1200, 2) });
    let searches = futures::future::join_all((1..=100).map(|passage| nearest(&*index, passage)));
    let (written, found) = tokio::join!(write, searches);
    written.unwrap();
    assert_eq!(found, Vec::from_iter((1..=100).map(Some)));
    assert_eq!(index.passages().await.unwrap(), Vec::from_iter(1..=700));
}

async fn random_histories_agree_with_a_list(open: Open<'_>) {
    let mut random = fastrand::Rng::with_seed(7);
    let mut index = open();
    let mut model: Vec<Point> = Vec::new();
    let mut next = 1;
    for position in 1..=40 {
        let end = next + random.u64(0..25);
        let add = points(["hr", "it", "law"][random.usize(0..3)], next..end);
        next = end;
        let share = [0.0, 0.1, 0.3, 1.0][random.usize(0..4)];
        let remove: Vec<u64> = (1..next).filter(|_| random.f32() < share).collect();
        model.extend(add.clone());
        model.retain(|point| !remove.contains(&point.passage));
        index.apply(Changes { add, remove, position, epoch: 1 }).await.unwrap();
        if random.u8(0..4) == 0 {
            index.persist().await.unwrap();
            index = open();
        }
        assert_eq!(index.position().await.unwrap(), position);
        assert_eq!(index.passages().await.unwrap(), Vec::from_iter(model.iter().map(|point| point.passage)));
        let documents = random.bool().then(|| (0..=next / 10).filter(|_| random.bool()).collect());
        assert_exact(&*index, &model, unit_vector(next), Scope { documents, ..within(&["hr", "law"]) }, 10).await;
    }
}
