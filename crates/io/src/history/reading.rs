//! Reading some columns, or some rows, of data files. Only the bytes that hold them are fetched.

use std::ops::{Range, RangeInclusive};

use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Float64Array, Int64Array, RecordBatch, StringArray, TimestampMicrosecondArray};
use fitstream_core::tables::{Block, HistoryRow, HistoryTable};
use itertools::Itertools;
use parquet::DecodeResult;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection};
use parquet::arrow::push_decoder::ParquetPushDecoderBuilder;
use parquet::errors::ParquetError;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaDataPushDecoder};
use parquet::file::statistics::Statistics;

use super::damaged;
use super::files::DataFile;
use crate::error::{Error, Result};
use crate::runtime::in_order;
use crate::store::Store;
use crate::tables::codec;

/// It holds the footer of most files, and all of a small one.
const TAIL_BYTES: u64 = 64 << 10;
const ROWS_OF_A_BATCH: usize = 8192;

/// A data file whose footer has been read.
pub struct FileReader<'a> {
    store: &'a Store,
    pub file: &'a DataFile,
    footer: ArrowReaderMetadata,
    tail: (Range<u64>, bytes::Bytes),
}

/// Some columns of some rows. To ask for one that was not read, or as another type, is a mistake in the code.
pub struct Batch {
    columns: RecordBatch,
    /// The place in the file of its first row, where all rows are read.
    pub first: usize,
}

impl Batch {
    pub fn rows(&self) -> usize {
        self.columns.num_rows()
    }

    pub fn texts(&self, column: &str) -> &StringArray {
        self.columns[column].as_string()
    }

    pub fn numbers(&self, column: &str) -> &Int64Array {
        self.columns[column].as_primitive::<Int64Type>()
    }

    pub fn floats(&self, column: &str) -> &Float64Array {
        self.columns[column].as_primitive::<Float64Type>()
    }

    pub fn times(&self, column: &str) -> &TimestampMicrosecondArray {
        self.columns[column].as_primitive::<TimestampMicrosecondType>()
    }

    /// One row of a column of lists of text.
    pub fn words(&self, column: &str, row: usize) -> impl Iterator<Item = &str> {
        let lists = self.columns[column].as_list::<i32>();
        (lists.offsets()[row]..lists.offsets()[row + 1]).map(|at| lists.values().as_string::<i32>().value(at as usize))
    }

    pub fn arrow(&self) -> &RecordBatch {
        &self.columns
    }
}

/// The places in a file of the rows that are wanted.
#[derive(Clone, Default)]
pub struct Picks(Vec<Range<usize>>);

impl Picks {
    /// Places must come in order.
    pub fn push(&mut self, place: usize) {
        match self.0.last_mut().filter(|last| last.end == place) {
            Some(last) => last.end += 1,
            None => self.0.push(place..place + 1),
        }
    }

    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.0.iter().cloned().flatten()
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The other rows of a file of so many.
    pub fn others(&self, rows: usize) -> Self {
        let edges = [0].into_iter().chain(self.0.iter().flat_map(|it| [it.start, it.end])).chain([rows]);
        Self(edges.tuples().map(|(start, end)| start..end).filter(|it| !it.is_empty()).collect())
    }
}

impl FromIterator<usize> for Picks {
    fn from_iter<Places: IntoIterator<Item = usize>>(places: Places) -> Self {
        let mut picks = Self::default();
        places.into_iter().for_each(|place| picks.push(place));
        picks
    }
}

