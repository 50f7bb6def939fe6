//! A sparse matrix of zeros and ones.

use std::marker::PhantomData;

use super::{ColumnIx, Ix, RowIx};

/// Instances by feature values.
pub type BinaryMatrix = Lines<RowIx, ColumnIx>;

/// A binary matrix stored line by line. Each line lists where its ones are, in ascending order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lines<Line, Cell> {
    starts: Vec<usize>,
    ones: Vec<Cell>,
    width: usize,
    line: PhantomData<Line>,
}

impl<Line: Ix, Cell: Ix> Lines<Line, Cell> {
    /// A matrix without lines.
    pub fn new(width: usize) -> Self {
        Self { starts: vec![0], ones: Vec::new(), width, line: PhantomData }
    }

    /// Adds a line with ones at `cells`, in any order and with any repeats. The matrix widens to fit.
    pub fn push(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let start = self.ones.len();
        self.ones.extend(cells);
        if !self.ones[start..].is_sorted_by(|a, b| a < b) {
            let line = &mut self.ones[start..];
            line.sort_unstable();
            let mut distinct = 1;
            for at in 1..line.len() {
                line[distinct] = line[at];
                distinct += usize::from(line[distinct] != line[distinct - 1]);
            }
            self.ones.truncate(start + distinct);
        }
        self.width = self.width.max(self.ones.last().map_or(0, |cell| cell.index() + 1));
        self.starts.push(self.ones.len());
    }

    /// The number of lines.
    pub fn height(&self) -> usize {
        self.starts.len() - 1
    }

    /// The length of a line, zeros included.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of ones.
    pub fn ones(&self) -> usize {
        self.ones.len()
    }

    /// Where one line has its ones.
    #[inline]
    pub fn line(&self, line: Line) -> &[Cell] {
        &self.ones[self.starts[line.index()]..self.starts[line.index() + 1]]
    }

    /// Every line, in order.
    pub fn lines(&self) -> impl ExactSizeIterator<Item = &[Cell]> + Clone {
        self.starts.windows(2).map(|ends| &self.ones[ends[0]..ends[1]])
    }

    /// The same matrix stored along its other axis, in time linear in the ones.
    pub fn transpose(&self) -> Lines<Cell, Line> {
        let mut starts = vec![0; self.width + 1];
        for cell in &self.ones {
            starts[cell.index() + 1] += 1;
        }
        for at in 0..self.width {
            starts[at + 1] += starts[at];
        }
        let mut next = starts.clone();
        let mut ones = vec![Line::default(); self.ones.len()];
        for (line, cells) in self.lines().enumerate() {
            for cell in cells {
                ones[next[cell.index()]] = Line::new(line);
                next[cell.index()] += 1;
            }
        }
        Lines { starts, ones, width: self.height(), line: PhantomData }
    }

    /// The given lines alone, numbered afresh.
    pub fn select(&self, lines: &[Line]) -> Self {
        let mut selected = Self::new(self.width);
        selected.ones.reserve(lines.iter().map(|&line| self.line(line).len()).sum());
        for &line in lines {
            selected.ones.extend_from_slice(self.line(line));
            selected.starts.push(selected.ones.len());
        }
        selected
    }
}

impl<Line: Ix, Cell: Ix, Cells: IntoIterator<Item = Cell>> FromIterator<Cells> for Lines<Line, Cell> {
    fn from_iter<I: IntoIterator<Item = Cells>>(lines: I) -> Self {
        let mut matrix = Self::new(0);
        lines.into_iter().for_each(|cells| matrix.push(cells));
        matrix
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_transpose_holds_the_same_ones(rows in prop::collection::vec(prop::collection::vec(0..12u32, 0..8), 0..12)) {
            let matrix: BinaryMatrix = rows.iter().map(|row| row.iter().map(|&column| ColumnIx(column))).collect();
            let transposed = matrix.transpose();
            for column in 0..matrix.width() as u32 {
                let expected: Vec<_> = (0..rows.len()).filter(|&row| rows[row].contains(&column)).map(RowIx::new).collect();
                prop_assert_eq!(transposed.line(ColumnIx(column)), expected);
            }
            prop_assert_eq!(transposed.transpose(), matrix);
        }
    }
}
