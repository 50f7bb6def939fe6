//! What a window is clustered on.

use std::sync::OnceLock;

use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::firsts::firsts;
use super::{BinaryMatrix, ColumnIx, Embedding, Features, Ix, RowIx, Vectors};

const PATTERNS_FOR_A_TASK: usize = 4096;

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
    /// The patterns whose meaning is known, ascending. All have one length.
    pub meanings: Vec<(RowIx, Embedding)>,
    /// Whether no two patterns are the same.
    pub is_collapsed: bool,
    /// What [`Patterns::copies`] has found.
    pub copies: OnceLock<(Vec<RowIx>, Vec<RowIx>)>,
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
        let weights = vec![1; matrix.height()];
        Self {
            weights,
            matrix,
            features,
            vectors: None,
            meanings: Vec::new(),
            is_collapsed: false,
            copies: OnceLock::new(),
        }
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
        (
            Self {
                matrix,
                features,
                weights,
                vectors: None,
                meanings: Vec::new(),
                is_collapsed: true,
                copies: OnceLock::new(),
            },
            pattern_of,
        )
    }

    /// Orders each run of patterns with equal `keys` by a hash of their content. Returns where each has gone, if any ties.
    pub(crate) fn sort_ties(&mut self, keys: &[impl PartialEq]) -> Option<Vec<RowIx>> {
        let mut hashed: Vec<_> = (0..self.count()).map(|pattern| (0, RowIx::new(pattern))).collect();
        let mut rest = &mut hashed[..];
        let runs = keys.chunk_by(|a, b| a == b).filter_map(|run| rest.split_off_mut(..run.len()));
        let ties = Some(runs.filter(|run| run.len() > 1).collect::<Vec<_>>()).filter(|ties| !ties.is_empty())?;
        let together = PATTERNS_FOR_A_TASK * ties.len() / keys.len();
        ties.into_par_iter().with_min_len(together).for_each(|tied| {
            let mix = |hash: u64, column: &ColumnIx| xxh3_64_with_seed(&column.0.to_le_bytes(), hash);
            tied.par_iter_mut()
                .with_min_len(PATTERNS_FOR_A_TASK)
                .for_each(|(hash, pattern)| *hash = self.matrix.line(*pattern).iter().fold(0, mix));
            tied.par_sort_unstable();
        });
        let order: Vec<RowIx> = hashed.into_iter().map(|(_, pattern)| pattern).collect();
        let mut place_of = vec![RowIx(0); order.len()];
        (0..).zip(&order).for_each(|(place, pattern)| place_of[pattern.index()] = RowIx(place));
        self.weights = order.iter().map(|pattern| self.weights[pattern.index()]).collect();
        (self.matrix, self.copies) = (self.matrix.select(&order), OnceLock::new());
        Some(place_of)
    }

    pub fn count(&self) -> usize {
        self.weights.len()
    }

    /// How many of the given patterns differ.
    pub fn distinct(&self, patterns: &[RowIx]) -> usize {
        if self.is_collapsed || self.vectors.is_some() {
            return patterns.len();
        }
        let (_, like) = self.copies();
        patterns.iter().map(|pattern| like[pattern.index()]).collect::<foldhash::HashSet<_>>().len()
    }

    /// The patterns that are no copies of earlier ones, and for each pattern where its like is among those.
    pub(crate) fn copies(&self) -> (&[RowIx], &[RowIx]) {
        let (distinct, like) = self.copies.get_or_init(|| self.matrix.distinct_rows());
        (distinct, like)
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
