//! Tables as Parquet files and Arrow IPC streams.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{RecordBatch, StructArray};
use arrow_schema::{DataType, Schema, SchemaRef};
use bytes::Bytes;
use fitstream_core::pool::Threads;
use fitstream_core::tables::{BLOCK_ROWS, Block, Table, TableName};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, compute_leaves};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::schema::types::ColumnPath;

/// Goes up when a reader of the previous version would misread a table. New columns do not count.
const FORMAT_VERSION: u32 = 1;
const FORMAT_KEY: &str = "fitstream.format";
const ROWS_IN_A_GROUP: usize = 4 * BLOCK_ROWS;
const ROWS_ENCODED_AT_ONCE: usize = 1024;

/// Below the first, and in these columns, a dictionary costs more than it saves.
const FEWEST_ROWS_FOR_A_DICTIONARY: usize = 200;
const MOSTLY_DISTINCT: &[&str] = &["id", "name", "score", "x", "y", "total_kwh", "base_kwh", "expected_kwh"];
const IN_MEMORY: &str = "a batch that follows its schema can be written to memory";

fn schema(table: TableName) -> SchemaRef {
    let DataType::Struct(fields) = table.row_type() else { unreachable!("tables are structs") };
    Arc::new(Schema::new_with_metadata(fields, HashMap::from([(FORMAT_KEY.to_owned(), FORMAT_VERSION.to_string())])))
}

fn batch<T: Table>(rows: &[T]) -> RecordBatch {
    let columns = T::write(rows.iter().map(Some)).as_struct().columns().to_vec();
    RecordBatch::try_new(schema(T::NAME), columns).expect("the columns come from the same declaration as the schema")
}

/// The rows become columns a few at a time, so that their text is not held twice.
pub fn to_parquet<T: Table>(rows: &[T]) -> Bytes {
    let mut file = writer(T::NAME, rows.len());
    rows.chunks(ROWS_ENCODED_AT_ONCE).for_each(|rows| file.write(&batch(rows)).expect(IN_MEMORY));
    file.into_inner().expect(IN_MEMORY).into()
}

/// The row groups follow from the blocks, so the threads do not show in the bytes.
pub fn blocks_to_parquet<T: Table>(blocks: &[Block<T>], threads: Threads) -> Bytes {
    let (schema, rows) = (schema(T::NAME), blocks.iter().map(Block::rows).sum());
    let (mut file, factory) = writer(T::NAME, rows).into_serialized_writer().expect(IN_MEMORY);
    let leaves = file.schema_descr();
    let field_of_leaf: Vec<_> = (0..leaves.num_columns()).map(|leaf| leaves.get_column_root_idx(leaf)).collect();
    let encode_field = |group: &[Block<T>], field: usize, mut writers: Vec<ArrowColumnWriter>| {
        for block in group {
            let leaves = compute_leaves(schema.field(field), &block.columns[field]).expect(IN_MEMORY);
            leaves.iter().zip(&mut writers).for_each(|(leaf, writer)| writer.write(leaf).expect(IN_MEMORY));
        }
        writers.into_iter().map(|writer| writer.close().expect(IN_MEMORY)).collect::<Vec<_>>()
    };
    let encode_group = |(at, group): (usize, &[Block<T>])| -> Vec<_> {
        let mut writers: Vec<_> = schema.fields().iter().map(|_| Vec::new()).collect();
        for (writer, &field) in factory.create_column_writers(at).expect(IN_MEMORY).into_iter().zip(&field_of_leaf) {
            writers[field].push(writer);
        }
        threads.map(writers, |(field, writers)| encode_field(group, field, writers))
    };
    let groups = threads.map(row_groups(blocks), encode_group);
    for fields in groups {
        let mut group = file.next_row_group().expect(IN_MEMORY);
        fields.into_iter().flatten().for_each(|chunk| chunk.append_to_row_group(&mut group).expect(IN_MEMORY));
        group.close().expect(IN_MEMORY);
    }
    file.into_inner().expect(IN_MEMORY).into()
}

