//! Tables with a column for each time: a time of day, a numbered interval or a date.

use std::ops::Range;

use itertools::Itertools;
use jiff::civil::Date;

use super::naming::Heading;
use crate::model::{Reject, RejectReason, words};
use crate::record::spelling::{DateOrder, Reading, is_bare_date, is_clock, read_time};
use crate::record::{Record, Stamp};

pub const MINUTES_A_DAY: i64 = 24 * 60;
/// What may stand beside the number of an interval.
const COUNTED: &[&str] = &[
    "",
    "h",
    "he",
    "hh",
    "hr",
    "hour",
    "hourending",
    "halfhour",
    "hora",
    "ora",
    "heure",
    "stunde",
    "interval",
    "int",
    "period",
    "p",
    "sp",
    "slot",
    "value",
    "v",
];

/// The time that a column is for.
#[derive(Clone, Debug, PartialEq)]
pub enum When {
    /// That of its record.
    Own,
    /// In another column of its record, at this place.
    Beside(usize),
    Slot(Slot),
    /// At its record's time of day, if that has one.
    Day(Date),
    At(Stamp),
}

/// A part of the record's day.
#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub minutes: Range<i64>,
    /// Whether they are those that have passed since midnight, and not those on the clock.
    pub is_elapsed: bool,
}

/// The minutes since midnight of `9:00`, `09:00:00`, `1:30 PM` or `24:00`.
pub fn minute_of(clock: &str) -> Option<i64> {
    let clock = Some(clock.trim()).filter(|clock| is_clock(clock))?;
    let Reading::Plain(Stamp::Local(time)) = read_time(&format!("2000-01-01 {clock}"))? else { return None };
    let minutes = i64::from(time.day() - 1) * MINUTES_A_DAY + i64::from(time.hour()) * 60 + i64::from(time.minute());
    (time.second() == 0).then_some(minutes)
}

/// The minutes of `09:00-18:30`. An end of `00:00` is the day's end.
pub fn minutes_of(range: &str) -> Option<Range<i64>> {
    let (start, end) = range.split_once(['-', '–'])?;
    let (start, end) = (minute_of(start)?, minute_of(end)?);
    Some(start..if end == 0 { MINUTES_A_DAY } else { end }).filter(|range| !range.is_empty())
}

fn on_the_clock(minutes: Range<i64>) -> When {
    When::Slot(Slot { minutes, is_elapsed: false })
}

/// The names without their units, by their places.
pub fn labels(names: &[String]) -> Vec<(usize, String)> {
    let numbered = names.iter().enumerate().filter(|(_, name)| name.contains(|it: char| it.is_ascii_digit()));
    let label = |name: &str| {
        let Heading { label, key, .. } = Heading::of_a_meter(name, 0..0);
        // `1:00 am kWh Usage` has words around its time.
        if minute_of(&key).is_some() || minutes_of(&key).is_some() { key } else { label }
    };
    let labels = numbered.map(|(at, name)| (at, label(name))).collect_vec();
    let clocks = labels.iter().filter_map(|(at, label)| Some((*at, with_a_colon(label)?))).collect_vec();
    let steps = clocks
        .iter()
        .filter_map(|(_, clock)| minute_of(clock))
        .tuple_windows()
        .map(|(a, b)| (b - a).rem_euclid(MINUTES_A_DAY));
    let spans_a_day = steps.into_iter().all_equal_value().is_ok_and(|step| step * clocks.len() as i64 == MINUTES_A_DAY);
    if spans_a_day && clocks.len() >= 24 { clocks } else { labels }
}

/// `13:30` for `1330`, `13.30` and R's `X13.30`.
fn with_a_colon(label: &str) -> Option<String> {
    let digits = label.trim_start_matches('X').replacen('.', "", 1);
    let (hour, minute) = digits.split_at_checked(digits.len().checked_sub(2)?)?;
    Some(format!("{hour}:{minute}")).filter(|clock| minute_of(clock).is_some())
}