impl<'a> FileReader<'a> {
    pub fn open(store: &'a Store, file: &'a DataFile) -> Result<Self> {
        let unreadable = |error: ParquetError| damaged(store, &file.path, error);
        let decoder = ParquetMetaDataPushDecoder::try_new(file.bytes).map_err(unreadable)?;
        let mut decoder =
            decoder.with_column_index_policy(PageIndexPolicy::Skip).with_offset_index_policy(PageIndexPolicy::Optional);
        let end = file.bytes.saturating_sub(TAIL_BYTES)..file.bytes;
        let tail = (end.clone(), store.read_range(&file.path, end)?);
        decoder.push_range(tail.0.clone(), tail.1.clone()).map_err(unreadable)?;
        let footer = loop {
            match decoder.try_decode().map_err(unreadable)? {
                DecodeResult::NeedsData(ranges) => {
                    let parts = ranges.iter().map(|range| store.read_range(&file.path, range.clone())).try_collect()?;
                    decoder.push_ranges(ranges, parts).map_err(unreadable)?;
                }
                DecodeResult::Data(footer) => break footer,
                DecodeResult::Finished => unreachable!("the footer comes before the end"),
            }
        };
        let footer = ArrowReaderMetadata::try_new(footer.into(), ArrowReaderOptions::new()).map_err(unreadable)?;
        codec::check_format(footer.schema()).map_err(|why| Error::output(store.place(&file.path), why))?;
        Ok(Self { store, file, footer, tail })
    }

    pub fn rows(&self) -> usize {
        self.footer.metadata().file_metadata().num_rows() as usize
    }

    /// The named columns or else all, of the picked rows or else all.
    pub fn read(
        &self,
        columns: Option<&[&str]>,
        picks: Option<&Picks>,
        mut take: impl FnMut(Batch) -> Result<()>,
    ) -> Result<()> {
        let unreadable = |error: ParquetError| damaged(self.store, &self.file.path, error);
        let mut builder =
            ParquetPushDecoderBuilder::new_with_metadata(self.footer.clone()).with_batch_size(ROWS_OF_A_BATCH);
        if let Some(names) = columns {
            let roots = names.iter().map(|name| self.footer.schema().index_of(name).map_err(ParquetError::from));
            let roots: Vec<_> = roots.try_collect().map_err(unreadable)?;
            builder = builder.with_projection(ProjectionMask::roots(self.footer.parquet_schema(), roots));
        }
        match picks {
            Some(picks) if picks.is_empty() => return Ok(()),
            Some(Picks(it)) => {
                builder =
                    builder.with_row_selection(RowSelection::from_consecutive_ranges(it.iter().cloned(), self.rows()))
            }
            None => {}
        }
        let (mut decoder, mut first) = (builder.build().map_err(unreadable)?, 0);
        loop {
            match decoder.try_decode().map_err(unreadable)? {
                DecodeResult::NeedsData(ranges) => {
                    let parts = self.fetch(&ranges)?;
                    decoder.push_ranges(ranges, parts).map_err(unreadable)?;
                }
                DecodeResult::Data(columns) => {
                    first += columns.num_rows();
                    take(Batch { first: first - columns.num_rows(), columns })?;
                }
                DecodeResult::Finished => return Ok(()),
            }
        }
    }

