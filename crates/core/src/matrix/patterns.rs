//! What a window is clustered on.

use super::firsts::firsts;
use super::{BinaryMatrix, Features, Ix, RowIx, Vectors};

/// The rows of a window, where one row may stand for several identical ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Patterns {
    pub matrix: BinaryMatrix,
    /// One for each column, ordered by key.
    pub features: Features,
    /// How many of the window's rows each pattern stands for.
    pub weights: Vec<u32>,
    /// A series for each pattern, where those are what is clustered.
    pub vectors: Option<Vectors>,
    /// Whether no two patterns are the same.
    pub is_collapsed: bool,
}

impl BinaryMatrix {
    /// The rows that are no copies of earlier ones, and for each row where its like is among those.
    pub(crate) fn distinct_rows(&self) -> (Vec<RowIx>, Vec<RowIx>) {
        let (mut distinct, mut like) = (Vec::new(), Vec::with_capacity(self.height()));
        for (row, first) in (0..).zip(firsts(self.height(), |row| self.line(RowIx::new(row)))) {
            like.push(if first == row { RowIx::new(distinct.len()) } else { like[first as usize] });
            distinct.extend((first == row).then_some(RowIx(row)));
        }
        (distinct, like)
    }
}

impl Patterns {
    /// One pattern for each row.
    pub fn each(matrix: BinaryMatrix, features: Features) -> Self {
        Self { weights: vec![1; matrix.height()], matrix, features, vectors: None, is_collapsed: false }
    }

    /// With `collapse` one pattern for each distinct row, or else one for each row; and the pattern of each row.
    pub fn of_rows(mut matrix: BinaryMatrix, features: Features, collapse: bool) -> (Self, Vec<RowIx>) {
        if !collapse {
            let pattern_of = (0..matrix.height()).map(RowIx::new).collect();
            return (Self::each(matrix, features), pattern_of);
        }
        let (distinct, pattern_of) = matrix.distinct_rows();
        let mut weights = vec![0; distinct.len()];
        pattern_of.iter().for_each(|pattern| weights[pattern.index()] += 1);
        matrix.keep(&distinct);
        (Self { matrix, features, weights, vectors: None, is_collapsed: true }, pattern_of)
    }

    pub fn count(&self) -> usize {
        self.weights.len()
    }

    /// How many of the given patterns differ.
    pub fn distinct(&self, patterns: &[RowIx]) -> usize {
        if self.is_collapsed || self.vectors.is_some() {
            return patterns.len();
        }
        patterns.iter().map(|&pattern| self.matrix.line(pattern)).collect::<foldhash::HashSet<_>>().len()
    }

    /// How many of the window's rows have each column.
    pub fn supports(&self) -> Vec<u32> {
        let mut supports = vec![0; self.features.count()];
        for (columns, weight) in self.matrix.lines().zip(&self.weights) {
            columns.iter().for_each(|column| supports[column.index()] += weight);
        }
        supports
    }
}
