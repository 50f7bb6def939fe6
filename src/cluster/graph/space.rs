//! Rows as unit vectors of idf-weighted words, and groups of them.

use super::sparse::{Entry, Sparse};
use crate::matrix::{BinaryMatrix, Ix};

/// Words that nearly all rows have still count a little, or a topic would vanish once it fills its window.
const LEAST_IDF: f64 = 0.3;

/// The group of each row, if it has one. Groups are numbered from zero, and may be empty.
#[derive(Clone)]
pub struct Groups {
    pub of_row: Vec<Option<u32>>,
    pub count: usize,
}

impl Groups {
    /// The rows of each group, ascending.
    pub fn members(&self) -> Vec<Vec<u32>> {
        let mut members = vec![Vec::new(); self.count];
        for (row, group) in self.of_row.iter().enumerate() {
            if let Some(group) = group {
                members[*group as usize].push(row as u32);
            }
        }
        members
    }

    /// Moves the rows of each group to `target[group]`, and numbers the groups that are left afresh.
    pub fn regroup(&mut self, target: impl Fn(u32) -> Option<u32>) -> Vec<Option<u32>> {
        let (mut numbers, mut count) = (vec![None; self.count], 0);
        for group in &mut self.of_row {
            *group = group.and_then(&target).map(|target| {
                *numbers[target as usize].get_or_insert_with(|| {
                    count += 1;
                    count - 1
                })
            });
        }
        let moved = (0..self.count as u32).map(|group| numbers[target(group)? as usize]).collect();
        self.count = count as usize;
        moved
    }
}

pub struct Space {
    pub rows: Sparse,
    pub width: usize,
}

impl Space {
    /// `matrix` on the columns that `place` gives a position under `width`.
    pub fn new(matrix: &BinaryMatrix, idf: &[f32], width: usize, place: impl Fn(usize) -> Option<u32>) -> Self {
        let mut rows = Sparse::with_capacity(matrix.ones());
        for columns in matrix.lines() {
            normalise(
                rows.push(columns.iter().filter_map(|column| Some((place(column.index())?, idf[column.index()])))),
            );
        }
        Self { rows, width }
    }

    #[inline]
    pub fn row(&self, row: u32) -> &[Entry] {
        self.rows.line(row as usize)
    }
}

/// The inverse document frequency of each column.
pub fn idf(matrix: &BinaryMatrix) -> Vec<f32> {
    let mut rows_with = vec![0u32; matrix.width()];
    matrix.lines().flatten().for_each(|column| rows_with[column.index()] += 1);
    let rows = matrix.height() as f64 + 1.0;
    rows_with.into_iter().map(|count| (rows / f64::from(count.max(1))).ln().max(LEAST_IDF) as f32).collect()
}

pub fn normalise(vector: &mut [Entry]) {
    let scale = vector.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt().recip();
    vector.iter_mut().for_each(|(_, weight)| *weight *= scale);
}
