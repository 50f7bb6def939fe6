//! The tables that come out, with the columns and types that they have in an output.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use fitstream_core::tables::{BLOCK_ROWS, Block, Cell, Snapshot, StoryRow};
use fitstream_io::tables::plain_batch;
use itertools::Itertools;
use rayon::prelude::*;

/// It has a batch even without a row, so that its columns are known.
pub type Table = Vec<RecordBatch>;
pub type Tables = Vec<(&'static str, Table)>;

pub fn of_blocks<T: Cell>(blocks: &[Block<T>]) -> Table {
    match blocks {
        [] => vec![plain_batch(&Block::<T>::of_rows(&[]))],
        some => some.par_iter().map(plain_batch).collect(),
    }
}

pub fn of_rows<T: Cell>(rows: &[T]) -> Table {
    of_blocks(&rows.chunks(BLOCK_ROWS).map(Block::of_rows).collect_vec())
}

pub fn of_columns<const COUNT: usize>(columns: [(&str, ArrayRef); COUNT]) -> Table {
    vec![RecordBatch::try_from_iter_with_nullable(columns.map(|(name, it)| (name, it, true))).expect("one length")]
}

pub fn of_numbers(name: &str, numbers: impl IntoIterator<Item = Option<i64>>) -> Table {
    of_columns([(name, Arc::new(arrow_array::Int64Array::from_iter(numbers)))])
}

/// The rows of all these windows together.
pub fn of_snapshots(snapshots: Vec<Snapshot>) -> Tables {
    let mut all = Snapshot::default();
    for Snapshot { windows, clusters, members, features, stories, alerts, meters, changes, .. } in snapshots {
        all.windows.extend(windows);
        all.clusters.extend(clusters);
        all.members.extend(members);
        all.features.extend(features);
        all.stories.extend(stories.into_iter().map(|story| StoryRow { row_count: story.peak_size, ..story }));
        all.alerts.extend(alerts);
        (all.meters, all.changes) = (meters, changes);
    }
    vec![
        ("windows", of_rows(&all.windows)),
        ("clusters", of_rows(&all.clusters)),
        ("members", of_blocks(&all.members)),
        ("features", of_rows(&all.features)),
        ("stories", of_rows(&all.stories)),
        ("alerts", of_rows(&all.alerts)),
        ("meters", of_rows(&all.meters)),
        ("changes", of_rows(&all.changes)),
    ]
}
