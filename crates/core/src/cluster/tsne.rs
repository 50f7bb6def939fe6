//! Barnes-Hut t-SNE that gives the same map on every run.

use bhtsne::{Neighbor, tSNE};
use rayon::prelude::*;

use super::points::{Metric, Space};
use crate::matrix::BinaryMatrix;

pub const USUAL_PERPLEXITY: f64 = 30.0;
/// A map takes a step for every four points, within these bounds. A quarter of them exaggerate attraction.
const FEWEST_EPOCHS: usize = 400;
const MOST_EPOCHS: usize = 1000;
const EXAGGERATION: f32 = 12.0;
const LEAST_LEARNING_RATE: f32 = 200.0;
const MOMENTUM: f32 = 0.8;
const THETA: f32 = 0.6;
/// Fewer points have no neighbourhoods to keep, and are set out in a row.
const FEWEST_POINTS: usize = 4;
const ROW_SPACING: f32 = 10.0;

/// A place in the plane for each row, by Hamming distance. Two thousand rows take a second or two.
pub fn map_of(matrix: &BinaryMatrix) -> Vec<[f32; 2]> {
    embed(&Space::binary(matrix.clone()), &(0..matrix.height()).collect::<Vec<_>>(), USUAL_PERPLEXITY)
}

/// A place for each of `points`, by Manhattan distance. They ascend, and may repeat.
pub(super) fn embed(space: &Space, points: &[usize], perplexity: f64) -> Vec<[f32; 2]> {
    if points.len() < FEWEST_POINTS {
        return points.iter().map(|&point| [point as f32 * ROW_SPACING, 0.0]).collect();
    }
    let perplexity = perplexity.min(((points.len() - 1) / 3) as f64);
    let nearest = |at| neighbours(space, points, at, (3.0 * perplexity) as usize);
    let neighbours: Vec<_> = (0..points.len()).into_par_iter().map(nearest).collect();
    let mut random = fastrand::Rng::with_seed(0);
    let start: Vec<f32> = (0..2 * points.len()).map(|_| (random.f32() - 0.5) * 1e-3).collect();
    let epochs = (points.len() / 4).clamp(FEWEST_EPOCHS, MOST_EPOCHS);
    // Each phase takes the longest steps that are stable in it. With the crate's own rate a large map
    // stays a third of the usual size, which `cluster.eps` is scaled for.
    let descend = |start: Vec<f32>, epochs: usize, exaggeration: f32| {
        tSNE::<f32, usize>::new(points)
            .perplexity(perplexity as f32)
            .early_exaggeration(exaggeration)
            .learning_rate((points.len() as f32 / exaggeration).max(LEAST_LEARNING_RATE))
            .momentum(MOMENTUM)
            .final_momentum(MOMENTUM)
            .epochs(epochs)
            .stop_lying_epoch(epochs)
            .initial_embedding(start)
            .barnes_hut_with_neighbors(THETA, &neighbours)
            .embedding()
    };
    // The descent adds floats in an order that depends on the threads, so it gets one.
    let one_thread = rayon::ThreadPoolBuilder::new().num_threads(1).build().expect("one more thread can start");
    let places = one_thread.install(|| descend(descend(start, epochs / 4, EXAGGERATION), epochs - epochs / 4, 1.0));
    places.as_chunks().0.to_vec()
}

fn neighbours(space: &Space, points: &[usize], at: usize, count: usize) -> Vec<Neighbor<f32>> {
    let mut distances = vec![0.0; points[points.len() - 1] + 1];
    space.measure(points[at], Metric::Manhattan, &mut distances);
    // Ties go to the points that follow. By position, the first few would be everyone's neighbours.
    let after = |steps: usize| (at + steps) % points.len();
    let mut others: Vec<_> =
        (1..points.len()).map(|steps| (distances[points[after(steps)]].to_bits(), steps)).collect();
    others.select_nth_unstable(count - 1);
    others[..count].sort_unstable();
    // Shifting and scaling the squares leaves the affinities as they are, and keeps them from underflowing.
    let [nearest, furthest] = [0, count - 1].map(|rank| f64::from_bits(others[rank].0).powi(2));
    let eased = |distance: f64| ((distance.powi(2) - nearest) / (furthest - nearest).max(f64::MIN_POSITIVE)).sqrt();
    let neighbour = |&(bits, steps)| Neighbor { index: after(steps), distance: eased(f64::from_bits(bits)) as f32 };
    others[..count].iter().map(neighbour).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::ColumnIx;

    #[test]
    fn a_map_repeats_and_keeps_each_row_nearest_to_its_own_kind() {
        let mut random = fastrand::Rng::with_seed(2);
        let matrix: BinaryMatrix =
            (0..30).map(|row| [(); 8].map(|()| ColumnIx(row % 3 * 8 + random.u32(0..8)))).collect();
        let map = map_of(&matrix);
        assert_eq!(map, map_of(&matrix));
        for (row, [x, y]) in map.iter().enumerate() {
            let distance = |other: &usize| (map[*other][0] - x).hypot(map[*other][1] - y).to_bits();
            assert_eq!((0..30).filter(|&other| other != row).min_by_key(distance).unwrap() % 3, row % 3);
        }
    }

    #[test]
    fn any_number_of_identical_rows_get_finite_places() {
        for rows in 0..8 {
            let map = map_of(&(0..rows).map(|_| [ColumnIx(0)]).collect());
            assert_eq!(map.as_flattened().iter().filter(|value| value.is_finite()).count(), 2 * rows);
        }
    }
}
