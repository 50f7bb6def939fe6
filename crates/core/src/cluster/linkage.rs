//! The tree of agglomerative clustering on weighted points, by nearest-neighbour chains: n² in time and memory.

use rayon::prelude::*;

use super::points::{Metric, Space};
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

/// The lower half of a symmetric matrix.
struct Costs(Vec<Vec<f64>>);

impl Costs {
    fn between(&mut self, a: usize, b: usize) -> &mut f64 {
        &mut self.0[a.max(b)][a.min(b)]
    }
}

impl Tree {
    /// Links the first `weights.len()` points. A point of weight w counts as w identical ones.
    pub fn grow(space: &Space, weights: &[f64], linkage: Linkage) -> Self {
        let row = |point: usize| {
            let mut costs = vec![0.0; point];
            space.measure(point, Metric::SquaredEuclidean, &mut costs);
            for (cost, other) in costs.iter_mut().zip(weights) {
                let own = weights[point];
                *cost = if linkage == Linkage::Ward { *cost * own * other / (own + other) } else { cost.sqrt() };
            }
            costs
        };
        let mut costs = Costs((0..weights.len()).into_par_iter().with_min_len(128).map(row).collect());
        let (mut sizes, mut alive) = (weights.to_vec(), (0..weights.len()).collect::<Vec<_>>());
        let (mut chain, mut merges) = (Vec::new(), Vec::new());
        // Rounding must not let a merge sort before those that made its parts.
        let mut heights = vec![0.0f64; weights.len()];
        while alive.len() > 1 {
            let (tip, before) = (chain.pop().unwrap_or(alive[0]), chain.last().copied());
            // A tie goes to the previous link, or the chain could run in a circle.
            let others = before.into_iter().chain(alive.iter().copied().filter(|&other| other != tip));
            let priced = others.map(|other| (other, *costs.between(tip, other)));
            let (nearest, cost) = priced.reduce(|a, b| if b.1 < a.1 { b } else { a }).expect("two groups are alive");
            if before != Some(nearest) {
                chain.extend([tip, nearest]);
                continue;
            }
            chain.pop();
            let (kept, absorbed) = (tip.min(nearest), tip.max(nearest));
            alive.retain(|&group| group != absorbed);
            for &other in alive.iter().filter(|&&other| other != kept) {
                let (to_kept, to_absorbed) = (*costs.between(kept, other), *costs.between(absorbed, other));
                let (a, b, c) = (sizes[kept], sizes[absorbed], sizes[other]);
                *costs.between(kept, other) = match linkage {
                    Linkage::Complete => to_kept.max(to_absorbed),
                    Linkage::Average => (a * to_kept + b * to_absorbed) / (a + b),
                    Linkage::Ward => ((a + c) * to_kept + (b + c) * to_absorbed - c * cost) / (a + b + c),
                };
            }
            sizes[kept] += sizes[absorbed];
            heights[kept] = cost.max(heights[kept]).max(heights[absorbed]);
            merges.push(Merge { kept, absorbed, cost: heights[kept] });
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
            let tree = Tree::grow(&Space::Dense(points.iter().collect()), &weights, linkage);
            assert_eq!(tree.merges.len(), 39);
            for (merge, step) in tree.merges.iter().rev().zip(expected.steps().iter().rev()) {
                let height = if linkage == Linkage::Ward { (2.0 * merge.cost).sqrt() } else { merge.cost };
                assert!((height - step.dissimilarity).abs() < 1e-9, "{linkage}");
            }
            assert_eq!(tree.cut(7).into_iter().max(), Some(6));
        }
    }
}
