//! Rust values to Arrow columns and back.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int64Type, TimestampMicrosecondType, UInt32Type};
use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, ListArray, MapArray, PrimitiveArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, FieldRef, TimeUnit};
use jiff::civil::Date;
use jiff::tz::TimeZone;

use crate::model::{ClusterId, Kept, SegmentId, Span, StoryId, Text, Time};

/// A type that a column can hold.
pub trait Cell: Sized + 'static {
    const NULLABLE: bool = false;

    fn data_type() -> DataType;

    fn write<'a>(cells: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef;

    /// The value in a row that is not null, or `None` if the column is not of this type.
    fn read_present(array: &dyn Array, row: usize) -> Option<Self>;

    /// The value of a null, and of a column that the file is too old to have.
    fn absent() -> Option<Self> {
        None
    }

    fn read(array: &dyn Array, row: usize) -> Option<Self> {
        if array.is_null(row) { Self::absent() } else { Self::read_present(array, row) }
    }

    /// [`Cell::read`] for many rows. A struct looks for its columns only once.
    fn reader(array: ArrayRef) -> impl Fn(usize) -> Option<Self> {
        move |row| Self::read(&*array, row)
    }

    fn field(name: &str) -> Field {
        Field::new(name, Self::data_type(), Self::NULLABLE)
    }
}

macro_rules! primitive_cell {
    ($type:ty, $arrow:ty, $data_type:expr, $to_native:expr, $from_native:expr) => {
        impl Cell for $type {
            fn data_type() -> DataType {
                $data_type
            }

            fn write<'a>(cells: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
                let array: PrimitiveArray<$arrow> = cells.map(|cell| cell.copied().map($to_native)).collect();
                Arc::new(array.with_data_type($data_type))
            }

            fn read_present(array: &dyn Array, row: usize) -> Option<Self> {
                array.as_primitive_opt::<$arrow>().map(|array| array.value(row)).map($from_native)
            }
        }
    };
}

primitive_cell!(i64, Int64Type, DataType::Int64, i64::from, i64::from);
primitive_cell!(f64, Float64Type, DataType::Float64, f64::from, f64::from);
primitive_cell!(ClusterId, Int64Type, DataType::Int64, |id| id.0, ClusterId);
primitive_cell!(SegmentId, Int64Type, DataType::Int64, |id| id.0, SegmentId);
primitive_cell!(StoryId, Int64Type, DataType::Int64, |id| id.0, StoryId);
primitive_cell!(
    Time,
    TimestampMicrosecondType,
    DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into())),
    Time::micros,
    Time::from_micros
);
primitive_cell!(
    Date,
    Date32Type,
    DataType::Date32,
    |date| (Time::start_of(date, &TimeZone::UTC).micros() / Span::DAY.micros()) as i32,
    |days| (Time::EPOCH + Span::DAY * i64::from(days)).date(&TimeZone::UTC)
);

impl Cell for bool {
    fn data_type() -> DataType {
        DataType::Boolean
    }

    fn write<'a>(cells: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
        Arc::new(cells.map(Option::<&bool>::copied).collect::<Vec<_>>().into_iter().collect::<BooleanArray>())
    }

    fn read_present(array: &dyn Array, row: usize) -> Option<Self> {
        Some(array.as_boolean_opt()?.value(row))
    }
}

/// Bytes that only fitstream reads.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Blob(pub Box<[u8]>);

impl Cell for Blob {
    fn data_type() -> DataType {
        DataType::Binary
    }

    fn write<'a>(cells: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
        Arc::new(cells.map(|cell| cell.map(|blob| &blob.0)).collect::<BinaryArray>())
    }

    fn read_present(array: &dyn Array, row: usize) -> Option<Self> {
        Some(Self(array.as_binary_opt::<i32>()?.value(row).into()))
    }
}

pub fn write_strings<'a>(cells: impl Iterator<Item = Option<&'a str>>) -> ArrayRef {
    let mut builder = StringBuilder::with_capacity(cells.size_hint().0, 8 * cells.size_hint().0);
    cells.for_each(|cell| builder.append_option(cell));
    Arc::new(builder.finish())
}

