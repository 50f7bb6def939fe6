//! What a run has done so far, for progress and the summary, and in Prometheus's format.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Mutex, MutexGuard};

use fitstream_core::model::{Outcome, PartitionId, Stage, StreamId, Tally, Text, Time};
use fitstream_core::pool::lock;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;

use super::timings::Timings;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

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
    /// Those that are committed.
    pub alerts: u64,
    pub alerts_sent: u64,
    /// By the place of the destination.
    pub alerts_waiting: BTreeMap<usize, usize>,
    pub partitions: BTreeMap<PartitionId, PartitionFigures>,
    /// The names of the topics, by slot.
    pub topics: Vec<Text>,
    /// Whether the run has started up, and is either working or standing by.
    pub ready: bool,
    pub broker_is_away: bool,
    /// The streams that this process works on.
    pub streams: BTreeSet<StreamId>,
    /// How often it has taken one up.
    pub streams_taken: u64,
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
        self.figures().streams_taken += 1;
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

type Labels = Vec<(&'static str, String)>;
type Samples = Vec<(Labels, f64)>;

fn seconds(time: Time) -> f64 {
    time.micros() as f64 / 1e6
}

fn labelled<L: ToString>(label: &'static str, values: impl IntoIterator<Item = (L, f64)>) -> Samples {
    values.into_iter().map(|(name, value)| (vec![(label, name.to_string())], value)).collect()
}

/// Built for each request, so that a partition that has moved away leaves no series behind.
pub fn render(stats: &Stats, ready: bool) -> String {
    let figures = stats.figures().clone();
    let mut registry = Registry::with_prefix("fitstream");

    let outcomes = Outcome::ALL.iter().map(|&outcome| (outcome, figures.events[outcome] as f64));
    let stages = Stage::ALL.iter().map(|&stage| (stage, stats.timings.spent(stage).as_secs_f64()));
    for (name, help, samples) in [
        ("events", "Committed events by outcome", labelled("outcome", outcomes)),
        ("stage_seconds", "Time spent in each stage", labelled("stage", stages)),
    ] {
        let family = Family::<Labels, Counter<f64, AtomicU64>>::default();
        for (labels, value) in samples {
            family.get_or_create(&labels).inc_by(value);
        }
        registry.register(name, help, family);
    }
    for (name, help, count) in [
        ("records_read", "Records read, whether committed or not", figures.records),
        ("late_events", "Rejected events that had missed all their windows", figures.late),
        ("windows_published", "Windows published", figures.windows_published),
        ("checkpoints", "Checkpoints committed", figures.checkpoints),
        ("reports_failed", "Scheduled reports that could not be made", figures.reports_failed),
        ("alerts", "Alerts committed", figures.alerts),
        ("alerts_sent", "Alerts that a webhook or topic has taken", figures.alerts_sent),
    ] {
        registry.register(name, help, ConstCounter::new(count));
    }

    let partitions = figures.partitions.iter().map(|(partition, own)| {
        let topic = figures.topics.get(partition.topic().0 as usize).filter(|_| figures.topics.len() > 1);
        let topic = topic.map(|topic| ("topic", topic.to_string()));
        (topic.into_iter().chain([("partition", partition.number().to_string())]).collect::<Labels>(), own)
    });
    let lags = partitions.clone().filter_map(|(labels, own)| Some((labels, own.lag? as f64)));
    let waiting = figures.alerts_waiting.iter().map(|(place, &alerts)| (place, alerts as f64));
    let clocks = partitions.filter_map(|(labels, own)| Some((labels, seconds(own.clock?))));
    for (name, help, samples) in [
        ("partition_lag", "Offsets not read yet", lags.collect::<Samples>()),
        ("partition_clock_seconds", "The partition's event time, since 1970", clocks.collect()),
        ("alerts_waiting", "Alerts that a destination lacked when it was last tried", labelled("destination", waiting)),
    ] {
        let family = Family::<Labels, Gauge<f64, AtomicU64>>::default();
        for (labels, value) in samples {
            family.get_or_create(&labels).set(value);
        }
        registry.register(name, help, family);
    }
    if let Some(end) = figures.latest_window {
        let help = "The end of the last window published, since 1970";
        registry.register("latest_window_end_seconds", help, ConstGauge::new(seconds(end)));
    }
    let streams = ConstGauge::new(figures.streams.len() as f64);
    registry.register("streams", "Streams that this process works on; 0 on a standby", streams);
    registry.register("ready", "1 while the broker and the store answer", ConstGauge::new(f64::from(ready)));

    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &registry).expect("strings grow");
    text
}
