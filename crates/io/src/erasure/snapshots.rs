//! Taking forgotten rows out of the windows' snapshots.
//!
//! `members` is rewritten last, and the other files are recounted from it. So an erasure that is cut short finds the
//! window again, and changes nothing twice.

use std::collections::BTreeSet;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, BooleanArray, RecordBatch};
use bytes::Bytes;
use fitstream_core::kinds::posts::folded;
use fitstream_core::model::{ClusterId, Forgotten, KindName, RowKey, Text, Time};
use fitstream_core::tables::{ClusterRow, DefiningCell, FeatureRow, MemberRow, Table, TableName, WindowRow};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::traces::{Found, Traces, are_forgotten};
use crate::error::{Error, Result};
use crate::runtime::concurrently;
use crate::store::Store;
use crate::tables::codec::Opened;
use crate::tables::{FileName, file_names, from_parquet, rows_of, to_parquet};

/// A window that has, or may have had, a forgotten row.
pub struct Touched {
    name: FileName,
    /// Empty if the user has deleted its `members`.
    pub erased: Vec<MemberRow>,
}

fn filtered(batch: &RecordBatch, marks: impl IntoIterator<Item = bool>) -> Result<RecordBatch, String> {
    let marks = BooleanArray::from(marks.into_iter().collect_vec());
    arrow_select::filter::filter_record_batch(batch, &marks).map_err(|error| error.to_string())
}

fn member_rows(batch: &RecordBatch) -> Result<Vec<MemberRow>, String> {
    rows_of(batch).ok_or_else(|| "its columns are not those of `members`".to_owned())
}

/// `None` if the file is gone.
fn decoded<U>(store: &Store, path: &str, decode: impl FnOnce(Bytes) -> Result<U, String>) -> Result<Option<U>> {
    store.read(path)?.map(decode).transpose().map_err(|why| Error::output(store.place(path), why))
}

/// The windows whose `members` has a forgotten row.
pub fn with_members(store: &Store, forgotten: &Forgotten) -> Result<Vec<Touched>> {
    let erased_in = |file: Bytes| {
        let mut keys = Opened::new(file.clone())?.batches(Some(&["id", "entity"]))?;
        let has_any =
            keys.by_ref().map_ok(|keys| are_forgotten(&keys, forgotten).contains(&true)).find(|it| *it != Ok(false));
        if has_any.transpose()?.is_none() {
            return Ok(Vec::new());
        }
        let erased = |batch: RecordBatch| member_rows(&filtered(&batch, are_forgotten(&batch, forgotten))?);
        Opened::new(file)?.batches(None)?.map(|batch| erased(batch?)).flatten_ok().collect()
    };
    let look = |name: FileName| {
        let erased = decoded(store, &name.path(TableName::Members), erased_in)?.filter(|rows| !rows.is_empty());
        Ok(erased.map(|erased| Touched { name, erased }))
    };
    concurrently(file_names(store, TableName::Members)?, look).into_iter().flatten_ok().collect()
}

/// The windows that have lost their `members`, and whose end `may_have_held` a forgotten row.
pub fn without_members(store: &Store, may_have_held: impl Fn(Time) -> bool) -> Result<Vec<Touched>> {
    let whole: BTreeSet<_> = file_names(store, TableName::Members)?.into_iter().collect();
    let others = [file_names(store, TableName::Clusters)?, file_names(store, TableName::Features)?].concat();
    let bare = others.into_iter().filter(|name| !whole.contains(name) && name.window_end().is_some_and(&may_have_held));
    Ok(bare.sorted().dedup().map(|name| Touched { name, erased: Vec::new() }).collect())
}

/// What is left in a window.
#[derive(Default)]
struct Survivors {
    /// Rows and assigned rows, by group.
    groups: HashMap<Text, (i64, i64)>,
    ids: HashSet<RowKey>,
    sizes: HashMap<ClusterId, i64>,
    supports: HashMap<(Text, Text), i64>,
}

