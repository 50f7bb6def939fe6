//! The time of a reading or price, and the edge of its interval that it stands for.

use std::borrow::Cow;

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::Columns;
use super::hours::{Clock, ClockName, Hearing, Hours, Numbering, hour_and_minute};
use super::naming::SeriesOf;
use super::plan::{Plan, clock_among};
use super::timed::minute_of;
use crate::kinds::fields::{WrittenTime, edge_in};
use crate::model::{Reject, RejectReason, Span, Time, Value};
use crate::record::layout::Edge;
use crate::record::spelling::is_bare_date;
use crate::record::{Record, Settled, Stamp};

const WHICH_EDGE: &str = "is the start or the end of its interval; set meters.stamp=end or meters.stamp=start";

#[derive(Clone, Copy)]
pub struct Timing {
    pub stamp: Stamp,
    /// What the name of its field or the hours of its file say.
    pub edge: Option<Edge>,
    /// Whether only its file could tell what its time of day means.
    pub is_respelled: bool,
}

/// The name of the field that held the last time, and the edge that it speaks of.
#[derive(Default)]
pub struct LastName(String, Option<Edge>);

impl LastName {
    #[inline]
    fn edge(&mut self, name: Option<&str>) -> Option<Edge> {
        let name = name?;
        if self.0 != name {
            *self = Self(name.to_owned(), edge_in(name));
        }
        self.1
    }
}

/// The field beside a date that may hold its time of day.
fn cell<'a>(record: &Record<'a>, clock: Option<(usize, ClockName)>) -> Option<(ClockName, &'a Value<'a>)> {
    clock.map(|(at, name)| (name, &record.fields.entries()[at].1)).filter(|(_, cell)| Clock::of(cell).is_some())
}

