//! Fewer numbers for each series. No value may be missing, and no series empty.

use nalgebra::DMatrix;

use super::mean;
use crate::matrix::Vectors;

/// The means of blocks. A short last block is kept.
pub fn block_means(series: &Vectors, length: usize) -> Vectors {
    let means = |row: &[f64]| row.chunks(length).map(|block| mean(block.iter().copied())).collect::<Vec<_>>();
    series.rows().map(means).collect()
}

/// The real parts of the first coefficients and the imaginary parts of all but the very first, over √length.
///
/// Few coefficients are wanted, so they are summed directly. An FFT crate doubles the time to build the program.
pub fn fourier(series: &Vectors, coefficients: usize) -> Vectors {
    let (length, kept) = (series.width(), coefficients.min(series.width() / 2 + 1));
    let turn = |step| (-std::f64::consts::TAU * step as f64 / length as f64).sin_cos();
    let (sines, cosines): (Vec<_>, Vec<_>) = (0..length).map(turn).unzip();
    let part = |row: &[f64], wave: &[f64], frequency: usize| {
        let terms = row.iter().enumerate().map(|(step, value)| value * wave[step * frequency % length]);
        terms.sum::<f64>() / (length as f64).sqrt()
    };
    let reduced = series.rows().map(|row| {
        let real = (0..kept).map(|frequency| part(row, &cosines, frequency));
        real.chain((1..kept).map(|frequency| part(row, &sines, frequency))).collect::<Vec<_>>()
    });
    reduced.collect()
}

/// Centred and not whitened.
pub fn principal_components(series: &Vectors, components: usize) -> Vectors {
    let mut centred = DMatrix::from_fn(series.height(), series.width(), |row, step| series.row(row)[step]);
    centred.column_iter_mut().for_each(|mut step| step.add_scalar_mut(-step.mean()));
    // The products of steps and of series have the same eigenvalues, so the smaller matrix serves.
    let by_steps = series.width() <= series.height();
    let eigen =
        if by_steps { centred.transpose() * &centred } else { &centred * centred.transpose() }.symmetric_eigen();
    let mut order: Vec<_> = (0..eigen.eigenvalues.len()).collect();
    order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
    order.truncate(components);
    let axes = eigen.eigenvectors.select_columns(&order);
    let lengths = || DMatrix::from_diagonal(&eigen.eigenvalues.select_rows(&order).map(|value| value.max(0.0).sqrt()));
    let scores = if by_steps { centred * axes } else { axes * lengths() };
    scores.row_iter().map(|row| row.iter().copied().collect::<Vec<_>>()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_components_keep_every_distance_with_more_series_than_steps_or_fewer() {
        let mut random = fastrand::Rng::with_seed(1);
        let square = |of: &Vectors| of.row(0).iter().zip(of.row(1)).map(|(a, b)| (a - b).powi(2)).sum::<f64>();
        for (height, width) in [(9, 4), (4, 9)] {
            let series: Vectors = (0..height).map(|_| (0..width).map(|_| random.f64()).collect::<Vec<_>>()).collect();
            assert!((square(&principal_components(&series, 100)) - square(&series)).abs() < 1e-9);
            assert!(square(&principal_components(&series, 1)) < square(&series));
        }
    }

    #[test]
    fn a_wave_has_one_coefficient_and_a_short_block_is_kept() {
        let wave: Vectors = [[1.0, 2.0, 1.0, 0.0]].iter().collect();
        let found: Vec<_> = fourier(&wave, 2).row(0).iter().map(|part| (part * 1e12).round() / 1e12).collect();
        assert_eq!(found, [2.0, 0.0, -1.0]);
        assert_eq!(block_means(&wave, 3).row(0), [4.0 / 3.0, 0.0]);
    }
}
