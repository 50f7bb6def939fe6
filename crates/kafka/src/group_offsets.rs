//! Copying a checkpoint's offsets to the consumer group, so that Kafka's tools show the lag.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use fitstream_core::model::PartitionId;
use fitstream_io::error::Result;
use fitstream_io::source::kafka::{Marks, TopicNames};
use rdkafka::Offset;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::admin::ANSWER_WITHIN;
use super::brokers::partition_list;
use super::{Connected, Topics, Watch, judge};

/// No run goes on from the copies, so a failure costs nothing.
pub struct GroupOffsets {
    names: TopicNames,
    /// Taken when this is dropped.
    client: Option<GroupClient>,
    /// A member is polled by its election.
    is_member: bool,
}

struct GroupClient {
    consumer: Connected<BaseConsumer<Watch>>,
    group: String,
    is_refused: AtomicBool,
}

impl GroupOffsets {
    /// For a run that does not join the group. Make it early, because it takes a moment to find the coordinator.
    pub fn of_outsider(topics: &Topics, group: &str) -> Result<Self> {
        Self::new(topics, group, None)
    }

    /// `of_member` has the settings of a consumer that is to join the group.
    pub(super) fn new(topics: &Topics, group: &str, of_member: Option<&[(&str, &str)]>) -> Result<Self> {
        let forced = [&[("group.id", group)], of_member.unwrap_or_default()].concat();
        let consumer = topics.brokers.cluster.consumer(&[], &forced)?;
        let client = Some(GroupClient { consumer, group: group.to_owned(), is_refused: false.into() });
        Ok(Self { names: topics.names.clone(), client, is_member: of_member.is_some() })
    }

    pub(super) fn consumer(&self) -> &BaseConsumer<Watch> {
        &self.client.as_ref().expect("this has not been dropped").consumer
    }

    /// Does not wait for the answer. The client does when it is closed.
    pub fn note(&self, marks: &Marks) {
        if marks.is_empty() || (!self.is_member && self.client.as_ref().is_some_and(GroupClient::is_refused)) {
            return;
        }
        let offsets = marks.iter().map(|(&partition, mark)| (partition, Offset::Offset(mark.next)));
        if let Err(error) = self.consumer().commit(&partition_list(&self.names, offsets), CommitMode::Async) {
            tracing::debug!("offsets were not copied to Kafka: {error}");
        }
    }

    /// The copy that the group has for a partition, if it has one and answers.
    pub fn read(&self, partition: PartitionId) -> Option<i64> {
        let asked = partition_list(&self.names, [(partition, Offset::Invalid)]);
        match self.consumer().committed_offsets(asked, ANSWER_WITHIN).ok()?.elements().first()?.offset() {
            Offset::Offset(offset) => Some(offset),
            _ => None,
        }
    }
}

/// Closing waits for the last commits. Without a coordinator that takes a whole session, so a thread does it.
impl Drop for GroupOffsets {
    fn drop(&mut self) {
        let (Some(client), (give_up, done)) = (self.client.take(), mpsc::channel()) else { return };
        client.consumer.context().news.is_closing.store(true, Ordering::Relaxed);
        std::thread::spawn(move || {
            if client.consumer.close_queue().is_ok() {
                while !client.consumer.closed() {
                    if client.is_refused() {
                        let _ = give_up.send(());
                        break;
                    }
                }
            }
            drop(client);
        });
        let _ = done.recv_timeout(ANSWER_WITHIN);
    }
}

impl GroupClient {
    /// Whether there is no permission for the group, of which it warns once. It polls the consumer.
    fn is_refused(&self) -> bool {
        let refusal = KafkaError::MessageConsumption(Code::GroupAuthorizationFailed);
        let mut errors = std::iter::from_fn(|| self.consumer.poll(Duration::from_millis(1))).filter_map(Result::err);
        if errors.any(|error| error == refusal) && !self.is_refused.swap(true, Ordering::Relaxed) {
            let cause = judge(Code::GroupAuthorizationFailed).into_cause();
            tracing::warn!("Kafka's tools cannot show the lag of the group `{}`: {cause}", self.group);
        }
        self.is_refused.load(Ordering::Relaxed)
    }
}
