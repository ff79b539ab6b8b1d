//! Embeds what is new in the record, and keeps the vector index in step with its log.
//!
//! Instances that share a record divide the embedding among them, by claiming blocks of passage ids. One that finds
//! its next passages claimed works further ahead. One at a time writes to Qdrant.

use std::{
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use futures::future::join_all;

use super::{Loaded, Vectors, VectorsError};
use crate::{
    index::{
        Change, Mark, Store, StoredPassage,
        vector::{Changes, Point},
    },
    metrics::METRICS,
    models::Purpose,
};

const PASSAGES_PER_BATCH: usize = 64;
const REMOTE_BATCHES: usize = 4;
/// How long to wait for another instance's batch when there is nothing else to do.
const CLAIMED_WAIT: Duration = Duration::from_millis(100);

impl Vectors {
    /// `progress` gets the passages done and the total. One task at a time may call this.
    pub(crate) async fn follow(&self, progress: impl Fn(u64, u64)) -> Result<(), VectorsError> {
        let followed = self.replay(true, progress).await.inspect(|()| self.backlog_breaker.succeed());
        followed.inspect_err(|error| self.backlog_breaker.fail(error.to_string()))
    }

    /// Takes in the vectors that the record already has, as far as the first passage without one.
    pub(crate) async fn follow_stored(&self) -> Result<(), VectorsError> {
        self.replay(false, |_, _| ()).await
    }

    async fn replay(&self, embed: bool, progress: impl Fn(u64, u64)) -> Result<(), VectorsError> {
        let Some(loaded) = self.loaded.get() else { return Ok(()) };
        let mut claim = None;
        if self.store.record.is_shared() && self.qdrant.url.is_some() {
            let job = format!("qdrant {}", loaded.space);
            claim = self.store.run(move |store| store.record.claim(&job)).await?;
            if claim.is_none() {
                return self.help(loaded, embed).await;
            }
        }
        // The writer fills Qdrant for all. A replica only takes the vectors into its record, for the fusion.
        let reads_only = self.is_copy && self.qdrant.url.is_some();
        let mut position =
            if reads_only { self.position.load(Ordering::Acquire) } else { loaded.index.position().await? };
        let reached = Mark { position, epoch: if reads_only { 0 } else { loaded.index.epoch().await? } };
        if !self.store.run(move |store| store.record.log.has_passed(reached)).await? {
            // An older copy has been put in the record's place.
            loaded.index.clear().await?;
            position = 0;
        }
        self.position.store(position, Ordering::Release);
        let (mut done, mut total) = (0, 0);
        let (mut ahead, generation) = (position, self.store.record.generation());
        while let Some(Change { added, removed, position: reached }) = self.changes_after(position).await? {
            // More may have been added meanwhile.
            if done >= total {
                total = done + self.store.run(move |store| store.record.log.added_after(position)).await?;
            }
            progress(done, total);
            let count = added.len() as u64;
            let Some(add) = self.points(loaded, added, embed).await? else {
                if !embed || !self.store.record.is_shared() {
                    break;
                }
                match self.embed_after(loaded, ahead.max(reached)).await? {
                    Some(further) => ahead = further,
                    None => tokio::time::sleep(CLAIMED_WAIT).await,
                }
                continue;
            };
            // The next call finds out whether the log is still the one that was being read.
            if claim.as_ref().is_some_and(|claim| !claim.is_held()) || generation != self.store.record.generation() {
                break;
            }
            if !reads_only {
                let Mark { epoch, .. } = self.store.run(move |store| store.record.log.mark(reached)).await?;
                loaded.index.apply(Changes { add, remove: removed, position: reached, epoch }).await?;
            } else if loaded.index.position().await? < reached {
                break;
            }
            (position, done) = (reached, done + count);
            self.position.store(position, Ordering::Release);
        }
        Ok(())
    }

    /// Embeds ahead of the instance that writes to Qdrant, and notes how far that has got.
    async fn help(&self, loaded: &Arc<Loaded>, embed: bool) -> Result<(), VectorsError> {
        loop {
            let position = loaded.index.position().await?;
            self.position.store(position, Ordering::Release);
            let from = position.max(self.helped.load(Ordering::Acquire));
            let Some(further) = (if embed { self.embed_after(loaded, from).await? } else { None }) else {
                return Ok(());
            };
            self.helped.store(further, Ordering::Release);
        }
    }

    /// Embeds what nobody else has claimed of the next stretch of the log, and gives its end.
    async fn embed_after(&self, loaded: &Arc<Loaded>, position: u64) -> Result<Option<u64>, VectorsError> {
        let Some(change) = self.changes_after(position).await? else { return Ok(None) };
        self.points(loaded, change.added, true).await.map(|_| Some(change.position))
    }

    async fn changes_after(&self, position: u64) -> Result<Option<Change>, VectorsError> {
        let is_remote = self.location.url.is_some() && self.writer.is_none();
        let batches = if is_remote { self.settings.concurrency.unwrap_or(REMOTE_BATCHES) } else { 1 };
        Ok(self.store.run(move |store| store.record.log.changes_after(position, batches * PASSAGES_PER_BATCH)).await?)
    }

    /// The vectors of `passages`: from the record where it has them, else, if `embed` allows, from the model or the
    /// writer. `None` if they are not all to be had yet.
    async fn points(
        &self,
        loaded: &Arc<Loaded>,
        passages: Vec<StoredPassage>,
        embed: bool,
    ) -> Result<Option<Vec<Point>>, VectorsError> {
        let (mut points, missing) = self.stored(loaded, passages).await?;
        if !missing.is_empty() && !embed {
            return Ok(None);
        }
        let block = |passage: &StoredPassage| passage.id / PASSAGES_PER_BATCH as u64;
        let batches: Vec<_> = match self.store.record.is_shared() {
            true => {
                missing.chunk_by(|a, b| block(a) == block(b)).map(|batch| (Some(block(&batch[0])), batch)).collect()
            }
            false => missing.chunks(PASSAGES_PER_BATCH).map(|batch| (None, batch)).collect(),
        };
        let mut is_whole = true;
        for group in batches.chunks(self.settings.concurrency.unwrap_or(REMOTE_BATCHES)) {
            // All run to their end, so that one failure does not waste the others' work.
            for made in join_all(group.iter().map(|&(block, batch)| self.make(loaded, block, batch.to_vec()))).await {
                let made = made?;
                is_whole &= made.is_some();
                points.extend(made.into_iter().flatten());
            }
        }
        points.sort_by_key(|point| point.passage);
        Ok(is_whole.then_some(points))
    }

    /// The points of those that have a vector, and the others that the model can read.
    async fn stored(
        &self,
        loaded: &Arc<Loaded>,
        passages: Vec<StoredPassage>,
    ) -> Result<(Vec<Point>, Vec<StoredPassage>), VectorsError> {
        let loaded = Arc::clone(loaded);
        let look_up = move |store: &Store| {
            let vectors = store.record.vectors.get(&loaded.space, passages.iter().map(|passage| passage.hash))?;
            let (mut points, mut missing) = (Vec::new(), Vec::new());
            for (passage, vector) in passages.into_iter().zip(vectors) {
                match vector {
                    Some(vector) => points.push(point(passage, vector)),
                    None if loaded.embedder.reads(&passage.indexed_text()) => missing.push(passage),
                    None => {}
                }
            }
            Ok((points, missing))
        };
        Ok(self.store.run(look_up).await?)
    }

    /// Makes and stores one batch's vectors. `None` if another instance has claimed its `block`.
    async fn make(
        &self,
        loaded: &Arc<Loaded>,
        block: Option<u64>,
        mut batch: Vec<StoredPassage>,
    ) -> Result<Option<Vec<Point>>, VectorsError> {
        let (mut points, mut claim) = (Vec::new(), None);
        if let Some(job) = block.map(|block| format!("embed {} {block}", loaded.space)) {
            claim = self.store.run(move |store| store.record.claim(&job)).await?;
            if claim.is_none() {
                return Ok(None);
            }
            // Its last holder may have finished just before the claim.
            (points, batch) = self.stored(loaded, batch).await?;
        }
        let vectors = match &self.writer {
            _ if batch.is_empty() => return Ok(Some(points)),
            Some(writer) => writer.vectors(&loaded.space, batch.iter().map(|passage| passage.hash).collect()).await?,
            None => {
                let started = Instant::now();
                let made = loaded
                    .embedder
                    .embed(batch.iter().map(StoredPassage::indexed_text).collect(), Purpose::Passage)
                    .await?;
                self.backlog_breaker.succeed();
                METRICS.embedding_batch.observe(started.elapsed().as_secs_f64());
                Some(made)
            }
        };
        let Some(vectors) = vectors else { return Ok(None) };
        let (space, fresh) =
            (loaded.space.clone(), Vec::from_iter(batch.iter().map(|it| it.hash).zip(vectors.clone())));
        self.store.run(move |store| store.record.vectors.add(&space, &fresh).map(|()| drop(claim))).await?;
        points.extend(batch.into_iter().zip(vectors).map(|(passage, vector)| point(passage, vector)));
        Ok(Some(points))
    }
}

fn point(StoredPassage { id, document, knowledge, .. }: StoredPassage, vector: Vec<f32>) -> Point {
    Point { passage: id, document, knowledge, vector }
}
