//! One group's window, from its rows to its rows in the tables: select, cluster, track, describe.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;

use super::EngineSettings;
use crate::cluster::{Clustering, Definer, Input, Label, Placement};
use crate::fits::{RoundReport, Selection};
use crate::kinds::{Gathered, Kind, Row, Rows};
use crate::matrix::{ColumnIx, Ix, RowIx};
use crate::model::{ClusterId, Stage, Text, Time};
use crate::tables::{ClusterRow, DefiningCell, FeatureRow, MemberRow, Role, RoundCell, Snapshot, WindowRow};
use crate::track::{self, Identity, Move, Past, RowKey};
use crate::window::{ClosedBy, Shape, Window};

const MOST_COLUMNS_TO_SHARE: usize = 32;

/// What is known of a window before it is analysed.
pub(super) struct Heading<'a> {
    pub settings: &'a EngineSettings,
    pub window: Window,
    pub group: &'a Text,
    pub partial: bool,
    pub cause: ClosedBy,
    pub delayed: usize,
    pub previous_end: Option<Time>,
}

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
    let selection = timings.measure(Stage::Fits, || method.selector.select(&rows.patterns.matrix));

    let keys: Vec<_> = rows.rows.iter().map(|row| RowKey::of(&row.id)).collect();
    // An id that comes again after the previous window is another event, unless it names a series.
    let may_be_old = |row: &Row| row.series.is_some() || Some(row.time) < heading.previous_end;
    let before: Vec<_> =
        rows.rows.iter().zip(&keys).map(|(row, key)| past.rows.get(key).copied().filter(|_| may_be_old(row))).collect();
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
        let supports = rows.patterns.supports();
        let found =
            Found { heading, rows, selection: &selection, clustering: &clustering, identities, before, supports };

        snapshot.windows.push(found.window_row(labels.iter().flatten().count()));
        let Snapshot { clusters, members, .. } = snapshot;
        // The members stay on this thread, whose allocator has just got the clustering's memory back.
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| clusters.extend(found.cluster_rows(kind)));
            members.extend(found.member_rows());
        });
        snapshot.features.extend(found.feature_rows());
        if heading.settings.shape != Shape::All {
            let ids = found.identities.iter().map(|identity| identity.id).collect();
            *past = Past { ids, signatures: clustering.signatures, rows: keys.into_iter().zip(labels).collect() };
        }
    });
}

fn placement(clustering: &Clustering, row: &Row) -> Placement {
    row.pattern.map_or_else(Placement::Out, |pattern| clustering.placements[pattern.index()])
}

struct Found<'a> {
    heading: &'a Heading<'a>,
    rows: &'a Rows,
    selection: &'a Selection,
    clustering: &'a Clustering,
    identities: Vec<Identity>,
    /// For each row, its place in the previous window, if it was in it.
    before: Vec<Option<Option<Label>>>,
    supports: Vec<u32>,
}

