//! Membership of the consumer group, which says who works on a partition and shows lag to Kafka's tools.

use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::{Offset, bindings};

use super::consumer::Assignment;
use super::topic::partition_list;
use super::watch::{Watch, judge};
use super::{Marks, Topic};
use crate::error::{Error, Result};
use crate::model::Text;
use crate::runtime::{Fault, lock};

const TIME_TO_LEAVE: Duration = Duration::from_millis(500);

/// It reads nothing and is polled apart from all work, so a slow window never costs it its place.
pub struct Election {
    member: Arc<BaseConsumer<Watch>>,
    topic: Text,
    group: String,
    /// The last decision seen, and the generation that it was made in.
    decided: Option<(u64, i32)>,
}

impl Election {
    pub fn join(topic: &Topic, group: &str) -> Result<Self> {
        let member = Arc::new(topic.cluster.consumer(Some(group), "latest")?);
        let election = Self { member, topic: topic.name.clone(), group: group.to_owned(), decided: None };
        election.member.subscribe(&[&topic.name]).map_err(|error| election.failure(error))?;
        Ok(election)
    }

    fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::service(format_args!("join the consumer group `{}`", self.group), cause)
    }

    /// Waits a little for news from the group, and returns how things stand.
    pub fn poll(&mut self, wait: Duration) -> Result<Assignment> {
        if let Some(Err(error)) = self.member.poll(wait)
            && let Some(code) = error.rdkafka_error_code()
            // The topic and the connection are watched by the readers, who know a passing doubt from a fact.
            && !matches!(code, Code::UnknownTopicOrPartition | Code::UnknownTopic | Code::Authentication | Code::SSL)
            && let Fault::Lasting(cause) = judge(code)
        {
            return Err(self.failure(cause));
        }
        let assignment = lock(&self.member.context().news.assignment).clone();
        if assignment.partitions.is_some() && self.decided.is_none_or(|(round, _)| round != assignment.round) {
            let generation = generation(&self.member);
            // tansu drops a dead member without a new generation, so nobody gets its partitions. A new member forces one.
            if self.decided.replace((assignment.round, generation)).is_some_and(|(_, before)| before == generation) {
                self.rejoin()?;
            }
        }
        Ok(assignment)
    }

    /// The generation of the last decision that [`Election::poll`] returned.
    pub fn generation(&self) -> i32 {
        self.decided.map_or(-1, |(_, generation)| generation)
    }

    /// Leaves and joins as a new member, which makes the group decide afresh.
    pub fn rejoin(&self) -> Result<()> {
        self.member.unsubscribe();
        let started = Instant::now();
        while started.elapsed() < TIME_TO_LEAVE {
            drop(self.member.poll(TIME_TO_LEAVE / 10));
        }
        self.member.subscribe(&[&self.topic]).map_err(|error| self.failure(error))
    }

    pub fn offset_book(&self) -> OffsetBook {
        OffsetBook::new(self.member.clone(), self.topic.clone())
    }
}

#[expect(unsafe_code, reason = "rdkafka does not wrap this getter")]
fn generation(member: &BaseConsumer<Watch>) -> i32 {
    // SAFETY: the handle lives as long as `member`. The metadata is a copy of our own, checked for null and freed once.
    unsafe {
        let metadata = bindings::rd_kafka_consumer_group_metadata(member.client().native_ptr());
        if metadata.is_null() {
            return -1;
        }
        let generation = bindings::rd_kafka_consumer_group_metadata_generation_id(metadata);
        bindings::rd_kafka_consumer_group_metadata_destroy(metadata);
        generation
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
