//! `--writer`: a replica follows the writer's log into a SQLite record of its own. New clusters use PostgreSQL.

mod pages;
#[cfg(test)]
mod tests;
pub(crate) mod writer;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::ensure;
pub(crate) use pages::{Cursor, Page};
use tokio::{sync::Mutex, time::sleep};
pub(crate) use writer::{Writer, WriterError};

use crate::{
    config::Config,
    http::http_client,
    index::{EMBEDDING_SETTING, POLL_INTERVAL, Store, record::LINK_SECRET},
};

const FIRST_CONTACT_RETRY: Duration = Duration::from_secs(1);
/// A replica that has a copy starts without the writer after this long.
const START_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Replica {
    pub writer: Arc<Writer>,
    /// Held while a page is fetched and applied, so that many waiting requests do not each fetch it.
    following: Mutex<()>,
}

impl Replica {
    pub(crate) fn new(config: &Config, http: &reqwest::Client) -> Option<Self> {
        let writer = Writer::new(config.writer.clone()?, config.api_key.clone(), http.clone());
        Some(Self { writer: Arc::new(writer), following: Mutex::new(()) })
    }
}

/// Makes the data directory a copy of the writer's record, empty at first, unless it is one already.
pub(crate) async fn prepare(config: &Config) -> anyhow::Result<()> {
    let Some(Replica { writer, .. }) = Replica::new(config, &http_client().build()?) else { return Ok(()) };
    let (dir, record) = (&config.data_dir, Store::open_record(&config.data_dir)?);
    let cursor = Cursor::of(&record)?;
    ensure!(
        cursor.is_some() || !record.has_content()?,
        "{} holds documents of its own, which a replica would replace; give it an empty --data-dir",
        dir.display()
    );
    let page = loop {
        match writer.breaker.call(START_TIMEOUT, writer.head(cursor.unwrap_or_default())).await {
            Some(page) => break page,
            None if cursor.is_some() => return Ok(()),
            None => sleep(FIRST_CONTACT_RETRY).await,
        }
    };
    ensure!(
        cursor.is_some() || page.record != record.id(),
        "{} is the writer's own data directory; give the replica another --data-dir",
        dir.display()
    );
    if cursor.is_none() || !continues(&page, record.id()) {
        if page.head.changes == 0 && record.has_content()? {
            tracing::error!(
                "the writer's record is new and empty, so this replica keeps its copy; restore the writer's"
            );
            return Ok(());
        }
        tracing::info!("starting a new copy of the writer's record");
        Store::drop_indexes(dir)?;
        pages::become_replica(&record, &page.record)?;
    }
    if let Some(model) = &page.embedding {
        Store::open_record(dir)?.settings.set(EMBEDDING_SETTING, model)?;
    }
    if let Some(secret) = &page.link_secret {
        Store::open_record(dir)?.settings.set(LINK_SECRET, secret)?;
    }
    Ok(())
}

/// False if the writer has started over, or has gone back to a backup.
fn continues(page: &Page, id: &str) -> bool {
    page.record == id && page.after.is_some()
}

impl Replica {
    /// Waits until a new replica has the writer's documents, without which it would answer as if there were none.
    pub(crate) async fn await_first_copy(&self, store: &Arc<Store>) -> anyhow::Result<()> {
        let cursor = store.run(|store| Cursor::of(&store.record)).await?;
        if cursor.is_none_or(|cursor| cursor.epoch == 0) {
            while let Err(error) = self.read_log(store).await {
                self.writer.breaker.fail(error.to_string());
                sleep(FIRST_CONTACT_RETRY).await;
            }
        }
        Ok(())
    }

    /// Sets `ready` once there is a copy to answer from.
    pub(crate) async fn follow(&self, store: &Arc<Store>, ready: &AtomicBool) {
        let had_copy = store.keyword.position() > 0;
        loop {
            // A writer that hangs must not keep a restarted replica from serving its copy.
            let mut reading = std::pin::pin!(self.read_log(store));
            let outcome = match tokio::time::timeout(START_TIMEOUT, &mut reading).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    ready.fetch_or(had_copy, Ordering::AcqRel);
                    reading.await
                }
            };
            match outcome {
                Ok(()) => {
                    self.writer.breaker.succeed();
                    ready.store(true, Ordering::Release);
                }
                Err(error) => {
                    self.writer.breaker.fail(error.to_string());
                    // Without the writer, an existing copy is served as it is.
                    ready.fetch_or(store.keyword.position() > 0, Ordering::AcqRel);
                }
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    /// Takes in everything that the writer has now. It can be found by keyword when this returns. Safe to cancel.
    pub(crate) async fn read_log(&self, store: &Arc<Store>) -> anyhow::Result<()> {
        let _following = self.following.lock().await;
        let mut cursor = store.run(|store| Cursor::of(&store.record)).await?.unwrap_or_default();
        loop {
            let page = self.writer.page(cursor).await?;
            ensure!(
                continues(&page, store.record.id()),
                "the writer's record has been replaced; this replica keeps its old copy until it is restarted"
            );
            let (before, head) = (cursor, page.head);
            cursor = store
                .run(move |store| {
                    page.apply(&store.record).and_then(|()| store.refresh()).and_then(|()| Cursor::of(&store.record))
                })
                .await?
                .unwrap_or(head);
            if cursor == head || cursor == before {
                return Ok(());
            }
        }
    }
}
