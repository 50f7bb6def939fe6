//! Finding the fields that all kinds share: by the name in the settings, or by a usual one.

use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Common;
use crate::model::{Kept, Reject, RejectReason, Text, Time, Value};
use crate::source::{Record, Stamp};

/// As `fields.time`, the timestamp that Kafka keeps with each message.
const KAFKA_TIMESTAMP: &str = "kafka:timestamp";
const USUAL_TIMES: &[&str] = &["created_at", "timestamp", "time", "datetime", "date"];

/// The `[fields]` section: names or dotted paths.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FieldSettings {
    pub id: Option<String>,
    pub time: Option<String>,
    pub text: Option<String>,
    pub value: Option<String>,
}

/// One field of a record.
pub struct Finder {
    setting: &'static str,
    named: Option<String>,
    usual: &'static [&'static str],
}

impl Finder {
    pub fn new(setting: &'static str, named: &Option<String>, usual: &'static [&'static str]) -> Self {
        Self { setting, named: named.clone(), usual }
    }

    pub fn find<'v, 'a>(&self, fields: &'v Value<'a>) -> Option<&'v Value<'a>> {
        match &self.named {
            Some(path) => fields.at(path),
            None => self.usual.iter().find_map(|name| fields.get(name)),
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
        let present: Vec<_> = fields.entries().iter().take(20).map(|(name, _)| &**name).collect();
        let (setting, present) = (self.setting, present.join(", "));
        let detail = match &self.named {
            Some(path) => format!("no value at `{path}`, which {setting} names; the record has: {present}"),
            None => format!("no value named {}; set {setting} to one of: {present}", self.usual.join(" or ")),
        };
        Reject::new(RejectReason::MissingField, detail)
    }
}

/// The time, the group and the kept fields.
pub struct Fields {
    time: Finder,
    zone: TimeZone,
    group_by: Option<String>,
    keep: Vec<Text>,
}

impl Fields {
    pub fn new(common: &Common) -> Self {
        Self {
            time: Finder::new("fields.time", &common.fields.time, USUAL_TIMES),
            zone: common.zone.clone(),
            group_by: common.group_by.map(str::to_owned),
            keep: common.keep.iter().map(|name| name.as_str().into()).collect(),
        }
    }

    /// The time as it is written, or `None` if the record has no field of a usual name.
    pub fn stamp(&self, record: &Record) -> Result<Option<Stamp>, Reject> {
        if self.time.named.as_deref() == Some(KAFKA_TIMESTAMP) {
            let missing =
                || Reject::new(RejectReason::MissingField, "fields.time names Kafka's timestamp, and there is none");
            return record.broker_time.map(|time| Some(Stamp::Instant(time))).ok_or_else(missing);
        }
        self.time.optional(&record.fields)?.map(|value| record.stamp(value)).transpose()
    }

    /// The time, or [`Time::UNKNOWN`]. The pipeline rejects that where windows need a time.
    pub fn time(&self, record: &Record) -> Result<Time, Reject> {
        Ok(self.stamp(record)?.map_or(Time::UNKNOWN, |stamp| stamp.resolve(&self.zone)))
    }

    pub fn group(&self, fields: &Value) -> Option<Text> {
        Some(fields.at(self.group_by.as_ref()?)?.to_text().into())
    }

    pub fn kept(&self, fields: &Value) -> Kept {
        let present = self.keep.iter().filter_map(|name| Some((name.clone(), fields.at(name)?.to_text().into())));
        Kept((!self.keep.is_empty()).then(|| present.collect()))
    }
}

/// An id as text, exact to the last digit. An empty one counts as absent.
pub fn id_text(value: &Value) -> Result<Option<Text>, Reject> {
    match value {
        Value::Text(text) => Ok(Some(text.trim()).filter(|id| !id.is_empty()).map(Text::from)),
        Value::Integer(number) => Ok(Some(number.to_string().into())),
        Value::Float(number) if number.abs() < 2f64.powi(53) => Ok(Some(number.to_string().into())),
        Value::Float(number) => {
            Err(Reject::new(RejectReason::BadValue, format!("the id {number:e} has lost digits; write it as a string")))
        }
        _ => Err(Reject::new(RejectReason::BadValue, "the id is neither text nor a number; set fields.id")),
    }
}
