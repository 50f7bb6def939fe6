//! One meter in one window: its days, each slot on, off or unknown, and the rows that they make.

use std::sync::Arc;

use super::days::{MeterDay, Planner};
use super::history::{Conduct, History};
use super::intervals::{self, Anchor, hours};
use super::levels::{Histogram, Levels};
use super::{Meters, log};
use crate::kinds::series::{Fault, Point, Series};
use crate::kinds::{Energy, RowBlock, SeriesFacts};
use crate::matrix::RowIx;
use crate::model::{Reason, Text, Time};
use crate::tables::Blob;
use crate::window::Window;

/// Rounding hides the noise of binary fractions. What comes from the history has only single precision.
const MEASURED_STEPS_IN_A_KWH: f64 = 1e6;
const DERIVED_STEPS_IN_A_KWH: f64 = 1e3;

fn rounded(kwh: f64, steps: f64) -> f64 {
    (kwh * steps).round() / steps + 0.0
}

/// The rows of some meters.
#[derive(Default)]
pub struct Judged<'a> {
    pub block: RowBlock,
    /// Those that are to be clustered are yet to be given their patterns.
    pub pattern_of: Vec<Result<RowIx, Reason>>,
    pub faults: Vec<(&'a Text, Fault)>,
}

/// Its days are laid out afresh for each window, which takes little time and saves most of the memory.
pub struct Meter<'a> {
    points: Vec<Point<'a>>,
    fault: Option<Fault>,
    /// Of its history and the window together.
    pub histogram: Histogram,
    days: Vec<MeterDay<'a>>,
}

impl<'a> Meter<'a> {
    pub fn read(planner: &'a Planner, series: &'a Series, history: &History, window: Window) -> Self {
        let (points, may_climb) = (series.within(window), planner.settings.cumulative.is_some());
        let climbs = || intervals::looks_cumulative(&points).filter(|_| !may_climb);
        let fault = Fault::of_clashes(series, points.len(), window).or_else(climbs);
        let mut days = planner.days(&points, history.anchor);
        if fault.is_some() {
            days.iter_mut().for_each(|day| day.loads.clear());
        }
        let histogram = Histogram::of(history.histograms(), days.iter().map(|day| &*day.loads));
        Self { points, fault, histogram, days }
    }

    /// A register's day starts from the value before it, which may be in no other log.
    fn log_of(&self, day: &MeterDay, opening: Option<Anchor>) -> Blob {
        let own = &self.points[day.points.clone()];
        match opening {
            Some(opening) => log::write(&[&[opening.as_point(own[0])], own].concat(), day.local.times.start),
            None => log::write(own, day.local.times.start),
        }
    }

    /// Adds a row for each day, and moves the days before `next_start` into the history.
    pub fn judge<'n>(
        self,
        kind: &Meters,
        (name, history): (&'n Text, &mut History),
        levels: Levels,
        next_start: Option<Time>,
        Judged { block, pattern_of, faults }: &mut Judged<'n>,
    ) {
        let (mut states, mut earlier) = (Vec::new(), history.recent.clone());
        let mut opening = history.anchor;
        for day in &self.days {
            let (mut conduct, leaves) = (None, Some(day.local.times.start) < next_start);
            if !day.only_opens_the_next {
                let mut facts = SeriesFacts {
                    entity: name.clone(),
                    local_date: Some(day.local.date),
                    readings: day.points.len() as u32,
                    log: leaves.then(|| self.log_of(day, opening.filter(|_| kind.settings.is_cumulative()))),
                    ..SeriesFacts::default()
                };
                conduct = self.fault.is_none().then(|| judge(kind, day, levels, &mut states, &mut facts)).flatten();
                let compared = conduct.as_ref().and_then(|conduct| conduct.against(&earlier));
                facts.expected = compared.map(|(kwh, unusual)| (rounded(kwh, DERIVED_STEPS_IN_A_KWH), unusual));
                let reason = self.fault.as_ref().map_or(Reason::TooLittleData, |fault| fault.reason);
                pattern_of.push(conduct.as_ref().map(|_| RowIx::default()).ok_or(reason));
                let kept = self.points[day.points.end - 1].attributes.source.kept.clone();
                block.push([name, "/", &day.local.name], day.local.times.start, kept);
                block.slots.push(str::from_utf8(&states));
                block.series.push(facts);
            }
            if leaves {
                history.add(day.local.number, &day.loads, conduct.clone(), day.anchor);
            }
            earlier.extend(conduct);
            opening = day.anchor.or(opening);
        }
        faults.extend(self.fault.map(|fault| (name, fault)));
    }
}

