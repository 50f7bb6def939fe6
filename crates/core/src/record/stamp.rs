//! A time that has been read, with or without an offset.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::model::Time;

#[derive(Clone, Copy, Debug, PartialEq, derive_more::Display)]
pub enum Stamp {
    Instant(Time),
    /// Written without an offset. A bare date is its midnight.
    Local(DateTime),
}

impl Stamp {
    /// An hour that comes twice is read as its first.
    pub fn resolve(self, zone: &TimeZone) -> Time {
        match self {
            Self::Instant(time) => time,
            Self::Local(local) => zone.to_timestamp(local).unwrap_or(jiff::Timestamp::MAX).into(),
        }
    }
}

/// As on the command line: ISO 8601 alone, because no file is there to settle other spellings.
impl std::str::FromStr for Stamp {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let instant = text.trim().parse::<jiff::Timestamp>().map(|instant| Self::Instant(instant.into()));
        instant
            .or_else(|_| text.trim().parse().map(Self::Local))
            .map_err(|_| "it is not a time such as \"2024-06-01 18:30\"")
    }
}
