//! A meter's intervals, laid over the slots of its days.

use std::cell::OnceCell;
use std::ops::Range;

use itertools::Itertools;

use super::MeterSettings;
use super::intervals::{self, Anchor, Use, amount_of, hours};
use super::known::KnownDay;
use super::local_day::LocalDay;
use super::slots::Slots;
use crate::kinds::series::Point;
use crate::model::{Span, Time, Unit};

/// A power that is logged on change holds for no longer, since its sensor may have died.
const LONGEST_HOLD: Span = Span::from_micros(7 * Span::DAY.micros());
/// An interval of this length says nothing of when in the day its amount was used.
const HALF_A_DAY: Span = Span::from_micros(Span::DAY.micros() / 2);

/// What is known of one slot.
#[derive(Clone, Copy, Default)]
pub struct Cell {
    pub amount: f64,
    /// The mean power, if readings cover half of the slot.
    pub load: Option<f64>,
    /// How much of the slot the readings cover.
    pub hours: f64,
    /// The amount of the largest interval that reaches into the slot and is too long to be split among slots.
    pub gap_amount: f64,
}

pub struct MeterDay<'a> {
    pub local: &'a LocalDay,
    /// Its readings, among the meter's points.
    pub points: Range<usize>,
    /// One for each slot of the whole day.
    pub cells: Vec<Cell>,
    /// The mean power of the slots that have one.
    pub loads: Vec<f32>,
    /// Absent if its readings are in several.
    pub unit: Option<Unit>,
    /// What came in, less what went out.
    pub total: f64,
    pub exported: f64,
    /// Of what came in.
    pub out_of_hours: f64,
    /// How long those readings last that are too long to tell the time of day.
    pub vague_hours: f64,
    /// How long the readings behind the total last.
    pub counted_hours: f64,
    /// What a register counted in a gap that began on an earlier day and ended on this one.
    pub unknown: f64,
    pub ignored_readings: usize,
    /// A register's last value that was believed.
    pub anchor: Option<Anchor>,
    /// A register's first reading, taken at midnight, opens the next day and says nothing of this one.
    pub only_opens_the_next: bool,
    /// The interval of readings that tile the day exactly. Such a day owes nothing to its neighbours.
    even_interval: Option<Span>,
    /// Whether each slot has so many whole readings, as on most days.
    pub is_usual: bool,
    /// A usual day that the last window has judged is not laid out. It has no cells and no amounts.
    pub known: Option<KnownDay<'a>>,
}

/// Lays out the days of one window.
pub struct Planner<'a> {
    pub calendar: Vec<LocalDay>,
    pub slots: &'a Slots,
    pub settings: &'a MeterSettings,
}

