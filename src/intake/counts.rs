//! Accounting for every event between two checkpoints.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use fitstream_core::model::wording::counted;
use fitstream_core::model::{Forgotten, Outcome, PartitionId, Reject, RejectReason, Span, Tally, Text, Time};
use fitstream_core::tables::{IntakeRow, RejectRow};
use fitstream_io::erasure::{ERASED_DETAIL, mentions};
use fitstream_io::source::{Batch, Frame};

/// A record with many events is repeated with each of their rejects only if it is this short.
const LONGEST_REPEATED_RAW: usize = 1 << 10;
const LONGEST_RAW: usize = 4 << 20;
const WARN_OF_EXCESS_EVERY: Duration = Duration::from_secs(60);

#[derive(Default)]
struct Counts {
    source: Text,
    offsets: (i64, i64),
    times: Option<(Time, Time)>,
    tally: Tally,
    /// What earlier checkpoints counted of records that are now counted anew.
    withdrawn: Tally,
    lost: i64,
    gap: Option<Text>,
}

impl Counts {
    fn net(&self, outcome: Outcome) -> i64 {
        self.tally[outcome] as i64 - self.withdrawn[outcome] as i64
    }
}

#[derive(Default)]
pub struct IntakeCounts {
    partitions: BTreeMap<PartitionId, Counts>,
    latest_times: BTreeMap<PartitionId, Time>,
    rejects: Vec<RejectRow>,
    /// Of the rejects that have not been taken.
    pub reject_bytes: usize,
    /// These three cover the whole run.
    pub tally: Tally,
    pub late: u64,
    pub first_reject: Option<RejectRow>,
    /// The events counted, and those of them that were delayed or late, when that was last judged.
    judged: (u64, u64),
    has_told_of_rejects: bool,
    /// The partition and offset of the latest reject.
    latest_reject: Option<(PartitionId, i64)>,
    /// The events over a limit that no warning has told of, and the detail of the latest.
    excess: Option<(u64, Text)>,
    told_of_excess: Option<Instant>,
}

impl IntakeCounts {
    /// Notes that the offsets `first..=last` have been dealt with.
    pub fn cover(&mut self, source: &Text, partition: PartitionId, first: i64, last: i64) {
        let opened = || Counts { source: source.clone(), offsets: (first, last), ..Counts::default() };
        let offsets = &mut self.partitions.entry(partition).or_insert_with(opened).offsets;
        *offsets = (offsets.0.min(first), offsets.1.max(last));
    }

    fn counts(&mut self, partition: PartitionId) -> &mut Counts {
        self.partitions.get_mut(&partition).expect("offsets are covered before their events are counted")
    }

    pub fn lose(&mut self, partition: PartitionId, offsets: i64, gap: Text) {
        let counts = self.counts(partition);
        counts.lost += offsets;
        counts.gap = Some(gap);
    }

    pub fn count(&mut self, partition: PartitionId, outcome: Outcome) {
        self.counts(partition).tally[outcome] += 1;
        self.tally[outcome] += 1;
    }

    pub fn withdraw(&mut self, partition: PartitionId, outcome: Outcome, events: u64) {
        self.counts(partition).withdrawn[outcome] += events;
    }

    /// Takes back the times of events that have turned out not to be good.
    pub fn end_spans_at(&mut self, end: Time) {
        for Counts { times, .. } in self.partitions.values_mut() {
            *times = times.filter(|&(first, _)| first <= end).map(|(first, last)| (first, last.min(end)));
        }
    }

    /// Notes the times of a batch's good events.
    pub fn span(&mut self, partition: PartitionId, times: impl Iterator<Item = Time>) {
        let mut latest = None;
        let span = &mut self.counts(partition).times;
        for time in times.filter_map(Time::known) {
            *span = Some(span.map_or((time, time), |(first, last)| (first.min(time), last.max(time))));
            latest = Some(time);
        }
        self.latest_times.extend(latest.map(|time| (partition, time)));
    }

    /// `before` is the time of the good event before this one in its batch, if there is one.
    pub fn reject(&mut self, batch: &Batch, frame: &Frame, reject: Reject, before: Option<Time>, keep_raw: bool) {
        let place = Some((batch.partition, frame.offset));
        let is_repeated = std::mem::replace(&mut self.latest_reject, place) == place;
        let keep_raw = keep_raw && (!is_repeated || batch.raw(frame).len() <= LONGEST_REPEATED_RAW);
        let near_time = before.and_then(Time::known).or_else(|| self.latest_times.get(&batch.partition).copied());
        self.enter(batch.partition, RejectRow { near_time, ..reject_row(batch, frame, reject, keep_raw) });
    }

