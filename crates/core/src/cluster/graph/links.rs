//! The graph that communities are found in.

use super::sparse::{Entry, Sparse};

/// An undirected graph, in which two nodes may have two links.
#[derive(Clone)]
pub struct Links {
    /// The links that each node has made, and those that were made to it.
    outward: Sparse,
    inward: Option<Sparse>,
}

impl Links {
    /// From lines that have each link at the end that made it.
    pub fn one_sided(outward: Sparse) -> Self {
        Self { inward: Some(outward.transpose(outward.count())), outward }
    }

    /// From lines that have each link at both its ends.
    pub fn symmetric(links: Sparse) -> Self {
        Self { outward: links, inward: None }
    }

    pub fn nodes(&self) -> usize {
        self.outward.count()
    }

    pub fn degrees(&self) -> Vec<f32> {
        let sum = |links: &[Entry]| links.iter().map(|(_, weight)| weight).sum::<f32>();
        (0..self.nodes()).map(|node| self.of(node).into_iter().map(sum).sum()).collect()
    }

    #[inline]
    pub fn of(&self, node: usize) -> [&[Entry]; 2] {
        [self.outward.get(node), self.inward.as_ref().map_or(&[], |inward| inward.get(node))]
    }

    #[inline]
    pub fn prefetch_ahead(&self, coming: &[u32]) {
        self.outward.prefetch_ahead(coming);
        self.inward.iter().for_each(|inward| inward.prefetch_ahead(coming));
    }
}
