//! Committing edits. Those of threads that wait together go into one version, since a table takes one at a time.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use delta_kernel::committer::FileSystemCommitter;
use delta_kernel::engine::arrow_conversion::TryIntoKernel;
use delta_kernel::snapshot::SnapshotRef;
use delta_kernel::transaction::create_table::create_table;
use delta_kernel::transaction::{CommitResult, Transaction, UpdateTableOperation};
use delta_kernel::{KernelError, KernelResult};
use fitstream_core::pool::lock;
use fitstream_core::tables::HistoryTable;
use itertools::Itertools;

use super::{DeltaTable, Edit, Mark, Sighting, Version, VersionNumber, actions};
use crate::error::{Error, Result};
use crate::history::files::DataFile;
use crate::tables::codec;

const WRITER: &str = concat!("fitstream/", env!("CARGO_PKG_VERSION"));
/// A reader replays the commits after the last checkpoint one by one.
const COMMITS_BETWEEN_CHECKPOINTS: u64 = 20;

pub struct Request {
    edit: Edit,
    /// The version after the one that it was planned on.
    planned_for: VersionNumber,
    /// The thread that takes it up sets this before it lets go of the table.
    is_committed: OnceLock<bool>,
}

impl Edit {
    /// Whether the two could be committed one after the other, in any order.
    fn goes_with(&self, other: &Self) -> bool {
        let marks = [self, other].map(|edit| edit.mark.map(|(mark, _)| mark));
        self.only_compacts == other.only_compacts
            && !marks.contains(&Some(Mark::Vacuum))
            && marks.iter().flatten().all_unique()
            && self.removed.iter().chain(&other.removed).map(|file| &file.path).all_unique()
    }
}

/// What one version does.
struct Commit {
    added: Vec<DataFile>,
    removed: Vec<DataFile>,
    marks: Vec<(Mark, u64)>,
    only_compacts: bool,
}

impl Commit {
    fn of(requests: &[Arc<Request>]) -> Self {
        let edits = || requests.iter().map(|request| &request.edit);
        Self {
            added: edits().flat_map(|edit| &edit.added).cloned().collect(),
            removed: edits().flat_map(|edit| &edit.removed).cloned().collect(),
            marks: edits().filter_map(|edit| edit.mark).collect(),
            only_compacts: edits().all(|edit| edit.only_compacts),
        }
    }

    fn applied_to(&self, before: &Version, snapshot: SnapshotRef) -> Version {
        let staying = before.files.iter().filter(|file| self.removed.iter().all(|other| other.path != file.path));
        let mut marks = lock(&before.marks).clone();
        marks.extend(self.marks.iter().map(|&(mark, number)| (mark, Some(number))));
        let files = staying.chain(&self.added).cloned().sorted().collect();
        Version { snapshot: Some(snapshot), files, marks: Mutex::new(marks) }
    }
}

