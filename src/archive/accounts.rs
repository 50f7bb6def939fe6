//! Counts of the events that were read, and of those that were rejected.

use std::collections::BTreeMap;
use std::ops::Range;

use fitstream_core::model::{Outcome, RejectReason, Span, Tally, Text, Time};
use fitstream_core::tables::{IntakeRow, RejectRow};
use fitstream_io::error::Result;
use fitstream_io::runtime::wall_clock;
use fitstream_io::tables::Catalogue;
use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::Archive;

/// For time zones, and producers whose clocks run ahead.
const CLOCK_SLACK: Span = Span::from_micros(3 * Span::DAY.micros());

#[derive(Clone, Serialize)]
pub struct Rejected {
    pub events: i64,
    /// The least of their details, which is the same in any order of reading.
    pub example: Text,
}

impl Rejected {
    fn add_to<Key: Ord>(self, counts: &mut BTreeMap<Key, Self>, key: Key) {
        let sum = counts.entry(key).or_insert_with(|| Self { events: 0, example: self.example.clone() });
        sum.events += self.events;
        sum.example = self.example.min(sum.example.clone());
    }
}

/// The `rejects` table, by the place of the first window that ends after the good event before each.
pub struct Rejects(BTreeMap<(usize, RejectReason), Rejected>);

impl Rejects {
    /// Those that can lie at `from` or later. An event is committed after it happens, so older files are not read.
    pub fn read(archive: &Archive, from: Time) -> Result<Self> {
        let first_day = (from.min(wall_clock()) - CLOCK_SLACK).date(&TimeZone::UTC);
        Self::among(archive.recorded_ends()?, archive.snapshots()?, first_day)
    }

    /// All that were committed from a day on.
    pub fn since(first_day: Date, catalogue: &Catalogue) -> Result<BTreeMap<RejectReason, Rejected>> {
        Ok(Self::among(&[], catalogue, first_day)?.of(0..1))
    }

    fn among(ends: &[Time], catalogue: &Catalogue, first_day: Date) -> Result<Self> {
        let mut counts = BTreeMap::new();
        for reject in catalogue.scan::<RejectRow>(Some(first_day))?.flatten_ok() {
            let RejectRow { near_time, reason, detail, .. } = reject?;
            let window = near_time.map_or(0, |time| ends.partition_point(|&end| end <= time));
            Rejected { events: 1, example: detail }.add_to(&mut counts, (window, reason));
        }
        Ok(Self(counts))
    }

    pub fn of(&self, windows: Range<usize>) -> BTreeMap<RejectReason, Rejected> {
        let mut counts = BTreeMap::new();
        for ((_, reason), rejected) in self.0.iter().filter(|((window, _), _)| windows.contains(window)) {
            rejected.clone().add_to(&mut counts, *reason);
        }
        counts
    }
}

/// The sums of the `intake` table.
#[derive(Default)]
pub struct Intake {
    pub events: Tally,
    pub lost: i64,
    pub last_commit: Option<Time>,
}

impl Intake {
    /// Of the commits from a day on, or else of all.
    pub fn read(catalogue: &Catalogue, first_day: Option<Date>) -> Result<Self> {
        let mut intake = Self::default();
        for row in catalogue.scan::<IntakeRow>(first_day)?.flatten_ok() {
            let row = row?;
            let counts = [row.accepted, row.delayed, row.duplicate, row.skipped, row.rejected];
            // A count is negative where a file was read again, and some of it has moved to another outcome.
            for (&outcome, events) in Outcome::ALL.iter().zip(counts) {
                intake.events[outcome] = intake.events[outcome].saturating_add_signed(events);
            }
            intake.lost += row.lost;
            intake.last_commit = intake.last_commit.max(Some(row.committed_at));
        }
        Ok(intake)
    }
}
