//! A meter's intervals, laid over the slots of its days.

use std::ops::Range;

use super::MeterSettings;
use super::intervals::{self, Anchor, Use, hours};
use super::slots::{LocalDay, Slots};
use crate::kinds::series::Point;
use crate::model::{Span, Time};

/// What is known of one slot.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    kwh: f64,
    /// The mean power, if readings cover half of the slot.
    pub kw: Option<f64>,
    /// How much of the slot the readings cover.
    pub hours: f64,
    /// The energy of the largest interval that reaches into the slot and is too long to be split among slots.
    pub gap_kwh: f64,
}

pub struct MeterDay<'a> {
    pub local: &'a LocalDay,
    /// Its readings, among the meter's points.
    pub points: Range<usize>,
    /// One for each slot of the whole day.
    pub cells: Vec<Cell>,
    /// The mean power of the slots that have one.
    pub loads: Vec<f32>,
    pub total_kwh: f64,
    /// How long the readings behind the total last.
    pub counted_hours: f64,
    /// What a register counted in a gap that began on an earlier day and ended on this one.
    pub unknown_kwh: f64,
    pub ignored_readings: usize,
    /// A register's last value that was believed.
    pub anchor: Option<Anchor>,
    /// A register's first reading, taken at midnight, opens the next day and says nothing of this one.
    pub only_opens_the_next: bool,
    /// The interval of readings that tile the day exactly. Such a day owes nothing to its neighbours.
    even_interval: Option<Span>,
}

/// Lays out the days of one window.
pub struct Planner<'a> {
    pub calendar: Vec<LocalDay>,
    pub slots: &'a Slots,
    pub settings: &'a MeterSettings,
}

impl Planner<'_> {
    /// The days that have readings. An interval's energy counts on the day of its reading, so that it counts once.
    pub fn days(&self, points: &[Point], anchor: Option<Anchor>) -> Vec<MeterDay<'_>> {
        let (mut days, mut next) = (Vec::with_capacity(self.calendar.len().min(points.len())), 0);
        while let Some(first) = points.get(next) {
            let day = &self.calendar[self.calendar.partition_point(|day| day.times.end <= first.time)];
            let end = next + points[next..].partition_point(|point| point.time < day.times.end);
            days.push(self.blank(day, points, next..end));
            next = end;
        }
        let register = self.settings.is_cumulative().then(|| intervals::of_register(points, anchor));
        for at in 0..days.len() {
            if self.fill_evenly(&mut days[at], points) {
                continue;
            }
            for point in days[at].points.clone() {
                let used = match &register {
                    Some(uses) => uses[point].clone(),
                    None => intervals::of_interval(points, point, days[at].even_interval, self.settings),
                };
                days[at].note(&points[point], &used, self.longest_interval());
                let Use::Energy { times, kwh } = used else { continue };
                for (other, day) in days.iter_mut().enumerate().take(at + 2).skip(at.saturating_sub(1)) {
                    let reaches = day.local.times.start < times.end && times.start < day.local.times.end;
                    if reaches && (other == at || day.even_interval.is_none()) {
                        self.spread(&mut day.cells, day.local, times.clone(), kwh);
                    }
                }
            }
        }
        let least_hours = 0.499 * hours(self.slots.length);
        for MeterDay { cells, loads, .. } in &mut days {
            cells.iter_mut().for_each(|cell| cell.kw = (cell.hours >= least_hours).then(|| cell.kwh / cell.hours));
            loads.extend(cells.iter().filter_map(|cell| cell.kw).map(|kw| kw as f32));
        }
        days
    }

    /// A short way for the usual day, where each slot has so many whole readings. It says whether this is one.
    fn fill_evenly(&self, day: &mut MeterDay, points: &[Point]) -> bool {
        let (points, times) = (&points[day.points.clone()], &day.local.times);
        let is_usual = times.end - times.start == Span::DAY && points.len().is_multiple_of(day.cells.len());
        let Some(interval) = day.even_interval.filter(|&it| is_usual && it * points.len() as i64 == Span::DAY) else {
            return false;
        };
        let (length, of_a_slot) = (hours(interval), points.len() / day.cells.len());
        for (cell, points) in day.cells.iter_mut().zip(points.chunks_exact(of_a_slot)) {
            for point in points {
                let kwh = if point.attributes.is_power { point.value * length } else { point.value };
                (cell.kwh, cell.hours) = (cell.kwh + kwh, cell.hours + length);
                (day.total_kwh, day.counted_hours) = (day.total_kwh + kwh, day.counted_hours + length);
            }
        }
        day.anchor = points.last().map(Anchor::at);
        true
    }

    /// A longer one is a gap.
    fn longest_interval(&self) -> Span {
        Span::from_micros(self.slots.length.max(Span::HOUR).micros() * 3 / 2)
    }

    fn blank<'a>(&self, day: &'a LocalDay, points: &[Point], own: Range<usize>) -> MeterDay<'a> {
        let points = &points[own.clone()];
        let interval = Span::from_micros((day.times.end - day.times.start).micros() / points.len() as i64);
        let start = day.times.start;
        let first = if self.settings.looks_back() { start + interval - Span::MICROSECOND } else { start };
        let tiles = (0..).zip(points).all(|(at, it)| it.time == first + interval * at);
        let is_stated = self.settings.interval.is_some_and(|stated| stated != interval)
            || points.iter().any(|it| it.attributes.length().is_some_and(|stated| stated != interval));
        let is_even = tiles && interval <= self.longest_interval() && !is_stated && !self.settings.is_cumulative();
        MeterDay {
            local: day,
            points: own,
            cells: vec![Cell::default(); self.slots.in_a_day],
            loads: Vec::with_capacity(self.slots.in_a_day),
            total_kwh: 0.0,
            counted_hours: 0.0,
            unknown_kwh: 0.0,
            ignored_readings: 0,
            anchor: None,
            only_opens_the_next: false,
            even_interval: is_even.then_some(interval),
        }
    }

    fn spread(&self, cells: &mut [Cell], day: &LocalDay, times: Range<Time>, kwh: f64) {
        let length = times.end - times.start;
        day.overlaps(times, self.slots, |slot, overlap| {
            let cell = &mut cells[slot];
            cell.kwh += if overlap == length { kwh } else { kwh * hours(overlap) / hours(length) };
            cell.hours += hours(overlap);
            // A sliver of a gap does not hide what the readings in the rest of the slot say.
            if length > self.longest_interval() && overlap * 2 >= self.slots.length {
                cell.gap_kwh = cell.gap_kwh.max(kwh.abs());
            }
        });
    }
}

impl MeterDay<'_> {
    fn note(&mut self, point: &Point, used: &Use, longest_interval: Span) {
        match used {
            Use::Energy { times, kwh }
                if times.end - times.start > longest_interval && times.start < self.local.times.start =>
            {
                self.unknown_kwh += kwh;
            }
            Use::Energy { times, kwh } => {
                self.total_kwh += kwh;
                self.counted_hours += hours(times.end - times.start);
            }
            Use::Start => self.only_opens_the_next = point.time + Span::MICROSECOND == self.local.times.end,
            Use::Reset | Use::Glitch => self.ignored_readings += 1,
        }
        if *used != Use::Glitch {
            self.anchor = Some(Anchor::at(point));
        }
    }
}
