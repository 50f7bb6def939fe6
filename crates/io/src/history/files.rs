//! A table's data files: what they are named, and how they are written.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use bytes::Bytes;
use fitstream_core::kinds::Standing;
use fitstream_core::model::{Period, StreamId, Time};
use fitstream_core::pool::Threads;
use fitstream_core::tables::{Block, HistoryTable};
use itertools::{Itertools, MinMaxResult};
use parquet::basic::Encoding;
use parquet::file::properties::EnabledStatistics;
use parquet::schema::types::ColumnPath;
use serde::{Deserialize, Serialize};

use crate::store::random_id;
use crate::tables::codec;

/// An erasure rewrites whole files, and a reader holds one for each thread.
const ROWS_OF_A_FILE: usize = 131_072;
const BYTES_OF_A_FILE: usize = 48 << 20;
/// Encoding a list of numbers takes levels and a dictionary besides.
const COPIES_OF_A_SLOT: usize = 8;
/// One meter has a few days in each file, and to read them takes unpacking a page and the dictionary.
const BYTES_OF_A_PAGE_OF_SLOTS: usize = 128 << 10;
const MOSTLY_DISTINCT: &[&str] =
    &["text", "reading_log", "total", "imported", "base", "out_of_hours", "avoidable", "expected", "event_time"];
const WITHOUT_STATISTICS: &[&str] = &["text", "reading_log", "slots", "label", "headline", "headline_id", "summary"];

/// A table's commits count from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, derive_more::Display)]
pub struct VersionNumber(pub u64);

/// A file of a table, or one that is staged to become that. Each holds rows of one stream and one standing, so that
/// no two streams ever change the same file, and a commit rewrites little but the open rows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct DataFile {
    /// Of its time column. Absent if no row has a time.
    pub period: Option<Period>,
    pub path: String,
    pub bytes: u64,
    pub rows: usize,
    pub stream: StreamId,
    pub standing: Standing,
}

/// A name is `STANDING-STREAM-VERSION-RANDOM.parquet`. The kernel has no other place for these.
fn parts(name: &str) -> Option<(Standing, StreamId, VersionNumber)> {
    let (standing, stream, version, _) = name.strip_suffix(".parquet")?.split('-').collect_tuple()?;
    Some((standing.parse().ok()?, StreamId(stream.parse().ok()?), VersionNumber(version.parse().ok()?)))
}

impl DataFile {
    /// A file that another program has written may hold any row, so it counts as open.
    pub(super) fn listed(folder: &str, name: &str, bytes: u64, rows: usize, period: Option<Period>) -> Self {
        let (standing, stream) = parts(name).map_or((Standing::Open, StreamId::default()), |it| (it.0, it.1));
        Self { period, path: format!("{folder}/{name}"), bytes, rows, stream, standing }
    }

    pub(super) fn name(&self) -> &str {
        self.path.rsplit_once('/').map_or(&self.path, |(_, name)| name)
    }

    /// The version that its writer meant to commit.
    pub(super) fn written_for(&self) -> Option<VersionNumber> {
        parts(self.name()).map(|it| it.2)
    }

    /// The same file under a new name in a table's folder.
    pub(super) fn named_for(&self, folder: &str, version: VersionNumber) -> Self {
        let path = format!("{folder}/{}-{}-{version}-{}.parquet", self.standing, self.stream.0, random_id());
        Self { path, ..self.clone() }
    }

    pub fn may_hold(&self, period: Period) -> bool {
        self.period.is_none_or(|own| own.meets(period))
    }
}

/// Gathers blocks of rows into files.
pub(super) struct FileWriter<T> {
    stream: StreamId,
    standing: Standing,
    blocks: Vec<Block<T>>,
    rows: usize,
    bytes: usize,
}

/// A file that has no path yet.
pub(super) type Encoded = (DataFile, Bytes);

impl<T: HistoryTable> FileWriter<T> {
    pub fn new(stream: StreamId, standing: Standing) -> Self {
        Self { stream, standing, blocks: Vec::new(), rows: 0, bytes: 0 }
    }

    /// Returns a file when one is full.
    pub fn push(&mut self, block: Block<T>, threads: Threads) -> Option<Encoded> {
        self.rows += block.rows();
        let bytes = |column: &ArrayRef| {
            let is_of_slots = column.as_list_opt::<i32>().is_some_and(|lists| lists.value_type().is_floating());
            column.to_data().get_slice_memory_size().unwrap_or(0) * if is_of_slots { COPIES_OF_A_SLOT } else { 1 }
        };
        self.bytes += block.columns.iter().map(bytes).sum::<usize>();
        self.blocks.push(block);
        (self.rows >= ROWS_OF_A_FILE || self.bytes >= BYTES_OF_A_FILE).then(|| self.finish(threads)).flatten()
    }

    /// The rows that are in no file yet.
    pub fn finish(&mut self, threads: Threads) -> Option<Encoded> {
        let Self { stream, standing, blocks, rows, .. } =
            std::mem::replace(self, Self::new(self.stream, self.standing));
        if rows == 0 {
            return None;
        }
        let time = codec::schema(T::data_type()).index_of(T::TIME).expect("a table has its time column");
        let times = blocks.iter().flat_map(|it| it.columns[time].as_primitive::<TimestampMicrosecondType>()).flatten();
        let period = match times.map(Time::from_micros).minmax() {
            MinMaxResult::NoElements => None,
            MinMaxResult::OneElement(time) => Some(Period::at(time)),
            MinMaxResult::MinMax(first, last) => Some(Period { first, last }),
        };
        // With the index of pages, one row is read without all the text around it.
        let mut properties = codec::properties(rows).set_offset_index_disabled(false);
        for &column in MOSTLY_DISTINCT {
            properties = properties.set_column_dictionary_enabled(column.into(), false);
        }
        for &column in WITHOUT_STATISTICS {
            properties = properties.set_column_statistics_enabled(column.into(), EnabledStatistics::None);
        }
        let slots = ColumnPath::new(["slot_amounts", "list", "element"].map(str::to_owned).into());
        let properties = properties
            .set_column_data_page_size_limit(slots.clone(), BYTES_OF_A_PAGE_OF_SLOTS)
            .set_column_dictionary_page_size_limit(slots, BYTES_OF_A_PAGE_OF_SLOTS);
        let properties = properties.set_column_encoding("event_time".into(), Encoding::DELTA_BINARY_PACKED);
        let threads = if threads == Threads::One { threads } else { Threads::for_rows(rows) };
        let file = codec::encode_blocks(&blocks, properties, threads);
        Some((DataFile { period, path: String::new(), bytes: file.len() as u64, rows, stream, standing }, file))
    }
}
