//! History: Delta tables that have each row, cluster and window once, as it now stands.
//!
//! A [`Recorder`] stages what a stream's windows add. The checkpoint lists those [`Changes`], and [`History::apply`]
//! commits them under its number, so that recovery repeats nothing. [`scan`] reads the files of a table.

mod applying;
mod delta;
mod draft;
mod files;
mod lifetimes;
mod mergers;
mod migration;
mod reading;
mod recorder;
mod replacing;
mod staging;
mod upkeep;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

pub(crate) use delta::{DeltaTable, Mark};
pub(crate) use draft::Draft;
pub use files::DataFile;
use fitstream_core::model::{Period, StreamId, Text};
use fitstream_core::tables::{HistoryName, HistoryRow, HistoryTable, WindowRow};
use foldhash::HashSet;
pub use reading::{Batch, FileReader, Picks, scan};
pub use recorder::{Changes, Recorder};

use self::delta::Known;
use crate::error::{Error, Result, reading_afresh};
use crate::store::Store;

pub const FOLDER: &str = "history";
const IF_DAMAGED: &str = "restore it, or see \"If history is damaged\" in docs/reference/history.md";

/// Clones share what they know of the tables, and commit in turn.
#[derive(Clone)]
pub struct History {
    store: Store,
    known: Arc<[Known; HistoryName::ALL.len()]>,
}

fn damaged(store: &Store, path: &str, cause: impl Display) -> Error {
    Error::output(store.place(path), format_args!("it is damaged: {cause}; {IF_DAMAGED}"))
}

impl History {
    pub fn new(store: Store) -> Self {
        Self { store, known: Arc::default() }
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn table<T: HistoryTable>(&self) -> DeltaTable<'_, T> {
        DeltaTable::new(&self.store, &self.known[T::IN_HISTORY as usize])
    }

    /// The files of the latest version of a table, in the order of their times.
    pub fn files<T: HistoryTable>(&self) -> Result<Vec<DataFile>> {
        Ok(self.table::<T>().latest()?.files.clone())
    }

    /// The last checkpoint at which a stream has added a window.
    pub fn checkpoint_of(&self, stream: StreamId) -> Result<Option<u64>> {
        let table = self.table::<WindowRow>();
        reading_afresh(|| table.mark(&*table.latest()?, Mark::Stream(stream)))
    }

    /// A stream's days of some meters in a period, as they will be once the staged changes are applied.
    pub fn stored_rows(&self, staged: &Changes, entities: &HashSet<Text>, period: Period) -> Result<Vec<HistoryRow>> {
        let read = |reader: &FileReader| {
            let picks = reader.pick(&["entity", "event_time"], |batch| {
                let is_wanted = |(entity, time): (Option<&str>, Option<i64>)| {
                    time.is_some_and(|it| (period.first.micros()..=period.last.micros()).contains(&it))
                        && entity.is_some_and(|it| entities.contains(it))
                };
                batch.texts("entity").iter().zip(batch.times("event_time")).map(is_wanted).collect()
            })?;
            reader.rows_at::<HistoryRow>(Some(&picks))
        };
        reading_afresh(|| {
            let (stored, mut rows) = (self.files::<HistoryRow>()?, BTreeMap::new());
            let files = stored.iter().chain(staged.rows.iter().flat_map(|step| &step.files));
            scan(
                &self.store,
                files.filter(|file| file.stream == staged.stream && file.may_hold(period)),
                read,
                |some| {
                    rows.extend(some.into_iter().map(|row| ((row.group_key.clone(), row.id.clone()), row)));
                    Ok(())
                },
            )?;
            Ok(rows.into_values().collect())
        })
    }
}
