//! Finding the fields that all kinds share: by the name in the settings, or by a usual one.

use std::borrow::Cow;
use std::sync::Once;

use icu_normalizer::ComposingNormalizerBorrowed;
use itertools::Itertools;
use jiff::tz::TimeZone;

use crate::Settings;
use crate::model::wording::assignment;
use crate::model::{Kept, KindName, Names, Reject, RejectReason, Text, Time, Value, words};
use crate::record::layout::{Edge, FieldSettings, Pick};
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

/// One field of a record.
pub struct Finder {
    setting: &'static str,
    /// Its place in the settings, which overrules a layout's and the usual names.
    pub named: Option<Pick>,
    of_layout: fn(&FieldSettings) -> &Option<Pick>,
    pub usual: Names,
}

impl Finder {
    pub fn new(
        setting: &'static str,
        common: &Settings,
        of_layout: fn(&FieldSettings) -> &Option<Pick>,
        usual: &'static [&'static str],
    ) -> Self {
        Self { setting, named: of_layout(&common.fields).clone(), of_layout, usual: Names::new(usual) }
    }

    /// Where the settings say that it is, or else the record's layout.
    #[inline]
    pub fn pick<'a>(&'a self, record: &Record<'a>) -> Option<&'a Pick> {
        self.named.as_ref().or_else(|| record.hint(|layout| (self.of_layout)(&layout.fields).as_ref()))
    }

    /// A field that the settings name must be there. By a usual name, it may be in an envelope of this record alone.
    #[inline]
    pub fn optional<'a>(&'a self, record: &Record<'a>) -> Result<Option<Cow<'a, Value<'a>>>, Reject> {
        match self.pick(record).and_then(|pick| pick.find(record)) {
            None if self.named.is_some() => Err(self.missing(record, None)),
            None => Ok(record.own_levels().find_map(|level| self.usual.find(level.fields)).map(Cow::Borrowed)),
            found => Ok(found),
        }
    }

    /// The fields that it is read from, for people.
    pub fn source(&self, record: &Record) -> Option<String> {
        let picked = self.pick(record).map(|pick| pick.chosen(|path| record.at(path).is_some()));
        let present = picked.into_iter().flatten().filter(|path| record.at(path).is_some()).join(", ");
        let usual = || Some(record.name_of(&*self.optional(record).ok()??)?.to_owned());
        Some(present).filter(|names| !names.is_empty()).or_else(usual)
    }

    /// `likeliest` is a field of the record that would do.
    pub fn missing(&self, record: &Record, likeliest: Option<&str>) -> Reject {
        let (setting, found) = (self.setting, record.outline());
        let problem = match &self.named {
            Some(pick) => format!("no value at `{pick}`, which {setting} names"),
            None => format!("no field has a usual name such as `{}`", self.usual.all[0]),
        };
        let fix = match likeliest {
            Some(name) => format!("; set {}", assignment(setting, name)),
            None if self.named.is_none() => format!("; name one in {setting}"),
            None => String::new(),
        };
        Reject::new(RejectReason::MissingField, format!("{problem}{fix}; the record has: {found}"))
    }
}

/// Where a record has its time.
pub struct WrittenTime<'a> {
    pub date: Cow<'a, Value<'a>>,
    /// The time of day, if that stands apart.
    pub clock: Option<&'a Value<'a>>,
}

/// The time, the group and the kept fields.
pub struct Fields {
    pub time: Finder,
    pub date: Finder,
    told_of_unusual_time: Once,
    needs_a_time: bool,
    pub zone: TimeZone,
    pub group_by: Option<String>,
    pub keep: Vec<Text>,
}

impl Fields {
    pub fn new(common: &Settings) -> Self {
        Self {
            time: Finder::new("fields.time", common, |fields| &fields.time, USUAL_TIMES),
            date: Finder::new("fields.date", common, |fields| &fields.date, &[]),
            told_of_unusual_time: Once::new(),
            needs_a_time: matches!(common.kind, KindName::Meters | KindName::Prices),
            zone: common.timezone.clone(),
            group_by: common.group_by.clone(),
            keep: common.keep.iter().map(|name| name.as_str().into()).collect(),
        }
    }

