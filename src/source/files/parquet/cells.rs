//! Arrow's values as a record's.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, downcast_integer_array};
use arrow_schema::{DataType, Fields, TimeUnit};
use jiff::Timestamp;
use jiff::tz::Offset;

use crate::model::Value;

const NANOS_IN_DAY: i128 = 86_400_000_000_000;

pub fn fields<'a>(names: &'a Fields, columns: &'a [ArrayRef], row: usize) -> Vec<(Cow<'a, str>, Value<'a>)> {
    names.iter().zip(columns).map(|(field, column)| (field.name().into(), cell(column, row))).collect()
}

fn cell(column: &dyn Array, row: usize) -> Value<'_> {
    macro_rules! primitive {
        ($type:ty) => {
            column.as_primitive::<$type>().value(row)
        };
    }
    if column.is_null(row) {
        return Value::Null;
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
        DataType::Utf8 => return Value::Text(column.as_string::<i32>().value(row).into()),
        DataType::Binary => return binary(column.as_binary::<i32>().value(row)),
        DataType::FixedSizeBinary(_) => return binary(column.as_fixed_size_binary().value(row)),
        DataType::Struct(names) => return Value::Object(fields(names, column.as_struct().columns(), row)),
        DataType::List(_) => {
            let list = column.as_list::<i32>();
            return Value::List(span(list.value_offsets(), row).map(|at| cell(list.values(), at)).collect());
        }
        DataType::Map(..) => {
            let map = column.as_map();
            let entry = |at| (cell(map.keys(), at).to_text().into_owned().into(), cell(map.values(), at));
            return Value::Object(span(map.value_offsets(), row).map(entry).collect());
        }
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
