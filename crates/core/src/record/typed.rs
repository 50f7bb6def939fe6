//! The fields of formats that have types of their own: Parquet, Avro and Protobuf. They mean what their JSON would.

use std::fmt::Display;

use super::{MAX_NESTING, json};
use crate::model::{MOST_VALUES, Reject, Value};

/// Null unless it is finite.
pub fn double(number: f64) -> Value<'static> {
    if number.is_finite() { Value::Float(number) } else { Value::Null }
}

/// By way of its shortest spelling, so that 0.1 does not become 0.10000000149.
pub fn single(number: f32) -> Value<'static> {
    number.to_string().parse().map_or(Value::Null, double)
}

pub fn decimal(unscaled: impl Display, scale: i64) -> Value<'static> {
    format!("{unscaled}e{}", -i128::from(scale)).parse().map_or(Value::Null, double)
}

/// Holds a record to the limits of JSON. The rare one that is past them is left to the JSON parser, which packs or
/// refuses it.
pub fn object(fields: Value) -> Result<Value, Reject> {
    fn fits(value: &Value, levels: usize, room: &mut usize) -> bool {
        *room = room.saturating_sub(1);
        match value {
            Value::List(items) => levels > 0 && items.iter().all(|item| fits(item, levels - 1, room)),
            Value::Object(entries) => levels > 0 && entries.iter().all(|(_, value)| fits(value, levels - 1, room)),
            _ => true,
        }
    }
    let mut room = MOST_VALUES;
    if matches!(fields, Value::Object(_)) && fits(&fields, MAX_NESTING, &mut room) && room > 0 {
        return Ok(fields);
    }
    json::object(&serde_json::to_vec(&fields).expect("keys are strings")).map(Value::into_owned)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Packed, RejectReason};

    fn around(value: Value) -> Value {
        Value::Object(vec![("a".into(), value)])
    }

    #[test]
    fn a_record_has_the_limits_of_json() {
        let nested = |levels| object((0..levels).fold(Value::Null, |inner, _| around(inner)));
        assert_eq!(nested(0).unwrap_err().reason, RejectReason::Malformed);
        assert!(nested(MAX_NESTING).is_ok());
        assert_eq!(nested(MAX_NESTING + 1).unwrap_err().reason, RejectReason::TooLarge);

        let long = object(around(Value::List(vec![Value::Null; MOST_VALUES + 1]))).unwrap();
        assert_eq!(long.check_size(), Ok(()));
        assert_eq!((long.at("a.0"), long.check_size()), (None, Err(Packed::too_many_values())));
    }
}
