//! A parsed record, and reading times and numbers from its fields.

use super::Stamp;
use crate::model::{Reject, RejectReason, Time, Value};

/// How one input writes what could be read in two ways.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conventions {}

pub struct Record<'a> {
    /// Always an object.
    pub fields: Value<'a>,
    pub broker_time: Option<Time>,
    pub conventions: Conventions,
}

impl Record<'_> {
    pub fn stamp(&self, value: &Value) -> Result<Stamp, Reject> {
        Stamp::parse(value).map_err(|why| Reject::new(RejectReason::BadTime, why))
    }

    /// A finite number, or `None` for an empty cell.
    pub fn number(&self, value: &Value) -> Result<Option<f64>, Reject> {
        let number = match value {
            Value::Null => return Ok(None),
            Value::Text(text) if text.trim().is_empty() => return Ok(None),
            Value::Text(text) => text.trim().parse().ok(),
            Value::Integer(number) => Some(*number as f64),
            Value::Float(number) => Some(*number),
            _ => None,
        };
        let bad = || Reject::new(RejectReason::BadValue, format!("{:.40} is not a number", value.to_text()));
        number.filter(|number| number.is_finite()).map(Some).ok_or_else(bad)
    }
}
