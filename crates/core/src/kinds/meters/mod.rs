//! Meters: a row is one meter on one local day, and its feature values are its slots, on or off.

mod centroids;
mod changes;
mod conduct;
mod days;
mod decode;
mod describe;
mod fleet;
mod history;
mod intervals;
mod judge;
mod known;
mod levels;
mod local_day;
mod log;
mod opening;
mod profile;
mod review;
mod revise;
mod robust;
mod schedules;
mod segment_names;
mod segments;
mod slots;
mod steps;
mod tariff;
mod unusual;
mod watched;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Once};

pub use decode::LOOKING_BACK;
#[cfg(test)]
pub use decode::{USUAL_IDS, USUAL_VALUES};
use itertools::Itertools;
use jiff::tz::TimeZone;
pub use opening::OpeningHours;
use rayon::prelude::*;
pub use robust::implausible_above;
use serde::{Deserialize, Serialize};

use self::days::Planner;
use self::decode::{NAMING, Scratch, presence};
use self::fleet::Fleet;
use self::history::History;
use self::judge::{Judged, Meter};
use self::levels::{BASELINE_DAYS, Histogram};
use self::local_day::LocalDay;
use self::schedules::Schedules;
use self::segments::{MOST_SEGMENTS, Segments};
use self::slots::{DayNumber, ON, Slots, UNKNOWN};
use self::tariff::Tariff;
use super::fields::Finder;
use super::rows::set_patterns;
use super::series::{Columns, HeldSeries, Reading, Steps, present};
use super::{
    Admission, Closing, Costs, Description, Events, Gathered, Held, Kind, Method, Revised, Revision, Roles, RowBlock,
    Rows, Run, each_record,
};
use crate::Settings;
use crate::cluster::points::Scope;
use crate::cluster::{Clusterer, MethodName};
use crate::error::{Error, Result};
use crate::fits::{Order, Round, Share, Threshold};
use crate::matrix::{BinaryMatrix, Lists, Patterns, RowIx};
use crate::model::{Forgotten, Period, Reason, Reject, Span, Text, Time, Unit};
use crate::pool::compacted;
use crate::record::layout::Pick;
use crate::record::{Opener, Record, Settled};
use crate::settings::{Baseline, MeterSettings, Normalisation, Representation};
use crate::tables::{ClusterRow, Snapshot};
use crate::window::{Arrived, ClosedBy, Contents, Pane, Shape, Window, WindowDefaults};

const USUAL_MIN_SHARE: f64 = 0.6;
/// Fewer are done sooner than another thread wakes.
const METERS_FOR_A_TASK: usize = 32;

pub struct Meters {
    columns: Columns,
    unit_field: Finder,
    /// The fields by which the settings keep rows apart, or leave some out.
    sorted_by: Vec<String>,
    settings: MeterSettings,
    zone: TimeZone,
    slots: Slots,
    opening: OpeningHours,
    tariff: Tariff,
    needed_slots: usize,
    /// Present when days are clustered by the shape of their load.
    steps: Option<Steps>,
    collapse: bool,
    from_files: bool,
    grouped: bool,
    told_of_unit: Once,
    told_of_repeated_hour: Once,
    told_of_sparse_days: Once,
    method: Method,
}

#[derive(Default, Serialize, Deserialize)]
pub struct MeterCarry {
    has_closed_a_window: bool,
    histories: BTreeMap<Text, Box<History>>,
    #[serde(default)]
    fleets: BTreeMap<Unit, Fleet>,
    #[serde(default)]
    segments: Segments,
}

fn days_of(window: Window, zone: &TimeZone) -> Range<DayNumber> {
    DayNumber::of(window.start.date(zone))..DayNumber::of((window.end - Span::MICROSECOND).date(zone)) + 1
}

