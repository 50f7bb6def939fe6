//! The topics of a run, and how they are laid out at one moment.

use fitstream_core::model::{PartitionId, TopicSlot};
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{Fault, RetryPolicy};
use fitstream_io::source::SourceSettings;
use fitstream_io::source::kafka::{Shard, TopicId, TopicNames};
use itertools::Itertools;

use super::admin::GroupDescription;
use super::registry::checked_url;
use super::watch::judge;
use super::{Brokers, Cluster};

pub struct Topics {
    pub names: TopicNames,
    pub brokers: Brokers,
}

#[derive(Default, PartialEq)]
pub struct Layout {
    /// By slot.
    pub(super) ids: Vec<Option<TopicId>>,
    /// In order.
    pub partitions: Vec<PartitionId>,
    pub(super) leaderless: Vec<PartitionId>,
}

impl Topics {
    pub fn new(source: &SourceSettings) -> Result<Self> {
        Ok(Self { names: source.topic.clone(), brokers: Brokers::new(&Cluster::of_source(source)?)? })
    }

    /// Completes "cannot ...".
    pub fn reading(&self) -> String {
        format!("read {} from {}", self.names.quoted(), self.brokers.cluster.brokers)
    }

    pub(super) fn describe_group(&self, group: &str) -> Result<Option<GroupDescription>, Fault> {
        self.brokers.describe_group(self.names.name_of(TopicSlot::default()), group)
    }

    /// The layout, through any outage that `retries` waits out.
    pub fn await_layout(&self, retries: &RetryPolicy) -> Result<Layout> {
        retries.retry(|| self.reading(), || self.layout())
    }

    pub fn layout(&self) -> Result<Layout, Fault> {
        let mut layout = Layout::default();
        for ((slot, name), topic) in self.names.slots().zip(self.brokers.describe(self.names.iter())?) {
            let which = |cause| if self.names.len() > 1 { format!("`{name}`: {cause}") } else { cause };
            let topic = topic.map_err(|code| match judge(code) {
                Fault::Lasting(cause) => Fault::Lasting(which(cause)),
                Fault::Passing(cause) => Fault::Passing(which(cause)),
            })?;
            if topic.partitions.is_empty() {
                return Err(Fault::Passing(which("the topic has no partitions yet".to_owned())));
            }
            if !topic.rights.read {
                return Err(Fault::Lasting(which("there is no permission for the topic; it needs Read".to_owned())));
            }
            layout.ids.push(topic.id);
            for (number, has_leader) in topic.partitions {
                layout.partitions.push(PartitionId::new(slot, number));
                layout.leaderless.extend((!has_leader).then(|| PartitionId::new(slot, number)));
            }
        }
        layout.partitions.sort_unstable();
        layout.leaderless.sort_unstable();
        Ok(layout)
    }
}

impl Layout {
    pub(super) fn id_of(&self, partition: PartitionId) -> Option<TopicId> {
        self.ids.get(partition.topic().0 as usize).copied().flatten()
    }

    /// The number of streams, if the run is sharded. A key is in the same partition of each topic only if all have as many.
    pub fn shards(&self, source: &SourceSettings) -> Result<Option<usize>> {
        let counts: Vec<_> = self.partitions.chunk_by(|a, b| a.topic() == b.topic()).map(<[_]>::len).collect();
        if source.shard == Shard::None || counts.iter().all(|&count| count == counts[0]) {
            return Ok((source.shard == Shard::Partition).then_some(counts[0]));
        }
        let each = source.topic.iter().zip(counts).map(|(name, count)| format!("`{name}` has {count}")).join(", ");
        Err(Error::setting("source.shard", format!("needs as many partitions in every topic, but {each}")))
    }
}

pub fn refuse_resharding(before: usize, now: usize) -> Result<()> {
    let problem = format!(
        "the topic has {now} partitions, but the output was sharded over {before}; its keys have moved, so use another output"
    );
    if before == now { Ok(()) } else { Err(Error::setting("source.shard", problem)) }
}

impl Cluster {
    /// The cluster that has the topics to read.
    pub fn of_source(source: &SourceSettings) -> Result<Self> {
        let needed = |key| Error::setting(key, "is needed to read from Kafka; to read files, give --input");
        if source.topic.is_empty() {
            return Err(needed("source.topic"));
        }
        source.topic.check("source.topic")?;
        let brokers = source.brokers.as_deref().ok_or_else(|| needed("source.brokers"))?;
        checked_url(&source.registry)?;
        Self::new(brokers, "source", &source.kafka)
    }

    /// The cluster and the topic, for a command that writes to the source.
    pub fn of_origin(source: &SourceSettings) -> Result<(Self, &str)> {
        match source.topic.iter().collect::<Vec<_>>()[..] {
            [topic] => Ok((Self::of_source(source)?, topic)),
            _ => Err(Error::setting("source.topic", "must be one topic here; choose it with --topic")),
        }
    }
}
