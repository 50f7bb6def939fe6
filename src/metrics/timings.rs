//! How long each stage has taken.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use fitstream_core::model::{Stage, StageObserver};
use fitstream_core::pool::lock;

/// For each stage, the wall-clock time during which any thread was in it.
#[derive(Debug, Default)]
pub struct Timings([Mutex<Timer>; Stage::ALL.len()]);

#[derive(Debug, Default)]
struct Timer {
    spent: Duration,
    threads_in: usize,
    counted_until: Option<Instant>,
}

impl StageObserver for Timings {
    fn enter(&self, stage: Stage) {
        self.timer(stage).threads_in += 1;
    }

    fn leave(&self, stage: Stage) {
        self.timer(stage).threads_in -= 1;
    }
}

impl Timings {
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
