//! Meters: a row is one meter on one local day, and its feature values are its slots, on or off.

mod days;
mod decode;
mod describe;
mod history;
mod index;
mod intervals;
mod judge;
mod levels;
mod params;
mod schedules;
mod slots;

use std::collections::BTreeMap;
use std::sync::Once;

#[cfg(test)]
pub use decode::{USUAL_IDS, USUAL_VALUES};
use jiff::civil::Weekday;
use jiff::tz::TimeZone;
pub use params::{LOOKING_BACK, MeterSettings};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use self::days::Planner;
use self::decode::{Decoder, Scratch};
use self::history::{BASELINE_DAYS, DayNumber, History};
use self::index::MeterIndex;
use self::judge::Meter;
use self::levels::Histogram;
use self::params::Baseline;
use self::schedules::Schedules;
use self::slots::{LocalDay, Slots};
use super::rows::set_patterns;
use super::series::{Normalisation, Reading, Representation, SeriesSettings, Steps};
use super::{Admission, Costs, Description, Events, Gathered, Kind, Method, Row, Rows};
use crate::Settings;
use crate::cluster::points::Scope;
use crate::cluster::{Clusterer, MethodName};
use crate::error::{Error, Result};
use crate::fits::{Order, Round, Share, Threshold};
use crate::matrix::{BinaryMatrix, Patterns};
use crate::model::{Reason, Reject, Span, Text, Time};
use crate::record::Record;
use crate::window::{Contents, Held, Pane, Panes, Place, Shape, Window, WindowDefaults};

const USUAL_MIN_SHARE: f64 = 0.6;
/// Fewer are done sooner than another thread wakes.
const METERS_FOR_A_TASK: usize = 128;

pub struct Meters {
    decoder: Decoder,
    settings: MeterSettings,
    zone: TimeZone,
    slots: Slots,
    needed_slots: usize,
    /// Present when days are clustered by the shape of their load.
    steps: Option<Steps>,
    collapse: bool,
    from_files: bool,
    grouped: bool,
    told_of_repeated_hour: Once,
    told_of_sparse_days: Once,
    method: Method,
}

#[derive(Default, Serialize, Deserialize)]
pub struct MeterCarry {
    has_closed_a_window: bool,
    histories: BTreeMap<Text, History>,
}

impl Meters {
    pub fn new(common: &Settings, settings: &MeterSettings, series: &SeriesSettings) -> Result<Self> {
        check(common, settings)?;
        let slots = Slots::new(settings)?;
        let by_shape = series.names_a_step();
        let default = if by_shape { MethodName::Agglomerative } else { MethodName::Schedules };
        let scope = Scope { keeps_empty: true, core_only: common.cluster.remainder, ..Scope::default() };
        let clusterer: Box<dyn Clusterer> = match common.cluster.method(default) {
            MethodName::Agglomerative | MethodName::TsneDbscan => common.cluster.clusterer_for(default, scope)?,
            method if by_shape => {
                let problem = format!("{method} cannot use [series]; choose agglomerative or tsne-dbscan");
                return Err(Error::setting("cluster.method", problem));
            }
            MethodName::Schedules => {
                Box::new(Schedules { slots: slots.clone(), count: common.cluster.count()?, scope })
            }
            _ => common.cluster.clusterer_for(default, scope)?,
        };
        // The other methods see the selected slots alone, so three of them would hide most schedules.
        let depth = if common.cluster.method(default) == MethodName::Schedules { 3 } else { slots.shown.len() as u32 };
        let threshold = Threshold::Share(Share::try_from(0.05).expect("a share"));
        Ok(Self {
            decoder: Decoder::new(common, settings),
            settings: settings.clone(),
            zone: common.timezone.clone(),
            needed_slots: series.needed_of(slots.shown.len(), USUAL_MIN_SHARE),
            slots,
            steps: by_shape.then(|| Steps::new(series, Representation::Raw, Normalisation::Global)),
            collapse: common.fits.collapse.unwrap_or(false) && !by_shape,
            from_files: common.from_files,
            grouped: common.group_by.is_some(),
            told_of_repeated_hour: Once::new(),
            told_of_sparse_days: Once::new(),
            method: Method {
                selector: common.selector(&[Round::fixed(0.95, threshold, depth, Order::Commonest)]),
                clusterer,
            },
        })
    }

