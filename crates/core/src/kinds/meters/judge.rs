//! One meter in one window: its days, each slot on, off, exporting or unknown, and the rows that they make.

use std::ops::Range;

use super::conduct::{Conduct, Shape, filled, is_whole, within};
use super::days::{MeterDay, Planner};
use super::fleet::Fleet;
use super::history::History;
use super::intervals::{self, Anchor, hours};
use super::known::{KnownDay, KnownDays};
use super::levels::{Histogram, Levels};
use super::slots::{DayNumber, UNKNOWN};
use super::{Meters, log, unusual};
use crate::kinds::series::{Fault, Point, Series};
use crate::kinds::{Energy, RowBlock, SeriesFacts};
use crate::matrix::RowIx;
use crate::model::{Reason, Text, Time};
use crate::settings::MeterSettings;
use crate::tables::Blob;
use crate::window::Window;

/// Three readings that are days apart are bills. Two may be strays.
const LONG_GAPS_OF_BILLS: usize = 2;

/// The rows of some meters.
#[derive(Default)]
pub struct Judged<'a> {
    pub block: RowBlock,
    /// Those that are to be clustered are yet to be given their patterns.
    pub pattern_of: Vec<Result<RowIx, Reason>>,
    pub faults: Vec<(&'a Text, Fault)>,
    /// The rows of each meter.
    pub meters: Vec<Range<usize>>,
    /// The first day that is new or has changed.
    pub first_news: Option<DayNumber>,
}

impl Judged<'_> {
    /// Judges a meter's days from `first` on against its fleet, and gives its rows their verdicts.
    pub fn compare(&mut self, meter: usize, history: &mut History, first: DayNumber, fleet: &Fleet) {
        unusual::mark_the_unusual(&mut history.recent, first, fleet);
        for facts in self.block.series[self.meters[meter].clone()].iter_mut().rev() {
            let Some(day) = facts.local_date.map(DayNumber::of).filter(|&day| day >= first) else { break };
            if let Some((verdict, conduct)) = facts.expected.as_mut().zip(within(&history.recent, day..day + 1).first())
            {
                verdict.1 = conduct.is_unusual;
            }
        }
    }
}

pub struct Meter<'a> {
    planner: &'a Planner<'a>,
    points: Vec<Point<'a>>,
    fault: Option<Fault>,
    /// Of its history and the window together.
    pub histogram: Histogram,
    days: Vec<MeterDay<'a>>,
}

impl<'a> Meter<'a> {
    pub fn read(
        planner: &'a Planner,
        (series, known): (&'a Series, &'a KnownDays),
        history: &mut History,
        window: Window,
    ) -> Self {
        let (points, may_climb) = (series.within(window), planner.settings.cumulative.is_some());
        points.last().inspect(|last| history.take_unit(last.attributes.unit));
        let mut days = planner.days(&points, history.anchor, |day, readings| {
            known.get(day.number, readings).filter(|_| !series.is_amended(day.times.clone()))
        });
        let are_bills = long_gaps(history, &points) >= Some(LONG_GAPS_OF_BILLS);
        let fault = Fault::of_clashes(series, points.len(), window)
            .or_else(|| are_bills.then(intervals::longer_than_a_day))
            .or_else(|| mixed_units(&days, &points))
            .or_else(|| intervals::looks_cumulative(&points).filter(|_| !may_climb));
        for day in days.iter_mut().filter(|day| fault.is_some() || day.unit != Some(history.unit)) {
            planner.lay_out(day, &points);
            day.loads.clear();
        }
        let histogram = Histogram::of(history.histograms(), days.iter().map(|day| &*day.loads));
        Self { planner, points, fault, histogram, days }
    }

    /// A register's day starts from the value before it, which may be in no other log. So does a held power's.
    fn log_of(&self, day: &MeterDay, opening: Option<Anchor>, settings: &MeterSettings) -> Blob {
        let (own, like) = (&self.points[day.points.clone()], self.points[day.points.start]);
        match opening.filter(|_| like.attributes.is_a_register(settings) || like.attributes.is_held()) {
            Some(opening) => log::write(&[&[opening.as_point(like)], own].concat(), day.local.times.start),
            None => log::write(own, day.local.times.start),
        }
    }

