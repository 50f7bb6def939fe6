//! Held events, counted by what their memory grows with.

use derive_more::{Add, Sub};

/// Counts of each part, or else what one of each costs in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Add, Sub)]
pub struct Contents {
    pub events: usize,
    /// Posts, records, meter-days or tickers.
    pub rows: usize,
    /// The feature values of all rows.
    pub values: usize,
    /// Distinct feature values, or meters.
    pub columns: usize,
    /// Of text, with the copies that are made of it.
    pub bytes: usize,
}

impl Contents {
    pub const NONE: Self = Self { events: 0, rows: 0, values: 0, columns: 0, bytes: 0 };

    #[inline]
    pub fn cost(self, each: Self) -> usize {
        let Self { events, rows, values, columns, bytes } = self;
        events * each.events + rows * each.rows + values * each.values + columns * each.columns + bytes * each.bytes
    }
}