impl Survivors {
    fn count(&mut self, members: &RecordBatch) {
        let (keys, lists) = (members["group_key"].as_string::<i32>(), members["features"].as_list::<i32>());
        let (clusters, names) = (members["cluster_id"].as_primitive::<Int64Type>(), lists.values().as_string::<i32>());
        self.ids.extend(members["id"].as_string::<i32>().iter().flatten().map(RowKey::of));
        clusters.iter().flatten().for_each(|id| *self.sizes.entry(ClusterId(id)).or_default() += 1);
        for (key, rows) in &(0..members.num_rows()).chunk_by(|&row| keys.value(row)) {
            let ((all, assigned), mut supports) =
                (self.groups.entry(key.into()).or_default(), HashMap::<_, i64>::default());
            for row in rows {
                (*all, *assigned) = (*all + 1, *assigned + i64::from(clusters.is_valid(row)));
                let own = lists.offsets()[row]..lists.offsets()[row + 1];
                own.for_each(|at| *supports.entry(names.value(at as usize)).or_default() += 1);
            }
            supports
                .into_iter()
                .for_each(|(name, more)| *self.supports.entry((key.into(), name.into())).or_default() += more);
        }
    }
}

/// The words of a window, as they bear on what is to go.
#[derive(Default)]
pub struct Words {
    /// All that it names.
    pub named: HashSet<Text>,
    /// Those that may be of forgotten rows alone, whatever their texts are.
    pub suspect: HashSet<Text>,
    /// Those that other rows have.
    pub shared: HashSet<Text>,
}

/// The forgotten rows' texts, by group and id.
pub type Texts<'a> = HashMap<(&'a Text, &'a Text), &'a Text>;

impl Touched {
    fn rows<T: Table>(&self, store: &Store) -> Result<Vec<T>> {
        Ok(decoded(store, &self.name.path(T::NAME), from_parquet)?.unwrap_or_default())
    }

    fn survivors(&self, store: &Store, forgotten: &Forgotten) -> Result<Option<Survivors>> {
        decoded(store, &self.name.path(TableName::Members), |file| {
            let mut left = Survivors::default();
            for batch in Opened::new(file)?.batches(Some(&["group_key", "id", "entity", "cluster_id", "features"]))? {
                let batch = batch?;
                left.count(&filtered(&batch, are_forgotten(&batch, forgotten).into_iter().map(|it| !it))?);
            }
            Ok(left)
        })
    }

