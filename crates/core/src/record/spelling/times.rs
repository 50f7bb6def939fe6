//! Dates and times in text. One scanner finds the parts of all spellings, and jiff judges whether they are a time.
//!
//! jiff's own parsers are not used, because a meter reading is little more than its time. Its ISO 8601 parser takes
//! 40 ns where this takes 18. Other spellings would need one `strptime` format after another, at 400 to 700 ns where
//! this takes 30 to 60. Those formats also refuse `24:00` and `Sept`, and take `1.2.345` for a date.

use jiff::civil::{self, Date};
use jiff::tz::Offset;

use super::Reading;
use super::epoch::from_epoch_text;
use crate::model::named_enum;
use crate::record::Stamp;

named_enum! {
    /// How to read 01/02/2024.
    pub enum DateOrder { DayFirst = "day-first", MonthFirst = "month-first" }
}

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// Abbreviations that mean one offset the world over, with its hours. CST, IST and BST do not.
const ZONES: [(&str, i32); 12] = [
    ("Z", 0),
    ("UTC", 0),
    ("GMT", 0),
    ("UT", 0),
    ("CET", 1),
    ("CEST", 2),
    ("JST", 9),
    ("EST", -5),
    ("EDT", -4),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
];

/// `None` unless the whole text is a date, a date with a time, or an epoch number.
pub fn read_time(text: &str) -> Option<Reading<DateOrder, Stamp>> {
    let scanned = || Scanner(text.as_bytes()).stamp();
    commonest(text).map(Reading::Plain).or_else(scanned).or_else(|| from_epoch_text(text).map(Reading::Plain))
}

/// `2024-03-01T10:15:00`, perhaps with a space or a `Z`, in little over half the scanner's time.
fn commonest(text: &str) -> Option<Stamp> {
    let (fixed, zone) = text.as_bytes().split_first_chunk::<19>()?;
    let pairs = [0, 2, 5, 8, 11, 14, 17].map(|at| [fixed[at], fixed[at + 1]]);
    let has_marks = matches!([4, 7, 10, 13, 16].map(|at| fixed[at]), [b'-', b'-', b'T' | b' ', b':', b':']);
    (has_marks && matches!(zone, [] | b"Z") && pairs.as_flattened().iter().all(u8::is_ascii_digit)).then_some(())?;
    let [century, year, month, day, hour, minute, second] = pairs.map(|pair| value(&pair) as i8);
    let time = civil::Time::new(hour, minute, second, 0).ok()?;
    let clock = Clock { time, ends_day: false, offset: (!zone.is_empty()).then_some(Offset::UTC) };
    clock.on(Date::new(i16::from(century) * 100 + i16::from(year), month, day).ok()?)
}

/// Whether the text is a time of day without a date.
pub fn is_clock(text: &str) -> bool {
    let mut scanner = Scanner(text.as_bytes());
    if !text.as_bytes().first().is_some_and(u8::is_ascii_digit) {
        return false;
    }
    let is_an_hour = || text.len() <= "12 a.m.".len() && text.trim_end_matches('.').ends_with(['m', 'M']);
    (text.bytes().take(3).any(|byte| byte == b':') || is_an_hour()) && scanner.clock().is_some() && scanner.0.is_empty()
}

/// The offset in a time, or in a time of day.
pub fn read_offset(text: &str) -> Option<Offset> {
    let hour = text.find(':')?.saturating_sub(2);
    let mut scanner = Scanner(text.as_bytes()[hour..].trim_ascii());
    scanner.run(|byte| !byte.is_ascii_digit());
    scanner.clock()?.offset
}

/// Whether a text that is a time has no time of day.
pub fn is_bare_date(text: &str) -> bool {
    let mut scanner = Scanner(text.as_bytes());
    !text.contains(':') && scanner.date().is_some() && scanner.0.is_empty()
}

