//! The memory that each method takes beyond what grows in step with a window.

use super::agglomerative::{self, Agglomerative};
use super::classes::Classes;
use super::dbscan::{self, TsneDbscan};
use super::graph::Graph;

/// The most groups that a method tries, unless it is given a count.
const USUAL_GROUPS: usize = 48;

pub trait Workspace {
    /// In bytes, for a matrix of this shape. It never falls as the matrix grows.
    fn workspace(&self, rows: usize, columns: usize) -> usize;
}

impl Workspace for Graph {
    fn workspace(&self, _: usize, columns: usize) -> usize {
        // Each thread has counters as long as the vocabulary.
        8 * columns * rayon::current_num_threads()
    }
}

impl Workspace for Agglomerative {
    fn workspace(&self, rows: usize, _: usize) -> usize {
        let linked = rows.min(agglomerative::MOST_LINKED);
        linked * (5 * linked + 16 * linked.min(USUAL_GROUPS.max(self.count.unwrap_or(0))))
    }
}

impl Workspace for TsneDbscan {
    fn workspace(&self, rows: usize, _: usize) -> usize {
        // Copies of a row are mapped too, and each has three times the perplexity in neighbours.
        let mapped = rows.min(dbscan::MOST_MAPPED);
        mapped * mapped.min(3 * self.perplexity as usize) * 80
    }
}

impl Workspace for Classes {
    fn workspace(&self, rows: usize, columns: usize) -> usize {
        let classes = rows.min(USUAL_GROUPS.max(self.count.unwrap_or(0)));
        48 * classes * self.scope.most_columns.map_or(columns, |most| most.min(columns))
    }
}
