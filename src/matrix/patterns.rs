//! What a window is clustered on.

use foldhash::{HashMap, HashMapExt};

use super::{BinaryMatrix, ColumnIx, Ix, RowIx, Vectors};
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
}

impl Patterns {
    /// One pattern for each row.
    pub fn each(matrix: BinaryMatrix, features: Vec<Feature>) -> Self {
        Self { weights: vec![1; matrix.height()], matrix, features, vectors: None }
    }

    /// One pattern for each distinct row, in order of first appearance, and the pattern of each row.
    pub fn collapsed(matrix: &BinaryMatrix, features: Vec<Feature>) -> (Self, Vec<RowIx>) {
        let mut seen: HashMap<&[ColumnIx], RowIx> = HashMap::with_capacity(matrix.height());
        let (mut firsts, mut weights) = (Vec::new(), Vec::new());
        let mut pattern_of = Vec::with_capacity(matrix.height());
        for (row, columns) in matrix.lines().enumerate() {
            let pattern = *seen.entry(columns).or_insert_with(|| {
                firsts.push(RowIx::new(row));
                weights.push(0);
                RowIx::new(firsts.len() - 1)
            });
            weights[pattern.index()] += 1;
            pattern_of.push(pattern);
        }
        (Self { matrix: matrix.select(&firsts), features, weights, vectors: None }, pattern_of)
    }

    /// [`Patterns::collapsed`] or [`Patterns::each`], and the pattern of each row.
    pub fn of_rows(matrix: BinaryMatrix, features: Vec<Feature>, collapse: bool) -> (Self, Vec<RowIx>) {
        if collapse {
            return Self::collapsed(&matrix, features);
        }
        let pattern_of = (0..matrix.height()).map(RowIx::new).collect();
        (Self::each(matrix, features), pattern_of)
    }

    pub fn count(&self) -> usize {
        self.weights.len()
    }

    /// How many of the given patterns differ.
    pub fn distinct(&self, patterns: &[RowIx]) -> usize {
        if self.vectors.is_some() {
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