    fn erased_from(&self, cluster: &ClusterRow) -> impl Iterator<Item = &MemberRow> + use<'_> {
        let id = Some(cluster.cluster_id);
        self.erased.iter().filter(move |row| row.cluster_id == id)
    }

    pub fn words(&self, store: &Store, forgotten: &Forgotten, texts: &Texts) -> Result<Words> {
        let mut words = Words::default();
        for cluster in self.rows::<ClusterRow>(store)? {
            let unread =
                self.erased_from(&cluster).filter(|row| !texts.contains_key(&(&row.group_key, &row.id))).count();
            words.named.extend(cluster.features.iter().map(|it| it.name.clone()));
            words
                .suspect
                .extend(cluster.features.iter().filter(|it| it.support <= unread as i64).map(|it| it.name.clone()));
        }
        words.named.extend(self.rows::<FeatureRow>(store)?.into_iter().map(|row| row.name));
        // A text shows the words of other rows sooner than `members` does.
        if self.erased.iter().any(|row| !texts.contains_key(&(&row.group_key, &row.id))) {
            let left = self.survivors(store, forgotten)?.unwrap_or_default();
            words.shared.extend(left.supports.into_keys().map(|(_, name)| name));
        }
        Ok(words)
    }

    fn change<T: Table + Clone + PartialEq>(&self, store: &Store, mut keeps: impl FnMut(&mut T) -> bool) -> Result<()> {
        let path = self.name.path(T::NAME);
        let changed = |file: &Bytes| {
            let before: Vec<T> = from_parquet(file.clone()).map_err(|why| Error::output(store.place(&path), why))?;
            let mut after = before.clone();
            after.retain_mut(&mut keeps);
            Ok((after != before).then(|| to_parquet(&after)))
        };
        store.update(&path, changed).map(drop)
    }

    pub fn erase(&self, store: &Store, traces: &Traces, found: &[Found], texts: &Texts) -> Result<()> {
        let left = if self.erased.is_empty() { None } else { self.survivors(store, traces.forgotten)? };
        // Where a post's text is not known, any example of its cluster may be that text.
        let unread: HashSet<_> = match &left {
            Some(_) => self
                .erased
                .iter()
                .filter(|it| !texts.contains_key(&(&it.group_key, &it.id)))
                .map(|it| it.cluster_id)
                .collect(),
            None => found.iter().filter(|row| row.text.is_none()).map(|row| row.cluster).collect(),
        };
        self.change(store, |cluster: &mut ClusterRow| {
            let is_doubtful = traces.kind == KindName::Posts && unread.contains(&Some(cluster.cluster_id));
            // With `output.text = false`, the examples are the ids of other rows.
            let may_be_text = |it: &Text| left.as_ref().is_none_or(|left| !left.ids.contains(&RowKey::of(it)));
            let goes = |it: &&Text| traces.is_example(it) || (is_doubtful && may_be_text(it));
            cluster.examples = cluster.examples.iter().filter(|it| !goes(it)).cloned().collect();
            cluster.label = traces.cleaned(&cluster.label).unwrap_or_else(|| cluster.label.clone());
            cluster.features = traces.without_lone_words(&cluster.features);
            let size =
                left.as_ref().map_or(cluster.size, |left| left.sizes.get(&cluster.cluster_id).copied().unwrap_or(0));
            if size < cluster.size {
                self.shrink(cluster, size, texts);
            }
            size > 0
        })?;
        self.change(store, |feature: &mut FeatureRow| {
            let support =
                |left: &Survivors| left.supports.get(&(feature.group_key.clone(), feature.name.clone())).copied();
            feature.support = left.as_ref().map_or(feature.support, |left| support(left).unwrap_or(0));
            feature.support > 0 && (left.is_some() || !traces.lone_words.contains(&feature.name))
        })?;
        let Some(left) = left else { return Ok(()) };
        let clusters = self.rows::<ClusterRow>(store)?.into_iter().counts_by(|cluster| cluster.group_key);
        self.change(store, |window: &mut WindowRow| {
            (window.row_count, window.assigned_count) = left.groups.get(&window.group_key).copied().unwrap_or_default();
            window.cluster_count = clusters.get(&window.group_key).map_or(0, |&count| count as i64);
            true
        })?;
        store.sync()?;
        let path = self.name.path(TableName::Members);
        let without =
            |batch: RecordBatch| filtered(&batch, are_forgotten(&batch, traces.forgotten).into_iter().map(|it| !it));
        let rewritten = |file: &Bytes| Opened::new(file.clone())?.rewritten(without, None).map(Some);
        store.update(&path, |file| rewritten(file).map_err(|why| Error::output(store.place(&path), why))).map(drop)
    }

    fn shrink(&self, cluster: &mut ClusterRow, size: i64, texts: &Texts) {
        let erased =
            self.erased_from(cluster).map(|row| (row, texts.get(&(&row.group_key, &row.id)).map(|it| folded(it))));
        let erased = erased.collect_vec();
        let recounted = |cell: &DefiningCell| {
            let has_it = |(row, text): &&(&MemberRow, Option<String>)| {
                row.features.contains(&cell.name) || text.as_ref().is_some_and(|text| text.contains(&*cell.name))
            };
            DefiningCell {
                support: size.min(cell.support - erased.iter().filter(has_it).count() as i64),
                ..cell.clone()
            }
        };
        let features = cluster.features.iter().map(recounted).filter(|cell| cell.support > 0).collect();
        let new_rows = cluster.new_rows - erased.iter().filter(|(row, _)| row.first_seen).count() as i64;
        *cluster =
            ClusterRow { size, features, new_rows, distinct_rows: cluster.distinct_rows.min(size), ..cluster.clone() };
    }
}
