//! The directions in which a window's meanings differ most. What all its posts share says nothing of their topics.

use ndarray::{Array1, Axis};

use super::dense::{self, Dense};
use crate::matrix::Embedding;

const MOST_AXES: usize = 96;
const MOST_SAMPLED: usize = 2048;
const ITERATIONS: usize = 3;
/// The mean of a few posts is their subject, so it counts as if there were so many more of no meaning.
const POSTS_OF_NO_MEANING: f32 = 60.0;
/// What is left of an axis that earlier ones explain is rounding.
const LEAST_REMAINDER: f32 = 1e-4;

pub struct Axes {
    mean: Array1<f32>,
    /// `None` for vectors that are short already.
    axes: Option<Dense>,
}

impl Axes {
    /// Finds them by subspace iteration. There must be a meaning.
    pub fn of(meanings: &[&Embedding]) -> Self {
        let sampled: Vec<_> = meanings.iter().copied().step_by(meanings.len().div_ceil(MOST_SAMPLED)).collect();
        let sample = units(&sampled, meanings[0].dimensions());
        let mean = sample.sum_axis(Axis(0)) / (sampled.len() as f32 + POSTS_OF_NO_MEANING);
        let (sample, mut chance) = (centred(sample, &mean), fastrand::Rng::with_seed(0));
        let axes = (mean.len() > MOST_AXES).then(|| {
            let start = Dense::from_shape_simple_fn((MOST_AXES, mean.len()), || chance.f32() - 0.5);
            (0..ITERATIONS).fold(start, |axes, _| orthonormal(dense::cosines(axes.view(), &sample).dot(&sample)))
        });
        Self { mean, axes }
    }

    pub fn count(&self) -> usize {
        self.axes.as_ref().map_or(self.mean.len(), Dense::nrows)
    }

    /// A unit vector for each.
    pub fn project(&self, meanings: &[&Embedding]) -> Dense {
        let centred = centred(units(meanings, self.mean.len()), &self.mean);
        dense::normalised(match &self.axes {
            Some(axes) => dense::cosines(centred.view(), axes),
            None => centred,
        })
    }
}

fn units(meanings: &[&Embedding], dimensions: usize) -> Dense {
    let mut units = Dense::zeros((meanings.len(), dimensions));
    for (meaning, row) in meanings.iter().zip(units.rows_mut()) {
        row.into_iter().zip(meaning.unit()).for_each(|(place, value)| *place = value);
    }
    units
}

/// A vector loses the mean only as far as it has it. Or all posts that are off the window's subject would be alike in that.
fn centred(mut vectors: Dense, mean: &Array1<f32>) -> Dense {
    let square = mean.dot(mean).max(f32::EPSILON);
    for mut vector in vectors.rows_mut() {
        let share = (vector.dot(mean) / square).clamp(0.0, 1.0);
        vector.scaled_add(-share, mean);
    }
    vectors
}

fn orthonormal(axes: Dense) -> Dense {
    let mut axes = dense::normalised(axes.as_standard_layout().into_owned());
    for at in 0..axes.nrows() {
        let (earlier, mut rest) = axes.view_mut().split_at(Axis(0), at);
        let mut axis = rest.row_mut(0);
        for other in earlier.rows() {
            let shared = other.dot(&axis);
            axis.scaled_add(-shared, &other);
        }
        let length = axis.dot(&axis).sqrt();
        axis *= if length > LEAST_REMAINDER { length.recip() } else { 0.0 };
    }
    axes
}
