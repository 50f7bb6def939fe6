//! A vector for each word, learnt from the rows whose meaning is known. The other rows then mean what their words do.

use ndarray::{Array1, ArrayViewMut1};

use super::dense::{self, Dense};
use crate::cluster::graph::space::Space;
use crate::cluster::graph::sparse::Sparse;

/// The penalty of the ridge regression.
const RIDGE: f32 = 0.25;
const ITERATIONS: usize = 12;
/// A rare word's company counts as if the word also had this weight in rows of no meaning.
const WEIGHT_OF_NO_MEANING: f32 = 0.5;

pub struct Lexicon {
    /// For each word of the window, its row of `vectors`.
    places: Vec<Option<u32>>,
    vectors: Dense,
}

/// Some rows by the words that they use, which are numbered afresh.
struct Usage {
    places: Vec<Option<u32>>,
    by_row: Sparse,
    by_word: Sparse,
}

impl Usage {
    fn of(space: &Space, rows: &[u32]) -> Self {
        let (mut places, mut count, mut by_row) = (vec![None; space.width()], 0, Sparse::default());
        for words in space.rows(rows) {
            for (word, weight) in words {
                let place = *places[word as usize].get_or_insert(count);
                count += u32::from(place == count);
                by_row.items.push((place, weight));
            }
            by_row.end_list();
        }
        Self { places, by_word: by_row.transpose(count as usize), by_row }
    }
}

fn product(lines: &Sparse, vectors: &Dense) -> Dense {
    dense::build(lines.count(), vectors.ncols(), |line, mut sum| {
        lines.get(line).iter().for_each(|&(at, weight)| sum.scaled_add(weight, &vectors.row(at as usize)));
    })
}

fn inner(a: &Dense, b: &Dense) -> f32 {
    a.rows().into_iter().zip(b.rows()).map(|(a, b)| a.dot(&b)).sum()
}

impl Lexicon {
    /// The vectors whose sums come nearest to the `meanings` of the `rows`. Conjugate gradients solve the dual problem.
    pub fn fitted(space: &Space, rows: &[u32], meanings: &Dense) -> Self {
        let Usage { places, by_row, by_word } = Usage::of(space, rows);
        let (mut solution, mut residual, mut direction) =
            (Dense::zeros(meanings.dim()), meanings.clone(), meanings.clone());
        let mut error = inner(&residual, &residual);
        for _ in 0..ITERATIONS {
            if error <= f32::EPSILON {
                break;
            }
            let mut image = product(&by_row, &product(&by_word, &direction));
            image.scaled_add(RIDGE, &direction);
            let step = error / inner(&direction, &image);
            solution.scaled_add(step, &direction);
            residual.scaled_add(-step, &image);
            let before = std::mem::replace(&mut error, inner(&residual, &residual));
            direction = direction * (error / before) + &residual;
        }
        Self { places, vectors: product(&by_word, &solution) }
    }

    /// The mean of the rows that have each word. That reaches the words which the model has not met.
    pub fn of_company(space: &Space, rows: &[u32], meanings: &Dense) -> Self {
        let Usage { places, by_word, .. } = Usage::of(space, rows);
        let mut vectors = product(&by_word, meanings);
        for (mut vector, uses) in vectors.rows_mut().into_iter().zip(by_word.iter()) {
            vector /= uses.iter().map(|&(_, weight)| weight).sum::<f32>() + WEIGHT_OF_NO_MEANING;
        }
        Self { places, vectors }
    }

    /// Adds the direction of a row's words to its `meaning`, and makes that a unit vector.
    pub fn add_to(&self, mut meaning: ArrayViewMut1<f32>, times: f32, space: &Space, row: u32) {
        let mut sum = Array1::zeros(meaning.len());
        for (place, weight) in space.row(row).filter_map(|(word, weight)| Some((self.places[word as usize]?, weight))) {
            sum.scaled_add(weight, &self.vectors.row(place as usize));
        }
        dense::normalise(sum.view_mut());
        meaning.scaled_add(times, &sum);
        dense::normalise(meaning);
    }
}
