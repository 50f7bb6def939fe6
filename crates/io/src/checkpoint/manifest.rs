//! The checkpoint file. Every later release must read what this one writes.

use std::collections::{BTreeMap, BTreeSet};

use fitstream_core::Pin;
use fitstream_core::engine::Progress;
use fitstream_core::model::Time;
use fitstream_core::tables::TableName;
use fitstream_core::window::{Arrival, Clocks, Shape};
use serde::{Deserialize, Serialize};

use super::{Delivery, Flaw};
use crate::source::FileMark;
use crate::source::kafka::{Marks, TopicNames};
use crate::tables::FileName;

/// Covers the manifest, and the segments and memories that it lists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Serialize, Deserialize)]
pub struct Format(u32);

impl Format {
    pub const FIRST: Self = Self(1);
    pub const PRESENT: Self = Self(2);
}

#[derive(Debug, Deserialize)]
pub struct Manifest {
    pub number: u64,
    pub state: State,
    /// What must be made visible, in order. An entry whose staged files are gone has been.
    pub outbox: Vec<Delivery>,
}

/// All that a stream needs to carry on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct State {
    /// It is stored at the top of the manifest, where every release looks for it.
    #[serde(skip)]
    pub format: Format,
    /// The settings that shape results and were given, by dotted name.
    pub settings: BTreeMap<String, serde_json::Value>,
    /// The field settings under which a record last decoded.
    pub decoded_with: Option<serde_json::Value>,
    /// The model that reads the posts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<Pin>,
    pub shape: Shape,
    pub progress: Progress,
    pub clocks: Clocks,
    pub positions: Positions,
    /// The held events, oldest arrivals first.
    pub segments: Vec<SegmentEntry>,
    pub memories: Option<String>,
    /// The tables that have a file.
    pub tables: BTreeSet<TableName>,
    /// The files of `intake` and `rejects` that the next checkpoints add their rows to.
    #[serde(default)]
    pub growing: BTreeMap<TableName, GrowingFile>,
    /// The time up to which reports can be made.
    #[serde(default)]
    pub finished_until: Option<Time>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GrowingFile {
    pub name: FileName,
    /// About how much its rows take in memory.
    pub bytes: usize,
}

/// How much of each input has been read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Positions {
    pub topic: TopicNames,
    /// The partition count that a sharded topic must keep.
    pub shards: Option<usize>,
    pub partitions: Marks,
    /// Whether all there was has been read and published, so that a report need not wait for this stream.
    pub idle: bool,
    pub files: Vec<FileMark>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SegmentEntry {
    pub path: String,
    pub from: Arrival,
    pub events: usize,
    pub newest: Time,
    /// Whether its readings were stored before they were known to be a register's, which are dated earlier.
    #[serde(default)]
    pub needs_backdating: bool,
}

impl State {
    pub(super) fn lists(&self, path: &str) -> bool {
        self.memories.as_deref() == Some(path) || self.segments.iter().any(|segment| segment.path == path)
    }
}

impl Manifest {
    pub(super) fn write(number: u64, writer: &str, state: &State, outbox: &[Delivery]) -> Vec<u8> {
        #[derive(Serialize)]
        struct Written<'a> {
            format: Format,
            number: u64,
            writer: &'a str,
            state: &'a State,
            outbox: &'a [Delivery],
        }
        serde_json::to_vec(&Written { format: state.format, number, writer, state, outbox })
            .expect("state is plain data")
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
        #[derive(Deserialize)]
        struct Versioned {
            format: Format,
        }
        let damaged = |error| Flaw::Damaged(format!("the checkpoint is damaged: {error}"));
        let Versioned { format } = serde_json::from_slice(bytes).map_err(damaged)?;
        if format > Format::PRESENT {
            return Err(Flaw::Unsupported("a newer fitstream wrote this checkpoint; upgrade to carry on".to_owned()));
        }
        let manifest: Self = serde_json::from_slice(bytes).map_err(damaged)?;
        Ok(Self { state: State { format, ..manifest.state }, ..manifest })
    }
}
