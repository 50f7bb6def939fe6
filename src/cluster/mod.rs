//! Clustering a window's patterns, given what FITS selected and what the previous window found.

mod contract;
mod defining;
pub mod graph;
mod params;

pub use contract::*;
pub use defining::*;
pub use params::{ClusterSettings, MethodName};
