//! Which Arrow type each Parquet column is read as.

use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Fields, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::Type as PhysicalType;
use parquet::errors::ParquetError;
use parquet::file::metadata::FileMetaData;

use crate::source::files::Bytes;

pub fn metadata(content: &Bytes) -> Result<ArrowReaderMetadata, ParquetError> {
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
