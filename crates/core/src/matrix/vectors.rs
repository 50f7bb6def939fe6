//! Rows of real numbers, for series.

/// A dense matrix, row by row. NaN marks a missing value.
#[derive(Clone, Debug, PartialEq)]
pub struct Vectors {
    width: usize,
    height: usize,
    values: Vec<f64>,
}

impl Vectors {
    pub fn new(width: usize) -> Self {
        Self { width, height: 0, values: Vec::new() }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = f64>) {
        self.values.extend(row);
        self.height += 1;
        assert_eq!(self.values.len(), self.height * self.width, "all rows have one length");
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn height(&self) -> usize {
        self.height
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.width..][..self.width]
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[f64]> + Clone {
        (0..self.height).map(|row| self.row(row))
    }
}

impl<Row: AsRef<[f64]>> FromIterator<Row> for Vectors {
    fn from_iter<I: IntoIterator<Item = Row>>(rows: I) -> Self {
        let mut rows = rows.into_iter().peekable();
        let mut vectors = Self::new(rows.peek().map_or(0, |row| row.as_ref().len()));
        rows.for_each(|row| vectors.push(row.as_ref().iter().copied()));
        vectors
    }
}
