//! Where the time goes. Timings are only reported and never shape a result.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::named_enum;
use crate::runtime::lock;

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

/// For each stage, the wall-clock time during which any thread was in it.
#[derive(Debug, Default)]
pub struct Timings([Mutex<Timer>; Stage::ALL.len()]);

#[derive(Debug, Default)]
struct Timer {
    spent: Duration,
    threads_in: usize,
    counted_until: Option<Instant>,
}

impl Timings {
    pub fn measure<T>(&self, stage: Stage, work: impl FnOnce() -> T) -> T {
        self.timer(stage).threads_in += 1;
        let result = work();
        self.timer(stage).threads_in -= 1;
        result
    }

    pub fn spent(&self, stage: Stage) -> Duration {
        self.timer(stage).spent
    }

    /// The stage's timer, brought up to now.
    fn timer(&self, stage: Stage) -> MutexGuard<'_, Timer> {
        let (mut timer, now) = (lock(&self.0[stage as usize]), Instant::now());
        if let Some(before) = timer.counted_until.replace(now).filter(|_| timer.threads_in > 0) {
            timer.spent += now.saturating_duration_since(before);
        }
        timer
    }
}