impl<T: HistoryTable> DeltaTable<'_, T> {
    /// Commits an edit that was planned on `base`, and says whether it did. If not, it must be planned again: another
    /// writer may have done it, or have removed a file that it rests on.
    pub(super) fn commit(&self, base: &Version, edit: Edit) -> Result<bool> {
        let own = Arc::new(Request { edit, planned_for: base.next_number(), is_committed: OnceLock::new() });
        lock(&self.known.waiting).push(own.clone());
        let mut known = lock(&self.known.latest);
        if let Some(&is_committed) = own.is_committed.get() {
            return Ok(is_committed);
        }
        let mut taken = vec![own.clone()];
        lock(&self.known.waiting).retain(|other| {
            let is_own = Arc::ptr_eq(other, &own);
            let fits = !is_own && taken.iter().all(|it| it.edit.goes_with(&other.edit));
            taken.extend(fits.then(|| other.clone()));
            !is_own && !fits
        });
        let committed = self.commit_together(&mut known, taken.clone());
        for request in &taken {
            let is_committed = committed.iter().flatten().any(|it| Arc::ptr_eq(it, request));
            request.is_committed.get_or_init(|| is_committed);
        }
        committed.map(|_| own.is_committed.get() == Some(&true))
    }

    /// Returns the requests that it has committed.
    fn commit_together(
        &self,
        known: &mut Option<Sighting>,
        mut requests: Vec<Arc<Request>>,
    ) -> Result<Vec<Arc<Request>>> {
        self.store.sync()?;
        let mut latest = known.as_ref().map(|it| it.version.clone()).map_or_else(|| self.refresh(known), Ok)?;
        let (at, mut version) = loop {
            let if_allowed = |it: Arc<Request>| Ok::<_, Error>(self.still_allows(&latest, &it)?.then_some(it));
            requests = requests.into_iter().map(if_allowed).flatten_ok().try_collect()?;
            if requests.is_empty() {
                return Ok(requests);
            }
            let (at, commit) = (Instant::now(), Commit::of(&requests));
            match self.try_commit(&latest, &commit).map_err(|error| self.fault(error))? {
                Some(snapshot) => break (at, commit.applied_to(&latest, snapshot)),
                None => latest = self.refresh(known)?,
            }
        };
        *known = None;
        // The version's name was also free if a long pause had let others commit past it and clean the log.
        let last_checkpoint = self.log()?.checkpoints().next_back();
        if last_checkpoint >= version.number() {
            return Ok(Vec::new());
        }
        if version.next_number().0 > last_checkpoint.map_or(0, |it| it.0) + COMMITS_BETWEEN_CHECKPOINTS {
            self.store.sync()?;
            let snapshot = version.snapshot.as_ref().expect("it has been committed");
            version.snapshot = Some(snapshot.checkpoint(&self.engine, None).map_err(|error| self.fault(error))?.1);
        }
        *known = Some(Sighting { version: Arc::new(version), at });
        Ok(requests)
    }

    fn still_allows(&self, latest: &Version, Request { edit, planned_for, .. }: &Request) -> Result<bool> {
        let is_done = |(mark, number)| Ok::<_, Error>(self.mark(latest, mark)? >= Some(number));
        Ok(latest.next_number() == *planned_for
            || edit.removed.iter().all(|file| latest.files.iter().any(|other| other.path == file.path))
                && !edit.mark.map_or(Ok(false), is_done)?
                && (edit.added.is_empty() || self.mark(latest, Mark::Vacuum)? < Some(planned_for.0)))
    }

    /// `None` if another writer has taken the next version.
    fn try_commit(&self, latest: &Version, commit: &Commit) -> KernelResult<Option<SnapshotRef>> {
        let committer = Box::new(FileSystemCommitter::new());
        let Some(snapshot) = latest.snapshot.clone() else {
            let schema = Arc::new(codec::schema(T::data_type()).as_ref().try_into_kernel()?);
            return match create_table(self.url(), schema, WRITER, true).build(&self.engine, committer) {
                Err(KernelError::TableAlreadyExistsAtPath(_)) => Ok(None),
                transaction => self.finish(transaction?, commit),
            };
        };
        let operation = match (commit.only_compacts, commit.added.is_empty(), commit.removed.is_empty()) {
            (true, ..) => UpdateTableOperation::Optimize,
            (_, true, false) => UpdateTableOperation::Delete,
            (_, false, false) => UpdateTableOperation::Merge,
            (.., true) => UpdateTableOperation::Write,
        };
        let mut transaction =
            snapshot.update_table(operation, WRITER, !commit.only_compacts).build(&self.engine, committer)?;
        if !commit.removed.is_empty() {
            transaction.remove_files(actions::removals(&commit.removed)?);
        }
        self.finish(transaction, commit)
    }

    fn finish<State>(&self, mut transaction: Transaction<State>, commit: &Commit) -> KernelResult<Option<SnapshotRef>> {
        for (mark, number) in &commit.marks {
            transaction = transaction.with_transaction_id(mark.to_string(), number.cast_signed());
        }
        if !commit.added.is_empty() {
            transaction.add_files(actions::additions(&commit.added, T::TIME)?);
        }
        match transaction.commit(&self.engine)? {
            CommitResult::Committed(it) => Ok(it.post_commit_snapshot().cloned()),
            CommitResult::Conflicted(_) => Ok(None),
            CommitResult::Retryable(it) => Err(it.error),
        }
    }
}
