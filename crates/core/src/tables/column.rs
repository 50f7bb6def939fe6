//! Long tables are made a column at a time, so that no row is ever put together.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{
    Array, ArrayRef, BooleanArray, DictionaryArray, ListArray, RecordBatch, StructArray, UInt32Array, new_null_array,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};

use super::cell::{Cell, List, write_strings};
use crate::model::Text;
use crate::pool::lock;

/// The most rows of a [`Block`], and about its most text. They keep Arrow's 32-bit offsets from overflowing.
pub const BLOCK_ROWS: usize = 16_384;
pub const BLOCK_BYTES: usize = 16 << 20;

/// The values of one column, for up to [`BLOCK_ROWS`] rows.
pub struct Column<T> {
    pub(super) array: ArrayRef,
    cell: PhantomData<fn() -> T>,
}

/// Rows of the table `T`, as its columns in their order.
#[derive(Clone, Debug, PartialEq)]
pub struct Block<T> {
    pub columns: Vec<ArrayRef>,
    /// Of the text that has no bound on its length.
    bytes: usize,
    row: PhantomData<fn() -> T>,
}

impl<T> Block<T> {
    pub(super) fn new(columns: Vec<ArrayRef>, bytes: usize) -> Self {
        assert!(columns.iter().all(|column| column.len() == columns[0].len()), "columns have one length");
        Self { columns, bytes, row: PhantomData }
    }

    pub fn rows(&self) -> usize {
        self.columns[0].len()
    }
}

impl<T: Cell> Block<T> {
    /// The same rows as Arrow. Columns of a few words are dictionaries.
    pub fn to_arrow(&self) -> RecordBatch {
        let DataType::Struct(fields) = T::data_type() else { unreachable!("tables are structs") };
        let columns = fields.iter().zip(&self.columns).map(|(it, array)| (it.name(), array.clone(), it.is_nullable()));
        RecordBatch::try_from_iter_with_nullable(columns).expect("columns have one length")
    }

    pub fn of_rows(rows: &[T]) -> Self {
        Self::new(T::write(rows.iter().map(Some)).as_struct().columns().to_vec(), 0)
    }

    /// Takes the columns by their names, and nulls for those that a file is too old to have.
    /// `None` if they are not those of the table.
    pub fn of_arrow(batch: &RecordBatch) -> Option<Self> {
        let DataType::Struct(fields) = T::data_type() else { unreachable!("tables are structs") };
        let column = |field: &Field| match batch.column_by_name(field.name()) {
            Some(column) => (column.data_type() == field.data_type()).then(|| column.clone()),
            None => field.is_nullable().then(|| new_null_array(field.data_type(), batch.num_rows())),
        };
        Some(Self::new(fields.iter().map(|field| column(field)).collect::<Option<_>>()?, 0))
    }

    /// The rows that are marked `true`.
    pub fn filtered(&self, marks: &BooleanArray) -> Self {
        let marks = arrow_select::filter::FilterBuilder::new(marks).optimize().build();
        Self::new(self.columns.iter().map(|it| marks.filter(it).expect("each row has a mark")).collect(), self.bytes)
    }

    /// The same rows as structs.
    pub fn to_rows(&self) -> impl Iterator<Item = T> + use<T> {
        let read = T::reader(Arc::new(StructArray::from(self.to_arrow())));
        (0..self.rows()).map(move |row| read(row).expect("the columns are those of the row"))
    }
}

/// Where the blocks lie among rows with so many bytes of text each, and the bytes of each block.
pub fn cut_into_blocks(rows: impl Iterator<Item = usize>) -> Vec<(Range<usize>, usize)> {
    let mut blocks: Vec<(Range<usize>, usize)> = Vec::new();
    for (at, more) in rows.enumerate() {
        match blocks.last_mut().filter(|(rows, bytes)| rows.len() < BLOCK_ROWS && *bytes < BLOCK_BYTES) {
            Some((rows, bytes)) => (rows.end, *bytes) = (at + 1, *bytes + more),
            None => blocks.push((at..at + 1, more)),
        }
    }
    blocks
}

