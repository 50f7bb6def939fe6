//! Which windows and table files an output has. No other code lists tables or reads a file's name.
//!
//! It goes by the store's listing, because users may delete old partitions, or copy the tables without `_state`.

use std::collections::BTreeMap;

use fitstream_core::model::{StreamId, Time};
use fitstream_core::tables::{IntakeRow, MemberRow, Table, TableName, WindowRow};
use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;

use super::{FileName, codec};
use crate::error::{Error, Result};
use crate::store::Store;

/// The files of one window: one name for each stream that has published it.
#[derive(Clone, Debug)]
pub struct WindowFiles {
    pub end: Time,
    names: Vec<FileName>,
}

/// The complete windows of an output when it was opened, and the way to their rows.
pub struct Catalogue {
    store: Store,
    windows: Vec<WindowFiles>,
}

impl Catalogue {
    /// Lists the windows, and fails if there is none.
    pub fn open(store: Store) -> Result<Self> {
        let names = file_names(&store, TableName::Windows)?;
        let problem =
            if names.is_empty() { "this is not the output of a fitstream run" } else { "no window is published yet" };
        let catalogue = Self::of_names(store, names);
        if catalogue.windows.is_empty() { Err(Error::output(&catalogue.store, problem)) } else { Ok(catalogue) }
    }

    /// Lists the windows, of which there may be none.
    pub fn list(store: &Store) -> Result<Self> {
        Ok(Self::of_names(store.clone(), file_names(store, TableName::Windows)?))
    }

    /// For `intake` and `rejects` alone, which need no list of the windows.
    pub fn without_windows(store: &Store) -> Self {
        Self::of_names(store.clone(), Vec::new())
    }

    /// The day of the latest file of `intake`.
    pub fn day_of_the_last_commit(&self) -> Result<Option<Date>> {
        Ok(file_names(&self.store, TableName::Intake)?.iter().filter_map(FileName::date).max())
    }

    /// Lists one stream's windows, of which there may be none.
    pub(crate) fn of_stream(store: &Store, stream: StreamId) -> Result<Self> {
        let mut names = file_names(store, TableName::Windows)?;
        names.retain(|name| name.stream() == Some(stream));
        Ok(Self::of_names(store.clone(), names))
    }

    fn of_names(store: Store, names: Vec<FileName>) -> Self {
        let mut by_end: BTreeMap<Time, Vec<FileName>> = BTreeMap::new();
        for (end, name) in names.into_iter().filter_map(|name| Some((name.window_end()?, name))) {
            by_end.entry(end).or_default().push(name);
        }
        Self { store, windows: by_end.into_iter().map(|(end, names)| WindowFiles { end, names }).collect() }
    }

    /// The streams that have published a window.
    pub fn streams(&self) -> Vec<StreamId> {
        self.windows.iter().flat_map(|window| &window.names).filter_map(FileName::stream).sorted().dedup().collect()
    }

    /// The first table whose folder holds a file, whoever wrote that.
    pub fn first_table_in(store: &Store) -> Result<Option<TableName>> {
        let is_used = |&table: &TableName| store.list(table.as_str()).map(|paths| paths.first().map(|_| table));
        TableName::ALL.iter().find_map(|table| is_used(table).transpose()).transpose()
    }

    /// Oldest first. After [`Catalogue::open`], never empty.
    pub fn windows(&self) -> &[WindowFiles] {
        &self.windows
    }

    pub fn latest(&self) -> &WindowFiles {
        &self.windows[self.windows.len() - 1]
    }

    /// How many windows end at or before `time`.
    pub fn ended_by(&self, time: Time) -> usize {
        self.windows.partition_point(|window| window.end <= time)
    }

    /// The time zone that the output was made in.
    pub fn zone(&self) -> Result<TimeZone> {
        Ok(self.read::<WindowRow>(&self.windows[0])?.first().map_or(TimeZone::UTC, WindowRow::zone))
    }

    /// One window's rows of `windows`, `clusters`, `members` or `features`.
    pub fn read<T: Table>(&self, window: &WindowFiles) -> Result<Vec<T>> {
        self.read_files(&window.names)
    }

    /// Like [`Catalogue::read`], for a window that may have expired, or lost a file to the user.
    pub fn read_if_kept<T: Table>(&self, end: Time) -> Result<Option<Vec<T>>> {
        self.if_kept(end, |name| self.read_file(name))
    }

