//! Times as people and programs write them.

use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::model::{Time, Value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stamp {
    Instant(Time),
    /// Written without an offset. A bare date is its midnight.
    Local(DateTime),
}

impl Stamp {
    pub(super) fn parse(value: &Value) -> Result<Self, String> {
        let text = value.to_text();
        let instant = text.parse::<jiff::Timestamp>().map(|it| Self::Instant(it.into()));
        instant.or_else(|_| text.parse().map(Self::Local)).map_err(|_| "the time is in no known format".to_owned())
    }

    /// An hour that comes twice is read as its first.
    pub fn resolve(self, zone: &TimeZone) -> Time {
        match self {
            Self::Instant(time) => time,
            Self::Local(local) => zone.to_timestamp(local).unwrap_or(jiff::Timestamp::MAX).into(),
        }
    }
}
