//! Agglomerative clustering on Euclidean distance, cut at a given count or at one chosen by silhouette.

use rayon::prelude::*;

use super::linkage::{Linkage, Tree};
use super::points::{Metric, Points, Scope, least};
use super::{Clusterer, Clustering, Input};

/// Their distances take 144 MB. Any further point joins the cluster that is nearest on average.
const MOST_LINKED: usize = 6000;
const MOST_CHOSEN: usize = 40;
const GROUPS_BUDGETED: usize = 48;
const WEAK_SILHOUETTE: f64 = 0.25;
/// The previous window's clusters stand while their silhouette is this share of a fresh cut's.
const STAYING_SHARE: f64 = 0.97;
const PASSES: usize = 2;

pub struct Agglomerative {
    pub linkage: Linkage,
    pub count: Option<usize>,
    pub scope: Scope,
}

impl Clusterer for Agglomerative {
    fn workspace(&self, rows: usize, _: usize) -> usize {
        let linked = rows.min(MOST_LINKED);
        linked * (5 * linked + 16 * linked.min(GROUPS_BUDGETED.max(self.count.unwrap_or(0))))
    }

    fn cluster(&self, input: &Input) -> Clustering {
        let points = Points::new(input, self.scope);
        let weights = &points.weights[..points.count().min(MOST_LINKED)];
        let tree = Tree::grow(&points.space, weights, self.linkage);
        let distances_from = |point| {
            let mut squares = vec![0.0; weights.len()];
            points.space.measure(point, Metric::SquaredEuclidean, &mut squares);
            squares.iter().map(|square| square.sqrt() as f32).collect::<Vec<_>>()
        };
        let linked = Linked { weights, distances: (0..weights.len()).into_par_iter().map(distances_from).collect() };
        let cut = match self.count {
            Some(count) => linked.cut(tree.cut(count).into_iter().map(Some)),
            None => {
                let fresh = linked.best_cut(&tree);
                let carried = linked.carried(&points.previous_groups(input));
                carried.filter(|carried| carried.may_stand_for(&fresh)).unwrap_or(fresh).cut
            }
        };
        let verdict = |point: usize| {
            let sums = match linked.distances.get(point) {
                Some(distances) => cut.sums(distances, weights),
                None => cut.sums(&distances_from(point), weights),
            };
            let group = cut.groups.get(point).copied().flatten().unwrap_or_else(|| cut.nearest(&sums));
            Ok((group, cut.silhouette(group, &sums)))
        };
        points.clustering(input.patterns, &(0..points.count()).into_par_iter().map(verdict).collect::<Vec<_>>())
    }
}

#[derive(Default)]
struct Cut {
    /// For each linked point.
    groups: Vec<Option<usize>>,
    /// A group may be empty.
    sizes: Vec<f64>,
}

impl Cut {
    /// A point's distances to all rows of each group, summed.
    fn sums(&self, distances: &[f32], weights: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.sizes.len()];
        for ((&distance, group), weight) in distances.iter().zip(&self.groups).zip(weights) {
            group.iter().for_each(|&group| sums[group] += f64::from(distance) * weight);
        }
        sums
    }

    fn means(&self, sums: &[f64]) -> impl Iterator<Item = f64> {
        sums.iter().zip(&self.sizes).map(|(sum, &size)| if size > 0.0 { sum / size } else { f64::INFINITY })
    }

    fn nearest(&self, sums: &[f64]) -> usize {
        least(self.means(sums)).map_or(0, |(group, _)| group)
    }

    /// From -1 to 1: how much nearer a row is to its own group than to the next. A row alone has 0.
    fn silhouette(&self, group: usize, sums: &[f64]) -> f64 {
        let others = self.means(sums).enumerate().filter(|&(other, _)| other != group).map(|(_, mean)| mean);
        let own = sums[group] / (self.sizes[group] - 1.0);
        let silhouette = least(others).map(|(_, next)| (next - own) / next.max(own));
        silhouette.filter(|silhouette| silhouette.is_finite() && self.sizes[group] > 1.0).unwrap_or(0.0)
    }
}

