//! Finding the fields that all kinds share: by the name in the settings, or by a usual one.

use std::sync::Once;

use icu_normalizer::ComposingNormalizerBorrowed;
use itertools::Itertools;
use jiff::tz::TimeZone;

use crate::Settings;
use crate::model::{Kept, Names, Reject, RejectReason, Text, Time, Value};
use crate::record::{Record, Stamp, is_clock};

/// As `fields.time`, the timestamp that Kafka keeps with each message.
const KAFKA_TIMESTAMP: &str = "kafka:timestamp";
/// As `fields.time`, says that the records have no time, whatever their fields look like.
const NO_TIME: &str = "none";
pub const USUAL_TIMES: &[&str] =
    &["created_at", "timestamp", "datetime", "time", "date", "event_time", "interval_start", "start_time", "from_time"];
/// The time of day that goes with a bare date.
const USUAL_CLOCKS: &[&str] =
    &["time", "start_time", "from_time", "start", "from", "hour", "uhrzeit", "zeit", "heure", "hora", "ora", "tijd"];
const NAMES_SHOWN: usize = 20;

type WrittenTime<'v, 'a> = (&'v Value<'a>, Option<&'v Value<'a>>);

/// One field of a record.
pub struct Finder {
    setting: &'static str,
    /// Its path in the settings, which overrules the usual names and what a format would use.
    pub named: Option<String>,
    usual: Names,
}

impl Finder {
    pub fn new(setting: &'static str, named: &Option<String>, usual: &'static [&'static str]) -> Self {
        Self { setting, named: named.clone(), usual: Names::new(usual) }
    }

    pub fn find<'v, 'a>(&self, fields: &'v Value<'a>) -> Option<&'v Value<'a>> {
        match &self.named {
            Some(path) => fields.at(path),
            None => self.usual.find(fields),
        }
    }

    pub fn require<'v, 'a>(&self, fields: &'v Value<'a>) -> Result<&'v Value<'a>, Reject> {
        self.find(fields).ok_or_else(|| self.missing(fields))
    }

    /// Like [`Finder::find`], but a field that the settings name must be there.
    pub fn optional<'v, 'a>(&self, fields: &'v Value<'a>) -> Result<Option<&'v Value<'a>>, Reject> {
        if self.named.is_some() { self.require(fields).map(Some) } else { Ok(self.find(fields)) }
    }

    fn missing(&self, fields: &Value) -> Reject {
        let present: Vec<_> = fields.entries().iter().take(NAMES_SHOWN).map(|(name, _)| &**name).collect();
        let (setting, present) = (self.setting, present.join(", "));
        let detail = match &self.named {
            Some(path) => format!("no value at `{path}`, which {setting} names; the record has: {present}"),
            None => format!("no value named {}; set {setting} to one of: {present}", self.usual.all.join(" or ")),
        };
        Reject::new(RejectReason::MissingField, detail)
    }
}

/// The time, the group and the kept fields.
pub struct Fields {
    pub time: Finder,
    date: Finder,
    told_of_unusual_time: Once,
    zone: TimeZone,
    group_by: Option<String>,
    keep: Vec<Text>,
}

impl Fields {
    pub fn new(common: &Settings) -> Self {
        Self {
            time: Finder::new("fields.time", &common.fields.time, USUAL_TIMES),
            date: Finder::new("fields.date", &common.fields.date, &[]),
            told_of_unusual_time: Once::new(),
            zone: common.timezone.clone(),
            group_by: common.group_by.clone(),
            keep: common.keep.iter().map(|name| name.as_str().into()).collect(),
        }
    }

    /// The time as it is written, or `None` if the record has none.
    pub fn stamp(&self, record: &Record) -> Result<Option<Stamp>, Reject> {
        match self.time.named.as_deref() {
            Some(NO_TIME) => return Ok(None),
            Some(KAFKA_TIMESTAMP) => {
                let missing = "fields.time names Kafka's timestamp, and there is none";
                let time = record.broker_time.ok_or_else(|| Reject::new(RejectReason::MissingField, missing))?;
                return Ok(Some(Stamp::Instant(time)));
            }
            _ => {}
        }
        let Some((date, clock)) = self.written_time(record)? else { return Ok(None) };
        let stamp = match clock {
            Some(clock) => record.stamp_of_parts(date, clock)?,
            None => record.stamp(date)?,
        };
        Ok(Some(match stamp {
            Stamp::Local(_) if record.name_of(date).is_some_and(says_utc) => {
                Stamp::Instant(stamp.resolve(&TimeZone::UTC))
            }
            _ => stamp,
        }))
    }

