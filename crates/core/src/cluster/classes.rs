//! Latent classes: groups within which the selected feature values are independent of each other.
//!
//! Distance would split on any field with few values. Likelihood gains from a split only where
//! fields go together, so a field of noise makes no clusters and no count has to be given.

use rayon::prelude::*;

use super::points::{Metric, Points, Scope, Space, least};
use super::{Clusterer, Clustering, Input};
use crate::matrix::{BinaryMatrix, ColumnIx, Ix, RowIx};

const SEEDS: usize = 48;
/// How a few points fall into classes depends much on the seeds. So with no previous window to go by, they get
/// several starts, and the best stands.
const MOST_STARTS: usize = 16;
const POINTS_IN_ALL_STARTS: usize = 4096;
/// Every class counts every column, and every pair of classes is compared on all of them.
const MOST_COLUMNS: usize = 20_000;
const PASSES: usize = 4;
/// Akaike's criterion asks for one. Rows are free to choose their class, so at that price chance alone makes classes.
const NATS_FOR_A_VALUE: f64 = 1.5;
const SMOOTHING: f64 = 0.1;
/// Where no fields go together, up to this many distinct rows are a cluster each.
const MOST_PLAIN: usize = 12;
/// The previous window's classes stand unless a fresh start gains this many nats for each row.
const FRESH_MARGIN: f64 = 0.02;

pub struct Classes {
    pub count: Option<usize>,
    pub scope: Scope,
}

impl Clusterer for Classes {
    fn workspace(&self, rows: usize, columns: usize) -> usize {
        48 * rows.min(SEEDS.max(self.count.unwrap_or(0))) * columns.min(MOST_COLUMNS)
    }

    fn cluster(&self, input: &Input) -> Clustering {
        let points = Points::new(input, Scope { binary: true, most_columns: Some(MOST_COLUMNS), ..self.scope });
        let Space::Binary { lines, .. } = &points.space else { unreachable!("the scope is binary") };
        let data = Data { lines, weights: &points.weights, count: self.count };
        let (seeds, mut random) = (SEEDS.max(self.count.unwrap_or(0)), fastrand::Rng::with_seed(0));
        let needs_starts = input.previous.is_empty() && points.count() > seeds;
        let starts = if needs_starts { (POINTS_IN_ALL_STARTS / points.count()).clamp(1, MOST_STARTS) } else { 1 };
        let fits = (0..starts).map(|_| data.fit(seeded_groups(&points, seeds, &mut random).into_iter().map(Some)));
        let mut classes = fits.max_by(|a, b| worth(a).total_cmp(&worth(b))).unwrap_or_default();

        let carried = data.fit(points.previous_groups(input).into_iter());
        let margin = FRESH_MARGIN * points.weights.iter().sum::<f64>();
        if carried.len() >= self.count.unwrap_or(1) && worth(&carried) + margin >= worth(&classes) {
            classes = carried;
        }
        let verdicts: Vec<_> = if classes.len() == 1 && self.count.is_none() && points.count() <= MOST_PLAIN {
            (0..points.count()).map(|point| Ok((point, 1.0))).collect()
        } else {
            let scored = |(group, line): (usize, &[ColumnIx])| Ok((group, classes[group].typicality(line)));
            data.assign(&classes).into_iter().zip(lines.lines()).map(scored).collect()
        };
        points.clustering(input.patterns, &verdicts)
    }
}

/// Each point goes with the nearest of some seeds, drawn to be heavy and far apart.
fn seeded_groups(points: &Points, seeds: usize, random: &mut fastrand::Rng) -> Vec<usize> {
    let (mut groups, mut gaps) = (vec![0; points.count()], vec![f64::INFINITY; points.count()]);
    let mut distances = vec![0.0; points.count()];
    let mut seed = 0;
    for group in 0..seeds.min(points.count()) {
        points.space.measure(seed, Metric::Manhattan, &mut distances);
        for point in (0..points.count()).filter(|&point| distances[point] < gaps[point]).collect::<Vec<_>>() {
            (groups[point], gaps[point]) = (group, distances[point]);
        }
        let chances = gaps.iter().zip(&points.weights).map(|(gap, weight)| gap * gap * weight);
        let mut left = random.f64() * chances.clone().sum::<f64>();
        let drawn = chances.into_iter().position(|chance| {
            left -= chance;
            left < 0.0
        });
        seed = drawn.unwrap_or(0);
    }
    groups
}

#[derive(Clone)]
struct Class {
    rows: f64,
    /// How many of its rows have each column.
    counts: Vec<f64>,
}

/// The log-likelihood of a class's rows and of their being in it, but for a constant.
fn likelihood(rows: f64, counts: impl Iterator<Item = f64>) -> f64 {
    let x_ln_x = |x: f64| if x > 0.0 { x * x.ln() } else { 0.0 };
    let (ones, sum) = counts.fold((0.0, 0.0), |(ones, sum), count| (ones + count, sum + x_ln_x(count)));
    x_ln_x(rows) + sum - x_ln_x(ones)
}