impl Planner<'_> {
    /// The days that have readings. An interval's amount counts on the day of its reading, so that it counts once.
    pub fn days<'a>(
        &'a self,
        points: &[Point],
        anchor: Option<Anchor>,
        recall: impl Fn(&LocalDay, usize) -> Option<KnownDay<'a>>,
    ) -> Vec<MeterDay<'a>> {
        let (mut days, mut next) = (Vec::with_capacity(self.calendar.len().min(points.len())), 0);
        while let Some(first) = points.get(next) {
            let day = &self.calendar[self.calendar.partition_point(|day| day.times.end <= first.time)];
            if first.attributes.is_held() {
                let since = next.checked_sub(1).map(|at| points[at].time).or(anchor.map(|it| it.time));
                let since = since.filter(|&since| first.time - since <= LONGEST_HOLD).unwrap_or(Time::MAX);
                let silent = self.calendar.iter().filter(|it| since < it.times.start && it.number < day.number);
                days.extend(silent.map(|day| self.blank(day, points, next..next)));
            }
            let end = next + points[next..].partition_point(|point| point.time < day.times.end);
            days.push(match recall(day, end - next) {
                Some(known) => self.recalled(day, points, next..end, known),
                None => self.blank(day, points, next..end),
            });
            next = end;
        }
        let register = OnceCell::new();
        for at in 0..days.len() {
            if days[at].known.is_some() || self.fill_evenly(&mut days[at], points) {
                continue;
            }
            if points[days[at].points.start].attributes.is_held() {
                self.fill_by_holding(&mut days[at], points, anchor);
                continue;
            }
            for point in days[at].points.clone() {
                let used = match points[point].attributes.is_a_register(self.settings) {
                    true => register.get_or_init(|| intervals::of_registers(points, anchor))[point].clone(),
                    false => intervals::of_interval(points, point, days[at].even_interval, self.settings),
                };
                days[at].note(&points[point], &used, self.longest_interval());
                let Use::Amount { times, amount } = used else { continue };
                for (other, day) in days.iter_mut().enumerate().take(at + 2).skip(at.saturating_sub(1)) {
                    let reaches = day.local.times.start < times.end && times.start < day.local.times.end;
                    if reaches && (other == at || (day.even_interval.is_none() && day.known.is_none())) {
                        self.spread(day, times.clone(), amount, times.end - times.start > self.longest_interval());
                    }
                }
            }
        }
        days.iter_mut().filter(|day| day.known.is_none()).for_each(|day| self.find_loads(day));
        days
    }

    /// Lays out a known day after all.
    pub fn lay_out(&self, day: &mut MeterDay, points: &[Point]) {
        if day.known.is_some() {
            *day = self.blank(day.local, points, day.points.clone());
            self.fill_evenly(day, points);
            self.find_loads(day);
        }
    }

    fn find_loads(&self, MeterDay { cells, loads, .. }: &mut MeterDay) {
        let least_hours = 0.499 * hours(self.slots.length);
        cells.iter_mut().for_each(|cell| cell.load = (cell.hours >= least_hours).then(|| cell.amount / cell.hours));
        loads.reserve_exact(cells.len());
        loads.extend(cells.iter().filter_map(|cell| cell.load).map(|load| load as f32));
    }

    /// To keep its loads from window to window would add a tenth to a fleet's memory.
    fn recalled<'a>(
        &self,
        day: &'a LocalDay,
        points: &[Point],
        own: Range<usize>,
        known: KnownDay<'a>,
    ) -> MeterDay<'a> {
        let (points, last) = (&points[own.clone()], &points[own.end - 1]);
        let length = hours(Span::from_micros(Span::DAY.micros() / points.len() as i64));
        let add = |(amount, hours): (f64, f64), point: &Point| (amount + amount_of(point, length), hours + length);
        let slots = points.chunks_exact(points.len() / self.slots.in_a_day).map(|it| it.iter().fold((0.0, 0.0), add));
        let loads = slots.map(|(amount, hours)| (amount / hours) as f32).collect();
        let (unit, anchor) = (Some(last.attributes.unit), Some(Anchor::at(last)));
        MeterDay { unit, anchor, loads, is_usual: true, known: Some(known), ..MeterDay::empty(day, own) }
    }

    /// A short way for the usual day, where each slot has so many whole readings. It says whether this is one.
    fn fill_evenly(&self, day: &mut MeterDay, points: &[Point]) -> bool {
        let (points, times) = (&points[day.points.clone()], &day.local.times);
        let is_usual = times.end - times.start == Span::DAY && points.len().is_multiple_of(day.cells.len());
        let Some(interval) = day.even_interval.filter(|&it| is_usual && it * points.len() as i64 == Span::DAY) else {
            return false;
        };
        let (length, of_a_slot) = (hours(interval), points.len() / day.cells.len());
        for (slot, (points, &closed)) in points.chunks_exact(of_a_slot).zip(&day.local.closed_slots).enumerate() {
            for (at, point) in points.iter().enumerate() {
                let amount = amount_of(point, length);
                let cell = &mut day.cells[slot];
                (cell.amount, cell.hours) = (cell.amount + amount, cell.hours + length);
                let start = || times.start + interval * (slot * of_a_slot + at) as i64;
                let is_mixed = closed > 0.0 && closed < 1.0;
                day.count(
                    amount,
                    length,
                    if is_mixed { day.local.closed_share(&(start()..start() + interval)) } else { closed },
                );
            }
        }
        (day.anchor, day.is_usual) = (points.last().map(Anchor::at), true);
        true
    }

    /// Each power lasts until the next, and is split at midnight. Of the newest, only a zero is known to last.
    fn fill_by_holding(&self, day: &mut MeterDay, points: &[Point], anchor: Option<Anchor>) {
        let (own, bounds) = (day.points.clone(), day.local.times.clone());
        let before = own.start.checked_sub(1).map(|at| Anchor::at(&points[at])).or(anchor);
        let opening =
            before.filter(|it| points[own.start].time - it.time <= LONGEST_HOLD).map(|it| (bounds.start, it.value));
        let loads = opening.into_iter().chain(points[own.clone()].iter().map(|point| (point.time, point.value)));
        let goes_on = own.end < points.len() || points[own.end - 1].value == 0.0;
        for ((start, load), (end, _)) in loads.chain(goes_on.then_some((bounds.end, 0.0))).tuple_windows() {
            let length = hours(end - start);
            day.count(load * length, length, day.local.closed_share(&(start..end)));
            self.spread(day, start..end, load * length, false);
        }
        (day.vague_hours, day.anchor) = (0.0, points[own].last().map(Anchor::at));
    }

    /// A longer one is a gap.
    fn longest_interval(&self) -> Span {
        Span::from_micros(self.slots.length.max(Span::HOUR).micros() * 3 / 2)
    }

    fn blank<'a>(&self, day: &'a LocalDay, points: &[Point], own: Range<usize>) -> MeterDay<'a> {
        let (like, points) = (points[own.start].attributes, &points[own.clone()]);
        let interval = Span::from_micros((day.times.end - day.times.start).micros() / points.len().max(1) as i64);
        let start = day.times.start;
        let first = if like.looks_back(self.settings) { start + interval - Span::MICROSECOND } else { start };
        let tiles = (0..).zip(points).all(|(at, it)| it.time == first + interval * at);
        // Most readings share their attributes with the one before.
        let attributes = points.chunk_by(|a, b| std::ptr::eq(a.attributes, b.attributes)).map(|run| run[0].attributes);
        let unit = attributes.clone().all(|it| it.unit == like.unit).then_some(like.unit);
        let is_stated = self.settings.interval.is_some_and(|stated| stated != interval)
            || attributes.clone().any(|it| it.length().is_some_and(|stated| stated != interval));
        let is_even = tiles && interval <= self.longest_interval() && !is_stated && !like.is_a_register(self.settings);
        let cells = vec![Cell::default(); self.slots.in_a_day];
        MeterDay { cells, unit, even_interval: is_even.then_some(interval), ..MeterDay::empty(day, own) }
    }

    fn spread(&self, day: &mut MeterDay, times: Range<Time>, amount: f64, is_a_gap: bool) {
        let length = times.end - times.start;
        day.local.overlaps(times, self.slots, |slot, overlap| {
            let cell = &mut day.cells[slot];
            cell.amount += if overlap == length { amount } else { amount * hours(overlap) / hours(length) };
            cell.hours += hours(overlap);
            // A sliver of a gap does not hide what the readings in the rest of the slot say.
            if is_a_gap && overlap * 2 >= self.slots.length {
                cell.gap_amount = cell.gap_amount.max(amount.abs());
            }
        });
    }
}

