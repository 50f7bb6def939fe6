//! What was found in a window, and its rows in `windows`, `clusters` and `features`.

use std::cmp::Reverse;
use std::sync::Arc;

use foldhash::HashMap;
use rayon::prelude::*;

use super::EngineSettings;
use super::following::Tracked;
use crate::cluster::{Clustering, Definer, Label, Placement};
use crate::fits::{RoundReport, Selection};
use crate::kinds::{Closing, Gathered, Kind, LONGEST_EXAMPLE, Rows};
use crate::matrix::{Ix, RowIx, Tally};
use crate::model::wording::abridged;
use crate::model::{Reason, Text, Time, zone_name};
use crate::tables::{ClusterRow, DefiningCell, FeatureRow, RoundCell, WindowRow};
use crate::track::Identity;

/// A cluster's patterns, and its rows with their scores.
type Scored = (Vec<RowIx>, Vec<(f32, u32)>);

/// What is known of a group's window before it is analysed.
pub(super) struct Heading<'a> {
    pub settings: &'a EngineSettings,
    pub closing: Closing,
    pub group: &'a Text,
    pub delayed: usize,
    pub previous_end: Option<Time>,
    /// The time of the stream's first row.
    pub earliest: Option<Time>,
}

pub(super) fn placement(clustering: &Clustering, pattern: Result<RowIx, Reason>) -> Placement {
    pattern.map_or_else(Placement::Out, |pattern| clustering.placements[pattern.index()])
}

pub(super) struct Findings<'a> {
    pub heading: &'a Heading<'a>,
    pub rows: &'a mut Rows,
    pub selection: &'a Selection,
    pub clustering: &'a Clustering,
    pub tracked: Tracked,
    /// For each row, its place in the previous window, if it was in it. Empty if there was none.
    pub before: Vec<Option<Option<Label>>>,
    pub supports: Vec<u32>,
}

impl Findings<'_> {
    pub fn window_row(&self, assigned: usize) -> WindowRow {
        let Heading { settings, closing, group, delayed, .. } = *self.heading;
        WindowRow {
            window_start: closing.window.start,
            window_end: closing.window.end,
            group_key: group.clone(),
            row_count: self.rows.count() as i64,
            assigned_count: assigned as i64,
            cluster_count: self.tracked.identities.len() as i64,
            rounds: self.selection.rounds.iter().map(round_cell).collect(),
            partial: closing.partial,
            closed_by: closing.cause,
            kind: settings.kind,
            timezone: zone_name(&settings.zone).into(),
            matrix_rows: self.rows.patterns.count() as i64,
            matrix_columns: self.rows.patterns.features.count() as i64,
            delayed_count: delayed as i64,
            profile_steps: (!self.rows.steps.is_empty()).then(|| self.rows.steps.as_slice().into()),
            excess_count: Some(closing.excess as i64),
        }
    }

    pub fn is_new(&self, row: usize) -> bool {
        self.before.get(row).is_none_or(Option::is_none)
    }

    fn gather(&self) -> Vec<Scored> {
        let mut clusters = vec![(Vec::new(), Vec::new()); self.tracked.identities.len()];
        for (pattern, placement) in self.clustering.placements.iter().enumerate() {
            if let Some(label) = placement.label() {
                clusters[label.index()].0.push(RowIx::new(pattern));
            }
        }
        for (at, &pattern) in self.rows.pattern_of.iter().enumerate() {
            if let Placement::In { label, score } = placement(self.clustering, pattern) {
                clusters[label.index()].1.push((score, at as u32));
            }
        }
        clusters
    }

    /// Largest first.
    pub fn cluster_rows<K: Kind>(&self, kind: &K) -> Vec<ClusterRow> {
        let patterns = &self.rows.patterns;
        let bursts: HashMap<_, _> = self.tracked.followed.present.iter().map(|it| (it.id, it.burst)).collect();
        let row = |definer: &mut Definer, (label, ((held, mut scored), identity)): (usize, (Scored, &Identity))| {
            scored.sort_by(|a, b| b.0.total_cmp(&a.0));
            let members = scored.into_iter().map(|(_, at)| at as usize).collect();
            let cluster = Gathered { members, defining: definer.define(&held), patterns: held };
            let description = kind.describe(self.rows, &cluster);
            let features = cluster.defining.iter().map(|defining| DefiningCell {
                name: patterns.features.name(defining.column.index()).into(),
                support: defining.support.into(),
                lift: defining.lift,
            });
            let story_id = self.tracked.stories.get(label).copied();
            ClusterRow {
                window_start: self.heading.closing.window.start,
                window_end: self.heading.closing.window.end,
                group_key: self.heading.group.clone(),
                cluster_id: identity.id,
                label: short(&description.label),
                size: cluster.members.len() as i64,
                distinct_rows: patterns.distinct(&cluster.patterns) as i64,
                new_rows: cluster.members.iter().filter(|&&member| self.is_new(member)).count() as i64,
                status: identity.status,
                parents: identity.parents.as_slice().into(),
                features: features.collect(),
                examples: description.examples.iter().map(short).collect(),
                profile: description.profile.map(Arc::from),
                on_share: description.on_share,
                story_id,
                started_at: self.tracked.lives[label].started_at,
                trend: self.tracked.trends[label],
                burst: story_id.and_then(|id| Some(bursts.get(&id).copied()??.ratio())),
            }
        };
        let clusters = self
            .gather()
            .into_par_iter()
            .zip(&self.tracked.identities)
            .enumerate()
            .with_min_len(Tally::clusters_for_a_task(self.tracked.identities.len()));
        let backdrop = K::IS_PROSE.then_some(&self.clustering.backdrop[..]);
        let mut rows: Vec<_> = clusters.map_init(|| Definer::new(patterns, &self.supports, backdrop), row).collect();
        rows.sort_by_key(|row| (Reverse(row.size), row.cluster_id));
        kind.tell_apart(&mut rows);
        rows
    }

    pub fn feature_rows(&self) -> impl Iterator<Item = FeatureRow> {
        self.selection.columns.iter().map(|column| FeatureRow {
            window_start: self.heading.closing.window.start,
            window_end: self.heading.closing.window.end,
            group_key: self.heading.group.clone(),
            name: self.rows.patterns.features.name(column.index()).into(),
            support: self.supports[column.index()].into(),
        })
    }
}

fn short(text: &Text) -> Text {
    if text.len() <= LONGEST_EXAMPLE { text.clone() } else { abridged(text, LONGEST_EXAMPLE).into() }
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
