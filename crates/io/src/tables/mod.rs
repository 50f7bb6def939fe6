//! The published tables: which files exist, what they are named, and their encoding.
//!
//! A file is at `TABLE/window_date=YYYY-MM-DD/NAME.parquet`.

mod catalogue;
pub(crate) mod codec;
mod expiry;

pub(crate) use catalogue::file_names;
pub use catalogue::{Catalogue, WindowFiles};
pub use codec::{blocks_to_parquet, empty_parquet, from_parquet, plain_batch, rows_of, to_arrow_stream, to_parquet};
pub use expiry::expire_snapshots;
use fitstream_core::model::{StreamId, Time};
use fitstream_core::tables::TableName;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;

const END_IN_NAME: &str = "%Y%m%dT%H%M%S%.fZ";

/// A file's path below its table's folder. A window's files have the same one in every table.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct FileName(String);

impl FileName {
    fn new(date: Date, name: impl std::fmt::Display) -> Self {
        Self(format!("window_date={date}/{name}.parquet"))
    }

    pub fn of_window(end: Time, zone: &TimeZone, stream: StreamId) -> Self {
        Self::new(end.date(zone), format_args!("{}-{}", end.timestamp().strftime(END_IN_NAME), stream.0))
    }

    /// For `intake` and `rejects`, which belong to no window and go under the day of the commit.
    pub fn of_checkpoint(today: Date, stream: StreamId, checkpoint: u64, part: usize) -> Self {
        Self::new(today, format_args!("checkpoint-{checkpoint:010}-{part}-{}", stream.0))
    }

    /// The file without rows that lets a glob over a table match before the table has any.
    pub fn placeholder() -> Self {
        Self::new(Time::EPOCH.date(&TimeZone::UTC), "empty")
    }

    fn of_path(table: TableName, path: &str) -> Option<Self> {
        let below = path.strip_prefix(table.as_str())?.strip_prefix('/')?;
        below.ends_with(".parquet").then(|| Self(below.to_owned()))
    }

    pub fn path(&self, table: TableName) -> String {
        format!("{table}/{}", self.0)
    }

    /// The two parts of a name around its last hyphen. All that fitstream writes end in their stream.
    fn parts(&self) -> Option<(&str, &str)> {
        self.0.rsplit_once('/')?.1.strip_suffix(".parquet")?.rsplit_once('-')
    }

    pub(crate) fn stream(&self) -> Option<StreamId> {
        self.parts()?.1.parse().ok().map(StreamId)
    }

    /// The day of its folder.
    pub fn date(&self) -> Option<Date> {
        self.0.strip_prefix("window_date=")?.split_once('/')?.0.parse().ok()
    }

    pub(crate) fn window_end(&self) -> Option<Time> {
        TimeZone::UTC.to_timestamp(DateTime::strptime(END_IN_NAME, self.parts()?.0).ok()?).ok().map(Time::from)
    }
}
