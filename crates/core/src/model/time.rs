//! Instants, as UTC microseconds, and time zones as text.

use std::ops::{Add, Sub};

use jiff::civil::Date;
use jiff::fmt::temporal::{DateTimeParser, DateTimePrinter};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Span;

/// An instant, to the microsecond. It prints as RFC 3339.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Debug, derive_more::Display)]
#[debug("{self}")]
#[display("{}", self.timestamp())]
pub struct Time(i64);

impl Time {
    pub const EPOCH: Self = Self(0);
    pub const MAX: Self = Self(i64::MAX);
    /// The time of a record that has none. It sorts first, and only `window.size = "all"` takes it.
    pub const UNKNOWN: Self = Self(i64::MIN);
    /// The years 1000 to 9000, so that the longest window around an event is still a date.
    const PLAUSIBLE: std::ops::Range<i64> = -30_610_224_000_000_000..221_845_392_000_000_000;

    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn micros(self) -> i64 {
        self.0
    }

    pub fn known(self) -> Option<Self> {
        (self != Self::UNKNOWN).then_some(self)
    }

    pub fn is_plausible(self) -> bool {
        Self::PLAUSIBLE.contains(&self.0)
    }

    pub fn zoned(self, zone: &TimeZone) -> ZonedDateTime {
        self.timestamp().to_zoned_datetime(zone.clone())
    }

    pub fn date(self, zone: &TimeZone) -> Date {
        zone.to_datetime(self.timestamp()).date()
    }

    /// The first instant of a local day, which is not 00:00 where the clocks skip it.
    pub fn start_of(date: Date, zone: &TimeZone) -> Self {
        let beyond = if date.year() < 0 { Timestamp::MIN } else { Timestamp::MAX };
        zone.to_timestamp(date.at(0, 0, 0, 0)).unwrap_or(beyond).into()
    }

    pub fn timestamp(self) -> Timestamp {
        let beyond = if self.0 < 0 { Timestamp::MIN } else { Timestamp::MAX };
        Timestamp::from_microsecond(self.0).unwrap_or(beyond)
    }
}

impl From<Timestamp> for Time {
    fn from(timestamp: Timestamp) -> Self {
        Self(timestamp.as_microsecond())
    }
}

impl Add<Span> for Time {
    type Output = Self;

    fn add(self, span: Span) -> Self {
        Self(self.0.saturating_add(span.micros()))
    }
}

impl Sub<Span> for Time {
    type Output = Self;

    fn sub(self, span: Span) -> Self {
        Self(self.0.saturating_sub(span.micros()))
    }
}

impl Sub for Time {
    type Output = Span;

    fn sub(self, earlier: Self) -> Span {
        Span::from_micros(self.0.saturating_sub(earlier.0))
    }
}

/// RFC 3339 where people read it, microseconds elsewhere.
impl Serialize for Time {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        if to.is_human_readable() { to.collect_str(self) } else { to.serialize_i64(self.0) }
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        if from.is_human_readable() {
            Timestamp::deserialize(from).map(Self::from)
        } else {
            i64::deserialize(from).map(Self)
        }
    }
}

/// In the spelling that the setting takes, such as `Europe/Paris` or `+02:00`.
pub fn zone_name(zone: &TimeZone) -> String {
    DateTimePrinter::new().time_zone_to_string(zone).expect("a zone that was read from text can be written as text")
}

pub fn zone_named(name: &str) -> Option<TimeZone> {
    DateTimeParser::new().parse_time_zone(name).ok()
}
