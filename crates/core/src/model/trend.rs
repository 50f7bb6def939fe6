//! Whether a cluster has grown or faded between two windows.

use super::named_enum;

/// By how much a cluster's share must change.
const NOTABLE_RATIO: f64 = 1.2;
/// A count varies by about its square root, and a change within this many of those is chance.
const NOTABLE_DEVIATIONS: f64 = 2.0;
const FEWEST_NOTABLE_ROWS: f64 = 3.0;

named_enum! {
    pub enum Trend { Growing = "growing", Steady = "steady", Fading = "fading" }
}

impl Trend {
    /// Of a cluster that has `size` of a window's `rows`, and had `share_before` of an earlier window's.
    pub fn of(size: i64, rows: i64, share_before: f64) -> Self {
        let (size, expected) = (size as f64, share_before * rows as f64);
        let noise = (NOTABLE_DEVIATIONS * expected.sqrt()).max(FEWEST_NOTABLE_ROWS);
        match size / expected {
            _ if (size - expected).abs() < noise => Self::Steady,
            NOTABLE_RATIO.. => Self::Growing,
            ratio if ratio <= NOTABLE_RATIO.recip() => Self::Fading,
            _ => Self::Steady,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Trend::{self, Fading, Growing, Steady};

    #[test]
    fn a_change_must_be_a_fifth_and_more_than_chance() {
        assert_eq!([800, 900, 1150, 1250].map(|size| Trend::of(size, 4000, 0.25)), [Fading, Steady, Steady, Growing]);
        assert_eq!([15, 16, 34, 35].map(|size| Trend::of(size, 100, 0.25)), [Fading, Steady, Steady, Growing]);
        assert_eq!([3, 4].map(|size| Trend::of(size, 4, 0.25)), [Steady, Growing]);
    }
}
