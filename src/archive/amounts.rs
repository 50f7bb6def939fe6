//! The amounts of meter-days, and reading them a column at a time.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Date32Type;
use fitstream_core::model::{ClusterId, Reason, Unit};
use fitstream_core::tables::{Cell, HistoryRow};
use fitstream_io::error::Result;
use fitstream_io::history::FileReader;
use itertools::Itertools;
use jiff::civil::Date;
use serde::Serialize;

use super::Scope;

/// Of what was imported.
const NOTABLE_EXPORT: f64 = 0.002;
const AMOUNTS: [&str; 6] = ["total", "exported", "base", "out_of_hours", "avoidable", "expected"];
const FLAGS: [&str; 2] = ["unusual", "complete"];

/// A sum over meter-days of one unit.
#[derive(
    Clone, Copy, Default, Serialize, derive_more::Add, derive_more::AddAssign, derive_more::SubAssign, derive_more::Sum,
)]
pub struct Use {
    pub meter_days: i64,
    pub total: f64,
    pub exported: f64,
    pub base: f64,
    pub out_of_hours: f64,
    pub avoidable: f64,
    pub unusual_days: i64,
    pub incomplete_days: i64,
    /// What the days took in that have a base load, and those that have a use out of hours.
    #[serde(skip)]
    with_base: f64,
    #[serde(skip)]
    with_hours: f64,
    /// Of the days that have earlier weeks to be held against: what they used, and what was expected.
    #[serde(skip)]
    pub compared: f64,
    #[serde(skip)]
    pub expected: f64,
    /// The days with enough readings to be judged, and what they took in.
    #[serde(skip)]
    pub known_days: i64,
    #[serde(skip)]
    pub known: f64,
}

impl Use {
    pub fn of(day: &HistoryRow) -> Self {
        let amounts = [day.total, day.exported, day.base, day.out_of_hours, day.avoidable, day.expected];
        Self::of_cells(amounts, [day.unusual, day.complete], day.reason)
    }

    /// Of a day's [`AMOUNTS`] and [`FLAGS`].
    fn of_cells(amounts: [Option<f64>; 6], [unusual, complete]: [Option<bool>; 2], reason: Option<Reason>) -> Self {
        let [total, exported, base, out_of_hours, avoidable, expected] = amounts.map(|it| it.unwrap_or(0.0));
        let [has_total, _, has_base, has_hours, _, has_expected] = amounts.map(|it| it.is_some());
        let is_known = has_total && !matches!(reason, Some(Reason::TooLittleData | Reason::LongerThanADay));
        let taken_in = |counts: bool| if counts { total + exported } else { 0.0 };
        Self {
            meter_days: 1,
            total,
            exported,
            base,
            out_of_hours,
            avoidable,
            unusual_days: i64::from(unusual == Some(true)),
            incomplete_days: i64::from(complete != Some(true)),
            with_base: taken_in(has_base),
            with_hours: taken_in(has_hours),
            compared: if has_expected { total } else { 0.0 },
            expected,
            known_days: i64::from(is_known),
            known: taken_in(is_known),
        }
    }

    pub fn imported(self) -> f64 {
        self.total + self.exported
    }

    /// A few negative readings are slips, and not worth a figure of their own.
    pub fn exports(self) -> bool {
        self.exported > NOTABLE_EXPORT * self.imported()
    }

    /// Of the import of the days that have one. Daily readings do not.
    pub fn base_share(self) -> Option<f64> {
        (self.with_base > 0.0).then(|| self.base / self.with_base)
    }

    /// The same for a part of the use out of hours, which the days of version 0.1.0 lack too.
    pub fn closed_share(self, part: f64) -> Option<f64> {
        (self.with_hours > 0.0).then(|| part / self.with_hours)
    }

    /// What the mean known day took in, if there is one and it took any.
    pub fn daily(self) -> Option<f64> {
        (self.known > 0.0).then(|| self.known / self.known_days as f64)
    }

    /// For the sum of one meter.
    pub fn per_week(self, part: f64) -> f64 {
        7.0 * part / self.meter_days.max(1) as f64
    }
}

pub(super) struct MeterDay<'a> {
    pub group: &'a str,
    pub entity: &'a str,
    pub date: Date,
    pub unit: Unit,
    pub cluster: Option<ClusterId>,
    pub used: Use,
}

impl<'a> MeterDay<'a> {
    pub fn of(row: &'a HistoryRow) -> Option<Self> {
        let (entity, date, unit) = (row.entity.as_ref()?, row.local_date?, row.unit?);
        Some(Self { group: &row.group_key, entity, date, unit, cluster: row.cluster_id, used: Use::of(row) })
    }
}

/// The days of a file that are in the scope.
pub(super) fn each_day(reader: &FileReader, scope: &Scope, mut take: impl FnMut(MeterDay)) -> Result<()> {
    let names = ["group_key", "entity", "local_date", "unit", "cluster_id", "reason"];
    reader.read(Some(&[&names[..], &AMOUNTS, &FLAGS, &scope.columns(reader)].concat()), None, |batch| {
        let [groups, entities, units, reasons] = ["group_key", "entity", "unit", "reason"].map(|it| batch.texts(it));
        let (amounts, flags) = (AMOUNTS.map(|it| batch.floats(it)), FLAGS.map(|it| batch.arrow()[it].as_boolean()));
        let (dates, clusters) = (batch.arrow()["local_date"].as_primitive::<Date32Type>(), batch.numbers("cluster_id"));
        let day = |at: usize| {
            let amounts = amounts.map(|column| column.is_valid(at).then(|| column.value(at)));
            let flags = flags.map(|column| column.is_valid(at).then(|| column.value(at)));
            let reason = reasons.is_valid(at).then(|| reasons.value(at).parse().ok()).flatten();
            Some(MeterDay {
                group: groups.value(at),
                entity: entities.is_valid(at).then(|| entities.value(at))?,
                date: Date::read(dates, at)?,
                unit: Unit::read(units, at)?,
                cluster: clusters.is_valid(at).then(|| ClusterId(clusters.value(at))),
                used: Use::of_cells(amounts, flags, reason),
            })
        };
        scope.marks(&batch).into_iter().positions(|is_in| is_in).filter_map(day).for_each(&mut take);
        Ok(())
    })
}
