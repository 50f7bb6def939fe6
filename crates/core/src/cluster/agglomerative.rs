//! Agglomerative clustering on Euclidean distance, cut at a given count or at one chosen by silhouette.

use ndarray::{Array2, ArrayView2, Axis};
use rayon::prelude::*;

use super::linkage::{Linkage, Tree};
use super::points::{Points, Scope, least};
use super::{Clusterer, Clustering, Input, Ruler};

/// Their distances take 144 MB. Any further point joins the cluster that is nearest on average.
const MOST_LINKED: usize = 6000;
const MOST_CHOSEN: usize = 40;
const GROUPS_BUDGETED: usize = 48;
const WEAK_SILHOUETTE: f64 = 0.25;
/// The previous window's clusters stand while their silhouette is this share of a fresh cut's.
const STAYING_SHARE: f64 = 0.97;
const PASSES: usize = 2;
const POINTS_FOR_A_TASK: usize = 512;

pub struct Agglomerative {
    pub linkage: Linkage,
    pub count: Option<usize>,
    pub scope: Scope,
}

impl Clusterer for Agglomerative {
    fn workspace(&self, rows: usize, _: usize) -> usize {
        let linked = rows.min(MOST_LINKED);
        linked * (6 * linked + 16 * linked.min(GROUPS_BUDGETED.max(self.count.unwrap_or(0))))
    }

    fn cluster(&self, input: &Input) -> Clustering {
        let points = Points::new(input, self.scope);
        let weights = &points.weights[..points.count().min(MOST_LINKED)];
        let ruler = Ruler::new(&points.space, points.count());
        let linked = Linked { weights, distances: ruler.among(weights.len()) };
        let grow = || Tree::grow(&linked.distances, weights, self.linkage);
        let cut = match self.count {
            Some(count) => linked.cut(grow().cut(count).into_iter().map(Some)),
            None => {
                // A tree grows on one thread.
                let (tree, carried) = rayon::join(grow, || linked.carried(&points.previous_groups(input)));
                let fresh = linked.best_cut(&tree);
                carried.filter(|carried| carried.may_stand_for(&fresh)).unwrap_or(fresh).cut
            }
        };
        let of_further = |first: usize| {
            let further = first..points.count().min(first + POINTS_FOR_A_TASK);
            cut.sums(ruler.to_others(weights.len(), further).view(), weights)
        };
        let verdict = |(point, sums): (usize, Vec<f64>)| {
            let group = cut.groups.get(point).copied().flatten().unwrap_or_else(|| cut.nearest(&sums));
            Ok((group, cut.silhouette(group, &sums)))
        };
        let mut verdicts: Vec<_> = linked.all_sums(&cut).into_iter().enumerate().map(verdict).collect();
        let further = (weights.len()..points.count()).into_par_iter().step_by(POINTS_FOR_A_TASK);
        verdicts.par_extend(further.flat_map_iter(|first| (first..).zip(of_further(first)).map(verdict)));
        points.clustering(input.patterns, &verdicts)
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
    /// For each column of `distances`, which have a row for each linked point: its distances to each group, summed.
    fn sums(&self, distances: ArrayView2<f32>, weights: &[f64]) -> Vec<Vec<f64>> {
        let mut sums = Array2::<f64>::zeros((self.sizes.len(), distances.ncols()));
        for ((row, group), weight) in distances.rows().into_iter().zip(&self.groups).zip(weights) {
            if let Some(group) = *group {
                sums.row_mut(group).zip_mut_with(&row, |sum, &distance| *sum += f64::from(distance) * weight);
            }
        }
        sums.columns().into_iter().map(|own| own.to_vec()).collect()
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
    distances: Array2<f32>,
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
        // Memory gives long pieces of a row far sooner than short ones.
        let width = self.weights.len().div_ceil(rayon::current_num_threads()).max(POINTS_FOR_A_TASK);
        let blocks: Vec<_> = self.distances.axis_chunks_iter(Axis(1), width).collect();
        blocks.into_par_iter().flat_map_iter(|distances| cut.sums(distances, self.weights)).collect()
    }

    /// The previous window's clusters, after each point has moved to its nearest.
    fn carried(&self, previous: &[Option<usize>]) -> Option<Candidate> {
        let mut cut = Some(self.cut(previous.iter().copied())).filter(|cut| !cut.sizes.is_empty())?;
        let mut sums = self.all_sums(&cut);
        for _ in 0..PASSES {
            let moved = self.cut(sums.iter().map(|sums| Some(cut.nearest(sums))));
            if moved.groups == cut.groups {
                break;
            }
            (sums, cut) = (self.all_sums(&moved), moved);
        }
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
        let mut all: Vec<_> = (1..=finest.sizes.len()).into_par_iter().map(candidate).collect();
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