#[derive(Default)]
struct Candidate {
    cut: Cut,
    count: usize,
    silhouette: f64,
    has_majority: bool,
}

impl Candidate {
    fn new(cut: Cut, sums: impl Iterator<Item = Vec<f64>>, weights: &[f64]) -> Self {
        let rows: f64 = cut.sizes.iter().sum();
        let placed = sums.zip(cut.groups.iter().flatten()).zip(weights);
        Self {
            silhouette: placed.map(|((sums, &group), weight)| weight * cut.silhouette(group, &sums)).sum::<f64>()
                / rows,
            count: cut.sizes.iter().filter(|&&size| size > 0.0).count(),
            has_majority: cut.sizes.iter().any(|&size| size > rows / 2.0),
            cut,
        }
    }

    fn may_stand_for(&self, fresh: &Self) -> bool {
        let is_as_fine = self.count * 2 > fresh.count && self.count < fresh.count * 2;
        is_as_fine && self.silhouette >= STAYING_SHARE * fresh.silhouette
    }
}

struct Linked<'a> {
    weights: &'a [f64],
    distances: Vec<Vec<f32>>,
}

impl Linked<'_> {
    fn cut(&self, groups: impl Iterator<Item = Option<usize>>) -> Cut {
        let mut cut = Cut { groups: groups.take(self.weights.len()).collect(), sizes: Vec::new() };
        for (group, weight) in cut.groups.iter().zip(self.weights).filter_map(|(group, it)| Some(((*group)?, it))) {
            cut.sizes.resize(cut.sizes.len().max(group + 1), 0.0);
            cut.sizes[group] += weight;
        }
        cut
    }

    fn all_sums(&self, cut: &Cut) -> Vec<Vec<f64>> {
        self.distances.par_iter().with_min_len(256).map(|distances| cut.sums(distances, self.weights)).collect()
    }

    /// The previous window's clusters, after each point has moved to its nearest.
    fn carried(&self, previous: &[Option<usize>]) -> Option<Candidate> {
        let mut cut = Some(self.cut(previous.iter().copied())).filter(|cut| !cut.sizes.is_empty())?;
        for _ in 0..PASSES {
            cut = self.cut(self.all_sums(&cut).iter().map(|sums| Some(cut.nearest(sums))));
        }
        let sums = self.all_sums(&cut);
        Some(Candidate::new(cut, sums.into_iter(), self.weights))
    }

    fn best_cut(&self, tree: &Tree) -> Candidate {
        let finest = self.cut(tree.cut(MOST_CHOSEN).into_iter().map(Some));
        let fine_sums = self.all_sums(&finest);
        let candidate = |count: usize| {
            let cut = self.cut(tree.cut(count).into_iter().map(Some));
            let mut coarse_of = vec![0; finest.sizes.len()];
            let pairs = finest.groups.iter().flatten().zip(cut.groups.iter().flatten());
            pairs.for_each(|(&fine, &coarse)| coarse_of[fine] = coarse);
            let coarsened = |fine: &Vec<f64>| {
                let mut sums = vec![0.0; count];
                fine.iter().zip(&coarse_of).for_each(|(sum, &group)| sums[group] += sum);
                sums
            };
            Candidate::new(cut, fine_sums.iter().map(coarsened), self.weights)
        };
        let mut all: Vec<_> = (1..=finest.sizes.len()).map(candidate).collect();
        let Some((mut best, _)) = least(all.iter().map(|it| -it.silhouette)) else { return Candidate::default() };
        // Where no cut is sharp, the best is one tight group and "all the rest", or a dust of small groups.
        // One between those says more, if it is not much worse.
        if all[best].silhouette < WEAK_SILHOUETTE {
            let bar = all[best].silhouette * if all[best].has_majority { 0.4 } else { 0.75 };
            let most = self.weights.iter().sum::<f64>().sqrt() as usize;
            let telling = all.iter().take(most).map(|it| if it.has_majority { f64::INFINITY } else { -it.silhouette });
            best = least(telling).filter(|&(_, worth)| -worth >= bar).map_or(best, |(telling, _)| telling);
        }
        all.swap_remove(best)
    }
}
