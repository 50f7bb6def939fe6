//! A meter's intervals, laid over the slots of its days.

use std::ops::Range;

use super::intervals::{Anchor, Use, hours};
use super::slots::{LocalDay, Slots};
use crate::kinds::series::Point;
use crate::model::{Span, Time};

/// What is known of one slot.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    kwh: f64,
    /// How much of the slot the readings cover.
    pub hours: f64,
    /// The energy of the largest interval that reaches into the slot and is too long to be split among slots.
    pub gap_kwh: f64,
}

impl Cell {
    /// The mean power, if readings cover half of the slot.
    pub fn kw(&self, slot_hours: f64) -> Option<f64> {
        (self.hours >= 0.499 * slot_hours).then(|| self.kwh / self.hours)
    }
}

pub struct MeterDay<'a> {
    pub day: &'a LocalDay,
    pub points: &'a [Point],
    /// One for each slot of the whole day.
    pub cells: Vec<Cell>,
    pub total_kwh: f64,
    /// How long the readings behind the total last.
    pub counted_hours: f64,
    /// What a register counted in a gap that began on an earlier day and ended on this one.
    pub unknown_kwh: f64,
    pub ignored_readings: usize,
    /// A register's last value that was believed.
    pub anchor: Option<Anchor>,
}

/// The days that have readings. An interval's energy counts on the day of its reading, so that it counts once.
pub fn lay_out<'a>(
    mut points: &'a [Point],
    uses: &[Use],
    calendar: &'a [LocalDay],
    slots: &Slots,
) -> Vec<MeterDay<'a>> {
    let mut days = Vec::new();
    while let Some(first) = points.first() {
        let day = &calendar[calendar.partition_point(|day| day.times.end <= first.time)];
        let own;
        (own, points) = points.split_at(points.iter().take_while(|point| point.time < day.times.end).count());
        days.push(MeterDay {
            day,
            points: own,
            cells: vec![Cell::default(); slots.in_a_day],
            total_kwh: 0.0,
            counted_hours: 0.0,
            unknown_kwh: 0.0,
            ignored_readings: 0,
            anchor: None,
        });
    }
    let longest = slots.length.max(Span::HOUR) * 3;
    let mut uses = uses.iter();
    for at in 0..days.len() {
        for (point, used) in days[at].points.iter().zip(&mut uses) {
            let day = &mut days[at];
            day.ignored_readings += usize::from(matches!(used, Use::Reset | Use::Glitch));
            if *used != Use::Glitch {
                day.anchor = Some(Anchor::at(point));
            }
            let &Use::Energy { ref times, kwh } = used else { continue };
            let (length, today) = (times.end - times.start, &day.day.times);
            let is_gap = length * 2 > longest;
            if is_gap && times.start < today.start {
                day.unknown_kwh += kwh;
            } else {
                day.total_kwh += kwh;
                day.counted_hours += hours(length);
            }
            let (before, after) = (times.start < today.start && at > 0, times.end > today.end && at + 1 < days.len());
            for day in &mut days[at - usize::from(before)..=at + usize::from(after)] {
                day.spread(times.clone(), kwh, is_gap, slots);
            }
        }
    }
    days
}

impl MeterDay<'_> {
    fn spread(&mut self, times: Range<Time>, kwh: f64, is_gap: bool, slots: &Slots) {
        let length = times.end - times.start;
        self.day.overlaps(times, slots, |slot, overlap| {
            let cell = &mut self.cells[slot];
            let share = if overlap == length { 1.0 } else { hours(overlap) / hours(length) };
            cell.kwh += kwh * share;
            cell.hours += hours(overlap);
            // A sliver of a gap does not hide what the readings in the rest of the slot say.
            if is_gap && overlap * 2 >= slots.length {
                cell.gap_kwh = cell.gap_kwh.max(kwh.abs());
            }
        });
    }

    /// A register's first reading, taken at midnight, opens the next day and says nothing of this one.
    pub fn only_opens_the_next(&self) -> bool {
        let at_midnight = matches!(self.points, [only] if only.time + Span::MICROSECOND == self.day.times.end);
        at_midnight && self.counted_hours == 0.0 && self.unknown_kwh == 0.0 && self.ignored_readings == 0
    }
}
