//! One Delta table, which many processes may commit to. The kernel reads and writes its log.

mod actions;
mod committing;
mod engine;
mod log;
mod vacuum;

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use delta_kernel::snapshot::SnapshotRef;
use delta_kernel::{KernelError, Snapshot};
use fitstream_core::model::StreamId;
use fitstream_core::pool::lock;
use fitstream_core::tables::HistoryTable;
use itertools::Itertools;

use self::committing::Request;
use self::engine::StoreEngine;
use self::log::Log;
use super::FOLDER;
use super::files::{DataFile, VersionNumber};
use crate::error::{Error, Result, reading_afresh};
use crate::store::Store;

/// The name under which a table remembers one number, as a Delta application transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, derive_more::Display)]
pub enum Mark {
    /// The stream's last checkpoint whose changes the table has.
    #[display("fitstream-stream-{}", _0.0)]
    Stream(StreamId),
    /// Files that were written for this version or an earlier one, and are not in the table, may be gone.
    #[display("fitstream-vacuum")]
    Vacuum,
    /// Rows before this time, in microseconds, may have been dropped.
    #[display("fitstream-expiry")]
    Expiry,
}

/// A table as of one commit, or before its first.
#[derive(Default)]
pub struct Version {
    snapshot: Option<SnapshotRef>,
    /// In the order of their times.
    pub files: Vec<DataFile>,
    /// Those that have been looked up.
    marks: Mutex<BTreeMap<Mark, Option<u64>>>,
}

impl Version {
    pub fn number(&self) -> Option<VersionNumber> {
        self.snapshot.as_ref().map(|snapshot| VersionNumber(snapshot.version()))
    }

    pub fn next_number(&self) -> VersionNumber {
        VersionNumber(self.number().map_or(0, |number| number.0 + 1))
    }
}

/// A change that is committed whole or not at all.
#[derive(Default)]
pub struct Edit {
    pub added: Vec<DataFile>,
    pub removed: Vec<DataFile>,
    pub mark: Option<(Mark, u64)>,
    /// Whether rows only move between files, so that a reader of changes can pass it over.
    pub only_compacts: bool,
}

struct Sighting {
    version: Arc<Version>,
    /// It was the latest at this time, or after it.
    at: Instant,
}

/// What the threads of a process share of a table. They commit in turn, and so never conflict.
#[derive(Default)]
pub struct Known {
    latest: Mutex<Option<Sighting>>,
    waiting: Mutex<Vec<Arc<Request>>>,
}

pub struct DeltaTable<'a, T> {
    pub store: &'a Store,
    pub folder: String,
    known: &'a Known,
    engine: StoreEngine,
    row: PhantomData<fn() -> T>,
}

impl<'a, T: HistoryTable> DeltaTable<'a, T> {
    pub fn new(store: &'a Store, known: &'a Known) -> Self {
        let folder = format!("{FOLDER}/{}", T::IN_HISTORY);
        Self { store, folder, known, engine: StoreEngine(store.clone()), row: PhantomData }
    }

    fn fault(&self, error: KernelError) -> Error {
        engine::unwrapped(error).unwrap_or_else(|error| super::damaged(self.store, &self.folder, error))
    }

    fn log(&self) -> Result<Log> {
        Log::of(self.store, &self.folder)
    }

    /// The latest version that this process has seen, without a look at the store.
    pub fn known(&self) -> Option<Arc<Version>> {
        lock(&self.known.latest).as_ref().map(|known| known.version.clone())
    }

    pub fn latest(&self) -> Result<Arc<Version>> {
        let asked_at = Instant::now();
        match &mut *lock(&self.known.latest) {
            // Threads that have waited together need only one look at the store.
            Some(known) if known.at > asked_at => Ok(known.version.clone()),
            known => self.refresh(known),
        }
    }

    fn refresh(&self, known: &mut Option<Sighting>) -> Result<Arc<Version>> {
        reading_afresh(|| {
            let (at, latest) = (Instant::now(), self.log()?.latest());
            let version = match known.take().filter(|known| known.version.number() == latest) {
                Some(known) => known.version,
                None => Arc::new(latest.map_or_else(|| Ok(Version::default()), |it| self.load(it))?),
            };
            Ok(known.insert(Sighting { version, at }).version.clone())
        })
    }

    fn load(&self, number: VersionNumber) -> Result<Version> {
        let loaded = || {
            let snapshot = Snapshot::builder_for(self.url()).at_version(number.0).build(&self.engine)?;
            let scanned = snapshot.clone().scan_builder().build()?.scan_metadata(&self.engine)?;
            let files = scanned.map(|part| actions::files_of(part?, &self.folder, T::TIME)).flatten_ok();
            let files = files.process_results(|files| files.sorted().collect())?;
            Ok(Version { snapshot: Some(snapshot), files, marks: Mutex::default() })
        };
        loaded().map_err(|error| self.fault(error))
    }

    fn url(&self) -> String {
        engine::url_of(&format!("{}/", self.folder))
    }

    pub fn mark(&self, version: &Version, mark: Mark) -> Result<Option<u64>> {
        let Some(snapshot) = &version.snapshot else { return Ok(None) };
        if let Some(&known) = lock(&version.marks).get(&mark) {
            return Ok(known);
        }
        let found = snapshot.get_app_id_version(&mark.to_string(), &self.engine).map_err(|error| self.fault(error))?;
        Ok(*lock(&version.marks).entry(mark).or_insert(found.map(i64::cast_unsigned)))
    }

    /// Plans an edit on the latest version and commits it, again and again until that works or `plan` gives `None`.
    pub fn edit(&self, mut plan: impl FnMut(&Version) -> Result<Option<Edit>>) -> Result<()> {
        let mut is_done = || {
            let base = self.latest()?;
            plan(&base)?.map_or(Ok(true), |edit| self.commit(&base, edit))
        };
        while !reading_afresh(&mut is_done)? {}
        Ok(())
    }
}
