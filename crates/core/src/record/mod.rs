//! A parsed record, and reading times and numbers from its fields.

mod column;
mod inference;
pub mod json;
pub mod layout;
mod levels;
mod opening;
mod portable;
pub mod spelling;
mod stamp;
mod subject;
pub mod typed;

use std::borrow::Cow;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering};

pub use inference::{Delimiter, Inference};
use itertools::Itertools;
pub use json::object as json_object;
pub use levels::{Envelope, Sort};
pub use opening::{Opened, Opener, RecordList};
pub use portable::Settled;
pub use spelling::is_clock;
pub use stamp::Stamp;
pub use subject::{Presence, Subject};

use self::column::Column;
use self::inference::{Shown, holds_time};
use self::layout::Layout;
use self::spelling::{
    DateOrder, Decimal, Reading, from_day_number, from_epoch, from_fractional_epoch, is_no_value, narrow, read_number,
    read_time,
};
use crate::model::{Reject, RejectReason, Time, Value};

/// Well above a page of search results, the largest record that users bring.
pub const MAX_RECORD_BYTES: usize = 16 << 20;
/// The name of the one input that has none.
pub const STANDARD_INPUT: &str = "standard input";
/// serde_json's own limit.
pub const MAX_NESTING: usize = 127;

/// How one input writes what could be read in two ways, as far as the settings say.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conventions {
    pub dates: Option<DateOrder>,
    /// Whether a time such as 45352.5 counts days, as in a spreadsheet.
    pub has_day_numbers: bool,
    pub decimal: Option<Decimal>,
}

/// Tells the rows under one header from all others in the process.
#[derive(Clone, Copy, PartialEq)]
pub struct HeaderId(NonZeroU64);

impl HeaderId {
    pub fn unused() -> Self {
        static USED: AtomicU64 = AtomicU64::new(0);
        Self(NonZeroU64::MIN.saturating_add(USED.fetch_add(1, Ordering::Relaxed)))
    }
}

/// A record's place in a file, whose other records may settle what it leaves open.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub file: &'a str,
    pub inference: &'a Inference,
    pub offset: i64,
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// Always an object.
    pub fields: &'a Value<'a>,
    pub envelope: Option<Envelope<'a>>,
    pub layout: Option<&'a Layout>,
    /// That of the table, if its message is a row of one.
    pub header: Option<HeaderId>,
    pub broker_time: Option<Time>,
    pub conventions: Conventions,
    /// `None` in a stream.
    pub origin: Option<Origin<'a>>,
}

impl<'a> Record<'a> {
    /// A record that stands by itself, without a file or a broker.
    pub fn lone(fields: &'a Value<'a>) -> Self {
        let conventions = Conventions::default();
        Self { fields, envelope: None, layout: None, header: None, broker_time: None, conventions, origin: None }
    }

    fn is_a_row(&self) -> bool {
        self.header.is_some() || self.settled().is_a_row
    }

    /// Shows `each` the messages of the record's file from its start, until the answer is `false`.
    pub fn reread(&self, each: &mut dyn FnMut(&Record) -> bool) {
        let Self { conventions, header, .. } = *self;
        let mut show = |fields: &Value| each(&Record { conventions, header, ..Record::lone(fields) });
        self.origin.inspect(|origin| origin.inference.reread(&mut show));
    }

    pub fn stamp(&self, value: &Value) -> Result<Stamp, Reject> {
        let days = self.conventions.has_day_numbers.then(|| self.number(value).ok().flatten()).flatten();
        if let Some(stamp) = days.and_then(from_day_number) {
            return Ok(stamp);
        }
        match value {
            Value::Text(text) => self.stamp_in(&narrow(text.trim()), value),
            Value::Integer(number) => from_epoch(*number).ok_or_else(|| bad_time(&value.to_text())),
            Value::Float(number) => from_fractional_epoch(*number).ok_or_else(|| bad_time(&value.to_text())),
            _ => Err(Reject::new(RejectReason::BadTime, "the time is neither text nor a number; set fields.time")),
        }
    }

    /// The time of a date and a time of day that stand in two fields.
    pub fn stamp_of_parts(&self, date: &Value, clock: &Value) -> Result<Stamp, Reject> {
        let day = if self.conventions.has_day_numbers { self.stamp(date)?.to_string().into() } else { date.to_text() };
        let clock = clock.to_text();
        // A spreadsheet gives a bare date its midnight.
        let midnight = [" 00:00:00", "T00:00:00", " 00:00", " 0:00"].iter().find_map(|end| day.strip_suffix(end));
        match midnight.unwrap_or(&day).trim() {
            day if day.contains(':') => self.stamp(date),
            day => self.stamp_in(&format!("{day} {}", clock.trim()), date),
        }
    }

    fn stamp_in(&self, text: &str, field: &Value) -> Result<Stamp, Reject> {
        let reading = read_time(text).ok_or_else(|| bad_time(text))?;
        let order = match (reading, self.conventions.dates) {
            (Reading::Plain(stamp), _) | (Reading::Only(_, stamp), None) => return Ok(stamp),
            (_, Some(order)) => order,
            (Reading::Either(_), None) => {
                let fix = "has its day or its month first; set source.dates=day-first or source.dates=month-first";
                // A spreadsheet may have respelled the dates that a layout knows, so the file goes first.
                let usual = || self.hint(|layout| layout.source.dates);
                let shown = self.date_order(text, || self.column_of(field)).or_else(usual);
                shown.ok_or_else(|| self.undecided(RejectReason::BadTime, text, fix))?
            }
        };
        let against = || Reject::new(RejectReason::BadTime, format!("{text:.40} is not {order}, as source.dates says"));
        reading.under(order).ok_or_else(against)
    }

