//! k-means on meter-days whose slots are on, off or unknown.

use wide::f32x4;

use super::slots::Slots;
use crate::cluster::points::least;
use crate::matrix::{Ix, Patterns, RowIx};

const PASSES: usize = 3;
const BIRTH_TRIALS: usize = 3;
/// Slots are taken three at a time, and a table has the answer for each way that those can be.
const SLOTS_OF_A_STRETCH: usize = 3;
const WAYS: usize = 27;
/// A stretch's way is a number with a digit for each slot: 0 for unknown, 1 for off and 2 for on.
const DIGITS: [usize; SLOTS_OF_A_STRETCH] = [1, 3, 9];

/// Each slot's share of days on.
pub type Centroid = Vec<f64>;

pub struct Solution {
    pub centroids: Vec<Centroid>,
    /// For each distinct day, its nearest centroid and the squared distance to it.
    pub nearest: Vec<(usize, f64)>,
}

/// A slot that no day knows counts as off.
pub fn on_share(off: f64, on: f64) -> f64 {
    if on > 0.0 { on / (on + off) } else { 0.0 }
}

/// The distinct meter-days, on all slots.
pub struct Days {
    /// For each stretch of each day, the place of its way in the tables.
    ways: Vec<u16>,
    pub weights: Vec<f64>,
    pub slots: usize,
}

impl Days {
    pub fn new(patterns: &Patterns, slots: usize) -> (Self, &[RowIx]) {
        let (distinct, day_of) = patterns.copies();
        let mut weights = vec![0.0; distinct.len()];
        day_of.iter().zip(&patterns.weights).for_each(|(day, &weight)| weights[day.index()] += f64::from(weight));
        let (mut ways, stretches) = (Vec::new(), slots.div_ceil(SLOTS_OF_A_STRETCH));
        for &pattern in distinct {
            let first = ways.len();
            ways.extend((0..stretches).map(|stretch| (stretch * WAYS) as u16));
            for (slot, on) in patterns.matrix.line(pattern).iter().map(|&column| Slots::state(column)) {
                ways[first + slot / SLOTS_OF_A_STRETCH] += (DIGITS[slot % SLOTS_OF_A_STRETCH] << u8::from(on)) as u16;
            }
        }
        (Self { ways, weights, slots }, day_of)
    }

    fn stretches(&self) -> usize {
        self.slots.div_ceil(SLOTS_OF_A_STRETCH)
    }

    fn each(&self) -> impl Iterator<Item = &[u16]> {
        self.ways.chunks_exact(self.stretches())
    }

    /// The slots that are known in the way at this place of the tables, and whether each is on.
    fn states(&self, place: usize) -> impl Iterator<Item = (usize, bool)> {
        let digits = (place / WAYS * SLOTS_OF_A_STRETCH..self.slots).zip(DIGITS.map(|digit| place % WAYS / digit % 3));
        digits.filter(|&(_, digit)| digit > 0).map(|(slot, digit)| (slot, digit == 2))
    }

    pub fn error(&self, solution: &Solution) -> f64 {
        solution.nearest.iter().zip(&self.weights).map(|((_, square), weight)| square * weight).sum()
    }

    /// Of the groups that have a day.
    pub fn centroids(&self, groups: impl Iterator<Item = Option<usize>>) -> Vec<Centroid> {
        let mut counts: Vec<Vec<f64>> = Vec::new();
        for ((ways, weight), group) in self.each().zip(&self.weights).zip(groups) {
            let Some(group) = group else { continue };
            if counts.get(group).is_none_or(Vec::is_empty) {
                counts.resize(counts.len().max(group + 1), Vec::new());
                counts[group] = vec![0.0; WAYS * self.stretches()];
            }
            let counts = &mut counts[group][..];
            ways.iter().for_each(|&place| counts[usize::from(place)] += weight);
        }
        let centroid = |counts: &Vec<f64>| {
            let mut slots = vec![[0.0; 2]; self.slots];
            for (place, count) in counts.iter().enumerate().filter(|(_, count)| **count > 0.0) {
                self.states(place).for_each(|(slot, on)| slots[slot][usize::from(on)] += count);
            }
            slots.into_iter().map(|[off, on]| on_share(off, on)).collect()
        };
        counts.iter().filter(|counts| !counts.is_empty()).map(centroid).collect()
    }

