//! Where the time goes. Timings are only reported and never shape a result.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::named_enum;

named_enum! {
    pub enum Stage {
        Decode = "decode",
        Admit = "admit",
        Rows = "rows",
        Fits = "fits",
        Cluster = "cluster",
        Describe = "describe",
        Write = "write",
        Commit = "commit",
    }
}

/// Wall-clock time spent in each stage so far.
#[derive(Debug, Default)]
pub struct Timings([AtomicU64; Stage::ALL.len()]);

impl Timings {
    pub fn measure<T>(&self, stage: Stage, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        self.0[stage as usize].fetch_add(started.elapsed().as_nanos() as u64, Relaxed);
        result
    }

    pub fn spent(&self, stage: Stage) -> Duration {
        Duration::from_nanos(self.0[stage as usize].load(Relaxed))
    }
}
