//! The time of a reading or price, and the edge of its interval that it stands for.

use std::borrow::Cow;

use foldhash::HashMap;
use jiff::SignedDuration;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

use super::hours::{Clock, ClockName, Hearing, Hours, Numbering, hour_and_minute};
use super::naming::SeriesOf;
use super::plan::{PlainTime, Plan, clock_among};
use super::timed::{MINUTES_A_DAY, minute_of};
use super::{Columns, FileFacts};
use crate::kinds::fields::WrittenTime;
use crate::model::{Reject, RejectReason, Span, Time, Value};
use crate::record::layout::Edge;
use crate::record::spelling::{is_bare_date, is_clock, read_time};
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

/// The field beside a date that holds its time of day.
fn cell<'a>(record: &Record<'a>, clock: Option<usize>) -> Option<&'a Value<'a>> {
    clock.map(|at| &record.fields.entries()[at].1).filter(|cell| Clock::of(cell).is_some())
}

/// A column's date, at the time of day of the record.
fn on_a_day<'a>(record: &Record<'a>, plan: &Plan, day: Date) -> WrittenTime<'a> {
    let mut values = record.fields.entries().iter().map(|(_, value)| value);
    let unnamed = || values.find(|value| matches!(Clock::of(value), Some(Clock::Written | Clock::Span(_))));
    WrittenTime {
        date: Cow::Owned(Value::Text(day.to_string().into())),
        clock: cell(record, plan.clock).or_else(unnamed),
    }
}

