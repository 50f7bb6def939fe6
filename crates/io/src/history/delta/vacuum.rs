//! Removing the files that a table no longer has, and the old part of its log.

use fitstream_core::model::{Span, Time};
use fitstream_core::tables::HistoryTable;

use super::log::{self, Log};
use super::{DeltaTable, Edit, Mark, Version, VersionNumber};
use crate::error::Result;
use crate::history::files::DataFile;

/// How long a reader has to finish with a version.
const TIME_FOR_A_READER: Span = Span::HOUR;
/// A backlog commits every second, and an hour of that would pile up.
const MOST_VERSIONS_KEPT: u64 = 100;
const LEAST_TIME_FOR_A_READER: Span = Span::MINUTE;

/// The newest version before which no reader can be left.
fn horizon(log: &Log, now: Time) -> Option<VersionNumber> {
    let latest = log.latest()?;
    let is_old = |file: &&log::LogFile| match latest.0 - file.version.0 {
        ..MOST_VERSIONS_KEPT => file.modified < now - TIME_FOR_A_READER,
        _ => file.modified < now - LEAST_TIME_FOR_A_READER,
    };
    let first_whole =
        if log.0[0].version == VersionNumber(0) { Some(VersionNumber(0)) } else { log.checkpoints().next() };
    log.0
        .iter()
        .filter(|file| !file.is_checkpoint)
        .rfind(is_old)
        .map(|file| file.version)
        .filter(|&it| Some(it) >= first_whole)
}

impl<T: HistoryTable> DeltaTable<'_, T> {
    /// The files in its folder that `version` does not have: replaced ones, and those of commits that never came.
    pub fn strays(&self, version: &Version) -> Result<Vec<DataFile>> {
        let live: foldhash::HashSet<_> = version.files.iter().map(|file| &file.path).collect();
        let entries = self.store.describe(&self.folder)?.into_iter().filter(|entry| !live.contains(&entry.path));
        let files = entries
            .filter_map(|it| Some(DataFile::listed(&self.folder, it.path.rsplit_once('/')?.1, it.bytes, 0, None)));
        Ok(files.filter(|file| file.written_for().is_some()).collect())
    }

    /// Removes what no reader can need any more.
    pub fn vacuum(&self, now: Time) -> Result<()> {
        let log = self.log()?;
        let Some(horizon) = horizon(&log, now) else { return Ok(()) };
        let is_due = |file: &DataFile| file.written_for() <= Some(horizon);
        if self.strays(&*self.latest()?)?.iter().any(is_due) {
            let mut due = self.strays(&self.load(horizon)?)?;
            due.retain(is_due);
            self.remove_strays(due, horizon)?;
        }
        let pointer = self.store.read(&format!("{}/_delta_log/_last_checkpoint", self.folder))?;
        let needed_from = pointer.and_then(|it| log::pointed_at(&it)).min(Some(horizon));
        let start = log.checkpoints().rfind(|&checkpoint| Some(checkpoint) <= needed_from);
        let older = log.0.into_iter().filter(|file| Some(file.version) < start).map(|file| file.path);
        self.store.remove(&older.collect::<Vec<_>>())
    }

    /// Removes all that the latest version does not have, whoever may be reading it.
    pub fn purge(&self) -> Result<()> {
        let latest = self.latest()?;
        let mut strays = self.strays(&latest)?;
        strays.retain(|file| file.written_for() <= Some(latest.next_number()));
        self.remove_strays(strays, latest.next_number())
    }

    /// The mark comes first, so that a slow writer of one of these files finds out, and writes it again.
    fn remove_strays(&self, mut strays: Vec<DataFile>, written_by: VersionNumber) -> Result<()> {
        let mut keep_strays_of = |version: &Version| {
            let live: foldhash::HashSet<_> = version.files.iter().map(|file| &file.path).collect();
            strays.retain(|file| !live.contains(&file.path));
            !strays.is_empty()
        };
        self.edit(|version| {
            let is_needed = keep_strays_of(version) && self.mark(version, Mark::Vacuum)? < Some(written_by.0);
            Ok(is_needed.then(|| Edit { mark: Some((Mark::Vacuum, written_by.0)), ..Edit::default() }))
        })?;
        keep_strays_of(&*self.latest()?);
        self.store.sync()?;
        self.store.remove(&strays.into_iter().map(|file| file.path).collect::<Vec<_>>())
    }
}
