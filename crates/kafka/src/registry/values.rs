//! What Avro and Protobuf share on their way to fields: a limit on their size, and how values are spelled.

use std::cell::Cell;

use base64::Engine;
use fitstream_core::model::Value;
use fitstream_core::record::{MAX_RECORD_BYTES, typed};
use jiff::Timestamp;
use num_bigint::BigInt;
use serde::Deserialize;

/// A batch holds a thousand small messages, so a few bytes must not be able to stand for megabytes.
const BYTES_FOR_ANY_MESSAGE: usize = 64 << 10;
const MOST_GROWTH: usize = 100;
/// Over 150 digits. Spelling a number takes time that grows with the square of its length.
const MOST_DECIMAL_BITS: u64 = 512;

/// Why a message gives no fields. The decoders' own errors can quote the data, so they are not passed on.
#[derive(Debug, PartialEq)]
pub enum Unreadable {
    Malformed,
    TooLarge,
}

pub type Built = Result<Value<'static>, Unreadable>;

/// How many more bytes a message may stand for, counted as the least that its JSON would take.
pub struct Budget(Cell<usize>);

impl Budget {
    pub fn of(message: &[u8]) -> Self {
        Self((BYTES_FOR_ANY_MESSAGE + MOST_GROWTH * message.len()).min(2 * MAX_RECORD_BYTES).into())
    }

    pub fn list(&self, items: impl Iterator<Item = Built>) -> Built {
        items.map(|item| self.charge("", item?)).collect::<Result<_, _>>().map(Value::List)
    }

    pub fn object(&self, entries: impl Iterator<Item = (String, Built)>) -> Built {
        let entries = entries.map(|(name, value)| self.charge(&name, value?).map(|value| (name.into(), value)));
        entries.collect::<Result<_, _>>().map(Value::Object)
    }

    fn charge(&self, name: &str, value: Value<'static>) -> Built {
        let bytes = name.len() + value.as_str().map_or(0, str::len) + "0,".len();
        self.0.set(self.0.get().checked_sub(bytes).ok_or(Unreadable::TooLarge)?);
        Ok(value)
    }
}

pub fn text(text: impl ToString) -> Value<'static> {
    Value::Text(text.to_string().into())
}

pub fn binary(bytes: &[u8]) -> Value<'static> {
    Value::Text(base64::engine::general_purpose::STANDARD.encode(bytes).into())
}

/// For the rare types that a decoder spells by itself.
pub fn from_json<E>(json: Result<serde_json::Value, E>) -> Built {
    json.ok().and_then(|json| Value::deserialize(json).ok()).ok_or(Unreadable::Malformed)
}

/// `None` beyond the year 9999.
pub fn instant(nanos: i128) -> Option<Timestamp> {
    let range = Timestamp::MIN.as_nanosecond()..=Timestamp::MAX.as_nanosecond();
    range.contains(&nanos).then(|| Timestamp::from_nanosecond(nanos).ok()).flatten()
}

/// A whole number may be an id, and stays exact. Past 64 bits that takes text.
pub fn decimal(unscaled: &BigInt, scale: i64) -> Value<'static> {
    let whole = i64::try_from(unscaled).map(i128::from).or_else(|_| u64::try_from(unscaled).map(i128::from));
    match scale {
        _ if unscaled.bits() > MOST_DECIMAL_BITS => Value::Null,
        0 => whole.map_or_else(|_| text(unscaled), Value::Integer),
        _ => typed::decimal(unscaled, scale),
    }
}
