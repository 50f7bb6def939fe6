//! One meter in one window: its days, each slot on, off or unknown, and the rows that they make.

use std::sync::Arc;

use super::Meters;
use super::days::{MeterDay, Planner};
use super::history::{Conduct, History};
use super::intervals::{self, hours};
use super::levels::{Histogram, Levels};
use crate::kinds::series::{Fault, Series};
use crate::kinds::{Row, SeriesFacts};
use crate::matrix::RowIx;
use crate::model::{Reason, Text};
use crate::window::Window;

/// Rounding hides the noise of binary fractions. What comes from the history has only single precision.
const MEASURED_STEPS_IN_A_KWH: f64 = 1e6;
const DERIVED_STEPS_IN_A_KWH: f64 = 1e3;

fn rounded(kwh: f64, steps: f64) -> f64 {
    (kwh * steps).round() / steps + 0.0
}

pub struct Meter<'a> {
    pub name: &'a Text,
    pub fault: Option<Fault>,
    /// Of its history and the window together.
    pub histogram: Histogram,
    pub days: Vec<MeterDay>,
    history: Option<&'a History>,
}

impl<'a> Meter<'a> {
    /// `previous` has the days that the previous window left, if this process closed it.
    pub fn read(
        planner: &Planner,
        (name, series): (&'a Text, &Series),
        history: Option<&'a History>,
        mut previous: Vec<MeterDay>,
        window: Window,
    ) -> Self {
        let points = series.within(window);
        let may_climb = planner.settings.cumulative.is_some();
        let fault =
            Fault::of_clashes(series, window).or_else(|| intervals::looks_cumulative(points).filter(|_| !may_climb));
        previous.truncate(previous.partition_point(|day| series.is_settled_before(day.end)));
        let mut days = planner.days(name, points, history.and_then(|history| history.anchor), previous);
        if fault.is_some() {
            days.iter_mut().for_each(MeterDay::distrust);
        }
        let loads = days.iter().map(|day| &*day.loads);
        let histogram = Histogram::of(history.into_iter().flat_map(History::histograms), loads);
        Self { name, fault, histogram, days, history }
    }

    /// A row for each day. Those that are to be clustered are yet to be given their patterns.
    pub fn rows(&mut self, kind: &Meters, levels: Levels) -> Vec<Row> {
        let (mut rows, mut states) = (Vec::with_capacity(self.days.len()), Vec::new());
        let mut earlier: Vec<_> = self.history.iter().flat_map(|history| &history.recent).collect();
        for day in self.days.iter_mut().filter(|day| !day.only_opens_the_next) {
            let mut facts = Box::new(SeriesFacts {
                entity: Some(self.name.clone()),
                local_date: Some(day.date),
                readings: Some(day.readings as i64),
                ..SeriesFacts::default()
            });
            if self.fault.is_none() {
                judge(kind, day, levels, &mut states, &mut facts);
            }
            if let Some(conduct) = &day.conduct {
                let compared = conduct.against(&earlier);
                facts.expected_kwh = compared.map(|(expected, _)| rounded(expected, DERIVED_STEPS_IN_A_KWH));
                facts.unusual = compared.map(|(_, unusual)| unusual);
                earlier.push(conduct);
            }
            let reason = self.fault.as_ref().map_or(Reason::TooLittleData, |fault| fault.reason);
            let pattern = day.conduct.as_ref().map(|_| RowIx::default()).ok_or(reason);
            rows.push(Row {
                id: day.id.clone(),
                time: day.start,
                pattern,
                text: None,
                kept: day.kept.clone(),
                series: Some(facts),
            });
        }
        rows
    }
}

/// Fills in the day's energy and slots, and its conduct if enough slots are known.
fn judge(kind: &Meters, day: &mut MeterDay, levels: Levels, states: &mut Vec<u8>, facts: &mut SeriesFacts) {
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
    let unchanged = day.conduct.take().map(|conduct| conduct.slots).filter(|slots| slots.as_bytes() == states);
    let slots = unchanged.unwrap_or_else(|| String::from_utf8_lossy(states).into());
    let total_kwh = rounded(day.total_kwh, MEASURED_STEPS_IN_A_KWH);
    facts.total_kwh = Some(total_kwh);
    facts.base_kwh = Some(rounded(base_kwh, DERIVED_STEPS_IN_A_KWH).min(total_kwh.max(0.0)));
    facts.unknown_kwh = Some(rounded(day.unknown_kwh, MEASURED_STEPS_IN_A_KWH));
    facts.ignored_readings = Some(day.ignored_readings as i64 + zeros);
    facts.slots = Some(slots.clone());

    if states.iter().filter(|&&state| state != b'?').count() >= kind.needed_slots {
        let unseen_hours = (shown.len() as f64 * slot_hours - known_hours).max(0.0);
        let kwh = day.total_kwh * (1.0 + unseen_hours / known_hours.max(slot_hours));
        day.conduct = Some(Conduct { day: day.number, slots, kwh: kwh as f32 });
    }
}
