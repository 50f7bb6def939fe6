//! Clustering a window's patterns, given what FITS selected and what the previous window found.

mod agglomerative;
mod classes;
mod classifier;
mod contract;
mod dbscan;
mod defining;
mod distances;
pub mod graph;
mod linkage;
mod params;
pub mod points;
mod tsne;

pub use classifier::{Classifier, Post};
pub use contract::*;
pub use defining::*;
pub use distances::Ruler;
pub use linkage::{Linkage, Tree};
pub use params::{ClusterSettings, MethodName};
pub use tsne::map_of;
