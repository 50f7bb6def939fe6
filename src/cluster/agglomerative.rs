//! Agglomerative clustering on Euclidean distance, cut at a given count or at the one with the best silhouette.

use rayon::prelude::*;

use super::linkage::{Linkage, Tree};
use super::points::{Metric, Points, Scope, least};
use super::{Clusterer, Clustering, Input};

/// Their distances take 144 MB. Any further point joins the cluster that is nearest on average.
const MOST_LINKED: usize = 6000;
const MOST_CHOSEN: usize = 40;
/// The previous window's count stands while its silhouette is this close to the best.
const STAYING_SHARE: f64 = 0.97;
const WEAK_STAYING_SHARE: f64 = 0.8;
const WEAK_SILHOUETTE: f64 = 0.25;

pub struct Agglomerative {
    pub linkage: Linkage,
    pub count: Option<usize>,
    pub scope: Scope,
}

impl Clusterer for Agglomerative {
    fn cluster(&self, input: &Input) -> Clustering {
        let points = Points::new(input, self.scope);
        let tree = Tree::grow(&points.space, &points.weights[..points.count().min(MOST_LINKED)], self.linkage);
        let count = self.count.unwrap_or_else(|| best_count(&points, &tree, input.previous.len()));
        let cut = Cut::new(&points, &tree, count);
        let verdict = |point| {
            let sums = cut.distance_sums(&points, point);
            let nearest = || least(sums.iter().zip(&cut.sizes).map(|(sum, size)| sum / size)).map_or(0, |it| it.0);
            let group = cut.groups.get(point).copied().unwrap_or_else(nearest);
            Ok((group, cut.silhouette(group, &sums)))
        };
        points.clustering(input.patterns, &(0..points.count()).into_par_iter().map(verdict).collect::<Vec<_>>())
    }
}

struct Cut {
    /// For each linked point.
    groups: Vec<usize>,
    sizes: Vec<f64>,
}

impl Cut {
    fn new(points: &Points, tree: &Tree, count: usize) -> Self {
        let groups = tree.cut(count);
        let mut sizes = vec![0.0; count.min(groups.len())];
        groups.iter().zip(&points.weights).for_each(|(&group, weight)| sizes[group] += weight);
        Self { groups, sizes }
    }

    /// The distances from a point to all rows of each group, summed.
    fn distance_sums(&self, points: &Points, point: usize) -> Vec<f64> {
        let (mut squares, mut sums) = (vec![0.0; self.groups.len()], vec![0.0; self.sizes.len()]);
        points.space.measure(point, Metric::SquaredEuclidean, &mut squares);
        for ((square, &group), weight) in squares.iter().zip(&self.groups).zip(&points.weights) {
            sums[group] += square.sqrt() * weight;
        }
        sums
    }

    /// From -1 to 1: how much nearer a row is to its own group than to the next. A row alone has 0.
    fn silhouette(&self, group: usize, sums: &[f64]) -> f64 {
        let others = (0..sums.len()).filter(|&other| other != group).map(|other| sums[other] / self.sizes[other]);
        let own = sums[group] / (self.sizes[group] - 1.0);
        let silhouette = least(others).map(|(_, next)| (next - own) / next.max(own));
        silhouette.filter(|silhouette| silhouette.is_finite()).unwrap_or(0.0)
    }
}

#[derive(Clone, Copy)]
struct Candidate {
    count: usize,
    silhouette: f64,
    has_majority: bool,
}

fn best_count(points: &Points, tree: &Tree, previous: usize) -> usize {
    let finest = Cut::new(points, tree, MOST_CHOSEN);
    let sums: Vec<_> = (0..finest.groups.len()).into_par_iter().map(|at| finest.distance_sums(points, at)).collect();
    let rows: f64 = finest.sizes.iter().sum();
    let candidate = |count: usize| {
        let cut = Cut::new(points, tree, count);
        let mut coarse_of = vec![0; finest.sizes.len()];
        finest.groups.iter().zip(&cut.groups).for_each(|(&fine, &coarse)| coarse_of[fine] = coarse);
        let weighted = sums.iter().zip(&cut.groups).zip(&points.weights).map(|((sums, &group), weight)| {
            let mut coarse = vec![0.0; count];
            sums.iter().zip(&coarse_of).for_each(|(sum, &group)| coarse[group] += sum);
            weight * cut.silhouette(group, &coarse)
        });
        let has_majority = cut.sizes.iter().any(|&size| size > rows / 2.0);
        Candidate { count, silhouette: weighted.sum::<f64>() / rows, has_majority }
    };
    let all: Vec<_> = (1..=finest.sizes.len()).map(candidate).collect();
    let Some(best) = best_of(&all, previous, STAYING_SHARE) else { return 1 };
    if best.silhouette >= WEAK_SILHOUETTE || !best.has_majority {
        return best.count;
    }
    // A weak cut into one tight group and "all the rest" says little, and finer cuts are about as good.
    let telling =
        |it: &Candidate| !it.has_majority && it.count as f64 <= rows.sqrt() && it.silhouette >= best.silhouette / 2.0;
    best_of(&all.into_iter().filter(telling).collect::<Vec<_>>(), previous, WEAK_STAYING_SHARE).unwrap_or(best).count
}

fn best_of(candidates: &[Candidate], previous: usize, staying_share: f64) -> Option<Candidate> {
    let best = candidates[least(candidates.iter().map(|it| -it.silhouette))?.0];
    let stays = candidates.iter().find(|it| it.count == previous && it.silhouette > staying_share * best.silhouette);
    Some(*stays.unwrap_or(&best))
}
