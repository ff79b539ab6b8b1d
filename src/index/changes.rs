//! Tells a follower when to look at the record again.

use std::time::Duration;

use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

/// How often a SQLite record is checked for what other processes wrote.
pub(crate) const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// With notifications, the timer only serves work that was put off, such as a job that a dead instance has left.
const NOTIFIED_INTERVAL: Duration = Duration::from_secs(1);
/// The wait that gathers a burst of writes into one step.
const GATHER: Duration = Duration::from_millis(20);

pub(crate) struct Changes(pub(super) Option<watch::Receiver<()>>);

impl Changes {
    /// Waits until the record may have changed since the last call ended.
    pub(crate) async fn next(&mut self) {
        let Some(notifications) = &mut self.0 else { return sleep(POLL_INTERVAL).await };
        sleep(GATHER).await;
        timeout(NOTIFIED_INTERVAL, notifications.changed()).await.ok();
    }
}
