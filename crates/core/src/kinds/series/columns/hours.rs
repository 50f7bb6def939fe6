//! How a file counts the hours of a day: from 0 or from 1, on the clock or by number.

use foldhash::HashMap;

use super::timed::{MINUTES_A_DAY, length_of_one_in, minute_of, minutes_of};
use crate::kinds::fields::is_an_afterthought;
use crate::model::{Value, words};
use crate::record::spelling::is_clock;

/// So many records are heard in any case, where the time of day has a field of its own.
const FEWEST_HEARD: usize = 2_000;
const MOST_CLOCKS_HEARD: usize = 10_000;
const LAST_HOUR: i64 = MINUTES_A_DAY - 60;
const HOURS: &[&str] = &["hour", "hr", "he", "hora", "heure", "ora", "stunde", "uur", "godzina"];
const PERIODS: &[&str] = &["period", "periodo", "interval", "slot"];
const TIMES: &[&str] = &["time", "zeit", "uhrzeit", "tijd", "start", "from", "end", "to", "von", "bis"];

/// What the name of a field says of the time of day in it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ClockName {
    Hour,
    Time,
    Period,
}

impl ClockName {
    pub fn of(name: &str) -> Option<Self> {
        let all = words(name);
        let has = |list: &[&str]| all.iter().any(|word| list.contains(&&*word.lower));
        let says = [(HOURS, Self::Hour), (PERIODS, Self::Period), (TIMES, Self::Time)].into_iter().find(|it| has(it.0));
        let is_another =
            has(&["date", "datum", "zone", "length", "duration", "minutes", "per", "kilowatt", "kwh", "watt", "value"]);
        says.filter(|_| !is_another && !is_an_afterthought(name)).map(|(_, name)| name)
    }
}

/// A time of day that stands apart from its date.
#[derive(Clone, Copy, PartialEq)]
pub enum Clock {
    /// Such as `13:30`. Its minutes are known unless it has seconds or an offset.
    Written,
    /// The start of one such as `13:30-14:00`, in minutes.
    Span(i64),
    Number(i64),
}

impl Clock {
    pub fn of(value: &Value) -> Option<Self> {
        let number = match value {
            Value::Integer(number) => (*number).try_into().ok(),
            Value::Float(number) => Some(*number as i64).filter(|whole| *whole as f64 == *number),
            Value::Text(text) if text.len() > "12:00:00.000000000 a.m. +00:00".len() => None,
            Value::Text(text) if text.contains(':') || text.ends_with(['m', 'M']) => {
                // `13:30-14:00` would pass for a time with an offset.
                let span = text.len() <= 17 && text.contains(['-', '–']);
                let span = span.then(|| minutes_of(text)).flatten().filter(|span| span.end - span.start <= 60);
                return span.map(|span| Self::Span(span.start)).or(is_clock(text.trim()).then_some(Self::Written));
            }
            Value::Text(text) => text.trim().parse().ok(),
            _ => None,
        };
        number.filter(|number| (0..=240_000).contains(number)).map(Self::Number)
    }
}

/// What a time of day means that is a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Numbering {
    /// Intervals of so many minutes.
    Counted { minutes: i64 },
    /// 1330
    HoursAndMinutes,
    /// 133000
    WithSeconds,
}

impl Numbering {
    /// From the largest number of a column.
    pub fn of(name: ClockName, largest: i64) -> Option<Self> {
        let counted = |(minutes, _)| Self::Counted { minutes };
        match (name, largest) {
            (ClockName::Hour, ..=25) | (_, 23..=25) => Some(Self::Counted { minutes: 60 }),
            (ClockName::Time | ClockName::Hour, 2401..) => Some(Self::WithSeconds),
            (ClockName::Time, _) | (ClockName::Hour, 101..) => Some(Self::HoursAndMinutes),
            _ => length_of_one_in(largest).or(length_of_one_in(largest + 1)).map(counted),
        }
    }

    /// For a number without a file around it.
    pub fn of_one(name: ClockName, written: &str) -> Option<Self> {
        match (name, written.trim().len()) {
            (ClockName::Period, _) => None,
            (_, 5..) => Some(Self::WithSeconds),
            (ClockName::Time, _) | (_, 3..) => Some(Self::HoursAndMinutes),
            (ClockName::Hour, _) => Some(Self::Counted { minutes: 60 }),
        }
    }

    /// Since midnight.
    pub fn seconds(self, number: i64) -> Option<i64> {
        let (hours, minutes, seconds) = match self {
            Self::Counted { minutes } => {
                return Some(60 * minutes * number).filter(|&seconds| seconds <= 25 * 3600);
            }
            Self::HoursAndMinutes => (number / 100, number % 100, 0),
            Self::WithSeconds => (number / 10_000, number / 100 % 100, number % 100),
        };
        Some(3600 * hours + 60 * minutes + seconds).filter(|&all| minutes < 60 && seconds < 60 && all <= 24 * 3600)
    }
}