/// Adds a block to a table. Thousands of small groups would take more memory for their arrays than for their rows,
/// so a long run of small blocks becomes one.
pub fn append<T>(table: &mut Vec<Block<T>>, block: Block<T>) {
    const RUN: usize = 256;
    table.push(block);
    let is_small = |block: &&Block<T>| block.rows() <= BLOCK_ROWS / RUN && block.bytes <= BLOCK_BYTES / RUN;
    if table.iter().rev().take(RUN).take_while(is_small).count() == RUN {
        let run = table.split_off(table.len() - RUN);
        let joined = (0..run[0].columns.len()).map(|column| {
            let parts: Vec<_> = run.iter().map(|block| &*block.columns[column]).collect();
            arrow_select::concat::concat(&parts).expect("a column has one type in all blocks")
        });
        table.push(Block::new(joined.collect(), 0));
    }
}

impl<T: Cell> Column<T> {
    pub(super) fn new(array: ArrayRef) -> Self {
        Self { array, cell: PhantomData }
    }

    pub fn of<'a>(cells: impl Iterator<Item = &'a T>) -> Self {
        Self::new(T::write(cells.map(Some)))
    }

    pub fn of_strings<'a>(cells: impl Iterator<Item = Option<&'a str>>) -> Self {
        Self::new(write_strings(cells))
    }

    /// Shares the memory of this column.
    pub fn first(&self, rows: usize) -> Self {
        Self::new(self.array.slice(0, rows))
    }

    /// The cells at these ascending places, as a column of `Into`, which is `T` or `Option<T>`.
    pub fn at<Into: Cell>(&self, places: &UInt32Array) -> Column<Into> {
        debug_assert_eq!(T::data_type(), Into::data_type());
        match (self.array.null_count() == self.array.len(), places.values().first().zip(places.values().last())) {
            (true, _) => Column::new(self.array.slice(0, places.len())),
            (_, Some((&first, &last))) if (last - first) as usize + 1 == places.len() => {
                Column::new(self.array.slice(first as usize, places.len()))
            }
            _ => Column::new(arrow_select::take::take(&self.array, places, None).expect("the places are in it")),
        }
    }

    pub fn into_array(self) -> ArrayRef {
        self.array
    }

    pub fn of_array(array: ArrayRef) -> Self {
        debug_assert_eq!(*array.data_type(), T::data_type());
        Self::new(array)
    }

    /// A column of text in which each row picks one of a few `words`, or none. Each is then encoded only once.
    pub fn picked<'a>(words: impl Iterator<Item = &'a str>, picks: impl Iterator<Item = Option<u32>>) -> Self {
        Self::new(Arc::new(DictionaryArray::<UInt32Type>::new(picks.collect(), write_strings(words.map(Some)))))
    }

    /// A column of text in which each row mostly repeats the one before.
    pub fn of_runs<'a>(cells: impl Iterator<Item = Option<&'a str>>) -> Self {
        let mut words = Vec::new();
        let pick = |cell: Option<&'a str>| {
            words.extend(cell.filter(|_| words.last() != cell.as_ref()));
            cell.map(|_| words.len() as u32 - 1)
        };
        let picks: Vec<_> = cells.map(pick).collect();
        Self::picked(words.into_iter(), picks.into_iter())
    }

    /// A column of nulls.
    pub fn absent(rows: usize) -> Self {
        static NULLS: Mutex<Vec<ArrayRef>> = Mutex::new(Vec::new());
        const { assert!(T::NULLABLE) };
        Self::shared(&NULLS, rows, || new_null_array(&T::data_type(), BLOCK_ROWS))
    }

    /// All columns of one type that are taken from `made` share their memory.
    fn shared(made: &Mutex<Vec<ArrayRef>>, rows: usize, make: impl FnOnce() -> ArrayRef) -> Self {
        let (mut all, wanted) = (lock(made), T::data_type());
        let at = all.iter().position(|array| *array.data_type() == wanted).unwrap_or_else(|| {
            all.push(make());
            all.len() - 1
        });
        Self::new(all[at].slice(0, rows))
    }
}

impl<T: Cell> Column<Option<T>> {
    pub fn of_some(cells: impl ExactSizeIterator<Item = Option<T>> + Clone) -> Self {
        if cells.clone().any(|cell| cell.is_some()) { cells.collect() } else { Self::absent(cells.len()) }
    }