pub fn read_string(array: &dyn Array, row: usize) -> Option<&str> {
    match array.as_dictionary_opt::<UInt32Type>() {
        Some(picked) => read_string(picked.values(), picked.key(row)?),
        None => Some(array.as_string_opt::<i32>()?.value(row)),
    }
}

/// Stores texts, and named enums as their words.
macro_rules! text_cells {
    ($($type:ty),+) => {$(
        impl $crate::tables::cell::Cell for $type {
            fn data_type() -> arrow_schema::DataType {
                arrow_schema::DataType::Utf8
            }

            fn write<'a>(cells: impl Iterator<Item = Option<&'a Self>>) -> arrow_array::ArrayRef {
                $crate::tables::cell::write_strings(cells.map(|cell| cell.map(|text| text.as_str())))
            }

            fn read_present(array: &dyn arrow_array::Array, row: usize) -> Option<Self> {
                $crate::tables::cell::read_string(array, row)?.parse().ok()
            }
        }
    )+};
}

pub(super) use text_cells;

text_cells!(Text);

impl<T: Cell> Cell for Option<T> {
    const NULLABLE: bool = true;

    fn data_type() -> DataType {
        T::data_type()
    }

    fn write<'a>(cells: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
        T::write(cells.map(|cell| cell?.as_ref()))
    }

    fn read_present(array: &dyn Array, row: usize) -> Option<Self> {
        T::read_present(array, row).map(Some)
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

/// A list that many rows can share.
pub type List<T> = Arc<[T]>;

fn element<T: Cell>() -> FieldRef {
    Arc::new(T::field("element"))
}

/// The offsets and nulls of a column of lists.
fn outline<T>(lists: &[Option<&[T]>]) -> (OffsetBuffer<i32>, Option<NullBuffer>) {
    let nulls: NullBuffer = lists.iter().map(Option::is_some).collect();
    let offsets = OffsetBuffer::from_lengths(lists.iter().map(|list| list.map_or(0, <[T]>::len)));
    (offsets, Some(nulls).filter(|nulls| nulls.null_count() > 0))
}

impl<T: Cell> Cell for List<T> {
    fn data_type() -> DataType {
        DataType::List(element::<T>())
    }

    fn write<'a>(cells: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
        let lists: Vec<_> = cells.map(|cell| cell.map(|list| &**list)).collect();
        let (offsets, nulls) = outline(&lists);
        let elements = T::write(lists.iter().flatten().copied().flatten().map(Some));
        Arc::new(ListArray::new(element::<T>(), offsets, elements, nulls))
    }

    fn read_present(array: &dyn Array, row: usize) -> Option<Self> {
        let lists = array.as_list_opt::<i32>()?;
        let read = T::reader(lists.values().clone());
        (lists.offsets()[row]..lists.offsets()[row + 1]).map(|at| read(at as usize)).collect()
    }
}

fn map_entries() -> arrow_schema::Fields {
    vec![Text::field("key"), Option::<Text>::field("value")].into()
}

fn map_field() -> FieldRef {
    Arc::new(Field::new("key_value", DataType::Struct(map_entries()), false))
}

impl Cell for Kept {
    const NULLABLE: bool = true;

    fn data_type() -> DataType {
        DataType::Map(map_field(), false)
    }

    fn write<'a>(cells: impl Iterator<Item = Option<&'a Self>>) -> ArrayRef {
        let maps: Vec<_> = cells.map(|cell| cell?.0.as_deref()).collect();
        let (offsets, nulls) = outline(&maps);
        let pairs = || maps.iter().flatten().copied().flatten();
        let columns =
            vec![Text::write(pairs().map(|pair| Some(&pair.0))), Text::write(pairs().map(|pair| Some(&pair.1)))];
        let entries = arrow_array::StructArray::new(map_entries(), columns, None);
        Arc::new(MapArray::new(map_field(), offsets, entries, nulls, false))
    }

    fn read_present(array: &dyn Array, row: usize) -> Option<Self> {
        let maps = array.as_map_opt()?;
        let pair = |at| Some((Text::read(maps.keys(), at as usize)?, Text::read(maps.values(), at as usize)?));
        (maps.offsets()[row]..maps.offsets()[row + 1]).map(pair).collect::<Option<_>>().map(|pairs| Kept(Some(pairs)))
    }

    fn absent() -> Option<Self> {
        Some(Kept(None))
    }
}
