//! What a chapter tells of one group's meters.

use std::collections::BTreeMap;

use fitstream_core::model::{ClusterId, Text, Unit};
use fitstream_core::tables::{ChangeRow, HistoryRow, MemberRow, WindowRow};
use fitstream_io::error::Result;
use itertools::Itertools;
use jiff::civil::Date;

use crate::archive::{Archive, Fleet, Meter, Scope, Usage, Use, surprise};

const CALENDAR_METERS: usize = 60;
const CALENDAR_DAYS: i64 = 182;
const UNUSUAL_DAYS_KEPT: usize = 60;
/// Else one large meter would fill the list.
const UNUSUAL_DAYS_OF_A_METER: usize = 3;

/// A cell of the calendar.
#[derive(Clone, Copy)]
pub struct Day {
    pub cluster: Option<ClusterId>,
    pub used: Use,
}

/// Empty for other kinds.
#[derive(Default)]
pub struct Energy {
    pub usage: Usage,
    /// The days of the last window that lie before the period. They are in no total.
    pub earlier: Usage,
    /// From the first week to the last.
    pub weekly_changes: BTreeMap<Unit, f64>,
    pub fleet: Fleet,
    /// The group's only meter, if it has just one.
    pub lone: Option<Meter>,
    /// Those that are furthest from what was expected, furthest first.
    pub unusual: BTreeMap<Unit, Vec<HistoryRow>>,
    /// The latest days of the meters that use most in the last window.
    pub calendar: BTreeMap<Text, BTreeMap<Date, Day>>,
    last_date: Option<Date>,
}

impl Energy {
    /// `until` is the last day of the period.
    pub(super) fn new(last_window: &[MemberRow], until: Option<Date>) -> Self {
        let mut meters = BTreeMap::<&Text, f64>::new();
        for (meter, member) in last_window.iter().filter_map(|it| Some((it.local_date.and(it.entity.as_ref())?, it))) {
            *meters.entry(meter).or_default() += member.amount().map_or(0.0, |(_, total)| total);
        }
        let largest = meters.into_iter().sorted_by(|a, b| b.1.total_cmp(&a.1)).take(CALENDAR_METERS);
        let calendar = largest.map(|(meter, _)| (meter.clone(), BTreeMap::new()));
        let last_date = last_window.iter().filter_map(|member| member.local_date).max().into_iter().chain(until).min();
        Self { calendar: calendar.collect(), last_date, ..Self::default() }
    }

    pub(super) fn count(&mut self, day: HistoryRow) {
        self.usage.count(&day);
        self.enter(&day);
        if let Some(unit) = day.unit.filter(|_| day.unusual == Some(true)) {
            let (listed, meter) = (self.unusual.entry(unit).or_default(), day.entity.clone());
            listed.insert(listed.partition_point(|it| (surprise(it), &day.id) > (surprise(&day), &it.id)), day);
            if let Some(surplus) = listed.iter().positions(|other| other.entity == meter).nth(UNUSUAL_DAYS_OF_A_METER) {
                listed.remove(surplus);
            }
            listed.truncate(UNUSUAL_DAYS_KEPT);
        }
    }

    /// Call it when the days of `rows` are counted, and those of the last window before them.
    pub(super) fn finish(
        &mut self,
        archive: &Archive,
        rows: &Scope,
        (window, members): (&WindowRow, &[MemberRow]),
    ) -> Result<()> {
        let rows = Scope { group: Some(window.group_key.to_string()), ..rows.clone() };
        self.usage.find_the_implausible(archive, &rows)?;
        self.earlier
            .find_the_implausible(archive, &Scope { from: Some(window.window_start), to: rows.from, ..rows.clone() })?;
        for (unit, _) in self.usage.units() {
            self.weekly_changes.extend(self.usage.weekly_change(archive, &rows, unit)?.map(|change| (unit, change)));
        }
        self.fleet = Fleet::read(archive, &rows)?;
        let meters = self.usage.units().into_iter().flat_map(|(_, it)| it.meters()).map(|it| &it.entity).dedup();
        self.lone = meters.exactly_one().ok().map(|name| Meter::read(archive, name, &rows)).transpose()?;
        // The days of the last window get the clusters that they have there, as in the rest of the page.
        // A period that is shorter than the window thereby gets the days before it to be seen against.
        for member in members {
            if member.entity.as_ref().is_some_and(|meter| self.calendar.contains_key(meter)) {
                self.enter(&HistoryRow::of_member(member.clone()));
            }
        }
        Ok(())
    }

    fn enter(&mut self, day: &HistoryRow) {
        let (Some(meter), Some(date)) = (&day.entity, day.local_date) else { return };
        let is_recent =
            self.last_date.is_some_and(|last| (0..24 * CALENDAR_DAYS).contains(&last.duration_since(date).as_hours()));
        if let Some(days) = self.calendar.get_mut(meter).filter(|_| is_recent) {
            days.entry(date).or_insert_with(|| Day { cluster: None, used: Use::of(day) }).cluster = day.cluster_id;
        }
    }

    pub fn to_mend(&self) -> Vec<&ChangeRow> {
        self.fleet.to_mend().filter(|change| self.usage.bears_out(change)).collect()
    }

    pub fn meters(&self) -> usize {
        self.usage.units().iter().map(|(_, it)| it.meters().len()).sum()
    }
}
