//! Probes the dependencies that no request is using, so that their reported health stays current.

use std::{sync::atomic::Ordering, time::Duration};

use futures::future::join_all;
use tokio::time::{sleep, timeout};

use super::Engine;
use crate::breaker::Level;

/// A large record takes minutes to check, and is served meanwhile.
const CHECK_WAIT: Duration = Duration::from_secs(2);
const SEARCH_RETRY: Duration = Duration::from_secs(1);

impl Engine {
    pub(super) async fn watch_health(&self, interval: Duration) {
        tokio::join!(self.check_record(), self.probe_upstreams(interval), self.watch_backlog(2 * interval));
    }

    async fn check_record(&self) {
        // The result is ignored, since the record reports any damage itself.
        timeout(CHECK_WAIT, self.store().run(|store| store.record.check())).await.ok();
        self.is_checked.store(true, Ordering::Release);
        loop {
            sleep(SEARCH_RETRY).await;
            if self.retriever.breaker.condition().state == Level::Down {
                self.retriever.probe().await;
            }
        }
    }

    async fn probe_upstreams(&self, interval: Duration) {
        loop {
            sleep(interval).await;
            let idle = self.upstreams.values().filter(|upstream| upstream.breaker.is_idle_for(interval));
            join_all(idle.map(|upstream| upstream.probe_health())).await;
        }
    }

    /// Reports an embedding backlog that has stalled, since an embedder that hangs gives no error.
    async fn watch_backlog(&self, interval: Duration) {
        let Some(vectors) = &self.retriever.vectors else { return };
        loop {
            let (before, waiting) = (vectors.version(), vectors.known_backlog().await.unwrap_or(0));
            sleep(interval).await;
            if waiting > 0 && before.is_some() && vectors.version() == before {
                let cause = format!("{waiting} passages wait, and none was embedded in {} s", interval.as_secs());
                vectors.backlog_breaker.fail(cause);
            }
        }
    }
}
