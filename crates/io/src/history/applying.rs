//! Committing a checkpoint's changes to the tables, each exactly once.

use fitstream_core::kinds::Standing;
use fitstream_core::model::StreamId;
use fitstream_core::tables::{
    AlertRow, ChangeRow, HistoryRow, HistoryTable, Keyed, Lifetime, MeterRow, StoryRow, TimelineRow, TopicRow,
    WindowRow,
};
use fitstream_core::track::stories::Merger;
use foldhash::HashSet;
use itertools::Itertools;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::delta::{DeltaTable, Edit, Mark, Version};
use super::draft::Draft;
use super::files::DataFile;
use super::lifetimes::{RowCounts, StagedLives};
use super::reading::{Batch, FileReader, Picks};
use super::recorder::{Changes, Step};
use super::{History, mergers, replacing};
use crate::error::{Error, Result};
use crate::runtime::concurrently;
use crate::store::Store;

const KEY: &[&str] = &["group_key", "id"];

/// A row's group and id, hashed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key(u128);

fn keys(batch: &Batch) -> impl Iterator<Item = Key> {
    let pairs = batch.texts("group_key").iter().flatten().zip(batch.texts("id").iter().flatten());
    pairs.map(|(group, id)| Key(xxh3_128_with_seed(id.as_bytes(), xxh3_64(group.as_bytes()))))
}

fn keys_of(store: &Store, files: &[DataFile], is_wanted: impl Fn(&Key) -> bool) -> Result<HashSet<Key>> {
    let mut found = HashSet::default();
    for file in files {
        FileReader::open(store, file)?.read(Some(KEY), None, |batch| {
            found.extend(keys(&batch).filter(&is_wanted));
            Ok(())
        })?;
    }
    Ok(found)
}

/// How many rows each cluster and story has lost to later windows.
#[derive(Default)]
struct Losses {
    clusters: RowCounts,
    stories: RowCounts,
}

impl Changes {
    fn mark(&self) -> Option<(Mark, u64)> {
        Some((Mark::Stream(self.stream), self.checkpoint))
    }

    fn are_in<T: HistoryTable>(&self, table: &DeltaTable<T>, version: &Version) -> Result<bool> {
        Ok(table.mark(version, Mark::Stream(self.stream))? >= Some(self.checkpoint))
    }

    fn staged(&self) -> impl Iterator<Item = &DataFile> {
        let rows = self.rows.iter().flat_map(|step| &step.files);
        rows.chain(&self.timeline)
            .chain(&self.windows)
            .chain(&self.alerts)
            .chain(&self.meters)
            .chain(&self.meter_changes)
            .chain(self.topics.files())
            .chain(self.stories.files())
    }
}

impl History {
    /// Doing so again, or in two processes at once, changes nothing.
    pub fn apply(&self, changes: &Changes) -> Result<()> {
        let rows = || self.merge_rows(changes);
        let timeline = || self.append::<TimelineRow>(changes, &changes.timeline, &changes.mergers);
        let alerts = || self.append::<AlertRow>(changes, &changes.alerts, &changes.mergers);
        let meters = || self.replace::<MeterRow>(changes, &changes.meters);
        let meter_changes = || self.replace::<ChangeRow>(changes, &changes.meter_changes);
        // `windows` is the last, so that a window that it has is in all the others.
        let applied = match changes.meters.is_empty() {
            true => all_of(&[&rows, &timeline, &alerts]),
            false => all_of(&[&rows, &timeline, &alerts, &meters, &meter_changes]),
        };
        match applied.and_then(|()| self.append::<WindowRow>(changes, &changes.windows, &[])) {
            // Staged files are removed only once they have been applied, so the user has removed history since.
            Err(Error::Vanished { place }) if changes.staged().any(|it| self.store.place(&it.path) == place) => Ok(()),
            applied => applied,
        }
    }

    fn append<T: HistoryTable>(&self, changes: &Changes, staged: &[DataFile], mergers: &[Merger]) -> Result<()> {
        let table = self.table::<T>();
        table.edit(|base| {
            if (staged.is_empty() && mergers.is_empty()) || changes.are_in(&table, base)? {
                // All tables exist from the first window on, if only without rows.
                return Ok(base.number().is_none().then(Edit::default));
            }
            let mut draft = Draft::new(&table, base);
            staged.iter().try_for_each(|file| draft.add_staged(file))?;
            mergers::rename(&mut draft, changes.stream, mergers)?;
            Ok(draft.finish(changes.mark()))
        })
    }

    fn replace<T: Keyed>(&self, changes: &Changes, staged: &[DataFile]) -> Result<()> {
        let table = self.table::<T>();
        table.edit(|base| {
            if staged.is_empty() || changes.are_in(&table, base)? {
                return Ok(base.number().is_none().then(Edit::default));
            }
            let mut draft = Draft::new(&table, base);
            replacing::replace(&mut draft, changes.stream, staged).map(|()| draft.finish(changes.mark()))
        })
    }

