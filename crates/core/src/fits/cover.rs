//! A round on rows that has a budget: the few rows that cover the columns best, the commoner ones to a greater depth.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::matrix::{BinaryMatrix, Ix, RowIx};

/// With more to choose from the cover is no better, and a flood would take long.
const CANDIDATES_FOR_A_PLACE: usize = 25;

/// Chooses `budget` of the `candidates`, which add most to what the rows that are `taken` cover.
///
/// A row's worth is the mean over its columns, so that a long row, which is dearer to read, has no advantage.
pub fn cover(matrix: &BinaryMatrix, taken: &[RowIx], candidates: &[RowIx], budget: usize) -> Vec<RowIx> {
    // For each column, how many rows can learn from one that has it, and how many chosen rows have it.
    let mut columns = vec![(-1.0f32, 0.0f32); matrix.width()];
    matrix.lines().flatten().for_each(|column| columns[column.index()].0 += 1.0);
    let take =
        |row: RowIx, columns: &mut [(f32, f32)]| matrix.line(row).iter().for_each(|it| columns[it.index()].1 += 1.0);
    taken.iter().for_each(|&row| take(row, &mut columns));
    // Floats that are not negative order as their bits do.
    let worth = |row: RowIx, columns: &[(f32, f32)]| {
        let gains =
            matrix.line(row).iter().map(|it| columns[it.index()]).map(|(rows, depth)| rows / (1.0 + depth).powi(2));
        (gains.fold(0.0, |sum, gain| sum + gain) / matrix.line(row).len().max(1) as f32).to_bits()
    };

    let step = (candidates.len() / (CANDIDATES_FOR_A_PLACE * budget).max(1)).max(1);
    let mut offers: BinaryHeap<_> =
        candidates.iter().step_by(step).map(|&row| (worth(row, &columns), Reverse(row))).collect();
    let mut chosen = Vec::with_capacity(budget);
    // Worth only falls, so an offer that still leads when it is worked out anew is the best.
    while let Some((_, Reverse(row))) = offers.pop().filter(|_| chosen.len() < budget) {
        let offer = (worth(row, &columns), Reverse(row));
        if offers.peek().is_some_and(|next| *next > offer) {
            offers.push(offer);
        } else {
            take(row, &mut columns);
            chosen.push(row);
        }
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::matrix::ColumnIx;

    #[test]
    fn common_columns_are_covered_first_and_what_is_taken_counts() {
        let rows = [[0, 1]; 6].into_iter().chain([[2, 3]; 4]).chain([[4, 5]; 3]).chain([[6, 7]]);
        let matrix: BinaryMatrix = rows.map(|row| row.map(ColumnIx)).collect();
        let all: Vec<_> = (0..14).map(RowIx).collect();
        assert_eq!(cover(&matrix, &[], &all, 4), [0, 6, 10, 1].map(RowIx));
        assert_eq!(cover(&matrix, &all[..1], &all[1..], 2), [6, 10].map(RowIx));
        assert_eq!(cover(&matrix, &[], &all, 99).len(), 14);
    }
}
