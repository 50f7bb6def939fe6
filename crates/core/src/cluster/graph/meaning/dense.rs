//! Dense vectors, one in each row. Work is shared out in blocks of a fixed size, so the threads never show in a result.

use ndarray::{Array2, ArrayView1, ArrayView2, ArrayViewMut1, Axis};
use rayon::prelude::*;

use crate::cluster::graph::FEWEST_ROWS;
use crate::cluster::graph::space::Members;

pub type Dense = Array2<f32>;

pub const ROWS_OF_A_BLOCK: usize = 256;

/// Makes `height` rows on all threads. `fill` gets each as zeros.
pub fn build(height: usize, width: usize, fill: impl Fn(usize, ArrayViewMut1<f32>) + Sync) -> Dense {
    let mut all = Dense::zeros((height, width));
    let blocks: Vec<_> = all.axis_chunks_iter_mut(Axis(0), ROWS_OF_A_BLOCK).collect();
    blocks.into_par_iter().enumerate().for_each(|(block, mut rows)| {
        (block * ROWS_OF_A_BLOCK..).zip(rows.rows_mut()).for_each(|(at, row)| fill(at, row));
    });
    all
}

/// What `work` makes of each block of `items`, in their order.
pub fn in_blocks<T: Sync, U: Send>(items: &[T], work: impl Fn(&[T]) -> Vec<U> + Sync + Send) -> Vec<U> {
    items.par_chunks(ROWS_OF_A_BLOCK).flat_map_iter(work).collect()
}

/// Gives a vector the length one, unless it is zero.
pub fn normalise(mut vector: ArrayViewMut1<f32>) {
    let length = vector.dot(&vector).sqrt();
    vector *= if length > f32::EPSILON { length.recip() } else { 0.0 };
}

pub fn normalised(mut vectors: Dense) -> Dense {
    vectors.rows_mut().into_iter().for_each(normalise);
    vectors
}

pub fn picked(vectors: &Dense, rows: &[u32]) -> Dense {
    let mut picked = Dense::zeros((rows.len(), vectors.ncols()));
    rows.iter().zip(picked.rows_mut()).for_each(|(&row, mut own)| own.assign(&vectors.row(row as usize)));
    picked
}

/// The sum of each group's vectors.
pub fn sums(vectors: &Dense, groups: &Members) -> Dense {
    build(groups.count(), vectors.ncols(), |group, mut sum| {
        groups.get(group).iter().for_each(|&row| sum += &vectors.row(row as usize));
    })
}

/// The direction of each group's vectors.
pub fn centres(vectors: &Dense, groups: &Members) -> Dense {
    normalised(sums(vectors, groups))
}

/// For each of `vectors`, a row of its cosines to all `others`.
pub fn cosines(vectors: ArrayView2<f32>, others: &Dense) -> Dense {
    let mut cosines = Dense::zeros((vectors.nrows(), others.nrows()));
    ndarray::linalg::general_mat_mul(1.0, &vectors, &others.t(), 0.0, &mut cosines);
    cosines
}

/// The place of the highest cosine, if any is positive.
pub fn highest(cosines: ArrayView1<f32>) -> Option<u32> {
    let (place, _) =
        (0..).zip(cosines).fold((None, 0.0), |best, (at, &own)| if own > best.1 { (Some(at), own) } else { best });
    place
}

/// The mean cosine between two of so many unit vectors, from their sum. Two alone are no evidence.
pub fn cohesion(sum: ArrayView1<f32>, count: usize) -> f32 {
    if count < FEWEST_ROWS { 0.0 } else { (sum.dot(&sum) - count as f32) / (count * (count - 1)) as f32 }
}
