//! The hours in which the buildings are open, and which days are the weekend.

use std::ops::Range;

use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::slots::{DayNumber, MINUTES_A_DAY};
use crate::error::{Error, Result};
use crate::kinds::series::minute_of;
use crate::model::Time;

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const SATURDAY_AND_SUNDAY: [usize; 2] = [5, 6];
const LONGEST_SETTING: usize = 500;

/// Many buildings open on one day of the weekend, so its two days are kept apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DayClass {
    Weekday,
    Saturday,
    Sunday,
}

impl DayClass {
    pub const ALL: [Self; 3] = [Self::Weekday, Self::Saturday, Self::Sunday];

    pub fn is_weekend(self) -> bool {
        self != Self::Weekday
    }
}

pub struct OpeningHours {
    /// For each day from Monday on. They do not touch.
    minutes: [Vec<Range<i64>>; 7],
    weekend: [usize; 2],
}

impl OpeningHours {
    pub fn new(text: &str) -> Result<Self> {
        let refusal = |problem: String| {
            Error::setting("meters.open", format!("{problem}; write it like \"Mon-Fri 08:00-18:00, Sat 09:00-13:00\""))
        };
        if text.len() > LONGEST_SETTING {
            return Err(refusal(format!("it is longer than {LONGEST_SETTING} bytes")));
        }
        let week = open_minutes(text).map_err(refusal)?;
        let minutes: [Vec<Range<i64>>; 7] = std::array::from_fn(|day| {
            let open = (0..MINUTES_A_DAY).filter(|&minute| week[day * MINUTES_A_DAY as usize + minute as usize]);
            open.map(|it| it..it + 1)
                .coalesce(|a, b| if a.end == b.start { Ok(a.start..b.end) } else { Err((a, b)) })
                .collect()
        });
        let weekend = minutes.iter().positions(Vec::is_empty).collect_array().unwrap_or(SATURDAY_AND_SUNDAY);
        Ok(Self { minutes, weekend })
    }

    pub(super) fn class(&self, day: DayNumber) -> DayClass {
        DayClass::ALL[self.weekend.iter().position(|&it| it == day.of_the_week()).map_or(0, |at| at + 1)]
    }

    pub fn is_weekend(&self, date: Date) -> bool {
        self.class(DayNumber::of(date)).is_weekend()
    }

    /// Of the week's hours.
    pub fn closed_share(&self) -> f64 {
        1.0 - self.minutes.iter().flatten().map(|it| it.end - it.start).sum::<i64>() as f64 / (7 * MINUTES_A_DAY) as f64
    }

    /// By the local clock, so a day when it changes may be open for an hour more or less.
    pub(super) fn on(&self, date: Date, zone: &TimeZone) -> Vec<Range<Time>> {
        let instant = |minute: i64| {
            let clock = date.at(0, 0, 0, 0).saturating_add(jiff::SignedDuration::from_mins(minute));
            zone.to_timestamp(clock).map_or(Time::MAX, Time::from)
        };
        self.minutes[DayNumber::of(date).of_the_week()].iter().map(|it| instant(it.start)..instant(it.end)).collect()
    }
}

/// Whether each minute of the week is open. Hours apply to the days before them, or else to all.
fn open_minutes(text: &str) -> Result<Vec<bool>, String> {
    let text = text.to_lowercase().split(['-', '–']).map(str::trim).join("-");
    let mut week = vec![false; 7 * MINUTES_A_DAY as usize];
    let (mut days, mut have_hours) = (Vec::new(), false);
    for word in text.split([' ', ',', ';']).filter(|word| !word.is_empty()) {
        if let Some(more) = days_of(word) {
            if std::mem::take(&mut have_hours) {
                days.clear();
            }
            days.extend(more);
            continue;
        }
        let hours = hours_of(word).ok_or_else(|| format!("{word:?} is neither days nor hours"))?;
        for day in (0..7).filter(|day| days.is_empty() || days.contains(day)) {
            hours
                .clone()
                .for_each(|minute| week[((day * MINUTES_A_DAY + minute) % (7 * MINUTES_A_DAY)) as usize] = true);
        }
        have_hours = true;
    }
    if have_hours { Ok(week) } else { Err("it does not end with hours".to_owned()) }
}

/// Of `mon`, `tuesday` or `sun-thu`.
fn days_of(word: &str) -> Option<Vec<i64>> {
    let day = |name: &str| DAYS.iter().position(|day| name.len() >= 2 && day.starts_with(name)).map(|at| at as i64);
    let (first, last) = word.split_once('-').unwrap_or((word, word));
    let (first, last) = (day(first)?, day(last)?);
    Some((0..=(last - first).rem_euclid(7)).map(|later| (first + later) % 7).collect())
}

/// Hours that end before they start run into the next day.
fn hours_of(word: &str) -> Option<Range<i64>> {
    let (start, end) = if matches!(word, "always" | "24/7") { ("0:00", "24:00") } else { word.split_once('-')? };
    let (start, end) = (minute_of(start)?, minute_of(end)?);
    Some(start..if end > start { end } else { end + MINUTES_A_DAY })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hours(text: &str) -> Vec<Vec<(i64, i64)>> {
        let day = |day: &Vec<Range<i64>>| day.iter().map(|it| (it.start / 60, it.end / 60)).collect();
        OpeningHours::new(text).unwrap().minutes.iter().map(day).collect()
    }

    #[test]
    fn hours_are_read_as_people_write_them() {
        assert_eq!(hours("Monday – FRIDAY 8:00 - 18:00"), hours("Mon-Fri 08:00-18:00"));
        assert_eq!(hours("Mon-Fri 8am-6pm"), hours("Mon-Fri 08:00-18:00"));
        assert_eq!(hours("24/7"), vec![vec![(0, 24)]; 7]);
        let split = hours("Mon,Wed 09:00-12:00, 14:00-17:00; Sun 22:00-02:00");
        assert_eq!(split[0], [(0, 2), (9, 12), (14, 17)]);
        assert_eq!((split[1].len(), &split[2][..], &split[6][..]), (0, &[(9, 12), (14, 17)][..], &[(22, 24)][..]));
        for wrong in ["", "Mon-Fri", "Mon-Fri 8am-late", "08:00-18:00 Sat", "Mon 25:00-26:00"] {
            assert!(OpeningHours::new(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn the_weekend_is_the_two_closed_days_where_there_are_two() {
        let weekend = |text| OpeningHours::new(text).unwrap().weekend;
        assert_eq!([weekend("Sun-Thu 08:00-16:00"), weekend("Mon-Sat 08:00-16:00")], [[4, 5], [5, 6]]);
    }
}
