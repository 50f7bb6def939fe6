//! The FITS paper's recipe: a t-SNE map of the rows, and DBSCAN on the map.

use foldhash::{HashMap, HashMapExt};
use rayon::prelude::*;

use super::points::{Metric, Points, Scope, Verdict, least};
use super::{Clusterer, Clustering, Input, tsne};
use crate::model::Reason;

/// Any further row takes the place of the nearest one on the map.
const MOST_MAPPED: usize = 20_000;

pub struct TsneDbscan {
    pub perplexity: f64,
    pub eps: f64,
    pub min_points: f64,
    pub scope: Scope,
}

impl Clusterer for TsneDbscan {
    fn workspace(&self, rows: usize, _: usize) -> usize {
        // Copies of a row are mapped too, and each has three times the perplexity in neighbours.
        let mapped = rows.min(MOST_MAPPED);
        mapped * mapped.min(3 * self.perplexity as usize) * 80
    }

    fn cluster(&self, input: &Input) -> Clustering {
        let points = Points::new(input, self.scope);
        let places = self.places(&points);
        let verdicts = dbscan(&places, &points.weights, self.eps, self.min_points);
        let coordinates = points.of_pattern.iter().map(|point| Some(places[point.ok()?])).collect();
        Clustering { coordinates, ..points.clustering(input.patterns, &verdicts) }
    }
}

impl TsneDbscan {
    fn places(&self, points: &Points) -> Vec<[f32; 2]> {
        // A row with more copies than the perplexity is an island already, so further copies only cost time.
        let copies = |point: usize| points.weights[point].min(self.perplexity.ceil() + 2.0) as usize;
        let mapped = (0..points.count()).flat_map(|point| std::iter::repeat_n(point, copies(point)));
        let mapped: Vec<_> = mapped.take(MOST_MAPPED).collect();
        let map = tsne::embed(&points.space, &mapped, self.perplexity);
        let firsts = (0..mapped.len()).filter(|&at| at == 0 || mapped[at - 1] != mapped[at]);
        let mut places: Vec<_> = firsts.map(|at| map[at]).collect();
        let borrowed = (places.len()..points.count()).into_par_iter().map(|point| {
            let mut distances = vec![0.0; places.len()];
            points.space.measure(point, Metric::Manhattan, &mut distances);
            places[least(distances).map_or(0, |(nearest, _)| nearest)]
        });
        places.extend(borrowed.collect::<Vec<_>>());
        places
    }
}

/// Points by squares as wide as the reach, so that nine squares hold all neighbours.
struct Squares<'a> {
    places: &'a [[f32; 2]],
    reach: f64,
    squares: HashMap<[i64; 2], Vec<usize>>,
}

impl<'a> Squares<'a> {
    fn new(places: &'a [[f32; 2]], reach: f64) -> Self {
        let mut all = Self { places, reach, squares: HashMap::new() };
        (0..places.len()).for_each(|point| all.squares.entry(all.square(point)).or_default().push(point));
        all
    }

    fn square(&self, point: usize) -> [i64; 2] {
        self.places[point].map(|value| ((f64::from(value) / self.reach).floor() as i32).into())
    }

    /// The point itself is among them.
    fn neighbours(&self, point: usize) -> impl Iterator<Item = usize> {
        let ([column, row], [x, y]) = (self.square(point), self.places[point]);
        let around = (0..9).filter_map(move |at| self.squares.get(&[column + at % 3 - 1, row + at / 3 - 1]));
        around.flatten().copied().filter(move |&other| {
            let [other_x, other_y] = self.places[other];
            f64::from(other_x - x).powi(2) + f64::from(other_y - y).powi(2) <= self.reach * self.reach
        })
    }
}

/// A point's score nears 1 with the number of rows within `eps`, and is a half at `min_points`.
fn dbscan(places: &[[f32; 2]], weights: &[f64], eps: f64, min_points: f64) -> Vec<Verdict> {
    let squares = Squares::new(places, eps);
    let density = |point| squares.neighbours(point).map(|other| weights[other]).sum();
    let densities: Vec<f64> = (0..places.len()).into_par_iter().map(density).collect();
    let mut verdicts = vec![Err(Reason::Noise); places.len()];
    for seed in 0..places.len() {
        let mut frontier = if verdicts[seed].is_err() { vec![seed] } else { continue };
        while let Some(point) = frontier.pop() {
            for other in squares.neighbours(point).take_while(|_| densities[point] >= min_points) {
                if verdicts[other].is_err() {
                    verdicts[other] = Ok((seed, densities[other] / (densities[other] + min_points)));
                    frontier.push(other);
                }
            }
        }
    }
    verdicts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dense_chains_join_borders_do_not_spread_and_weight_counts() {
        let places = [-1.0, 0.0, 1.0, 2.0, 3.0, 4.2, 20.0, 30.0].map(|x| [x, 5.0]);
        let verdicts = dbscan(&places, &[1.0, 1.0, 1.0, 1.0, 1.0, 1.0, 3.0, 2.0], 1.1, 3.0);
        let groups: Vec<_> = verdicts.iter().map(|verdict| verdict.ok().map(|(group, _)| group)).collect();
        assert_eq!(groups, [Some(1), Some(1), Some(1), Some(1), Some(1), None, Some(6), None]);
    }
}
