//! Rows of real numbers, for series.

/// A dense matrix, row by row. NaN marks a missing value.
#[derive(Clone, Debug, PartialEq)]
pub struct Vectors {
    width: usize,
    height: usize,
    values: Vec<f64>,
}

impl Vectors {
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
        let mut all = Self { width: 0, height: 0, values: Vec::new() };
        for row in rows {
            all.values.extend_from_slice(row.as_ref());
            (all.width, all.height) = (row.as_ref().len(), all.height + 1);
            assert_eq!(all.values.len(), all.height * all.width, "all rows have one length");
        }
        all
    }
}
