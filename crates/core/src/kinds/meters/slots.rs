//! Days by their numbers, and the slots of a day by the local clock.

use std::ops::{Add, Range, Sub};

use jiff::civil::Date;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
pub use crate::kinds::series::MINUTES_A_DAY;
use crate::kinds::series::minutes_of;
use crate::matrix::{ColumnIx, Features, Ix};
use crate::model::{Span, Text, Time};
use crate::settings::MeterSettings;

/// Slots are multiples of this, as clock changes are.
pub const FINEST: Span = Span::from_micros(5 * Span::MINUTE.micros());

/// The characters of `members.slots`.
pub const OFF: u8 = b'0';
pub const ON: u8 = b'1';
pub const EXPORTING: u8 = b'-';
pub const UNKNOWN: u8 = b'?';

/// A schedule that is off for no more than one in so many slots is named after its pause, unless the day
/// begins or ends with that.
const SLOTS_FOR_A_PAUSE: usize = 6;

#[derive(Clone)]
pub struct Slots {
    pub length: Span,
    pub in_a_day: usize,
    /// Those of `meters.hours`, which are the ones that are clustered.
    pub shown: Range<usize>,
}

impl Slots {
    pub fn new(settings: &MeterSettings) -> Result<Self> {
        let length = settings.slot;
        if length < FINEST {
            let problem = format!("{length} is under {FINEST}; the limit is {} slots a day", MINUTES_A_DAY / 5);
            return Err(Error::setting("meters.slot", problem));
        }
        if length.micros() % FINEST.micros() != 0 || Span::DAY.micros() % length.micros() != 0 {
            let problem = format!("{length} is not a multiple of {FINEST} that divides a day, as 15m, 30m and 1h are");
            return Err(Error::setting("meters.slot", problem));
        }
        let (hours, minutes) = (&settings.hours, length.micros() / Span::MINUTE.micros());
        let refusal = |problem| Error::setting("meters.hours", format!("{hours:?} {problem}"));
        let Range { start, end } =
            minutes_of(hours).ok_or_else(|| refusal("is not a part of one day, such as \"09:00-18:30\"".to_owned()))?;
        if start % minutes != 0 || end % minutes != 0 {
            return Err(refusal(format!("does not start and end between slots of {length} (meters.slot)")));
        }
        let in_a_day = (MINUTES_A_DAY / minutes) as usize;
        Ok(Self { length, in_a_day, shown: (start / minutes) as usize..(end / minutes) as usize })
    }

    /// When a shown slot starts. One past the last is when they end.
    pub fn clock(&self, shown: usize) -> String {
        let minutes = (self.shown.start + shown) * MINUTES_A_DAY as usize / self.in_a_day;
        format!("{:02}:{:02}", minutes / 60, minutes % 60)
    }

    pub fn names(&self) -> Vec<Text> {
        (0..self.shown.len()).map(|slot| self.clock(slot).into()).collect()
    }

    pub fn features(&self) -> Features {
        let names = self.names().into_iter().flat_map(|slot| ["off", "on"].map(|state| format!("{slot}={state}")));
        Features::named(names)
    }

    pub fn column(shown: usize, on: bool) -> ColumnIx {
        ColumnIx::new(2 * shown + usize::from(on))
    }

    /// The inverse of [`Slots::column`].
    pub fn state(column: ColumnIx) -> (usize, bool) {
        (column.index() / 2, column.index() % 2 == 1)
    }

    /// The hours of the shown slots whose share is at least a half, if there are any.
    pub fn hours_of(&self, profile: &[f64]) -> Option<String> {
        let mut runs: Vec<Range<usize>> = Vec::new();
        for slot in (0..profile.len()).filter(|&slot| profile[slot] >= 0.5) {
            match runs.last_mut() {
                Some(run) if run.end == slot => run.end += 1,
                _ => runs.push(slot..slot + 1),
            }
        }
        if let [first, .., last] = &mut runs[..]
            && (first.start, last.end) == (0, self.in_a_day)
        {
            last.end = first.end;
            runs.remove(0);
        }
        let spelled = |run: &Range<usize>| format!("{}–{}", self.clock(run.start), self.clock(run.end));
        (!runs.is_empty()).then(|| runs.iter().map(spelled).collect::<Vec<_>>().join(", "))
    }

    /// A schedule in words, from each shown slot's share of days on.
    pub fn name(&self, profile: &[f64]) -> String {
        let off: Vec<f64> = profile.iter().map(|&share| f64::from(share < 0.5)).collect();
        let is_mostly_on = SLOTS_FOR_A_PAUSE * off.iter().sum::<f64>() as usize <= profile.len();
        match (self.hours_of(profile), self.hours_of(&off)) {
            (None, _) => "off (base load)".to_owned(),
            (_, None) => "always on".to_owned(),
            (_, Some(pauses)) if is_mostly_on && off[0] + off[off.len() - 1] == 0.0 => format!("off {pauses} only"),
            (Some(hours), _) => format!("on {hours}"),
        }
    }
}

/// Days since 1970 began.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DayNumber(pub i32);

impl DayNumber {
    pub fn of(date: Date) -> Self {
        Self((date.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24) as i32)
    }

    pub fn date(self) -> Date {
        (Time::EPOCH + Span::DAY * self.0.into()).date(&TimeZone::UTC)
    }

    /// Monday is 0. 1970 began on a Thursday.
    pub fn of_the_week(self) -> usize {
        (self.0 + 3).rem_euclid(7) as usize
    }
}

impl Add<i32> for DayNumber {
    type Output = Self;

    fn add(self, days: i32) -> Self {
        Self(self.0 + days)
    }
}

impl Sub<i32> for DayNumber {
    type Output = Self;

    fn sub(self, days: i32) -> Self {
        Self(self.0 - days)
    }
}

impl Sub for DayNumber {
    type Output = i32;

    fn sub(self, earlier: Self) -> i32 {
        self.0 - earlier.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schedules_are_named_by_their_runs_and_a_night_is_one_run() {
        let slots = Slots::new(&MeterSettings { slot: Span::HOUR * 4, ..MeterSettings::default() }).unwrap();
        let name = |profile: [u8; 6]| slots.name(&profile.map(f64::from));
        assert_eq!(name([0, 0, 1, 1, 0, 0]), "on 08:00–16:00");
        assert_eq!(name([0, 1, 0, 0, 1, 1]), "on 04:00–08:00, 16:00–24:00");
        assert_eq!(name([1, 0, 0, 1, 0, 1]), "on 12:00–16:00, 20:00–04:00");
        assert_eq!(name([1, 0, 1, 1, 1, 1]), "off 04:00–08:00 only");
        assert_eq!((name([1; 6]), name([0; 6])), ("always on".into(), "off (base load)".into()));
    }
}