impl Columns {
    /// Like [`crate::kinds::Fields::written_time`], with the times of day that only series have.
    #[inline]
    pub(super) fn written<'a>(
        &'a self,
        record: &Record<'a>,
        clock: Option<(usize, ClockName)>,
    ) -> Result<Option<WrittenTime<'a>>, Reject> {
        let Some(written) = self.fields.written_time(record)? else { return Ok(None) };
        let Some((_, cell)) = cell(record, clock).filter(|_| written.clock.is_none()) else { return Ok(Some(written)) };
        if std::ptr::eq(cell, &*written.date) {
            let date = self.fields.date_beside(record, cell).ok().filter(|_| !record.conventions.has_day_numbers);
            return Ok(Some(date.map_or(written, |date| WrittenTime { date: Cow::Borrowed(date), clock: Some(cell) })));
        }
        let date = written.date.to_text();
        let is_a_day = is_bare_date(date.trim()) || (date.ends_with("00:00:00") && record.origin.is_some());
        Ok(Some(WrittenTime { clock: is_a_day.then_some(cell), date: written.date.clone() }))
    }

    /// Reads the start of the record's file.
    pub(super) fn hours_of_file(&self, record: &Record) -> Hours {
        let (mut hearing, mut names) = (Hearing::default(), (Vec::new(), None));
        self.look(record, |other| {
            let present = || other.fields.entries().iter().map(|(name, _)| &**name);
            if !present().eq(&names.0) {
                names = (present().map(str::to_owned).collect(), clock_among(present()));
            }
            let named = |clock: &Value| other.name_of(clock).and_then(ClockName::of).unwrap_or(ClockName::Time);
            let entity = || self.entity_of(other);
            match self.written(other, names.1) {
                Ok(Some(WrittenTime { date, clock: Some(clock) })) => {
                    hearing.apart(entity(), &date.to_text(), (named(clock), clock))
                }
                // Beside an hour's number, each later time shows that the number is not needed.
                Ok(Some(WrittenTime { date, clock: None })) => hearing.whole(&date.to_text()),
                _ => cell(other, names.1).is_some_and(|clock| hearing.apart(entity(), "", clock)),
            }
        });
        hearing.hours()
    }

    /// `hours` are those of its file, if it has one. `day` is the date of the column, where each has its own.
    #[inline]
    pub(super) fn timing(
        &self,
        record: &Record,
        (plan, last): (&Plan, &mut LastName),
        hours: Option<Hours>,
        day: Option<Date>,
    ) -> Result<Timing, Reject> {
        let plain = |stamp| Timing { stamp, edge: None, is_respelled: false };
        let written = match day {
            Some(day) => {
                let lone = || {
                    record
                        .fields
                        .entries()
                        .iter()
                        .map(|(_, it)| it)
                        .find(|it| matches!(Clock::of(it), Some(Clock::Written | Clock::Span(_))))
                };
                let clock = cell(record, plan.clock).map(|(_, cell)| cell).or_else(lone);
                Some(WrittenTime { date: Cow::Owned(Value::Text(day.to_string().into())), clock })
            }
            None => self.written(record, plan.clock)?,
        };
        let Some(written) = written else {
            return self
                .fields
                .unwritten_time(record)?
                .map(plain)
                .ok_or_else(|| self.fields.time.missing(record, None));
        };
        let named = last.edge(record.name_of(written.clock.unwrap_or(&written.date)));
        let (of_file, settled) =
            (hours.unwrap_or_default(), if hours.is_none() { record.settled() } else { Settled::default() });
        let edge = named.or(of_file.are_ends.filter(|&ends| ends).map(|_| Edge::End)).or(settled.stamp);
        if let Some(time) = settled.time.filter(|_| day.is_none()) {
            return Ok(Timing { stamp: record.stamp(&Value::Text(time.as_str().into()))?, edge, is_respelled: false });
        }
        let is_open = hours.is_some_and(|it| it.are_ends.is_none()) && edge.is_none() && self.needs_the_edge(record);
        let Some(clock) = written.clock else {
            return match is_open.then(|| written.date.to_text()).filter(|time| hour_and_minute(time) == Some((24, 0))) {
                Some(time) => Err(record.undecided(RejectReason::BadTime, &time, WHICH_EDGE)),
                None => Ok(Timing { edge, ..plain(written.read(record)?) }),
            };
        };
        let (seconds, is_elapsed, edge) = match Clock::of(clock) {
            Some(Clock::Span(minutes)) => (60 * minutes, false, Some(Edge::Start)),
            Some(Clock::Written) if of_file.midnight_ends_the_day && minute_of(&clock.to_text()) == Some(0) => {
                (24 * 3600, false, edge)
            }
            Some(Clock::Written) if is_open && clock.to_text().trim().starts_with("24:") => {
                return Err(record.undecided(RejectReason::BadTime, &clock.to_text(), WHICH_EDGE));
            }
            Some(Clock::Number(number)) => {
                let name = record.name_of(clock).unwrap_or_default();
                let alone = || {
                    Numbering::of(
                        ClockName::of(name).filter(|&it| it != ClockName::Period)?,
                        if clock.to_text().len() > 4 {
                            240_000
                        } else if ClockName::of(name)? == ClockName::Time {
                            2400
                        } else {
                            number.min(24)
                        },
                    )
                };
                let Some(numbering) = hours.map_or_else(alone, |hours| hours.numbering) else {
                    return Ok(Timing { edge, ..plain(WrittenTime { clock: None, ..written }.read(record)?) });
                };
                let is_counted = matches!(numbering, Numbering::Counted { .. });
                if is_counted && of_file.are_ends.is_none() && edge.is_none() && self.needs_the_edge(record) {
                    return Err(record.undecided(RejectReason::BadTime, &format!("{name} {number}"), WHICH_EDGE));
                }
                let no_time = || Reject::new(RejectReason::BadTime, format!("{number} in `{name}` is no time of day"));
                // A price has no interval that it could end, so that of hour 24 must begin within its day.
                let number = number
                    - i64::from(is_counted && self.naming.series == SeriesOf::Ticker && of_file.are_ends == Some(true));
                (
                    numbering.seconds(number).ok_or_else(no_time)?,
                    matches!(numbering, Numbering::Counted { is_elapsed: true, .. }),
                    edge,
                )
            }
            _ => return Ok(Timing { edge, ..plain(written.read(record)?) }),
        };
        let (date, since) = (self.date_of(record.stamp(&written.date)?), SignedDuration::from_secs(seconds));
        let stamp = match is_elapsed {
            true => Stamp::Instant(Time::start_of(date, &self.fields.zone) + Span::SECOND * seconds),
            false => written.zoned(record, Stamp::Local(DateTime::from(date).saturating_add(since))),
        };
        Ok(Timing { stamp, edge, is_respelled: true })
    }

    pub fn date_of(&self, stamp: Stamp) -> Date {
        match stamp {
            // A date that was stored as a timestamp is midnight in UTC, wherever the meter is.
            Stamp::Instant(time) if time.micros() % Span::DAY.micros() == 0 => time.date(&TimeZone::UTC),
            Stamp::Instant(time) => time.date(&self.fields.zone),
            Stamp::Local(local) => local.date(),
        }
    }
}