    /// Distances leave out the slots that a day does not know.
    pub fn assign(&self, centroids: Vec<Centroid>) -> Solution {
        const LANES: usize = 4;
        // Floats that are not negative order as their bits do, which finds the nearest without a branch.
        let mut nearest = vec![u64::from(f32::INFINITY.to_bits()) << 32; self.weights.len()];
        for (first, some) in (0..).step_by(LANES).zip(centroids.chunks(LANES)) {
            let squares = self.squares(some);
            for (ways, nearest) in self.each().zip(&mut nearest) {
                let sums = ways.iter().fold(f32x4::ZERO, |sums, &place| sums + squares[usize::from(place)]);
                let ranks = (first..).zip(sums.to_array()).map(|(group, sum)| u64::from(sum.to_bits()) << 32 | group);
                *nearest = ranks.fold(*nearest, u64::min);
            }
        }
        let unpacked = |rank: u64| (rank as u32 as usize, f32::from_bits((rank >> 32) as u32).into());
        Solution { centroids, nearest: nearest.into_iter().map(unpacked).collect() }
    }

    /// The table of squared distances to a centroid in each lane. A lane without one is infinitely far.
    fn squares(&self, centroids: &[Centroid]) -> Vec<f32x4> {
        let lanes = |of: &dyn Fn(&Centroid) -> f64| {
            f32x4::from_array(std::array::from_fn(|lane| centroids.get(lane).map_or(f32::INFINITY, |it| of(it) as f32)))
        };
        let (mut table, nothing) = (Vec::with_capacity(WAYS * self.stretches()), lanes(&|_| 0.0));
        for first in (0..self.slots).step_by(SLOTS_OF_A_STRETCH) {
            let square = |slot: usize, on: f64| lanes(&|it| it.get(slot).map_or(0.0, |share| (share - on).powi(2)));
            let [ones, threes, nines] = [0, 1, 2].map(|at| [nothing, square(first + at, 0.0), square(first + at, 1.0)]);
            table.extend((0..WAYS).map(|way| ones[way % 3] + threes[way / 3 % 3] + nines[way / 9]));
        }
        table
    }

    /// Every centroid of the result has a day.
    pub fn refine(&self, centroids: Vec<Centroid>) -> Solution {
        let mut solution = self.assign(centroids);
        for pass in 1.. {
            let moved = self.centroids(solution.nearest.iter().map(|&(group, _)| Some(group)));
            if moved == solution.centroids || (pass >= PASSES && moved.len() == solution.centroids.len()) {
                break;
            }
            solution = self.assign(moved);
        }
        solution
    }

    /// A new centroid, grown from one of the days that fit worst, if it would gain more than `bar`.
    pub fn best_birth(&self, solution: &Solution, bar: f64) -> Option<Centroid> {
        let mut misfits: Vec<_> =
            solution.nearest.iter().zip(&self.weights).map(|(it, weight)| it.1 * it.1 * weight).collect();
        for _ in 0..BIRTH_TRIALS {
            let (seed, _) = least(misfits.iter().map(|misfit| -misfit))?;
            let alone = self.assign(self.centroids((0..misfits.len()).map(|day| (day == seed).then_some(0))));
            let wins = |trial: &Solution, day: usize| (solution.nearest[day].1 - trial.nearest[day].1).max(0.0);
            let won = (0..misfits.len()).map(|day| (day == seed || wins(&alone, day) > 0.0).then_some(0));
            let mut trial = self.assign(self.centroids(won));
            if (0..misfits.len()).map(|day| wins(&trial, day) * self.weights[day]).sum::<f64>() > bar.max(0.0) {
                return trial.centroids.pop();
            }
            (0..misfits.len()).filter(|&day| day == seed || wins(&trial, day) > 0.0).for_each(|day| misfits[day] = 0.0);
        }
        None
    }
}
