//! Parquet files. The reading thread unpacks columns, and rows become fields while decoding, on all threads.

use std::io::{BufReader, Read};
use std::sync::Arc;

use arrow_array::{Array, RecordBatch, StringViewArray, StructArray};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::Type as PhysicalType;
use parquet::errors::ParquetError;
use parquet::file::metadata::FileMetaData;
use parquet::file::reader::{ChunkReader, Length};

use super::listing::FolderColumn;
use super::{Bytes, Outlet, contained};
use crate::error::{Error, Result};
use crate::source::Content;
use crate::source::parquet_row::ParquetRow;

/// A page is unpacked whole. Most writers aim at 1 MiB, and DuckDB at 100.
const MAX_PAGE_BYTES: u64 = 256 << 20;
const ROWS_AT_ONCE: i64 = 256;
/// Rows with long lists are unpacked fewer at a time.
const VALUES_AT_ONCE: i64 = 1 << 20;

/// `from_path` are the columns that a partitioned dataset keeps in its folders' names.
pub fn frame(content: &Bytes, from_path: &[FolderColumn], outlet: &mut Outlet) -> Result<()> {
    let name = outlet.batch.source.clone();
    let unreadable = |why: String| Error::input(&name, format_args!("cannot be read as Parquet: {why}"));
    let mut reader = contained(|| open(content)).map_err(unreadable)?;
    let (mut number, mut json) = (0, Vec::new());
    let mut next = || Ok::<_, ParquetError>(reader.next().map(|rows| with_constants(rows?, from_path)).transpose()?);
    while let Some(columns) = contained(&mut next).map_err(unreadable)?.map(Arc::new) {
        for row in (0..columns.len()).map(|at| ParquetRow::new(&columns, at)) {
            number += 1;
            let (raw, content) = Content::of_a_row(row, &mut json);
            outlet.push(number, raw, content)?;
        }
    }
    Ok(())
}

fn with_constants(rows: RecordBatch, constants: &[FolderColumn]) -> Result<StructArray, ArrowError> {
    let (schema, mut columns, count) = rows.into_parts();
    let mut fields = schema.fields().to_vec();
    for (name, value) in constants {
        fields.push(Arc::new(Field::new(name, DataType::Utf8View, true)));
        columns.push(Arc::new(StringViewArray::from_iter(std::iter::repeat_n(value.as_deref(), count))));
    }
    StructArray::try_new_with_length(fields.into(), columns, None, count)
}

fn open(content: &Bytes) -> Result<ParquetRecordBatchReader, ParquetError> {
    let metadata = metadata(content)?;
    let values_in_a_row = metadata.metadata().row_groups().iter().map(|group| {
        group.columns().iter().map(|column| column.num_values()).fold(0, i64::saturating_add) / group.num_rows().max(1)
    });
    let rows = (VALUES_AT_ONCE / values_in_a_row.fold(1, i64::max)).clamp(1, ROWS_AT_ONCE);
    ParquetRecordBatchReaderBuilder::new_with_metadata(content.clone(), metadata).with_batch_size(rows as usize).build()
}

impl Length for Bytes {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Bytes {
    type T = BufReader<Self>;

    /// Called at each page's header, which is the one chance to refuse a page before it is unpacked.
    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let (from, mut header) = (Self { position: start.min(self.length), ..self.clone() }, [0; 12]);
        if from.clone().read_exact(&mut header).is_ok() && unpacked_size(header) > Some(MAX_PAGE_BYTES) {
            return Err(ParquetError::General(format!("a page is over the limit of {} MiB", MAX_PAGE_BYTES >> 20)));
        }
        Ok(BufReader::new(from))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<::bytes::Bytes, ParquetError> {
        if start.saturating_add(length as u64) > self.length {
            return Err(ParquetError::EOF("it is cut short".to_owned()));
        }
        let mut bytes = vec![0; length];
        Self { position: start, ..self.clone() }.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// A page's header begins with two Thrift integers: its type, and this size as a zigzag varint.
fn unpacked_size(header: [u8; 12]) -> Option<u64> {
    let [0x15, _, 0x15, varint @ ..] = header else { return None };
    let last = varint.iter().position(|byte| byte & 0x80 == 0)?;
    Some(varint[..=last].iter().rev().fold(0, |size, byte| size << 7 | u64::from(byte & 0x7f)) >> 1)
}

/// Says which Arrow type each Parquet column is read as.
fn metadata(content: &Bytes) -> Result<ArrowReaderMetadata, ParquetError> {
    // Without the writer's Arrow schema, only Parquet's own few types come out.
    let plain = ArrowReaderMetadata::load(content, ArrowReaderOptions::new().with_skip_arrow_metadata(true))?;
    let mut leaves = int96_types(plain.metadata().file_metadata()).into_iter();
    let fields = plain.schema().fields().iter().map(|field| retyped(field, &mut leaves));
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect::<Fields>())));
    ArrowReaderMetadata::try_new(plain.metadata().clone(), options)
}

/// For each leaf column, its type if it is INT96.
///
/// Spark and Hive store instants so, and nothing in Parquet marks them as such. pandas and pyarrow can also store
/// times without a zone so, but they say that in the Arrow schema that they leave in the file.
fn int96_types(file: &FileMetaData) -> Vec<Option<DataType>> {
    let (schema, notes) = (file.schema_descr(), file.key_value_metadata());
    let has_arrow_schema = notes.into_iter().flatten().any(|note| note.key == ARROW_SCHEMA_META_KEY);
    let mut is_local = Vec::new();
    if let Some(Ok(written)) = has_arrow_schema.then(|| parquet_to_arrow_schema(schema, notes)) {
        written.fields().filter_leaves(|_, leaf| {
            is_local.push(matches!(leaf.data_type(), DataType::Timestamp(_, None)));
            false
        });
    }
    // In nanoseconds, a year such as 9999 would wrap around to a likely one.
    let time = |at| DataType::Timestamp(TimeUnit::Microsecond, (is_local.get(at) != Some(&true)).then(|| "UTC".into()));
    let columns = schema.columns().iter().enumerate();
    columns.map(|(at, column)| (column.physical_type() == PhysicalType::INT96).then(|| time(at))).collect()
}

fn retyped(field: &FieldRef, leaves: &mut impl Iterator<Item = Option<DataType>>) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(|field| retyped(field, leaves)).collect()),
        DataType::List(item) => DataType::List(retyped(item, leaves)),
        DataType::Map(entries, is_sorted) => DataType::Map(retyped(entries, leaves), *is_sorted),
        leaf => match (leaves.next().flatten(), leaf) {
            (Some(time), _) => time,
            // As views, strings that repeat are not copied for each row.
            (None, DataType::Utf8) => DataType::Utf8View,
            (None, other) => other.clone(),
        },
    };
    Arc::new(Field::clone(field).with_data_type(data_type))
}