impl Found<'_> {
    fn window_row(&self, assigned: usize) -> WindowRow {
        let Heading { settings, window, group, partial, cause, delayed, .. } = *self.heading;
        WindowRow {
            window_start: window.start,
            window_end: window.end,
            group_key: group.clone(),
            row_count: self.rows.rows.len() as i64,
            assigned_count: assigned as i64,
            cluster_count: self.identities.len() as i64,
            rounds: self.selection.rounds.iter().map(round_cell).collect(),
            partial,
            closed_by: cause,
            kind: settings.kind,
            timezone: settings.zone.iana_name().unwrap_or("UTC").into(),
            matrix_rows: self.rows.patterns.count() as i64,
            matrix_columns: self.rows.patterns.features.len() as i64,
            delayed_count: delayed as i64,
            profile_steps: (!self.rows.steps.is_empty()).then(|| self.rows.steps.as_slice().into()),
        }
    }

    fn gather(&self) -> Vec<Gathered> {
        let mut clusters: Vec<_> = self.identities.iter().map(|_| Gathered::default()).collect();
        for (pattern, placement) in self.clustering.placements.iter().enumerate() {
            if let Some(label) = placement.label() {
                clusters[label.index()].patterns.push(RowIx::new(pattern));
            }
        }
        let mut scored = vec![Vec::new(); clusters.len()];
        for (at, row) in self.rows.rows.iter().enumerate() {
            if let Placement::In { label, score } = placement(self.clustering, row) {
                scored[label.index()].push((score, at));
            }
        }
        let mut definer = Definer::new(&self.rows.patterns, &self.supports);
        for (cluster, mut scored) in clusters.iter_mut().zip(scored) {
            scored.sort_by(|a, b| b.0.total_cmp(&a.0));
            cluster.members = scored.into_iter().map(|(_, at)| at).collect();
            cluster.defining = definer.define(&cluster.patterns);
        }
        clusters
    }

    /// Largest first.
    fn cluster_rows<K: Kind>(&self, kind: &K) -> Vec<ClusterRow> {
        let patterns = &self.rows.patterns;
        let row = |(cluster, identity): (Gathered, &Identity)| {
            let description = kind.describe(self.rows, &cluster);
            let features = cluster.defining.iter().map(|defining| DefiningCell {
                name: patterns.features[defining.column.index()].name.clone(),
                support: defining.support.into(),
                lift: defining.lift,
            });
            ClusterRow {
                window_start: self.heading.window.start,
                window_end: self.heading.window.end,
                group_key: self.heading.group.clone(),
                cluster_id: identity.id,
                label: description.label,
                size: cluster.members.len() as i64,
                distinct_rows: patterns.distinct(&cluster.patterns) as i64,
                new_rows: cluster.members.iter().filter(|&&member| self.before[member].is_none()).count() as i64,
                status: identity.status,
                parents: identity.parents.as_slice().into(),
                features: features.collect(),
                examples: description.examples.into(),
                profile: description.profile.map(Arc::from),
                on_share: description.on_share,
            }
        };
        let mut rows: Vec<_> = self.gather().into_iter().zip(&self.identities).map(row).collect();
        rows.sort_by_key(|row| (Reverse(row.size), row.cluster_id));
        rows
    }

    /// The names of each pattern's selected feature values.
    fn selected_names(&self) -> Vec<Arc<[Text]>> {
        let patterns = &self.rows.patterns;
        let mut selected = vec![false; patterns.features.len()];
        self.selection.columns.iter().for_each(|column| selected[column.index()] = true);
        // With few columns, as meters have, most patterns can share their list.
        let few_columns = self.selection.columns.len() <= MOST_COLUMNS_TO_SHARE;
        let (mut held, mut shared) = (Vec::new(), HashMap::<Vec<ColumnIx>, Arc<[Text]>>::default());
        let lists = patterns.matrix.lines().map(|columns| {
            held.clear();
            held.extend(columns.iter().filter(|column| selected[column.index()]));
            let names =
                || held.iter().map(|column: &ColumnIx| patterns.features[column.index()].name.clone()).collect();
            match shared.get(&held) {
                Some(list) => list.clone(),
                None if few_columns => shared.entry(held.clone()).or_insert_with(names).clone(),
                None => names(),
            }
        });
        lists.collect()
    }

    fn member_rows(&self) -> impl Iterator<Item = MemberRow> {
        let (names, no_names) = (self.selected_names(), Arc::<[Text]>::default());
        let mut in_core = vec![false; self.rows.patterns.count()];
        self.selection.core.iter().for_each(|pattern| in_core[pattern.index()] = true);
        self.rows.rows.iter().zip(&self.before).map(move |(row, before)| {
            let pattern = row.pattern.ok().map(Ix::index);
            let (cluster_id, role, reason, score) = match placement(self.clustering, row) {
                Placement::In { label, score } => {
                    let role =
                        if pattern.is_some_and(|pattern| in_core[pattern]) { Role::Core } else { Role::Assigned };
                    (Some(self.identities[label.index()].id), role, None, Some(score.into()))
                }
                Placement::Out(reason) => (None, Role::Unassigned, Some(reason), None),
            };
            let point = pattern.and_then(|pattern| *self.clustering.coordinates.get(pattern)?);
            let series = row.series.as_deref().cloned().unwrap_or_default();
            MemberRow {
                window_start: self.heading.window.start,
                window_end: self.heading.window.end,
                group_key: self.heading.group.clone(),
                id: row.id.clone(),
                event_time: row.time.known(),
                first_seen: before.is_none(),
                cluster_id,
                role,
                reason,
                score,
                features: pattern.map_or(&no_names, |pattern| &names[pattern]).clone(),
                x: point.map(|[x, _]| x.into()),
                y: point.map(|[_, y]| y.into()),
                kept: row.kept.clone(),
                entity: series.entity,
                local_date: series.local_date,
                readings: series.readings,
                total_kwh: series.total_kwh,
                base_kwh: series.base_kwh,
                expected_kwh: series.expected_kwh,
                unusual: series.unusual,
                slots: series.slots,
                unknown_kwh: series.unknown_kwh,
                ignored_readings: series.ignored_readings,
            }
        })
    }

    fn feature_rows(&self) -> impl Iterator<Item = FeatureRow> {
        self.selection.columns.iter().map(|column| FeatureRow {
            window_start: self.heading.window.start,
            window_end: self.heading.window.end,
            group_key: self.heading.group.clone(),
            name: self.rows.patterns.features[column.index()].name.clone(),
            support: self.supports[column.index()].into(),
        })
    }
}

fn round_cell(report: &RoundReport) -> RoundCell {
    RoundCell {
        axis: report.axis,
        coverage: report.round.coverage.get(),
        threshold: report.threshold as i64,
        depth: report.round.depth.get().into(),
        order: report.round.order,
        rows: report.rows as i64,
        columns: report.columns as i64,
        coverage_reached: report.coverage_reached,
    }
}