#[derive(Clone, Copy)]
enum Day {
    Known(Date),
    /// Day and month in either order, and the year.
    YearLast(i8, i8, i16),
    /// Month and day. Twitter puts the year after the time.
    YearToCome(i8, i8),
}

#[derive(Clone, Copy, Default)]
struct Clock {
    time: civil::Time,
    /// Written as 24:00.
    ends_day: bool,
    offset: Option<Offset>,
}

impl Clock {
    fn on(self, date: Date) -> Option<Stamp> {
        let local = if self.ends_day { date.tomorrow().ok()? } else { date }.to_datetime(self.time);
        match self.offset {
            Some(offset) => Some(Stamp::Instant(offset.to_timestamp(local).ok()?.into())),
            None => Some(Stamp::Local(local)),
        }
    }
}

/// The text that is still to be read.
#[derive(Clone, Copy)]
struct Scanner<'a>(&'a [u8]);

impl<'a> Scanner<'a> {
    fn stamp(&mut self) -> Option<Reading<DateOrder, Stamp>> {
        let day = self.date()?;
        let clock = match self.0 {
            [] => Clock::default(),
            _ => {
                self.run(|byte| matches!(byte, b'T' | b't' | b' ' | b',' | b'_')).first()?;
                self.clock()?
            }
        };
        let on = |year, month, day| clock.on(Date::new(year, month, day).ok()?);
        let reading = match day {
            Day::Known(date) => Reading::Plain(clock.on(date)?),
            Day::YearToCome(month, day) => Reading::Plain(on(self.skip_spaces().number(4, 4)?, month, day)?),
            Day::YearLast(first, second, year) => Reading::of([
                (DateOrder::DayFirst, on(year, second, first)),
                (DateOrder::MonthFirst, on(year, first, second)),
            ])?,
        };
        self.0.is_empty().then_some(reading)
    }

    fn date(&mut self) -> Option<Day> {
        let known = |year, month, day| Date::new(year, month, day).ok().map(Day::Known);
        if self.0.first()?.is_ascii_alphabetic() {
            self.attempt(|it| it.name(&WEEKDAYS));
            self.separator();
        }
        if let Some(month) = self.attempt(|it| it.name(&MONTHS)) {
            self.separator()?;
            let day = self.small()?;
            let year = self.attempt(|it| it.separator().and_then(|()| it.year()).filter(|_| !it.0.starts_with(b":")));
            return year.map_or(Some(Day::YearToCome(month, day)), |year| known(year, month, day));
        }
        let first = self.run(u8::is_ascii_digit);
        match first.len() {
            8 => known(value(&first[..4]) as i16, value(&first[4..6]) as i8, value(&first[6..]) as i8),
            4 => {
                self.separator()?;
                let month = self.small().or_else(|| self.name(&MONTHS))?;
                self.separator()?;
                known(value(first) as i16, month, self.small()?)
            }
            1 | 2 => {
                self.separator()?;
                let named = self.attempt(|it| it.name(&MONTHS));
                let second = named.or_else(|| self.small())?;
                self.separator()?;
                let (first, year) = (value(first) as i8, self.year()?);
                if named.is_some() { known(year, second, first) } else { Some(Day::YearLast(first, second, year)) }
            }
            _ => None,
        }
    }

    fn year(&mut self) -> Option<i16> {
        match self.run(u8::is_ascii_digit) {
            digits @ [_, _, _, _] => Some(value(digits) as i16),
            // POSIX's pivot.
            digits @ [_, _] => Some(value(digits) as i16 + if value(digits) < 69 { 2000 } else { 1900 }),
            _ => None,
        }
    }

