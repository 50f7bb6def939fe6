//! Writing to Kafka.

mod clusters;
mod receipts;
mod writer;

pub use clusters::ClusterSink;
use fitstream_core::model::named_enum;
pub use writer::{Outgoing, TopicWriter};

named_enum! {
    pub enum MessageFormat { Arrow = "arrow", Json = "json" }
}
