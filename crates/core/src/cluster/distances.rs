//! The Euclidean distances between many points at once. For series, they come from products of matrices.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayViewMut2, Axis, Zip, concatenate, s};
use rayon::prelude::*;

use super::points::{Metric, Space, shared_sum};
use crate::matrix::{BinaryMatrix, Ix};

/// A tile's products stay in the cache until they are distances.
const SIDE_OF_A_TILE: usize = 256;
/// Up to here, a product of zeros and ones is quicker than following the postings.
const MOST_DENSE_COLUMNS: usize = 128;

/// Measures in tiles whose places depend on the count of points alone, so the threads never show in a result.
pub enum Ruler<'a> {
    Dense(Box<Series>),
    Sparse(&'a Space),
}

/// The square of a distance is the product of one point's row of `left` and the other's of `right`.
pub struct Series {
    values: Array2<f64>,
    left: Array2<f64>,
    right: Array2<f64>,
    /// One where a series has a value. Absent if all have all.
    known: Option<Array2<f32>>,
}

impl Series {
    fn new(values: Array2<f64>) -> Self {
        let filled = values.mapv(|it| if it.is_nan() { 0.0 } else { it });
        let known = values.iter().any(|it| it.is_nan()).then(|| values.mapv(|it| f32::from(!it.is_nan())));
        // With gaps, a step's square counts only where the other series has that step too.
        let (squares, ones) = match &known {
            Some(known) => (filled.pow2(), known.mapv(f64::from)),
            None => (filled.pow2().sum_axis(Axis(1)).insert_axis(Axis(1)), Array2::ones((values.nrows(), 1))),
        };
        let left = concatenate![Axis(1), squares, ones, -2.0 * &filled];
        Self { left, right: concatenate![Axis(1), ones, squares, filled], values, known }
    }

    fn of_ones(lines: &BinaryMatrix, count: usize) -> Self {
        let mut values = Array2::zeros((count, lines.width()));
        for (line, mut row) in lines.lines().zip(values.rows_mut()) {
            line.iter().for_each(|column| row[column.index()] = 1.0);
        }
        Self::new(values)
    }

    fn between(&self, rows: Range<usize>, columns: Range<usize>) -> Array2<f32> {
        let (first, (rows, columns)) = ((rows.start, columns.start), (s![rows, ..], s![columns, ..]));
        let mut squares = self.left.slice(rows).dot(&self.right.slice(columns).t());
        if let Some(known) = &self.known {
            let shared = known.slice(rows).dot(&known.slice(columns).t());
            let series = |point: usize| self.values.row(point).to_vec();
            Zip::indexed(&mut squares).and(&shared).for_each(|(row, column), square, &shared| {
                *square = match shared {
                    0.0 => shared_sum(&series(first.0 + row), &series(first.1 + column), |gap| gap * gap),
                    _ => *square * known.ncols() as f64 / f64::from(shared),
                }
            });
        }
        // Rounding can leave a little less than nothing.
        squares.mapv(|square| if square > 0.0 { square } else { 0.0 }.sqrt() as f32)
    }

    /// Fills the distances among the points from `first` on.
    fn fill_square(&self, first: usize, square: ArrayViewMut2<f32>) {
        let mut square = square;
        if square.nrows() <= SIDE_OF_A_TILE {
            let points = first..first + square.nrows();
            let tile = self.between(points.clone(), points);
            // The linkage counts on both halves being the same to the bit.
            Zip::from(&mut square).and(&tile).and(&tile.t()).for_each(|it, one, other| *it = one.min(*other));
            return square.diag_mut().fill(0.0);
        }
        let half = square.nrows() / 2;
        let (top, bottom) = square.split_at(Axis(0), half);
        let ((early, above), (below, late)) = (top.split_at(Axis(1), half), bottom.split_at(Axis(1), half));
        rayon::join(
            || rayon::join(|| self.fill_square(first, early), || self.fill_square(first + half, late)),
            || self.fill_mirrored([first + half, first], below, above.reversed_axes()),
        );
    }

    /// Fills a block with this first row and column, and its twin across the diagonal.
    fn fill_mirrored(&self, first: [usize; 2], mut block: ArrayViewMut2<f32>, mut twin: ArrayViewMut2<f32>) {
        let (height, width) = block.dim();
        if height.max(width) <= SIDE_OF_A_TILE {
            let tile = self.between(first[0]..first[0] + height, first[1]..first[1] + width);
            block.assign(&tile);
            return twin.assign(&tile);
        }
        let (axis, half, mut second) = (Axis(usize::from(width > height)), height.max(width) / 2, first);
        second[axis.index()] += half;
        let (blocks, twins) = (block.split_at(axis, half), twin.split_at(axis, half));
        rayon::join(|| self.fill_mirrored(first, blocks.0, twins.0), || self.fill_mirrored(second, blocks.1, twins.1));
    }
}

impl<'a> Ruler<'a> {
    /// For the first `count` points.
    pub fn new(space: &'a Space, count: usize) -> Self {
        match space {
            Space::Dense(vectors) => {
                let shape = (count, vectors.width());
                Self::Dense(Series::new(Array2::from_shape_fn(shape, |(point, step)| vectors.row(point)[step])).into())
            }
            Space::Binary { lines, .. } if lines.width() <= MOST_DENSE_COLUMNS => {
                Self::Dense(Series::of_ones(lines, count).into())
            }
            Space::Binary { .. } => Self::Sparse(space),
        }
    }

    /// A row for each of the first `count` points, with its distances to the `others`.
    pub fn to_others(&self, count: usize, others: Range<usize>) -> Array2<f32> {
        match self {
            Self::Dense(series) => series.between(0..count, others),
            Self::Sparse(space) => {
                let mut distances = Array2::zeros((count, others.len()));
                others.zip(distances.columns_mut()).for_each(|(point, mut own)| own.assign(&line(space, point, count)));
                distances
            }
        }
    }

    /// The distances among the first `count` points.
    pub fn among(&self, count: usize) -> Array2<f32> {
        let mut distances = Array2::zeros((count, count));
        match self {
            Self::Dense(series) => series.fill_square(0, distances.view_mut()),
            Self::Sparse(space) => {
                let rows: Vec<_> = distances.rows_mut().into_iter().collect();
                rows.into_par_iter().enumerate().for_each(|(point, mut own)| own.assign(&line(space, point, count)));
            }
        }
        distances
    }
}

fn line(space: &Space, point: usize, count: usize) -> Array1<f32> {
    let mut squares = vec![0.0; count];
    space.measure(point, Metric::SquaredEuclidean, &mut squares);
    squares.into_iter().map(|square| square.sqrt() as f32).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::ColumnIx;

    #[test]
    fn tiles_have_the_distances_that_single_points_measure() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut series = |missing: f64| {
            let mut value = || if random.f64() < missing { f64::NAN } else { 100.0 * random.f64() };
            Space::Dense((0..600).map(|_| [(); 5].map(|()| value())).collect())
        };
        let (whole, with_gaps) = (series(0.0), series(0.4));
        let mut ones =
            |width| Space::binary((0..600).map(|_| [(); 9].map(|()| ColumnIx(random.u32(..width)))).collect());
        for space in [whole, with_gaps, ones(20), ones(500)] {
            let ruler = Ruler::new(&space, 600);
            let (among, beyond) = (ruler.among(590), ruler.to_others(590, 590..600));
            assert_eq!(among, among.t());
            for (point, found) in among.columns().into_iter().chain(beyond.columns()).enumerate() {
                assert!((line(&space, point, 590) - found).iter().all(|error| error.abs() < 1e-4), "{point}");
            }
        }
    }
}