    /// Adds a row for each day, and moves the days before `next_start` into the history.
    pub fn judge<'n>(
        mut self,
        kind: &Meters,
        (name, history): (&'n Text, &mut History),
        levels: Levels,
        next_start: Option<Time>,
        Judged { block, pattern_of, faults, meters, first_news }: &mut Judged<'n>,
    ) {
        let (mut opening, first_row, mut days) = (history.anchor, pattern_of.len(), std::mem::take(&mut self.days));
        let may_be_bills = long_gaps(history, &self.points).is_some();
        let mut judge = Judge { kind, levels, may_be_bills, loads: Vec::new(), states: Vec::new(), first_news };
        let stays = |day: &MeterDay| next_start.is_some_and(|next_start| day.local.times.start >= next_start);
        let may_be_recalled = |day: &MeterDay| day.is_usual && stays(day) && !may_be_bills;
        let room = days.iter().filter(|day| may_be_recalled(day)).count();
        let mut known = KnownDays::with_room(room, levels.zero_is_missing);
        history.exports = levels.exports;
        for day in &mut days {
            let (leaves, row) = (next_start.is_some() && !stays(day), pattern_of.len());
            if !day.only_opens_the_next {
                judge.states.clear();
                let is_recalled = day.known.is_some_and(|known| judge.recall(day, known, history, block));
                let verdict = if is_recalled { Ok(()) } else { self.judge_afresh(&mut judge, day, history, block) };
                pattern_of.push(verdict.map(|()| RowIx::default()));
                let last = self.points[day.points.start.max(day.points.end.saturating_sub(1))];
                block.push([name, "/", &day.local.name], day.local.times.start, last.attributes.source.kept.clone());
                block.slots.push(str::from_utf8(&judge.states));
                if leaves {
                    block.logs.push((row, self.log_of(day, opening, &kind.settings)));
                } else if verdict.is_ok() && may_be_recalled(day) {
                    known.push(day.local.number, row);
                }
                history.last_day = Some(day.local.number);
            }
            if leaves {
                history.long_gaps = long_gaps(history, &self.points[day.points.clone()]);
                history.add(day.local.number, &day.loads, day.anchor);
            }
            opening = day.anchor.or(opening);
        }
        history.known = known;
        meters.push(first_row..pattern_of.len());
        faults.extend(self.fault.map(|fault| (name, fault)));
    }

    /// Adds the day's figures to the block, and says whether it can be clustered.
    fn judge_afresh(
        &self,
        judge: &mut Judge,
        day: &mut MeterDay,
        history: &mut History,
        block: &mut RowBlock,
    ) -> Result<(), Reason> {
        self.planner.lay_out(day, &self.points);
        let mut facts = SeriesFacts {
            local_date: Some(day.local.date),
            readings: day.points.len() as u32,
            unit: day.unit,
            ..SeriesFacts::default()
        };
        let verdict = match &self.fault {
            // A bill still has a total.
            Some(Fault { reason: reason @ Reason::LongerThanADay, .. }) => {
                judge.day(day, history, &mut facts).ok();
                Err(*reason)
            }
            Some(fault) => Err(fault.reason),
            None if day.unit.is_none() => Err(Reason::ConflictingReadings),
            None => judge.day(day, history, &mut facts),
        };
        if verdict.is_err() {
            judge.withdraw(day.local.number, history);
        }
        let cells = if facts.energy.is_some() && !judge.may_be_bills { &day.cells[..] } else { &[] };
        block.amounts.push(cells.iter().map(|cell| (cell.hours > 0.0).then_some(cell.amount)));
        if judge.kind.steps.is_some() {
            let loads = || judge.loads[judge.kind.slots.shown.clone()].iter().map(|load| load.unwrap_or(f64::NAN));
            block.levels.push(facts.energy.map(|_| loads().collect()));
        }
        block.series.push(facts);
        verdict
    }
}