/// Each value in use is a parameter.
fn price(counts: impl Iterator<Item = f64>) -> f64 {
    NATS_FOR_A_VALUE * counts.filter(|&count| count > 0.0).count() as f64
}

fn worth(classes: &[Class]) -> f64 {
    classes.iter().map(|class| class.likelihood() - price(class.counts.iter().copied())).sum()
}

impl Class {
    fn likelihood(&self) -> f64 {
        likelihood(self.rows, self.counts.iter().copied())
    }

    /// The likelihood that merging loses, and how much a split must gain to stand.
    fn loss_and_price(&self, other: &Self) -> (f64, f64) {
        let together = self.counts.iter().zip(&other.counts).map(|(a, b)| a + b);
        let merged = likelihood(self.rows + other.rows, together.clone());
        (self.likelihood() + other.likelihood() - merged, price(together))
    }

    /// The share of the class that has a value of this row, on average.
    fn typicality(&self, line: &[ColumnIx]) -> f64 {
        line.iter().map(|column| self.counts[column.index()]).sum::<f64>() / (self.rows * line.len().max(1) as f64)
    }
}

struct Data<'a> {
    lines: &'a BinaryMatrix,
    weights: &'a [f64],
    count: Option<usize>,
}

impl Data<'_> {
    fn fit(&self, groups: impl Iterator<Item = Option<usize>>) -> Vec<Class> {
        let mut classes = self.gather(groups);
        while !classes.is_empty() {
            for _ in 0..PASSES {
                let moved = self.gather(self.assign(&classes).into_iter().map(Some));
                if moved.len() < self.count.unwrap_or(0).min(classes.len()) {
                    break;
                }
                classes = moved;
            }
            if !self.merge_some(&mut classes) {
                break;
            }
        }
        classes
    }

    fn gather(&self, groups: impl Iterator<Item = Option<usize>>) -> Vec<Class> {
        let mut classes = Vec::new();
        for ((group, line), weight) in groups.zip(self.lines.lines()).zip(self.weights) {
            let Some(group) = group else { continue };
            let empty = || Class { rows: 0.0, counts: vec![0.0; self.lines.width()] };
            classes.resize_with(classes.len().max(group + 1), empty);
            classes[group].rows += weight;
            line.iter().for_each(|column| classes[group].counts[column.index()] += weight);
        }
        classes.retain(|class| class.rows > 0.0);
        classes
    }

    /// The likeliest class of each point.
    fn assign(&self, classes: &[Class]) -> Vec<usize> {
        let totals: Vec<f64> = classes.iter().map(|class| class.counts.iter().map(|n| n + SMOOTHING).sum()).collect();
        let by_class = |column| {
            classes.iter().zip(&totals).map(move |(class, total): (&Class, _)| {
                let count: f64 = class.counts[column];
                (total / (count + SMOOTHING)).ln()
            })
        };
        let surprises: Vec<f64> = (0..self.lines.width()).flat_map(by_class).collect();
        let priors: Vec<_> = classes.iter().map(|class| -class.rows.ln()).collect();
        let likeliest = |sums: &mut Vec<f64>, point| {
            sums.clone_from(&priors);
            for column in self.lines.line(RowIx::new(point)) {
                let surprises = &surprises[column.index() * classes.len()..];
                sums.iter_mut().zip(surprises).for_each(|(sum, surprise)| *sum += surprise);
            }
            least(sums.iter().copied()).map_or(0, |(class, _)| class)
        };
        (0..self.lines.height()).into_par_iter().with_min_len(256).map_init(Vec::new, likeliest).collect()
    }

    /// Merges the cheapest pairs that are not worth their price, each class once at most.
    fn merge_some(&self, classes: &mut Vec<Class>) -> bool {
        let pairs: Vec<_> = (0..classes.len()).flat_map(|b| (0..b).map(move |a| (a, b))).collect();
        let mergeable = |(a, b): (usize, usize)| {
            let (loss, price) = classes[a].loss_and_price(&classes[b]);
            (self.count.is_some() || loss < price).then_some((loss, a, b))
        };
        let mut pairs: Vec<_> = pairs.into_par_iter().filter_map(mergeable).collect();
        pairs.sort_by(|a, b| a.0.total_cmp(&b.0));
        let spare = classes.len().saturating_sub(self.count.unwrap_or(1));
        let mut touched = vec![false; classes.len()];
        for &(_, a, b) in pairs.iter().take(spare.div_ceil(2)) {
            if !touched[a] && !touched[b] {
                (touched[a], touched[b]) = (true, true);
                let Class { rows, counts } =
                    std::mem::replace(&mut classes[b], Class { rows: 0.0, counts: Vec::new() });
                classes[a].rows += rows;
                classes[a].counts.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
            }
        }
        classes.retain(|class| class.rows > 0.0);
        touched.contains(&true)
    }
}
