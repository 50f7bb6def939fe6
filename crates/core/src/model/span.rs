//! Lengths of time, written as `90s`, `1h30m` or `28d`.

use std::fmt;
use std::ops::{Add, Mul};
use std::str::FromStr;

use serde_with::{DeserializeFromStr, SerializeDisplay};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, SerializeDisplay, DeserializeFromStr)]
pub struct Span(i64);

impl Span {
    pub const ZERO: Self = Self(0);
    pub const MICROSECOND: Self = Self(1);
    pub const MILLISECOND: Self = Self(1_000);
    pub const SECOND: Self = Self(1_000_000);
    pub const MINUTE: Self = Self(60 * Self::SECOND.0);
    pub const HOUR: Self = Self(60 * Self::MINUTE.0);
    pub const DAY: Self = Self(24 * Self::HOUR.0);
    const LONGEST: Self = Self(36_600 * Self::DAY.0);

    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    pub const fn micros(self) -> i64 {
        self.0
    }

    pub fn whole_days(self) -> Option<i64> {
        (self.0 % Self::DAY.0 == 0).then_some(self.0 / Self::DAY.0)
    }

    pub fn duration(self) -> std::time::Duration {
        std::time::Duration::from_micros(self.0.max(0).unsigned_abs())
    }
}

impl Add for Span {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Mul<i64> for Span {
    type Output = Self;

    fn mul(self, times: i64) -> Self {
        Self(self.0.saturating_mul(times))
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let duration = (text.trim().to_lowercase().parse::<jiff::Span>())
            .and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()))
            .map_err(|_| format!("{text:?} is not a length of time such as \"30s\", \"5m\", \"1h\" or \"28d\""))?;
        match i64::try_from(duration.as_micros()).map(Self) {
            Ok(span) if (Self::ZERO..=Self::LONGEST).contains(&span) => Ok(span),
            _ => Err(format!("{text:?} is not between zero and 100 years")),
        }
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units =
            [(Self::DAY, "d"), (Self::HOUR, "h"), (Self::MINUTE, "m"), (Self::SECOND, "s"), (Self::MILLISECOND, "ms")];
        match units.iter().find(|(unit, _)| self.0 % unit.0 == 0) {
            _ if self.0 == 0 => f.write_str("0s"),
            Some((unit, name)) => write!(f, "{}{name}", self.0 / unit.0),
            None => write!(f, "{}us", self.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_length_are_equal_and_print_alike() {
        for text in ["90m", "1h30m", "1 hour 30 minutes", "5400s", "90M", "PT90M"] {
            assert_eq!(text.parse::<Span>().unwrap().to_string(), "90m", "{text}");
        }
        assert_eq!("2w".parse(), Ok(Span::DAY * 14));
    }

    #[test]
    fn bare_negative_and_calendar_lengths_are_refused() {
        for text in ["30", "-5m", "1 month", "", "99999d"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
