//! Which records of a file gave no event, so that mended settings can take those and no others.

use std::collections::{BTreeMap, BTreeSet};

use fitstream_core::model::Outcome;
use fitstream_io::error::Result;
use fitstream_io::packing::{pack, unpack};
use fitstream_io::source::{FileMark, SourceSettings};
use fitstream_io::store::Store;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::config::Config;

const FOLDER: &str = "_state/left-out";

/// What became of a record. Outputs store it, so a change needs a migration.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordOutcome(u16);

impl RecordOutcome {
    /// At least one of its events was.
    pub const TAKEN: Self = Self(0);
    /// No record was seen there, as above a table's header.
    const UNREAD: Self = Self(1);
    pub const SKIPPED: Self = Self(2);
    /// Each further rejected event adds one.
    pub const REJECTED: Self = Self(3);

    /// How `intake` counted a record that was left out.
    pub fn counted(self) -> Option<(Outcome, u16)> {
        match self {
            Self::TAKEN | Self::UNREAD => None,
            Self::SKIPPED => Some((Outcome::Skipped, 1)),
            Self(rejected) => Some((Outcome::Rejected, rejected - Self::SKIPPED.0)),
        }
    }
}

/// The outcomes of a file's records. Outputs store it, so a change needs a migration.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecordOutcomes {
    /// By offset. It ends with the last record that was left out, so most files need none of it.
    listed: Vec<RecordOutcome>,
    pub any_taken: bool,
    /// Whether a run has gone on without its late records.
    pub is_waived: bool,
    #[serde(skip)]
    latest: Option<i64>,
}

impl RecordOutcomes {
    pub fn all_taken() -> Self {
        Self { any_taken: true, ..Self::default() }
    }

    fn unlisted(&self) -> RecordOutcome {
        if self.any_taken { RecordOutcome::TAKEN } else { RecordOutcome::UNREAD }
    }

    pub fn of(&self, offset: i64) -> RecordOutcome {
        self.listed.get(offset as usize).copied().unwrap_or(self.unlisted())
    }

    /// Notes the outcome of one event. Those of a record must come together.
    pub fn note(&mut self, offset: i64, outcome: RecordOutcome) {
        let outcome = match (self.latest.replace(offset) == Some(offset), self.of(offset)) {
            (true, RecordOutcome::TAKEN) => RecordOutcome::TAKEN,
            (true, RecordOutcome(rejected)) if outcome == RecordOutcome::REJECTED => {
                RecordOutcome(rejected.saturating_add(1))
            }
            _ => outcome,
        };
        if outcome != self.of(offset) {
            self.listed.resize(self.listed.len().max(offset as usize + 1), self.unlisted());
            self.listed[offset as usize] = outcome;
        }
        self.any_taken |= outcome == RecordOutcome::TAKEN;
    }

    pub fn has_left_out(&self) -> bool {
        self.listed.iter().any(|outcome| outcome.counted().is_some())
    }
}

/// A file that this run reads.
#[derive(Default)]
pub struct FileIntake {
    pub outcomes: RecordOutcomes,
    /// Records before this offset have been counted by an earlier run.
    pub first_new: i64,
    /// The events with a sound time, and those of them that are too late.
    pub events: u64,
    pub late: u64,
    /// The records that an earlier run left out, and that only their lateness keeps out now.
    pub missed: u64,
}

/// A hash of the settings that decide which records give events.
pub fn settings_hash(config: &Config) -> String {
    let (input, kafka, registry) = Default::default();
    let source = SourceSettings { input, kafka, registry, ..config.source.clone() };
    let settings = serde_json::json!([source, config.fields, config.records, config.meters, config.window.future]);
    let settings = format!("{settings}{:?}{:?}", config.layouts, config.meaning.dimensions);
    format!("{:032x}", xxh3_128(settings.as_bytes()))
}

/// The outcomes that an output has stored. A run stores one list, with those of its files by their hashes.
pub struct LeftOutLists<'a> {
    store: &'a Store,
    /// Files tend to come in the order in which they came before.
    latest: Option<(String, BTreeMap<String, RecordOutcomes>)>,
}

impl<'a> LeftOutLists<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, latest: None }
    }

    pub fn outcomes_of(&mut self, mark: &FileMark) -> Result<RecordOutcomes> {
        let Some(path) = mark.left_out.as_ref().map(|it| &it.list) else { return Ok(RecordOutcomes::all_taken()) };
        let (_, list) = match &mut self.latest {
            Some(latest) if latest.0 == *path => latest,
            other => {
                let list = self.store.read(path)?.and_then(|bytes| unpack(&bytes).ok()).unwrap_or_else(|| {
                    let place = self.store.place(path);
                    tracing::warn!("{place} is missing or damaged, so the records that it listed stay left out");
                    BTreeMap::new()
                });
                other.insert((path.clone(), list))
            }
        };
        Ok(list.get(&mark.hash).cloned().unwrap_or_else(RecordOutcomes::all_taken))
    }

    /// Returns its path. It is named for its content, so writers cannot disagree on it.
    pub fn add(&self, list: &BTreeMap<String, RecordOutcomes>) -> Result<String> {
        let bytes = pack(list);
        let path = format!("{FOLDER}/{:032x}", xxh3_128(&bytes));
        self.store.create(&path, bytes.into()).map(|_| path)
    }
}

pub fn lists_of(marks: &[FileMark]) -> BTreeSet<String> {
    marks.iter().filter_map(|mark| Some(mark.left_out.as_ref()?.list.clone())).collect()
}
