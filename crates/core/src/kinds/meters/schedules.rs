//! The meters' own method: Ward on the selected slots finds schedules, and nearest centroids on all slots settle them.

use itertools::izip;

use super::centroids::{Centroid, Days, Solution};
use super::slots::Slots;
use crate::cluster::points::{self, Points, Scope, least};
use crate::cluster::{Clusterer, Clustering, Input, Label, Linkage, Ruler, Signature, Tree};
use crate::matrix::Ix;
use crate::pool::Threads;

const MOST_SCHEDULES: usize = 12;
/// A split must gain this share of the variance, and as much as this many rows hold.
const SPLIT_SHARE: f64 = 0.02;
const SPLIT_ROWS: f64 = 4.0;
/// With few rows, it is enough to set this share of a day's slots right.
const PLAIN_SHARE_OF_SLOTS: f64 = 1.0 / 3.0;
/// A schedule that lives on goes only when it is worth this much less than a split, so that none flickers.
const STAYING_SHARE: f64 = 0.25;
/// The previous window's schedules stand unless a fresh start explains this much more of the variance.
const FRESH_MARGIN: f64 = 0.02;
/// The commonest patterns are enough to start from.
const MOST_LINKED: usize = 400;

pub struct Schedules {
    pub slots: Slots,
    pub count: Option<usize>,
    pub scope: Scope,
}

impl Clusterer for Schedules {
    fn workspace(&self, rows: usize, _: usize) -> usize {
        6 * rows.min(MOST_LINKED.max(self.count.unwrap_or(0))).pow(2)
    }

    fn cluster(&self, input: &Input) -> Clustering {
        let (days, day_of) = Days::new(input.patterns, self.slots.shown.len());
        let variance = days.error(&days.assign(days.centroids(std::iter::repeat(Some(0)))));
        let of_a_few_rows = variance * (SPLIT_ROWS / days.weights.iter().sum::<f64>()).min(0.5);
        let bar = (variance * SPLIT_SHARE).max(of_a_few_rows.min(PLAIN_SHARE_OF_SLOTS * days.slots as f64));

        let fresh = || {
            let points = Points::new(input, Scope { binary: true, ..self.scope });
            let (ward, mut groups) = (self.ward(&points), vec![None; days.weights.len()]);
            for (day, point) in day_of.iter().zip(&points.of_pattern) {
                groups[day.index()] = point.ok().and_then(|point| ward.get(point).copied());
            }
            (self.settle(&days, days.centroids(groups.into_iter()), bar), points)
        };
        let previous: Vec<_> = input.previous.iter().filter_map(|signature| self.centroid(signature)).collect();
        let carried = || (!previous.is_empty()).then(|| self.settle(&days, previous, bar));
        let ((mut best, points), carried) = Threads::for_rows(day_of.len()).both(fresh, carried);
        if let Some(carried) = carried {
            let fits_count = self.count.is_none() || carried.centroids.len() == best.centroids.len();
            if fits_count && days.error(&carried) <= days.error(&best) + FRESH_MARGIN * variance {
                best = carried;
            }
        }
        let verdicts = izip!(day_of, &points.of_pattern, input.patterns.matrix.lines()).map(|(day, point, known)| {
            let (group, square) = point.map(|_| best.nearest[day.index()])?;
            Ok((group, 1.0 - square / known.len().max(1) as f64))
        });
        let placements = points::placements(verdicts);
        // From -1 for off to 1 for on, or all schedules would look alike for the hours that they are off.
        let (names, labels) = (self.slots.names(), placements.iter().map(|it| it.label()));
        let mut groups = vec![None; days.weights.len()];
        day_of
            .iter()
            .zip(labels)
            .for_each(|(day, label)| groups[day.index()] = groups[day.index()].or(label.map(Label::index)));
        let sign = |centroid: Centroid| {
            Signature(names.iter().cloned().zip(centroid.iter().map(|share| (2.0 * share - 1.0) as f32)).collect())
        };
        let signatures = days.centroids(groups.into_iter()).into_iter().map(sign).collect();
        Clustering { placements, signatures, ..Clustering::default() }
    }
}

impl Schedules {
    /// The groups of the first points.
    fn ward(&self, points: &Points) -> Vec<usize> {
        let weights = &points.weights[..points.count().min(MOST_LINKED.max(self.count.unwrap_or(0)))];
        let tree = Tree::grow(&Ruler::new(&points.space, weights.len()).among(weights.len()), weights, Linkage::Ward);
        let variance: f64 = tree.merges.iter().map(|merge| merge.cost).sum();
        let bar = variance * SPLIT_SHARE.max(SPLIT_ROWS / weights.iter().sum::<f64>());
        let splits = tree.merges.iter().rev().take_while(|merge| merge.cost >= bar).count();
        tree.cut(self.count.unwrap_or(MOST_SCHEDULES.min(splits + 1)))
    }

    /// Nothing if another method signed it.
    fn centroid(&self, signature: &Signature) -> Option<Centroid> {
        let shares = signature.0.iter().map(|&(_, weight)| f64::from(weight).midpoint(1.0));
        (shares.len() == self.slots.shown.len()).then(|| shares.collect())
    }

    fn settle(&self, days: &Days, centroids: Vec<Centroid>, bar: f64) -> Solution {
        let mut solution = days.refine(centroids);
        let (most, needed) = self.count.map_or((MOST_SCHEDULES, bar), |count| (count, 0.0));
        // Ward saw only the selected slots, and carried centroids know nothing of a schedule that has just begun.
        while solution.centroids.len() < most
            && let Some(born) = days.best_birth(&solution, needed)
        {
            let grown = days.refine(solution.centroids.iter().cloned().chain([born]).collect());
            if grown.centroids.len() <= solution.centroids.len() {
                break;
            }
            solution = grown;
        }
        if self.count.is_some() {
            return solution;
        }
        // Merging moves no other day, so that the names that were compared are the ones that are published.
        loop {
            solution.centroids = days.centroids(solution.nearest.iter().map(|&(group, _)| Some(group)));
            let Some((kept, absorbed)) = self.needless_pair(days, &solution, bar) else { return solution };
            for (group, _) in &mut solution.nearest {
                *group = if *group == absorbed { kept } else { *group - usize::from(*group > absorbed) };
            }
        }
    }

    fn needless_pair(&self, days: &Days, solution: &Solution, bar: f64) -> Option<(usize, usize)> {
        let Solution { centroids, nearest } = solution;
        let mut sizes = vec![0.0; centroids.len()];
        nearest.iter().zip(&days.weights).for_each(|(&(group, _), weight)| sizes[group] += weight);
        let names: Vec<_> = centroids.iter().map(|centroid| self.slots.name(centroid)).collect();
        let cost = |&(a, b): &(usize, usize)| {
            let square: f64 = centroids[a].iter().zip(&centroids[b]).map(|(a, b)| (a - b).powi(2)).sum();
            if names[a] == names[b] { -1.0 } else { square * sizes[a] * sizes[b] / (sizes[a] + sizes[b]) }
        };
        let pairs: Vec<_> = (0..centroids.len()).flat_map(|b| (0..b).map(move |a| (a, b))).collect();
        let (cheapest, cost) = least(pairs.iter().map(cost))?;
        (cost < STAYING_SHARE * bar || centroids.len() > MOST_SCHEDULES).then_some(pairs[cheapest])
    }
}
