//! One meter over a period: its days, its load curve, its peak, its schedules and its changes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fitstream_core::model::wording::clock;
use fitstream_core::model::{ClusterId, KindName, Period, Span, Text, Time, Unit};
use fitstream_core::tables::{ChangeRow, HistoryRow, MeterRow};
use fitstream_io::error::{Error, Result};
use fitstream_io::history::{Batch, FileReader};
use foldhash::HashSet;
use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::Serialize;

use super::{Archive, Fleet, Scope, Use};

const NAMES_SUGGESTED: usize = 5;

pub struct Meter {
    pub group: Text,
    pub name: Text,
    pub unit: Unit,
    /// In order. Those in an earlier unit are left out.
    pub days: Vec<(Date, HistoryRow)>,
    pub days_left_out: usize,
    pub used: Use,
    /// Of this meter alone, with the moves of its fleet.
    pub fleet: Fleet,
    /// The one with the most days first.
    pub schedules: Vec<Schedule>,
}

#[derive(Serialize)]
pub struct Schedule {
    pub cluster_id: ClusterId,
    pub label: Text,
    pub days: usize,
    pub weekend_days: usize,
    pub mean_total: f64,
    pub last_day: Date,
}

#[derive(Serialize)]
pub struct Peak {
    pub load: f64,
    pub date: Date,
    pub time: String,
}

#[derive(Serialize)]
pub struct MeterFacts<'a> {
    group_key: &'a Text,
    entity: &'a Text,
    unit: Unit,
    #[serde(flatten)]
    used: Use,
    /// Its row of `meters`.
    now: Option<&'a MeterRow>,
    peak: Option<Peak>,
    weekday_load: Vec<f64>,
    weekend_load: Vec<f64>,
    base_loads: BTreeMap<Date, f64>,
    schedules: &'a [Schedule],
    changes: &'a [ChangeRow],
    days: BTreeMap<Date, Use>,
}

impl Archive {
    /// The days of some meters, with their slot amounts.
    pub fn days_of(&self, meters: &HashSet<Text>, scope: &Scope) -> Result<Vec<HistoryRow>> {
        let own = |batch: &Batch, marks: &mut [bool]| {
            let names = batch.texts("entity").iter();
            marks.iter_mut().zip(names).for_each(|(mark, name)| *mark &= name.is_some_and(|it| meters.contains(it)));
        };
        let read = |reader: &FileReader| reader.rows_without(&["reading_log"], &scope.pick(reader, &["entity"], own)?);
        let mut days = Vec::new();
        if !meters.is_empty() {
            self.scan::<HistoryRow, _>(scope.period(), read, |some| days.extend(some))?;
        }
        Ok(days)
    }
}

impl Meter {
    pub fn read(archive: &Archive, name: &str, scope: &Scope) -> Result<Self> {
        let (name, scope) = (Text::from(name.trim()), scope.clone().for_kind(archive.kind(), &archive.zone));
        if archive.kind() != KindName::Meters {
            return Err(Error::Usage(format!("--meter: this output has {}, not meters", archive.kind())));
        }
        let rows = archive.days_of(&[name.clone()].into_iter().collect(), &scope)?.into_iter();
        let mut days = rows.filter_map(|row| Some((row.local_date?, row))).sorted_by_key(|it| it.0).collect_vec();
        let group = match &days.iter().map(|(_, row)| &row.group_key).unique().sorted().collect_vec()[..] {
            [] => return Err(missing(archive, &name, &scope)?),
            &[only] => only.clone(),
            several => {
                let some = several.iter().take(NAMES_SUGGESTED).map(|key| format!("{key:?}")).join(", ");
                return Err(Error::Usage(format!(
                    "--meter: several groups have {name:?}, such as {some}; add --group"
                )));
            }
        };
        let unit = days.iter().rev().find_map(|(_, row)| row.unit);
        let days_left_out = days.extract_if(.., |(_, row)| row.unit != unit).count();
        let (unit, mut fleet) =
            (unit.unwrap_or_default(), Fleet::read(archive, &Scope { group: Some(group.to_string()), ..scope })?);
        fleet.meters.retain(|meter| meter.entity == name);
        fleet.changes.retain(|change| change.unit == unit && change.entity.as_ref().is_none_or(|it| *it == name));
        let used = days.iter().map(|(_, row)| Use::of(row)).sum();
        let meter = Self { group, name, unit, days, days_left_out, used, fleet, schedules: Vec::new() };
        Ok(Self { schedules: meter.find_schedules(archive)?, ..meter })
    }