impl Meters {
    pub fn new(common: &Settings) -> Result<Self> {
        let (settings, series) = (&common.meters, &common.series);
        check(common, settings)?;
        let slots = Slots::new(settings)?;
        let by_shape = series.names_a_step();
        let default = if by_shape { MethodName::Agglomerative } else { MethodName::Schedules };
        let scope = Scope { keeps_empty: true, core_only: common.cluster.remainder, ..Scope::default() };
        let clusterer: Box<dyn Clusterer> = match common.cluster.method(default) {
            method if by_shape && !method.takes_series() => {
                let problem = format!("{method} cannot use [series]; choose agglomerative or tsne-dbscan");
                return Err(Error::setting("cluster.method", problem));
            }
            MethodName::Schedules => {
                Box::new(Schedules { slots: slots.clone(), count: common.cluster.count()?, scope })
            }
            _ => common.cluster.clusterer(default, scope)?,
        };
        // The other methods see the selected slots alone, so three of them would hide most schedules.
        let depth = if common.cluster.method(default) == MethodName::Schedules { 3 } else { slots.shown.len() as u32 };
        let round = Round::fixed(0.95, Threshold::Share(Share::fixed(0.05)), depth, Order::Commonest);
        let id = common.fields.id.iter().flat_map(Pick::paths);
        Ok(Self {
            columns: Columns::new(common, &NAMING, presence)?,
            unit_field: Finder::new("fields.unit", common, |fields| &fields.unit, &[]),
            sorted_by: id.chain(common.filter.paths()).chain(common.group_by.as_deref()).map(str::to_owned).collect(),
            settings: settings.clone(),
            zone: common.timezone.clone(),
            needed_slots: series.min_share(USUAL_MIN_SHARE).of(slots.shown.len()),
            slots,
            opening: OpeningHours::new(&settings.open)?,
            tariff: Tariff::new(common)?,
            steps: by_shape.then(|| Steps::new(series, Representation::Raw, Normalisation::Global)),
            collapse: common.fits.collapse.unwrap_or(false) && !by_shape,
            from_files: common.from_files,
            grouped: common.group_by.is_some(),
            told_of_unit: Once::new(),
            told_of_repeated_hour: Once::new(),
            told_of_sparse_days: Once::new(),
            method: Method { fits: common.fits.or_rounds(&[round]), clusterer },
        })
    }

    fn planner(&self, window: Window) -> Planner<'_> {
        let Self { slots, opening, zone, settings, .. } = self;
        Planner { calendar: LocalDay::all_of(window, slots, opening, zone), slots, settings }
    }

    /// Gives each row that is to be clustered its pattern.
    fn patterns(&self, blocks: &[RowBlock], pattern_of: &mut [Result<RowIx, Reason>]) -> Patterns {
        let days = blocks.iter().flat_map(|block| (0..block.times.len()).map(move |at| (block, at)));
        let clustered = days.zip(&*pattern_of).filter_map(|(day, pattern)| pattern.is_ok().then_some(day));
        let (rows, slots) = (pattern_of.len(), self.slots.shown.len());
        let mut matrix = BinaryMatrix::of(Lists::with_capacity(rows, rows * slots), 2 * slots);
        for states in clustered.clone().map(|(block, at)| block.slots.get(at)) {
            let columns = states.bytes().enumerate().map(|(slot, state)| Slots::column(slot, state == ON));
            if states.as_bytes().contains(&UNKNOWN) {
                matrix
                    .push(columns.zip(states.bytes()).filter(|&(_, state)| state != UNKNOWN).map(|(column, _)| column));
            } else {
                matrix.push(columns);
            }
        }
        let loads = clustered.filter_map(|(block, at)| block.levels(at));
        let vectors = self.steps.as_ref().map(|steps| steps.vectors(loads));
        let (patterns, of_clustered) = Patterns::of_rows(matrix, self.slots.features(), self.collapse);
        set_patterns(pattern_of, of_clustered);
        Patterns { vectors, ..patterns }
    }

    /// Clocks go back early on a Sunday in autumn, which is October or November in the north and April in the south.
    fn may_be_a_repeated_hour(&self, time: Time) -> bool {
        // 1970 began on a Thursday. This is asked of every reading, so the cheap part goes first.
        let hours_into_sunday = (time.micros().div_euclid(Span::HOUR.micros()) - 3 * 24).rem_euclid(7 * 24);
        hours_into_sunday < 4 && self.zone == TimeZone::UTC && matches!(time.date(&self.zone).month(), 4 | 10 | 11)
    }

    fn warn_of_sparse_days(&self, rows: &Rows) {
        let sparse = rows.iter().filter(|row| row.pattern == Err(Reason::TooLittleData)).count();
        let spans_days = sparse > 0 && rows.get(0).time() != rows.get(rows.count() - 1).time();
        if spans_days && 10 * sparse > 9 * rows.count() {
            self.told_of_sparse_days.call_once(|| {
                tracing::warn!(
                    "{sparse} of {} meter-days have under {} known slots and are not clustered; if readings cover only \
                 part of the day or come less often than every {}, set meters.hours or meters.slot, and if power is \
                 logged only when it changes, meters.on_change, each on another output",
                    rows.count(),
                    self.needed_slots,
                    self.slots.length,
                )
            });
        }
    }
}

