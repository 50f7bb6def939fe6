//! Counting the columns of one cluster after another.

use super::{ColumnIx, Ix};

/// Each task has counters as long as the vocabulary, so there are few.
const TASKS_FOR_A_THREAD: usize = 4;
const FEWEST_CLUSTERS_FOR_A_TASK: usize = 32;

/// Emptying it costs only as much as filling it did.
pub struct Tally {
    counts: Vec<u32>,
    met: Vec<ColumnIx>,
    distinct: usize,
}

impl Tally {
    pub fn new(columns: usize) -> Self {
        Self { counts: vec![0; columns], met: vec![ColumnIx(0); columns + 1], distinct: 0 }
    }

    pub fn clusters_for_a_task(clusters: usize) -> usize {
        (clusters / (TASKS_FOR_A_THREAD * rayon::current_num_threads())).max(FEWEST_CLUSTERS_FOR_A_TASK)
    }

    #[inline]
    pub fn add(&mut self, line: &[ColumnIx], copies: u32) {
        let (counts, met, mut distinct) = (&mut self.counts[..], &mut self.met[..], self.distinct);
        for &column in line {
            // Each column is kept where it first comes, with no branch that a processor would have to guess.
            met[distinct] = column;
            distinct += usize::from(counts[column.index()] == 0);
            counts[column.index()] += copies;
        }
        self.distinct = distinct;
    }

    /// The columns in the order in which they first came, with their counts. It must be run to its end.
    #[inline]
    pub fn drain(&mut self) -> impl ExactSizeIterator<Item = (ColumnIx, u32)> {
        let (distinct, counts) = (std::mem::take(&mut self.distinct), &mut self.counts);
        self.met[..distinct].iter().map(|&column| (column, std::mem::take(&mut counts[column.index()])))
    }
}
