//! A cluster of meter-days in words, and its profile.

use itertools::Itertools;

use super::centroids::on_share;
use super::slots::{EXPORTING, Slots};
use crate::cluster::points::least;
use crate::kinds::series::mean;
use crate::kinds::{Description, Gathered, Row, Rows};
use crate::matrix::Ix;
use crate::model::wording::percent;
use crate::tables::ClusterRow;

const EXAMPLES: usize = 3;
/// A load whose lowest slot is above this share of its highest has no shape to speak of.
const FLAT_SHARE: f64 = 0.9;

pub fn describe(slots: &Slots, rows: &Rows, cluster: &Gathered) -> Description {
    let mut counts = vec![0.0; rows.patterns.features.count()];
    for &pattern in &cluster.patterns {
        let weight = f64::from(rows.patterns.weights[pattern.index()]);
        rows.patterns.matrix.line(pattern).iter().for_each(|column| counts[column.index()] += weight);
    }
    let states = counts.as_chunks().0;
    let [off, on] = states.iter().fold([0.0; 2], |[off, on], [more_off, more_on]| [off + more_off, on + more_on]);
    let (label, profile) = if rows.patterns.vectors.is_some() {
        shape(slots, cluster.members.iter().filter_map(|&member| rows.get(member).levels()))
    } else {
        let profile: Vec<_> = states.iter().map(|&[off, on]| on_share(off, on)).collect();
        let label = match (slots.hours_of(&profile), exporting_hours(slots, rows, cluster)) {
            (_, None) => slots.name(&profile),
            (None, Some(hours)) => format!("exporting {hours}"),
            (Some(_), Some(hours)) => format!("{}, exporting {hours}", slots.name(&profile)),
        };
        (label, profile)
    };

    let of_each_meter = cluster.members.iter().map(|&member| rows.get(member)).unique_by(|row| row.entity());
    let examples = of_each_meter.take(EXAMPLES).map(|row| row.id().into()).collect();
    Description { label: label.into(), examples, profile: Some(profile), on_share: Some(on_share(off, on)) }
}

fn exporting_hours(slots: &Slots, rows: &Rows, cluster: &Gathered) -> Option<String> {
    let exports = |row: &Row| row.series().and_then(|facts| facts.energy).is_some_and(|it| it.exported > 0.0);
    let mut days = vec![0.0; slots.shown.len()];
    for states in cluster.members.iter().map(|&member| rows.get(member)).filter(exports).filter_map(Row::slots) {
        states.bytes().positions(|state| state == EXPORTING).for_each(|slot| days[slot] += 1.0);
    }
    slots.hours_of(&days.iter().map(|days| days / cluster.members.len() as f64).collect_vec())
}

/// A given count, or another method, may find two schedules with the same hours.
pub fn tell_apart(clusters: &mut [ClusterRow]) {
    let by_share = |it: &ClusterRow| format!("{} of slots on", percent(it.on_share.unwrap_or(0.0)));
    let by_id = |it: &ClusterRow| format!("no. {}", it.cluster_id);
    for mark in [&by_share as &dyn Fn(&ClusterRow) -> String, &by_id] {
        let shared = clusters.iter().map(|it| it.label.clone()).duplicates().collect_vec();
        for cluster in clusters.iter_mut().filter(|it| shared.contains(&it.label)) {
            cluster.label = format!("{}, {}", cluster.label, mark(cluster)).into();
        }
    }
}

/// The mean load as a share of each day's own peak, named after its upper half and its highest slot.
fn shape<'a>(slots: &Slots, days: impl Iterator<Item = &'a [f64]>) -> (String, Vec<f64>) {
    let days: Vec<_> = days.map(|loads| (loads, loads.iter().fold(0.0, |peak, kw| kw.abs().max(peak)))).collect();
    let share = |slot: usize| Some(mean(days.iter().map(|(loads, peak)| loads[slot] / peak))).filter(|it| !it.is_nan());
    let profile: Vec<_> = (0..slots.shown.len()).map(|slot| share(slot).unwrap_or(0.0)).collect();
    let (_, low) = least(profile.iter().copied()).unwrap_or_default();
    let (peak, _) = least(profile.iter().map(|share| -share)).unwrap_or_default();
    if low >= FLAT_SHARE * profile[peak] {
        return (format!("flat, highest at {}", slots.clock(peak)), profile);
    }
    let stretched: Vec<_> = profile.iter().map(|share| (share - low) / (profile[peak] - low)).collect();
    (format!("high {}, peak at {}", slots.hours_of(&stretched).unwrap_or_default(), slots.clock(peak)), profile)
}