    /// For an event whose record is no longer at hand.
    pub fn reject_event(&mut self, partition: PartitionId, offset: i64, reject: Reject, raw: Option<Text>, time: Time) {
        let row = RejectRow {
            source: self.counts(partition).source.clone(),
            source_partition: partition.number().into(),
            source_offset: offset,
            reason: reject.reason,
            detail: reject.detail.into(),
            raw,
            near_time: Some(time),
        };
        self.enter(partition, row);
    }

    pub fn enter(&mut self, partition: PartitionId, row: RejectRow) {
        self.count(partition, Outcome::Rejected);
        self.late += u64::from(row.reason == RejectReason::Late);
        self.reject_bytes += row.raw.as_ref().map_or(0, |raw| raw.len()) + row.detail.len() + size_of::<RejectRow>();
        if row.reason == RejectReason::OverLimit {
            self.excess = Some((self.excess.as_ref().map_or(1, |(events, _)| events + 1), row.detail.clone()));
        } else {
            self.first_reject.get_or_insert_with(|| row.clone());
        }
        self.rejects.push(row);
    }

    /// Warns of the first reject of a live run, and when over a hundredth of the events since the last warning missed a window.
    pub fn warn(&mut self, is_live: bool, lateness: Span) {
        if let Some(first) =
            self.first_reject.as_ref().filter(|_| is_live && !std::mem::replace(&mut self.has_told_of_rejects, true))
        {
            tracing::warn!(
                "records are being rejected, the first as {}: {}; the rejects table has them all",
                first.reason,
                first.detail
            );
        }
        let is_due = self.told_of_excess.is_none_or(|told| told.elapsed() >= WARN_OF_EXCESS_EVERY);
        if let Some((events, detail)) = self.excess.take_if(|_| is_due) {
            tracing::warn!("rejected {} over a limit, so windows are incomplete: {detail}", counted(events, "event"));
            self.told_of_excess = Some(Instant::now());
        }
        let (total, missed) = (self.tally.total(), self.tally[Outcome::Delayed] + self.late);
        let (events, missing) = (total - self.judged.0, missed - self.judged.1);
        if missing >= 10 && missing * 100 > events {
            let cause = if is_live { "they came late" } else { "an earlier run had published those" };
            tracing::warn!(
                "{missing} of {events} events missed some or all of their windows: {cause}; window.lateness is {lateness}"
            );
        }
        if missing >= 10 || missing == 0 {
            self.judged = (total, missed);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.partitions.is_empty()
    }

    /// Drops the records of forgotten rows from the rejects that have not been taken. They stay counted.
    pub fn erase_rejects(&mut self, forgotten: &Forgotten) {
        for row in self.rejects.iter_mut().filter(|row| row.raw.as_ref().is_some_and(|raw| mentions(raw, forgotten))) {
            (row.raw, row.detail) = (None, ERASED_DETAIL.into());
        }
    }

    pub fn take_rejects(&mut self) -> Vec<RejectRow> {
        self.reject_bytes = 0;
        std::mem::take(&mut self.rejects)
    }

    pub fn take_intake(&mut self, checkpoint: u64, now: Time) -> Vec<IntakeRow> {
        let row = |(partition, counts): (PartitionId, Counts)| IntakeRow {
            source: counts.source.clone(),
            source_partition: partition.number().into(),
            checkpoint: checkpoint as i64,
            committed_at: now,
            first_offset: counts.offsets.0,
            last_offset: counts.offsets.1,
            first_event_time: counts.times.map(|times| times.0),
            last_event_time: counts.times.map(|times| times.1),
            accepted: counts.net(Outcome::Accepted),
            delayed: counts.net(Outcome::Delayed),
            duplicate: counts.net(Outcome::Duplicate),
            skipped: counts.net(Outcome::Skipped),
            rejected: counts.net(Outcome::Rejected),
            lost: counts.lost,
            gap: counts.gap,
        };
        std::mem::take(&mut self.partitions).into_iter().map(row).collect()
    }
}

pub fn reject_row(batch: &Batch, frame: &Frame, reject: Reject, keep_raw: bool) -> RejectRow {
    let raw = || match batch.raw(frame) {
        raw if raw.len() > LONGEST_RAW => String::from_utf8_lossy(&raw[..LONGEST_RAW]).into(),
        _ => batch.raw_text(frame),
    };
    RejectRow {
        source: batch.source.clone(),
        source_partition: batch.partition.number().into(),
        source_offset: frame.offset,
        reason: reject.reason,
        detail: reject.detail.into(),
        raw: keep_raw.then(raw),
        near_time: None,
    }
}
