//! FITS: select columns, transpose, select again (which picks rows), and so on.

mod cover;
mod params;
mod ufvs;

pub(crate) use cover::cover;
pub use params::{FitsSettings, Order, Round, Share, Threshold};

use crate::matrix::{BinaryMatrix, ColumnIx, Ix, Lines, RowIx};
use crate::model::named_enum;

/// Chooses the feature values and the core rows of a matrix.
///
/// The result depends on the matrix alone. Ties go by position, so columns and rows must come in
/// an order that does not depend on arrival.
pub trait Selector: Send + Sync {
    /// What to keep of `matrix`.
    fn select(&self, matrix: &BinaryMatrix) -> Selection;
}

/// What is left of a matrix.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    /// The selected feature values, ascending.
    pub columns: Vec<ColumnIx>,
    /// The selected rows, ascending.
    pub core: Vec<RowIx>,
    /// The rounds that led here.
    pub rounds: Vec<RoundReport>,
}

named_enum! {
    /// What a round selects.
    pub enum Axis {
        /// Feature values.
        Columns = "columns",
        /// Instances.
        Rows = "rows",
    }
}

/// What one round did.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RoundReport {
    /// What it selected.
    pub axis: Axis,
    /// Its settings.
    pub round: Round,
    /// The count that its threshold came to.
    pub threshold: usize,
    /// The share of the other axis that stayed covered.
    pub coverage_reached: f64,
    /// The rows left after it.
    pub rows: usize,
    /// The columns left after it.
    pub columns: usize,
}

/// Feature-value / instance transposition selection. Each round is linear in the number of ones.
#[derive(Clone, Debug, Default)]
pub struct Fits {
    /// The first selects columns, the second rows, and so on in turn.
    pub rounds: Vec<Round>,
    /// Whether to go through the rounds again and again until the shape stops changing.
    pub repeat: bool,
    /// For [`Threshold::Random`].
    pub seed: u64,
}

impl FitsSettings {
    /// FITS as these settings have it, with a kind's `usual` rounds unless they list their own.
    pub(crate) fn or_rounds(&self, usual: &[Round]) -> Fits {
        Fits { rounds: self.rounds.as_deref().unwrap_or(usual).to_vec(), repeat: self.repeat, seed: self.seed }
    }
}

impl Selector for Fits {
    fn select(&self, matrix: &BinaryMatrix) -> Selection {
        let mut run = Run { fits: self, first_seen: Vec::new(), unchanged: 0, reports: Vec::new() };
        let mut columns = (0..matrix.width()).map(ColumnIx::new).collect();
        let mut core = (0..matrix.height()).map(RowIx::new).collect();
        let mut left = None;
        while let Some(transposed) = run.round(left.as_ref().unwrap_or(matrix), &mut columns) {
            let Some(upright) = run.round(&transposed, &mut core) else { break };
            left = Some(upright);
        }
        Selection { columns, core, rounds: run.reports }
    }
}

struct Run<'a> {
    fits: &'a Fits,
    /// How many lines each round of the first cycle had to cover.
    first_seen: Vec<usize>,
    /// How many rounds in a row have dropped nothing.
    unchanged: usize,
    reports: Vec<RoundReport>,
}