    /// The time as it is written, or `None` if the record has none.
    pub fn stamp(&self, record: &Record) -> Result<Option<Stamp>, Reject> {
        match self.written_time(record)? {
            Some(written) => written.read(record).map(Some),
            None => self.unwritten_time(record),
        }
    }

    /// For a record without a [`Fields::written_time`].
    pub fn unwritten_time(&self, record: &Record) -> Result<Option<Stamp>, Reject> {
        if self.time.named.as_ref().and_then(Pick::path) != Some(KAFKA_TIMESTAMP) {
            return Ok(None);
        }
        let missing =
            || Reject::new(RejectReason::MissingField, "fields.time names Kafka's timestamp, and there is none");
        record.broker_time.map(|time| Some(Stamp::Instant(time))).ok_or_else(missing)
    }

    #[inline]
    pub fn written_time<'a>(&'a self, record: &Record<'a>) -> Result<Option<WrittenTime<'a>>, Reject> {
        let written = |date, clock| Ok(Some(WrittenTime { date: Cow::Borrowed(date), clock }));
        let found = match (self.date.pick(record), self.time.pick(record)) {
            (None, None) => None,
            (_, Some(time)) if matches!(time.path(), Some(NO_TIME | KAFKA_TIMESTAMP)) => return Ok(None),
            (date, time) => {
                let date = date.filter(|_| self.date.named.is_some() || self.time.named.is_none());
                let found = |finder: &Finder, pick: Option<&Pick>| match pick.and_then(|pick| pick.find(record)) {
                    None if finder.named.is_some() => Err(finder.missing(record, None)),
                    found => Ok(found),
                };
                match (found(&self.date, date)?, found(&self.time, time)?) {
                    (Some(date), Some(Cow::Borrowed(clock))) => {
                        return Ok(Some(WrittenTime { date, clock: Some(clock) }));
                    }
                    (Some(Cow::Borrowed(one)), _) | (None, Some(Cow::Borrowed(one))) => Some(one),
                    (Some(joined), _) | (None, Some(joined)) => {
                        let parts = time.filter(|it| !matches!(it, Pick::Template { .. })).map(|it| it.parts(record));
                        return match parts.and_then(Itertools::collect_tuple) {
                            Some((date, clock)) => written(date, Some(clock)),
                            None => Ok(Some(WrittenTime { date: joined, clock: None })),
                        };
                    }
                    (None, None) => None,
                }
            }
        };
        let found = found.or_else(|| self.time.usual.find(record.fields));
        if let Some(clock) = found.filter(|value| value.as_str().is_some_and(is_clock)) {
            return written(self.date_beside(record, clock)?, Some(clock));
        }
        let found = found.map_or_else(|| self.unusual_time(record, "fields.time"), |found| Ok(Some(found)))?;
        let around = || record.levels().skip(1).find_map(|level| self.time.usual.find(level.fields));
        found.or_else(around).map_or(Ok(None), |date| written(date, clock_beside(record, date)))
    }