    fn clock(&mut self) -> Option<Clock> {
        let first = self.run(u8::is_ascii_digit);
        let (mut hour, minute, second) = match first.len() {
            1 | 2 if { *self }.half_of_day().is_some() => (value(first) as i16, 0, 0),
            1 | 2 => {
                let mark = self.one_of(b":.")?;
                let minute = self.number(2, 2)?;
                (value(first) as i16, minute, if self.one_of(&[mark]).is_some() { self.number(2, 2)? } else { 0 })
            }
            4 | 6 => (value(&first[..2]) as i16, value(&first[2..4]) as i16, value(&first[4..]) as i16),
            _ => return None,
        };
        let fraction = if self.one_of(b".,").is_some() { self.run(u8::is_ascii_digit) } else { &[] };
        let fraction = &fraction[..fraction.len().min(9)];
        let nanos = value(fraction) * 10i32.pow(9 - fraction.len() as u32);
        if let Some(half) = self.attempt(Self::half_of_day) {
            hour = (hour <= 12).then_some(hour % 12 + half)?;
        }
        let ends_day = (hour, minute, second, nanos) == (24, 0, 0, 0);
        // A leap second stays in its minute.
        let second = if second == 60 { 59 } else { second };
        let time = civil::Time::new(if ends_day { 0 } else { hour as i8 }, minute as i8, second as i8, nanos).ok()?;
        Some(Clock { time, ends_day, offset: self.attempt(Self::offset) })
    }

    fn half_of_day(&mut self) -> Option<i16> {
        let letter = self.skip_spaces().one_of(b"AaPp")?;
        self.one_of(b".");
        self.one_of(b"Mm")?;
        self.one_of(b".");
        Some(if letter.eq_ignore_ascii_case(&b'p') { 12 } else { 0 })
    }

    fn offset(&mut self) -> Option<Offset> {
        let word = self.skip_spaces().run(u8::is_ascii_alphabetic);
        let named = ZONES.iter().find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(word)).map(|zone| zone.1);
        let Some(sign) = self.one_of(b"+-") else { return Offset::from_seconds(named? * 3600).ok() };
        let digits = self.run(u8::is_ascii_digit);
        let (hours, minutes) = match digits.len() {
            _ if !word.is_empty() && named != Some(0) => return None,
            1 | 2 => (value(digits), if self.one_of(b":").is_some() { self.number(2, 2)?.into() } else { 0 }),
            4 => (value(&digits[..2]), value(&digits[2..])),
            _ => return None,
        };
        // A zone's name after the offset adds nothing: `[Europe/Paris]`, `(CET)`, Go's ` UTC`.
        if matches!(self.0, [b'[', .., b']'] | [b' ', b'(', .., b')'] | [b' ', b'A'..=b'Z', .., b'A'..=b'Z']) {
            self.0 = &[];
        }
        Offset::from_seconds((hours * 60 + minutes) * if sign == b'-' { -60 } else { 60 }).ok()
    }

    /// The place of an English name, or of its first three letters or more, counted from one.
    fn name(&mut self, names: &[&str]) -> Option<i8> {
        let word = Some(self.run(u8::is_ascii_alphabetic)).filter(|word| word.len() >= 3)?;
        let begins = |name: &&str| name.as_bytes().get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
        names.iter().position(begins).map(|at| at as i8 + 1)
    }

    fn separator(&mut self) -> Option<()> {
        matches!(self.run(|byte| matches!(byte, b'-' | b'/' | b'.' | b',' | b' ')).len(), 1 | 2).then_some(())
    }

    fn skip_spaces(&mut self) -> &mut Self {
        self.run(|&byte| byte == b' ');
        // Newer locales put a narrow space before AM and PM.
        self.0 = self.0.strip_prefix("\u{202f}".as_bytes()).unwrap_or(self.0);
        self
    }

    fn small(&mut self) -> Option<i8> {
        self.number(1, 2).map(|number| number as i8)
    }

    fn number(&mut self, fewest_digits: usize, most_digits: usize) -> Option<i16> {
        let digits = self.run(u8::is_ascii_digit);
        (fewest_digits..=most_digits).contains(&digits.len()).then(|| value(digits) as i16)
    }

    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (&first, rest) = self.0.split_first().filter(|(first, _)| bytes.iter().any(|byte| byte == *first))?;
        self.0 = rest;
        Some(first)
    }

    fn run(&mut self, belongs: impl Fn(&u8) -> bool) -> &'a [u8] {
        let (run, rest) = self.0.split_at(self.0.iter().position(|byte| !belongs(byte)).unwrap_or(self.0.len()));
        self.0 = rest;
        run
    }

    /// Reads nothing unless `read` succeeds.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }
}

