//! What the proxy's process holds, as seen from outside.

use std::{
    fmt, fs,
    os::unix::fs::FileExt,
    time::{Duration, Instant},
};

use crate::harness::{Proxy, TIME_LIMIT};

/// Makes glibc keep all blocks in one heap, and mark each as free as soon as it is freed.
pub const PLAIN_HEAP: &str =
    "glibc.malloc.arena_max=1:glibc.malloc.mmap_max=0:glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0";
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Gauges {
    pub turns: u64,
    pub tasks: u64,
    pub sockets: u64,
    /// The bytes that are allocated and not freed. The resident size is too coarse to show a small leak.
    pub heap: u64,
    pub resident: u64,
}

impl Gauges {
    #[track_caller]
    pub fn read(proxy: &Proxy) -> Self {
        let (metrics, process) = (proxy.get("/metrics").text, format!("/proc/{}", proxy.process.child.id()));
        let files = fs::read_dir(format!("{process}/fd")).unwrap().filter_map(|fd| fs::read_link(fd.ok()?.path()).ok());
        Self {
            turns: number(&metrics, "ragsplice_open_turns "),
            tasks: number(&metrics, "ragsplice_tasks "),
            sockets: files.filter(|file| file.to_string_lossy().starts_with("socket:")).count() as u64,
            heap: (0..100).find_map(|_| heap_in_use(&process)).expect("the heap is not laid out as glibc's"),
            resident: number(&fs::read_to_string(format!("{process}/status")).unwrap(), "VmRSS:") << 10,
        }
    }

    /// The reading with the fewest tasks among several, since the upkeep starts a few now and then.
    #[track_caller]
    pub fn lowest(proxy: &Proxy) -> Self {
        let readings = (0..5).map(|_| std::thread::sleep(PAUSE)).map(|()| Self::read(proxy));
        readings.min_by_key(|now| (now.tasks, now.sockets)).unwrap()
    }

    /// The first reading that `rests`.
    #[track_caller]
    pub fn once(proxy: &Proxy, rests: impl Fn(&Self) -> bool) -> Self {
        let started = Instant::now();
        loop {
            let now = Self::read(proxy);
            if rests(&now) {
                return now;
            }
            assert!(started.elapsed() < TIME_LIMIT, "not back at the resting level: {now}");
            std::thread::sleep(PAUSE);
        }
    }
}

impl fmt::Display for Gauges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { turns, tasks, sockets, heap, resident } = self;
        write!(
            f,
            "{turns} turns, {tasks} tasks, {sockets} sockets, heap {} KiB, RSS {} KiB",
            heap >> 10,
            resident >> 10
        )
    }
}

/// The number on the line that starts with `label`.
#[track_caller]
fn number(text: &str, label: &str) -> u64 {
    text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()).unwrap().parse().unwrap()
}

/// Walks the heap. Each block's second word is its size, whose lowest bit says that the block before is in use.
/// `None` if the heap changed under the reading.
fn heap_in_use(process: &str) -> Option<u64> {
    let maps = fs::read_to_string(format!("{process}/maps")).unwrap();
    let ranges = maps.lines().filter(|line| line.ends_with("[heap]")).flat_map(|line| line.split([' ', '-']).take(2));
    let bounds: Vec<_> = ranges.map(|address| u64::from_str_radix(address, 16).unwrap()).collect();
    let mut heap = vec![0; (bounds.last()? - bounds[0]) as usize];
    let memory = fs::File::open(format!("{process}/mem")).expect("a test must be allowed to read its child's memory");
    memory.read_exact_at(&mut heap, bounds[0]).ok()?;
    let (mut at, mut previous, mut in_use) = (0, 0, 0);
    while at != heap.len() {
        let word = usize::from_ne_bytes(*heap.get(at + size_of::<usize>()..)?.first_chunk()?);
        in_use += previous * (word & 1);
        previous = Some(word & !7).filter(|size| (1..=heap.len()).contains(size))?;
        at += previous;
    }
    Some(in_use as u64)
}
