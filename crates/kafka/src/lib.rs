//! Reading and writing Kafka topics. The checkpoint says where; Kafka's consumer group only says who.

mod admin;
mod brokers;
mod client;
mod consumer;
mod election;
mod group_consumer;
mod group_offsets;
mod login;
mod reader;
mod registry;
mod signal;
pub mod sink;
#[cfg(test)]
#[path = "../../core/src/testing.rs"]
mod testing;
mod topics;
mod watch;

pub use brokers::Brokers;
pub use client::{Cluster, Connected};
pub use election::{Assignment, Election};
pub use group_offsets::GroupOffsets;
pub use reader::{Reader, Share, Writers};
pub use signal::{Placement, Signal, Tick};
pub use topics::{Topics, refuse_resharding};
pub use watch::{Watch, judge};
