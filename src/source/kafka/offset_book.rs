//! Copying a checkpoint's offsets to the consumer group, so that Kafka's tools show the lag.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::admin::ANSWER_WITHIN;
use super::brokers::partition_list;
use super::consumer::Committer;
use super::{Marks, TopicNames, Topics, judge};
use crate::error::Result;
use crate::model::PartitionId;

/// No run goes on from the copies, so a failure costs nothing.
pub struct OffsetBook {
    names: TopicNames,
    consumer: Arc<Committer>,
    /// Present for a run that has not joined the group. A member is polled by its election.
    outsider: Option<Outsider>,
}

struct Outsider {
    group: String,
    is_refused: AtomicBool,
}

impl OffsetBook {
    pub(super) fn of_member(topics: &Topics, member: Arc<Committer>) -> Self {
        Self { names: topics.names.clone(), consumer: member, outsider: None }
    }

    /// Make it early. Its client asks for the group at once, and so learns in time if it may not.
    pub fn of_outsider(topics: &Topics, group: &str) -> Result<Self> {
        Ok(Self {
            names: topics.names.clone(),
            consumer: Arc::new(Committer::new(topics.brokers.cluster.consumer(&[], &[("group.id", group)])?)),
            outsider: Some(Outsider { group: group.to_owned(), is_refused: false.into() }),
        })
    }

    /// Does not wait for the answer. The client does when it is closed.
    pub fn note(&self, marks: &Marks) {
        // Such a commit would wait a whole session for a coordinator that it is never told.
        if marks.is_empty() || self.is_refused() {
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

    fn is_refused(&self) -> bool {
        let Some(Outsider { group, is_refused }) = &self.outsider else { return false };
        let refusal = KafkaError::MessageConsumption(Code::GroupAuthorizationFailed);
        let reports = std::iter::from_fn(|| self.consumer.poll(Duration::from_millis(1)));
        if reports.filter_map(Result::err).any(|error| error == refusal) && !is_refused.swap(true, Ordering::Relaxed) {
            let cause = judge(Code::GroupAuthorizationFailed).into_cause();
            tracing::warn!("Kafka's tools cannot show the lag of the group `{group}`: {cause}");
        }
        is_refused.load(Ordering::Relaxed)
    }
}
