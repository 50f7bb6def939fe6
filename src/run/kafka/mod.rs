//! A run on Kafka. One reader serves all the streams of a process, to the topics' present end or live.

mod concurrently;
mod dispatch;
mod job;
mod ownership;
mod supervisor;
mod to_end;

use std::sync::Arc;

use fitstream_core::kinds::Kind;
use fitstream_core::window::Shape;
use fitstream_io::checkpoint;
use fitstream_io::error::{Error, Result};
use fitstream_io::source::kafka::{Marks, Shard};
use fitstream_kafka::{Reader, Share, Signal, Topics};

use self::job::Job;
use crate::commit::check_compatibility;
use crate::context::Context;
use crate::scheduler::with_reports;

/// Stands in for the run's own where a reader needs a name. It is never joined.
pub const CHECKING_GROUP: &str = "fitstream-check";

pub fn run<K: Kind>(context: &Context, kind: &Arc<K>, topics: Topics) -> Result<()> {
    let (source, shards) = (&context.config.source, count_shards(context, &topics)?);
    let group =
        source.group.clone().map_or_else(|| checkpoint::output_id(&context.store).map(|id| default_group(&id)), Ok)?;
    let job = Job { context: &Context { shards, ..context.clone() }, kind, topics: Arc::new(topics), group };
    with_reports(job.context, || if context.is_live() { supervisor::run(&job) } else { to_end::run(&job) })
}

fn count_shards(context: &Context, topics: &Topics) -> Result<Option<usize>> {
    let layout = context.retries.retry(|| topics.reading(), || topics.layout())?;
    (context.config.source.shard == Shard::Partition).then(|| layout.shards(&topics.names)).transpose()
}

/// Fails where a run would, if the topics no longer fit the checkpoints. It stops at the first new records.
pub fn check_marks(context: &Context, topics: &Arc<Topics>, shape: Shape) -> Result<()> {
    let context = Context { shards: count_shards(context, topics)?, ..context.clone() };
    let mut marks = Marks::new();
    for id in context.streams() {
        marks.extend(check_compatibility(&context, id, shape)?.positions.partitions);
    }
    let mut reader = Reader::new(topics, &context.config.source, CHECKING_GROUP, Share::All, context.retries.clone())?;
    let mut until_records = |signal| if matches!(signal, Signal::Batch(..)) { Err(Error::Stopped) } else { Ok(()) };
    match reader.read_to_end(&marks, &mut until_records) {
        Ok(_) | Err(Error::Stopped) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Processes that share an output share a group, under whatever path they know it, and no others do.
pub fn default_group(output_id: &str) -> String {
    format!("fitstream-{output_id}")
}
