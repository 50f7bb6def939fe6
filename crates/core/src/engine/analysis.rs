//! One group's window, from its rows to its rows in the tables: select, cluster, track, describe.

use rayon::prelude::*;

use super::findings::{Findings, Heading, placement};
use super::following::{self, Placed, Tracked};
use super::{members, news};
use crate::cluster::{Clusterer, Clustering, Input, Label};
use crate::fits::{Fits, Selection, Selector};
use crate::kinds::{Kind, Rows};
use crate::matrix::{BinaryMatrix, Ix};
use crate::model::{RowKey, Stage, StageObserver, Time};
use crate::pool::Threads;
use crate::tables::{Snapshot, append};
use crate::track::{Past, Unused};

const ROWS_FOR_A_TASK: usize = 8192;

/// Selects and clusters. `before` has where each row was among the clusters of the `past` window.
/// Both are empty for a window that stands alone.
pub fn cluster_window(
    (fits, clusterer): (&Fits, &dyn Clusterer),
    rows: &Rows,
    (past, before): (&Past, &[Option<Option<Label>>]),
    timings: &dyn StageObserver,
) -> (Selection, Clustering) {
    let selection = Stage::Fits.measure(timings, || fits.select(&rows.patterns.matrix));
    let mut previous_labels = vec![None; if before.is_empty() { 0 } else { rows.patterns.count() }];
    for (pattern, before) in rows.pattern_of.iter().zip(before) {
        if let (Ok(pattern), Some(Some(label))) = (pattern, before) {
            previous_labels[pattern.index()] = Some(*label);
        }
    }
    let input = Input {
        patterns: &rows.patterns,
        selection: &selection,
        previous: &past.signatures,
        previous_labels: &previous_labels,
        previous_stories: &past.story_labels(),
    };
    let clustering = Stage::Cluster.measure(timings, || clusterer.cluster(&input));
    (selection, clustering)
}

/// For each row, its place in the previous window, if it was in it. Empty if there was none.
fn look_back(rows: &Rows, past: &mut Past, previous_end: Option<Time>) -> Vec<Option<Option<Label>>> {
    let earlier = std::mem::take(&mut past.rows);
    let before = |at: usize| {
        let row = rows.get(at);
        // An id that comes again after the previous window is another event, unless it names a series.
        let may_be_old = row.series().is_some() || Some(*row.time()) < previous_end;
        may_be_old.then(|| earlier.get(&RowKey::of(row.id())).copied()).flatten()
    };
    let count = if earlier.is_empty() { 0 } else { rows.count() };
    (0..count).into_par_iter().with_min_len(ROWS_FOR_A_TASK).map(before).collect()
}

/// Adds the window to `snapshot`, and makes it the `past` of the next one.
pub(super) fn analyse<K: Kind>(
    kind: &K,
    rows: &mut Rows,
    heading: &Heading,
    past: &mut Past,
    unused: Unused,
    snapshot: &mut Snapshot,
) {
    let (method, timings, threads) = (kind.method(), &*heading.settings.timings, Threads::for_rows(rows.count()));
    let before = look_back(rows, past, heading.previous_end);
    let cluster = || cluster_window((&method.fits, &*method.clusterer), rows, (past, &before), timings);
    let ((selection, clustering), supports) = threads.both(cluster, || rows.patterns.supports());

    Stage::Describe.measure(timings, || {
        let labels: Vec<_> = rows.pattern_of.iter().map(|&pattern| placement(&clustering, pattern).label()).collect();
        let placed = Placed { rows, clustering: &clustering, labels: &labels, before: &before };
        let tracked = following::follow::<K>(placed, (heading.closing, heading.earliest), past, unused);
        let found =
            Findings { heading, rows, selection: &selection, clustering: &clustering, tracked, before, supports };

        snapshot.windows.push(found.window_row(labels.iter().flatten().count()));
        snapshot.features.extend(found.feature_rows());
        let (clusters, begun) = threads.both(|| found.cluster_rows(kind), || members::begin(&found));
        news::tell(&found, &clusters, snapshot);
        snapshot.clusters.extend(clusters);
        // The other columns are the peak of a meter window's memory.
        found.rows.patterns.matrix = BinaryMatrix::new(0);
        let keyed = found.rows.iter().map(|row| RowKey::of(row.id())).zip(labels);
        // Even where no row can be in the next window too, an erasure must find the signatures that it is in.
        let remember = || heading.closing.next_start.map(|_| keyed.collect());
        let (members, remembered) = threads.both(|| members::complete(&found, begun), remember);
        members.into_iter().for_each(|block| append(&mut snapshot.members, block));
        if let Some(rows) = remembered {
            let Tracked { identities, stories, lives, .. } = found.tracked;
            let (ids, remembered) = (identities.iter().map(|it| it.id).collect(), std::mem::take(&mut past.remembered));
            *past = Past { ids, stories, lives, signatures: clustering.signatures, rows, remembered };
        }
    });
}