    /// Gives each row that is to be clustered its pattern.
    fn patterns(&self, rows: &mut [Row]) -> Patterns {
        let clustered = || rows.iter().filter(|row| row.pattern.is_ok()).filter_map(|row| row.series.as_deref());
        let mut matrix = BinaryMatrix::new(2 * self.slots.shown.len());
        for states in clustered().filter_map(|facts| facts.slots.as_deref()) {
            let columns = states.bytes().enumerate().map(|(slot, state)| Slots::column(slot, state == b'1'));
            if states.contains('?') {
                matrix.push(columns.zip(states.bytes()).filter(|&(_, state)| state != b'?').map(|(column, _)| column));
            } else {
                matrix.push(columns);
            }
        }
        let vectors = self.steps.as_ref().map(|steps| steps.vectors(clustered().filter_map(|it| it.levels.as_deref())));
        let (patterns, pattern_of) = Patterns::of_rows(matrix, self.slots.features(), self.collapse);
        set_patterns(rows, pattern_of);
        Patterns { vectors, ..patterns }
    }

    /// Clocks go back early on a Sunday in autumn, which is October or November in the north and April in the south.
    fn may_be_a_repeated_hour(&self, time: Time) -> bool {
        let clock = TimeZone::UTC.to_datetime(time.timestamp());
        self.zone == TimeZone::UTC
            && clock.weekday() == Weekday::Sunday
            && clock.hour() < 4
            && matches!(clock.month(), 4 | 10 | 11)
    }