    /// `topics` and `stories` are committed first, while `rows` still shows what they are about to lose.
    fn merge_rows(&self, changes: &Changes) -> Result<()> {
        let table = self.table::<HistoryRow>();
        table.edit(|base| {
            if changes.are_in(&table, base)? {
                return Ok(None);
            }
            let (mut draft, mut losses) = (Draft::new(&table, base), Losses::default());
            for step in &changes.rows {
                delete_replaced(&mut draft, changes.stream, step, &mut losses)?;
                step.files.iter().try_for_each(|file| draft.add_staged(file))?;
            }
            mergers::rename(&mut draft, changes.stream, &changes.mergers)?;
            self.merge_topics_and_stories(changes, &losses)?;
            Ok(draft.finish(changes.mark()))
        })
    }

    fn merge_lives<T: Lifetime>(
        &self,
        changes: &Changes,
        staged: &StagedLives,
        merge: impl Fn(&mut Draft<T>) -> Result<()>,
    ) -> Result<()> {
        let table = self.table::<T>();
        table.edit(|base| {
            let has_nothing = changes.windows.is_empty() || (staged.files().next().is_none() && base.files.is_empty());
            if has_nothing || changes.are_in(&table, base)? {
                return Ok(base.number().is_none().then(Edit::default));
            }
            let mut draft = Draft::new(&table, base);
            merge(&mut draft).map(|()| draft.finish(changes.mark()))
        })
    }

    fn merge_topics_and_stories(&self, changes: &Changes, losses: &Losses) -> Result<()> {
        let Changes { stream, topics, stories, mergers, .. } = changes;
        let last_window = changes.windows.iter().filter_map(|file| file.period).map(|period| period.last).max();
        let of_topics = || {
            self.merge_lives::<TopicRow>(changes, topics, |draft| {
                let lives = topics.update(draft, *stream, &losses.clusters, [].into_iter())?;
                topics.store(draft, *stream, lives, last_window)?;
                mergers::rename(draft, *stream, mergers)
            })
        };
        let of_stories = || {
            self.merge_lives::<StoryRow>(changes, stories, |draft| {
                let merged = mergers.iter().flat_map(|merger| [merger.gone.0, merger.into.0]);
                let mut lives = stories.update(draft, *stream, &losses.stories, merged)?;
                mergers::absorb(&mut lives, mergers);
                stories.store(draft, *stream, lives, last_window)
            })
        };
        all_of(&[&of_topics, &of_stories])
    }
}

fn all_of(parts: &[&(dyn Fn() -> Result<()> + Sync)]) -> Result<()> {
    concurrently(parts.to_vec(), |part| part()).into_iter().collect()
}

/// Takes the rows that `step` has anew out of the stream's files.
fn delete_replaced(draft: &mut Draft<HistoryRow>, stream: StreamId, step: &Step, losses: &mut Losses) -> Result<()> {
    let meets = |file: &DataFile| step.files.iter().any(|new| new.period.is_some_and(|period| file.may_hold(period)));
    let is_affected = |file: &&DataFile| if step.is_revision { meets(file) } else { file.standing == Standing::Open };
    let affected = draft.files.iter().filter(|file| file.stream == stream).filter(is_affected).cloned().collect_vec();
    if affected.is_empty() {
        return Ok(());
    }
    // The keys of the smaller side are the ones that are held.
    let (store, rows) = (draft.table.store, |files: &[DataFile]| files.iter().map(|file| file.rows).sum::<usize>());
    let old = (rows(&affected) < rows(&step.files)).then(|| keys_of(store, &affected, |_| true)).transpose()?;
    let new = keys_of(store, &step.files, |key| old.as_ref().is_none_or(|old| old.contains(key)))?;
    for file in &affected {
        let (reader, mut replaced) = (FileReader::open(store, file)?, Picks::default());
        reader.read(Some(&["group_key", "id", "cluster_id", "story_id"]), None, |batch| {
            let rows = keys(&batch).zip(batch.numbers("cluster_id").iter().zip(batch.numbers("story_id"))).enumerate();
            for (at, (_, (cluster, story))) in rows.filter(|(_, (key, _))| new.contains(key)) {
                replaced.push(batch.first + at);
                for (id, lost) in [(cluster, &mut losses.clusters), (story, &mut losses.stories)] {
                    id.filter(|_| !step.is_revision).inspect(|&id| *lost.entry(id).or_default() += 1);
                }
            }
            Ok(())
        })?;
        draft.delete(&reader, &replaced)?;
    }
    Ok(())
}
