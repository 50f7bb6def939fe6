//! The `[cluster]` section.

use serde::{Deserialize, Serialize};

use super::{Clusterer, graph};
use crate::error::Result;
use crate::model::named_enum;

named_enum! {
    pub enum MethodName { Graph = "graph" }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterSettings {
    /// The kind's own method when absent.
    pub method: Option<MethodName>,
}

impl ClusterSettings {
    pub fn clusterer(&self, default: MethodName) -> Result<Box<dyn Clusterer>> {
        Ok(match self.method.unwrap_or(default) {
            MethodName::Graph => Box::new(graph::Graph),
        })
    }
}
