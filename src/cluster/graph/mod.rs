//! Topics from a graph of similar rows. So far only copies of one row make a cluster.

use super::{Clusterer, Clustering, Input, Label, Placement, Signature};
use crate::model::Reason;

pub struct Graph;

impl Clusterer for Graph {
    fn cluster(&self, input: &Input) -> Clustering {
        let mut clustering = Clustering::default();
        for &weight in &input.patterns.weights {
            clustering.placements.push(if weight < 3 {
                Placement::Out(Reason::TooFewAlike)
            } else {
                clustering.signatures.push(Signature::default());
                Placement::In { label: Label(clustering.signatures.len() as u32 - 1), score: 1.0 }
            });
        }
        clustering
    }
}
