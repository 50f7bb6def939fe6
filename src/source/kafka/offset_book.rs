//! Copying a checkpoint's offsets to the consumer group, so that Kafka's tools show the lag.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use super::admin::ANSWER_WITHIN;
use super::brokers::partition_list;
use super::{Connected, Marks, Topics, Watch};
use crate::runtime::Fault;

/// The copies are never read back, so a failure costs nothing.
#[derive(Clone)]
pub struct OffsetBook {
    topics: Arc<Topics>,
    scribe: Scribe,
}

#[derive(Clone)]
enum Scribe {
    Member(Arc<Connected<BaseConsumer<Watch>>>),
    /// A run that has not joined this group.
    Outsider(String),
}

impl OffsetBook {
    pub(super) fn of_member(topics: &Arc<Topics>, member: Arc<Connected<BaseConsumer<Watch>>>) -> Self {
        Self { topics: topics.clone(), scribe: Scribe::Member(member) }
    }

    pub fn of_outsider(topics: &Arc<Topics>, group: &str) -> Self {
        Self { topics: topics.clone(), scribe: Scribe::Outsider(group.to_owned()) }
    }

    /// Does not wait for the answer.
    pub fn note(&self, marks: &Marks) {
        drop(self.send(marks, Duration::ZERO));
    }

    /// Waits for the answer, as a run must before it ends, and warns of a refusal.
    pub fn note_last(&self, marks: &Marks) {
        match (self.send(marks, ANSWER_WITHIN), &self.scribe) {
            (Err(Fault::Lasting(cause)), Scribe::Outsider(group)) => {
                tracing::warn!("Kafka's tools cannot show the lag of the group `{group}`: {cause}");
            }
            (Err(fault), _) => tracing::debug!("offsets were not copied to Kafka: {}", fault.into_cause()),
            (Ok(()), _) => {}
        }
    }

    fn send(&self, marks: &Marks, wait: Duration) -> Result<(), Fault> {
        let offsets = marks.iter().map(|(&partition, mark)| (partition, Offset::Offset(mark.next)));
        let offsets: TopicPartitionList = partition_list(&self.topics.names, offsets);
        match &self.scribe {
            _ if marks.is_empty() => Ok(()),
            // A member's commits are waited for when it leaves.
            Scribe::Member(member) => {
                member.commit(&offsets, CommitMode::Async).map_err(|error| Fault::passing(&error))
            }
            Scribe::Outsider(group) => self.topics.brokers.set_offsets(group, &offsets, wait),
        }
    }
}
