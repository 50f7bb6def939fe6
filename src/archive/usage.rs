//! What meters have used in a period, by unit, and within a unit by day, meter and schedule.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use fitstream_core::kinds::meters::implausible_above;
use fitstream_core::model::{ClusterId, Span, Text, Time, Unit};
use fitstream_core::tables::{ChangeRow, HistoryRow};
use fitstream_io::error::Result;
use fitstream_io::history::FileReader;
use foldhash::HashMap;
use itertools::Itertools;
use jiff::civil::Date;
use serde::{Serialize, Serializer};

use super::amounts::{MeterDay, Use, each_day};
use super::memo::Digest;
use super::{Archive, Scope};

const WEEK: usize = 7;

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

impl MeterUse {
    fn of(day: &MeterDay) -> Self {
        let &MeterDay { date, used, .. } = day;
        Self {
            group_key: day.group.into(),
            entity: day.entity.into(),
            used,
            largest_day: (used.total, date),
            last_used: Some(date).filter(|_| used.total != 0.0 || used.exported > 0.0),
            implausible: false,
        }
    }

    fn add(&mut self, more: &Self) {
        (self.used, self.last_used) = (self.used + more.used, self.last_used.max(more.last_used));
        if more.largest_day > self.largest_day {
            self.largest_day = more.largest_day;
        }
    }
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
    fn count_day(&mut self, day: &MeterDay) {
        self.all += day.used;
        *self.days.entry(day.date).or_default() += day.used;
        day.cluster.inspect(|&id| *self.clusters.entry(id).or_default() += day.used);
    }

    fn count_meter(&mut self, more: MeterUse) {
        match self.meters.entry((more.group_key.clone(), more.entity.clone())) {
            Entry::Occupied(mut known) => known.get_mut().add(&more),
            Entry::Vacant(unknown) => _ = unknown.insert(more),
        }
    }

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

impl Digest for Usage {
    fn bytes(&self) -> usize {
        // A tree is about half full.
        let of_unit =
            |it: &UnitUsage| 2 * size_of::<MeterUse>() * (it.meters.len() + it.days.len() + it.clusters.len());
        self.0.values().map(of_unit).sum()
    }
}

impl Usage {
    pub fn read(archive: &Archive, scope: &Scope) -> Result<Arc<Self>> {
        archive.digest::<HistoryRow, _>(scope, || {
            let mut usage = Self::of_meters(archive, scope)?;
            usage.find_the_implausible(archive, scope).map(|()| usage)
        })
    }

    fn of_meters(archive: &Archive, scope: &Scope) -> Result<Self> {
        let read = |reader: &FileReader| {
            let (mut days, mut meters) = (Self::default(), Vec::<(Unit, MeterUse)>::new());
            each_day(reader, scope, |day| {
                days.0.entry(day.unit).or_default().count_day(&day);
                let (more, last) = (MeterUse::of(&day), meters.last_mut().filter(|(unit, _)| *unit == day.unit));
                match last.filter(|(_, it)| (&it.entity, &it.group_key) == (&more.entity, &more.group_key)) {
                    Some((_, meter)) => meter.add(&more),
                    None => meters.push((day.unit, more)),
                }
            })?;
            Ok((days, meters))
        };
        let (mut usage, mut meters) = (Self::default(), HashMap::<_, MeterUse>::default());
        archive.scan::<HistoryRow, _>(scope.period(), read, |(days, some)| {
            usage.add_days(&days);
            for (unit, more) in some {
                let key = (unit, more.group_key.clone(), more.entity.clone());
                meters.entry(key).and_modify(|meter| meter.add(&more)).or_insert(more);
            }
        })?;
        meters.into_iter().for_each(|((unit, ..), meter)| usage.0.entry(unit).or_default().count_meter(meter));
        Ok(usage)
    }

    /// Without its meters, which is far quicker for a long period.
    pub fn by_day(archive: &Archive, scope: &Scope) -> Result<Self> {
        let read = |reader: &FileReader| {
            let mut days = Self::default();
            each_day(reader, scope, |day| days.0.entry(day.unit).or_default().count_day(&day)).map(|()| days)
        };
        let mut usage = Self::default();
        archive.digests::<HistoryRow, _>((scope, &scope.group), read)?.iter().for_each(|days| usage.add_days(days));
        Ok(usage)
    }

    fn add_days(&mut self, other: &Self) {
        for (&unit, more) in &other.0 {
            let own = self.0.entry(unit).or_default();
            own.all += more.all;
            more.days.iter().for_each(|(&date, &used)| *own.days.entry(date).or_default() += used);
            more.clusters.iter().for_each(|(&id, &used)| *own.clusters.entry(id).or_default() += used);
        }
    }

    pub fn count(&mut self, row: &HistoryRow) {
        let Some(day) = MeterDay::of(row) else { return };
        let own = self.0.entry(day.unit).or_default();
        own.count_day(&day);
        own.count_meter(MeterUse::of(&day));
    }

    /// An implausible or silent meter is to be checked, before anyone mends its building.
    pub fn bears_out(&self, change: &ChangeRow) -> bool {
        let meter = change.entity.as_ref().and_then(|name| self.meter(change.unit, &change.group_key, name));
        meter.zip(self.of(change.unit)).is_some_and(|(meter, unit)| !meter.implausible && !unit.is_silent(meter))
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
            Self::of_meters(archive, &Scope { from: Some(from), to: Some(last + Span::HOUR), ..scope.clone() })
        };
        let [first, last] = [week(&dates)?, week(&dates[dates.len() - WEEK..])?];
        let daily = |week: &Self, it: &MeterUse| week.meter(unit, &it.group_key, &it.entity)?.used.daily();
        let plausible = self.0[&unit].meters().filter(|meter| !meter.implausible);
        let sums =
            plausible.filter_map(|it| daily(&first, it).zip(daily(&last, it))).reduce(|a, b| (a.0 + b.0, a.1 + b.1));
        Ok(sums.map(|(first, last)| last / first - 1.0))
    }
}
