//! Reading a Kafka topic. The checkpoint says where; Kafka's consumer group only says who.

mod client;
mod consumer;
mod cursor;
mod election;
mod names;
mod params;
mod reader;
mod registry;
mod signal;
mod topic;
mod watch;

pub use client::Cluster;
pub use cursor::{Gap, KafkaMark, Marks};
pub use election::{Election, OffsetBook};
pub use names::{TopicNames, checked_topic};
pub use params::{OnGap, Properties, Shard, Start};
pub use reader::Reader;
pub use registry::RegistrySettings;
pub use signal::Signal;
pub use topic::Topic;
pub use watch::Watch;
