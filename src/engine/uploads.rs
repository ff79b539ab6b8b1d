//! Decides whose uploads are read next, so that one key's never wait behind another's.

use std::{collections::HashMap, sync::Arc, time::Duration};

use futures::{StreamExt, stream::FuturesUnordered};
use tokio::time::{Instant, sleep};

use super::Engine;
use crate::{
    index::{POLL_INTERVAL, Queue, StoreError},
    ingest::Uploads,
};

/// How many queues are read at a time, and how many of them may be one key's.
const MAX_QUEUES: usize = 6;
const MAX_QUEUES_OF_KEY: usize = 2;
const BACK_OFF: Duration = Duration::from_secs(2);
/// An upload is reported as completed once it has its vectors, or after this long.
const VECTOR_WAIT: Duration = Duration::from_secs(10);

impl Engine {
    pub(super) async fn follow_uploads(&self, uploads: &Arc<Uploads>) {
        let (mut running, mut open) = (FuturesUnordered::new(), Vec::<Queue>::new());
        // When each key's last round ended, and each queue's.
        let mut served: HashMap<(String, Option<String>), Instant> = HashMap::new();
        let mut changes = self.store().changes();
        let keys = |queue: &Queue| [None, Some(queue.knowledge.clone())].map(|own| (queue.owner.clone(), own));
        loop {
            let mut waiting = self.store().run(|store| store.record.attachments.queues()).await.unwrap_or_default();
            if waiting.is_empty() {
                served.clear();
            }
            waiting.sort_by_cached_key(|queue| keys(queue).map(|key| served.get(&key).copied()));
            for queue in waiting {
                let of_key = open.iter().filter(|other| other.owner == queue.owner).count();
                if open.len() < MAX_QUEUES && of_key < MAX_QUEUES_OF_KEY && !open.contains(&queue) {
                    open.push(queue.clone());
                    running.push(self.read_queue(queue, uploads));
                }
            }
            tokio::select! {
                Some(queue) = running.next() => {
                    served.extend(keys(&queue).map(|key| (key, Instant::now())));
                    open.retain(|other| *other != queue);
                }
                () = changes.next() => {}
            }
        }
    }

    /// Reads one round of files from `queue`.
    async fn read_queue(&self, queue: Queue, uploads: &Arc<Uploads>) -> Queue {
        match self.read_and_settle(queue.clone(), Arc::clone(uploads)).await {
            // Another process has claimed the files, or the database is down.
            Ok(0) | Err(StoreError::Unavailable(_)) => sleep(POLL_INTERVAL).await,
            Ok(_) => {}
            Err(error) => {
                tracing::error!(%error, "cannot read or store the uploaded files; they will be tried again");
                sleep(BACK_OFF).await;
            }
        }
        queue
    }

    /// Returns how many files it settled.
    async fn read_and_settle(&self, queue: Queue, uploads: Arc<Uploads>) -> Result<usize, StoreError> {
        let is_behind = |position| self.retriever.vectors.as_ref().is_some_and(|vectors| vectors.is_behind(position));
        // Vectors are not waited for behind a backlog, since that would delay keyword search of the next files.
        let backlog = is_behind(self.store().keyword.position());
        let round = self.store().run(move |store| uploads.read(store, &queue)).await?;
        if round.outcomes.is_empty() {
            return Ok(0);
        }
        let (position, deadline) = (self.store().keyword.position(), Instant::now() + VECTOR_WAIT);
        while !backlog && is_behind(position) && Instant::now() < deadline {
            sleep(POLL_INTERVAL / 5).await;
        }
        self.store().run(move |store| round.settle(store)).await
    }
}
