//! What tells a reader why tickers are together: their large moves, and their common path.

use std::sync::Arc;

use crate::kinds::series::mean;
use crate::matrix::{BinaryMatrix, ColumnIx, Features, Ix, Patterns};
use crate::model::Text;

/// A move is large from this many times the root mean square of the ticker's moves.
const LARGE: f64 = 1.5;
const INDEX_START: f64 = 100.0;

/// A pattern for each series, with `STEP=down` or `STEP=up` for each large move.
pub fn large(series: &[Arc<[f64]>], steps: &[Text]) -> Patterns {
    let mut matrix = BinaryMatrix::new(2 * steps.len().saturating_sub(1));
    for prices in series {
        let moves = prices.windows(2).map(|pair| (pair[1] - pair[0]) / (pair[1].abs() + pair[0].abs()));
        let bar = LARGE * mean(moves.clone().map(|it| it * it)).sqrt();
        let large = moves.enumerate().filter(|(_, it)| it.abs() > bar);
        matrix.push(large.map(|(step, it)| ColumnIx::new(2 * step + usize::from(it > 0.0))));
    }
    let names = steps.iter().skip(1).flat_map(|step| ["down", "up"].map(|way| format!("{step}={way}")));
    Patterns::each(matrix, Features::named(names))
}

/// An equally weighted index that starts at 100. Chaining the mean return lets a series join late or end early.
/// One that skips a step keeps its price, or its next return would count that step a second time.
pub fn index(series: &[&[f64]], steps: usize) -> Vec<f64> {
    let mut latest = vec![f64::NAN; series.len()];
    let ends: Vec<_> = series.iter().map(|prices| prices.iter().rposition(|&price| price > 0.0)).collect();
    let levels = (0..steps).scan(INDEX_START, |level, step| {
        let listed = series.iter().zip(&mut latest).zip(&ends).filter(|(_, end)| Some(step) <= **end);
        let growth = mean(listed.map(|((prices, latest), _)| {
            let price = if prices[step] > 0.0 { prices[step] } else { *latest };
            price / std::mem::replace(latest, price)
        }));
        *level = Some(*level * growth).filter(|level| level.is_finite()).unwrap_or(*level);
        Some(*level)
    });
    levels.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dear_ticker_that_joins_late_does_not_jolt_the_index() {
        assert_eq!(index(&[&[1.0, 2.0, 2.0], &[f64::NAN, 500.0, 1000.0]], 3), [100.0, 200.0, 300.0]);
    }
}
