//! Copying a checkpoint's offsets to the consumer group, so that Kafka's tools show the lag.

use std::sync::Arc;

use fitstream_core::model::PartitionId;
use fitstream_io::error::Result;
use fitstream_io::source::kafka::{Marks, TopicNames};
use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer};

use super::Topics;
use super::admin::ANSWER_WITHIN;
use super::brokers::partition_list;
use super::group_consumer::GroupConsumer;

/// No run goes on from the copies, so a failure costs nothing.
pub struct GroupOffsets {
    names: TopicNames,
    consumer: Arc<GroupConsumer>,
    /// A member is polled by its election.
    is_member: bool,
}

impl GroupOffsets {
    pub(super) fn of_member(topics: &Topics, member: Arc<GroupConsumer>) -> Self {
        Self { names: topics.names.clone(), consumer: member, is_member: true }
    }

    /// For a run that does not join the group. Make it early, because it takes a moment to find the coordinator.
    pub fn of_outsider(topics: &Topics, group: &str) -> Result<Self> {
        let consumer = Arc::new(GroupConsumer::new(&topics.brokers.cluster, group, &[])?);
        Ok(Self { names: topics.names.clone(), consumer, is_member: false })
    }

    /// Does not wait for the answer. The client does when it is closed.
    pub fn note(&self, marks: &Marks) {
        if marks.is_empty() || (!self.is_member && self.consumer.is_refused()) {
            return;
        }
        let offsets = marks.iter().map(|(&partition, mark)| (partition, Offset::Offset(mark.next)));
        if let Err(error) = self.consumer.commit(&partition_list(&self.names, offsets), CommitMode::Async) {
            tracing::debug!("offsets were not copied to Kafka: {error}");
        }
    }

    /// The copy that the group has for a partition, if it has one and answers.
    pub fn read(&self, partition: PartitionId) -> Option<i64> {
        let asked = partition_list(&self.names, [(partition, Offset::Invalid)]);
        match self.consumer.committed_offsets(asked, ANSWER_WITHIN).ok()?.elements().first()?.offset() {
            Offset::Offset(offset) => Some(offset),
            _ => None,
        }
    }
}
