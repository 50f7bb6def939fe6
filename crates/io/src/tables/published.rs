//! Reading an output: only windows that are marked complete are seen.

use std::collections::BTreeMap;

use fitstream_core::model::{StreamId, Time};
use fitstream_core::tables::{MemberRow, Table, TableName, WindowRow};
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

pub struct Published {
    store: Store,
    windows: Vec<WindowFiles>,
}

impl Published {
    /// Lists the windows, and fails if there is none.
    pub fn open(store: Store) -> Result<Self> {
        let mut by_end: BTreeMap<Time, Vec<FileName>> = BTreeMap::new();
        let names = file_names(&store, TableName::Windows)?;
        let problem =
            if names.is_empty() { "this is not the output of a fitstream run" } else { "no window is published yet" };
        for name in names {
            if let Some(end) = name.window_end() {
                by_end.entry(end).or_default().push(name);
            }
        }
        if by_end.is_empty() {
            return Err(Error::output(&store, problem));
        }
        Ok(Self { store, windows: by_end.into_iter().map(|(end, names)| WindowFiles { end, names }).collect() })
    }

    /// Oldest first, and never empty.
    pub fn windows(&self) -> &[WindowFiles] {
        &self.windows
    }

    /// The time zone that the output was made in.
    pub fn zone(&self) -> Result<TimeZone> {
        Ok(self.read::<WindowRow>(&self.windows[0])?.first().map_or(TimeZone::UTC, WindowRow::zone))
    }

    /// One window's rows of `windows`, `clusters`, `members` or `features`.
    pub fn read<T: Table>(&self, window: &WindowFiles) -> Result<Vec<T>> {
        self.read_where(window, None)
    }

    /// The rows of `members` that no earlier window holds.
    pub fn first_seen(&self, window: &WindowFiles) -> Result<Vec<MemberRow>> {
        self.read_where(window, Some("first_seen"))
    }

    fn read_where<T: Table>(&self, window: &WindowFiles, flag: Option<&str>) -> Result<Vec<T>> {
        let files = window.names.iter().map(|name| self.read_file(name, flag));
        Ok(files.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// A whole table, a file at a time.
    pub fn scan<T: Table>(&self) -> Result<impl Iterator<Item = Result<Vec<T>>>> {
        Ok(file_names(&self.store, T::NAME)?.into_iter().map(|name| self.read_file(&name, None)))
    }

    /// `intake` or `rejects`, from the checkpoints that were committed on `day` or later.
    pub fn scan_from<T: Table>(&self, day: Date) -> Result<impl Iterator<Item = Result<Vec<T>>>> {
        let first = FileName::of_checkpoint(day, StreamId::default(), 0, 0);
        let names = file_names(&self.store, T::NAME)?.into_iter().filter(move |name| *name >= first);
        Ok(names.map(|name| self.read_file(&name, None)))
    }

    fn read_file<T: Table>(&self, name: &FileName, flag: Option<&str>) -> Result<Vec<T>> {
        let path = name.path(T::NAME);
        let file = self.store.read(&path)?.ok_or_else(|| "it is missing".to_owned());
        let rows = file.and_then(|file| codec::rows_where(file, flag));
        rows.map_err(|why| Error::output(self.store.place(&path), why))
    }
}

fn file_names(store: &Store, table: TableName) -> Result<Vec<FileName>> {
    Ok(store.list(table.as_str())?.iter().filter_map(|path| FileName::of_path(table, path)).collect())
}
