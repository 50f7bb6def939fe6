//! Arrow's values as JSON.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, downcast_integer_array};
use arrow_schema::{DataType, Fields, TimeUnit};
use fitstream_core::model::Value;
use jiff::Timestamp;
use jiff::tz::Offset;
use serde::ser::{Serialize, SerializeMap, Serializer};

const NANOS_IN_DAY: i128 = 86_400_000_000_000;

pub struct Row<'a> {
    pub names: &'a Fields,
    pub columns: &'a [ArrayRef],
    pub row: usize,
    pub from_path: &'a [(String, String)],
}

impl Serialize for Row<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let mut fields = to.serialize_map(None)?;
        for (field, column) in self.names.iter().zip(self.columns) {
            fields.serialize_entry(field.name(), &Cell(column, self.row))?;
        }
        self.from_path.iter().try_for_each(|(name, value)| fields.serialize_entry(name, value))?;
        fields.end()
    }
}

/// A column and a row. Nested values are written as they are met, so a long list takes no more room.
struct Cell<'a>(&'a dyn Array, usize);

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self(column, row) = *self;
        match column.data_type() {
            _ if column.is_null(row) => to.serialize_unit(),
            DataType::Struct(names) => {
                Row { names, columns: column.as_struct().columns(), row, from_path: &[] }.serialize(to)
            }
            DataType::List(_) => {
                let list = column.as_list::<i32>();
                to.collect_seq(span(list.value_offsets(), row).map(|at| Cell(list.values(), at)))
            }
            DataType::Map(..) => {
                let map = column.as_map();
                let entry = |at| (scalar(map.keys(), at).to_text().into_owned(), Cell(map.values(), at));
                to.collect_map(span(map.value_offsets(), row).map(entry))
            }
            _ => scalar(column, row).serialize(to),
        }
    }
}

fn scalar(column: &dyn Array, row: usize) -> Value<'_> {
    macro_rules! primitive {
        ($type:ty) => {
            column.as_primitive::<$type>().value(row)
        };
    }
    let nanos = match column.data_type() {
        DataType::Boolean => return Value::Bool(column.as_boolean().value(row)),
        DataType::Float64 => return Value::Float(primitive!(Float64Type)),
        // By way of its shortest spelling, so that 0.1 does not become 0.10000000149.
        DataType::Float32 => return primitive!(Float32Type).to_string().parse().map_or(Value::Null, Value::Float),
        DataType::Float16 => return Value::Float(primitive!(Float16Type).into()),
        DataType::Decimal128(_, 0) => return Value::Integer(primitive!(Decimal128Type)),
        DataType::Decimal128(_, scale) => return decimal(primitive!(Decimal128Type), *scale),
        DataType::Decimal256(_, scale) => return decimal(primitive!(Decimal256Type), *scale),
        DataType::Utf8View => return Value::Text(column.as_string_view().value(row).into()),
        DataType::Binary => return binary(column.as_binary::<i32>().value(row)),
        DataType::FixedSizeBinary(_) => return binary(column.as_fixed_size_binary().value(row)),
        DataType::Date32 => i128::from(primitive!(Date32Type)) * NANOS_IN_DAY,
        DataType::Timestamp(TimeUnit::Millisecond, _) => i128::from(primitive!(TimestampMillisecondType)) * 1_000_000,
        DataType::Timestamp(TimeUnit::Microsecond, _) => i128::from(primitive!(TimestampMicrosecondType)) * 1000,
        DataType::Timestamp(TimeUnit::Nanosecond, _) => primitive!(TimestampNanosecondType).into(),
        DataType::Time32(TimeUnit::Millisecond) => i128::from(primitive!(Time32MillisecondType)) * 1_000_000,
        DataType::Time64(TimeUnit::Microsecond) => i128::from(primitive!(Time64MicrosecondType)) * 1000,
        DataType::Time64(TimeUnit::Nanosecond) => primitive!(Time64NanosecondType).into(),
        _ => return downcast_integer_array!(column => Value::Integer(column.value(row).into()), _ => Value::Null),
    };
    let Ok(instant) = Timestamp::from_nanosecond(nanos) else { return Value::Text("out of range".into()) };
    let text = match column.data_type() {
        DataType::Timestamp(_, Some(_)) => instant.to_string(),
        DataType::Timestamp(_, None) => Offset::UTC.to_datetime(instant).to_string(),
        DataType::Date32 => Offset::UTC.to_datetime(instant).date().to_string(),
        _ => Offset::UTC.to_datetime(instant).time().to_string(),
    };
    Value::Text(text.into())
}

fn decimal(unscaled: impl std::fmt::Display, scale: i8) -> Value<'static> {
    format!("{unscaled}e{}", -i32::from(scale)).parse().map_or(Value::Null, Value::Float)
}

/// Older writers store text as plain bytes. Other bytes, such as a UUID's, are given in hex.
fn binary(bytes: &[u8]) -> Value<'_> {
    let hex = |_| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    Value::Text(str::from_utf8(bytes).map_or_else(hex, Cow::Borrowed))
}

fn span(offsets: &[i32], row: usize) -> std::ops::Range<usize> {
    offsets[row] as usize..offsets[row + 1] as usize
}