impl Run<'_> {
    /// A list of odd length meets both axes only when it is gone through twice.
    fn cycle(&self) -> usize {
        let listed = self.fits.rounds.len();
        if listed.is_multiple_of(2) { listed } else { 2 * listed }
    }

    fn is_over(&self) -> bool {
        if self.fits.repeat { self.unchanged >= self.cycle() } else { self.reports.len() == self.fits.rounds.len() }
    }

    /// Runs the next round, if one is due. If another follows, it returns the transpose of what is left.
    /// `survivors` maps the cells of `matrix` to those of the original, and shrinks with it.
    fn round<Line: Ix, Cell: Ix>(
        &mut self,
        matrix: &Lines<Line, Cell>,
        survivors: &mut Vec<Cell>,
    ) -> Option<Lines<Cell, Line>> {
        if self.is_over() {
            return None;
        }
        let (done, cycle) = (self.reports.len(), self.cycle());
        let round = self.fits.rounds[done % self.fits.rounds.len()];
        if done < cycle {
            self.first_seen.push(matrix.height());
        }
        // Counted against the shrinking matrix, a coverage under 1 would wear it down to nothing.
        let seen = self.first_seen[done % cycle];
        let rows = round.coverage.of(seen);
        let postings = matrix.transpose();
        let threshold = match round.threshold {
            Threshold::Count(count) => count as usize,
            Threshold::Share(share) => share.of(seen),
            Threshold::Max => ufvs::largest_threshold(&postings, rows),
            Threshold::Random => {
                let draw = xxhash_rust::xxh3::xxh3_64_with_seed(&(done as u64).to_le_bytes(), self.fits.seed);
                (draw % (ufvs::largest_threshold(&postings, rows) as u64 + 1)) as usize
            }
        };
        let Round { depth, max_loss, order, .. } = round;
        let cover = ufvs::select(&postings, ufvs::Demand { rows, threshold, depth: depth.get(), max_loss, order });

        self.unchanged = if cover.columns.len() == survivors.len() { self.unchanged + 1 } else { 0 };
        *survivors = cover.columns.iter().map(|cell| survivors[cell.index()]).collect();
        let (axis, rows, columns) = match done % 2 {
            0 => (Axis::Columns, matrix.height(), survivors.len()),
            _ => (Axis::Rows, survivors.len(), matrix.height()),
        };
        let coverage_reached = cover.covered_rows as f64 / seen.max(1) as f64;
        self.reports.push(RoundReport { axis, round, threshold, coverage_reached, rows, columns });
        (!self.is_over()).then(|| postings.select(&cover.columns))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matrix() -> BinaryMatrix {
        let mut random = fastrand::Rng::with_seed(3);
        (0..400).map(|_| [(); 6].map(|()| ColumnIx(random.u32(0..10) * random.u32(0..12)))).collect()
    }

    fn fits(rounds: &[Round], repeat: bool, seed: u64) -> Selection {
        Fits { rounds: rounds.to_vec(), repeat, seed }.select(&matrix())
    }

    #[test]
    fn rounds_pick_columns_then_rows_of_the_original() {
        let rows = [&[0, 3][..], &[1, 3], &[1, 2], &[1, 2], &[]];
        let matrix: BinaryMatrix = rows.iter().map(|row| row.iter().map(|&column| ColumnIx(column))).collect();
        let round = Round::fixed(1.0, Threshold::Count(2), 1, Order::Rarest);
        let selection = Fits { rounds: vec![round, round], ..Fits::default() }.select(&matrix);
        assert_eq!(selection.columns, [ColumnIx(1), ColumnIx(3)]);
        assert_eq!(selection.core, [RowIx(1)]);
        let shapes: Vec<_> =
            selection.rounds.iter().map(|it| (it.axis, it.rows, it.columns, it.coverage_reached)).collect();
        assert_eq!(shapes, [(Axis::Columns, 5, 2, 0.8), (Axis::Rows, 1, 2, 1.0)]);
    }

    #[test]
    fn no_rounds_keep_everything() {
        let selection = fits(&[], true, 0);
        assert_eq!((selection.core.len(), selection.columns.len()), (400, matrix().width()));
    }

    #[test]
    fn repeating_settles_without_wearing_the_matrix_away() {
        let round = Round::fixed(0.9, Threshold::Count(0), 3, Order::Rarest);
        let (once, repeated) = (fits(&[round, round], false, 0), fits(&[round], true, 0));
        let shapes: Vec<_> = repeated.rounds.iter().rev().take(3).map(|it| (it.rows, it.columns)).collect();
        assert_eq!(shapes, [shapes[0]; 3]);
        assert!(repeated.core.len() * 2 > once.core.len(), "{} of {}", repeated.core.len(), once.core.len());
    }

    #[test]
    fn a_random_threshold_follows_its_seed_and_stays_under_the_largest() {
        let threshold =
            |threshold, seed| fits(&[Round { threshold, ..Round::default() }], false, seed).rounds[0].threshold;
        let draws: Vec<_> = (0..8).map(|seed| threshold(Threshold::Random, seed)).collect();
        assert_eq!(draws[5], threshold(Threshold::Random, 5));
        assert!(draws.iter().all(|&draw| draw <= threshold(Threshold::Max, 0)));
        assert!(draws.iter().any(|&draw| draw != draws[0]));
    }
}
