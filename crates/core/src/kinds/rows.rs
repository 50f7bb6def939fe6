//! A window's rows, as a kind hands them to the engine, and a cluster, as it is handed back.

use std::sync::Arc;

use jiff::civil::Date;

use crate::cluster::Defining;
use crate::matrix::{Patterns, RowIx};
use crate::model::{Kept, Reason, Text, Time};

/// Of text that goes into `members`: in its column, in a page of Parquet, and in the growing file.
pub const COPIES_WHEN_WRITTEN: usize = 5;
/// In bytes. A window of small clusters would otherwise copy all its text into `clusters`.
pub const LONGEST_EXAMPLE: usize = 2_000;

/// What a text takes on the heap, where only a long one is.
pub fn bytes_of_text(text: &Text) -> usize {
    if text.is_heap_allocated() { text.len() + text.len() / 8 + 16 } else { 0 }
}

pub fn bytes_of_pairs(pairs: &[(Text, Text)]) -> usize {
    size_of_val(pairs) + pairs.iter().map(|(name, value)| bytes_of_text(name) + bytes_of_text(value)).sum::<usize>()
}

pub fn bytes_of_kept(kept: &Kept) -> usize {
    kept.0.as_deref().map_or(0, bytes_of_pairs)
}

pub struct Rows {
    /// In an order that does not depend on arrival.
    pub rows: Vec<Row>,
    pub patterns: Patterns,
    /// The names of the steps of a cluster's profile, such as slots or dates.
    pub steps: Vec<Text>,
}

pub struct Row {
    /// Unique within the window.
    pub id: Text,
    pub time: Time,
    /// Its pattern, or why it is not clustered.
    pub pattern: Result<RowIx, Reason>,
    pub text: Option<Text>,
    pub kept: Kept,
    pub series: Option<Box<SeriesFacts>>,
}

impl Row {
    /// The text that it brings to `members`, apart from its feature values.
    pub fn written_bytes(&self) -> usize {
        self.id.len() + bytes_of_kept(&self.kept)
    }
}

/// Gives the rows that are to be clustered their patterns, in order. Until then any pattern marks such a row.
pub fn set_patterns(rows: &mut [Row], patterns: Vec<RowIx>) {
    rows.iter_mut().flat_map(|row| &mut row.pattern).zip(patterns).for_each(|(slot, pattern)| *slot = pattern);
}

/// The columns of `members` that only meter-days and tickers have.
#[derive(Clone, Debug, Default)]
pub struct SeriesFacts {
    pub entity: Option<Text>,
    pub local_date: Option<Date>,
    pub readings: Option<i64>,
    pub total_kwh: Option<f64>,
    pub base_kwh: Option<f64>,
    pub expected_kwh: Option<f64>,
    pub unusual: Option<bool>,
    /// A character for each slot of a meter-day: `1` on, `0` off, `?` unknown.
    pub slots: Option<Text>,
    pub unknown_kwh: Option<f64>,
    pub ignored_readings: Option<i64>,
    /// The row's price or load at each step, for its cluster's profile. NaN is missing.
    pub levels: Option<Arc<[f64]>>,
}

/// A cluster that is yet to be described.
#[derive(Default)]
pub struct Gathered {
    /// Positions in [`Rows::rows`], best fit first.
    pub members: Vec<usize>,
    /// Ascending.
    pub patterns: Vec<RowIx>,
    pub defining: Vec<Defining>,
}

#[derive(Default)]
pub struct Description {
    pub label: Text,
    pub examples: Vec<Text>,
    pub profile: Option<Vec<f64>>,
    pub on_share: Option<f64>,
}
