//! The tables that sum up each cluster and each story: gathering what windows tell, and adding it to what is stored.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use fitstream_core::kinds::Standing;
use fitstream_core::model::{StreamId, Time};
use fitstream_core::pool::Threads;
use fitstream_core::tables::Lifetime;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::files::DataFile;
use super::reading::FileReader;
use super::staging::Staging;
use crate::error::Result;
use crate::store::StagingArea;

/// Rows by the id of their cluster or story.
pub type RowCounts = HashMap<i64, i64>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StagedLives {
    /// Those that began and ended between two checkpoints.
    pub whole: Vec<DataFile>,
    /// What the windows tell of the others, to be added to what the table has.
    pub updates: Vec<DataFile>,
}

pub struct Gathering<T> {
    whole: Staging<T>,
    updates: Staging<T>,
    /// Those of the windows since the last step that are not whole.
    pub open: BTreeMap<i64, T>,
}

fn add<T: Lifetime>(lives: &mut BTreeMap<i64, T>, later: T) {
    match lives.entry(later.id()) {
        Entry::Occupied(mut earlier) => earlier.get_mut().extend(later),
        Entry::Vacant(slot) => _ = slot.insert(later),
    }
}

impl<T: Lifetime> Gathering<T> {
    pub fn new(stream: StreamId) -> Self {
        let (whole, updates) = (Staging::new(stream, Standing::Settled), Staging::new(stream, Standing::Open));
        Self { whole, updates, open: BTreeMap::new() }
    }

    pub fn add(&mut self, told: impl IntoIterator<Item = T>) {
        told.into_iter().for_each(|life| add(&mut self.open, life));
    }

    /// Stages those that it has from their beginning, and that are over.
    pub fn stage_whole(&mut self, area: &StagingArea, is_over: impl Fn(&T) -> bool) -> Result<()> {
        let whole = self.open.extract_if(.., |_, life| life.first_window().is_some() && is_over(life));
        self.whole.extend(area, whole.map(|(_, life)| life))
    }

    pub fn count_rows(&mut self, ids: &ArrayRef) {
        let mut counts = RowCounts::default();
        ids.as_primitive::<Int64Type>().iter().flatten().for_each(|id| *counts.entry(id).or_default() += 1);
        for (id, rows) in counts {
            self.open.entry(id).and_modify(|life| *life.row_count() += rows);
        }
    }

    pub fn end_step(&mut self, area: &StagingArea) -> Result<()> {
        self.updates.extend(area, std::mem::take(&mut self.open).into_values())
    }

    pub fn finish(&mut self, area: &StagingArea) -> Result<StagedLives> {
        Ok(StagedLives {
            whole: self.whole.finish(area, Threads::All)?,
            updates: self.updates.finish(area, Threads::All)?,
        })
    }
}

impl StagedLives {
    pub fn files(&self) -> impl Iterator<Item = &DataFile> {
        self.whole.iter().chain(&self.updates)
    }

    /// Takes the stream's rows that change out of the table, and returns them as they now are. `also` are taken too.
    pub fn update<T: Lifetime>(
        &self,
        draft: &mut Draft<T>,
        stream: StreamId,
        losses: &RowCounts,
        also: impl Iterator<Item = i64>,
    ) -> Result<BTreeMap<i64, T>> {
        let mut updates = Vec::<T>::new();
        for file in &self.updates {
            updates.extend(FileReader::open(draft.table.store, file)?.rows_at(None)?);
        }
        let born: HashSet<_> = updates.iter().filter(|it| it.first_window().is_some()).map(T::id).collect();
        let wanted = updates.iter().map(T::id).chain(losses.keys().copied()).chain(also);
        let mut lives = take(draft, stream, wanted.filter(|id| !born.contains(id)).collect())?;
        updates.into_iter().for_each(|update| add(&mut lives, update));
        for (&id, lost) in losses {
            lives.entry(id).and_modify(|life| *life.row_count() = (*life.row_count() - lost).max(0));
        }
        Ok(lives)
    }

    /// Puts them back, with those that are whole.
    pub fn store<T: Lifetime>(
        &self,
        draft: &mut Draft<T>,
        stream: StreamId,
        lives: BTreeMap<i64, T>,
        last_window: Option<Time>,
    ) -> Result<()> {
        let (open, ended): (Vec<_>, Vec<_>) = lives.into_values().partition(|it| Some(it.last_window()) >= last_window);
        draft.add_rows((stream, Standing::Open), &open)?;
        draft.add_rows((stream, Standing::Settled), &ended)?;
        self.whole.iter().try_for_each(|file| draft.add_staged(file))
    }
}

/// Takes the stream's open rows out of the table, and the wanted ones that had seemed to end.
fn take<T: Lifetime>(draft: &mut Draft<T>, stream: StreamId, mut wanted: HashSet<i64>) -> Result<BTreeMap<i64, T>> {
    let own = draft.files.iter().filter(|file| file.stream == stream).cloned();
    let (store, mut taken) = (draft.table.store, BTreeMap::new());
    for file in own.sorted_by_key(|file| (file.standing, file.period.map(|period| period.last))).rev() {
        let is_open = file.standing == Standing::Open;
        if !is_open && wanted.is_empty() {
            break;
        }
        let reader = FileReader::open(store, &file)?;
        let is_taken = |id: &i64| is_open || wanted.contains(id);
        let picks = reader.pick(&[T::ID], |batch| batch.numbers(T::ID).values().iter().map(is_taken).collect())?;
        for life in reader.rows_at::<T>(Some(&picks))? {
            wanted.remove(&life.id());
            taken.insert(life.id(), life);
        }
        draft.delete(&reader, &picks)?;
    }
    Ok(taken)
}
