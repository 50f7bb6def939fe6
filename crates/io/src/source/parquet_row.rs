//! Arrow's rows as fields.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, StructArray, downcast_integer_array};
use arrow_schema::{DataType, Field, FieldRef, TimeUnit};
use fitstream_core::model::{MOST_VALUES, Value};
use fitstream_core::record::{MAX_NESTING, typed};
use jiff::Timestamp;
use jiff::tz::Offset;
use serde::{Serialize, Serializer};

const NANOS_IN_DAY: i128 = 86_400_000_000_000;
/// What any value adds to a row's size, beside its name and its text.
const VALUE_BYTES: usize = 8;
/// A row of this size has fewer values than a record may have, and its JSON fewer bytes.
const SMALL_ROW_BYTES: usize = MOST_VALUES * VALUE_BYTES;

/// A row among columns that it shares with its neighbours.
pub struct ParquetRow {
    columns: Arc<StructArray>,
    at: u32,
    size: u32,
}

impl ParquetRow {
    pub(super) fn new(columns: &Arc<StructArray>, at: usize) -> Self {
        let size = size(&**columns, at..at + 1, MAX_NESTING).try_into().unwrap_or(u32::MAX);
        Self { columns: columns.clone(), at: at as u32, size }
    }

    /// In bytes, roughly.
    pub(crate) fn size(&self) -> usize {
        self.size as usize
    }

    /// Whether it is certain to be within every limit for a record.
    pub(super) fn is_small(&self) -> bool {
        self.size() <= SMALL_ROW_BYTES
    }

    pub(crate) fn fields(&self) -> Value<'_> {
        Cell(&*self.columns, self.at as usize).value()
    }
}

impl Serialize for ParquetRow {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        Cell(&*self.columns, self.at as usize).serialize(to)
    }
}

/// The type with the same values that rows can be read from. Parquet files are read as these types anyway.
pub(super) fn readable(data_type: &DataType) -> DataType {
    use DataType::*;
    let field = |field: &FieldRef| Arc::new(Field::clone(field).with_data_type(readable(field.data_type())));
    match data_type {
        Utf8 | LargeUtf8 => Utf8View,
        LargeBinary | BinaryView => Binary,
        Date64 => Date32,
        Timestamp(TimeUnit::Second, zone) => Timestamp(TimeUnit::Millisecond, zone.clone()),
        Time32(_) => Time32(TimeUnit::Millisecond),
        &(Decimal32(precision, scale) | Decimal64(precision, scale)) => Decimal128(precision, scale),
        Dictionary(_, values) => readable(values),
        RunEndEncoded(_, values) => readable(values.data_type()),
        List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            List(field(item))
        }
        Map(entries, is_sorted) => Map(field(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(field).collect()),
        other => other.clone(),
    }
}

/// The size of some rows of a column. Past `levels` of nesting, none is small.
fn size(column: &dyn Array, rows: Range<usize>, levels: usize) -> usize {
    let inner = |column, rows| levels.checked_sub(1).map_or(SMALL_ROW_BYTES, |levels| size(column, rows, levels));
    let content = match column.data_type() {
        DataType::Struct(fields) => (fields.iter().zip(column.as_struct().columns()))
            .map(|(field, column)| field.name().len() * rows.len() + inner(column, rows.clone()))
            .sum(),
        DataType::List(_) => inner(column.as_list::<i32>().values(), span(column.as_list().value_offsets(), &rows)),
        DataType::Map(..) => size(column.as_map().entries(), span(column.as_map().value_offsets(), &rows), levels),
        // A view begins with its length.
        DataType::Utf8View => column.as_string_view().views()[rows.clone()].iter().map(|&it| it as u32 as usize).sum(),
        DataType::Binary => span(column.as_binary().value_offsets(), &rows).len(),
        DataType::FixedSizeBinary(width) => *width as usize * rows.len(),
        _ => 0,
    };
    content + VALUE_BYTES * rows.len()
}

/// A column and a row.
#[derive(Clone, Copy)]
struct Cell<'a>(&'a dyn Array, usize);

impl<'a> Cell<'a> {
    fn value(self) -> Value<'a> {
        let valued = |(name, cell): (_, Self)| (name, cell.value());
        match self.0.data_type() {
            _ if self.0.is_null(self.1) => Value::Null,
            DataType::Struct(_) => Value::Object(self.fields().map(valued).collect()),
            DataType::Map(..) => Value::Object(self.entries().map(valued).collect()),
            DataType::List(_) => Value::List(self.items().map(Self::value).collect()),
            _ => scalar(self.0, self.1),
        }
    }

    fn fields(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let parts = self.0.as_struct();
        parts.fields().iter().zip(parts.columns()).map(move |(field, it)| (field.name().into(), Cell(it, self.1)))
    }

    fn entries(self) -> impl Iterator<Item = (Cow<'a, str>, Self)> {
        let map = self.0.as_map();
        let entry = |at| (scalar(map.keys(), at).to_text().into_owned().into(), Cell(map.values(), at));
        span(map.value_offsets(), &(self.1..self.1 + 1)).map(entry)
    }

    fn items(self) -> impl Iterator<Item = Self> {
        let list = self.0.as_list();
        span(list.value_offsets(), &(self.1..self.1 + 1)).map(|at| Cell(list.values(), at))
    }
}

/// Nested values are written as they are met, so a long list takes no more room.
impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0.data_type() {
            _ if self.0.is_null(self.1) => to.serialize_unit(),
            DataType::Struct(_) => to.collect_map(self.fields()),
            DataType::Map(..) => to.collect_map(self.entries()),
            DataType::List(_) => to.collect_seq(self.items()),
            _ => scalar(self.0, self.1).serialize(to),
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
        DataType::Float64 => return typed::double(primitive!(Float64Type)),
        DataType::Float32 => return typed::single(primitive!(Float32Type)),
        DataType::Float16 => return typed::double(primitive!(Float16Type).into()),
        DataType::Decimal128(_, 0) => return Value::Integer(primitive!(Decimal128Type)),
        &DataType::Decimal128(_, scale) => return typed::decimal(primitive!(Decimal128Type), scale.into()),
        &DataType::Decimal256(_, scale) => return typed::decimal(primitive!(Decimal256Type), scale.into()),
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

/// Older writers store text as plain bytes. Other bytes, such as a UUID's, are given in hex.
fn binary(bytes: &[u8]) -> Value<'_> {
    let hex = |_| bytes.iter().map(|byte| format!("{byte:02x}")).collect();
    Value::Text(str::from_utf8(bytes).map_or_else(hex, Cow::Borrowed))
}

fn span(offsets: &[i32], rows: &Range<usize>) -> Range<usize> {
    offsets[rows.start] as usize..offsets[rows.end] as usize
}

#[cfg(test)]
mod tests {
    use arrow_array::{ArrayRef, Int64Array};

    use super::*;

    #[test]
    fn a_row_that_nests_too_deeply_is_not_small() {
        let around = |inner: ArrayRef| StructArray::try_from(vec![("a", inner)]).unwrap();
        let is_small = |levels| {
            let innermost = around(Arc::new(Int64Array::from(vec![1])));
            ParquetRow::new(&Arc::new((1..levels).fold(innermost, |inner, _| around(Arc::new(inner)))), 0).is_small()
        };
        assert!(is_small(MAX_NESTING) && !is_small(MAX_NESTING + 1));
    }
}