fn check(common: &Settings, settings: &MeterSettings) -> Result<()> {
    if let Shape::Sliding { size, slide } = common.window.shape(Meters::WINDOW)? {
        for (key, span) in [("window.size", size), ("window.slide", slide)] {
            let refusal = || Error::setting(key, format!("{span} is not whole days, and a row of meters is a day"));
            span.whole_days().ok_or_else(refusal)?;
        }
    }
    if let Some(unit) = settings.unit.filter(|unit| unit.is_load && settings.is_cumulative()) {
        return Err(Error::setting(
            "meters.unit",
            format!("{unit} is a rate, and a cumulative register counts an amount"),
        ));
    }
    if settings.interval.is_some_and(|interval| interval == Span::ZERO || interval > Span::DAY) {
        return Err(Error::setting("meters.interval", "must be above zero and at most a day"));
    }
    if settings.segments.is_some_and(|count| !(1..=MOST_SEGMENTS).contains(&count)) {
        return Err(Error::setting("meters.segments", format!("must be from 1 to {MOST_SEGMENTS}")));
    }
    if settings.on_change == Some(true) && (settings.looks_back() || settings.interval.is_some()) {
        let problem =
            "does not go with meters.cumulative, meters.stamp or meters.interval: a power holds until the next";
        return Err(Error::setting("meters.on_change", problem));
    }
    if settings.on_kw.is_some_and(|kw| !kw.is_finite()) {
        return Err(Error::setting("meters.on_kw", "must be a finite number"));
    }
    Ok(())
}

impl Kind for Meters {
    type Body = Reading;
    type Held = HeldSeries<true>;
    type Carry = MeterCarry;
    type Scratch = Scratch;

    const WINDOW: WindowDefaults = WindowDefaults {
        size: Span::from_micros(28 * Span::DAY.micros()),
        slide: Span::DAY,
        lateness: Span::DAY,
        from_rate: false,
        // No reading is too late for history.
        max_late: 1.0,
    };

    const TAKES_LATE_EVENTS: bool = true;
    const IS_REVIEWED: bool = true;

    fn method(&self) -> &Method {
        &self.method
    }

    fn opener(&self) -> &Arc<Opener> {
        &self.columns.opener
    }

    fn decode(&self, message: &Record, scratch: &mut Scratch, events: &mut Events<Reading>) -> Result<(), Reject> {
        each_record(self.opener(), message, events, |record, events| self.read(record, scratch, events))
    }

    fn roles(&self, record: &Record) -> Roles {
        self.roles_of(record)
    }

    fn settle(&self, record: &Record, scratch: &mut Scratch, settled: &mut Settled) {
        self.columns.settle(record, &mut scratch.shared, settled);
    }

    fn admit(&self, held: &mut Self::Held, pane: Pane, event: Arrived<Reading>) -> Admission {
        let (time, source) = (event.time, &event.body.attributes.source);
        let meter = self.may_be_a_repeated_hour(time).then(|| source.entity.clone());
        let admission = held.admit(pane, event);
        if let Some(meter) = meter.filter(|_| admission == Admission::Rival) {
            self.told_of_repeated_hour.call_once(|| {
                tracing::warn!(
                    "{meter:?} has two readings for {time}, and the second corrects the first; if the clocks went \
                     back that night, set timezone on another output, so that both count"
                );
            });
        }
        admission
    }

