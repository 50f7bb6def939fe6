//! One Delta table, which many processes may commit to. The kernel reads and writes its log.

mod actions;
mod engine;
mod log;
mod vacuum;

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use delta_kernel::committer::FileSystemCommitter;
use delta_kernel::engine::arrow_conversion::TryIntoKernel;
use delta_kernel::snapshot::SnapshotRef;
use delta_kernel::transaction::create_table::create_table;
use delta_kernel::transaction::{CommitResult, Transaction, UpdateTableOperation};
use delta_kernel::{KernelError, KernelResult, Snapshot};
use fitstream_core::model::StreamId;
use fitstream_core::pool::lock;
use fitstream_core::tables::HistoryTable;
use itertools::Itertools;

use self::engine::StoreEngine;
use self::log::Log;
use super::FOLDER;
use super::files::{DataFile, VersionNumber};
use crate::error::{Error, Result, reading_afresh};
use crate::store::Store;
use crate::tables::codec;

const WRITER: &str = concat!("fitstream/", env!("CARGO_PKG_VERSION"));
/// A reader replays the commits after the last checkpoint one by one.
const COMMITS_BETWEEN_CHECKPOINTS: u64 = 20;

/// The name under which a table remembers one number, as a Delta application transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::Display)]
pub enum Mark {
    /// The stream's last checkpoint whose changes the table has.
    #[display("fitstream-stream-{}", _0.0)]
    Stream(StreamId),
    /// Files that were written for this version or an earlier one, and are not in the table, may be gone.
    #[display("fitstream-vacuum")]
    Vacuum,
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

/// What one commit does.
#[derive(Default)]
pub struct Edit {
    pub added: Vec<DataFile>,
    pub removed: Vec<DataFile>,
    pub mark: Option<(Mark, u64)>,
    /// Whether rows only move between files, so that a reader of changes can pass it over.
    pub only_compacts: bool,
}

/// The latest version that this process knows of. Its threads commit in turn, and so never conflict.
pub type Known = Mutex<Option<Arc<Version>>>;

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
        lock(self.known).clone()
    }

    pub fn latest(&self) -> Result<Arc<Version>> {
        self.refresh(&mut lock(self.known))
    }

    fn refresh(&self, known: &mut Option<Arc<Version>>) -> Result<Arc<Version>> {
        reading_afresh(|| {
            let latest = self.log()?.latest();
            if known.as_ref().is_none_or(|known| known.number() != latest) {
                *known = Some(Arc::new(latest.map_or_else(|| Ok(Version::default()), |it| self.load(it))?));
            }
            Ok(known.clone().expect("it has just been loaded"))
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

    /// Commits an edit that was planned on `base`, and says whether it did. If not, it must be planned again: another
    /// writer has done it, or has removed a file that it rests on.
    pub fn commit(&self, base: &Version, edit: &Edit) -> Result<bool> {
        self.store.sync()?;
        let mut known = lock(self.known);
        let mut latest = known.clone().map_or_else(|| self.refresh(&mut known), Ok)?;
        let committed = loop {
            if latest.number() != base.number() && !self.still_allows(&latest, base, edit)? {
                return Ok(false);
            }
            match self.try_commit(&latest, edit).map_err(|error| self.fault(error))? {
                Some(snapshot) => break Version { snapshot: Some(snapshot), ..latest.after(edit) },
                None => latest = self.refresh(&mut known)?,
            }
        };
        // The version's name was also free if a long pause had let others commit past it and clean the log.
        let last_checkpoint = self.log()?.checkpoints().next_back();
        if last_checkpoint >= committed.number() {
            *known = None;
            return Ok(false);
        }
        let committed = known.insert(Arc::new(committed));
        if committed.next_number().0 > last_checkpoint.map_or(0, |it| it.0) + COMMITS_BETWEEN_CHECKPOINTS {
            self.store.sync()?;
            let snapshot = committed.snapshot.as_ref().expect("it has been committed");
            let (_, snapshot) = snapshot.checkpoint(&self.engine, None).map_err(|error| self.fault(error))?;
            *committed = Arc::new(Version { snapshot: Some(snapshot), ..committed.after(&Edit::default()) });
        }
        Ok(true)
    }

    fn still_allows(&self, latest: &Version, base: &Version, edit: &Edit) -> Result<bool> {
        let is_done = |(mark, number)| Ok::<_, Error>(self.mark(latest, mark)? >= Some(number));
        Ok(edit.removed.iter().all(|file| latest.files.iter().any(|other| other.path == file.path))
            && !edit.mark.map_or(Ok(false), is_done)?
            && (edit.added.is_empty() || self.mark(latest, Mark::Vacuum)? < Some(base.next_number().0)))
    }

    /// `None` if another writer has taken the next version.
    fn try_commit(&self, latest: &Version, edit: &Edit) -> KernelResult<Option<SnapshotRef>> {
        let committer = Box::new(FileSystemCommitter::new());
        let Some(snapshot) = latest.snapshot.clone() else {
            let schema = Arc::new(codec::schema(T::data_type()).as_ref().try_into_kernel()?);
            return match create_table(self.url(), schema, WRITER, true).build(&self.engine, committer) {
                Err(KernelError::TableAlreadyExistsAtPath(_)) => Ok(None),
                transaction => self.finish(transaction?, edit),
            };
        };
        let operation = match (edit.only_compacts, edit.added.is_empty(), edit.removed.is_empty()) {
            (true, ..) => UpdateTableOperation::Optimize,
            (_, true, false) => UpdateTableOperation::Delete,
            (_, false, false) => UpdateTableOperation::Merge,
            (.., true) => UpdateTableOperation::Write,
        };
        let mut transaction =
            snapshot.update_table(operation, WRITER, !edit.only_compacts).build(&self.engine, committer)?;
        if !edit.removed.is_empty() {
            transaction.remove_files(actions::removals(&edit.removed)?);
        }
        self.finish(transaction, edit)
    }

    fn finish<State>(&self, mut transaction: Transaction<State>, edit: &Edit) -> KernelResult<Option<SnapshotRef>> {
        if let Some((mark, number)) = edit.mark {
            transaction = transaction.with_transaction_id(mark.to_string(), number.cast_signed());
        }
        if !edit.added.is_empty() {
            transaction.add_files(actions::additions(&edit.added, T::TIME)?);
        }
        match transaction.commit(&self.engine)? {
            CommitResult::Committed(it) => Ok(it.post_commit_snapshot().cloned()),
            CommitResult::Conflicted(_) => Ok(None),
            CommitResult::Retryable(it) => Err(it.error),
        }
    }

    /// Plans an edit on the latest version and commits it, again and again until that works or `plan` gives `None`.
    pub fn edit(&self, mut plan: impl FnMut(&Version) -> Result<Option<Edit>>) -> Result<()> {
        let mut is_done = || {
            let base = self.latest()?;
            plan(&base)?.map_or(Ok(true), |edit| self.commit(&base, &edit))
        };
        while !reading_afresh(&mut is_done)? {}
        Ok(())
    }
}

impl Version {
    fn after(&self, edit: &Edit) -> Self {
        let staying = self.files.iter().filter(|file| edit.removed.iter().all(|other| other.path != file.path));
        let mut marks = lock(&self.marks).clone();
        marks.extend(edit.mark.map(|(mark, number)| (mark, Some(number))));
        let files = staying.chain(&edit.added).cloned().sorted().collect();
        Self { snapshot: None, files, marks: Mutex::new(marks) }
    }
}
