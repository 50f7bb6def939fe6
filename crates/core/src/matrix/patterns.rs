//! What a window is clustered on.

use super::firsts::firsts;
use super::{BinaryMatrix, Ix, RowIx, Vectors};
use crate::model::Text;

/// A feature value: one column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Feature {
    /// The same in every window, such as a stem.
    pub key: Text,
    /// What users see, such as the stem's commonest spelling in this window.
    pub name: Text,
}

/// The rows of a window, where one row may stand for several identical ones.
#[derive(Clone, Debug, PartialEq)]
pub struct Patterns {
    pub matrix: BinaryMatrix,
    /// One for each column, ordered by key.
    pub features: Vec<Feature>,
    /// How many of the window's rows each pattern stands for.
    pub weights: Vec<u32>,
    /// A series for each pattern, where those are what is clustered.
    pub vectors: Option<Vectors>,
    /// Whether no two patterns are the same.
    pub is_collapsed: bool,
}

impl Patterns {
    /// One pattern for each row.
    pub fn each(matrix: BinaryMatrix, features: Vec<Feature>) -> Self {
        Self { weights: vec![1; matrix.height()], matrix, features, vectors: None, is_collapsed: false }
    }

    /// One pattern for each distinct row, in order of first appearance, and the pattern of each row.
    pub fn collapsed(mut matrix: BinaryMatrix, features: Vec<Feature>) -> (Self, Vec<RowIx>) {
        let (mut kept, mut weights, mut pattern_of) = (Vec::new(), Vec::new(), Vec::with_capacity(matrix.height()));
        for (row, first) in (0..).zip(firsts(matrix.height(), |row| matrix.line(RowIx::new(row)))) {
            if first == row {
                pattern_of.push(RowIx::new(kept.len()));
                kept.push(RowIx(row));
                weights.push(1);
            } else {
                pattern_of.push(pattern_of[first as usize]);
                weights[pattern_of[first as usize].index()] += 1;
            }
        }
        matrix.keep(&kept);
        (Self { matrix, features, weights, vectors: None, is_collapsed: true }, pattern_of)
    }

    /// [`Patterns::collapsed`] or [`Patterns::each`], and the pattern of each row.
    pub fn of_rows(matrix: BinaryMatrix, features: Vec<Feature>, collapse: bool) -> (Self, Vec<RowIx>) {
        if collapse {
            return Self::collapsed(matrix, features);
        }
        let pattern_of = (0..matrix.height()).map(RowIx::new).collect();
        (Self::each(matrix, features), pattern_of)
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
        let mut supports = vec![0; self.features.len()];
        for (columns, weight) in self.matrix.lines().zip(&self.weights) {
            columns.iter().for_each(|column| supports[column.index()] += weight);
        }
        supports
    }
}
