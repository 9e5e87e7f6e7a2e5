//! `--timeout`, `--max-memory` and Ctrl-C: the only limits that depend on the machine.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use super::cancel::Cancel;
use super::error::{Error, Result};

const MILLISECONDS_BETWEEN_MEMORY_CHECKS: u64 = 20;
const GUARD_POLL: Duration = Duration::from_millis(20);
const LOADING_POLL: Duration = Duration::from_millis(5);
/// How long a loader that was asked to stop gets to clean up.
const LOADING_GRACE: Duration = Duration::from_millis(500);
const LOADING_STACK_BYTES: usize = 16 << 20;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Ends every run of this process as a limit does.
pub(crate) fn interrupt() {
    INTERRUPTED.store(true, Ordering::Relaxed);
}

pub(crate) fn is_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

pub(crate) struct Limits {
    started: Instant,
    timeout: Option<Duration>,
    max_memory: Option<u64>,
    next_memory_check: AtomicU64,
    loader: Arc<Cancel>,
    /// What was hit, and the option that raises it.
    hit: OnceLock<(String, &'static str)>,
}

/// Half of what is free, since a table may double its size between two checks.
fn default_memory() -> Option<u64> {
    let info = std::fs::read_to_string("/proc/meminfo").ok()?;
    let free = info.lines().find_map(|line| line.strip_prefix("MemAvailable:"))?;
    let free = free.trim().trim_end_matches("kB").trim().parse::<u64>().ok()? * 1024;
    let container =
        std::fs::read_to_string("/sys/fs/cgroup/memory.max").ok().and_then(|text| text.trim().parse().ok());
    Some(free.min(container.unwrap_or(u64::MAX)) / 2)
}

impl Limits {
    pub fn start(timeout: Option<Duration>, max_memory: Option<u64>) -> Self {
        Self {
            started: Instant::now(),
            timeout,
            max_memory: max_memory.or_else(default_memory),
            next_memory_check: AtomicU64::new(0),
            loader: Arc::default(),
            hit: OnceLock::new(),
        }
    }

    /// Once true, always true.
    pub fn is_hit(&self) -> bool {
        let elapsed = self.started.elapsed();
        if let Some(timeout) = self.timeout.filter(|&timeout| elapsed >= timeout) {
            self.hit.get_or_init(|| {
                (format!("the time limit of {} seconds was reached", timeout.as_secs_f64()), "--timeout")
            });
        }
        let now = elapsed.as_millis() as u64;
        if now >= self.next_memory_check.load(Ordering::Relaxed) {
            self.next_memory_check.store(now + MILLISECONDS_BETWEEN_MEMORY_CHECKS, Ordering::Relaxed);
            let used = memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem as u64)
                + self.loader.tool_memory();
            if let Some(limit) = self.max_memory.filter(|&limit| used > limit) {
                self.hit.get_or_init(|| {
                    (format!("the memory limit of {} MiB was reached", limit >> 20), "--max-memory")
                });
            }
        }
        self.hit.get().is_some() || is_interrupted()
    }

    /// Runs `load` within the limits, which count the memory of the tools that it starts.
    pub fn watch<T: Send + 'static>(&self, load: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        let (cancel, (sender, receiver)) = (self.loader.clone(), mpsc::channel());
        let loader = std::thread::Builder::new().stack_size(LOADING_STACK_BYTES).spawn(move || {
            cancel.attach();
            drop(sender.send(load()));
        });
        let loader = loader.map_err(|cause| Error::new(format!("cannot start threads: {cause}")))?;
        while !self.is_hit() {
            match receiver.recv_timeout(LOADING_POLL) {
                // Ctrl-C also reaches Yosys and pip, whose failure is then no fault of the input.
                Ok(Err(_)) if is_interrupted() => {}
                Ok(loaded) => return loaded,
                Err(mpsc::RecvTimeoutError::Timeout) => {}
                Err(mpsc::RecvTimeoutError::Disconnected) => {
                    std::panic::resume_unwind(loader.join().expect_err("only a panic sends nothing"))
                }
            }
        }
        self.loader.request();
        drop(receiver.recv_timeout(LOADING_GRACE));
        let reason = self.reason().unwrap_or_default();
        Err(Error::limit(format!("{reason} while the design was loaded")))
    }

    /// Which limit was hit, if any was when [`Self::is_hit`] last looked.
    pub fn reason(&self) -> Option<String> {
        if is_interrupted() {
            return Some("the run was interrupted".into());
        }
        self.hit.get().map(|(reason, _)| reason.clone())
    }

    /// The option that raises the limit of [`Self::reason`].
    pub fn option(&self) -> Option<&'static str> {
        self.hit.get().filter(|_| !is_interrupted()).map(|&(_, option)| option)
    }

    /// Does `work`, and sets `halt` as soon as a limit is hit meanwhile. The prover's loops look at that flag alone.
    pub fn guard<T>(&self, halt: &AtomicBool, work: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                while ended.recv_timeout(GUARD_POLL) == Err(mpsc::RecvTimeoutError::Timeout) {
                    halt.store(self.is_hit(), Ordering::Relaxed);
                }
            });
            work()
        })
    }
}
