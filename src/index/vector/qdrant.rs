//! The back end for a Qdrant server: one collection for each vector space, one point for each passage.
//!
//! The log position lives in a marker point of the same collection, so the two are lost or restored together.

use std::sync::{Mutex, MutexGuard, PoisonError};

use futures::FutureExt;
use futures::future::BoxFuture;
use qdrant_client::Payload;
use qdrant_client::qdrant::point_id::PointIdOptions;
use qdrant_client::qdrant::{
    Condition, CreateCollection, CreateCollectionBuilder, CreateFieldIndexCollectionBuilder, DeletePointsBuilder,
    Distance, FieldType, Filter, GetPointsBuilder, PointId, PointStruct, PointsOperationResponse, QueryPointsBuilder,
    SearchParamsBuilder, SetPayloadPointsBuilder, UpdateStatus, UpsertPointsBuilder, Value, VectorParamsBuilder,
};
use roaring::RoaringTreemap;

use super::connection::{Connection, QdrantSettings};
use super::{Changes, MAX_NEIGHBOURS, Neighbour, Point, Scope, VectorError, VectorIndex, check_vector, rank};
use crate::index::DocumentSet;

const KNOWLEDGE: &str = "knowledge";
const DOCUMENT: &str = "document";
const GENERATION: &str = "generation";
const POSITION: &str = "position";
const EPOCH: &str = "epoch";
/// Passage ids start at 1. The marker is in no knowledge base, so no search finds it.
const MARKER_ID: u64 = 0;
const POINTS_PER_WRITE: usize = 256;
const REMOVALS_PER_WRITE: usize = 4096;
const CANDIDATES_PER_SEARCH: u64 = 192;
/// A longer list of documents costs more to send than a deeper search does.
const MAX_LISTED_DOCUMENTS: u64 = 4096;
const MAX_DEPTH: usize = 2000;

pub(crate) struct Qdrant {
    connection: Connection,
    collection: String,
    dimensions: usize,
    shards: Option<u32>,
    replicas: Option<u32>,
    seen: Mutex<Seen>,
}

impl Qdrant {
    /// Does no IO: the first write creates the collection.
    pub(crate) fn new(settings: &QdrantSettings, space: &str, dimensions: usize) -> Result<Self, VectorError> {
        let prefix = &settings.collection;
        let plain = prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if !plain || !(1..=128).contains(&prefix.len()) {
            return Err(VectorError::Setting {
                name: "collection",
                expected: "1 to 128 letters, digits, '-', '_' or '.'",
            });
        }
        Ok(Self {
            connection: Connection::new(settings)?,
            collection: format!("{prefix}_{space}"),
            dimensions,
            shards: settings.shards,
            replicas: settings.replicas,
            seen: Mutex::default(),
        })
    }
}

impl VectorIndex for Qdrant {
    fn position(&self) -> BoxFuture<'_, Result<u64, VectorError>> {
        async {
            let position = self.read_marker().await?.map_or(0, |marker| marker.position);
            self.seen().base = position;
            Ok(position)
        }
        .boxed()
    }

    fn epoch(&self) -> BoxFuture<'_, Result<u64, VectorError>> {
        async { Ok(self.read_marker().await?.map_or(0, |marker| marker.epoch)) }.boxed()
    }

    fn apply(&self, changes: Changes) -> BoxFuture<'_, Result<(), VectorError>> {
        async move {
            changes.add.iter().try_for_each(|point| check_vector(&point.vector, self.dimensions))?;
            let base = self.seen().base;
            let marker = match self.read_marker().await? {
                Some(marker) => marker,
                None if base == 0 => self.set_up().await?,
                None => return Err(VectorError::Lost),
            };
            for batch in changes.add.chunks(POINTS_PER_WRITE) {
                self.upsert(batch.iter().map(to_qdrant).collect()).await?;
            }
            for batch in changes.remove.chunks(REMOVALS_PER_WRITE) {
                self.delete(batch).await?;
            }
            // A restored backup or another process can leave the collection short of what these changes build on.
            // The position then stays before the gap, so that the gap is replayed.
            let stays = marker.position < base && marker.position < changes.position;
            let (position, epoch) =
                if stays { (marker.position, marker.epoch) } else { (changes.position, changes.epoch) };
            self.write_marker(Marker { position, epoch, ..marker }).await?;
            self.seen().base = changes.position;
            Ok(())
        }
        .boxed()
    }

    fn search(
        &self,
        vector: Vec<f32>,
        scope: Scope,
        limit: usize,
    ) -> BoxFuture<'_, Result<Vec<Neighbour>, VectorError>> {
        async move {
            check_vector(&vector, self.dimensions)?;
            if limit == 0 || scope.knowledge.is_empty() || scope.documents.as_ref().is_some_and(DocumentSet::is_empty) {
                return Ok(Vec::new());
            }
            let furthest = self.seen().furthest.clone();
            let (marker, found) =
                tokio::join!(self.read_marker(), self.query(vector, scope, limit.min(MAX_NEIGHBOURS)));
            match marker? {
                None if furthest.position == 0 => Ok(Vec::new()),
                Some(marker) if marker.generation == furthest.generation || marker.position >= furthest.position => {
                    found
                }
                // A half-refilled collection would answer, but without passages that were found before.
                _ => Err(VectorError::Lost),
            }
        }
        .boxed()
    }

    fn clear(&self) -> BoxFuture<'_, Result<(), VectorError>> {
        async move {
            self.connection.write(|client| async move { client.delete_collection(&self.collection).await }).await?;
            *self.seen() = Seen::default();
            Ok(())
        }
        .boxed()
    }

    fn persist(&self) -> BoxFuture<'_, Result<(), VectorError>> {
        async { Ok(()) }.boxed()
    }

    #[cfg(test)]
    fn passages(&self) -> BoxFuture<'_, Result<Vec<u64>, VectorError>> {
        async {
            let mut passages = Vec::new();
            let mut next = self.read_marker().await?.map(|_| PointId::from(MARKER_ID + 1));
            while let Some(offset) = next {
                let request =
                    qdrant_client::qdrant::ScrollPointsBuilder::new(&self.collection).offset(offset).limit(500);
                let page = self.connection.read(|client| async move { client.scroll(request).await }).await?;
                passages.extend(page.result.into_iter().filter_map(|point| passage_of(point.id)));
                next = page.next_page_offset;
            }
            Ok(passages)
        }
        .boxed()
    }
}

