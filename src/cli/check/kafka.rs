//! What `check --connect` asks of Kafka. It joins no group, writes no record and creates no topic.

use std::sync::Arc;

use fitstream_core::model::wording::grouped;
use fitstream_io::error::{Error, Result, ignoring_a_stop};
use fitstream_io::runtime::RetryPolicy;
use fitstream_io::source::kafka::{KafkaMark, Marks};
use fitstream_io::source::{Batch, SourceSettings};
use fitstream_kafka::sink::TopicWriter;
use fitstream_kafka::{Cluster, Election, Layout, Reader, Share, Signal, Topics};

use crate::cli::terminal::{inert, print};
use crate::context::Context;

const OFFSETS_SAMPLED: i64 = 100;
/// A reader needs the name of a group, though it joins none.
const UNJOINED_GROUP: &str = "fitstream-check";

pub struct Source {
    topics: Arc<Topics>,
    pub layout: Layout,
    reader: Reader,
}

impl Source {
    pub fn connect(source: &SourceSettings, retries: &RetryPolicy) -> Result<Self> {
        let (topics, group) = (Arc::new(Topics::new(source)?), source.group.as_deref().unwrap_or(UNJOINED_GROUP));
        let layout = topics.await_layout(retries)?;
        Ok(Self { reader: Reader::new(&topics, source, group, Share::All, retries.clone())?, topics, layout })
    }

    pub fn latest_messages(&mut self, retries: &RetryPolicy) -> Result<Vec<Batch>> {
        let (Topics { brokers, names }, partitions) = (&*self.topics, &self.layout.partitions);
        let offsets = || Ok((brokers.starts(names, partitions)?, brokers.ends(names, partitions)?));
        let (starts, ends) = retries.retry(|| self.topics.reading(), offsets)?;
        for partitions in partitions.chunk_by(|a, b| a.topic() == b.topic()) {
            let records = grouped(partitions.iter().map(|partition| ends[partition] - starts[partition]).sum::<i64>());
            let name = names.name_of(partitions[0].topic());
            print(&format!("Topic     {name}: {} partitions, about {records} records\n", partitions.len()))?;
        }

        let marks = starts.iter().map(|(id, &start)| (*id, KafkaMark::at(start.max(ends[id] - OFFSETS_SAMPLED))));
        let mut batches = Vec::new();
        self.reader.read_to_end(&marks.collect(), &mut |signal| {
            if let Signal::Batch(_, batch, _) = signal {
                batches.push(batch);
            }
            Ok(())
        })?;
        Ok(batches)
    }

    /// Fails where a run would, if the topics no longer fit the checkpoints. It stops at the first new records.
    pub fn try_marks(&mut self, marks: &Marks) -> Result<()> {
        let mut until_records = |signal| if matches!(signal, Signal::Batch(..)) { Err(Error::Stopped) } else { Ok(()) };
        ignoring_a_stop(self.reader.read_to_end(marks, &mut until_records))
    }

    pub fn try_group(&self, context: &Context) -> Result<()> {
        let (group, output) = (context.consumer_group()?, context.id_in_group()?);
        let rehearse = || Election::rehearse(&self.topics, &group, output.as_deref());
        context.retries.retry(|| format!("join the consumer group `{group}`"), rehearse)?;
        print(&format!("Group     {} can be joined\n", inert(&group)))
    }
}

pub fn try_output_topic(cluster: &Cluster, topic: &str, retries: &RetryPolicy) -> Result<()> {
    let writer = TopicWriter::new(cluster, topic)?;
    let exists = retries.retry(|| writer.writing(), || writer.rehearse())?;
    let state = if exists { "is there, and can be written" } else { "does not exist; a run will create it" };
    print(&format!("Output    topic {topic} {state}\n"))
}
