//! What a run has done so far, for progress, metrics and the summary.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use fitstream_core::model::{PartitionId, StreamId, Tally, Text, Time};
use fitstream_core::pool::lock;

use super::timings::Timings;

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
    pub reports_failed: u64,
    pub partitions: BTreeMap<PartitionId, PartitionFigures>,
    /// The names of the topics, by slot.
    pub topics: Vec<Text>,
    /// Whether the run has started up, and is either working or standing by.
    pub ready: bool,
    pub broker_is_away: bool,
    /// The streams that this process works on.
    pub streams: BTreeSet<StreamId>,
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

    /// Counts a stream as this process's own, until the result is dropped.
    pub fn own(&self, stream: StreamId) -> impl Drop {
        self.figures().streams.insert(stream);
        scopeguard::guard(self, move |stats| {
            let mut figures = stats.figures();
            figures.streams.remove(&stream);
            // What another process reads now must not show here with a stale lag.
            let works_on = !figures.streams.is_empty();
            figures.partitions.retain(|partition, _| works_on && partition.number() != stream.0);
            figures.broker_is_away &= works_on;
        })
    }
}
