//! Reading and writing Kafka topics. The checkpoint says where; Kafka's consumer group only says who.
//!
//! A [`Reader`] of some [`Topics`] sends [`Signal`]s to its streams. An [`Election`] says which of them are this
//! process's. A [`sink::ClusterSink`] writes each window's clusters to a [`Cluster`].

mod admin;
mod brokers;
mod client;
mod consumer;
mod diagnosis;
mod election;
mod group_offsets;
mod login;
mod reader;
mod registry;
mod settings;
mod signal;
pub mod sink;
#[cfg(test)]
#[path = "../../core/src/testing.rs"]
mod testing;
mod topics;
mod watch;

pub use brokers::Brokers;
pub use client::Cluster;
pub(crate) use client::Connected;
pub use election::{Assignment, Election};
pub use group_offsets::GroupOffsets;
pub use reader::{Reader, Share, Writers};
pub use signal::{Placement, Signal, Tick};
pub use topics::{Layout, Topics, refuse_resharding};
pub(crate) use watch::{Watch, judge};
