//! Follows the writer's log into this instance's own record.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::ensure;
use tokio::{sync::Mutex, time::sleep};

use super::{Engine, upkeep::FOLLOW_INTERVAL};
use crate::{
    config::Config,
    index::{EMBEDDING_SETTING, Page, Store},
    upstream::{Writer, http_client},
};

const FIRST_CONTACT_RETRY: Duration = Duration::from_secs(1);
/// A replica that has a copy starts without the writer after this long.
const START_PATIENCE: Duration = Duration::from_secs(5);

pub(crate) struct Replica {
    pub writer: Arc<Writer>,
    /// Held while a page is fetched and applied, so that many waiting requests do not each fetch it.
    following: Mutex<()>,
}

impl Replica {
    pub(super) fn new(config: &Config, http: &reqwest::Client) -> Option<Self> {
        let writer = Writer::new(config.writer.clone()?, config.api_key.clone(), http.clone());
        Some(Self { writer: Arc::new(writer), following: Mutex::new(()) })
    }
}

/// Makes the data directory a copy of the writer's record, empty at first, unless it is one already.
pub(crate) async fn prepare_replica(config: &Config) -> anyhow::Result<()> {
    let Some(Replica { writer, .. }) = Replica::new(config, &http_client().build()?) else { return Ok(()) };
    let (dir, record) = (&config.data_dir, Store::open_record(&config.data_dir)?);
    let cursor = record.cursor()?;
    ensure!(
        cursor.is_some() || !record.has_content()?,
        "{} holds documents of its own, which a replica would replace; give it an empty --data-dir",
        dir.display()
    );
    let page = loop {
        match writer.breaker.call(START_PATIENCE, writer.head(cursor.unwrap_or_default())).await {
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
        tracing::info!("starting a new copy of the writer's record");
        Store::drop_indexes(dir)?;
        record.become_replica(&page.record)?;
    }
    if let Some(model) = &page.embedding {
        Store::open_record(dir)?.set(EMBEDDING_SETTING, model)?;
    }
    Ok(())
}

/// False if the writer has started over, or has gone back to a backup.
fn continues(page: &Page, id: &str) -> bool {
    page.record == id && page.after.is_some()
}

impl Engine {
    /// Waits until a new replica has the writer's documents, without which it would answer as if there were none.
    pub(crate) async fn await_first_copy(&self) -> anyhow::Result<()> {
        let Some(replica) = &self.replica else { return Ok(()) };
        let cursor = self.store().run(|store| store.record.cursor()).await?;
        if cursor.is_none_or(|cursor| cursor.epoch == 0) {
            while let Err(error) = self.read_log().await {
                replica.writer.breaker.fail(error.to_string());
                sleep(FIRST_CONTACT_RETRY).await;
            }
        }
        Ok(())
    }

    pub(super) async fn follow_writer(&self, replica: &Replica) {
        let had_copy = self.store().keyword.position() > 0;
        loop {
            // A writer that hangs must not keep a restarted replica from serving its copy.
            let mut reading = std::pin::pin!(self.read_log());
            let outcome = match tokio::time::timeout(START_PATIENCE, &mut reading).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    self.ready.fetch_or(had_copy, Ordering::AcqRel);
                    reading.await
                }
            };
            match outcome {
                Ok(()) => {
                    replica.writer.breaker.succeed();
                    self.ready.store(true, Ordering::Release);
                }
                Err(error) => {
                    replica.writer.breaker.fail(error.to_string());
                    // What it has is the best that there is.
                    self.ready.fetch_or(self.store().keyword.position() > 0, Ordering::AcqRel);
                }
            }
            sleep(FOLLOW_INTERVAL).await;
        }
    }

    /// Takes in everything that the writer has now. It can be found by keyword when this returns. Safe to cancel.
    pub(crate) async fn read_log(&self) -> anyhow::Result<()> {
        let Some(replica) = &self.replica else { return Ok(()) };
        let _following = replica.following.lock().await;
        let mut cursor = self.store().run(|store| store.record.cursor()).await?.unwrap_or_default();
        loop {
            let page = replica.writer.page(cursor).await?;
            ensure!(
                continues(&page, self.store().record.id()),
                "the writer's record has been replaced; this replica keeps its old copy until it is restarted"
            );
            let (before, head) = (cursor, page.head);
            cursor = self
                .change(move |record| record.apply_page(&page).and_then(|()| record.cursor()))
                .await?
                .unwrap_or(head);
            if cursor == head || cursor == before {
                return Ok(());
            }
        }
    }
}