/// Of nine digits at most.
fn value(digits: &[u8]) -> i32 {
    digits.iter().fold(0, |value, digit| value * 10 + i32::from(digit - b'0'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> String {
        match read_time(text) {
            Some(Reading::Plain(stamp)) => stamp.to_string(),
            Some(Reading::Only(order, stamp)) => format!("{order} {stamp}"),
            Some(Reading::Either([(_, one), (_, other)])) => format!("{one} or {other}"),
            None => "no time".to_owned(),
        }
    }

    #[test]
    fn spellings_of_one_instant_agree() {
        let spellings = "2024-03-01T13:15:00Z | 2024-03-01 14:15+01 | 2024-03-01T08:15:00.000-0500 | 20240301T131500Z \
            | Fri Mar 01 13:15:00 +0000 2024 | Fri, 1 Mar 2024 13:15:00 GMT | 2024-03-01 13:15:00 +0000 UTC \
            | 2024-03-01T14:15:00+01:00[Europe/Paris] | March 1, 2024 8:15 AM EST | 1709298900 | 1709298900.0 \
            | 1709298900000 | 1709298900000000 | 1709298900000000000 | 1.709298900e9";
        spellings.split('|').for_each(|text| assert_eq!(read(text.trim()), "2024-03-01T13:15:00Z", "{text}"));
        assert_eq!(read("1709298900.25"), "2024-03-01T13:15:00.25Z");
    }

    #[test]
    fn a_time_without_an_offset_stays_local() {
        let spellings = "2024-03-01 | 2024/3/1 0:00 | 20240301 | 202403010000 | 01-Mar-24 | Mar 1, 2024 12:00 a.m. \
            | 2024-02-29 24:00 | Friday, 1 March 2024 | Fri Mar  1 00:00:00 2024";
        spellings.split('|').for_each(|text| assert_eq!(read(text.trim()), "2024-03-01T00:00:00", "{text}"));
    }

    #[test]
    fn a_date_with_the_year_last_shows_its_order_where_it_can() {
        assert_eq!(read("13/03/2024 1:05 PM"), "day-first 2024-03-13T13:05:00");
        assert_eq!(read("3/13/24"), "month-first 2024-03-13T00:00:00");
        assert_eq!(read("03.03.2024"), "2024-03-03T00:00:00");
        assert_eq!(read("01/03/2024"), "2024-03-01T00:00:00 or 2024-01-03T00:00:00");
    }

    #[test]
    fn near_times_are_not_times() {
        let spellings = "2023-02-29 | 13/13/2024 | 2024-03-01 25:00 | 2024-03-01 13:00 IST | 2024-03-01 13:00 PM | 10:15 \
            | 2024 | 45352.5 | 1.7093E+12 | 2024-03-01 was a Friday | 2024-03-01T13:15+99 | inf |";
        spellings.split('|').for_each(|text| assert_eq!(read(text.trim()), "no time", "{text}"));
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn the_commonest_spelling_is_read_as_the_scanner_reads_it(text in "20[0-9]{2}-[01][0-2]-[0-3][0-9][T ][0-2][0-4]:[0-6]0:[0-6]0Z?") {
            assert_eq!(read_time(&text), Scanner(text.as_bytes()).stamp());
        }

        #[test]
        fn rfc_3339_is_read_as_jiff_writes_it(micros in 0..4_000_000_000_000_000i64, quarters in -48..56) {
            let (instant, offset) = (jiff::Timestamp::from_microsecond(micros)?, Offset::from_seconds(quarters * 900)?);
            assert_eq!(read(&instant.display_with_offset(offset).to_string()), instant.to_string());
        }
    }
}
