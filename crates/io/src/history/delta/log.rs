//! Which commits and checkpoints a table's log has.

use fitstream_core::model::Time;
use serde::Deserialize;

use crate::error::Result;
use crate::history::files::VersionNumber;
use crate::store::Store;

pub struct LogFile {
    pub path: String,
    pub version: VersionNumber,
    pub is_checkpoint: bool,
    pub modified: Time,
}

/// Oldest first.
pub struct Log(pub Vec<LogFile>);

impl Log {
    pub fn of(store: &Store, table: &str) -> Result<Self> {
        let files = store.describe(&format!("{table}/_delta_log"))?.into_iter().filter_map(|entry| {
            let (version, extension) = entry.path.rsplit_once('/')?.1.split_once('.')?;
            let (version, is_checkpoint) = (VersionNumber(version.parse().ok()?), extension == "checkpoint.parquet");
            let is_known = is_checkpoint || extension == "json";
            is_known.then_some(LogFile { path: entry.path, version, is_checkpoint, modified: entry.modified })
        });
        Ok(Self(files.collect()))
    }

    pub fn latest(&self) -> Option<VersionNumber> {
        self.0.last().map(|file| file.version)
    }

    pub fn checkpoints(&self) -> impl DoubleEndedIterator<Item = VersionNumber> {
        self.0.iter().filter(|file| file.is_checkpoint).map(|file| file.version)
    }
}

/// The checkpoint that the bytes of `_last_checkpoint` name.
pub fn pointed_at(pointer: &[u8]) -> Option<VersionNumber> {
    #[derive(Deserialize)]
    struct Pointer {
        version: VersionNumber,
    }
    serde_json::from_slice(pointer).ok().map(|Pointer { version }| version)
}