/// How many gaps the meter has had, if all its readings are days apart.
fn long_gaps(history: &History, points: &[Point]) -> Option<usize> {
    let times = history.anchor.map(|it| it.time).into_iter().chain(points.iter().map(|it| it.time));
    Some(history.long_gaps? + intervals::long_gaps(times)?).filter(|_| points.iter().all(|it| !it.attributes.is_held()))
}

/// One such day is a meter that was replaced.
fn mixed_units(days: &[MeterDay], points: &[Point]) -> Option<Fault> {
    let own = &points[days.iter().filter(|day| day.unit.is_none()).nth(1)?.points.clone()];
    let (one, mut units) = (own[0].attributes.unit, own.iter().map(|it| it.attributes.unit));
    let other = units.find(|&unit| unit != one)?;
    Some(Fault {
        reason: Reason::ConflictingReadings,
        is_beyond_mending: false,
        problem: format!(
            "it has readings in both {one} and {other}, which cannot be added; keep one kind of row with \
             source.filter, or keep them apart with fields.id, or with group_by on another output"
        ),
    })
}

/// Whether less than half a reading is missing from the day, or from its part in `meters.hours`.
fn is_complete(kind: &Meters, day: &MeterDay) -> bool {
    let (shown, length) = (kind.slots.shown.clone(), hours(day.local.times.end - day.local.times.start));
    let covered: f64 = day.cells[shown.clone()].iter().map(|cell| cell.hours).sum();
    let (covered, needed) = match shown.len() == kind.slots.in_a_day {
        true => (covered.max(day.counted_hours), length),
        false => (covered, shown.len() as f64 * hours(kind.slots.length)),
    };
    day.unknown == 0.0 && needed - covered < day.counted_hours / day.points.len().max(1) as f64 / 2.0
}

/// Judges one meter's days, in order.
struct Judge<'a> {
    kind: &'a Meters,
    levels: Levels,
    /// No two of its readings have been near each other yet.
    may_be_bills: bool,
    /// Of the last day: the load of each slot that is known, and the state of each that is shown.
    loads: Vec<Option<f64>>,
    states: Vec<u8>,
    first_news: &'a mut Option<DayNumber>,
}