/// What a file's times of day show.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Hours {
    pub numbering: Option<Numbering>,
    /// Whether they run up to 24 and leave out 0. `None` if no midnight was seen.
    pub are_ends: Option<bool>,
    /// Whether `00:00` follows the last hour of its own date.
    pub midnight_ends_the_day: bool,
}

/// Hears a file's times, until they have told enough.
#[derive(Default)]
pub struct Hearing {
    records: usize,
    numbers: Option<(ClockName, i64, i64)>,
    has_full_times: bool,
    zeros: usize,
    zeros_at_night: usize,
    has_hour_24: bool,
    /// Of each meter or ticker: the date and the minute that it had last.
    latest: HashMap<String, (String, i64)>,
}

impl Hearing {
    /// For a time in one field. Says whether it wants more.
    pub fn whole(&mut self, time: &str) -> bool {
        self.records += 1;
        self.has_full_times = true;
        match hour_and_minute(time) {
            Some((24, 0)) => self.has_hour_24 = true,
            Some((0, 0)) | None => self.zeros += 1,
            Some(_) => return self.records < MOST_CLOCKS_HEARD,
        }
        false
    }

    /// For a date and a time of day in two fields. Says whether it wants more.
    pub fn apart(&mut self, entity: String, date: &str, (name, cell): (ClockName, &Value)) -> bool {
        self.records += 1;
        self.has_full_times |= hour_and_minute(date).is_some_and(|clock| clock != (0, 0));
        match Clock::of(cell) {
            Some(Clock::Number(number)) => {
                let (_, least, largest) = self.numbers.unwrap_or((name, number, number));
                self.numbers = Some((name, least.min(number), largest.max(number)));
                // Rows that are sorted by time may take long to reach the end of a day.
                let is_a_new_day = self.latest.entry(String::new()).or_insert((date.to_owned(), 0)).0 != date;
                return !self.has_full_times
                    && (self.records < FEWEST_HEARD
                        || !is_a_new_day
                        || name != ClockName::Time && self.records < 4 * MOST_CLOCKS_HEARD);
            }
            Some(Clock::Written) => {
                minute_of(&cell.to_text()).into_iter().for_each(|minute| self.hear(entity.clone(), date, minute))
            }
            Some(Clock::Span(_)) => self.zeros += 1,
            None => {}
        }
        self.records < if self.zeros > 0 || self.has_hour_24 { FEWEST_HEARD } else { MOST_CLOCKS_HEARD }
    }

    fn hear(&mut self, entity: String, date: &str, minute: i64) {
        self.zeros += usize::from(minute == 0);
        self.has_hour_24 |= minute == MINUTES_A_DAY;
        if let Some((_, before)) =
            self.latest.insert(entity, (date.to_owned(), minute)).filter(|(other, _)| other == date)
        {
            self.zeros_at_night += usize::from(before.min(minute) == 0 && before.max(minute) >= LAST_HOUR);
        }
    }

    pub fn hours(self) -> Hours {
        let Some((name, least, largest)) = self.numbers else {
            let midnight_ends_the_day = 2 * self.zeros_at_night > self.zeros && !self.has_hour_24;
            let are_ends = (self.zeros > 0 || self.has_hour_24).then_some(self.zeros == 0 || midnight_ends_the_day);
            return Hours { numbering: None, are_ends, midnight_ends_the_day };
        };
        let is_a_length = name == ClockName::Period && least == largest;
        let numbering = Numbering::of(name, largest).filter(|_| !self.has_full_times && !is_a_length);
        let reaches_midnight = numbering.and_then(|it| it.seconds(largest)).is_some_and(|seconds| seconds >= 24 * 3600);
        let are_ends = if least == 0 || numbering.is_none() { Some(false) } else { reaches_midnight.then_some(true) };
        Hours { numbering, are_ends, midnight_ends_the_day: false }
    }
}

/// Those before and after the first colon, on a clock of 24 hours.
pub fn hour_and_minute(time: &str) -> Option<(u8, u8)> {
    let (before, after) = time.split_once(':')?;
    let hour = before.rsplit(|it: char| !it.is_ascii_digit()).next()?.parse::<u8>().ok()?;
    let is_morning = after.trim_end_matches('.').to_ascii_lowercase().replace('.', "").ends_with("am");
    Some((if is_morning { hour % 12 } else { hour }, after.get(..2)?.parse().ok()?))
}
