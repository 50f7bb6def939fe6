//! What a run has done so far, for progress, metrics and the summary.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use crate::model::{Outcome, PartitionId, Tally, Time, Timings};
use crate::runtime::lock;

#[derive(Default)]
pub struct Stats {
    pub timings: Arc<Timings>,
    figures: Mutex<Figures>,
}

#[derive(Clone, Debug, Default)]
pub struct Figures {
    /// Records read, whether committed or not.
    pub records: u64,
    pub windows_closed: u64,
    /// Events whose outcome is committed.
    pub events: Tally,
    pub late: u64,
    pub windows_published: u64,
    pub latest_window: Option<Time>,
    pub checkpoints: u64,
    pub partitions: BTreeMap<PartitionId, PartitionFigures>,
    /// Whether the run has started up, and is either working or standing by.
    pub ready: bool,
    /// The streams that this process works on.
    pub streams: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct PartitionFigures {
    pub lag: Option<i64>,
    pub clock: Option<Time>,
}

impl Stats {
    pub fn figures(&self) -> MutexGuard<'_, Figures> {
        lock(&self.figures)
    }
}

impl Figures {
    /// Adds what has come to `now` since `before`.
    pub(super) fn add_events(&mut self, before: Tally, now: Tally) {
        Outcome::ALL.iter().for_each(|&outcome| self.events[outcome] += now[outcome] - before[outcome]);
    }
}