/// The columns named like `00:00-00:15` or `00:00`, if there are several. `are_ends` if a bare time is known to be one.
pub fn clocks(labels: &[(usize, String)], are_ends: bool) -> Vec<(usize, When)> {
    let ranges = labels.iter().filter_map(|(at, label)| Some((*at, on_the_clock(minutes_of(label)?)))).collect_vec();
    if ranges.len() > 1 {
        return ranges;
    }
    let mut clocks = labels.iter().filter_map(|(at, label)| Some((*at, minute_of(label)?))).collect_vec();
    // Some end each interval a minute early, or only the last.
    let ends_early = clocks.last().is_some_and(|&(_, minute)| minute == MINUTES_A_DAY - 1);
    clocks.iter_mut().filter(|(_, minute)| ends_early && minute % 5 == 4).for_each(|(_, minute)| *minute += 1);
    // A gas day runs from one morning into the next.
    if let Ok(wrap) = clocks.windows(2).positions(|pair| pair[1].1 < pair[0].1).exactly_one()
        && wrap + 2 < clocks.len()
        && (clocks[clocks.len() - 1].1 + 1..MINUTES_A_DAY / 2).contains(&clocks[0].1)
    {
        clocks[wrap + 1..].iter_mut().for_each(|(_, minute)| *minute += MINUTES_A_DAY);
    }
    let in_order = clocks.split_last().is_some_and(|(_, rest)| rest.is_sorted_by_key(|&(_, minute)| minute));
    if let [(_, 1..), .., (_, last @ 0)] = &mut clocks[..]
        && in_order
    {
        *last = MINUTES_A_DAY;
    }
    clocks.sort_by_key(|&(_, minute)| minute);
    let Some(length) = clocks.windows(2).map(|pair| pair[1].1 - pair[0].1).filter(|&gap| gap > 0).min() else {
        return Vec::new();
    };
    let back = if are_ends || clocks.last().is_some_and(|it| it.1 == MINUTES_A_DAY) { length } else { 0 };
    clocks.into_iter().map(|(at, minute)| (at, on_the_clock(minute - back..minute - back + length))).collect()
}

/// The length of each of so many intervals of a day, and whether they are those of a day of 25 hours.
pub fn length_of_one_in(count: i64) -> Option<(i64, bool)> {
    let fits = |minutes: i64| [24, 25].into_iter().find(|hours| hours * 60 == count * minutes);
    [60, 30, 15].into_iter().find_map(|minutes| Some((minutes, fits(minutes)? == 25)))
}

/// The columns that count through a day, as `1` to `24` or `HH01` to `HH48` do.
pub fn numbered(labels: &[(usize, String)]) -> Vec<(usize, When)> {
    let number = |label: &str| {
        let (digits, letters): (String, String) =
            words(label).iter().flat_map(|word| word.lower.chars()).partition(char::is_ascii_digit);
        digits.parse::<i64>().ok().filter(|_| COUNTED.contains(&&*letters))
    };
    let columns = labels.iter().filter_map(|(at, label)| Some((*at, number(label)?))).collect_vec();
    let first = columns.first().map_or(0, |&(_, number)| number);
    let are_in_a_row = first <= 1 && columns.iter().map(|&(_, number)| number).eq(first..first + columns.len() as i64);
    let Some((length, is_elapsed)) = length_of_one_in(columns.len() as i64).filter(|_| are_in_a_row) else {
        return Vec::new();
    };
    let slot = |number: i64| Slot { minutes: (number - first) * length..(number - first + 1) * length, is_elapsed };
    columns.into_iter().map(|(at, number)| (at, When::Slot(slot(number)))).collect()
}

/// The columns that are named for dates, or for dates and times. They settle each other's order of day and month.
pub fn dated(labels: &[(usize, String)], record: &Record) -> Result<Vec<(usize, When)>, Reject> {
    // A meter's number may pass for an epoch time.
    let may_be_one = |label: &str| label.len() == "20240301".len() || label.parse::<f64>().is_err();
    let columns = labels.iter().filter(|(_, label)| may_be_one(label));
    let columns = columns.filter_map(|(at, label)| Some((*at, label, read_time(label)?))).collect_vec();
    if columns.len() < 2 {
        return Ok(Vec::new());
    }
    let shown = || columns.iter().filter_map(|(.., reading)| reading.evidence()).all_equal_value().ok();
    let dotted = columns[0].1.bytes().take(3).any(|byte| byte == b'.').then_some(DateOrder::DayFirst);
    let order = record.conventions.dates.or_else(shown).or(dotted);
    let when = |&(at, label, reading): &(usize, &String, Reading<DateOrder, Stamp>)| {
        let stamp = if let Reading::Plain(stamp) = reading {
            Some(stamp)
        } else {
            order.and_then(|order| reading.under(order))
        };
        let fix = "has its day or its month first; set source.dates=day-first or source.dates=month-first";
        match stamp.ok_or_else(|| record.undecided(RejectReason::BadTime, label, fix))? {
            Stamp::Local(local) if is_bare_date(label) || are_all_midnight(&columns) => {
                Ok((at, When::Day(local.date())))
            }
            stamp => Ok((at, When::At(stamp))),
        }
    };
    columns.iter().map(when).collect()
}

/// As a spreadsheet writes dates.
fn are_all_midnight<T>(columns: &[(usize, &String, T)]) -> bool {
    columns.iter().take(100).all(|(_, label, _)| label.ends_with("00:00:00"))
}