    fn rows(&self, held: &mut Self::Held, carry: &mut MeterCarry, closing: Closing) -> Result<Rows> {
        let (window, settings) = (closing.window, &self.settings);
        let (planner, days) = (self.planner(window), days_of(window, &self.zone));
        carry.histories.retain(|_, history| history.trim(&days));
        let with_history = |(name, series)| (name, series, carry.histories.remove(name).unwrap_or_default());
        let mut meters: Vec<(&Text, _, Box<History>)> =
            present(&held.series, window).into_iter().map(with_history).collect();

        let shared = (settings.baseline == Baseline::Shared).then(|| {
            let histograms = meters.par_iter_mut().map(|(_, series, history)| {
                let known = std::mem::take(&mut history.known);
                let histogram = Meter::read(&planner, (series, &known), history, window).histogram;
                history.known = known;
                (histogram, history.unit)
            });
            let by_unit = histograms.collect::<Vec<_>>().into_iter().map(|(it, unit)| (unit, it)).into_group_map();
            let levels =
                |(unit, all): (Unit, Vec<_>)| (unit, Histogram::of(all.iter(), std::iter::empty()).levels(settings));
            by_unit.into_iter().map(levels).collect::<BTreeMap<_, _>>()
        });
        let judge_some = |some: &mut [(_, &_, Box<History>)]| {
            let mut judged = Judged::default();
            for (name, series, history) in some {
                let known = std::mem::take(&mut history.known);
                let meter = Meter::read(&planner, (series, &known), history, window);
                let levels = shared.as_ref().map_or_else(|| meter.histogram.levels(settings), |it| it[&history.unit]);
                meter.judge(self, (*name, history), levels, closing.next_start, &mut judged);
            }
            Judged { block: compacted(&judged.block), ..judged }
        };
        let mut all: Vec<_> = meters.par_chunks_mut(METERS_FOR_A_TASK).map(judge_some).collect();

        let first_news = all.iter().filter_map(|judged| judged.first_news).min().unwrap_or(days.end);
        for (unit, own) in meters.iter().map(|it| (it.2.unit, &it.2.recent[..])).into_group_map() {
            carry.fleets.entry(unit).or_default().measure(first_news..days.end, &own);
        }
        all.par_iter_mut().zip(meters.par_chunks_mut(METERS_FOR_A_TASK)).for_each(|(judged, some)| {
            for (at, (_, _, history)) in some.iter_mut().enumerate() {
                judged.compare(at, history, first_news, &carry.fleets[&history.unit]);
            }
        });
        let (mut blocks, mut pattern_of, mut faults) = (Vec::new(), Vec::new(), Vec::new());
        for judged in all {
            blocks.push(judged.block);
            pattern_of.extend(judged.pattern_of);
            faults.extend(judged.faults);
        }
        // Files can be mended. A topic cannot, so wrong settings stop a run over it only at its very first window.
        let may_stop = self.from_files || !(carry.has_closed_a_window || self.grouped);
        held.faults.report(&faults, meters.len(), may_stop && closing.run == Run::Bounded)?;
        let patterns = self.patterns(&blocks, &mut pattern_of);
        let rows = Rows::in_order(blocks, pattern_of, patterns, self.slots.names());
        // Once the input has ended, the blocks had better make room for history.
        let kept = rows.blocks.iter().filter(|_| closing.cause != ClosedBy::End);
        for (some, block) in meters.chunks_mut(METERS_FOR_A_TASK).zip(kept) {
            some.iter_mut().for_each(|(_, _, history)| history.known.keep(block));
        }
        // What is left are the silent ones.
        carry.histories.values_mut().for_each(|history| history.known = Default::default());
        carry.histories.extend(meters.into_iter().map(|(name, _, history)| (name.clone(), history)));
        carry.fleets.retain(|unit, _| carry.histories.values().any(|history| history.unit == *unit));
        carry.has_closed_a_window = true;

        self.warn_of_sparse_days(&rows);
        Ok(rows)
    }

    fn review(&self, group: &Text, carry: &mut MeterCarry, window: Window, snapshot: &mut Snapshot) {
        self.review_meters(group, carry, window, snapshot);
    }

    fn rows_to_revise(events: Period) -> Option<Period> {
        Some(revise::stored_days_for(events))
    }

    fn revise(
        &self,
        group: &Text,
        held: &Self::Held,
        carry: &mut MeterCarry,
        revision: Revision<Reading>,
        revised: &mut Revised,
    ) {
        self.revise_days(group, held, carry, revision, revised);
    }

    fn forget(carry: &mut MeterCarry, forgotten: &Forgotten) -> bool {
        let size = |carry: &MeterCarry| carry.histories.values().map(|it| 1 + it.recent.len()).sum::<usize>();
        let before = size(carry);
        carry.histories.retain(|meter, history| {
            history.forget_days(|date| forgotten.has_day(meter, date));
            !forgotten.has(meter)
        });
        size(carry) < before
    }

    fn describe(&self, rows: &Rows, cluster: &Gathered) -> Description {
        describe::describe(&self.slots, rows, cluster)
    }

    fn tell_apart(&self, clusters: &mut [ClusterRow]) {
        describe::tell_apart(clusters);
    }

    fn resolution(&self) -> Span {
        let hidden = self.slots.shown.start.max(self.slots.in_a_day - self.slots.shown.end);
        self.slots.length * hidden as i64 + self.slots.length.max(Span::HOUR)
    }

    fn memory(&self) -> Span {
        Span::DAY * BASELINE_DAYS.into()
    }

    fn costs(&self) -> Costs {
        let (slots, for_shapes) = (self.slots.in_a_day, if self.steps.is_some() { 48 } else { 0 });
        Costs {
            held: Contents { events: 12, rows: 200 + 6 * slots, values: 0, columns: 1_550, bytes: 1 },
            closing: Contents { events: 0, rows: 200 + (12 + for_shapes) * slots, values: 0, columns: 550, bytes: 0 },
        }
    }

    fn bytes_of(&self, carry: &MeterCarry) -> usize {
        let meters = carry.histories.iter().map(|(meter, history)| meter.len() + history.bytes());
        meters.chain(carry.fleets.values().map(Fleet::bytes)).sum::<usize>() + carry.segments.bytes()
    }

    fn forget_the_absent(&self, held: &Self::Held, carry: &mut MeterCarry) {
        carry.histories.retain(|meter, _| held.series.contains_key(meter));
    }
}
