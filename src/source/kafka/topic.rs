//! Asking the brokers about a topic. The client is its own, so no answer waits behind a fetch.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::{Offset, TopicPartitionList};

use super::client::Cluster;
use super::watch::{Watch, judge};
use crate::error::Result;
use crate::model::{PartitionId, Text};
use crate::runtime::Fault;

pub(super) const ANSWER_WITHIN: Duration = Duration::from_secs(3);

pub type Offsets = BTreeMap<PartitionId, i64>;

pub struct Topic {
    pub name: Text,
    pub(super) cluster: Cluster,
    client: BaseConsumer<Watch>,
}

impl Topic {
    pub const MISSING: &str = "the topic does not exist";

    pub fn new(cluster: &Cluster, name: &str) -> Result<Self> {
        Ok(Self { name: name.into(), cluster: cluster.clone(), client: cluster.consumer(None, "error")? })
    }

    /// Completes "cannot ...".
    pub fn reading(&self) -> String {
        format!("read topic `{}` from {}", self.name, self.cluster.brokers)
    }

    fn fault(&self, error: &KafkaError) -> Fault {
        // Log lines go first, so the errors behind them need a moment.
        self.serve_events(Duration::from_millis(50));
        self.client.context().diagnose(error)
    }

    fn serve_events(&self, wait: Duration) {
        let deadline = Instant::now() + wait;
        while self.client.poll(deadline.saturating_duration_since(Instant::now())).is_some() {}
    }

    pub fn partitions(&self) -> Result<Vec<PartitionId>, Fault> {
        // Also renews an OAuth token, and keeps reports from piling up.
        self.serve_events(Duration::from_millis(1));
        let metadata =
            self.client.fetch_metadata(Some(&self.name), ANSWER_WITHIN).map_err(|error| self.fault(&error))?;
        let topic = metadata.topics().first().ok_or_else(|| Fault::Lasting(Self::MISSING.to_owned()))?;
        if let Some(error) = topic.error() {
            return Err(judge(error.into()));
        }
        let mut partitions: Vec<_> =
            topic.partitions().iter().map(|partition| PartitionId(partition.id().into())).collect();
        partitions.sort_unstable();
        if partitions.is_empty() {
            Err(Fault::Passing("the topic has no partitions yet".to_owned()))
        } else {
            Ok(partitions)
        }
    }

    /// The offsets that each partition holds.
    pub fn logs(&self, partitions: &[PartitionId]) -> Result<BTreeMap<PartitionId, Range<i64>>, Fault> {
        let (starts, ends) = (self.offsets(partitions, Offset::Beginning)?, self.ends(partitions)?);
        Ok(starts
            .into_iter()
            .zip(ends.into_values())
            .map(|((partition, start), end)| (partition, start..end))
            .collect())
    }

    /// The offset after the last committed record of each partition.
    pub fn ends(&self, partitions: &[PartitionId]) -> Result<Offsets, Fault> {
        self.offsets(partitions, Offset::End)
    }

    /// One request for each broker. Kafka takes these two logical offsets in place of a time.
    fn offsets(&self, partitions: &[PartitionId], which: Offset) -> Result<Offsets, Fault> {
        let asked = self.list(partitions.iter().map(|&partition| (partition, which)));
        let answers = self.client.offsets_for_times(asked, ANSWER_WITHIN).map_err(|error| self.fault(&error))?;
        let elements = answers.elements();
        let offsets = elements.iter().map(|answer| match (answer.error(), answer.offset()) {
            (Ok(()), Offset::Offset(offset)) => Ok((PartitionId(answer.partition().into()), offset)),
            _ => Err(Fault::Passing(format!("partition {} has no leader that answers", answer.partition()))),
        });
        offsets.collect()
    }

    pub(super) fn list(&self, offsets: impl IntoIterator<Item = (PartitionId, Offset)>) -> TopicPartitionList {
        partition_list(&self.name, offsets)
    }
}

pub(super) fn partition_list(
    topic: &str,
    offsets: impl IntoIterator<Item = (PartitionId, Offset)>,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition(topic, partition.number()).set_offset(offset).expect("offsets are not negative");
    }
    list
}
