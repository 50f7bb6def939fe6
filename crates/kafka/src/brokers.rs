//! Asking the brokers about topics and groups. The client is its own, so no answer waits behind a fetch.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use fitstream_core::model::PartitionId;
use fitstream_core::pool::lock;
use fitstream_io::error::Result;
use fitstream_io::runtime::Fault;
use fitstream_io::source::kafka::TopicNames;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use super::admin::{self, ANSWER_WITHIN, BrokerId, GroupDescription, TopicDescription};
use super::{Cluster, Connected, Watch, watch};

pub type Offsets = BTreeMap<PartitionId, i64>;

pub struct Brokers {
    pub cluster: Cluster,
    client: Connected<BaseConsumer<Watch>>,
    /// Brokers hear of a change at different moments. To ask one of them until it fails keeps the answers in order.
    asked: Mutex<Option<BrokerId>>,
}

impl Brokers {
    pub fn new(cluster: &Cluster) -> Result<Self> {
        // So a partition's end is its high watermark, which is past any open transaction.
        let client = cluster.consumer(&[], &[("isolation.level", "read_uncommitted")])?;
        Ok(Self { cluster: cluster.clone(), client, asked: Mutex::default() })
    }

    /// Runs a request. The client is polled first, which keeps reports from piling up.
    fn ask<T>(&self, request: impl FnOnce() -> Result<T, KafkaError>) -> Result<T, Fault> {
        serve_events(&self.client, Duration::ZERO);
        request().map_err(|error| {
            *lock(&self.asked) = None;
            diagnose(&self.client, &error)
        })
    }

    fn one_that_answers(&self, topic: &str) -> Result<BrokerId, KafkaError> {
        if let Some(broker) = *lock(&self.asked) {
            return Ok(broker);
        }
        let metadata = self.client.fetch_metadata(Some(topic), ANSWER_WITHIN)?;
        let listed: Vec<_> = metadata.brokers().iter().map(|broker| broker.id()).collect();
        // The answer of a bootstrap address does not say whose it is.
        let answered = listed.iter().find(|&&id| id == metadata.orig_broker_id());
        let chosen = answered.or_else(|| fastrand::choice(&listed)).ok_or(KafkaError::Global(Code::AllBrokersDown))?;
        Ok(*lock(&self.asked).insert(BrokerId(*chosen)))
    }

    /// In the order of `names`, of which there is at least one.
    pub(super) fn describe<'a>(
        &self,
        names: impl Iterator<Item = &'a str> + Clone,
    ) -> Result<Vec<Result<TopicDescription, Code>>, Fault> {
        self.ask(|| {
            let broker = self.one_that_answers(names.clone().next().unwrap_or_default())?;
            admin::describe_topics(&self.client, broker, names).map_err(KafkaError::Global)
        })
    }

    /// Absent if the topic does not exist.
    pub(super) fn describe_topic(&self, name: &str) -> Result<Option<TopicDescription>, Fault> {
        match self.describe([name].into_iter())?.remove(0) {
            Err(Code::UnknownTopicOrPartition) => Ok(None),
            described => described.map(Some).map_err(watch::judge),
        }
    }

    /// Absent if no broker has anything to say of the group. `topic` is any, and keeps the list of brokers short.
    pub(super) fn describe_group(&self, topic: &str, group: &str) -> Result<Option<GroupDescription>, Fault> {
        self.ask(|| {
            let metadata = self.client.fetch_metadata(Some(topic), ANSWER_WITHIN)?;
            let mut failure = None;
            for broker in metadata.brokers() {
                match admin::describe_group(&self.client, BrokerId(broker.id()), group) {
                    Ok(described) => return Ok(Some(described)),
                    Err(Code::GroupIdNotFound | Code::UnsupportedFeature) => return Ok(None),
                    Err(Code::NotCoordinator | Code::CoordinatorNotAvailable) => {}
                    Err(code) => failure = Some(KafkaError::Global(code)),
                }
            }
            failure.map_or(Ok(None), Err)
        })
    }

    /// The offset after each partition's last record, whether that is committed or not.
    pub fn ends(&self, names: &TopicNames, partitions: &[PartitionId]) -> Result<Offsets, Fault> {
        self.offsets(names, partitions, Offset::End)
    }

    pub fn starts(&self, names: &TopicNames, partitions: &[PartitionId]) -> Result<Offsets, Fault> {
        self.offsets(names, partitions, Offset::Beginning)
    }

    fn offsets(&self, names: &TopicNames, partitions: &[PartitionId], which: Offset) -> Result<Offsets, Fault> {
        list_offsets(&self.client, names, partitions, which).inspect_err(|_| *lock(&self.asked) = None)
    }
}

pub(super) fn serve_events(client: &BaseConsumer<Watch>, wait: Duration) {
    let deadline = Instant::now() + wait;
    while client.poll(deadline.saturating_duration_since(Instant::now())).is_some() {}
}

/// The cause behind a failed call of a client that is not reading.
fn diagnose(client: &BaseConsumer<Watch>, error: &KafkaError) -> Fault {
    // Log lines go first, so the errors behind them need a moment.
    serve_events(client, Duration::from_millis(50));
    client.context().diagnose(error)
}

/// One request for each broker. Kafka takes the two logical offsets in place of a time.
/// After a failure the client is polled, so what it was reading must be read again.
pub(super) fn list_offsets(
    client: &BaseConsumer<Watch>,
    names: &TopicNames,
    partitions: &[PartitionId],
    which: Offset,
) -> Result<Offsets, Fault> {
    if partitions.is_empty() {
        return Ok(Offsets::new());
    }
    let asked = partition_list(names, partitions.iter().map(|&partition| (partition, which)));
    let answers = client.offsets_for_times(asked, ANSWER_WITHIN).map_err(|error| diagnose(client, &error))?;
    let offsets = answers.elements().into_iter().zip(partitions).map(|(answer, &partition)| match answer.offset() {
        Offset::Offset(offset) if answer.error().is_ok() => Ok((partition, offset)),
        _ => Err(Fault::Passing(format!("{} has no leader that answers", names.place(partition)))),
    });
    offsets.collect()
}

pub(super) fn partition_list(
    names: &TopicNames,
    offsets: impl IntoIterator<Item = (PartitionId, Offset)>,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        let mut element = list.add_partition(names.name_of(partition.topic()), partition.number());
        element.set_offset(offset).expect("offsets are not negative");
    }
    list
}
