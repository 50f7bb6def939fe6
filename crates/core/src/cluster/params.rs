//! The `[cluster]` section.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::agglomerative::Agglomerative;
use super::classes::Classes;
use super::dbscan::TsneDbscan;
use super::points::Scope;
use super::{Clusterer, Linkage, graph, tsne};
use crate::error::{Error, Result};
use crate::model::named_enum;

const MOST_CLUSTERS: f64 = 1000.0;

named_enum! {
    pub enum MethodName {
        Graph = "graph",
        TsneDbscan = "tsne-dbscan",
        Agglomerative = "agglomerative",
        Classes = "classes",
        Schedules = "schedules",
    }
}

impl MethodName {
    pub fn takes_series(self) -> bool {
        matches!(self, Self::Agglomerative | Self::TsneDbscan)
    }
}

named_enum! {
    pub enum Distance {
        /// Between the selected feature values.
        Hamming = "hamming",
        /// Between series, where the kind has them. On feature values it is the Hamming distance.
        Manhattan = "manhattan",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, SmartDefault)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterSettings {
    /// The kind's own method when absent.
    pub method: Option<MethodName>,
    /// Chosen from the data when absent.
    pub count: Option<u32>,
    /// Ward's when absent.
    pub linkage: Option<Linkage>,
    /// Leaves the rows outside FITS's core unassigned, as the paper does.
    pub remainder: bool,
    #[default(Distance::Manhattan)]
    pub distance: Distance,
    #[default(tsne::USUAL_PERPLEXITY)]
    pub perplexity: f64,
    #[default(2.0)]
    pub eps: f64,
    #[default(10)]
    pub min_points: u32,
}

impl ClusterSettings {
    /// Naming a linkage and no method asks for the method that has one.
    pub fn method(&self, default: MethodName) -> MethodName {
        self.method.unwrap_or(if self.linkage.is_some() { MethodName::Agglomerative } else { default })
    }

    pub fn count(&self) -> Result<Option<usize>> {
        let checked = |count: u32| within("cluster.count", count.into(), 1.0..=MOST_CLUSTERS).map(|_| count as usize);
        self.count.map(checked).transpose()
    }

    pub fn clusterer(&self, default: MethodName, scope: Scope) -> Result<Box<dyn Clusterer>> {
        let (method, count) = (self.method(default), self.count()?);
        let scope = Scope { core_only: self.remainder, ..scope };
        if count.is_some() && method == MethodName::TsneDbscan {
            tracing::warn!("cluster.count has no effect: cluster.method={method} finds the count itself");
        }
        Ok(match method {
            MethodName::Graph => Box::new(graph::Graph { count }),
            MethodName::Classes => Box::new(Classes { count, scope }),
            MethodName::Agglomerative => {
                Box::new(Agglomerative { linkage: self.linkage.unwrap_or(Linkage::Ward), count, scope })
            }
            MethodName::TsneDbscan => Box::new(TsneDbscan {
                perplexity: within("cluster.perplexity", self.perplexity, 1.0..=200.0)?,
                eps: within("cluster.eps", self.eps, 0.001..=1000.0)?,
                min_points: within("cluster.min_points", self.min_points.into(), 1.0..=1e9)?,
                scope: Scope { binary: self.distance == Distance::Hamming, ..scope },
            }),
            MethodName::Schedules => {
                let problem = "schedules is for meters; use graph, classes, agglomerative or tsne-dbscan";
                return Err(Error::setting("cluster.method", problem));
            }
        })
    }
}

fn within(key: &str, value: f64, range: RangeInclusive<f64>) -> Result<f64> {
    let refusal = || Error::setting(key, format!("{value} is not between {} and {}", range.start(), range.end()));
    range.contains(&value).then_some(value).ok_or_else(refusal)
}
