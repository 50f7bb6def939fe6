//! A record as JSON that means the same away from its file.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::column::Column;
use super::layout::Edge;
use super::spelling::{Decimal, Reading, is_bare_date, read_number, read_time};
use super::{Record, Stamp};
use crate::model::{Text, Value};

/// What a record's file says of it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settled {
    /// The meter or ticker that the file is named for.
    pub name: Option<Text>,
    pub stamp: Option<Edge>,
    /// The time of a record whose hour is a number.
    pub time: Option<Text>,
    pub is_daily: Option<bool>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_a_row: bool,
}

impl Settled {
    /// Where a message that was sent on from a file has it.
    pub const FIELD: &str = "_file";
}

impl Record<'_> {
    /// Dates with the year last become ISO 8601, and numbers that depend on the decimal mark become JSON
    /// numbers. All else stays as it is, and so does what the file leaves open.
    pub fn to_portable_json(&self, settled: &Settled) -> Vec<u8> {
        let more = (*settled != Settled::default()).then(|| serde_json::to_value(settled).expect("it is plain data"));
        let mut fields = self.portable(Column::RECORD, self.fields);
        if let Value::Object(entries) = &mut fields {
            entries
                .extend(more.iter().filter_map(|more| Some((Settled::FIELD.into(), Value::deserialize(more).ok()?))));
        }
        serde_json::to_vec(&fields).expect("keys are strings")
    }

    /// What the file said that its message was sent on from.
    #[inline]
    pub fn settled(&self) -> Settled {
        let last = self.levels().last().and_then(|message| message.fields.entries().last());
        let settled = last
            .filter(|(name, _)| name == Settled::FIELD)
            .and_then(|(_, it)| serde_json::from_str(&it.to_text()).ok());
        settled.unwrap_or_default()
    }

    fn portable<'v>(&self, column: Column, value: &'v Value) -> Value<'v> {
        match value.try_open().unwrap_or(value) {
            Value::Text(text) => {
                let respelled = self.iso_time(column, text.trim()).or_else(|| self.json_number(column, text.trim()));
                respelled.unwrap_or(Value::Text(Cow::Borrowed(text)))
            }
            Value::List(items) => Value::List(items.iter().map(|item| self.portable(column, item)).collect()),
            Value::Object(entries) => {
                let entries = entries.iter().map(|(name, it)| (name[..].into(), self.portable(column.field(name), it)));
                Value::Object(entries.collect())
            }
            other => other.clone(),
        }
    }

    fn iso_time(&self, column: Column, text: &str) -> Option<Value<'static>> {
        let reading = read_time(text)?;
        let stamp = match (reading, self.conventions.dates) {
            (Reading::Plain(_), _) => return None,
            (_, Some(order)) | (Reading::Only(order, _), None) => reading.under(order)?,
            (_, None) => reading.under(self.date_order(text, || Some(column))?)?,
        };
        Some(Value::Text(match stamp {
            Stamp::Local(local) if is_bare_date(text) => local.date().to_string().into(),
            _ => stamp.to_string().into(),
        }))
    }

    fn json_number(&self, column: Column, text: &str) -> Option<Value<'static>> {
        let reading = read_number(text)?;
        let mark = match (reading, self.conventions.decimal) {
            (Reading::Plain(_) | Reading::Only(Decimal::Point, _), _) => return None,
            (_, Some(mark)) | (Reading::Only(mark, _), None) => mark,
            (_, None) => self.decimal_mark(text, || Some(column))?,
        };
        reading.under(mark).map(Value::Float)
    }
}
