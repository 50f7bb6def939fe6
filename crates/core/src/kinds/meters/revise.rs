//! Meter-days in history, made anew from their stored readings and those that came late.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use jiff::civil::Date;
use rayon::prelude::*;

use super::fleet::Fleet;
use super::history::{Correction, History};
use super::intervals::hours;
use super::judge::{Judged, Meter};
use super::levels::Histogram;
use super::slots::DayNumber;
use super::{MeterCarry, Meters, log};
use crate::kinds::series::{HeldSeries, Reading, Series};
use crate::kinds::{Admission, Energy, Revised, Revision, RowBlock};
use crate::model::{Outcome, Period, Reason, Span, Text, Time, Unit};
use crate::settings::Baseline;
use crate::tables::HistoryRow;
use crate::window::{Arrival, Arrived, Window, WindowIx};

/// A day is held against the four weeks before it.
const DAYS_BEFORE: i64 = 29;
/// A register's reading changes the next day too, and the day after that shows whether it was a glitch.
const DAYS_AFTER: i64 = 3;

pub fn stored_days_for(events: Period) -> Period {
    Period { first: events.first - Span::DAY * DAYS_BEFORE, last: events.last + Span::DAY * DAYS_AFTER }
}

/// What has come for one meter, and what history has of it.
#[derive(Default)]
struct Straggling {
    late: Vec<Arrived<Reading>>,
    delayed: Vec<Time>,
    stored: BTreeMap<Date, HistoryRow>,
}

/// What is the same for all meters of a group.
struct Reviser<'a> {
    kind: &'a Meters,
    group: &'a Text,
    open_from: Time,
    closed_until: Time,
    /// Of the group, where its meters share a baseline.
    shared: BTreeMap<Unit, Histogram>,
    fleets: &'a BTreeMap<Unit, Fleet>,
}

struct RevisedMeter {
    rows: Vec<HistoryRow>,
    outcomes: Vec<(Arrival, Outcome)>,
    /// As it would be after the days that were gone through.
    history: Option<History>,
    corrections: Vec<Correction>,
}

impl Meters {
    pub(super) fn revise_days(
        &self,
        group: &Text,
        held: &HeldSeries<true>,
        carry: &mut MeterCarry,
        Revision { late, delayed, stored, open_from, closed_until }: Revision<Reading>,
        revised: &mut Revised,
    ) {
        let mut meters = BTreeMap::<Text, Straggling>::new();
        let name = |event: &Arrived<Reading>| event.body.attributes.source.entity.clone();
        delayed.into_iter().for_each(|event| meters.entry(name(&event)).or_default().delayed.push(event.time));
        late.into_iter().for_each(|event| meters.entry(name(&event)).or_default().late.push(event));
        for row in stored {
            if let Some((meter, date)) = row.entity.as_ref().and_then(|it| meters.get_mut(it)).zip(row.local_date) {
                meter.stored.insert(date, row);
            }
        }
        let sharing = carry.histories.values().map(Box::as_ref).filter(|_| self.settings.baseline == Baseline::Shared);
        let joined = |all: Vec<&History>| Histogram::of(all.iter().flat_map(|it| it.histograms()), std::iter::empty());
        let shared =
            sharing.into_group_map_by(|it| it.unit).into_iter().map(|(unit, all)| (unit, joined(all))).collect();
        let reviser = Reviser { kind: self, group, open_from, closed_until, shared, fleets: &carry.fleets };
        let first_open = DayNumber::of(open_from.date(&self.zone));
        let revise = |(name, meter): (Text, _)| {
            let revised =
                reviser.revise(&name, meter, held.series.get(&name), carry.histories.get(&name).map(Box::as_ref));
            (name, revised)
        };
        for (name, meter) in meters.into_par_iter().map(revise).collect::<Vec<_>>() {
            revised.rows.extend(meter.rows);
            meter.outcomes.into_iter().for_each(|(at, outcome)| revised.outcomes[at.0 as usize] = outcome);
            meter.history.into_iter().for_each(|it| {
                carry.histories.entry(name.clone()).or_default().learn(it, &meter.corrections, first_open)
            });
        }
    }
}

