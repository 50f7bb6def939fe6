//! The tree of agglomerative clustering on weighted points, by nearest-neighbour chains: n² in time and memory.

use itertools::izip;
use ndarray::Array2;
use wide::f32x4;

use crate::model::named_enum;

named_enum! {
    pub enum Linkage { Complete = "complete", Average = "average", Ward = "ward" }
}

/// Two groups become one. Each is named by its first point, so `kept` is below `absorbed`.
#[derive(Clone, Copy, Debug)]
pub struct Merge {
    pub kept: usize,
    pub absorbed: usize,
    /// With Ward's linkage, the growth of the sum of squares. Otherwise a distance.
    pub cost: f64,
}

pub struct Tree {
    points: usize,
    /// Cheapest first.
    pub merges: Vec<Merge>,
}

/// No two points are over two units apart, unless they are series with gaps.
const MOST_UNITS: f32 = 1e9;

/// The groups that are left, each at the place of its first point.
struct Groups<'a> {
    distances: &'a Array2<f32>,
    linkage: Linkage,
    /// Distances are divided by it, so that no square overflows.
    unit: f32,
    sizes: Vec<f32>,
    /// Infinite where a group is gone, and otherwise zero. Added to costs, it spares every loop a branch.
    absences: Vec<f32>,
    /// The costs from a group to all others. A point has none until the chain meets it, so a merge has few to change.
    costs: Vec<Vec<f32>>,
    /// The groups that have costs.
    met: Vec<usize>,
}

impl<'a> Groups<'a> {
    fn new(distances: &'a Array2<f32>, weights: &[f64], linkage: Linkage) -> Self {
        let farthest = distances.rows().into_iter().next().map_or(0.0, |first| first.fold(0.0, |a, &b| b.max(a)));
        Self {
            distances,
            linkage,
            unit: if farthest.is_normal() { farthest.log2().ceil().exp2() } else { 1.0 },
            sizes: weights.iter().map(|&weight| weight as f32).collect(),
            absences: vec![0.0; weights.len()],
            costs: vec![Vec::new(); weights.len()],
            met: Vec::new(),
        }
    }

    fn meet(&mut self, point: usize) {
        let (own, scale, row) = (self.sizes[point], self.unit.recip(), self.distances.row(point));
        let distances = row.as_slice().expect("rows are in one piece").iter().map(|it| (it * scale).min(MOST_UNITS));
        let ward = |(distance, other): (f32, &f32)| distance * distance * (own * other / (own + other));
        let mut costs: Vec<f32> = match self.linkage {
            Linkage::Ward => distances.zip(&self.sizes).map(ward).collect(),
            Linkage::Complete | Linkage::Average => distances.collect(),
        };
        self.met.iter().for_each(|&other| costs[other] = self.costs[other][point]);
        costs[point] = f32::INFINITY;
        self.costs[point] = costs;
        self.met.push(point);
    }

    /// The first of the groups that cost least, and that cost.
    fn nearest(&mut self, group: usize) -> (usize, f32) {
        const RUN: usize = 64;
        if self.costs[group].is_empty() {
            self.meet(group);
        }
        let (costs, absences) = (&self.costs[group], &self.absences);
        let runs = costs.chunks(RUN).zip(absences.chunks(RUN)).map(|(costs, absences)| lowest_sum(costs, absences));
        let (run, cost) = runs.enumerate().fold((0, f32::INFINITY), |a, b| if b.1 < a.1 { b } else { a });
        let nearest = (run * RUN..costs.len()).find(|&other| costs[other] + absences[other] == cost);
        (nearest.expect("the least cost is in its run"), cost)
    }

    /// By the formulas of Lance and Williams. Both groups have been met.
    fn merge(&mut self, kept: usize, absorbed: usize, cost: f32) {
        let (mut costs, of_absorbed) =
            (std::mem::take(&mut self.costs[kept]), std::mem::take(&mut self.costs[absorbed]));
        let (a, b, others) = (self.sizes[kept], self.sizes[absorbed], izip!(&mut costs, &of_absorbed, &self.sizes));
        match self.linkage {
            Linkage::Complete => others.for_each(|(own, theirs, _)| *own = own.max(*theirs)),
            Linkage::Average => others.for_each(|(own, theirs, _)| *own = (a * *own + b * theirs) / (a + b)),
            Linkage::Ward => {
                others.for_each(|(own, theirs, c)| *own = ((a + c) * *own + (b + c) * theirs - c * cost) / (a + b + c))
            }
        }
        (self.sizes[kept], self.absences[absorbed]) = (a + b, f32::INFINITY);
        self.met.retain(|&group| group != absorbed);
        self.met.iter().filter(|&&other| other != kept).for_each(|&other| self.costs[other][kept] = costs[other]);
        self.costs[kept] = costs;
    }
}

