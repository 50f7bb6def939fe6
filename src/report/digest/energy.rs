//! The energy of one group's meter-days, by day and by meter.

use std::collections::BTreeMap;

use fitstream_core::model::{ClusterId, Reason, Text};
use fitstream_core::tables::MemberRow;
use itertools::Itertools;
use jiff::civil::Date;

const CALENDAR_METERS: usize = 60;
const CALENDAR_DAYS: i64 = 182;
const UNUSUAL_DAYS_KEPT: usize = 60;
/// Else one large meter would fill the list.
const UNUSUAL_DAYS_OF_A_METER: usize = 3;

/// A sum over meter-days.
#[derive(Clone, Copy, Default, derive_more::Add, derive_more::AddAssign, derive_more::Sum)]
pub struct Use {
    pub days: i64,
    pub kwh: f64,
    pub base_kwh: f64,
    pub unusual_days: i64,
    /// Of the days that have earlier weeks to be held against: what they used, and what was expected.
    pub compared_kwh: f64,
    pub expected_kwh: f64,
    /// The days with enough readings to be judged, and what they used.
    pub known_days: i64,
    pub known_kwh: f64,
}

impl Use {
    pub fn of(member: &MemberRow) -> Self {
        let kwh = member.total_kwh.unwrap_or(0.0);
        let is_known = member.total_kwh.is_some() && member.reason != Some(Reason::TooLittleData);
        Self {
            days: 1,
            kwh,
            base_kwh: member.base_kwh.unwrap_or(0.0),
            unusual_days: i64::from(member.unusual == Some(true)),
            compared_kwh: member.expected_kwh.map_or(0.0, |_| kwh),
            expected_kwh: member.expected_kwh.unwrap_or(0.0),
            known_days: i64::from(is_known),
            known_kwh: if is_known { kwh } else { 0.0 },
        }
    }

    pub fn base_share(self) -> f64 {
        if self.kwh > 0.0 { self.base_kwh / self.kwh } else { 0.0 }
    }

    /// The energy of the mean known day, if there is one and it used any.
    pub fn daily_kwh(self) -> Option<f64> {
        (self.known_kwh > 0.0).then(|| self.known_kwh / self.known_days as f64)
    }
}

/// A cell of the calendar.
#[derive(Clone, Copy)]
pub struct Day {
    pub cluster: Option<ClusterId>,
    pub used: Use,
}

/// Empty for other kinds.
#[derive(Default)]
pub struct Energy {
    pub by_date: BTreeMap<Date, Use>,
    /// The days of the last window that lie before the period. They are in no total.
    pub earlier: BTreeMap<Date, Use>,
    pub by_meter: BTreeMap<Text, Use>,
    /// Those that are furthest from what was expected, furthest first.
    pub unusual: Vec<MemberRow>,
    /// The latest days of the meters that use most in the last window.
    pub calendar: BTreeMap<Text, BTreeMap<Date, Day>>,
    /// The days of the period that lack readings, and the latest of them.
    pub unfinished: Option<(i64, Date)>,
    last_date: Option<Date>,
}

impl Energy {
    /// `until` is the last day of the period.
    pub(super) fn new(last_window: &[MemberRow], until: Option<Date>) -> Self {
        let mut meters = BTreeMap::<&Text, f64>::new();
        for (meter, member) in last_window.iter().filter_map(|it| Some((it.local_date.and(it.entity.as_ref())?, it))) {
            *meters.entry(meter).or_default() += member.total_kwh.unwrap_or(0.0);
        }
        let largest = meters.into_iter().sorted_by(|a, b| b.1.total_cmp(&a.1)).take(CALENDAR_METERS);
        let calendar = largest.map(|(meter, _)| (meter.clone(), BTreeMap::new()));
        let last_date = last_window.iter().filter_map(|member| member.local_date).max().into_iter().chain(until).min();
        Self { calendar: calendar.collect(), last_date, ..Self::default() }
    }

    pub(super) fn count(&mut self, is_complete: bool, member: MemberRow) {
        let (Some(meter), Some(date)) = (&member.entity, member.local_date) else { return };
        if !is_complete {
            self.unfinished = Some(self.unfinished.map_or((1, date), |(days, latest)| (days + 1, latest.max(date))));
        }
        let used = Use::of(&member);
        *self.by_date.entry(date).or_default() += used;
        *self.by_meter.entry(meter.clone()).or_default() += used;
        self.enter(meter, date, &member);
        if member.unusual == Some(true) {
            let distance = |used: Use| (used.kwh - used.expected_kwh).abs();
            let place =
                self.unusual.partition_point(|it| (distance(Use::of(it)), &member.id) > (distance(used), &it.id));
            let meter = member.entity.clone();
            self.unusual.insert(place, member);
            let mut own = self.unusual.iter().enumerate().filter(|(_, other)| other.entity == meter);
            if let Some((surplus, _)) = own.nth(UNUSUAL_DAYS_OF_A_METER) {
                self.unusual.remove(surplus);
            }
            self.unusual.truncate(UNUSUAL_DAYS_KEPT);
        }
    }

    pub(super) fn count_earlier(&mut self, member: &MemberRow) {
        member.local_date.inspect(|&date| *self.earlier.entry(date).or_default() += Use::of(member));
    }

    /// Gives the days of the last window the clusters that they have there, as the rest of the page does.
    /// A period that is shorter than the window thereby gets the days before it to be seen against.
    pub(super) fn finish(&mut self, last_window: &[MemberRow]) {
        for member in last_window {
            let (Some(meter), Some(date)) = (&member.entity, member.local_date) else { continue };
            self.enter(meter, date, member);
        }
    }

    fn enter(&mut self, meter: &Text, date: Date, member: &MemberRow) {
        let is_recent =
            self.last_date.is_some_and(|last| (0..24 * CALENDAR_DAYS).contains(&last.duration_since(date).as_hours()));
        if let Some(days) = self.calendar.get_mut(meter).filter(|_| is_recent) {
            days.entry(date).or_insert_with(|| Day { cluster: None, used: Use::of(member) }).cluster =
                member.cluster_id;
        }
    }

    pub fn total(&self) -> Use {
        self.by_date.values().copied().sum()
    }
}
