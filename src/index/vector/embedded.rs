//! The back end that needs no other program: graphs in memory, and a snapshot for a quick start.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;
use std::path::Path;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::{Mutex, RwLock};

use super::graph::{Graph, Graphs, MAX_READERS};
use super::snapshot::Snapshot;
use super::{Changes, MAX_NEIGHBOURS, Neighbour, Scope, VectorError, VectorIndex, check_vector, rank};
use crate::{blocking, index::Mark};

/// For each hold of the lock, which a search has to wait out.
const ADDITIONS_PER_THREAD: usize = 4;

pub(crate) struct Embedded(Arc<State>);

impl Embedded {
    /// Loads the snapshot in `dir`, or starts empty if there is no sound one for `space`. Blocks.
    pub(crate) fn open(dir: &Path, space: &str, dimensions: usize) -> Result<Self, VectorError> {
        std::fs::create_dir_all(dir).map_err(|cause| VectorError::Snapshot { dir: dir.to_owned(), cause })?;
        let snapshot = Snapshot::new(dir, space, dimensions);
        let (reached, graphs) = snapshot.load().unwrap_or_default();
        Ok(Self(Arc::new(State {
            dimensions,
            snapshot,
            progress: Mutex::new(Progress { reached, unsaved: false }),
            graphs: RwLock::with_max_readers(graphs, MAX_READERS),
        })))
    }

    fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&State) -> Result<T, VectorError> + Send + 'static,
    ) -> BoxFuture<'_, Result<T, VectorError>> {
        let state = Arc::clone(&self.0);
        async move { tokio::task::spawn_blocking(move || work(&state)).await.map_err(VectorError::Interrupted)? }
            .boxed()
    }
}

impl VectorIndex for Embedded {
    fn position(&self) -> BoxFuture<'_, Result<u64, VectorError>> {
        async { Ok(self.0.progress.lock().await.reached.position) }.boxed()
    }

    fn epoch(&self) -> BoxFuture<'_, Result<u64, VectorError>> {
        async { Ok(self.0.progress.lock().await.reached.epoch) }.boxed()
    }

    fn apply(&self, changes: Changes) -> BoxFuture<'_, Result<(), VectorError>> {
        self.run(move |state| state.apply(changes))
    }

    fn search(
        &self,
        vector: Vec<f32>,
        scope: Scope,
        limit: usize,
    ) -> BoxFuture<'_, Result<Vec<Neighbour>, VectorError>> {
        let state = Arc::clone(&self.0);
        let search = blocking::SEARCHING.run(move || state.search(&vector, scope, limit.min(MAX_NEIGHBOURS)));
        async { search.await.map_err(VectorError::Interrupted)? }.boxed()
    }

    fn vectors_at_hand(&self, passages: &[u64]) -> Option<Vec<Option<Vec<f32>>>> {
        let graphs = self.0.graphs.blocking_read();
        Some(passages.iter().map(|&passage| graphs.values().find_map(|graph| graph.vector(passage))).collect())
    }

    fn clear(&self) -> BoxFuture<'_, Result<(), VectorError>> {
        self.run(|state| {
            let mut progress = state.progress.blocking_lock();
            state.graphs.blocking_write().clear();
            *progress = Progress { reached: Mark::default(), unsaved: true };
            // Saved at once, or a restart would bring the old vectors back.
            state.save(&mut progress)
        })
    }

    fn persist(&self) -> BoxFuture<'_, Result<(), VectorError>> {
        self.run(|state| state.save(&mut state.progress.blocking_lock()))
    }

    #[cfg(test)]
    fn passages(&self) -> BoxFuture<'_, Result<Vec<u64>, VectorError>> {
        self.run(|state| {
            let graphs = state.graphs.blocking_read();
            let mut passages: Vec<_> = graphs.values().flat_map(Graph::members).map(|(passage, _)| passage).collect();
            passages.sort_unstable();
            Ok(passages)
        })
    }
}

struct State {
    dimensions: usize,
    snapshot: Snapshot,
    /// Held for the whole of a write or a save, so a snapshot always matches its position.
    progress: Mutex<Progress>,
    /// Locked for a few passages at a time.
    /// Tokio's lock is fair, so searches slip in between the steps of a long write.
    graphs: RwLock<Graphs>,
}

struct Progress {
    reached: Mark,
    unsaved: bool,
}

impl State {
    fn apply(&self, changes: Changes) -> Result<(), VectorError> {
        changes.add.iter().try_for_each(|point| check_vector(&point.vector, self.dimensions))?;
        let mut progress = self.progress.blocking_lock();
        progress.unsaved |=
            changes.position != progress.reached.position || !changes.add.is_empty() || !changes.remove.is_empty();
        let step = (rayon::current_num_threads() * ADDITIONS_PER_THREAD).min(MAX_READERS as usize);
        for points in changes.add.chunk_by(|a, b| a.knowledge == b.knowledge).flat_map(|points| points.chunks(step)) {
            let mut graphs = self.graphs.blocking_write();
            let graph = match graphs.entry(points[0].knowledge.clone()) {
                Entry::Occupied(entry) => entry.into_mut(),
                Entry::Vacant(entry) => entry.insert(Graph::new(self.dimensions)?),
            };
            graph.add(points)?;
        }
        for passage in changes.remove {
            self.graphs.blocking_write().values_mut().try_for_each(|graph| graph.remove(passage))?;
        }
        self.graphs.blocking_write().retain(|_, graph| graph.members().len() > 0);
        progress.reached = Mark { position: changes.position, epoch: changes.epoch };
        Ok(())
    }

    fn search(&self, vector: &[f32], scope: Scope, limit: usize) -> Result<Vec<Neighbour>, VectorError> {
        check_vector(vector, self.dimensions)?;
        let mut found = Vec::new();
        for knowledge in BTreeSet::from_iter(scope.knowledge) {
            if let Some(graph) = self.graphs.blocking_read().get(&knowledge) {
                found.extend(graph.search(vector, scope.documents.as_ref(), limit)?);
            }
        }
        Ok(rank(found, limit))
    }

    fn save(&self, progress: &mut Progress) -> Result<(), VectorError> {
        if progress.unsaved {
            self.snapshot.save(progress.reached, &self.graphs.blocking_read())?;
            progress.unsaved = false;
        }
        Ok(())
    }
}