    /// The same for only the rows of `members` that have this id.
    pub fn members_with_id(&self, end: Time, id: &str) -> Result<Vec<MemberRow>> {
        let read = |name: &FileName| self.decode(&name.path(TableName::Members), |file| codec::rows_with_id(file, id));
        self.if_kept(end, read).map(Option::unwrap_or_default)
    }

    fn if_kept<T>(&self, end: Time, read: impl Fn(&FileName) -> Result<Vec<T>>) -> Result<Option<Vec<T>>> {
        let Ok(at) = self.windows.binary_search_by_key(&end, |window| window.end) else { return Ok(None) };
        match self.windows[at].names.iter().map(read).flatten_ok().collect() {
            Err(Error::Vanished { .. }) => Ok(None),
            read => read.map(Some),
        }
    }

    /// A table, a file at a time. `from` leaves out the files of earlier days, which for `intake` and `rejects`
    /// are the days of their commits.
    pub fn scan<T: Table>(&self, from: Option<Date>) -> Result<impl Iterator<Item = Result<Vec<T>>>> {
        let first = from.map(|day| FileName::of_checkpoint(day, StreamId::default(), 0, 0));
        let names = file_names(&self.store, T::NAME)?.into_iter().filter(move |name| Some(name) >= first.as_ref());
        Ok(names.map(|name| self.read_file(&name)))
    }

    /// The rows of `intake` that a stream's later checkpoints have committed, oldest first.
    pub(crate) fn intake_after(&self, stream: StreamId, checkpoint: u64) -> Result<Vec<IntakeRow>> {
        let mut names = file_names(&self.store, TableName::Intake)?;
        names.retain(|name| name.stream() == Some(stream));
        let later = self.read_files::<IntakeRow>(&names)?.into_iter().filter(|row| row.checkpoint > checkpoint as i64);
        Ok(later.sorted_by_key(|row| row.checkpoint).collect())
    }

    fn read_files<T: Table>(&self, names: &[FileName]) -> Result<Vec<T>> {
        names.iter().map(|name| self.read_file(name)).flatten_ok().collect()
    }

    fn read_file<T: Table>(&self, name: &FileName) -> Result<Vec<T>> {
        self.decode(&name.path(T::NAME), codec::from_parquet)
    }

    fn decode<T>(&self, path: &str, decode: impl FnOnce(bytes::Bytes) -> Result<T, String>) -> Result<T> {
        decode(self.store.read_listed(path)?).map_err(|why| Error::output(self.store.place(path), why))
    }
}

pub(crate) fn file_names(store: &Store, table: TableName) -> Result<Vec<FileName>> {
    Ok(store.list(table.as_str())?.iter().filter_map(|path| FileName::of_path(table, path)).collect())
}

#[cfg(test)]
mod tests {
    use fitstream_core::model::Span;

    use super::*;
    use crate::runtime::RetryPolicy;

    #[test]
    fn windows_come_in_the_order_of_their_ends_and_other_files_are_none() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path().to_str().unwrap(), false, RetryPolicy::default()).unwrap();
        assert_eq!(Catalogue::first_table_in(&store).unwrap(), None);

        // By name, a whole second comes after its fractions.
        let ends = [0, 500, 1000].map(|millis| Time::EPOCH + Span::MILLISECOND * millis);
        let names = [(0, 1), (1, 1), (1, 11), (2, 11)]
            .map(|(at, stream)| FileName::of_window(ends[at], &TimeZone::UTC, StreamId(stream)));
        let paths = names.into_iter().chain([FileName::placeholder()]).map(|name| name.path(TableName::Windows));
        for path in paths.chain(["windows/notes-1.txt".to_owned(), "windows/old/copy-1.parquet".to_owned()]) {
            store.create(&path, Default::default()).unwrap();
        }
        let listed = |it: Catalogue| Vec::from_iter(it.windows().iter().map(|it| (it.end, it.names.len())));
        assert_eq!(listed(Catalogue::open(store.clone()).unwrap()), [(ends[0], 1), (ends[1], 2), (ends[2], 1)]);
        assert_eq!(listed(Catalogue::of_stream(&store, StreamId(1)).unwrap()), [(ends[0], 1), (ends[1], 1)]);
        assert_eq!(Catalogue::first_table_in(&store).unwrap(), Some(TableName::Windows));
    }
}
