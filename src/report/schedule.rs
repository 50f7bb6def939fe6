//! A `[[report]]` entry: when its reports are due, and how far each looks back.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use fitstream_core::model::{Span, Time};
use jiff::ToSpan;
use jiff::tz::TimeZone;
use serde::{Deserialize, Deserializer, Serialize};

const LONGEST_NAME: usize = 48;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReportSettings {
    #[serde(default)]
    pub(super) name: Name,
    #[serde(alias = "cron", skip_serializing)]
    pub(super) schedule: Schedule,
    /// Without one, a report reaches back to the scheduled time before its own.
    #[serde(default, deserialize_with = "above_zero")]
    period: Option<Span>,
}

/// The start of a file's name.
#[derive(Clone, Debug, Serialize, Deserialize, smart_default::SmartDefault)]
#[serde(try_from = "String")]
pub(super) struct Name(#[default("report")] pub String);

impl TryFrom<String> for Name {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let is_plain = name.chars().all(|it| it.is_alphanumeric() || matches!(it, '-' | '_' | ' '));
        if is_plain && name.starts_with(char::is_alphanumeric) && name.chars().count() <= LONGEST_NAME {
            return Ok(Self(name.trim_end().replace(' ', "-")));
        }
        Err(format!("{name:?} goes into file names, so it takes 1 to {LONGEST_NAME} letters, digits, `-` and `_`"))
    }
}

fn above_zero<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Span>, D::Error> {
    let span = Span::deserialize(from)?;
    if span > Span::ZERO { Ok(Some(span)) } else { Err(serde::de::Error::custom("must be above zero")) }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Schedule(Cron);

impl TryFrom<String> for Schedule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        // By this rule "30 2,14 * * *" too is due once for each of its times on the days when the clocks change.
        let parsed = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build().parse(text.trim());
        let schedule = parsed.map(Self).map_err(|error| {
            format!("{text:?} is not a cron schedule such as \"0 7 * * MON\" or \"@daily\" ({error})")
        })?;
        match schedule.first_from(Time::EPOCH, &TimeZone::UTC) {
            Some(_) => Ok(schedule),
            None => Err(format!("{text:?} names a day that never comes")),
        }
    }
}

impl Schedule {
    /// The first scheduled time at or after `time`.
    pub fn first_from(&self, time: Time, zone: &TimeZone) -> Option<Time> {
        let second_before = floor(time - Span::MICROSECOND, Span::SECOND).zoned(zone);
        self.0.find_next_occurrence(&second_before, false).ok().map(|due| due.timestamp().into())
    }

    fn last_before(&self, time: Time, zone: &TimeZone) -> Option<Time> {
        self.0.find_previous_occurrence(&time.zoned(zone), false).ok().map(|due| due.timestamp().into())
    }
}

/// The last multiple of `unit` at or before `time`.
pub(super) fn floor(time: Time, unit: Span) -> Time {
    time - Span::from_micros(time.micros().rem_euclid(unit.micros()))
}

impl ReportSettings {
    /// Where the period of the report that is due at `due` starts.
    pub(super) fn start(&self, due: Time, zone: &TimeZone) -> Option<Time> {
        let Some(period) = self.period else { return self.schedule.last_before(due, zone) };
        let Some(days) = period.whole_days() else { return Some(due - period) };
        let start: Time = due.zoned(zone).checked_sub(days.days()).ok()?.timestamp().into();
        // A clock change moves a scheduled time by up to an hour. The periods on both sides must still meet there.
        let near = [self.schedule.first_from(start, zone), self.schedule.last_before(start, zone)];
        let distance = |time: &Time| (*time - start).micros().abs();
        let nearest = near.into_iter().flatten().min_by_key(distance);
        Some(nearest.filter(|time| distance(time) <= Span::HOUR.micros()).unwrap_or(start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::at;

    fn entry(toml: &str) -> Result<ReportSettings, toml::de::Error> {
        toml::from_str(toml)
    }

    #[test]
    fn daily_periods_meet_on_every_day_of_a_year_with_clock_changes() {
        for zone in ["America/New_York", "Australia/Lord_Howe", "America/Santiago"].map(|it| TimeZone::get(it).unwrap())
        {
            for schedule in ["30 2 * * *", "30 1 * * *", "0 2 * * *", "@daily"] {
                for period in ["", "period = '1d'"] {
                    let entry = entry(&format!("schedule = '{schedule}'\n{period}")).unwrap();
                    let mut previous = entry.schedule.first_from(at("2025-01-01T00:00:00Z"), &zone).unwrap();
                    for _ in 0..365 {
                        let due = entry.schedule.first_from(previous + Span::MICROSECOND, &zone).unwrap();
                        assert_eq!(due.date(&zone), previous.date(&zone).tomorrow().unwrap(), "{schedule}");
                        assert_eq!(entry.schedule.first_from(due, &zone), Some(due), "{schedule}");
                        assert_eq!(entry.start(due, &zone), Some(previous), "{schedule} {period} {zone:?}");
                        previous = due;
                    }
                }
            }
        }
    }

    #[test]
    fn a_name_cannot_leave_the_folder() {
        for name in ["../up", "a/b", "a\\b", "..", "", "/root", "c:", &"n".repeat(49)] {
            assert!(entry(&format!("schedule = '@daily'\nname = '{name}'")).is_err(), "{name}");
        }
        assert_eq!(entry("schedule = '@daily'\nname = 'Früh shift'").unwrap().name.0, "Früh-shift");
    }
}
