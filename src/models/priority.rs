//! Keeps a model from delaying the streams that share its core.

/// Makes the calling thread yield to the relay. It cannot be undone.
///
/// Only Linux keeps a niceness for each thread, so elsewhere this does nothing.
pub(super) fn lower() {
    #[cfg(target_os = "linux")]
    {
        /// About a tenth of a contested core. At 5, an ingest still nearly doubled the streams' longest gaps.
        const NICENESS: libc::c_int = 10;
        // If a sandbox refuses, the work merely runs at the usual priority.
        #[expect(unsafe_code, reason = "std has no call for this, and `nice` touches no memory")]
        let _ = unsafe { libc::nice(NICENESS) };
    }
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    fn niceness() -> i32 {
        let stat = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
        let (_, after_name) = stat.rsplit_once(')').unwrap();
        after_name.split_whitespace().nth(16).unwrap().parse().unwrap()
    }

    #[test]
    fn only_the_calling_thread_is_lowered() {
        let before = niceness();
        let lowered = std::thread::spawn(|| {
            super::lower();
            niceness()
        });
        assert_eq!(lowered.join().unwrap(), (before + 10).min(19));
        assert_eq!(niceness(), before);
    }
}