    pub fn facts(&self, zone: &TimeZone) -> MeterFacts<'_> {
        MeterFacts {
            group_key: &self.group,
            entity: &self.name,
            unit: self.unit,
            used: self.used,
            now: self.fleet.meters.first(),
            peak: self.peak(zone),
            weekday_load: self.curve(false),
            weekend_load: self.curve(true),
            base_loads: self.base_loads().into_iter().collect(),
            schedules: &self.schedules,
            changes: &self.fleet.changes,
            days: self.days.iter().map(|(date, day)| (*date, Use::of(day))).collect(),
        }
    }

    /// A schedule that ended and came back has two ids, and is one here.
    fn find_schedules(&self, archive: &Archive) -> Result<Vec<Schedule>> {
        let ids = self.days.iter().filter_map(|(_, row)| row.cluster_id).collect();
        let (topics, is_weekend) = (archive.topics(&ids, None)?, self.weekends());
        let labelled =
            self.days.iter().filter_map(|(date, row)| Some((&topics.get(&row.cluster_id?)?.label, (*date, row))));
        let schedule = |(label, days): (&Text, Vec<(Date, &HistoryRow)>)| {
            let &(last_day, last) = days.last()?;
            Some(Schedule {
                cluster_id: last.cluster_id?,
                label: label.clone(),
                days: days.len(),
                weekend_days: days.iter().filter(|(date, _)| is_weekend(*date)).count(),
                mean_total: days.iter().filter_map(|(_, row)| row.total).sum::<f64>() / days.len() as f64,
                last_day,
            })
        };
        let schedules = labelled.into_group_map().into_iter().filter_map(schedule);
        Ok(schedules.sorted_by_key(|it| (Reverse(it.days), it.cluster_id)).collect())
    }

    fn weekends(&self) -> impl Fn(Date) -> bool {
        let hours = self.fleet.opening_hours().map(|(_, hours)| hours);
        move |date| hours.as_ref().map_or(date.weekday().to_monday_one_offset() > 5, |it| it.is_weekend(date))
    }

    pub fn slots(&self) -> usize {
        self.days.iter().find_map(|(_, row)| Some(row.slot_amounts.as_ref()?.len())).unwrap_or(0)
    }

    /// The mean load in each slot of a day. A day too coarse to tell the time has none, nor has one that reads zero in an outage.
    pub fn loads(day: &HistoryRow) -> impl Iterator<Item = Option<f64>> {
        let amounts = day.slot_amounts.as_deref().filter(|_| day.base.is_some()).unwrap_or_default();
        let is_known = |&amount: &f64| amount != 0.0 || day.ignored_readings == Some(0);
        amounts.iter().map(move |amount| Some(amount.filter(is_known)? * amounts.len() as f64 / 24.0))
    }

    /// The mean load of each slot. NaN is unknown, and the curve is empty without such a day.
    pub fn curve(&self, of_weekends: bool) -> Vec<f64> {
        let (mut sums, is_weekend) = (vec![(0.0, 0.0); self.slots()], self.weekends());
        for (_, day) in self.days.iter().filter(|(date, _)| is_weekend(*date) == of_weekends) {
            let known = sums.iter_mut().zip(Self::loads(day)).filter_map(|(sum, load)| Some((sum, load?)));
            known.for_each(|(sum, load)| *sum = (sum.0 + load, sum.1 + 1.0));
        }
        let has_any = sums.iter().any(|&(_, days)| days > 0.0);
        sums.into_iter().filter(|_| has_any).map(|(sum, days)| sum / days).collect()
    }

    /// The first slot with the highest load. On the day when the clocks go back, one slot is longer than the others.
    pub fn peak(&self, zone: &TimeZone) -> Option<Peak> {
        let start = |date: Date| Time::start_of(date, zone);
        let is_long = |date: Date| date.tomorrow().is_ok_and(|next| start(next) - start(date) > Span::DAY);
        let days = self.days.iter().filter(|(date, _)| !is_long(*date));
        let slots = days
            .flat_map(|(date, day)| Self::loads(day).enumerate().filter_map(|(slot, load)| Some((load?, *date, slot))));
        let (load, date, slot) = slots.min_by(|a, b| b.0.total_cmp(&a.0))?;
        Some(Peak { load, date, time: clock(24.0 * slot as f64 / self.slots() as f64) })
    }

    /// The mean base load of each day that has all its slots.
    pub fn base_loads(&self) -> Vec<(Date, f64)> {
        let load = |(date, day): &(Date, HistoryRow)| {
            let is_whole = day.complete == Some(true) && day.slots.as_ref().is_some_and(|it| !it.contains('?'));
            // No base load is counted while a meter exports.
            let (slots, exporting) = day.slots.as_ref().map(|it| (it.len(), it.matches('-').count()))?;
            Some((*date, day.base.filter(|_| is_whole)? / 24.0 * slots as f64 / (slots - exporting).max(1) as f64))
        };
        self.days.iter().filter_map(load).collect()
    }

    /// The furthest from what was expected first.
    pub fn unusual_days(&self) -> Vec<&HistoryRow> {
        let unusual = self.days.iter().map(|(_, row)| row).filter(|row| row.unusual == Some(true));
        unusual.sorted_by(|a, b| surprise(b).total_cmp(&surprise(a))).collect()
    }
}

pub fn surprise(day: &HistoryRow) -> f64 {
    day.total.zip(day.expected).map_or(0.0, |(total, expected)| (total - expected).abs())
}

fn missing(archive: &Archive, name: &str, scope: &Scope) -> Result<Error> {
    let (mut names, wanted) = (Vec::new(), name.to_lowercase());
    archive.each(Period::ALWAYS, |meter: MeterRow| names.push(meter.entity))?;
    if names.iter().any(|it| it == name) && *scope != Scope::default() {
        return Ok(Error::Usage(format!("--meter: {name:?} has no day in that period or group")));
    }
    names.sort_by_cached_key(|it| (!it.to_lowercase().contains(&wanted), it.clone()));
    let some = names.iter().dedup().take(NAMES_SUGGESTED).map(|it| format!("{it:?}")).join(", ");
    let hint = if some.is_empty() {
        some
    } else {
        format!("; it has {some}{}", if names.len() > NAMES_SUGGESTED { " and more" } else { "" })
    };
    Ok(Error::Usage(format!("--meter: this output has no meter {name:?}{hint}")))
}