impl<'a> MeterDay<'a> {
    fn empty(local: &'a LocalDay, points: Range<usize>) -> Self {
        Self {
            local,
            points,
            cells: Vec::new(),
            loads: Vec::new(),
            unit: None,
            total: 0.0,
            exported: 0.0,
            out_of_hours: 0.0,
            vague_hours: 0.0,
            counted_hours: 0.0,
            unknown: 0.0,
            ignored_readings: 0,
            anchor: None,
            only_opens_the_next: false,
            even_interval: None,
            is_usual: false,
            known: None,
        }
    }

    /// `length` is in hours.
    #[inline]
    fn count(&mut self, amount: f64, length: f64, closed_share: f64) {
        (self.total, self.counted_hours) = (self.total + amount, self.counted_hours + length);
        if amount < 0.0 {
            self.exported -= amount;
        } else {
            self.out_of_hours += amount * closed_share;
        }
        if length >= hours(HALF_A_DAY) {
            self.vague_hours += length;
        }
    }

    fn note(&mut self, point: &Point, used: &Use, longest_interval: Span) {
        match used {
            Use::Amount { times, amount }
                if times.end - times.start > longest_interval && times.start < self.local.times.start =>
            {
                self.unknown += amount;
            }
            Use::Amount { times, amount } => {
                self.count(*amount, hours(times.end - times.start), self.local.closed_share(times))
            }
            Use::Start => self.only_opens_the_next = point.time + Span::MICROSECOND == self.local.times.end,
            Use::Reset | Use::Glitch => self.ignored_readings += 1,
        }
        if *used != Use::Glitch {
            self.anchor = Some(Anchor::at(point));
        }
    }
}
