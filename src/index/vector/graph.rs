//! One knowledge base's vectors: a usearch HNSW graph, and the document that each passage belongs to.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fmt::Display;
use std::path::Path;

use rayon::prelude::*;
use usearch::ffi::Matches;
use usearch::{Index, IndexOptions, MetricKind, ScalarKind};

use super::{Neighbour, Point, VectorError, rank};
use crate::index::DocumentSet;

/// Graphs by the name of their knowledge base.
pub(super) type Graphs = BTreeMap<String, Graph>;

/// usearch sets scratch space aside for a fixed number of searches or additions, and fails any beyond it.
/// Callers stay within this.
pub(super) const MAX_READERS: u32 = 32;

/// A scope of up to this many passages is scanned, which is exact and no slower than walking the graph.
pub(super) const SCAN_LIMIT: usize = 8192;
const LINKS_PER_NODE: usize = 24;
/// An addition's cost grows faster than its candidates, so recall is bought in the search.
/// `benches/run search` checks it.
const CANDIDATES_PER_ADD: usize = 48;
const CANDIDATES_PER_SEARCH: usize = 224;
const MIN_CAPACITY: usize = 64;

pub(super) struct Graph {
    index: Index,
    document_of: HashMap<u64, u64>,
    /// `(document, passage)`, so a document's passages are one range.
    by_document: BTreeSet<(u64, u64)>,
}

impl Graph {
    pub(super) fn new(dimensions: usize) -> Result<Self, VectorError> {
        let options = IndexOptions {
            dimensions,
            // For unit vectors the inner product is the cosine.
            metric: MetricKind::IP,
            quantization: ScalarKind::F16,
            connectivity: LINKS_PER_NODE,
            expansion_add: CANDIDATES_PER_ADD,
            expansion_search: CANDIDATES_PER_SEARCH,
            multi: false,
        };
        let index = Index::new(&options).map_err(failed)?;
        let graph = Self { index, document_of: HashMap::new(), by_document: BTreeSet::new() };
        graph.reserve(MIN_CAPACITY)?;
        Ok(graph)
    }

    /// The inverse of `members` and `save`. usearch trusts `bytes`, so check them first.
    pub(super) fn restore(dimensions: usize, members: HashMap<u64, u64>, bytes: &[u8]) -> Result<Self, VectorError> {
        let mut graph = Self::new(dimensions)?;
        graph.index.load_from_buffer(bytes).map_err(failed)?;
        graph.reserve(graph.index.capacity())?;
        graph.by_document = members.iter().map(|(&passage, &document)| (document, passage)).collect();
        graph.document_of = members;
        Ok(graph)
    }

    /// Each passage with its document.
    pub(super) fn members(&self) -> impl ExactSizeIterator<Item = (u64, u64)> {
        self.by_document.iter().map(|&(document, passage)| (passage, document))
    }

    pub(super) fn save(&self, path: &Path) -> Result<(), VectorError> {
        self.index.save(path.to_str().ok_or_else(|| failed("the data directory's path is not UTF-8"))?).map_err(failed)
    }

    pub(super) fn vector(&self, passage: u64) -> Option<Vec<f32>> {
        let mut vector = self.document_of.get(&passage).map(|_| vec![0.0; self.index.dimensions()])?;
        self.index.get(passage, &mut vector).ok().map(|_| vector)
    }

    /// Adds the points that it does not have, on all cores.
    pub(super) fn add(&mut self, points: &[Point]) -> Result<(), VectorError> {
        let mut seen = HashSet::new();
        let is_new = |point: &&Point| !self.document_of.contains_key(&point.passage) && seen.insert(point.passage);
        let new: Vec<_> = points.iter().filter(is_new).collect();
        let size = self.index.size() + new.len();
        if size > self.index.capacity() {
            self.reserve(size.max(self.index.capacity() * 2))?;
        }
        let added: Vec<_> = new.par_iter().map(|point| self.index.add(point.passage, &point.vector)).collect();
        for (point, _) in new.iter().zip(&added).filter(|(_, added)| added.is_ok()) {
            self.document_of.insert(point.passage, point.document);
            self.by_document.insert((point.document, point.passage));
        }
        added.into_iter().try_for_each(|added| added.map_err(failed))
    }

    pub(super) fn remove(&mut self, passage: u64) -> Result<(), VectorError> {
        let Some(&document) = self.document_of.get(&passage) else { return Ok(()) };
        self.index.remove(passage).map_err(failed)?;
        self.document_of.remove(&passage);
        self.by_document.remove(&(document, passage));
        Ok(())
    }

    pub(super) fn search(
        &self,
        vector: &[f32],
        documents: Option<&DocumentSet>,
        limit: usize,
    ) -> Result<Vec<Neighbour>, VectorError> {
        let in_scope = match documents {
            Some(documents) if documents.ids().len() > SCAN_LIMIT as u64 => self.document_of.len(),
            Some(documents) => self.passages_of(documents).take(SCAN_LIMIT + 1).count(),
            None => self.document_of.len(),
        };
        if in_scope == 0 || limit == 0 {
            return Ok(Vec::new());
        }
        if in_scope > SCAN_LIMIT {
            let found = self.walk(vector, documents, limit)?;
            // Removals or many equal vectors can cut a part of the graph off.
            if found.len() == limit {
                return Ok(found);
            }
        }
        self.scan(vector, documents, limit)
    }

    fn walk(
        &self,
        vector: &[f32],
        documents: Option<&DocumentSet>,
        limit: usize,
    ) -> Result<Vec<Neighbour>, VectorError> {
        let matches = match documents {
            Some(documents) => self.index.filtered_search(vector, limit, |passage| {
                self.document_of.get(&passage).is_some_and(|&document| documents.contains(document))
            }),
            None => self.index.search(vector, limit),
        };
        matches.map(neighbours).map_err(failed)
    }

    fn scan(
        &self,
        vector: &[f32],
        documents: Option<&DocumentSet>,
        limit: usize,
    ) -> Result<Vec<Neighbour>, VectorError> {
        let Some(documents) = documents else {
            return self.index.exact_search(vector, limit).map(neighbours).map_err(failed);
        };
        let mut stored = vec![0.0_f32; vector.len()];
        let mut found = Vec::new();
        for passage in self.passages_of(documents) {
            self.index.get(passage, &mut stored).map_err(failed)?;
            found.push(Neighbour { passage, cosine: dot(&stored, vector) });
        }
        Ok(rank(found, limit))
    }

    fn passages_of(&self, documents: &DocumentSet) -> impl Iterator<Item = u64> {
        documents
            .ids()
            .iter()
            .flat_map(|document| self.by_document.range((document, 0)..=(document, u64::MAX)))
            .map(|&(_, passage)| passage)
    }

    fn reserve(&self, capacity: usize) -> Result<(), VectorError> {
        self.index.reserve_capacity_and_threads(capacity, MAX_READERS as usize).map_err(failed)
    }
}

/// In eight sums side by side, which the compiler can keep in one register.
fn dot(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let sums = a.iter().zip(b).fold([0.0; 8], |sums, (a, b)| std::array::from_fn(|at| sums[at] + a[at] * b[at]));
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
}

fn neighbours(matches: Matches) -> Vec<Neighbour> {
    let pairs = matches.keys.into_iter().zip(matches.distances);
    pairs.map(|(passage, distance)| Neighbour { passage, cosine: 1.0 - distance }).collect()
}

fn failed(cause: impl Display) -> VectorError {
    VectorError::Graph(cause.to_string())
}
