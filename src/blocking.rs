//! Bounds the threads that blocking work takes. Queued work is skipped if its caller has left.

use std::sync::LazyLock;

use tokio::{
    sync::Semaphore,
    task::{JoinError, spawn_blocking},
};

/// For work that may wait for a disk or a lock.
pub(crate) static WAITING: LazyLock<Pool> = LazyLock::new(|| Pool(Semaphore::new(24)));
/// For the steps of searches, which keep a core busy.
pub(crate) static SEARCHING: LazyLock<Pool> =
    LazyLock::new(|| Pool(Semaphore::new(4 + std::thread::available_parallelism().map_or(1, usize::from))));

pub(crate) struct Pool(Semaphore);

impl Pool {
    pub(crate) async fn run<T: Send + 'static>(
        &'static self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, JoinError> {
        let permit = self.0.acquire().await;
        spawn_blocking(move || (work(), permit).0).await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        atomic::{AtomicBool, Ordering},
        mpsc::channel,
    };

    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn abandoned_work_keeps_its_place_until_it_ends_and_is_skipped_if_it_had_none() {
        static POOL: Pool = Pool(Semaphore::const_new(1));
        static HAS_RUN: AtomicBool = AtomicBool::new(false);
        let (release, held) = channel::<()>();
        assert!(POOL.run(move || held.recv()).now_or_never().is_none());
        assert!(POOL.run(|| HAS_RUN.store(true, Ordering::Release)).now_or_never().is_none());
        drop(release);
        assert!(!POOL.run(|| HAS_RUN.load(Ordering::Acquire)).await.unwrap());
    }
}
