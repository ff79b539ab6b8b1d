//! Lets identical searches share one run. It is a task of its own, so no caller waits on another's client.

use std::{collections::HashMap, hash::Hash, sync::Mutex};

use futures::{
    FutureExt,
    future::{BoxFuture, Shared, WeakShared},
};
use tokio_util::task::AbortOnDropHandle;

use crate::sync::lock;

pub(super) struct Runs<K, T>(Mutex<HashMap<K, WeakShared<BoxFuture<'static, Option<T>>>>>);

impl<K, T> Default for Runs<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash + Clone + Send + 'static, T: Clone + Send + Sync + 'static> Runs<K, T> {
    /// Joins the run for `key`, or starts one. It is cancelled when all who wait have left. `None` if it panicked.
    pub(super) fn join<F: Future<Output = T> + Send + 'static>(
        &self,
        key: K,
        start: impl FnOnce(&K) -> F,
    ) -> Shared<BoxFuture<'static, Option<T>>> {
        let mut runs = lock(&self.0);
        // One that has ended may still be held by a caller who has stalled.
        if let Some(run) = runs.get(&key).and_then(WeakShared::upgrade).filter(|run| run.peek().is_none()) {
            return run;
        }
        if runs.len() == runs.capacity() {
            runs.retain(|_, run| run.upgrade().is_some());
        }
        let run = AbortOnDropHandle::new(tokio::spawn(start(&key))).map(Result::ok).boxed().shared();
        runs.extend(run.downgrade().map(|run| (key, run)));
        run
    }
}

#[cfg(test)]
mod tests {
    use std::{future::pending, time::Duration};

    use tokio::{sync::oneshot, time::sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_run_outlives_the_caller_who_began_it_but_not_the_last_one() {
        let runs = Runs::default();
        let first = runs.join("kiln", |_| sleep(Duration::from_secs(1)).map(|()| 1));
        let second = runs.join("kiln", |_| async { 2 });
        drop(first);
        assert_eq!(second.await, Some(1));

        let (alive, ended) = oneshot::channel::<()>();
        drop(runs.join("kiln", |_| pending().map(move |()| (alive, 3).1)));
        assert!(ended.await.is_err());
    }
}
