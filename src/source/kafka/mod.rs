//! Reading Kafka topics. The checkpoint says where; Kafka's consumer group only says who.

mod admin;
mod brokers;
mod client;
mod committer;
mod consumer;
mod cursor;
mod election;
mod login;
mod names;
mod offset_book;
mod params;
mod reader;
mod registry;
mod signal;
mod topics;
mod watch;

pub use brokers::Brokers;
pub use client::{Cluster, Connected};
pub use cursor::{Gap, KafkaMark, Marks};
pub use election::{Election, Mandate};
pub use names::{TopicNames, checked_topic};
pub use offset_book::OffsetBook;
pub use params::{OnGap, Properties, Shard, Start};
pub use reader::{Reader, Share, Writers};
pub use registry::RegistrySettings;
pub use signal::{Placement, Signal, Tick};
pub use topics::{Topics, refuse_resharding};
pub use watch::{Watch, judge};