#[derive(Clone, Default)]
struct Marker {
    /// Drawn when the collection is set up, to tell it from an earlier one of the same name.
    generation: String,
    position: u64,
    epoch: u64,
}

#[derive(Default)]
struct Seen {
    /// The position that the caller believes the collection has, and so where its next changes start.
    base: u64,
    /// The marker with the highest position so far.
    furthest: Marker,
}

impl Qdrant {
    /// Every step can be repeated, and the marker comes last, so an interrupted set-up is finished by the next.
    async fn set_up(&self) -> Result<Marker, VectorError> {
        let vectors = VectorParamsBuilder::new(self.dimensions as u64, Distance::Cosine);
        let request = CreateCollectionBuilder::new(&self.collection).vectors_config(vectors).build();
        let request = CreateCollection { shard_number: self.shards, replication_factor: self.replicas, ..request };
        let exists = || self.connection.read(|client| async move { client.collection_exists(&self.collection).await });
        if !exists().await?
            && let Err(error) = self.connection.write(|client| async move { client.create_collection(request).await }).await
            // Another process may have just created it.
            && !exists().await?
        {
            return Err(error);
        }
        for (field, kind) in
            [(KNOWLEDGE, FieldType::Keyword), (DOCUMENT, FieldType::Integer), (GENERATION, FieldType::Keyword)]
        {
            let request = CreateFieldIndexCollectionBuilder::new(&self.collection, field, kind).wait(true);
            completed(self.connection.write(|client| async move { client.create_field_index(request).await }).await?)?;
        }
        let marker = Marker { generation: uuid::Uuid::new_v4().to_string(), ..Marker::default() };
        let payload = [(GENERATION, Value::from(marker.generation.as_str())), (POSITION, Value::from(0))];
        self.upsert(vec![PointStruct::new(MARKER_ID, vec![1.0; self.dimensions], payload)]).await?;
        Ok(marker)
    }

    async fn read_marker(&self) -> Result<Option<Marker>, VectorError> {
        let request = GetPointsBuilder::new(&self.collection, vec![MARKER_ID.into()]).with_payload(true);
        let points = match self.connection.read(|client| async move { client.get_points(request).await }).await {
            Err(VectorError::Lost) => return Ok(None),
            reply => reply?.result,
        };
        let marker = points.first().and_then(|point| {
            let generation = point.payload.get(GENERATION)?.as_str()?.clone();
            let number = |name| Some(point.payload.get(name)?.as_integer()?.cast_unsigned());
            Some(Marker { generation, position: number(POSITION)?, epoch: number(EPOCH).unwrap_or(0) })
        });
        let mut seen = self.seen();
        if let Some(marker) = marker.as_ref().filter(|marker| marker.position >= seen.furthest.position) {
            seen.furthest = marker.clone();
        }
        Ok(marker)
    }

