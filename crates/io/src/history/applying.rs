//! Committing a checkpoint's changes to the tables, each exactly once.

use std::collections::BTreeMap;

use fitstream_core::kinds::Standing;
use fitstream_core::model::{ClusterId, StreamId};
use fitstream_core::tables::{HistoryRow, HistoryTable, TimelineRow, TopicRow, WindowRow};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::History;
use super::delta::{DeltaTable, Edit, Mark, Version};
use super::draft::Draft;
use super::files::DataFile;
use super::reading::{Batch, FileReader, Picks};
use super::recorder::{Changes, Step};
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

/// How many rows each cluster has lost to later windows.
type Losses = HashMap<ClusterId, i64>;

impl Changes {
    fn mark(&self) -> Option<(Mark, u64)> {
        Some((Mark::Stream(self.stream), self.checkpoint))
    }

    fn are_in<T: HistoryTable>(&self, table: &DeltaTable<T>, version: &Version) -> Result<bool> {
        Ok(table.mark(version, Mark::Stream(self.stream))? >= Some(self.checkpoint))
    }

    fn staged(&self) -> impl Iterator<Item = &DataFile> {
        let rows = self.rows.iter().flat_map(|step| &step.files);
        rows.chain(&self.timeline).chain(&self.windows).chain(&self.whole_topics).chain(&self.topic_updates)
    }
}

impl History {
    /// Doing so again, or in two processes at once, changes nothing.
    pub fn apply(&self, changes: &Changes) -> Result<()> {
        let rows = || self.merge_rows(changes);
        let timeline = || self.append::<TimelineRow>(changes, &changes.timeline);
        let parts: Vec<&(dyn Fn() -> Result<()> + Sync)> = vec![&rows, &timeline];
        // `windows` is the last, so that a window that it has is in all the others.
        let applied = concurrently(parts, |part| part()).into_iter().collect::<Result<()>>();
        match applied.and_then(|()| self.append::<WindowRow>(changes, &changes.windows)) {
            // Staged files are removed only once they have been applied, so the user has removed history since.
            Err(Error::Vanished { place }) if changes.staged().any(|it| self.store.place(&it.path) == place) => Ok(()),
            applied => applied,
        }
    }

    fn append<T: HistoryTable>(&self, changes: &Changes, staged: &[DataFile]) -> Result<()> {
        let table = self.table::<T>();
        table.edit(|base| {
            if staged.is_empty() || changes.are_in(&table, base)? {
                // All tables exist from the first window on, if only without rows.
                return Ok(base.number().is_none().then(Edit::default));
            }
            let mut draft = Draft::new(&table, base);
            staged.iter().try_for_each(|file| draft.add_staged(file))?;
            Ok(draft.finish(changes.mark()))
        })
    }

    /// `topics` is committed first, while `rows` still shows what its clusters are about to lose.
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
            self.merge_topics(changes, &losses)?;
            Ok(draft.finish(changes.mark()))
        })
    }

    fn merge_topics(&self, changes: &Changes, losses: &Losses) -> Result<()> {
        let table = self.table::<TopicRow>();
        table.edit(|base| {
            if (changes.windows.is_empty() && base.number().is_some()) || changes.are_in(&table, base)? {
                return Ok(None);
            }
            let mut draft = Draft::new(&table, base);
            let mut updates = Vec::<TopicRow>::new();
            for file in &changes.topic_updates {
                updates.extend(FileReader::open(&self.store, file)?.rows_at(None)?);
            }
            let born: HashSet<_> =
                updates.iter().filter(|it| it.first_window.is_some()).map(|it| it.cluster_id).collect();
            let wanted =
                updates.iter().map(|it| it.cluster_id).chain(losses.keys().copied()).filter(|id| !born.contains(id));
            let mut topics = take_topics(&mut draft, changes.stream, wanted.collect())?;
            for update in updates {
                match topics.get_mut(&update.cluster_id) {
                    Some(topic) => topic.extend(update),
                    None => _ = topics.insert(update.cluster_id, update),
                }
            }
            for (id, lost) in losses {
                topics.entry(*id).and_modify(|topic| topic.row_count = (topic.row_count - lost).max(0));
            }
            let last_window = changes.windows.iter().filter_map(|file| file.period).map(|period| period.last).max();
            let (open, ended): (Vec<_>, Vec<_>) =
                topics.into_values().partition(|it| Some(it.last_window) >= last_window);
            draft.add_rows((changes.stream, Standing::Open), &open)?;
            draft.add_rows((changes.stream, Standing::Settled), &ended)?;
            changes.whole_topics.iter().try_for_each(|file| draft.add_staged(file))?;
            Ok(draft.finish(changes.mark()))
        })
    }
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
        reader.read(Some(&["group_key", "id", "cluster_id"]), None, |batch| {
            let rows = keys(&batch).zip(batch.numbers("cluster_id")).enumerate();
            for (at, (_, cluster)) in rows.filter(|(_, (key, _))| new.contains(key)) {
                replaced.push(batch.first + at);
                cluster.filter(|_| !step.is_revision).inspect(|&id| *losses.entry(ClusterId(id)).or_default() += 1);
            }
            Ok(())
        })?;
        draft.delete(&reader, &replaced)?;
    }
    Ok(())
}

/// Takes the stream's open topics out of the table, and the wanted ones that had seemed to end.
fn take_topics(
    draft: &mut Draft<TopicRow>,
    stream: StreamId,
    mut wanted: HashSet<ClusterId>,
) -> Result<BTreeMap<ClusterId, TopicRow>> {
    let own = draft.files.iter().filter(|file| file.stream == stream).cloned();
    let (store, mut taken) = (draft.table.store, BTreeMap::new());
    for file in own.sorted_by_key(|file| (file.standing, file.period.map(|period| period.last))).rev() {
        let is_open = file.standing == Standing::Open;
        if !is_open && wanted.is_empty() {
            break;
        }
        let reader = FileReader::open(store, &file)?;
        let is_taken = |&id: &i64| is_open || wanted.contains(&ClusterId(id));
        let picks = reader
            .pick(&["cluster_id"], |batch| batch.numbers("cluster_id").values().iter().map(is_taken).collect())?;
        for topic in reader.rows_at::<TopicRow>(Some(&picks))? {
            wanted.remove(&topic.cluster_id);
            taken.insert(topic.cluster_id, topic);
        }
        draft.delete(&reader, &picks)?;
    }
    Ok(taken)
}