impl Columns {
    /// Like [`crate::kinds::Fields::written_time`], with the times of day that only series have.
    #[inline]
    pub(super) fn written<'a>(
        &'a self,
        record: &Record<'a>,
        clock: Option<usize>,
    ) -> Result<Option<WrittenTime<'a>>, Reject> {
        let Some(written) = self.fields.written_time(record)? else { return Ok(None) };
        if let Some(whole) = clock.and_then(|at| self.time_within(record, &written, &record.fields.entries()[at].1)) {
            return Ok(Some(whole));
        }
        let Some(cell) = cell(record, clock).filter(|_| written.clock.is_none()) else { return Ok(Some(written)) };
        if std::ptr::eq(cell, &*written.date) {
            let date = self.fields.date_beside(record, cell).ok().filter(|_| !record.conventions.has_day_numbers);
            return Ok(Some(date.map_or(written, |date| WrittenTime { date: Cow::Borrowed(date), clock: Some(cell) })));
        }
        let date = written.date.to_text();
        let is_a_day = is_bare_date(date.trim()) || (date.ends_with("00:00:00") && record.origin.is_some());
        Ok(Some(WrittenTime { clock: is_a_day.then_some(cell), date: written.date.clone() }))
    }

    /// A reading's whole time goes before the bare date beside it, as `Interval Start` does before `Date`.
    fn time_within<'a>(
        &self,
        record: &Record<'a>,
        written: &WrittenTime,
        other: &'a Value<'a>,
    ) -> Option<WrittenTime<'a>> {
        let is_free = self.meters.is_some() && self.fields.time.pick(record).is_none() && written.clock.is_none();
        let is_whole = |text: &str| text.contains(':') && !is_clock(text.trim()) && read_time(text.trim()).is_some();
        let is_bare = |text: &str| is_bare_date(text.trim());
        (is_free && written.date.as_str().is_some_and(is_bare) && other.as_str().is_some_and(is_whole))
            .then_some(WrittenTime { date: Cow::Borrowed(other), clock: None })
    }

    /// Like [`Columns::look`], with each record's time. That of a column for each date has an empty date.
    fn look_at_times(&self, record: &Record, mut each: impl FnMut(&Record, Option<WrittenTime>) -> bool) {
        let (mut names, mut clock) = (Vec::new(), None);
        self.look(record, |other| {
            let present = || other.fields.entries().iter().map(|(name, _)| &**name);
            if !present().eq(&names) {
                (names, clock) = (present().map(str::to_owned).collect(), clock_among(present()));
            }
            let dateless =
                || Some(WrittenTime { date: Cow::Owned(Value::Text("".into())), clock: Some(cell(other, clock)?) });
            each(other, self.written(other, clock).ok().flatten().or_else(dateless))
        });
    }

    fn hours_of_file(&self, record: &Record, plan: &Plan) -> Hours {
        // Most files begin at midnight, and their first row then spares them a second look.
        let is_first = record.envelope.is_none()
            && record.origin.is_some_and(|it| it.offset == 1 + i64::from(record.header.is_some()));
        let mut own = Hearing::default();
        if is_first
            && let Ok(Some(WrittenTime { date, clock: None })) = self.written(record, plan.clock)
            && !own.whole(&date.to_text())
        {
            return own.hours();
        }
        let mut hearing = Hearing::default();
        self.look_at_times(record, |other, written| match written {
            Some(WrittenTime { date, clock: Some(clock) }) => {
                let name = other.name_of(clock).and_then(ClockName::of).unwrap_or(ClockName::Time);
                hearing.apart(self.entity_of(other), &date.to_text(), (name, clock))
            }
            Some(WrittenTime { date, clock: None }) => hearing.whole(&date.to_text()),
            None => false,
        });
        hearing.hours()
    }

    /// `day` is the date of the column, where each has its own.
    #[inline]
    pub(super) fn timing(
        &self,
        record: &Record,
        plan: &Plan,
        file: &FileFacts,
        day: Option<Date>,
    ) -> Result<Timing, Reject> {
        let hours = record.origin.map(|_| *file.hours.get_or_init(|| self.hours_of_file(record, plan)));
        // Most times are whole in a field of a usual name, which the plan knows.
        if let Some(PlainTime { at, edge, stands_alone }) =
            plan.time.filter(|_| day.is_none() && record.envelope.is_none())
            && let cell @ Value::Text(text) = &record.fields.entries()[at].1
            && (if stands_alone {
                text.len() >= "2024-03-01".len()
            } else {
                text.len() > "01/03/2024 0:00".len() && text.contains(':') && !text.ends_with("00:00")
            })
            && !is_clock(text)
            && hours.is_none_or(|it| it.are_ends == Some(false))
        {
            return Ok(Timing { stamp: record.stamp(cell)?, edge, is_respelled: false });
        }
        self.any_timing(record, plan, (file, hours), day)
    }

    fn any_timing(
        &self,
        record: &Record,
        plan: &Plan,
        (file, hours): (&FileFacts, Option<Hours>),
        day: Option<Date>,
    ) -> Result<Timing, Reject> {
        let plain = |stamp, edge| Timing { stamp, edge, is_respelled: false };
        let written =
            day.map_or_else(|| self.written(record, plan.clock), |day| Ok(Some(on_a_day(record, plan, day))))?;
        let Some(written) = written else {
            let stamp = self.fields.unwritten_time(record)?.ok_or_else(|| self.fields.time.missing(record, None))?;
            return Ok(plain(stamp, None));
        };
        let (of_file, settled) =
            (hours.unwrap_or_default(), if hours.is_none() { record.settled() } else { Settled::default() });
        let named = record.name_of(written.clock.unwrap_or(&written.date)).and_then(|name| file.edge_in(name));
        let edge = named.or((of_file.are_ends == Some(true)).then_some(Edge::End)).or(settled.stamp);
        if let Some(time) = settled.time.filter(|_| day.is_none()) {
            return Ok(plain(record.stamp(&Value::Text(time.as_str().into()))?, edge));
        }
        let is_open = of_file.are_ends.is_none() && edge.is_none() && self.needs_the_edge(record);
        let text = || written.clock.unwrap_or(&written.date).to_text();
        if is_open && hours.is_some() && hour_and_minute(&text()) == Some((24, 0)) {
            return Err(record.undecided(RejectReason::BadTime, &text(), WHICH_EDGE));
        }
        let (stamp, edge) = match written.clock.and_then(|cell| Some((cell, Clock::of(cell)?))) {
            Some((_, Clock::Span(minutes))) => (self.on_the_clock(record, &written, 60 * minutes)?, Some(Edge::Start)),
            Some((_, Clock::Written)) if of_file.midnight_ends_the_day && minute_of(&text()) == Some(0) => {
                (self.on_the_clock(record, &written, 60 * MINUTES_A_DAY)?, edge)
            }
            Some((cell, Clock::Number(number))) => {
                let name = record.name_of(cell).unwrap_or_default();
                let numbering =
                    hours.map_or_else(|| Numbering::of_one(ClockName::of(name)?, &text()), |it| it.numbering);
                let no_time = || Reject::new(RejectReason::BadTime, format!("{number} in `{name}` is no time of day"));
                match numbering {
                    None => return Ok(plain(WrittenTime { clock: None, ..written }.read(record)?, edge)),
                    Some(Numbering::Counted { .. }) if is_open => {
                        return Err(record.undecided(RejectReason::BadTime, &format!("{name} {number}"), WHICH_EDGE));
                    }
                    Some(counted @ Numbering::Counted { minutes }) => {
                        let seconds = counted.seconds(number).ok_or_else(no_time)?;
                        (
                            self.counted(record, (&written, file), (seconds, minutes), of_file.are_ends == Some(true))?,
                            edge,
                        )
                    }
                    Some(digits) => {
                        (self.on_the_clock(record, &written, digits.seconds(number).ok_or_else(no_time)?)?, edge)
                    }
                }
            }
            _ => return Ok(plain(written.read(record)?, edge)),
        };
        Ok(Timing { stamp, edge, is_respelled: true })
    }

    fn on_the_clock(&self, record: &Record, written: &WrittenTime, seconds: i64) -> Result<Stamp, Reject> {
        let midnight = DateTime::from(self.date_of(record.stamp(&written.date)?));
        Ok(written.zoned(record, Stamp::Local(midnight.saturating_add(SignedDuration::from_secs(seconds)))))
    }

    /// The time after so many seconds' worth of intervals. On a day when the clocks change, some count those as they
    /// pass, and then the day's last number shows its length.
    fn counted(
        &self,
        record: &Record,
        (written, file): (&WrittenTime, &FileFacts),
        (seconds, minutes): (i64, i64),
        are_ends: bool,
    ) -> Result<Stamp, Reject> {
        let date = self.date_of(record.stamp(&written.date)?);
        let [start, end] = [date, date.tomorrow().unwrap_or(date)].map(|date| Time::start_of(date, &self.fields.zone));
        if Span::SECOND * seconds > Span::DAY.max(end - start) {
            let detail = format!("{date} has no 25th hour; if the clocks go back then, set timezone on another output");
            return Err(Reject::new(RejectReason::BadTime, detail));
        }
        let is_elapsed = end - start != Span::DAY && {
            let last =
                file.last_numbers.get_or_init(|| self.last_numbers(record)).get(&*written.date.to_text()).copied();
            last.map_or(seconds > 60 * MINUTES_A_DAY, |last| {
                Span::MINUTE * (minutes * (last + i64::from(!are_ends))) == end - start
            })
        };
        // A price has no interval that it could end, so that of hour 24 must begin within its day.
        let seconds = seconds - if are_ends && self.naming.series == SeriesOf::Ticker { 60 * minutes } else { 0 };
        if is_elapsed {
            Ok(Stamp::Instant(start + Span::SECOND * seconds))
        } else {
            self.on_the_clock(record, written, seconds)
        }
    }

    /// The largest number of an interval on each date of the record's file, by the date's spelling.
    fn last_numbers(&self, record: &Record) -> HashMap<String, i64> {
        let mut last = HashMap::<String, i64>::default();
        self.look_at_times(record, |_, written| {
            if let Some((date, Some(Clock::Number(number)))) = written.map(|it| (it.date, it.clock.and_then(Clock::of)))
            {
                last.entry(date.to_text().into_owned()).and_modify(|last| *last = number.max(*last)).or_insert(number);
            }
            true
        });
        last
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