/// Whether less than half a reading is missing from the day, or from its part in `meters.hours`.
fn is_complete(kind: &Meters, day: &MeterDay) -> bool {
    let (shown, length) = (kind.slots.shown.clone(), hours(day.local.times.end - day.local.times.start));
    let covered: f64 = day.cells[shown.clone()].iter().map(|cell| cell.hours).sum();
    let (covered, needed) = match shown.len() == kind.slots.in_a_day {
        true => (covered.max(day.counted_hours), length),
        false => (covered, shown.len() as f64 * hours(kind.slots.length)),
    };
    day.unknown_kwh == 0.0 && needed - covered < day.counted_hours / day.points.len() as f64 / 2.0
}

/// Fills in the day's energy and slots, and returns its conduct if enough slots are known.
fn judge(
    kind: &Meters,
    day: &MeterDay,
    levels: Levels,
    states: &mut Vec<u8>,
    facts: &mut SeriesFacts,
) -> Option<Conduct> {
    let (shown, slot_hours) = (kind.slots.shown.clone(), hours(kind.slots.length));
    // In a gap, slots are off if all its energy would not turn one of them on. Otherwise nobody knows.
    let still_kwh = (levels.on_above_kw * slot_hours).max(0.0);
    let is_missing = |kw: f64| levels.zero_is_missing && kw == 0.0;
    let loads =
        day.cells[shown.clone()].iter().map(|it| it.kw.filter(|&kw| !is_missing(kw) && it.gap_kwh <= still_kwh));
    states.clear();
    states.extend(loads.clone().map(|kw| kw.map_or(b'?', |kw| b'0' + u8::from(kw > levels.on_above_kw))));
    facts.levels = kind.steps.is_some().then(|| loads.map(|kw| kw.unwrap_or(f64::NAN)).collect::<Arc<_>>());

    let (mut base_kwh, mut known_hours, mut zeros) = (0.0, day.counted_hours, 0);
    for (kw, hours) in day.cells.iter().filter_map(|cell| Some((cell.kw?, cell.hours))) {
        base_kwh += kw.min(levels.base_kw).max(0.0) * hours;
        if is_missing(kw) {
            (known_hours, zeros) = (known_hours - hours, zeros + 1);
        }
    }
    let total_kwh = rounded(day.total_kwh, MEASURED_STEPS_IN_A_KWH);
    facts.energy = Some(Energy {
        total_kwh,
        base_kwh: rounded(base_kwh, DERIVED_STEPS_IN_A_KWH).min(total_kwh.max(0.0)),
        unknown_kwh: rounded(day.unknown_kwh, MEASURED_STEPS_IN_A_KWH),
        ignored_readings: day.ignored_readings as u32 + zeros,
        is_complete: is_complete(kind, day),
    });

    (states.iter().filter(|&&state| state != b'?').count() >= kind.needed_slots).then(|| {
        let unseen_hours = (shown.len() as f64 * slot_hours - known_hours).max(0.0);
        let kwh = day.total_kwh * (1.0 + unseen_hours / known_hours.max(slot_hours));
        Conduct { day: day.local.number, slots: String::from_utf8_lossy(states).into(), kwh: kwh as f32 }
    })
}