impl Judge<'_> {
    /// Copies a day's figures from the last window, if they still hold. Only its states follow the levels.
    fn recall(&mut self, day: &MeterDay, known: KnownDay, history: &mut History, block: &mut RowBlock) -> bool {
        let (levels, loads, KnownDay { block: earlier, row, zero_was_missing }) = (self.levels, &day.loads, known);
        let has_other_gaps = zero_was_missing != levels.zero_is_missing && loads.contains(&0.0);
        // A change to an earlier day has taken its conduct back.
        let is_reopened = history.recent.last().is_none_or(|last| last.day < day.local.number);
        if has_other_gaps || self.may_be_bills || is_reopened {
            return false;
        }
        let state = |&load: &f32| if levels.is_missing(load) { UNKNOWN } else { levels.state(load) };
        self.states.extend(loads[self.kind.slots.shown.clone()].iter().map(state));
        history.tells_the_time = earlier.series[row].energy.is_some_and(|energy| energy.tells_the_time);
        block.amounts.push_from(&earlier.amounts, row);
        block.levels.extend(earlier.levels.get(row).cloned());
        block.series.push(earlier.series[row].clone());
        true
    }

    /// Fills in the day's amounts and slots, and says whether it can be clustered.
    fn day(&mut self, day: &MeterDay, history: &mut History, facts: &mut SeriesFacts) -> Result<(), Reason> {
        let (kind, levels) = (self.kind, self.levels);
        let (shown, slot_hours) = (kind.slots.shown.clone(), hours(kind.slots.length));
        // In a gap, slots are off if all its amount would not turn one of them on. Otherwise nobody knows.
        let still_amount = (levels.on_above * slot_hours).max(0.0);
        let is_missing = |load: f64| levels.is_missing(load as f32);
        self.loads.clear();
        self.loads.extend(
            day.cells.iter().map(|it| it.load.filter(|&load| !is_missing(load) && it.gap_amount <= still_amount)),
        );
        self.states.extend(
            self.loads[shown.clone()].iter().map(|load| load.map_or(UNKNOWN, |load| levels.state(load as f32))),
        );

        let zeros = day.cells.iter().filter(|cell| cell.load.is_some_and(is_missing));
        let (zeros, known_hours) =
            zeros.fold((0, day.counted_hours), |(zeros, known), cell| (zeros + 1, known - cell.hours));
        let unseen_hours = (shown.len() as f64 * slot_hours - known_hours).max(0.0);
        let amount = day.total * (1.0 + unseen_hours / known_hours.max(slot_hours));
        let known_slots = self.states.iter().filter(|&&state| state != UNKNOWN).count();
        let conduct = match day.unit == Some(history.unit) {
            false => Err(Reason::ConflictingReadings),
            true if known_slots < kind.needed_slots => Err(Reason::TooLittleData),
            true => Ok(self.conduct(day, amount as f32, is_whole(known_slots, shown.len()), history)),
        };
        facts.expected = conduct.ok().and_then(|it| Some((it.expected?, it.is_unusual)));

        let before = || {
            within(&history.recent, day.local.number - 7..day.local.number).last().filter(|it| it.readings > 0).copied()
        };
        let base = conduct.ok().or_else(before).map_or(levels.base, |it| it.base.into());
        let parts = day.cells.iter().map(|cell| cell.load.map_or(0.0, |load| load.min(base).max(0.0) * cell.hours));
        let add = |(all, closed), (part, share): (f64, &f64)| (all + part, closed + part * share);
        let (base, closed_base) = parts.zip(&day.local.closed_slots).fold((0.0, 0.0), add);
        history.tells_the_time = !self.may_be_bills && 2.0 * day.vague_hours <= day.counted_hours;
        let energy = Energy {
            total: Energy::rounded(day.total),
            exported: Energy::rounded(day.exported),
            base: Energy::roughly(base),
            out_of_hours: Energy::rounded(day.out_of_hours),
            unknown: Energy::rounded(day.unknown),
            avoidable: Energy::roughly((day.out_of_hours - closed_base).max(0.0)),
            ignored_readings: day.ignored_readings as u32 + zeros,
            is_complete: is_complete(kind, day),
            tells_the_time: history.tells_the_time,
        };
        facts.energy = Some(Energy { base: energy.base.min(energy.imported()), ..energy });
        conduct.map(drop)
    }

    /// A day is measured once, unless its readings change or those of a day before it do.
    fn conduct(&mut self, day: &MeterDay, amount: f32, is_whole: bool, history: &mut History) -> Conduct {
        let (number, readings) = (day.local.number, day.points.len() as u32);
        let at = history.recent.partition_point(|it| it.day < number);
        let is_known = |it: &Conduct| (it.day, it.amount, it.readings) == (number, amount, readings);
        if !history.recent.get(at).is_some_and(is_known) {
            let loads: Vec<_> = self.loads.iter().map(|load| load.map(|load| load as f32)).collect();
            let shape = Shape::of(&loads, self.levels.exports).filter(|_| is_whole);
            filled(&loads)
                .inspect(|loads| history.profile.add(number, self.kind.opening.class(number).is_weekend(), loads));
            self.reopen(number, at, history);
            let conduct = Conduct::new(number, (amount, readings), shape, self.levels.base as f32, &history.recent);
            // Thousands of meters grow in step, so the room must not double.
            history.recent.reserve_exact(1);
            history.recent.push(conduct);
        }
        history.recent[at].out_of_hours = day.out_of_hours as f32;
        history.recent[at]
    }

    /// Takes back a day that an earlier window could judge.
    fn withdraw(&mut self, day: DayNumber, history: &mut History) {
        if let Ok(at) = history.recent.binary_search_by_key(&day, |it| it.day) {
            self.reopen(day, at, history);
        }
    }

    fn reopen(&mut self, day: DayNumber, at: usize, history: &mut History) {
        history.recent.truncate(at);
        *self.first_news = Some(self.first_news.map_or(day, |first| first.min(day)));
    }
}
