//! A meter's intervals, laid over the slots of its days.

use std::ops::Range;

use jiff::civil::Date;

use super::MeterSettings;
use super::history::{Conduct, DayNumber};
use super::intervals::{self, Anchor, Use, hours};
use super::slots::{LocalDay, Slots};
use crate::kinds::series::Point;
use crate::model::{Kept, Span, Text, Time};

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

pub struct MeterDay {
    pub id: Text,
    pub date: Date,
    pub number: DayNumber,
    pub start: Time,
    pub end: Time,
    pub readings: usize,
    pub kept: Kept,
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
    /// How it was judged in the latest window, if it had enough slots.
    pub conduct: Option<Conduct>,
    /// The interval of readings that tile the day exactly. Such a day owes nothing to its neighbours.
    even_interval: Option<Span>,
}

/// Lays out the days of one window.
pub struct Planner<'a> {
    pub calendar: Vec<LocalDay>,
    pub slots: &'a Slots,
    pub settings: &'a MeterSettings,
}

/// A day whose readings are yet to be laid out: its place among the days, and theirs among the points.
struct Pending<'a> {
    at: usize,
    day: &'a LocalDay,
    points: Range<usize>,
}

impl Planner<'_> {
    /// The days that have readings. An interval's energy counts on the day of its reading, so that it counts once.
    /// `settled` has days of the previous window whose readings have not changed, to spare work.
    pub fn days(&self, meter: &str, points: &[Point], anchor: Option<Anchor>, settled: Vec<MeterDay>) -> Vec<MeterDay> {
        let (mut days, mut pending) = (Vec::with_capacity(settled.len() + 1), Vec::new());
        let (mut settled, mut next) = (settled.into_iter().filter(|day| day.even_interval.is_some()).peekable(), 0);
        while let Some(first) = points.get(next) {
            let day = settled.next_if(|day| day.start <= first.time).unwrap_or_else(|| {
                let day = &self.calendar[self.calendar.partition_point(|day| day.times.end <= first.time)];
                let end = next + points[next..].partition_point(|point| point.time < day.times.end);
                pending.push(Pending { at: days.len(), day, points: next..end });
                self.blank(meter, day, &points[next..end])
            });
            next += day.readings;
            days.push(day);
        }

        let register = self.settings.is_cumulative().then(|| intervals::of_register(points, anchor));
        for (turn, Pending { at, points: own, .. }) in pending.iter().enumerate() {
            let around = &pending[turn.saturating_sub(1)..pending.len().min(turn + 2)];
            for point in own.clone() {
                let used = match &register {
                    Some(uses) => uses[point].clone(),
                    None => intervals::of_interval(points, point, days[*at].even_interval, self.settings),
                };
                days[*at].note(&points[point], &used, self.longest_interval());
                let Use::Energy { times, kwh } = used else { continue };
                for other in around.iter().filter(|it| it.day.times.start < times.end && times.start < it.day.times.end)
                {
                    if other.at == *at || (other.at.abs_diff(*at) == 1 && days[other.at].even_interval.is_none()) {
                        self.spread(&mut days[other.at].cells, other.day, times.clone(), kwh);
                    }
                }
            }
        }
        let least_hours = 0.499 * hours(self.slots.length);
        for Pending { at, .. } in pending {
            let MeterDay { cells, loads, .. } = &mut days[at];
            cells.iter_mut().for_each(|cell| cell.kw = (cell.hours >= least_hours).then(|| cell.kwh / cell.hours));
            loads.extend(cells.iter().filter_map(|cell| cell.kw).map(|kw| kw as f32));
        }
        days
    }

    /// A longer one is a gap.
    fn longest_interval(&self) -> Span {
        Span::from_micros(self.slots.length.max(Span::HOUR).micros() * 3 / 2)
    }

    fn blank(&self, meter: &str, day: &LocalDay, points: &[Point]) -> MeterDay {
        let interval = Span::from_micros((day.times.end - day.times.start).micros() / points.len() as i64);
        let start = day.times.start;
        let first = if self.settings.looks_back() { start + interval - Span::MICROSECOND } else { start };
        let tiles = (0..).zip(points).all(|(at, it)| it.time == first + interval * at);
        let is_stated = self.settings.interval.is_some_and(|stated| stated != interval)
            || points.iter().any(|it| it.reading.length().is_some_and(|stated| stated != interval));
        let is_even = tiles && interval <= self.longest_interval() && !is_stated && !self.settings.is_cumulative();
        MeterDay {
            id: format!("{meter}/{}", day.date).into(),
            date: day.date,
            number: DayNumber::of(day.date),
            start: day.times.start,
            end: day.times.end,
            readings: points.len(),
            kept: points[points.len() - 1].reading.source.kept.clone(),
            cells: vec![Cell::default(); self.slots.in_a_day],
            loads: Vec::with_capacity(self.slots.in_a_day),
            total_kwh: 0.0,
            counted_hours: 0.0,
            unknown_kwh: 0.0,
            ignored_readings: 0,
            anchor: None,
            only_opens_the_next: false,
            conduct: None,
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

impl MeterDay {
    /// Keeps the day out of baselines and comparisons, and has it laid out afresh in the next window.
    pub fn distrust(&mut self) {
        self.loads.clear();
        (self.conduct, self.even_interval) = (None, None);
    }

    fn note(&mut self, point: &Point, used: &Use, longest_interval: Span) {
        match used {
            Use::Energy { times, kwh } if times.end - times.start > longest_interval && times.start < self.start => {
                self.unknown_kwh += kwh;
            }
            Use::Energy { times, kwh } => {
                self.total_kwh += kwh;
                self.counted_hours += hours(times.end - times.start);
            }
            Use::Start => self.only_opens_the_next = point.time + Span::MICROSECOND == self.end,
            Use::Reset | Use::Glitch => self.ignored_readings += 1,
        }
        if *used != Use::Glitch {
            self.anchor = Some(Anchor::at(point));
        }
    }
}
