//! Keeping the tables small and quick: compaction, expiry and vacuum.

use fitstream_core::model::{Period, Span, StreamId, Time};
use fitstream_core::tables::{
    AlertRow, ChangeRow, HistoryRow, HistoryTable, MeterRow, Quoting, StoryRow, TimelineRow, TopicRow, WindowRow,
};
use itertools::Itertools;

use super::History;
use super::delta::{Edit, Mark};
use super::draft::Draft;
use super::files::DataFile;
use super::reading::FileReader;
use crate::error::{Result, reading_afresh};

/// So many files of about one size become one. A row is thus rewritten about three times in all.
const FILES_MERGED: usize = 8;
/// A file of this size is left as it is.
const ROWS_OF_A_LARGE_FILE: usize = 32_768;
const BYTES_OF_A_LARGE_FILE: u64 = 4 << 20;

fn size_class(file: &DataFile) -> Option<u32> {
    let is_small = file.rows < ROWS_OF_A_LARGE_FILE && file.bytes < BYTES_OF_A_LARGE_FILE;
    is_small.then(|| file.rows.max(FILES_MERGED.pow(2)).ilog(FILES_MERGED))
}

fn as_mark(time: Time) -> u64 {
    time.micros().try_into().unwrap_or_default()
}

impl History {
    /// Merges a stream's small files where enough have gathered.
    pub fn compact(&self, stream: StreamId) -> Result<()> {
        self.compact_table::<HistoryRow>(stream)?;
        self.compact_table::<TimelineRow>(stream)?;
        self.compact_table::<TopicRow>(stream)?;
        self.compact_table::<StoryRow>(stream)?;
        self.compact_table::<AlertRow>(stream)?;
        self.compact_table::<WindowRow>(stream)
    }

    fn compact_table<T: HistoryTable>(&self, stream: StreamId) -> Result<()> {
        let table = self.table::<T>();
        let due = |files: &[DataFile]| -> Vec<Vec<DataFile>> {
            let own = files.iter().filter(|file| file.stream == stream);
            let classes =
                own.filter_map(|file| Some(((file.standing, size_class(file)?), file.clone()))).into_group_map();
            classes.into_values().filter(|files| files.len() >= FILES_MERGED).collect()
        };
        if table.known().is_none_or(|known| due(&known.files).is_empty()) {
            return Ok(());
        }
        table.edit(|base| {
            let mut draft = Draft::new(&table, base);
            for files in due(&base.files) {
                files.iter().for_each(|file| draft.remove(file));
                draft.add((stream, files[0].standing), |push| {
                    files.iter().try_for_each(|file| FileReader::open(&self.store, file)?.blocks(None, &mut *push))
                })?;
            }
            Ok(draft.finish(None).map(|edit| Edit { only_compacts: true, ..edit }))
        })
    }

    /// Deletes the rows of `T` whose time is before `from`. A file is rewritten only if one is older by over `slack`.
    pub fn expire<T: HistoryTable>(&self, from: Time, slack: Span) -> Result<()> {
        let table = self.table::<T>();
        table.edit(|base| {
            let mut draft = Draft::new(&table, base);
            for file in &base.files {
                match file.period {
                    Some(Period { last, .. }) if last < from => draft.remove(file),
                    Some(Period { first, .. }) if first < from - slack => {
                        let reader = FileReader::open(&self.store, file)?;
                        let is_old = |time: Option<i64>| time.is_some_and(|time| time < from.micros());
                        let old = reader.pick(&[T::TIME], |batch| batch.times(T::TIME).iter().map(is_old).collect())?;
                        draft.delete(&reader, &old)?;
                    }
                    _ => {}
                }
            }
            let until = table.mark(base, Mark::Expiry)?.unwrap_or_default().max(as_mark(from));
            Ok(draft.finish(None).map(|edit| Edit { mark: Some((Mark::Expiry, until)), ..edit }))
        })
    }

    /// Takes the posts' text out of the rows that quote one from before `from`, if any is older by over `slack`.
    pub fn expire_quotes<T: HistoryTable + Quoting>(&self, from: Time, slack: Span) -> Result<()> {
        let older_than = |reader: &FileReader, limit: Time| {
            reader.pick(&[T::QUOTED_IN, "headline_id"], |batch| {
                let quotes = batch.times(T::QUOTED_IN).values().iter().zip(batch.texts("headline_id"));
                quotes.map(|(&time, id)| id.is_some() && time < limit.micros()).collect()
            })
        };
        let table = self.table::<T>();
        table.edit(|base| {
            let mut draft = Draft::new(&table, base);
            for file in &base.files {
                let reader = FileReader::open(&self.store, file)?;
                if !older_than(&reader, from - slack)?.is_empty() {
                    let mut rows = reader.rows_at::<T>(None)?;
                    older_than(&reader, from)?.places().for_each(|at| rows[at].drop_quote());
                    draft.remove(file);
                    draft.add_rows((file.stream, file.standing), &rows)?;
                }
            }
            Ok(draft.finish(None))
        })
    }

    /// Notes that `rows` lacks some of what came before `until`.
    pub(super) fn note_missing_rows(&self, until: Time) -> Result<()> {
        let (table, until) = (self.table::<HistoryRow>(), as_mark(until));
        let edit = || Edit { mark: Some((Mark::Expiry, until)), ..Edit::default() };
        table.edit(|base| Ok((table.mark(base, Mark::Expiry)? < Some(until)).then(edit)))
    }

    /// The time from which a table is whole, if it has dropped any rows.
    pub fn whole_from<T: HistoryTable>(&self) -> Result<Option<Time>> {
        let table = self.table::<T>();
        let mark = reading_afresh(|| table.mark(&*table.latest()?, Mark::Expiry))?;
        Ok(mark.map(|micros| Time::from_micros(micros.cast_signed())))
    }

    /// Removes the replaced files that no reader can need at `now`, and the old part of each log.
    pub fn vacuum(&self, now: Time) -> Result<()> {
        self.table::<HistoryRow>().vacuum(now)?;
        self.table::<TimelineRow>().vacuum(now)?;
        self.table::<TopicRow>().vacuum(now)?;
        self.table::<StoryRow>().vacuum(now)?;
        self.table::<AlertRow>().vacuum(now)?;
        self.table::<MeterRow>().vacuum(now)?;
        self.table::<ChangeRow>().vacuum(now)?;
        self.table::<WindowRow>().vacuum(now)
    }
}
