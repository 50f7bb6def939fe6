//! Where a day's slots and opening hours lie in real time.

use std::ops::Range;

use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::opening::OpeningHours;
use super::slots::{DayNumber, FINEST, MINUTES_A_DAY, Slots};
use crate::model::{Span, Time};
use crate::window::Window;

pub struct LocalDay {
    pub date: Date,
    /// The date as ids spell it.
    pub name: String,
    pub number: DayNumber,
    pub times: Range<Time>,
    open: Vec<Range<Time>>,
    /// The share of each slot that is outside the opening hours.
    pub closed_slots: Vec<f64>,
    /// On a day when the clocks change, the slot of each five minutes.
    changed: Option<Vec<usize>>,
}

impl LocalDay {
    fn of(date: Date, slots: &Slots, opening: &OpeningHours, zone: &TimeZone) -> Self {
        let times = Time::start_of(date, zone)..Time::start_of(date.tomorrow().unwrap_or(date), zone);
        let changed = (times.end - times.start != Span::DAY).then(|| {
            let starts = (0..).map(|step| times.start + FINEST * step).take_while(|&time| time < times.end);
            let clocks = starts.map(|time| zone.to_datetime(time.timestamp()));
            let minutes = clocks.map(|clock| clock.hour() as usize * 60 + clock.minute() as usize);
            minutes.map(|minute| minute * slots.in_a_day / MINUTES_A_DAY as usize).collect()
        });
        let (name, number, open) = (date.to_string(), DayNumber::of(date), opening.on(date, zone));
        let day = Self { date, name, number, times, open, closed_slots: Vec::new(), changed };
        let (mut all, mut open) = (vec![0; slots.in_a_day], vec![0; slots.in_a_day]);
        day.overlaps(day.times.clone(), slots, |slot, span| all[slot] += span.micros());
        day.open.iter().for_each(|times| day.overlaps(times.clone(), slots, |slot, span| open[slot] += span.micros()));
        let closed_slots = open.into_iter().zip(all).map(|(open, all)| 1.0 - open as f64 / all.max(1) as f64).collect();
        Self { closed_slots, ..day }
    }

    pub fn all_of(window: Window, slots: &Slots, opening: &OpeningHours, zone: &TimeZone) -> Vec<Self> {
        let dates = std::iter::successors(Some(window.start.date(zone)), |date| date.tomorrow().ok());
        dates.map(|date| Self::of(date, slots, opening, zone)).take_while(|day| day.times.start < window.end).collect()
    }

    /// The share of an interval's part on this day that is outside the opening hours.
    #[inline]
    pub fn closed_share(&self, times: &Range<Time>) -> f64 {
        let within =
            |part: &Range<Time>| (times.end.min(part.end).micros() - times.start.max(part.start).micros()).max(0);
        match (self.open.iter().map(within).sum::<i64>(), within(&self.times)) {
            (0, _) => 1.0,
            (open, all) if open >= all => 0.0,
            (open, all) => 1.0 - open as f64 / all as f64,
        }
    }

    /// Calls `each` with every slot that `times` reaches into on this day, and for how long.
    #[inline]
    pub fn overlaps(&self, times: Range<Time>, slots: &Slots, mut each: impl FnMut(usize, Span)) {
        let (mut from, until) = (times.start.max(self.times.start), times.end.min(self.times.end));
        let piece = if self.changed.is_some() { FINEST } else { slots.length };
        let mut at = (from - self.times.start).micros() / piece.micros();
        while from < until {
            let to = until.min(self.times.start + piece * (at + 1));
            each(self.changed.as_ref().map_or(at as usize, |slots| slots[at as usize]), to - from);
            (from, at) = (to, at + 1);
        }
    }
}