    /// The field with the date, and the one with the time of day if that stands apart.
    fn written_time<'v, 'a>(&self, record: &'v Record<'a>) -> Result<Option<WrittenTime<'v, 'a>>, Reject> {
        let (fields, is_named) = (&record.fields, self.time.named.is_some());
        let found = match self.date.optional(fields)? {
            Some(date) if is_named => return Ok(Some((date, Some(self.time.require(fields)?)))),
            Some(date) => Some(date),
            None => self.time.optional(fields)?,
        };
        if let Some(clock) = found.filter(|value| value.as_str().is_some_and(is_clock)) {
            let name = record.name_of(clock).unwrap_or_default();
            let twin = fields.get(&name.to_lowercase().replace("time", "date")).filter(|it| !std::ptr::eq(*it, clock));
            let date = twin.map_or_else(|| self.unusual_time(record, "fields.date"), |date| Ok(Some(date)))?;
            let lone = || Reject::new(RejectReason::BadTime, format!("`{name}` holds no date; set fields.date"));
            return Ok(Some((date.ok_or_else(lone)?, Some(clock))));
        }
        let found = found.map_or_else(|| self.unusual_time(record, "fields.time"), |found| Ok(Some(found)))?;
        Ok(found.map(|date| (date, clock_beside(record, date))))
    }

    /// The one field that holds dates, whatever its name.
    fn unusual_time<'v, 'a>(&self, record: &'v Record<'a>, setting: &str) -> Result<Option<&'v Value<'a>>, Reject> {
        match &*record.time_fields() {
            [] => Ok(None),
            [name] => {
                self.told_of_unusual_time.call_once(|| tracing::info!("took {name:?} as {setting}"));
                Ok(record.fields.get(name))
            }
            several => {
                let names = several.iter().take(NAMES_SHOWN).join(", ");
                let fix = format!("set {setting} to one of: {names} (or fields.time to {NO_TIME})");
                Err(Reject::new(RejectReason::MissingField, format!("several fields hold times; {fix}")))
            }
        }
    }

    /// The time, or [`Time::UNKNOWN`]. The engine rejects that where windows need a time.
    pub fn time(&self, record: &Record) -> Result<Time, Reject> {
        Ok(self.stamp(record)?.map_or(Time::UNKNOWN, |stamp| stamp.resolve(&self.zone)))
    }

    pub fn group(&self, fields: &Value) -> Option<Text> {
        Some(composed(fields.at(self.group_by.as_ref()?)?.to_text().trim()))
    }

    pub fn kept(&self, fields: &Value) -> Kept {
        let present = self.keep.iter().filter_map(|name| Some((name.clone(), fields.at(name)?.to_text().into())));
        Kept((!self.keep.is_empty()).then(|| present.collect()))
    }
}

/// The time of day for a bare date: in a field named like the date's, or in one of a usual name.
fn clock_beside<'v, 'a>(record: &'v Record<'a>, date: &Value) -> Option<&'v Value<'a>> {
    let holds_clock = |value: &&Value| value.as_str().is_some_and(is_clock);
    record.fields.entries().iter().map(|(_, value)| value).find(holds_clock)?;
    // An epoch time needs none.
    if date.to_text().parse::<f64>().is_ok_and(|number| number >= 1e8) {
        return None;
    }
    let twin = record.name_of(date).unwrap_or_default().to_lowercase().replace("date", "time");
    let names = std::iter::once(twin.as_str()).chain(USUAL_CLOCKS.iter().copied());
    names.filter_map(|name| record.fields.get(name)).find(holds_clock)
}

/// As `Time (UTC)` and `created_utc` do.
fn says_utc(name: &str) -> bool {
    let name = name.trim_end_matches([')', ']']).as_bytes();
    name.last_chunk::<3>().is_some_and(|end| end.eq_ignore_ascii_case(b"utc") || end.eq_ignore_ascii_case(b"gmt"))
}

/// An accent is the same whether it is typed with its letter or after it.
fn composed(name: &str) -> Text {
    if name.is_ascii() { name.into() } else { ComposingNormalizerBorrowed::new_nfc().normalize(name).into() }
}

/// Whether a spreadsheet has rounded a long number to something like `1.43628E+18`.
fn is_rounded(id: &str) -> bool {
    let [b'1'..=b'9', b'.' | b',', rest @ ..] = id.as_bytes() else { return false };
    matches!(rest, [digits @ .., b'E' | b'e', b'+', b'1'..=b'9', b'0'..=b'9'] if digits.iter().all(u8::is_ascii_digit))
}

/// An id as text, exact to the last digit. An empty one counts as absent.
pub fn id_text(value: &Value) -> Result<Option<Text>, Reject> {
    let bad = |detail| Err(Reject::new(RejectReason::BadValue, detail));
    match value {
        Value::Text(text) if is_rounded(text) => {
            let fix = "export it as text, or set fields.id to another field";
            bad(format!("the id {text:.40} has lost digits in a spreadsheet; {fix}"))
        }
        Value::Text(text) => {
            // pandas writes 12 as 12.0 in a column that has a gap.
            let whole = text.trim().strip_suffix(".0").filter(|digits| digits.bytes().all(|it| it.is_ascii_digit()));
            Ok(Some(whole.unwrap_or(text.trim())).filter(|id| !id.is_empty()).map(composed))
        }
        Value::Integer(number) => Ok(Some(number.to_string().into())),
        Value::Float(number) if number.abs() < 2f64.powi(53) => Ok(Some(number.to_string().into())),
        Value::Float(number) => bad(format!("the id {number:e} has lost digits; write it as a string")),
        _ => bad("the id is neither text nor a number; set fields.id".to_owned()),
    }
}

#[cfg(test)]
mod tests;
