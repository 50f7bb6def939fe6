//! What `check --connect` asks of Kafka. It joins no group, writes no record and creates no topic.

use std::sync::Arc;

use fitstream_core::model::wording::grouped;
use fitstream_io::checkpoint;
use fitstream_io::error::Result;
use fitstream_io::runtime::{Fault, RetryPolicy};
use fitstream_io::source::kafka::KafkaMark;
use fitstream_io::source::{Batch, SourceSettings};
use fitstream_io::store::Store;
use fitstream_kafka::sink::TopicWriter;
use fitstream_kafka::{Cluster, Reader, Share, Signal, Topics, judge};
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::cli::terminal::{inert, print};
use crate::run::{CHECKING_GROUP, default_group};

const OFFSETS_SAMPLED: i64 = 100;

pub fn latest_messages(topics: &Arc<Topics>, source: &SourceSettings, retries: &RetryPolicy) -> Result<Vec<Batch>> {
    let (brokers, names) = (&topics.brokers, &topics.names);
    let layout = retries.retry(|| topics.reading(), || topics.layout())?;
    let offsets = || Ok((brokers.starts(names, &layout.partitions)?, brokers.ends(names, &layout.partitions)?));
    let (starts, ends) = retries.retry(|| topics.reading(), offsets)?;
    for partitions in layout.partitions.chunk_by(|a, b| a.topic() == b.topic()) {
        let records = grouped(partitions.iter().map(|partition| ends[partition] - starts[partition]).sum::<i64>());
        let name = names.name_of(partitions[0].topic());
        print(&format!("Topic     {name}: {} partitions, about {records} records\n", partitions.len()))?;
    }

    let marks = starts.iter().map(|(id, &start)| (*id, KafkaMark::at(start.max(ends[id] - OFFSETS_SAMPLED)))).collect();
    let (group, mut batches) = (source.group.as_deref().unwrap_or(CHECKING_GROUP), Vec::new());
    Reader::new(topics, source, group, Share::All, retries.clone())?.read_to_end(&marks, &mut |signal| {
        if let Signal::Batch(_, batch, _) = signal {
            batches.push(batch);
        }
        Ok(())
    })?;
    Ok(batches)
}

/// A live run must join its group, unless it elects nobody.
pub fn try_group(topics: &Topics, source: &SourceSettings, store: &Store, retries: &RetryPolicy) -> Result<()> {
    if source.elect == Some(false) {
        return Ok(());
    }
    let output = checkpoint::output_id(store)?;
    let group = source.group.clone().unwrap_or_else(|| default_group(&output));
    let ask = || match topics.describe_group(&group)? {
        Some(described) if !described.rights.read => Err(judge(Code::GroupAuthorizationFailed)),
        Some(described) => described
            .stranger_to(&output)
            .filter(|_| source.group.is_some())
            .map_or(Ok(()), |it| Err(Fault::Lasting(it))),
        None => Ok(()),
    };
    retries.retry(|| format!("join the consumer group `{group}`"), ask)?;
    print(&format!("Group     {} can be joined\n", inert(&group)))
}

pub fn try_output_topic(cluster: &Cluster, topic: &str, retries: &RetryPolicy) -> Result<()> {
    let writer = TopicWriter::new(cluster, topic)?;
    let exists = retries.retry(|| writer.writing(), || writer.rehearse())?;
    let state = if exists { "is there, and can be written" } else { "does not exist; a run will create it" };
    print(&format!("Output    topic {topic} {state}\n"))
}
