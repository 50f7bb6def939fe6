//! Choosing a window from the rate of the rows.

use std::collections::BTreeMap;

use super::Shape;
use crate::model::{Span, Time};

const WANTED_ROWS: u64 = 3_000;
const MINUTES_A_DAY: i64 = 24 * 60;

/// Sizes and slides in minutes.
const LADDER: [(i64, i64); 14] = [
    (5, 1),
    (10, 2),
    (15, 5),
    (30, 5),
    (60, 10),
    (3 * 60, 30),
    (6 * 60, 60),
    (12 * 60, 2 * 60),
    (MINUTES_A_DAY, 4 * 60),
    (3 * MINUTES_A_DAY, MINUTES_A_DAY),
    (7 * MINUTES_A_DAY, MINUTES_A_DAY),
    (28 * MINUTES_A_DAY, 7 * MINUTES_A_DAY),
    (84 * MINUTES_A_DAY, 14 * MINUTES_A_DAY),
    (364 * MINUTES_A_DAY, 91 * MINUTES_A_DAY),
];

/// The slide of the longest rung that is no longer than `size`.
pub(super) fn slide_for(size: Span) -> Span {
    let rung = LADDER.iter().rfind(|(minutes, _)| Span::MINUTE * *minutes <= size);
    rung.map_or(size, |(_, slide)| Span::MINUTE * *slide)
}

fn first_rung(is_long_enough: impl Fn(i64) -> bool) -> Shape {
    let &(size, slide) = LADDER.iter().find(|(size, _)| is_long_enough(*size)).unwrap_or(&LADDER[LADDER.len() - 1]);
    Shape::Sliding { size: Span::MINUTE * size, slide: Span::MINUTE * slide }
}

/// Rows counted by minute, which is the same in any order of arrival.
#[derive(Debug, Default)]
pub struct Rate(BTreeMap<i64, u64>);

impl Rate {
    pub fn add(&mut self, time: Time) {
        *self.0.entry(time.micros().div_euclid(Span::MINUTE.micros())).or_default() += 1;
    }

    pub fn forget_after(&mut self, time: Time) {
        self.0.split_off(&(time.micros().div_euclid(Span::MINUTE.micros()) + 1));
    }

    /// The shortest window in which a typical row has a few thousand others around it.
    /// An input that is smaller than that gets a window that holds all of it.
    pub fn shape(&self) -> Shape {
        let total = self.0.values().sum();
        first_rung(|size| self.typical_rows(size, total) >= WANTED_ROWS.min(total))
    }

    /// The shortest window that would hold a few thousand rows if the stream went on at this rate.
    pub fn projected_shape(&self) -> Shape {
        let minutes = self.0.keys().next_back().zip(self.0.keys().next()).map_or(1, |(last, first)| last - first + 1);
        let total: u64 = self.0.values().sum();
        first_rung(|size| total * size.unsigned_abs() >= WANTED_ROWS * minutes.unsigned_abs())
    }

    /// The median over rows, not over time, so that quiet months between bursts do not count.
    fn typical_rows(&self, size: i64, total: u64) -> u64 {
        let mut stretches: Vec<u64> = Vec::new();
        let mut end = i64::MIN;
        for (&minute, &rows) in &self.0 {
            match stretches.last_mut() {
                Some(stretch) if minute < end => *stretch += rows,
                _ => {
                    end = minute + size;
                    stretches.push(rows);
                }
            }
        }
        stretches.sort_unstable();
        let mut passed = 0;
        let median = stretches.into_iter().find(|rows| {
            passed += rows;
            2 * passed >= total
        });
        median.unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(rows: i64, every: Span) -> String {
        let mut rate = Rate::default();
        (0..rows).for_each(|row| rate.add(Time::EPOCH + every * row));
        rate.shape().to_string()
    }

    #[test]
    fn slower_streams_get_longer_windows() {
        assert_eq!(shape(50_000, Span::MILLISECOND * 50), "window.size=5m window.slide=1m");
        assert_eq!(shape(50_000, Span::SECOND), "window.size=1h window.slide=10m");
        assert_eq!(shape(50_000, Span::MINUTE), "window.size=3d window.slide=1d");
    }

    #[test]
    fn a_small_input_gets_a_window_as_long_as_itself() {
        assert_eq!(shape(100, Span::MINUTE), "window.size=3h window.slide=30m");
    }
}