    /// Ranges that lie close together are fetched in one request.
    fn fetch(&self, ranges: &[Range<u64>]) -> Result<Vec<bytes::Bytes>> {
        let wanted =
            ranges.iter().filter(|range| range.start < self.tail.0.start).cloned().sorted_by_key(|it| it.start);
        let near = |a: Range<u64>, b: Range<u64>| {
            if b.start <= a.end + TAIL_BYTES { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) }
        };
        let fetch = |range: Range<u64>| Ok::<_, Error>((range.clone(), self.store.read_range(&self.file.path, range)?));
        let fetched: Vec<_> = wanted.coalesce(near).map(fetch).try_collect()?;
        let part = |range: &Range<u64>| {
            let (whole, bytes) =
                fetched.iter().chain([&self.tail]).find(|(it, _)| it.start <= range.start && range.end <= it.end)?;
            Some(bytes.slice((range.start - whole.start) as usize..(range.end - whole.start) as usize))
        };
        let outside = || damaged(self.store, &self.file.path, "its footer points past its end");
        ranges.iter().map(|range| part(range).ok_or_else(outside)).collect()
    }

    /// The rows that `are_wanted` marks. It gets these columns, a batch at a time.
    pub fn pick(&self, columns: &[&str], mut are_wanted: impl FnMut(&Batch) -> Vec<bool>) -> Result<Picks> {
        let mut picks = Picks::default();
        self.read(Some(columns), None, |batch| {
            are_wanted(&batch).into_iter().positions(|is_wanted| is_wanted).for_each(|at| picks.push(batch.first + at));
            Ok(())
        })?;
        Ok(picks)
    }

    pub fn blocks<T: HistoryTable>(
        &self,
        picks: Option<&Picks>,
        mut take: impl FnMut(Block<T>) -> Result<()>,
    ) -> Result<()> {
        self.read(None, picks, |batch| take(self.block(&batch)?))
    }

    pub fn all_blocks<T: HistoryTable>(&self, picks: &Picks) -> Result<Vec<Block<T>>> {
        let mut blocks = Vec::new();
        self.blocks(Some(picks), |block| {
            blocks.push(block);
            Ok(())
        })?;
        Ok(blocks)
    }

    fn block<T: HistoryTable>(&self, batch: &Batch) -> Result<Block<T>> {
        let foreign =
            || damaged(self.store, &self.file.path, format_args!("its columns are not those of `{}`", T::IN_HISTORY));
        Block::of_arrow(&batch.columns).ok_or_else(foreign)
    }

    /// Whether the statistics allow that the column has this value.
    pub fn may_have(&self, column: &str, value: &str) -> bool {
        let mut bounds = self.statistics(column).map(|it| it?.min_bytes_opt().zip(it?.max_bytes_opt()));
        bounds.any(|bounds| bounds.is_none_or(|(least, most)| (least..=most).contains(&value.as_bytes())))
    }

    /// The same for any of these numbers.
    pub fn may_have_one_of(&self, column: &str, numbers: &RangeInclusive<i64>) -> bool {
        self.statistics(column).any(|statistics| match statistics {
            Some(Statistics::Int64(it)) => {
                it.min_opt() <= Some(numbers.end()) && it.max_opt().is_none_or(|it| it >= numbers.start())
            }
            _ => true,
        })
    }

    /// For each row group.
    fn statistics(&self, column: &str) -> impl Iterator<Item = Option<&Statistics>> {
        let chunks = self.footer.metadata().row_groups().iter().flat_map(|group| group.columns());
        chunks.filter(move |chunk| chunk.column_path().parts() == [column]).map(|chunk| chunk.statistics())
    }

    /// Rows of `rows` without their readings and slot amounts, which are most of a meter's day.
    pub fn brief_rows<Row: From<HistoryRow>>(&self, picks: &Picks) -> Result<Vec<Row>> {
        self.rows_without(&["reading_log", "slot_amounts"], picks)
    }

    pub fn rows_without<Row: From<HistoryRow>>(&self, columns: &[&str], picks: &Picks) -> Result<Vec<Row>> {
        let names = self.footer.schema().fields().iter().map(|field| field.name().as_str());
        let mut rows = Vec::with_capacity(picks.count());
        self.read(Some(&names.filter(|name| !columns.contains(name)).collect_vec()), Some(picks), |batch| {
            rows.extend(self.block::<HistoryRow>(&batch)?.to_rows().map(Row::from));
            Ok(())
        })?;
        Ok(rows)
    }

    pub fn rows_at<T: HistoryTable>(&self, picks: Option<&Picks>) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        self.blocks(picks, |block: Block<T>| {
            rows.extend(block.to_rows());
            Ok(())
        })?;
        Ok(rows)
    }
}

/// Works on files side by side, a few at a time, and hands the results to `take` in the files' order.
pub fn scan<'f, U: Send>(
    store: &Store,
    files: impl IntoIterator<Item = &'f DataFile>,
    work: impl Fn(&FileReader) -> Result<U> + Sync,
    mut take: impl FnMut(U) -> Result<()>,
) -> Result<()> {
    let read = |file| work(&FileReader::open(store, file)?);
    in_order(files, store.reads_at_once(), read, |result| take(result?))
}
