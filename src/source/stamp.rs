//! A time that has been read, with or without an offset.

use std::fmt;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::model::Time;

#[derive(Clone, Copy, Debug, PartialEq)]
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

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Instant(time) => time.fmt(f),
            Self::Local(local) => local.fmt(f),
        }
    }
}
