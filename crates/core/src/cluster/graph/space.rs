//! Rows as unit vectors of idf-weighted words, and groups of them.

use super::sparse::{Entry, Sparse};
use crate::matrix::{BinaryMatrix, ColumnIx, Ix, Lines, RowIx, starts_to_fill};

/// Words that nearly all rows have still count a little, or a topic would vanish once it fills its window.
const LEAST_IDF: f64 = 0.3;

pub type Postings = Lines<ColumnIx, RowIx>;

/// The group of each row, if it has one. Groups are numbered from zero, and may be empty.
#[derive(Clone)]
pub struct Groups {
    pub of_row: Vec<Option<u32>>,
    pub count: usize,
}

impl Groups {
    pub fn members(&self) -> Members {
        // Rows without a group go last, which spares both passes a branch.
        let places = self.of_row.iter().map(|group| group.map_or(self.count, |group| group as usize));
        let mut counts = vec![0; self.count + 1];
        places.clone().for_each(|place| counts[place] += 1);
        let (mut starts, total) = starts_to_fill(counts);
        let mut rows = vec![0; total];
        for (row, place) in (0..).zip(places) {
            rows[starts[place + 1]] = row;
            starts[place + 1] += 1;
        }
        starts.truncate(self.count + 1);
        Members { starts, rows }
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

/// The rows of each group, ascending.
pub struct Members {
    starts: Vec<usize>,
    rows: Vec<u32>,
}

impl Members {
    /// A group for each row.
    pub fn alone(rows: Vec<u32>) -> Self {
        Self { starts: (0..=rows.len()).collect(), rows }
    }

    pub fn groups(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn of(&self, group: usize) -> &[u32] {
        &self.rows[self.starts[group]..self.starts[group + 1]]
    }

    /// The rows of this group and all later ones.
    pub fn onward(&self, group: usize) -> &[u32] {
        &self.rows[self.starts[group]..]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        (0..self.groups()).map(|group| self.of(group))
    }
}

pub struct Space {
    pub rows: Sparse,
    pub width: usize,
}

impl Space {
    /// `matrix` on the given columns, which are numbered afresh.
    pub fn new(matrix: &BinaryMatrix, idf: &[f32], columns: impl Iterator<Item = usize>) -> Self {
        let (mut entry_of, mut width) = (vec![(0, 0.0); matrix.width()], 0);
        for column in columns {
            entry_of[column] = (width, idf[column]);
            width += 1;
        }
        let (mut entries, mut end) = (vec![(0, 0.0); matrix.ones()], 0);
        let ends = matrix.lines().map(|columns| {
            let start = end;
            for column in columns {
                // One that is left out has no weight, and the next takes its place.
                entries[end] = entry_of[column.index()];
                end += usize::from(entry_of[column.index()].1 > 0.0);
            }
            normalise(&mut entries[start..end]);
            end
        });
        let starts = std::iter::once(0).chain(ends).collect();
        entries.truncate(end);
        Self { rows: Sparse::new(starts, entries), width: width as usize }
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
    let of_count = |count: u32| (rows / f64::from(count.max(1))).ln().max(LEAST_IDF) as f32;
    // Nearly all words are rare.
    let rare: [f32; 32] = std::array::from_fn(|count| of_count(count as u32));
    rows_with.into_iter().map(|count| rare.get(count as usize).copied().unwrap_or_else(|| of_count(count))).collect()
}

pub fn normalise(vector: &mut [Entry]) {
    let scale = vector.iter().map(|(_, weight)| weight * weight).sum::<f32>().sqrt().recip();
    vector.iter_mut().for_each(|(_, weight)| *weight *= scale);
}
