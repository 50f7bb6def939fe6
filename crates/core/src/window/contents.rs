//! Held events, counted by what their memory grows with.

use std::ops::{Add, Sub};

/// Counts of each part, or else what one of each costs in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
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
        let Self { events, rows, values, columns, bytes } = self.zip(each, |count, cost| count * cost);
        events + rows + values + columns + bytes
    }

    #[inline]
    fn zip(self, other: Self, join: impl Fn(usize, usize) -> usize) -> Self {
        Self {
            events: join(self.events, other.events),
            rows: join(self.rows, other.rows),
            values: join(self.values, other.values),
            columns: join(self.columns, other.columns),
            bytes: join(self.bytes, other.bytes),
        }
    }
}

impl Add for Contents {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        self.zip(other, usize::add)
    }
}

impl Sub for Contents {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self.zip(other, usize::sub)
    }
}
