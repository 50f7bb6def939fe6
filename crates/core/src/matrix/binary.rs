//! A sparse matrix of zeros and ones.

use std::marker::PhantomData;

use prefetch_index::prefetch_index;

use super::{ColumnIx, Ix, Lists, RowIx};

/// How many ones before it is written a place in a large transpose is sent for.
const AHEAD: usize = 24;

/// Instances by feature values.
pub type BinaryMatrix = Lines<RowIx, ColumnIx>;

/// A binary matrix stored line by line. Each line lists where its ones are, in ascending order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lines<Line, Cell> {
    pub(crate) ones: Lists<Cell>,
    width: usize,
    line: PhantomData<Line>,
}

impl<Line: Ix, Cell: Ix> Lines<Line, Cell> {
    /// A matrix without lines.
    pub fn new(width: usize) -> Self {
        Self::of(Lists::default(), width)
    }

    pub(crate) fn of(ones: Lists<Cell>, width: usize) -> Self {
        Self { ones, width, line: PhantomData }
    }

    /// Adds a line with ones at `cells`, in any order and with any repeats. The matrix widens to fit.
    pub fn push(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let ones = &mut self.ones.items;
        let start = ones.len();
        ones.extend(cells);
        if !ones[start..].is_sorted_by(|a, b| a < b) {
            let line = &mut ones[start..];
            sort(line);
            let mut distinct = 1;
            for at in 1..line.len() {
                line[distinct] = line[at];
                distinct += usize::from(line[distinct] != line[distinct - 1]);
            }
            ones.truncate(start + distinct);
        }
        self.width = self.width.max(ones.last().map_or(0, |cell| cell.index() + 1));
        self.ones.end_list();
    }

    /// The number of lines.
    pub fn height(&self) -> usize {
        self.ones.count()
    }

    /// The length of a line, zeros included.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of ones.
    pub fn ones(&self) -> usize {
        self.ones.items.len()
    }

    /// Where one line has its ones.
    #[inline]
    pub fn line(&self, line: Line) -> &[Cell] {
        self.ones.get(line.index())
    }

    /// Every line, in order.
    pub fn lines(&self) -> impl ExactSizeIterator<Item = &[Cell]> + Clone {
        self.ones.iter()
    }

    /// The same matrix stored along its other axis, in time linear in the ones.
    pub fn transpose(&self) -> Lines<Cell, Line> {
        let (mut counts, Lists { starts, items: cells }) = (vec![0u32; self.width], &self.ones);
        cells.iter().for_each(|cell| counts[cell.index()] += 1);
        let mut transpose = Lists::to_fill(counts, Line::default());
        for (line, place) in starts.windows(2).enumerate() {
            for at in place[0]..place[1] {
                if let Some([soon, .., later]) = cells[at..].get(AHEAD..2 * AHEAD) {
                    transpose.prefetch_start(later.index() + 1);
                    prefetch_index(&transpose.items, transpose.starts[soon.index() + 1]);
                }
                transpose.fill(cells[at].index(), Line::new(line));
            }
        }
        Lines::of(transpose, self.height())
    }

    /// Like [`Lines::select`] with no copy, for lines in ascending order.
    pub(crate) fn keep(&mut self, lines: &[Line]) {
        let (Lists { starts, items }, mut end) = (&mut self.ones, 0);
        for (at, line) in lines.iter().enumerate() {
            let cells = starts[line.index()]..starts[line.index() + 1];
            starts[at] = end;
            end += cells.len();
            if starts[at] < cells.start {
                items.copy_within(cells, starts[at]);
            }
        }
        starts.truncate(lines.len());
        starts.push(end);
        items.truncate(end);
    }

    /// The given lines alone, numbered afresh.
    pub fn select(&self, lines: &[Line]) -> Self {
        let mut selected = Lists::with_capacity(lines.len(), lines.iter().map(|&line| self.line(line).len()).sum());
        for &line in lines {
            selected.items.extend_from_slice(self.line(line));
            selected.end_list();
        }
        Self::of(selected, self.width)
    }
}

/// A post's few words are sorted by counting, for each, those that go before it, which takes no branch.
fn sort<Cell: Ix>(cells: &mut [Cell]) {
    const FEW: usize = 16;
    if cells.len() > FEW || cells.iter().fold(0, |bits, cell| bits | cell.index()) > i32::MAX as usize / FEW {
        return cells.sort_unstable();
    }
    let (mut keys, mut ranks) = ([0; FEW], [0u32; FEW]);
    cells.iter().enumerate().for_each(|(at, cell)| keys[at] = (cell.index() * FEW + at) as i32);
    for &other in &keys[..cells.len()] {
        ranks.iter_mut().zip(keys).for_each(|(rank, key)| *rank += u32::from(other < key));
    }
    for (key, rank) in keys.into_iter().zip(ranks).take(cells.len()) {
        cells[rank as usize] = Cell::new(key as usize / FEW);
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
        fn a_line_is_the_sorted_set_of_its_cells(cells in prop::collection::vec(prop_oneof![20 => 0..20u32, 1 => any::<u32>()], 0..24)) {
            let matrix: BinaryMatrix = [cells.iter().copied().map(ColumnIx)].into_iter().collect();
            let set: std::collections::BTreeSet<_> = cells.into_iter().map(ColumnIx).collect();
            prop_assert!(matrix.line(RowIx(0)).iter().eq(&set));
        }

        #[test]
        fn keeping_lines_equals_selecting_them(rows in prop::collection::vec((prop::collection::vec(0..12u32, 0..5), any::<bool>()), 0..12)) {
            let mut matrix: BinaryMatrix = rows.iter().map(|row| row.0.iter().copied().map(ColumnIx)).collect();
            let wanted: Vec<_> = (0..rows.len()).filter(|&row| rows[row].1).map(RowIx::new).collect();
            let selected = matrix.select(&wanted);
            matrix.keep(&wanted);
            prop_assert_eq!(matrix, selected);
        }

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