impl Reviser<'_> {
    fn date(&self, time: Time) -> Date {
        time.date(&self.kind.zone)
    }

    /// The start of the day that holds `time`.
    fn midnight(&self, time: Time) -> Time {
        Time::start_of(self.date(time), &self.kind.zone)
    }

    fn revise(&self, name: &Text, meter: Straggling, held: Option<&Series>, past: Option<&History>) -> RevisedMeter {
        let Straggling { late, delayed, stored } = meter;
        let source = late.first().map(|event| event.body.attributes.source.clone());
        let mut series = Series::default();
        // With the source of the late readings, one that repeats a stored one is equal to it.
        let source = source.or_else(|| Some(held?.since(Arrival::default()).next()?.body.attributes.source));
        let mut logged_until = Time::UNKNOWN;
        for row in stored.values() {
            let logged = || log::read(row.reading_log.as_ref()?, row.event_time?, source.as_ref()?);
            // A register's log opens with the last value of an earlier day, whose own log has it as it now stands.
            for (time, body) in logged().unwrap_or_default().into_iter().filter(|&(time, _)| time > logged_until) {
                series.admit(Arrived { arrival: Arrival::default(), time, body });
            }
            logged_until = series.last_time().unwrap_or(logged_until);
        }
        let (mut touched, mut outcomes) = (delayed, Vec::with_capacity(late.len()));
        for event in late {
            let (place, time) = (event.arrival, event.time);
            let admission = series.admit(Arrived { arrival: Arrival::default(), ..event });
            touched.extend((admission != Admission::Repeat).then_some(time));
            outcomes.push((
                place,
                time,
                if admission == Admission::New { Outcome::Delayed } else { Outcome::Duplicate },
            ));
        }
        let judged = Period::around(touched.iter().copied().map(Period::at)).map(stored_days_for).map(|period| {
            let reaches_the_window = period.last >= self.open_from;
            for event in held.into_iter().filter(|_| reaches_the_window).flat_map(|it| it.since(Arrival::default())) {
                series.admit(Arrived { arrival: Arrival::default(), ..event });
            }
            series.expire_before(self.midnight(period.first));
            let end = if reaches_the_window { self.closed_until } else { self.midnight(period.last) };
            self.judge(name, &series, Window { index: WindowIx(0), start: self.midnight(period.first), end }, past)
        });
        let (days, history) = judged.unzip();

        let touched: BTreeSet<Date> = touched.into_iter().map(|time| self.date(time)).collect();
        let (mut rows, mut refused) = (Vec::new(), BTreeSet::new());
        for (date, new) in days.into_iter().flatten().filter_map(|row| Some((row.local_date?, row))) {
            let is_beside = [date.yesterday(), date.tomorrow()].iter().flatten().any(|it| touched.contains(it));
            match stored.get(&date) {
                _ if !touched.contains(&date) && !is_beside => {}
                None => rows.extend(touched.contains(&date).then_some(new)),
                Some(old) if self.would_lose_readings(old, &new) => _ = refused.insert(date),
                Some(old) => rows.extend(corrected(old, new)),
            }
        }
        let is_refused = |time| !refused.is_empty() && refused.contains(&self.date(time));
        let outcome = |(place, time, outcome)| (place, if is_refused(time) { Outcome::Rejected } else { outcome });
        let left = rows.iter().filter(|row| row.event_time < Some(self.open_from));
        let corrections = left.filter_map(|new| Some(self.correction(new.local_date?, &stored, new))).collect();
        RevisedMeter { rows, outcomes: outcomes.into_iter().map(outcome).collect(), history, corrections }
    }

    fn correction(&self, date: Date, stored: &BTreeMap<Date, HistoryRow>, new: &HistoryRow) -> Correction {
        let loads = |row: &HistoryRow| {
            let amounts = row.slot_amounts.as_ref()?.iter().flatten();
            Some(amounts.map(|amount| (amount / hours(self.kind.slots.length)) as f32).collect())
        };
        let old = stored.get(&date).filter(|old| old.last_window.is_some());
        Correction { day: DayNumber::of(date), loads: old.and_then(|old| Some([loads(old)?, loads(new)?])) }
    }

    /// A day from before the output had a history has a total but no log. Only a whole day can replace it.
    fn would_lose_readings(&self, old: &HistoryRow, new: &HistoryRow) -> bool {
        let is_whole = new.readings > old.readings || (new.readings == old.readings && new.complete == Some(true));
        old.reading_log.is_none() && old.event_time < Some(self.open_from) && !is_whole
    }

    fn judge(
        &self,
        name: &Text,
        series: &Series,
        window: Window,
        past: Option<&History>,
    ) -> (Vec<HistoryRow>, History) {
        let (planner, settings) = (self.kind.planner(window), &self.kind.settings);
        let first = series.within(window).first().map_or(window.start, |point| point.time);
        let mut history = past.map_or_else(History::default, |past| past.baseline_from(first));
        let (unknown, mut judged) = (Default::default(), Judged::default());
        let meter = Meter::read(&planner, (series, &unknown), &mut history, window);
        let levels =
            Histogram::of(self.shared.get(&history.unit).into_iter().chain([&meter.histogram]), std::iter::empty())
                .levels(settings);
        meter.judge(self.kind, (name, &mut history), levels, Some(self.open_from), &mut judged);
        let (first, alone) = (DayNumber::of(self.date(window.start)), Fleet::default());
        let fleet = self.fleets.get(&history.unit).unwrap_or(&alone);
        judged.compare(0, &mut history, first, fleet);
        let row = |(at, pattern): (usize, &Result<_, Reason>)| self.row(&judged.block, at, pattern.err());
        (judged.pattern_of.iter().enumerate().map(row).collect(), history)
    }

    fn row(&self, block: &RowBlock, at: usize, fault: Option<Reason>) -> HistoryRow {
        let (facts, id) = (&block.series[at], block.ids.get(at).into());
        HistoryRow {
            reason: fault.or(Some(Reason::Late)),
            entity: block.entity(at).map(Text::from),
            local_date: facts.local_date,
            unit: facts.unit,
            total: facts.energy.map(|it| it.total),
            imported: facts.energy.map(Energy::imported),
            exported: facts.energy.map(|it| it.exported),
            slot_amounts: block.amounts.get(at),
            base: facts.energy.and_then(Energy::base),
            out_of_hours: facts.energy.and_then(Energy::out_of_hours),
            avoidable: facts.energy.and_then(Energy::avoidable),
            expected: facts.expected_amount(),
            unusual: facts.expected.map(|it| it.1),
            complete: Some(facts.energy.is_some_and(|it| it.is_complete)),
            readings: Some(facts.readings.into()),
            slots: Some(block.slots.get(at)).filter(|slots| !slots.is_empty()).map(Text::from),
            unknown: facts.energy.map(|it| it.unknown),
            ignored_readings: facts.energy.map(|it| it.ignored_readings.into()),
            reading_log: block.log(at).cloned(),
            ..HistoryRow::late(self.group.clone(), id, block.times[at], block.kept(at).clone())
        }
    }
}

/// The stored day with its new figures, if any has changed. It stays where its last window put it.
fn corrected(old: &HistoryRow, new: HistoryRow) -> Option<HistoryRow> {
    let figures =
        |it: &HistoryRow| (it.total, it.readings, it.complete, it.slot_amounts.clone(), it.reading_log.clone());
    let (expected, unusual) =
        if new.expected.is_some() { (new.expected, new.unusual) } else { (old.expected, old.unusual) };
    (figures(old) != figures(&new)).then(|| HistoryRow {
        cluster_id: old.cluster_id,
        score: old.score,
        role: old.role,
        last_window: old.last_window,
        reason: if old.cluster_id.is_some() { None } else { new.reason },
        expected,
        unusual,
        ..new
    })
}
