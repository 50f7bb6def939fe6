//! What settings and checkpoints say of Kafka. The client is in `fitstream-kafka`.

mod marks;
mod names;
mod params;

pub use marks::{Gap, KafkaMark, LeaderEpoch, Marks, Rewritten, TopicId};
pub use names::{TopicNames, checked_topic};
pub use params::{OnGap, Properties, RegistrySettings, Secret, Shard, Start};
