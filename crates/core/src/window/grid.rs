//! Where windows start and end.

use std::ops::Range;

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::model::{Span, Time};

/// How a stream is cut into windows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, derive_more::Display)]
#[serde(rename_all = "lowercase")]
pub enum Shape {
    #[display("window.size=all")]
    All,
    #[display("window.size={size} window.slide={slide}")]
    Sliding { size: Span, slide: Span },
}

/// Window `n` ends `n` slides after 1970 began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct WindowIx(pub i64);

impl WindowIx {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    pub fn previous(self) -> Self {
        Self(self.0 - 1)
    }
}

/// `[start, end)` in event time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub index: WindowIx,
    pub start: Time,
    pub end: Time,
}

/// A stretch of time whose events are all in the same windows. Panes sort by time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Pane {
    pub first: WindowIx,
    pub last: WindowIx,
}

impl Pane {
    pub fn shares_a_window_with(self, other: Self) -> bool {
        self.first <= other.last && other.first <= self.last
    }
}

#[derive(Clone, Debug)]
pub struct Grid {
    pub size: Span,
    pub slide: Span,
    zone: TimeZone,
}

impl Grid {
    pub fn new(size: Span, slide: Span, zone: TimeZone) -> Self {
        Self { size, slide, zone }
    }

    pub fn window(&self, index: WindowIx) -> Window {
        Window { index, start: self.start(index), end: self.end(index) }
    }

    pub fn end(&self, index: WindowIx) -> Time {
        self.boundary(self.slide * index.0)
    }

    pub fn start(&self, index: WindowIx) -> Time {
        self.boundary(self.slide * index.0 + self.size * -1)
    }

    /// A slide of whole days follows the local clock, so its days may have 23 or 25 hours.
    fn boundary(&self, since_1970: Span) -> Time {
        let utc = Time::EPOCH + since_1970;
        if self.slide.whole_days().is_none() {
            return utc;
        }
        let local = TimeZone::UTC.to_datetime(utc.timestamp());
        self.zone.to_timestamp(local).map_or(utc, Time::from)
    }

    /// The first window that ends after `time`.
    pub fn first_holding(&self, time: Time) -> WindowIx {
        self.first_past(time, time, |index| self.end(index))
    }

    /// The pane of `time`, and all the times that are in it.
    pub fn pane(&self, time: Time) -> (Pane, Range<Time>) {
        let first = self.first_holding(time);
        let last = self.first_past(time, time + self.size, |index| self.start(index)).previous();
        let times = self.end(first.previous()).max(self.start(last))..self.end(first).min(self.start(last.next()));
        (Pane { first, last }, times)
    }

    /// The first window whose `edge` is after `time`. It ends near `guess`: zones differ by a day at most.
    fn first_past(&self, time: Time, guess: Time, edge: impl Fn(WindowIx) -> Time) -> WindowIx {
        let mut index = WindowIx(guess.micros().div_euclid(self.slide.micros()) + 1);
        while edge(index) <= time {
            index = index.next();
        }
        while edge(index.previous()) > time {
            index = index.previous();
        }
        index
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{at, seeded};

    #[test]
    fn whole_days_end_at_local_midnight_across_a_clock_change() {
        let grid = Grid::new(Span::DAY * 2, Span::DAY, TimeZone::get("Europe/London").unwrap());
        let window = grid.window(grid.first_holding(at("2024-03-31T22:59:00Z")));
        assert_eq!((window.start, window.end), (at("2024-03-30T00:00:00Z"), at("2024-03-31T23:00:00Z")));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_pane_names_exactly_the_windows_that_contain_its_times(
            (unit, zone) in prop::sample::select(vec![(Span::MINUTE, "UTC"), (Span::DAY, "America/Santiago"), (Span::DAY, "Pacific/Kiritimati")]),
            slide in 1..9i64,
            extra in 0..20i64,
            minute in -1_000_000..30_000_000i64,
        ) {
            let grid = Grid::new(unit * (slide + extra), unit * slide, TimeZone::get(zone).unwrap());
            let time = Time::EPOCH + Span::MINUTE * minute;
            let (pane, times) = grid.pane(time);
            for index in (pane.first.0 - 3..pane.last.0 + 3).map(WindowIx) {
                let window = grid.window(index);
                prop_assert_eq!((window.start..window.end).contains(&time), (pane.first..=pane.last).contains(&index));
            }
            prop_assert_eq!(grid.pane(times.start).0, pane);
            prop_assert_eq!(grid.pane(times.end - Span::MICROSECOND).0, pane);
            prop_assert_ne!(grid.pane(times.end).0, pane);
        }
    }
}
