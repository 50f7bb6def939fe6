//! One meter in one window: its days, each slot on, off or unknown, and the rows that they make.

use std::fmt::Write;
use std::sync::Arc;

use super::Meters;
use super::days::{self, MeterDay};
use super::history::{Conduct, DayNumber, History, Summary};
use super::intervals::{self, hours};
use super::levels::{Histogram, Levels};
use super::slots::LocalDay;
use crate::kinds::series::{Fault, Series};
use crate::kinds::{Row, SeriesFacts};
use crate::matrix::RowIx;
use crate::model::{Reason, Text};
use crate::window::Window;

/// Energy is published to the milliwatt-hour, which hides the noise of binary fractions.
const STEPS_IN_A_KWH: f64 = 1e6;

fn rounded(kwh: f64) -> f64 {
    (kwh * STEPS_IN_A_KWH).round() / STEPS_IN_A_KWH + 0.0
}

pub struct Meter<'a> {
    pub name: &'a Text,
    pub fault: Option<Fault>,
    /// Of its history and the window together.
    pub histogram: Histogram,
    pub summaries: Vec<Summary>,
    days: Vec<MeterDay<'a>>,
    history: Option<&'a History>,
}

impl<'a> Meter<'a> {
    pub fn read(
        kind: &Meters,
        (name, series): (&'a Text, &'a Series),
        history: Option<&'a History>,
        calendar: &'a [LocalDay],
        window: Window,
    ) -> Self {
        let points = series.within(window);
        let unexplained_climb = || intervals::looks_cumulative(points).filter(|_| kind.settings.cumulative.is_none());
        let fault = Fault::of_clashes(series, window).or_else(unexplained_climb);
        let uses = intervals::uses(points, history.and_then(|history| history.anchor), &kind.settings);
        let days = days::lay_out(points, &uses, calendar, &kind.slots);
        let slot_hours = hours(kind.slots.length);
        let summary = |day: &MeterDay| {
            let mut loads = Vec::with_capacity(day.cells.len());
            if fault.is_none() {
                loads.extend(day.cells.iter().filter_map(|cell| cell.kw(slot_hours)).map(|kw| kw as f32));
            }
            Summary { day: DayNumber::of(day.day.date), loads, conduct: None, anchor: day.anchor }
        };
        let summaries: Vec<_> = days.iter().map(summary).collect();
        let loads = summaries.iter().map(|summary| &*summary.loads);
        let histogram = Histogram::of(history.into_iter().flat_map(History::histograms), loads);
        Self { name, fault, histogram, summaries, days, history }
    }

    /// A row for each day. Those that are to be clustered are yet to be given their patterns.
    pub fn rows(&mut self, kind: &Meters, levels: Levels) -> Vec<Row> {
        let (mut rows, mut id) = (Vec::with_capacity(self.days.len()), String::new());
        let mut earlier: Vec<_> = self.history.iter().flat_map(|history| &history.recent).collect();
        for (day, summary) in self.days.iter().zip(&mut self.summaries).filter(|(day, _)| !day.only_opens_the_next()) {
            let mut facts = SeriesFacts {
                entity: Some(self.name.clone()),
                local_date: Some(day.day.date),
                readings: Some(day.points.len() as i64),
                ..SeriesFacts::default()
            };
            let mut verdict = self.fault.as_ref().map_or(Ok(RowIx::default()), |fault| Err(fault.reason));
            if verdict.is_ok() {
                summary.conduct =
                    judge(kind, day, levels, &mut facts).map(|(slots, kwh)| Conduct { day: summary.day, slots, kwh });
                match &summary.conduct {
                    Some(conduct) => {
                        let compared = conduct.against(&earlier);
                        // It was kept in single precision, whose last digits mean nothing.
                        facts.expected_kwh = compared.map(|(expected, _)| (expected * 1e3).round() / 1e3);
                        facts.unusual = compared.map(|(_, unusual)| unusual);
                        earlier.push(conduct);
                    }
                    None => verdict = Err(Reason::TooLittleData),
                }
            }
            id.clear();
            write!(id, "{}/{}", self.name, day.day.date).expect("a string takes any text");
            let kept = day.points[day.points.len() - 1].reading.source.kept.clone();
            let (time, series) = (day.day.times.start, Some(Box::new(facts)));
            rows.push(Row { id: id.as_str().into(), time, pattern: verdict, text: None, kept, series });
        }
        rows
    }
}

/// Fills in the day's energy and slots. If enough slots are known, gives them and the energy of a whole such day.
fn judge(kind: &Meters, day: &MeterDay, levels: Levels, facts: &mut SeriesFacts) -> Option<(Text, f32)> {
    let (shown, slot_hours) = (&kind.slots.shown, hours(kind.slots.length));
    let (mut base_kwh, mut missing_hours, mut zeros) = (0.0, 0.0, 0);
    let (mut states, mut loads) = (String::with_capacity(shown.len()), Vec::new());
    for (slot, cell) in day.cells.iter().enumerate() {
        let mut kw = cell.kw(slot_hours);
        if levels.zero_is_missing && kw == Some(0.0) {
            (kw, missing_hours, zeros) = (None, missing_hours + cell.hours, zeros + 1);
        }
        base_kwh += kw.map_or(0.0, |kw| kw.min(levels.base_kw).max(0.0) * cell.hours);
        // In a gap, slots are off if all its energy would not turn one of them on. Otherwise nobody knows.
        let kw = kw.filter(|_| cell.gap_kwh <= (levels.on_above_kw * slot_hours).max(0.0));
        if shown.contains(&slot) {
            states.push(kw.map_or('?', |kw| if kw > levels.on_above_kw { '1' } else { '0' }));
            if kind.steps.is_some() {
                loads.push(kw.unwrap_or(f64::NAN));
            }
        }
    }
    let (known, slots) = (states.bytes().filter(|&state| state != b'?').count(), Text::from(states));
    facts.total_kwh = Some(rounded(day.total_kwh));
    facts.base_kwh = Some(rounded(base_kwh.min(day.total_kwh.max(0.0))));
    facts.unknown_kwh = Some(rounded(day.unknown_kwh));
    facts.ignored_readings = Some(day.ignored_readings as i64 + zeros);
    facts.slots = Some(slots.clone());
    facts.levels = kind.steps.is_some().then(|| Arc::from(loads));

    let unseen_hours = (shown.len() as f64 * slot_hours - (day.counted_hours - missing_hours)).max(0.0);
    let whole_kwh = day.total_kwh * (1.0 + unseen_hours / (day.counted_hours - missing_hours).max(slot_hours));
    (known >= kind.needed_slots).then_some((slots, whole_kwh as f32))
}
