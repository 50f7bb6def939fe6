//! Reading a Kafka topic.

mod params;

pub use params::{OnGap, Properties, RegistrySettings, Shard, Start};
use serde::{Deserialize, Serialize};

/// How far a partition has been read.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct KafkaMark {
    pub next: i64,
}
