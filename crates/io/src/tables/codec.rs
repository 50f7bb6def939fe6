//! Tables as Parquet files and Arrow IPC streams.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch, StructArray};
use arrow_schema::{DataType, Schema, SchemaRef};
use bytes::Bytes;
use fitstream_core::pool::Threads;
use fitstream_core::tables::{BLOCK_ROWS, Block, Cell, Table, TableName};
use parquet::arrow::arrow_reader::{ParquetRecordBatchReaderBuilder, RowSelection};
use parquet::arrow::arrow_writer::{ArrowColumnWriter, compute_leaves};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::schema::types::ColumnPath;

/// Goes up when a reader of the previous version would misread a table. New columns do not count.
const FORMAT_VERSION: u32 = 1;
const FORMAT_KEY: &str = "fitstream.format";
const EXTENDED_KEY: &str = "fitstream.extended_by";
const ROWS_IN_A_GROUP: usize = 4 * BLOCK_ROWS;
const ROWS_ENCODED_AT_ONCE: usize = 1024;

/// Below the first, and in these columns, a dictionary costs more than it saves.
const FEWEST_ROWS_FOR_A_DICTIONARY: usize = 200;
const MOSTLY_DISTINCT: &[&str] = &["id", "name", "score", "x", "y", "total", "total_kwh", "base_kwh", "expected_kwh"];
/// To set up a column's compression takes longer than to write so little.
const FEWEST_BYTES_TO_COMPRESS: usize = 8 << 10;
const IN_MEMORY: &str = "a batch that follows its schema can be written to memory";

pub(crate) fn schema(row: DataType) -> SchemaRef {
    let DataType::Struct(fields) = row else { unreachable!("tables are structs") };
    Arc::new(Schema::new_with_metadata(fields, HashMap::from([(FORMAT_KEY.to_owned(), FORMAT_VERSION.to_string())])))
}

fn batch<T: Cell>(rows: &[T]) -> RecordBatch {
    let batch = RecordBatch::try_new(schema(T::data_type()), Block::of_rows(rows).columns);
    batch.expect("the columns come from the same declaration as the schema")
}

/// With the declared type of each column, where a block has dictionaries.
pub fn plain_batch<T: Cell>(block: &Block<T>) -> RecordBatch {
    let schema = schema(T::data_type());
    let columns = block.columns.iter().zip(schema.fields()).map(|(it, field)| arrow_cast::cast(it, field.data_type()));
    let batch = columns.collect::<Result<_, _>>().and_then(|columns| RecordBatch::try_new(schema.clone(), columns));
    batch.expect("the columns come from the same declaration as the schema")
}

/// The rows become columns a few at a time, so that their text is not held twice.
pub fn to_parquet<T: Cell>(rows: &[T]) -> Bytes {
    let mut batches = rows.chunks(ROWS_ENCODED_AT_ONCE).map(batch).peekable();
    let bytes = |column: &ArrayRef| column.to_data().get_slice_memory_size().unwrap_or(usize::MAX / 1024);
    let properties = match batches.peek().map_or(0, |first| first.columns().iter().map(bytes).sum()) {
        ..FEWEST_BYTES_TO_COMPRESS => properties(rows.len()).set_compression(Compression::UNCOMPRESSED),
        _ => properties(rows.len()),
    };
    let mut file = writer(schema(T::data_type()), properties);
    batches.for_each(|batch| file.write(&batch).expect(IN_MEMORY));
    file.into_inner().expect(IN_MEMORY).into()
}

pub fn blocks_to_parquet<T: Cell>(blocks: &[Block<T>], threads: Threads) -> Bytes {
    encode_blocks(blocks, properties(blocks.iter().map(Block::rows).sum()), threads)
}

/// The row groups follow from the blocks, so the threads do not show in the bytes.
pub(crate) fn encode_blocks<T: Cell>(
    blocks: &[Block<T>],
    properties: WriterPropertiesBuilder,
    threads: Threads,
) -> Bytes {
    let schema = schema(T::data_type());
    let is_empty = |field: usize| blocks.iter().all(|block| block.columns[field].null_count() == block.rows());
    let empty =
        (0..schema.fields().len()).filter(|&field| is_empty(field)).map(|field| schema.field(field).name().as_str());
    let properties =
        empty.fold(properties, |all, name| all.set_column_compression(name.into(), Compression::UNCOMPRESSED));
    let (mut file, factory) = writer(schema.clone(), properties).into_serialized_writer().expect(IN_MEMORY);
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
    writer(schema(table.row_type()), properties(0)).into_inner().expect(IN_MEMORY).into()
}

pub(crate) fn properties(rows: usize) -> WriterPropertiesBuilder {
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
    properties.set_column_statistics_enabled(words, EnabledStatistics::None)
}

fn writer(schema: SchemaRef, properties: WriterPropertiesBuilder) -> ArrowWriter<Vec<u8>> {
    ArrowWriter::try_new(Vec::new(), schema, Some(properties.build())).expect(IN_MEMORY)
}

pub fn to_arrow_stream<T: Table>(rows: &[T]) -> Vec<u8> {
    let mut writer = arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &schema(T::data_type())).expect(IN_MEMORY);
    writer.write(&batch(rows)).expect(IN_MEMORY);
    writer.into_inner().expect(IN_MEMORY)
}

pub fn from_parquet<T: Table>(file: Bytes) -> Result<Vec<T>, String> {
    all_rows(Opened::new(file)?)
}