fn lowest_sum(one: &[f32], other: &[f32]) -> f32 {
    let ((ones, rest), (others, other_rest)) = (one.as_chunks(), other.as_chunks());
    let sums = ones.iter().zip(others).map(|(&a, &b)| f32x4::from_array(a) + f32x4::from_array(b));
    let lanes = sums.fold(f32x4::splat(f32::INFINITY), f32x4::fast_min).to_array();
    let all = lanes.into_iter().chain(rest.iter().zip(other_rest).map(|(a, b)| a + b));
    all.fold(f32::INFINITY, |a, b| if b < a { b } else { a })
}

impl Tree {
    /// Links points that have these `distances`. A point of weight w counts as w identical ones.
    pub fn grow(distances: &Array2<f32>, weights: &[f64], linkage: Linkage) -> Self {
        let mut groups = Groups::new(distances, weights, linkage);
        let unit = f64::from(groups.unit).powi(if linkage == Linkage::Ward { 2 } else { 1 });
        let (mut chain, mut merges) = (Vec::<usize>::new(), Vec::new());
        // Rounding must not let a merge sort before those that made its parts.
        let mut heights = vec![0.0f32; weights.len()];
        while merges.len() + 1 < weights.len() {
            // The first point is never absorbed.
            let tip = chain.pop().unwrap_or(0);
            let (nearest, cost) = groups.nearest(tip);
            // A tie goes to the previous link, or the chain could run in a circle.
            let Some(before) = chain.pop_if(|before| groups.costs[tip][*before] <= cost) else {
                // Only rounding can lead back to an earlier link.
                chain.truncate(chain.iter().position(|&link| link == nearest).unwrap_or(chain.len()));
                chain.extend([tip, nearest]);
                continue;
            };
            let (kept, absorbed) = (tip.min(before), tip.max(before));
            groups.merge(kept, absorbed, cost);
            heights[kept] = cost.max(heights[kept]).max(heights[absorbed]);
            merges.push(Merge { kept, absorbed, cost: f64::from(heights[kept]) * unit });
        }
        merges.sort_by(|a, b| a.cost.total_cmp(&b.cost));
        Self { points: weights.len(), merges }
    }

    /// Each point's group, numbered from 0, when the tree is cut into at most `count`.
    pub fn cut(&self, count: usize) -> Vec<usize> {
        let mut parents: Vec<_> = (0..self.points).collect();
        for merge in &self.merges[..self.points.saturating_sub(count.max(1))] {
            parents[merge.absorbed] = merge.kept;
        }
        let (mut groups, mut unused) = (Vec::with_capacity(self.points), 0);
        for (point, parent) in parents.into_iter().enumerate() {
            groups.push(if parent == point { unused } else { groups[parent] });
            unused += usize::from(parent == point);
        }
        groups
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cluster::Ruler;
    use crate::cluster::points::Space;

    #[test]
    fn weighted_points_link_as_their_copies_do_in_another_implementation() {
        let mut random = fastrand::Rng::with_seed(5);
        let points: Vec<_> = (0..40).map(|_| [random.f64(), random.f64(), random.f64()]).collect();
        let weights: Vec<_> = points.iter().map(|_| random.usize(1..4)).collect();
        let copies: Vec<_> = points.iter().zip(&weights).flat_map(|(point, &weight)| vec![point; weight]).collect();
        let weights: Vec<_> = weights.iter().map(|&weight| weight as f64).collect();
        let distance = |a: &[f64; 3], b: &[f64; 3]| (0..3).map(|at| (a[at] - b[at]).powi(2)).sum::<f64>().sqrt();
        for (linkage, twin) in [
            (Linkage::Complete, kodama::Method::Complete),
            (Linkage::Average, kodama::Method::Average),
            (Linkage::Ward, kodama::Method::Ward),
        ] {
            let pairs = (0..copies.len()).flat_map(|a| (a + 1..copies.len()).map(move |b| (a, b)));
            let mut condensed: Vec<_> = pairs.map(|(a, b)| distance(copies[a], copies[b])).collect();
            let expected = kodama::linkage(&mut condensed, copies.len(), twin);
            let tree = Tree::grow(&Ruler::new(&Space::Dense(points.iter().collect()), 40).among(40), &weights, linkage);
            assert_eq!(tree.merges.len(), 39);
            for (merge, step) in tree.merges.iter().rev().zip(expected.steps().iter().rev()) {
                let height = if linkage == Linkage::Ward { (2.0 * merge.cost).sqrt() } else { merge.cost };
                assert!((height - step.dissimilarity).abs() < 1e-6, "{linkage}");
            }
            assert_eq!(tree.cut(7).into_iter().max(), Some(6));
        }
    }
}
