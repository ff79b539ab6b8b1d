//! One budget for the memory that requests and the reading of files may hold at a time.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

const MAX_DEFAULT_BYTES: u64 = 1 << 30;
/// The limit of a container, under cgroups 2 and 1.
const CGROUP_FILES: [&str; 2] = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
/// The part of each share that is not counted, so that small requests pass while large ones have used the budget up.
const FREE_BYTES: usize = 1 << 20;
const RETRY: Duration = Duration::from_millis(20);

#[derive(Debug)]
pub(crate) struct Budget {
    pub total: usize,
    used: AtomicUsize,
}

/// What one request or file holds. It is given back when this is dropped.
#[derive(Debug)]
pub(crate) struct Share {
    budget: Arc<Budget>,
    bytes: AtomicUsize,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Shortfall {
    /// Other shares hold too much at the moment.
    ForNow,
    /// The share would exceed the whole budget.
    ForEver,
}

impl Budget {
    /// The default is a third of what the process may use, which leaves room for the indexes and the allocator.
    pub(crate) fn new(total: Option<usize>) -> Arc<Self> {
        let containers = CGROUP_FILES.iter().filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok());
        #[cfg(unix)]
        let containers = containers.chain(rlimit::Resource::DATA.get_soft().ok());
        let default = containers.map(|limit: u64| limit / 3).fold(MAX_DEFAULT_BYTES, u64::min);
        Arc::new(Self { total: total.unwrap_or(default as usize), used: AtomicUsize::new(0) })
    }

    pub(crate) fn used(&self) -> usize {
        self.used.load(Ordering::Acquire)
    }

    pub(crate) fn share(self: &Arc<Self>) -> Share {
        Share { budget: Arc::clone(self), bytes: AtomicUsize::new(0) }
    }

    /// Blocks until `bytes` are free. A share larger than the budget waits until the whole budget is free.
    pub(crate) fn wait_for(self: &Arc<Self>, bytes: usize) -> Share {
        let share = self.share();
        while share.set(bytes.min(self.total)).is_err() {
            std::thread::sleep(RETRY);
        }
        share
    }
}

/// Limits how much freed memory glibc keeps. By default it keeps that of large requests, in eight heaps for each core.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the standard library cannot tune the allocator")]
pub(crate) fn tune_allocator() {
    let heaps = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 64) as libc::c_int;
    for (setting, value) in
        [(libc::M_ARENA_MAX, heaps), (libc::M_MMAP_THRESHOLD, 4 << 20), (libc::M_TRIM_THRESHOLD, 8 << 20)]
    {
        // SAFETY: it takes two numbers, and is called before any other thread has started.
        unsafe { libc::mallopt(setting, value) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub(crate) fn tune_allocator() {}

impl Share {
    /// Grows or shrinks it. One task at a time may call this.
    ///
    /// A share that cannot grow is given up in the same step, so that of several that grow together, one always can.
    pub(crate) fn set(&self, bytes: usize) -> Result<(), Shortfall> {
        let Budget { total, used } = &*self.budget;
        let (old, new) = (self.bytes.load(Ordering::Acquire), bytes.saturating_sub(FREE_BYTES));
        let mut granted = old;
        if new != old {
            let change = |used: usize| {
                granted = if new <= total - (used - old) { new } else { 0 };
                Some(used - old + granted)
            };
            used.fetch_update(Ordering::AcqRel, Ordering::Acquire, change).ok();
            self.bytes.store(granted, Ordering::Release);
        }
        match granted == new {
            true => Ok(()),
            false if new > *total => Err(Shortfall::ForEver),
            false => Err(Shortfall::ForNow),
        }
    }

    /// Whether the share exceeds `FREE_BYTES`, and so counts against the budget.
    pub(crate) fn is_large(&self) -> bool {
        self.bytes.load(Ordering::Acquire) > 0
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0).ok();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_refused_past_the_total_and_give_their_bytes_back() {
        let budget = Budget::new(Some(100));
        let (first, second) = (budget.share(), budget.share());
        assert_eq!(first.set(FREE_BYTES + 101), Err(Shortfall::ForEver));
        assert_eq!(first.set(FREE_BYTES + 100), Ok(()));
        assert_eq!([second.set(FREE_BYTES + 1), second.set(FREE_BYTES)], [Err(Shortfall::ForNow), Ok(())]);
        drop(first);
        assert_eq!((second.set(FREE_BYTES + 1), budget.used()), (Ok(()), 1));
    }
}
