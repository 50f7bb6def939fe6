//! One group's window, from its rows to its rows in the tables: select, cluster, track, describe.

use super::findings::{Findings, Heading, placement};
use super::members;
use crate::cluster::Input;
use crate::kinds::{Kind, Row, Rows};
use crate::matrix::Ix;
use crate::model::{ClusterId, Stage};
use crate::pool::Threads;
use crate::tables::{Snapshot, append};
use crate::track::{self, Move, Past, RowKey};
use crate::window::Shape;

/// Adds the window to `snapshot`, and makes it the `past` of the next one.
pub(super) fn analyse<K: Kind>(
    kind: &K,
    rows: &Rows,
    heading: &Heading,
    past: &mut Past,
    next_cluster: &mut ClusterId,
    snapshot: &mut Snapshot,
) {
    let (method, timings) = (kind.method(), &heading.settings.timings);
    let threads = Threads::for_rows(rows.rows.len());
    let select = || timings.measure(Stage::Fits, || method.selector.select(&rows.patterns.matrix));
    let look_back = || {
        let keys: Vec<_> = rows.rows.iter().map(|row| RowKey::of(&row.id)).collect();
        // An id that comes again after the previous window is another event, unless it names a series.
        let may_be_old = |row: &Row| row.series.is_some() || Some(row.time) < heading.previous_end;
        let before: Vec<_> = rows
            .rows
            .iter()
            .zip(&keys)
            .map(|(row, key)| past.rows.get(key).copied().filter(|_| may_be_old(row)))
            .collect();
        (keys, before, rows.patterns.supports())
    };
    let (selection, (keys, before, supports)) = threads.both(select, look_back);
    let mut previous_labels = vec![None; rows.patterns.count()];
    for (row, before) in rows.rows.iter().zip(&before) {
        if let (Ok(pattern), Some(Some(label))) = (row.pattern, before) {
            previous_labels[pattern.index()] = Some(*label);
        }
    }
    let input = Input {
        patterns: &rows.patterns,
        selection: &selection,
        previous: &past.signatures,
        previous_labels: &previous_labels,
    };
    let clustering = timings.measure(Stage::Cluster, || method.clusterer.cluster(&input));

    timings.measure(Stage::Describe, || {
        let labels: Vec<_> = rows.rows.iter().map(|row| placement(&clustering, row).label()).collect();
        let mut sizes = vec![0; clustering.signatures.len()];
        labels.iter().flatten().for_each(|label| sizes[label.index()] += 1);
        let moves = before.iter().zip(&labels).filter_map(|(&before, &to)| Some(Move { from: before?, to }));
        let identities = track::identify(past, &clustering.signatures, &sizes, moves, next_cluster);
        let found =
            Findings { heading, rows, selection: &selection, clustering: &clustering, identities, before, supports };

        snapshot.windows.push(found.window_row(labels.iter().flatten().count()));
        snapshot.features.extend(found.feature_rows());
        let has_a_next = heading.settings.shape != Shape::All;
        let remember = || has_a_next.then(|| keys.into_iter().zip(labels).collect());
        let tables = || threads.both(|| found.cluster_rows(kind), || members::blocks(&found));
        let ((clusters, members), remembered) = threads.both(tables, remember);
        snapshot.clusters.extend(clusters);
        members.into_iter().for_each(|block| append(&mut snapshot.members, block));
        if let Some(rows) = remembered {
            let ids = found.identities.iter().map(|identity| identity.id).collect();
            *past = Past { ids, signatures: clustering.signatures, rows };
        }
    });
}
