//! A cluster of meter-days in words, and its profile.

use itertools::Itertools;

use super::schedules::on_share;
use super::slots::Slots;
use crate::cluster::points::least;
use crate::kinds::series::{self, mean};
use crate::kinds::{Description, Gathered, Rows};
use crate::matrix::Ix;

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
        shape(slots, series::facts(rows, cluster).filter_map(|facts| facts.levels.as_deref()))
    } else {
        let profile: Vec<_> = states.iter().map(|&[off, on]| on_share(off, on)).collect();
        (slots.name(&profile), profile)
    };

    let of_each_meter = cluster.members.iter().zip(series::facts(rows, cluster)).unique_by(|(_, facts)| &facts.entity);
    let examples = of_each_meter.take(EXAMPLES).map(|(&member, _)| rows.get(member).id().into()).collect();
    Description { label: label.into(), examples, profile: Some(profile), on_share: Some(on_share(off, on)) }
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
    (format!("{}, peak at {}", slots.name(&stretched).replacen("on", "high", 1), slots.clock(peak)), profile)
}
