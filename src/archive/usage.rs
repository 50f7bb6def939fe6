//! What meters have used in a period, by unit, and within a unit by day, meter and schedule.

use std::collections::BTreeMap;

use fitstream_core::kinds::meters::implausible_above;
use fitstream_core::model::{ClusterId, Reason, Span, Text, Time, Unit};
use fitstream_core::tables::HistoryRow;
use fitstream_io::error::Result;
use itertools::Itertools;
use jiff::civil::Date;
use serde::{Serialize, Serializer};

use super::{Archive, Scope};

const WEEK: usize = 7;
/// Of what was imported.
const NOTABLE_EXPORT: f64 = 0.002;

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
        let [total, exported, base, out_of_hours, avoidable, expected] =
            [day.total, day.exported, day.base, day.out_of_hours, day.avoidable, day.expected]
                .map(|it| it.unwrap_or(0.0));
        let is_known =
            day.total.is_some() && !matches!(day.reason, Some(Reason::TooLittleData | Reason::LongerThanADay));
        Self {
            meter_days: 1,
            total,
            exported,
            base,
            out_of_hours,
            avoidable,
            unusual_days: i64::from(day.unusual == Some(true)),
            incomplete_days: i64::from(day.complete != Some(true)),
            with_base: day.base.map_or(0.0, |_| total + exported),
            with_hours: day.out_of_hours.map_or(0.0, |_| total + exported),
            compared: day.expected.map_or(0.0, |_| total),
            expected,
            known_days: i64::from(is_known),
            known: if is_known { total + exported } else { 0.0 },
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

#[derive(Serialize)]
pub struct MeterUse {
    pub group_key: Text,
    pub entity: Text,
    #[serde(flatten)]
    pub used: Use,
    pub largest_day: (f64, Date),
    /// The last day on which it read anything but zero.
    pub last_used: Option<Date>,
    /// Its largest day is far beyond those of the other meters.
    pub implausible: bool,
}

#[derive(Default, Serialize)]
pub struct UnitUsage {
    #[serde(flatten)]
    pub all: Use,
    pub days: BTreeMap<Date, Use>,
    #[serde(serialize_with = "as_a_list")]
    meters: BTreeMap<(Text, Text), MeterUse>,
    #[serde(skip)]
    pub clusters: BTreeMap<ClusterId, Use>,
    /// Without the implausible meters.
    #[serde(skip)]
    pub plausible_days: BTreeMap<Date, Use>,
}

fn as_a_list<S: Serializer>(meters: &BTreeMap<(Text, Text), MeterUse>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(meters.values())
}

impl UnitUsage {
    pub fn meters(&self) -> impl ExactSizeIterator<Item = &MeterUse> + Clone {
        self.meters.values()
    }

    /// Whether it has read nothing for the last week of the period, or longer.
    pub fn is_silent(&self, meter: &MeterUse) -> bool {
        let a_week_ago = self.days.keys().next_back().and_then(|last| last.checked_sub(Span::DAY.duration() * 7).ok());
        meter.last_used.or(self.days.keys().next().copied()) <= a_week_ago
    }

    /// The one with the most first.
    pub fn ranked(&self, part: fn(&Use) -> f64) -> Vec<&MeterUse> {
        self.meters().sorted_by(|a, b| part(&b.used).total_cmp(&part(&a.used))).collect()
    }
}

#[derive(Default, Serialize)]
pub struct Usage(BTreeMap<Unit, UnitUsage>);

impl Usage {
    pub fn read(archive: &Archive, scope: &Scope) -> Result<Self> {
        let mut usage = Self::default();
        archive.each_row(scope, |day| usage.count(&day))?;
        usage.find_the_implausible(archive, scope).map(|()| usage)
    }

    pub fn count(&mut self, day: &HistoryRow) {
        let (Some(entity), Some(date), Some(unit)) = (&day.entity, day.local_date, day.unit) else { return };
        let (own, used) = (self.0.entry(unit).or_default(), Use::of(day));
        own.all += used;
        *own.days.entry(date).or_default() += used;
        day.cluster_id.inspect(|&id| *own.clusters.entry(id).or_default() += used);
        let meter = own.meters.entry((day.group_key.clone(), entity.clone())).or_insert_with(|| MeterUse {
            group_key: day.group_key.clone(),
            entity: entity.clone(),
            used: Use::default(),
            largest_day: (used.total, date),
            last_used: None,
            implausible: false,
        });
        meter.used += used;
        meter.last_used = meter.last_used.max(Some(date).filter(|_| used.total != 0.0 || used.exported > 0.0));
        if (used.total, date) > meter.largest_day {
            meter.largest_day = (used.total, date);
        }
    }

    /// Call it when all the scope's days are counted.
    pub fn find_the_implausible(&mut self, archive: &Archive, scope: &Scope) -> Result<()> {
        for (&unit, own) in &mut self.0 {
            let limit = implausible_above(own.meters().map(|meter| meter.largest_day.0));
            own.meters.values_mut().for_each(|meter| meter.implausible = meter.largest_day.0 > limit);
            own.plausible_days = own.days.clone();
            let names = own.meters().filter(|meter| meter.implausible).map(|meter| meter.entity.clone()).collect();
            for day in archive.days_of(&names, scope)?.iter().filter(|day| day.unit == Some(unit)) {
                let meter = day.entity.clone().and_then(|entity| own.meters.get(&(day.group_key.clone(), entity)));
                let sum = day.local_date.and_then(|date| own.plausible_days.get_mut(&date));
                sum.filter(|_| meter.is_some_and(|it| it.implausible)).into_iter().for_each(|sum| *sum -= Use::of(day));
            }
        }
        Ok(())
    }

    /// The one with the most meters first.
    pub fn units(&self) -> Vec<(Unit, &UnitUsage)> {
        self.0
            .iter()
            .map(|(&unit, it)| (unit, it))
            .sorted_by_key(|(_, it)| std::cmp::Reverse(it.meters.len()))
            .collect()
    }

    pub fn of(&self, unit: Unit) -> Option<&UnitUsage> {
        self.0.get(&unit)
    }

    pub fn meter(&self, unit: Unit, group: &Text, name: &Text) -> Option<&MeterUse> {
        self.of(unit)?.meters.get(&(group.clone(), name.clone()))
    }

    /// By how much use has changed from the scope's first week to its last, among the plausible meters that have both.
    pub fn weekly_change(&self, archive: &Archive, scope: &Scope, unit: Unit) -> Result<Option<f64>> {
        let Some(dates) = self.of(unit).map(|it| it.days.keys().collect_vec()).filter(|it| it.len() >= 2 * WEEK) else {
            return Ok(None);
        };
        let week = |dates: &[&Date]| {
            let [from, last] = [dates[0], dates[WEEK - 1]].map(|&date| Time::start_of(date, &archive.zone));
            let (days, mut usage) =
                (Scope { from: Some(from), to: Some(last + Span::HOUR), ..scope.clone() }, Self::default());
            archive.each_row(&days, |day| usage.count(&day)).map(|()| usage)
        };
        let [first, last] = [week(&dates)?, week(&dates[dates.len() - WEEK..])?];
        let daily = |week: &Self, it: &MeterUse| week.meter(unit, &it.group_key, &it.entity)?.used.daily();
        let plausible = self.0[&unit].meters().filter(|meter| !meter.implausible);
        let sums =
            plausible.filter_map(|it| daily(&first, it).zip(daily(&last, it))).reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        Ok(sums.map(|(first, last)| last / first - 1.0))
    }
}
