//! A meter's base and peak load, from a histogram of its slots' mean power.

use serde::{Deserialize, Serialize};

use super::slots::{EXPORTING, OFF, ON};
use crate::settings::{MeterSettings, Zeros};

/// Base and peak are those of so many days.
pub const BASELINE_DAYS: i32 = 365;
const BASE_QUANTILE: f64 = 0.05;
const PEAK_QUANTILE: f64 = 0.95;
/// On is this far from the base towards the peak, and at least this far above the base.
const SHARE_OF_RANGE: f64 = 0.35;
const SHARE_OF_BASE: f64 = 0.1;
/// A base under this share of the peak may round to zero, so zeros are believed.
const WELL_ABOVE_ZERO: f64 = 0.02;
/// Fewer negative slots than this share are slips of a meter that only imports.
const EXPORTING_SHARE: f64 = 0.01;
/// Five bits of a float's fraction make bins at most 3% wide.
const DROPPED_BITS: u32 = 18;
/// Under a milliwatt is in the bin of zero.
const SMALLEST_KW: f32 = 1e-6;

fn bin(load: f32) -> i32 {
    let magnitude = (load.abs().to_bits().saturating_sub(SMALLEST_KW.to_bits()) >> DROPPED_BITS) as i32;
    if load < 0.0 { -magnitude } else { magnitude }
}

/// The mean load of some slots, and their count.
type Bin = (f32, u32);

fn slots_in(bins: &[Bin]) -> u64 {
    bins.iter().map(|&(_, count)| u64::from(count)).sum()
}

/// Each bin keeps the mean of its values, so a steady load comes out as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Histogram {
    /// Ascending.
    bins: Vec<Bin>,
    /// The slots of days that read zero throughout, which may be outages.
    silent: u32,
}

impl Histogram {
    /// The histogram of other histograms and of more days, each given as the mean power of its known slots.
    pub fn of<'a>(
        parts: impl Iterator<Item = &'a Self> + Clone,
        days: impl Iterator<Item = &'a [f32]> + Clone,
    ) -> Self {
        let is_silent = |day: &&[f32]| day.iter().all(|&load| load == 0.0);
        let silent_days = days.clone().filter(is_silent).map(|day| day.len() as u32);
        let silent = parts.clone().map(|part| part.silent).chain(silent_days).fold(0, u32::saturating_add);
        let days = days.filter(|day| !is_silent(day));
        let edges = parts.clone().flat_map(|part| part.bins.first().into_iter().chain(part.bins.last()));
        let widen = |(low, high): (i32, i32), load: &f32| (low.min(bin(*load)), high.max(bin(*load)));
        let of_parts = edges.map(|it| &it.0).fold((i32::MAX, i32::MIN), widen);
        let (low, high) = days.clone().fold(of_parts, |bounds, day| day.iter().fold(bounds, widen));
        let mut sums = vec![(0.0, 0u32); if low <= high { (high - low + 1) as usize } else { 0 }];
        let mut add = |load: f32, count: u32| {
            let (sum, total) = &mut sums[(bin(load) - low) as usize];
            (*sum, *total) = (*sum + f64::from(load) * f64::from(count), total.saturating_add(count));
        };
        parts.flat_map(|part| &part.bins).for_each(|&(load, count)| add(load, count));
        days.flatten().for_each(|&load| add(load, 1));
        let mut bins = Vec::with_capacity(sums.iter().filter(|&&(_, count)| count > 0).count());
        let filled = sums.into_iter().filter(|&(_, count)| count > 0);
        bins.extend(filled.map(|(sum, count)| ((sum / f64::from(count)) as f32, count)));
        Self { bins, silent }
    }

    /// Takes back the loads of a day.
    pub fn remove(&mut self, loads: &[f32]) {
        for &load in loads {
            let found = self.bins.binary_search_by_key(&bin(load), |it| bin(it.0));
            found.into_iter().for_each(|at| self.bins[at].1 = self.bins[at].1.saturating_sub(1));
        }
        self.bins.retain(|&(_, count)| count > 0);
    }

    pub fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.bins)
    }

    /// The bins of the slots that export, and those of the others.
    fn split(&self) -> (&[Bin], &[Bin]) {
        self.bins.split_at(self.bins.partition_point(|&(load, _)| load < 0.0))
    }

    /// Of the slots that do not export.
    fn quantile(&self, share: f64, more_zeros: u32) -> f64 {
        let (_, others) = self.split();
        let (rank, mut passed) = ((share * (slots_in(others) + u64::from(more_zeros)) as f64) as u64, 0);
        let found = [(0.0, more_zeros)].iter().chain(others).copied().find(|&(_, count)| {
            passed += u64::from(count);
            passed > rank
        });
        found.map_or(0.0, |(load, _)| load.into())
    }

    pub fn levels(&self, settings: &MeterSettings) -> Levels {
        let peak = self.quantile(PEAK_QUANTILE, 0);
        let base = self.quantile(BASE_QUANTILE, if settings.zeros == Zeros::Off { self.silent } else { 0 });
        let usual = base + (SHARE_OF_RANGE * (peak - base)).max(SHARE_OF_BASE * base);
        let exports = slots_in(self.split().0) as f64 > EXPORTING_SHARE * slots_in(&self.bins) as f64;
        let zero_is_missing = match settings.zeros {
            Zeros::Auto => !exports && base > 0.0 && base > WELL_ABOVE_ZERO * peak,
            Zeros::Off => false,
            Zeros::Missing => true,
        };
        Levels { base, on_above: settings.on_kw.unwrap_or(usual), zero_is_missing, exports }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Levels {
    pub base: f64,
    pub on_above: f64,
    pub zero_is_missing: bool,
    pub exports: bool,
}

impl Levels {
    pub fn is_missing(self, load: f32) -> bool {
        self.zero_is_missing & (load == 0.0)
    }

    pub fn state(self, load: f32) -> u8 {
        let unless_on = if load < 0.0 { EXPORTING } else { OFF };
        if load > self.on_above as f32 { ON } else { unless_on }
    }
}

#[cfg(test)]
mod tests {
    use std::iter::{empty, once};

    use super::*;

    #[test]
    fn quantiles_of_merged_parts_leave_out_export_and_are_within_a_bin_of_the_exact_ones() {
        let mut random = fastrand::Rng::with_seed(4);
        let mut values: Vec<f32> = (0..6000).map(|_| (8.0 * random.f32()).exp() - 30.0).collect();
        let parts: Vec<_> = values.chunks(500).map(|part| Histogram::of(empty(), once(part))).collect();
        let merged = Histogram::of(parts.iter(), empty());
        values.retain(|&load| load >= 0.0);
        values.sort_by(f32::total_cmp);
        for share in [0.05, 0.5, 0.95] {
            let exact = f64::from(values[(share * values.len() as f64) as usize]);
            assert!((merged.quantile(share, 0) / exact - 1.0).abs() < 0.032, "{share}");
        }
    }
}