    /// The date that goes with a time of day.
    pub fn date_beside<'a>(&self, record: &Record<'a>, clock: &Value) -> Result<&'a Value<'a>, Reject> {
        let name = record.name_of(clock).unwrap_or_default();
        let twin = record.at(&name.to_lowercase().replace("time", "date")).filter(|it| !std::ptr::eq(*it, clock));
        let date = twin.map_or_else(|| self.unusual_time(record, "fields.date"), |date| Ok(Some(date)))?;
        let lone = || Reject::new(RejectReason::BadTime, format!("`{name}` holds no date; set fields.date"));
        date.or_else(|| record.at("date")).filter(|it| !std::ptr::eq(*it, clock)).ok_or_else(lone)
    }

    /// The one field that holds dates, whatever its name. Of an interval's start and end, that is the start.
    fn unusual_time<'a>(&self, record: &Record<'a>, setting: &str) -> Result<Option<&'a Value<'a>>, Reject> {
        let times = record.time_fields();
        let mut rivals = if times.len() > 1 { times.iter().collect_vec() } else { Vec::new() };
        rivals.sort_by_cached_key(|name| (is_an_afterthought(name), edge_in(name) == Some(Edge::End)));
        let own = rivals.iter().take_while(|name| !is_an_afterthought(name)).count();
        let name = match (times.first(), &rivals[..own]) {
            (None, _) => return Ok(None),
            (Some(name), _) if rivals.is_empty() => name,
            (_, &[name]) => name,
            (_, &[start, end]) if edge_in(start) == Some(Edge::Start) && edge_in(end) == Some(Edge::End) => start,
            _ => {
                let (names, one) = (times.iter().take(NAMES_SHOWN).join(", "), assignment(setting, rivals[0]));
                let or_none = if self.needs_a_time { "" } else { ", or set fields.time=none" };
                let detail = format!("several fields hold times ({names}); choose one, as in {one}{or_none}");
                return Err(Reject::new(RejectReason::MissingField, detail));
            }
        };
        self.told_of_unusual_time.call_once(|| tracing::info!("took {name:?} as {setting}"));
        Ok(record.fields.get(name))
    }

    /// The time, or [`Time::UNKNOWN`]. The engine rejects that where windows need a time.
    pub fn time(&self, record: &Record) -> Result<Time, Reject> {
        Ok(self.stamp(record)?.map_or(Time::UNKNOWN, |stamp| stamp.resolve(&self.zone)))
    }

    pub fn time_role(&self, record: &Record) -> Option<(&'static str, String)> {
        let written = self.written_time(record).ok()??;
        Some(("time", written.names(record).or_else(|| self.time.source(record))?))
    }

    pub fn group(&self, record: &Record) -> Option<Text> {
        Some(composed(record.at(self.group_by.as_ref()?)?.to_text().trim()))
    }

    pub fn kept(&self, record: &Record) -> Kept {
        let present = self.keep.iter().filter_map(|name| Some((name.clone(), record.at(name)?.to_text().into())));
        Kept((!self.keep.is_empty()).then(|| present.collect()))
    }
}

impl WrittenTime<'_> {
    #[inline]
    pub fn read(&self, record: &Record) -> Result<Stamp, Reject> {
        let stamp = match self.clock {
            Some(clock) => record.stamp_of_parts(&self.date, clock)?,
            None => record.stamp(&self.date)?,
        };
        Ok(self.zoned(record, stamp))
    }

    /// A time without an offset is in UTC if its field's name says so.
    #[inline]
    pub fn zoned(&self, record: &Record, stamp: Stamp) -> Stamp {
        match stamp {
            Stamp::Local(_) if record.name_of(&self.date).is_some_and(says_utc) => {
                Stamp::Instant(stamp.resolve(&TimeZone::UTC))
            }
            _ => stamp,
        }
    }

    pub fn names(&self, record: &Record) -> Option<String> {
        let names = std::iter::once(&*self.date).chain(self.clock).map(|value| record.name_of(value));
        Some(names.collect::<Option<Vec<_>>>()?.join(", "))
    }
}

/// The time of day for a bare date: in a field named like the date's, or in one of a usual name.
#[inline]
fn clock_beside<'a>(record: &Record<'a>, date: &Value) -> Option<&'a Value<'a>> {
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

/// The edge of an interval that a time's name speaks of.
pub fn edge_in(name: &str) -> Option<Edge> {
    const STARTS: &[&str] = &[
        "start",
        "open",
        "starting",
        "begin",
        "beginning",
        "from",
        "von",
        "beginn",
        "van",
        "debut",
        "début",
        "inicio",
        "fra",
    ];
    const ENDS: &[&str] =
        &["end", "close", "ending", "ends", "until", "to", "bis", "ende", "tot", "eind", "fin", "hasta", "til"];
    let says = |edge: &[&str]| words(name).iter().any(|word| edge.contains(&word.lower.as_str()));
    match (says(STARTS), says(ENDS)) {
        (true, false) => Some(Edge::Start),
        (false, true) => Some(Edge::End),
        _ => None,
    }
}

/// Whether a name is that of the time when a record was changed or fetched.
pub fn is_an_afterthought(name: &str) -> bool {
    const STEMS: &[&str] =
        &["updat", "modif", "revis", "edit", "retriev", "ingest", "insert", "loaded", "scrap", "fetch"];
    words(name).iter().any(|word| STEMS.iter().any(|stem| word.lower.starts_with(stem)))
}

/// As `Time (UTC)` and `created_utc` do.
#[inline]
pub fn says_utc(name: &str) -> bool {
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
