//! Snapshots, and the recall of the graph.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::super::graph::SCAN_LIMIT;
use super::super::{Embedded, VectorError};
use super::*;

#[tokio::test]
async fn a_damaged_snapshot_means_position_zero() {
    let dir = tempfile::tempdir().unwrap();
    let file = saved(dir.path(), "space", 5).await;
    let whole = fs::read(&file).unwrap();
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 0x40;
        for damaged in [&flipped[..], &whole[..at]] {
            fs::write(&file, damaged).unwrap();
            assert_eq!(open(dir.path(), "space").position().await.unwrap(), 0, "damage at byte {at}");
        }
    }
    fs::write(&file, whole).unwrap();
    assert_eq!(open(dir.path(), "space").position().await.unwrap(), 5);
}

#[tokio::test]
async fn another_space_starts_empty_and_takes_the_snapshot_over() {
    let dir = tempfile::tempdir().unwrap();
    saved(dir.path(), "old", 5).await;
    assert_eq!(nearest(&open(dir.path(), "new"), 1).await, None);
    assert_eq!(Embedded::open(dir.path(), "old", DIMENSIONS + 1).unwrap().position().await.unwrap(), 0);
    assert_eq!(open(dir.path(), "old").position().await.unwrap(), 5);

    saved(dir.path(), "new", 6).await;
    assert_eq!(open(dir.path(), "old").position().await.unwrap(), 0);
    assert_eq!(files(dir.path()).len(), 1);
}

#[tokio::test]
async fn only_a_changed_index_is_saved() {
    let dir = tempfile::tempdir().unwrap();
    let file = saved(dir.path(), "space", 5).await;
    let index = open(dir.path(), "space");
    fs::remove_file(&file).unwrap();
    index.apply(Changes { position: 5, ..Changes::default() }).await.unwrap();
    index.persist().await.unwrap();
    assert!(!file.exists());
    index.apply(Changes { position: 6, ..Changes::default() }).await.unwrap();
    index.persist().await.unwrap();
    assert!(file.exists());
}

#[tokio::test]
async fn a_failed_save_is_reported_and_tried_again() {
    let dir = tempfile::tempdir().unwrap();
    let inner = dir.path().join("vectors");
    let index = open(&inner, "space");
    index.apply(adding([1], 1)).await.unwrap();
    fs::remove_dir(&inner).unwrap();
    assert!(matches!(index.persist().await, Err(VectorError::Snapshot { .. })));
    fs::create_dir(&inner).unwrap();
    index.persist().await.unwrap();
    assert_eq!(open(&inner, "space").passages().await.unwrap(), [1]);
}

#[tokio::test]
async fn saving_removes_only_abandoned_drafts() {
    let dir = tempfile::tempdir().unwrap();
    let [abandoned, in_use, foreign] =
        ["vectors.draft-a", "vectors.draft-b", "notes"].map(|name| dir.path().join(name));
    for (path, time) in
        [(&abandoned, SystemTime::UNIX_EPOCH), (&in_use, SystemTime::now()), (&foreign, SystemTime::UNIX_EPOCH)]
    {
        fs::File::create(path).unwrap().set_modified(time).unwrap();
    }
    saved(dir.path(), "space", 1).await;
    assert_eq!([abandoned.exists(), in_use.exists(), foreign.exists()], [false, true, true]);
}

#[tokio::test]
async fn writers_that_share_a_directory_leave_a_snapshot_true_to_its_position() {
    let dir = tempfile::tempdir().unwrap();
    let follow = async |step: u64| {
        let index = open(dir.path(), "space");
        for _ in 0..20 {
            let from = index.position().await.unwrap();
            index.apply(adding(from + 1..=from + step, from + step)).await.unwrap();
            index.persist().await.unwrap();
            let reader = open(dir.path(), "space");
            let position = reader.position().await.unwrap();
            assert_ne!(position, 0);
            assert_eq!(reader.passages().await.unwrap(), Vec::from_iter(1..=position));
        }
    };
    tokio::join!(follow(1), follow(3), follow(7));
}

/// Uniformly random vectors are a graph's hard case: there are no clusters to steer by.
#[tokio::test]
async fn the_graph_keeps_its_recall_through_replacements_and_a_restart() {
    let dir = tempfile::tempdir().unwrap();
    let size = SCAN_LIMIT as u64 * 5 / 4;
    let (first, last) = (size / 3 + 1, size / 3 + size);
    let index = open(dir.path(), "space");
    index.apply(Changes { remove: (1..first).collect(), ..adding(1..=size, 1) }).await.unwrap();
    index.apply(adding(size + 1..=last, 2)).await.unwrap();
    index.persist().await.unwrap();

    let index = open(dir.path(), "space");
    let live = points("hr", first..=last);
    let most =
        Scope { documents: Some((0..=last / 10).filter(|document| document % 8 > 0).collect()), ..within(&["hr"]) };
    for scope in [within(&["hr"]), most] {
        let allowed = ids(&exact(&live, &unit_vector(0), &scope, usize::MAX));
        assert!(allowed.len() > SCAN_LIMIT);
        let candidates = points("hr", allowed.iter().copied());
        let mut hits = 0;
        for query in (last + 1..=last + 50).map(unit_vector) {
            let expected = ids(&exact(&candidates, &query, &within(&["hr"]), 10));
            let found = ids(&index.search(query, scope.clone(), 10).await.unwrap());
            assert!(found.iter().all(|passage| allowed.contains(passage)));
            hits += found.iter().filter(|passage| expected.contains(passage)).count();
        }
        assert!(hits >= 490, "{hits} of the 500 nearest were found");
    }
    assert_exact(
        &index,
        &live,
        unit_vector(0),
        Scope { documents: Some([last / 10].into_iter().collect()), ..within(&["hr"]) },
        10,
    )
    .await;
}

fn open(dir: &Path, space: &str) -> Embedded {
    Embedded::open(dir, space, DIMENSIONS).unwrap()
}

/// Saves one passage at `position`, and gives the snapshot's path.
async fn saved(dir: &Path, space: &str, position: u64) -> PathBuf {
    let index = open(dir, space);
    index.apply(adding([1], position)).await.unwrap();
    index.persist().await.unwrap();
    dir.join("vectors.snapshot")
}

fn files(dir: &Path) -> Vec<PathBuf> {
    fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect()
}
