//! What tracking needs to know of each cluster's rows.

use rayon::prelude::*;

use super::profile::{Profile, ValueKey};
use super::stories::Counts;
use crate::cluster::{Clustering, Label};
use crate::matrix::{ColumnIx, Ix, Patterns, RowIx, Tally};
use crate::model::Time;

/// One row of a window.
pub struct Counted {
    pub label: Option<Label>,
    pub pattern: Option<RowIx>,
    pub time: Time,
    pub is_new: bool,
}

pub struct Census {
    pub window: Counts,
    /// For each cluster.
    pub clusters: Vec<Counts>,
    pub first_rows: Vec<Time>,
}

impl Census {
    pub fn of(rows: impl Iterator<Item = Counted>, clustering: &Clustering, recent_from: Time) -> Self {
        let count = clustering.signatures.len();
        let (mut counts, mut first_rows) = (vec![[0u32; 5]; count + 1], vec![Time::MAX; count + 1]);
        let mut was_met = vec![[false; 2]; clustering.placements.len()];
        for Counted { label, pattern, time, is_new } in rows {
            let (at, is_recent) = (label.map_or(count, Label::index), time >= recent_from);
            let mut is_first =
                |of: usize| pattern.is_some_and(|it| !std::mem::replace(&mut was_met[it.index()][of], true));
            let marks = [true, is_first(0), is_new, is_recent, is_recent && is_first(1)];
            counts[at].iter_mut().zip(marks).for_each(|(count, mark)| *count += u32::from(mark));
            first_rows[at] = first_rows[at].min(time);
        }
        let as_counts = |counts: [u32; 5]| {
            let [all, distinct, new, recent, distinct_recent] = counts.map(|count| count as f32);
            Counts { all, distinct, new, recent, distinct_recent }
        };
        let (mut window, mut clusters) = (Counts::default(), counts.into_iter().map(as_counts).collect::<Vec<_>>());
        clusters.iter().for_each(|&counts| window += counts);
        clusters.truncate(count);
        first_rows.truncate(count);
        Self { window, clusters, first_rows }
    }
}

/// Of each cluster's patterns, without the backdrop.
pub fn profiles(patterns: &Patterns, clustering: &Clustering) -> Vec<Profile> {
    let mut members = vec![Vec::new(); clustering.signatures.len()];
    for (line, placement) in patterns.matrix.lines().zip(&clustering.placements) {
        placement.label().into_iter().for_each(|label| members[label.index()].push(line));
    }
    let keys: Vec<_> = (0..patterns.features.count()).map(|at| ValueKey::of(patterns.features.key(at))).collect();
    let profile = |tally: &mut Tally, lines: Vec<&[ColumnIx]>| {
        lines.into_iter().for_each(|line| tally.add(line, 1));
        let own = tally.drain().filter(|(column, _)| !clustering.backdrop.contains(column));
        Profile::of(own.map(|(column, count)| (keys[column.index()], count as f32)).collect())
    };
    let together = Tally::clusters_for_a_task(members.len());
    members.into_par_iter().with_min_len(together).map_init(|| Tally::new(keys.len()), profile).collect()
}
