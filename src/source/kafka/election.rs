//! Membership of the consumer group, which says who works on a partition and shows lag to Kafka's tools.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::client::{Assignment, Watch, judge};
use super::topic::partition_list;
use super::{Marks, Topic};
use crate::error::{Error, Result};
use crate::model::Text;
use crate::runtime::{Fault, lock};

/// It reads nothing and is polled apart from all work, so a slow window never costs it its place.
pub struct Election {
    member: Arc<BaseConsumer<Watch>>,
    topic: Text,
    group: String,
}

impl Election {
    pub fn join(topic: &Topic, group: &str) -> Result<Self> {
        let member = Arc::new(topic.cluster.consumer(Some(group), "latest")?);
        let election = Self { member, topic: topic.name.clone(), group: group.to_owned() };
        election.member.subscribe(&[&topic.name]).map_err(|error| election.failure(error))?;
        Ok(election)
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::service(format_args!("join the consumer group `{}`", self.group), cause)
    }

    /// Waits a little for news from the group, and returns how things stand.
    pub fn poll(&self, wait: Duration) -> Result<Assignment> {
        if let Some(Err(error)) = self.member.poll(wait)
            && let Some(code) = error.rdkafka_error_code()
            // The topic and the connection are watched by the readers, who know a passing doubt from a fact.
            && !matches!(code, Code::UnknownTopicOrPartition | Code::UnknownTopic | Code::Authentication | Code::SSL)
            && let Fault::Lasting(cause) = judge(code)
        {
            return Err(self.failure(cause));
        }
        Ok(lock(&self.member.context().assignment).clone())
    }

    pub fn offset_book(&self) -> OffsetBook {
        OffsetBook::new(self.member.clone(), self.topic.clone())
    }
}

/// Copies the checkpoint's offsets to Kafka. They are never read back, so a failure costs nothing.
#[derive(Clone)]
pub struct OffsetBook {
    consumer: Arc<BaseConsumer<Watch>>,
    topic: Text,
}

impl OffsetBook {
    pub(super) fn new(consumer: Arc<BaseConsumer<Watch>>, topic: Text) -> Self {
        Self { consumer, topic }
    }

    pub fn note(&self, marks: &Marks) {
        let offsets =
            partition_list(&self.topic, marks.iter().map(|(&partition, mark)| (partition, Offset::Offset(mark.next))));
        if let Err(error) = self.consumer.commit(&offsets, CommitMode::Async) {
            tracing::debug!("offsets were not copied to Kafka: {error}");
        }
    }
}
