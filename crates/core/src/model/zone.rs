//! A time zone as text, in the spelling that the setting takes.

use jiff::fmt::temporal::{DateTimeParser, DateTimePrinter};
use jiff::tz::TimeZone;

/// Such as `Europe/Paris` or `+02:00`.
pub fn zone_name(zone: &TimeZone) -> String {
    DateTimePrinter::new().time_zone_to_string(zone).expect("a zone that was read from text can be written as text")
}

pub fn zone_named(name: &str) -> Option<TimeZone> {
    DateTimeParser::new().parse_time_zone(name).ok()
}