    pub fn of_mostly_zeros(cells: impl ExactSizeIterator<Item = Option<T>> + Clone) -> Self
    where
        T: Default + PartialEq,
    {
        static ZEROS: Mutex<Vec<ArrayRef>> = Mutex::new(Vec::new());
        let zeros = || T::write(std::iter::repeat_n(Some(&T::default()), BLOCK_ROWS));
        let are_zero = cells.clone().all(|cell| cell == Some(T::default()));
        if are_zero { Self::shared(&ZEROS, cells.len(), zeros) } else { Self::of_some(cells) }
    }

    pub fn of_present<'a>(cells: impl ExactSizeIterator<Item = Option<&'a T>> + Clone) -> Self {
        if cells.clone().any(|cell| cell.is_some()) { Self::new(T::write(cells)) } else { Self::absent(cells.len()) }
    }
}

impl<T: Cell> FromIterator<T> for Column<T> {
    fn from_iter<I: IntoIterator<Item = T>>(cells: I) -> Self {
        Self::of(cells.into_iter().collect::<Vec<_>>().iter())
    }
}

impl Column<List<Text>> {
    /// Lists of positions in `words`, one after the other in `picks`. `starts` has where each begins, and their end.
    pub fn of_picked_lists(words: &Column<Text>, picks: Vec<u32>, starts: Vec<i32>) -> Self {
        let elements = Arc::new(DictionaryArray::new(UInt32Array::from(picks), words.array.clone()));
        let field = Field::new("element", elements.data_type().clone(), false);
        Self::new(Arc::new(ListArray::new(field.into(), OffsetBuffer::new(starts.into()), elements, None)))
    }
}

/// Declares a struct whose fields are the columns of a table, or of the elements of a list.
/// With a second name, also a struct that holds many rows as their columns.
macro_rules! columns {
    ($(#[$meta:meta])* pub struct $name:ident, or $columns:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty),+ $(,)? }) => {
        columns! { $(#[$meta])* pub struct $name { $($(#[$field_meta])* $field: $type),+ } }

        pub struct $columns { $(pub $field: $crate::tables::Column<$type>),+ }

        impl $columns {
            pub fn of(block: &$crate::tables::Block<$name>) -> Self {
                let mut arrays = block.columns.iter().cloned();
                Self { $($field: $crate::tables::Column::new(arrays.next().expect("a block has all columns"))),+ }
            }

            pub fn into_block(self, text_bytes: usize) -> $crate::tables::Block<$name> {
                $crate::tables::Block::new(vec![$(self.$field.array),+], text_bytes)
            }
        }
    };
    ($(#[$meta:meta])* pub struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty),+ $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, serde::Serialize)]
        pub struct $name { $($(#[$field_meta])* pub $field: $type),+ }

        impl $crate::tables::cell::Cell for $name {
            fn data_type() -> arrow_schema::DataType {
                arrow_schema::DataType::Struct(vec![$(<$type>::field(stringify!($field))),+].into())
            }

            fn write<'a>(cells: impl Iterator<Item = Option<&'a Self>>) -> arrow_array::ArrayRef {
                let rows: Vec<&Self> = cells.map(|cell| cell.expect("no table has optional structs")).collect();
                let fields = vec![$(<$type>::field(stringify!($field))),+];
                let columns = vec![$(<$type>::write(rows.iter().map(|row| Some(&row.$field)))),+];
                std::sync::Arc::new(arrow_array::StructArray::new(fields.into(), columns, None))
            }

            fn read_present(array: &dyn arrow_array::Array, row: usize) -> Option<Self> {
                Self::reader(array.slice(row, 1))(0)
            }

            fn reader(array: arrow_array::ArrayRef) -> impl Fn(usize) -> Option<Self> {
                let table = arrow_array::cast::AsArray::as_struct_opt(&array);
                let is_a_table = table.is_some();
                $(let $field = table.and_then(|it| it.column_by_name(stringify!($field)))
                    .filter(|column| column.null_count() < column.len())
                    .cloned();)+
                move |row| {
                    is_a_table.then_some(())?;
                    Some(Self { $($field: match &$field {
                        Some(column) => <$type>::read(&**column, row)?,
                        None => <$type>::absent()?,
                    }),+ })
                }
            }
        }
    };
}

pub(super) use columns;