    /// Touches only the marker's own generation: a collection made anew in mid-write lacks the earlier batches.
    async fn write_marker(&self, marker: Marker) -> Result<(), VectorError> {
        let payload = Payload::from(
            [(POSITION, marker.position), (EPOCH, marker.epoch)]
                .map(|(name, number)| (name, Value::from(number.cast_signed()))),
        );
        let request = SetPayloadPointsBuilder::new(&self.collection, payload)
            .points_selector(Filter::must([Condition::matches(GENERATION, marker.generation.clone())]))
            .wait(true);
        completed(self.connection.write(|client| async move { client.set_payload(request).await }).await?)?;
        match self.read_marker().await? {
            Some(stored) if stored.generation == marker.generation => Ok(()),
            _ => Err(VectorError::Lost),
        }
    }

    async fn upsert(&self, points: Vec<PointStruct>) -> Result<(), VectorError> {
        let request = UpsertPointsBuilder::new(&self.collection, points).wait(true);
        completed(self.connection.write(|client| async move { client.upsert_points(request).await }).await?)
    }

    async fn delete(&self, passages: &[u64]) -> Result<(), VectorError> {
        let request = DeletePointsBuilder::new(&self.collection).points(passages.to_vec()).wait(true);
        completed(self.connection.write(|client| async move { client.delete_points(request).await }).await?)
    }

    /// Qdrant gets the allowed documents or the others, whichever are few. If both are many, a deeper search that is
    /// sifted here most often finds enough.
    async fn query(&self, vector: Vec<f32>, scope: Scope, limit: usize) -> Result<Vec<Neighbour>, VectorError> {
        let listing =
            |ids: &RoaringTreemap| Condition::matches(DOCUMENT, Vec::from_iter(ids.iter().map(u64::cast_signed)));
        let mut filter = Filter::must([Condition::matches(KNOWLEDGE, scope.knowledge)]);
        let allowed = scope.documents.as_ref();
        if let Some((ids, others)) = allowed.and_then(|set| Some((set.ids(), set.others()?)))
            && ids.len() > MAX_LISTED_DOCUMENTS
        {
            let (mut wider, mut depth) = (filter.clone(), 2 * limit);
            if others.len() > MAX_LISTED_DOCUMENTS {
                depth += depth * others.len() as usize / ids.len() as usize;
            } else if !others.is_empty() {
                wider.must_not.push(listing(others));
            }
            if depth <= MAX_DEPTH {
                let (found, is_all) = self.nearest(vector.clone(), wider, allowed, depth).await?;
                if is_all || found.len() >= limit {
                    return Ok(rank(found, limit));
                }
            }
        }
        filter.must.extend(allowed.map(|set| listing(set.ids())));
        Ok(rank(self.nearest(vector, filter, None, limit).await?.0, limit))
    }

    /// Those of the nearest `depth` points that are `allowed`, and whether the filter admits no further ones.
    async fn nearest(
        &self,
        vector: Vec<f32>,
        filter: Filter,
        allowed: Option<&DocumentSet>,
        depth: usize,
    ) -> Result<(Vec<Neighbour>, bool), VectorError> {
        let request = QueryPointsBuilder::new(&self.collection)
            .query(vector)
            .filter(filter)
            .with_payload(allowed.is_some())
            .params(SearchParamsBuilder::default().hnsw_ef(CANDIDATES_PER_SEARCH))
            .limit(depth as u64);
        let mut points = self.connection.read(|client| async move { client.query(request).await }).await?.result;
        let is_all = points.len() < depth;
        points.retain(|point| {
            let document = point.payload.get(DOCUMENT).and_then(Value::as_integer);
            allowed.is_none_or(|allowed| document.is_some_and(|id| allowed.contains(id.cast_unsigned())))
        });
        let found = points
            .into_iter()
            .filter_map(|point| Some(Neighbour { passage: passage_of(point.id)?, cosine: point.score }));
        Ok((found.collect(), is_all))
    }

    fn seen(&self) -> MutexGuard<'_, Seen> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn to_qdrant(point: &Point) -> PointStruct {
    let payload =
        [(KNOWLEDGE, Value::from(point.knowledge.as_str())), (DOCUMENT, Value::from(point.document.cast_signed()))];
    PointStruct::new(point.passage, point.vector.clone(), payload)
}

fn passage_of(id: Option<PointId>) -> Option<u64> {
    match id?.point_id_options? {
        PointIdOptions::Num(passage) => Some(passage),
        PointIdOptions::Uuid(_) => None,
    }
}

/// A busy server can answer a write that it has only queued.
fn completed(response: PointsOperationResponse) -> Result<(), VectorError> {
    match response.result.unwrap_or_default().status() {
        UpdateStatus::Completed => Ok(()),
        status => Err(VectorError::Refused(format!("a write ended as {}", status.as_str_name()))),
    }
}
