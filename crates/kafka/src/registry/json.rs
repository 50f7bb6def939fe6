//! What Avro and Protobuf share on their way to JSON: a limit on its size, and how values are spelled.

use std::io::{self, Write};

use base64::Engine;
use fitstream_core::record::MAX_RECORD_BYTES;
use jiff::Timestamp;
use num_bigint::BigInt;
use serde::Serialize;
use serde_json::Value as Json;

/// A batch holds a thousand small messages, so a few bytes must not be able to stand for megabytes.
const BYTES_FOR_ANY_MESSAGE: usize = 64 << 10;
const MOST_GROWTH: usize = 100;
/// Over 150 digits. Spelling a number takes time that grows with the square of its length.
const MOST_DECIMAL_BITS: u64 = 512;

/// Why a message gives no JSON. The decoders' own errors can quote the data, so they are not passed on.
#[derive(Debug, PartialEq)]
pub enum Unreadable {
    Malformed,
    TooLarge,
}

struct Capped {
    json: Vec<u8>,
    limit: usize,
}

impl Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.json.len() + bytes.len() > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.json.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The JSON of a value that was decoded from `message`.
pub fn write(value: &impl Serialize, message: &[u8]) -> Result<Vec<u8>, Unreadable> {
    let limit = (BYTES_FOR_ANY_MESSAGE + MOST_GROWTH * message.len()).min(2 * MAX_RECORD_BYTES);
    let mut capped = Capped { json: Vec::with_capacity(2 * message.len()), limit };
    match serde_json::to_writer(&mut capped, value) {
        Ok(()) => Ok(capped.json),
        Err(error) if error.is_io() => Err(Unreadable::TooLarge),
        Err(_) => Err(Unreadable::Malformed),
    }
}

pub fn binary(bytes: &[u8]) -> String {
    base64::engine::general_purpose::STANDARD.encode(bytes)
}

/// `None` beyond the year 9999.
pub fn instant(nanos: i128) -> Option<Timestamp> {
    let range = Timestamp::MIN.as_nanosecond()..=Timestamp::MAX.as_nanosecond();
    range.contains(&nanos).then(|| Timestamp::from_nanosecond(nanos).ok()).flatten()
}

/// A whole number may be an id, and stays exact. Past 64 bits that takes text.
pub fn decimal(unscaled: &BigInt, scale: i64) -> Json {
    match scale {
        _ if unscaled.bits() > MOST_DECIMAL_BITS => Json::Null,
        0 => (i64::try_from(unscaled).map(Json::from))
            .or_else(|_| u64::try_from(unscaled).map(Json::from))
            .unwrap_or_else(|_| unscaled.to_string().into()),
        _ => format!("{unscaled}e{}", -i128::from(scale)).parse::<f64>().ok().into(),
    }
}