/// The other columns are decoded for those rows alone.
pub(crate) fn rows_with_id<T: Table>(file: Bytes, id: &str) -> Result<Vec<T>, String> {
    let mut marks = Vec::<BooleanArray>::new();
    for batch in Opened::new(file.clone())?.batches(Some(&["id"]))? {
        let batch = batch?;
        let ids = batch.column_by_name("id").and_then(|it| it.as_string_opt::<i32>()).ok_or("it has no ids")?;
        marks.push(BooleanArray::from_unary(ids, |own| own == id));
    }
    all_rows(Opened(Opened::new(file)?.0.with_row_selection(RowSelection::from_filters(&marks))))
}

fn all_rows<T: Table>(file: Opened) -> Result<Vec<T>, String> {
    let mut rows = Vec::new();
    for batch in file.batches(None)? {
        rows.extend(rows_of(&batch?).ok_or_else(|| format!("its columns are not those of `{}`", T::NAME))?);
    }
    Ok(rows)
}

/// `None` if the columns are of another table.
pub fn rows_of<T: Cell>(batch: &RecordBatch) -> Option<Vec<T>> {
    (0..batch.num_rows()).map(T::reader(Arc::new(StructArray::from(batch.clone())))).collect()
}

/// Fails unless this release can read a file with this schema.
pub(crate) fn check_format(schema: &Schema) -> Result<(), String> {
    match schema.metadata().get(FORMAT_KEY).map(|version| version.parse::<u32>()) {
        Some(Ok(version)) if version <= FORMAT_VERSION => Ok(()),
        Some(_) => Err("a newer fitstream wrote it; upgrade to read it".to_owned()),
        None => Err("fitstream did not write it".to_owned()),
    }
}

/// A file of a snapshot whose footer has been read.
pub(crate) struct Opened(ParquetRecordBatchReaderBuilder<Bytes>);

impl Opened {
    pub fn new(file: Bytes) -> Result<Self, String> {
        let builder = ParquetRecordBatchReaderBuilder::try_new(file).map_err(|error| error.to_string())?;
        check_format(builder.schema()).map(|()| Self(builder))
    }

    /// The last checkpoint whose rows were added to the file after it was first published.
    pub fn extended_by(&self) -> Option<u64> {
        self.0.schema().metadata().get(EXTENDED_KEY)?.parse().ok()
    }

    /// Of the named columns, or else of all.
    pub fn batches(
        self,
        columns: Option<&[&str]>,
    ) -> Result<impl Iterator<Item = Result<RecordBatch, String>> + use<>, String> {
        let named = |names: &[&str]| ProjectionMask::columns(self.0.parquet_schema(), names.iter().copied());
        let mask = columns.map_or_else(ProjectionMask::all, named);
        let batches = self.0.with_projection(mask).build().map_err(|error| error.to_string())?;
        Ok(batches.map(|batch| batch.map_err(|error| error.to_string())))
    }

    /// The file with each batch changed, and perhaps the rows of a later checkpoint after them.
    /// It keeps its own columns, so that it goes on fitting its neighbours.
    pub fn rewritten(
        self,
        mut change: impl FnMut(RecordBatch) -> Result<RecordBatch, String>,
        more: Option<(Self, u64)>,
    ) -> Result<Bytes, String> {
        let (mut schema, rows) = (Schema::clone(self.0.schema()), self.0.metadata().file_metadata().num_rows());
        if let Some((_, checkpoint)) = &more {
            schema.metadata.insert(EXTENDED_KEY.to_owned(), checkpoint.to_string());
        }
        let mut file = writer(schema.into(), properties(rows as usize));
        for part in [self].into_iter().chain(more.map(|(more, _)| more)) {
            for batch in part.batches(None)? {
                file.write(&change(batch?)?).map_err(|error| error.to_string())?;
            }
        }
        Ok(file.into_inner().expect(IN_MEMORY).into())
    }
}

#[cfg(test)]
mod tests {
    use fitstream_core::tables::{HistoryRow, HistoryTable, TimelineRow, TopicRow, WindowRow};

    use super::*;

    fn in_history<T: HistoryTable>() -> (&'static str, &'static str, DataType) {
        ("history", T::IN_HISTORY.as_str(), T::data_type())
    }

    /// `UPDATE_SCHEMAS=1 cargo test schemas` writes the files anew, and fails once to say so.
    #[test]
    fn the_schemas_folder_matches_the_code() {
        let output = TableName::ALL.iter().map(|table| ("output", table.as_str(), table.row_type()));
        let history = [
            in_history::<HistoryRow>(),
            in_history::<TimelineRow>(),
            in_history::<TopicRow>(),
            in_history::<fitstream_core::tables::StoryRow>(),
            in_history::<fitstream_core::tables::AlertRow>(),
            in_history::<fitstream_core::tables::MeterRow>(),
            in_history::<fitstream_core::tables::ChangeRow>(),
            in_history::<WindowRow>(),
        ];
        let mut stale = Vec::new();
        for (folder, table, row) in output.chain(history) {
            let parquet = parquet::arrow::ArrowSchemaConverter::new().schema_root(table).convert(&schema(row));
            let mut text = Vec::new();
            parquet::schema::printer::print_schema(&mut text, parquet.unwrap().root_schema());
            let path = format!("{}/../../schemas/{folder}/{table}.txt", env!("CARGO_MANIFEST_DIR"));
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