    /// A finite number, or `None` for an empty cell.
    pub fn number(&self, value: &Value) -> Result<Option<f64>, Reject> {
        let bad = |why: &str| Reject::new(RejectReason::BadValue, format!("{:.40} is not {why}", value.to_text()));
        let text = match value {
            Value::Null => return Ok(None),
            Value::Integer(number) => return Ok(Some(*number as f64)),
            Value::Float(number) if number.is_finite() => return Ok(Some(*number)),
            Value::Text(text) => &*narrow(text.trim()),
            _ => return Err(bad("a number")),
        };
        let (reading, mark) = match (read_number(text), self.conventions.decimal) {
            (None, _) if is_no_value(text) => return Ok(None),
            (None, _) => return Err(bad("a number")),
            (Some(Reading::Plain(number)), _) | (Some(Reading::Only(_, number)), None) => return Ok(Some(number)),
            (Some(reading), Some(mark)) => (reading, mark),
            (Some(reading), None) => {
                let fix = "has a fraction or thousands; set source.decimal=comma or source.decimal=point";
                let usual = self.hint(|layout| layout.source.decimal);
                let shown = usual.or_else(|| self.decimal_mark(text, || self.column_of(value)));
                (reading, shown.ok_or_else(|| self.undecided(RejectReason::BadValue, text, fix))?)
            }
        };
        let against = || bad(&format!("a number with a decimal {mark}, as source.decimal says"));
        reading.under(mark).map(Some).ok_or_else(against)
    }

    /// For `01/02/2024` or `01.02.2024`. No country writes the month first with dots.
    /// Where its own column does not tell, other columns of dates may.
    fn date_order(&self, text: &str, column: impl FnOnce() -> Option<Column>) -> Option<DateOrder> {
        let usual = text.bytes().take(3).any(|byte| byte == b'.').then_some(DateOrder::DayFirst);
        let Some(Origin { inference, .. }) = self.origin else { return usual };
        match inference.dates(column()?) {
            Shown::Nothing => usual.map_or(Shown::Nothing, Shown::One).and(inference.dates_like(text)).settled(),
            own => own.settled(),
        }
    }

    /// For `1.234` or `1,234`. The first is a fraction unless the input gives cause for doubt.
    /// Other columns settle nothing by themselves: their `1,2` may be a list, and their `2.5` a version.
    fn decimal_mark(&self, text: &str, column: impl FnOnce() -> Option<Column>) -> Option<Decimal> {
        let has_point = text.contains('.');
        let Some(Origin { inference, .. }) = self.origin else { return has_point.then_some(Decimal::Point) };
        let (column, has_semicolons) = (column()?, inference.delimiter() == Some(Delimiter::Semicolon));
        match inference.decimals(column) {
            Shown::Nothing if has_point => {
                (!has_semicolons && !inference.has_decimal_commas()).then_some(Decimal::Point)
            }
            // Tables are saved with semicolons where the comma is the decimal mark.
            Shown::Nothing if has_semicolons => {
                (inference.has_decimal_commas() || !inference.has_hundreds(column)).then_some(Decimal::Comma)
            }
            own => own.settled(),
        }
    }

    pub fn undecided(&self, reason: RejectReason, text: &str, fix: &str) -> Reject {
        self.doubt(reason, format!("the input does not settle whether {text:.40} {fix}"))
    }

    /// Rejects the record and, in a file, ends the run.
    pub fn doubt(&self, reason: RejectReason, detail: String) -> Reject {
        if let Some(Origin { inference, offset, .. }) = self.origin {
            inference.doubt(offset, &detail);
        }
        Reject::new(reason, detail)
    }

    /// The top-level fields that hold dates, sorted: in most records of a file, or else in this one.
    pub fn time_fields(&self) -> Cow<'a, [String]> {
        match self.origin.filter(|_| self.envelope.is_none()) {
            Some(origin) => origin.inference.time_fields().into(),
            None => {
                let times = self.fields.entries().iter().filter(|(name, value)| holds_time(name, value));
                times.map(|(name, _)| name.to_string()).sorted_unstable().collect()
            }
        }
    }
}

fn bad_time(text: &str) -> Reject {
    // Anything wordy may be a post's text, which a reject's detail must not quote.
    let is_short = text.len() <= 40 && text.bytes().filter(u8::is_ascii_digit).count() * 3 >= text.len();
    let detail = match read_number(text) {
        _ if text.is_empty() => "the time is empty".to_owned(),
        Some(_) if is_short => {
            format!("{text} is no whole epoch time; if it counts days, set source.dates=spreadsheet")
        }
        _ if is_short => format!("{text} is not a time such as 2024-03-01T10:15:00Z"),
        _ => "the time is not one such as 2024-03-01T10:15:00Z; check fields.time".to_owned(),
    };
    Reject::new(RejectReason::BadTime, detail)
}