    fn warn_of_sparse_days(&self, rows: &[Row]) {
        let sparse = rows.iter().filter(|row| row.pattern == Err(Reason::TooLittleData)).count();
        let spans_days = rows.first().map(|row| row.time) != rows.last().map(|row| row.time);
        if spans_days && 10 * sparse > 9 * rows.len() {
            self.told_of_sparse_days.call_once(|| {
                tracing::warn!(
                    "{sparse} of {} meter-days have under {} known slots and are not clustered; if readings cover only \
                 part of the day or come less often than every {}, set meters.hours or meters.slot on another output",
                    rows.len(),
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
    if let Some(unit) = settings.unit.filter(|unit| unit.is_power() && settings.is_cumulative()) {
        return Err(Error::setting("meters.unit", format!("{unit} is power, and a cumulative register counts energy")));
    }
    if settings.interval.is_some_and(|interval| interval == Span::ZERO || interval > Span::DAY) {
        return Err(Error::setting("meters.interval", "must be above zero and at most a day"));
    }
    if settings.on_kw.is_some_and(|kw| !kw.is_finite()) {
        return Err(Error::setting("meters.on_kw", "must be a finite number"));
    }
    Ok(())
}

impl Kind for Meters {
    type Body = Reading;
    type Index = MeterIndex;
    type Carry = MeterCarry;
    type Scratch = Scratch;

    const WINDOW: WindowDefaults = WindowDefaults {
        size: Span::from_micros(28 * Span::DAY.micros()),
        slide: Span::DAY,
        lateness: Span::DAY,
        from_rate: false,
        // Exports often repeat a long history.
        max_late: 1.0,
    };

    fn method(&self) -> &Method {
        &self.method
    }

    fn decode(&self, record: &Record, scratch: &mut Scratch, events: &mut Events<Reading>) -> Result<(), Reject> {
        self.decoder.decode(record, scratch, events)
    }

    fn admit(
        &self,
        index: &mut MeterIndex,
        _: &Panes<Reading>,
        _: Place,
        event: &mut Held<Reading>,
    ) -> Result<Admission> {
        let admission = index.readings.admit(event.time, &mut event.body);
        if admission == Admission::Rival && self.may_be_a_repeated_hour(event.time) {
            let (meter, time) = (&event.body.source.entity, event.time);
            self.told_of_repeated_hour.call_once(|| {
                tracing::warn!(
                    "{meter:?} has two readings for {time}, and the second corrects the first; if the clocks went \
                     back that night, set timezone on another output, so that both count"
                );
            });
        }
        Ok(admission)
    }

    fn rows(&self, index: &mut MeterIndex, carry: &mut MeterCarry, _: &Panes<Reading>, window: Window) -> Result<Rows> {
        let calendar = LocalDay::all_of(window, &self.slots, &self.zone);
        let planner = Planner { calendar, slots: &self.slots, settings: &self.settings };
        let [first, last] = [window.start, window.end - Span::MICROSECOND].map(|it| DayNumber::of(it.date(&self.zone)));
        carry.histories.retain(|_, history| history.trim(first, last));

        let present = index.readings.within(window).into_iter();
        let present: Vec<_> = present.map(|meter| (meter, index.latest.remove(meter.0).unwrap_or_default())).collect();
        let read =
            |(meter, days): ((_, _), _)| Meter::read(&planner, meter, carry.histories.get(meter.0), days, window);
        let mut meters: Vec<_> = present.into_par_iter().with_min_len(METERS_FOR_A_TASK).map(read).collect();
        // Files can be mended. A topic cannot, so wrong settings stop a run over it only at its very first window.
        let may_stop = self.from_files || !(carry.has_closed_a_window || self.grouped);
        let faults: Vec<_> = meters.iter().filter_map(|meter| Some((meter.name, meter.fault.as_ref()?))).collect();
        index.faults.report(&faults, meters.len(), may_stop)?;

        let shared = (self.settings.baseline == Baseline::Shared)
            .then(|| Histogram::of(meters.iter().map(|it| &it.histogram), std::iter::empty()).levels(&self.settings));
        let judged = meters.par_iter_mut().with_min_len(METERS_FOR_A_TASK).map(|meter| {
            let levels = shared.unwrap_or_else(|| meter.histogram.levels(&self.settings));
            meter.rows(self, levels)
        });
        let judged: Vec<_> = judged.collect();
        let mut rows = Vec::with_capacity(judged.iter().map(Vec::len).sum());
        judged.into_iter().for_each(|own| rows.extend(own));
        index.latest = meters.into_iter().map(|meter| (meter.name.clone(), meter.days)).collect();
        index.readings.mark_seen(window);
        carry.has_closed_a_window = true;
        self.warn_of_sparse_days(&rows);
        Ok(Rows { patterns: self.patterns(&mut rows), rows, steps: self.slots.names() })
    }

    fn expire(&self, index: &mut MeterIndex, carry: &mut MeterCarry, _: Pane, events: &[Held<Reading>]) {
        let Some(newest) = events.iter().map(|event| event.time).max() else { return };
        let last = LocalDay::of(newest.date(&self.zone), &self.slots, &self.zone);
        index.readings.expire_before(last.times.end);
        for (meter, days) in &mut index.latest {
            for day in days.drain(..days.partition_point(|day| day.date <= last.date)) {
                carry.histories.entry(meter.clone()).or_default().add(day.number, &day.loads, day.conduct, day.anchor);
            }
        }
    }

    fn describe(&self, rows: &Rows, cluster: &Gathered) -> Description {
        describe::describe(&self.slots, rows, cluster)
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
            held: Contents { events: 180, rows: 600 + 64 * slots, values: 0, columns: 1_200, bytes: 1 },
            closing: Contents { events: 0, rows: 600 + (24 + for_shapes) * slots, values: 0, columns: 300, bytes: 0 },
        }
    }

    fn bytes_of(&self, carry: &MeterCarry) -> usize {
        carry.histories.iter().map(|(meter, history)| meter.len() + history.bytes()).sum()
    }

    fn forget_the_absent(&self, index: &MeterIndex, carry: &mut MeterCarry) {
        carry.histories.retain(|meter, _| index.readings.has(meter));
    }
}