fn row_groups<T>(blocks: &[Block<T>]) -> Vec<&[Block<T>]> {
    let (mut groups, mut first, mut rows) = (Vec::new(), 0, 0);
    for (at, block) in blocks.iter().enumerate() {
        rows += block.rows();
        if rows >= ROWS_IN_A_GROUP || at + 1 == blocks.len() {
            groups.push(&blocks[first..=at]);
            (first, rows) = (at + 1, 0);
        }
    }
    groups
}

pub fn empty_parquet(table: TableName) -> Bytes {
    writer(table, 0).into_inner().expect(IN_MEMORY).into()
}

fn writer(table: TableName, rows: usize) -> ArrowWriter<Vec<u8>> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_dictionary_enabled(rows >= FEWEST_ROWS_FOR_A_DICTIONARY)
        .set_max_row_group_row_count(Some(ROWS_IN_A_GROUP))
        .set_offset_index_disabled(true)
        .set_key_value_metadata(Some(vec![KeyValue::new(FORMAT_KEY.to_owned(), FORMAT_VERSION.to_string())]));
    for column in MOSTLY_DISTINCT {
        properties = properties.set_column_dictionary_enabled((*column).into(), false);
    }
    // No query can use the least and greatest word of a list, and finding them is slow.
    let words = ColumnPath::new(["features", "list", "element"].map(str::to_owned).into());
    let properties = properties.set_column_statistics_enabled(words, EnabledStatistics::None).build();
    ArrowWriter::try_new(Vec::new(), schema(table), Some(properties)).expect(IN_MEMORY)
}

pub fn to_arrow_stream<T: Table>(rows: &[T]) -> Vec<u8> {
    let mut writer = arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &schema(T::NAME)).expect(IN_MEMORY);
    writer.write(&batch(rows)).expect(IN_MEMORY);
    writer.into_inner().expect(IN_MEMORY)
}

pub fn from_parquet<T: Table>(file: Bytes) -> Result<Vec<T>, String> {
    rows_where(file, None)
}

/// With `flag`, only the rows in which that boolean column is true. The others are never built.
pub(super) fn rows_where<T: Table>(file: Bytes, flag: Option<&str>) -> Result<Vec<T>, String> {
    let builder = ParquetRecordBatchReaderBuilder::try_new(file).map_err(|error| error.to_string())?;
    match builder.schema().metadata().get(FORMAT_KEY).map(|version| version.parse::<u32>()) {
        Some(Ok(version)) if version <= FORMAT_VERSION => {}
        Some(_) => return Err("a newer fitstream wrote it; upgrade to read it".to_owned()),
        None => return Err("fitstream did not write it".to_owned()),
    }
    let mut rows = Vec::new();
    for batch in builder.build().map_err(|error| error.to_string())? {
        let batch = StructArray::from(batch.map_err(|error| error.to_string())?);
        let flags = flag.and_then(|flag| batch.column_by_name(flag)?.as_boolean_opt());
        for row in (0..arrow_array::Array::len(&batch)).filter(|&row| flags.is_none_or(|flags| flags.value(row))) {
            rows.push(T::read(&batch, row).ok_or_else(|| format!("its columns are not those of `{}`", T::NAME))?);
        }
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `UPDATE_SCHEMAS=1 cargo test schemas` writes the files anew, and fails once to say so.
    #[test]
    fn the_schemas_folder_matches_the_code() {
        let mut stale = Vec::new();
        for &table in TableName::ALL {
            let parquet =
                parquet::arrow::ArrowSchemaConverter::new().schema_root(table.as_str()).convert(&schema(table));
            let mut text = Vec::new();
            parquet::schema::printer::print_schema(&mut text, parquet.unwrap().root_schema());
            let path = format!("{}/../../schemas/output/{table}.txt", env!("CARGO_MANIFEST_DIR"));
            if std::fs::read(&path).ok().as_ref() != Some(&text) {
                if std::env::var_os("UPDATE_SCHEMAS").is_some() {
                    std::fs::write(&path, text).unwrap();
                }
                stale.push(path);
            }
        }
        assert!(stale.is_empty(), "these differ from the code: {stale:?}");
    }
}
