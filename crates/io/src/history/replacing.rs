//! The tables whose rows a later window replaces whole: `meters` and `changes`.

use std::collections::BTreeMap;

use fitstream_core::kinds::Standing;
use fitstream_core::model::StreamId;
use fitstream_core::pool::Threads;
use fitstream_core::tables::Keyed;
use itertools::Itertools;

use super::draft::Draft;
use super::files::DataFile;
use super::reading::FileReader;
use super::staging::Staging;
use crate::error::Result;
use crate::store::StagingArea;

/// The latest row of each key.
pub struct Latest<T: Keyed>(BTreeMap<T::Key, Box<T>>);

impl<T: Keyed> Default for Latest<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Keyed> Latest<T> {
    pub fn add(&mut self, rows: impl IntoIterator<Item = T>) {
        self.0.extend(rows.into_iter().map(|row| (row.key(), Box::new(row))));
    }

    fn into_rows(self) -> impl Iterator<Item = T> {
        self.0.into_values().map(|row| *row)
    }

    pub fn finish(&mut self, area: &StagingArea, stream: StreamId) -> Result<Vec<DataFile>> {
        let mut staging = Staging::new(stream, Standing::Open);
        staging.extend(area, std::mem::take(self).into_rows())?;
        staging.finish(area, Threads::All)
    }
}

/// A stream's part of such a table is small and changes once a day, so it is written anew.
pub fn replace<T: Keyed>(draft: &mut Draft<T>, stream: StreamId, staged: &[DataFile]) -> Result<()> {
    let (stored, mut all) =
        (draft.files.iter().filter(|it| it.stream == stream).cloned().collect_vec(), Latest::default());
    if stored.is_empty() {
        return staged.iter().try_for_each(|file| draft.add_staged(file));
    }
    for file in stored.iter().chain(staged) {
        all.add(FileReader::open(draft.table.store, file)?.rows_at::<T>(None)?);
        draft.remove(file);
    }
    draft.add_rows((stream, Standing::Open), &all.into_rows().collect_vec())
}
