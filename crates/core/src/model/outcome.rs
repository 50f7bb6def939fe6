//! What became of an event, and why a row has no cluster.

use std::fmt;
use std::ops::{Index, IndexMut};

use super::named_enum;
use super::wording::abridged;

/// A detail may quote a record's field names, once for each of its events.
const LONGEST_DETAIL: usize = 1_000;

named_enum! {
    /// Every event that is read has exactly one of these.
    pub enum Outcome {
        Accepted = "accepted",
        /// It missed some of its windows and counts in the others. A reading that missed all still counts in history.
        Delayed = "delayed",
        Duplicate = "duplicate",
        /// A tombstone, a delete notice, a like, or a row that was forgotten.
        Skipped = "skipped",
        Rejected = "rejected",
    }
}

/// Events counted by outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally([u64; Outcome::ALL.len()]);

impl Tally {
    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }
}

impl Index<Outcome> for Tally {
    type Output = u64;

    fn index(&self, outcome: Outcome) -> &u64 {
        &self.0[outcome as usize]
    }
}

impl IndexMut<Outcome> for Tally {
    fn index_mut(&mut self, outcome: Outcome) -> &mut u64 {
        &mut self.0[outcome as usize]
    }
}

named_enum! {
    /// The `reason` of a row of `rejects`.
    pub enum RejectReason {
        Malformed = "malformed",
        TooLarge = "too_large",
        MissingField = "missing_field",
        BadValue = "bad_value",
        BadTime = "bad_time",
        Future = "future",
        Late = "late",
        /// Its window had no room for it.
        OverLimit = "over_limit",
    }
}

/// Why a record, or one event of it, goes to the `rejects` table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reject {
    pub reason: RejectReason,
    /// The cause and the fix. It never quotes a post's text, which may be barred from the output.
    pub detail: String,
}

impl Reject {
    pub fn new(reason: RejectReason, detail: impl fmt::Display) -> Self {
        Self { reason, detail: abridged(&detail.to_string(), LONGEST_DETAIL).into_owned() }
    }
}

named_enum! {
    /// Why a row is in no cluster.
    pub enum Reason {
        /// Nothing is left of it, as of a post of stop words and links.
        NoFeatures = "no_features",
        /// Too few rows are like it to make a cluster.
        TooFewAlike = "too_few_alike",
        /// FITS selected none of its feature values.
        NoSelectedFeatures = "no_selected_features",
        /// It is too unlike even its nearest cluster.
        WeakFit = "weak_fit",
        /// The rows that it was grouped with share no more than chance would give them.
        Chatter = "chatter",
        /// FITS left it out, and the method clusters the core alone.
        OutsideCore = "outside_core",
        /// DBSCAN found it in no dense region.
        Noise = "noise",
        /// Too many of its readings or prices are missing.
        TooLittleData = "too_little_data",
        /// Its meter or ticker has two values for many times, and a column tells them apart.
        ConflictingReadings = "conflicting_readings",
        /// Its readings only climb, as a register's do, and the settings do not say that it is one.
        LooksCumulative = "looks_cumulative",
        /// Its meter's readings are days apart, as bills are.
        LongerThanADay = "longer_than_a_day",
        /// No window has held it, because it came after they had closed. Only history has such rows.
        Late = "late",
    }
}
