//! A run on Kafka. One reader serves all the streams of a process, to the topics' present end or live.

mod shift;
mod side_by_side;
mod supervisor;
mod to_end;

use std::sync::Arc;

use super::Context;
use super::stream::Stream;
use crate::checkpoint;
use crate::error::Result;
use crate::kinds::Kind;
use crate::model::{PartitionId, StreamId, Time};
use crate::runtime::Patience;
use crate::source::kafka::{Gap, Marks, Placement, Reader, Shard, Share, Signal, Topics};

/// A run, with what it has learnt of its topics.
struct Job<'a, K> {
    context: &'a Context,
    kind: &'a Arc<K>,
    topics: Arc<Topics>,
    group: String,
}

pub fn run<K: Kind>(context: &Context, kind: &Arc<K>, topics: Topics) -> Result<()> {
    let source = &context.config.source;
    let layout = context.patience.retry(|| topics.reading(), || topics.layout())?;
    let shards = (source.shard == Shard::Partition).then(|| layout.shards(&topics.names)).transpose()?;
    let group =
        source.group.clone().map_or_else(|| checkpoint::output_id(&context.store).map(|id| default_group(&id)), Ok)?;
    let job = Job { context: &Context { shards, ..context.clone() }, kind, topics: Arc::new(topics), group };
    job.context.reporting(|| if context.is_live() { supervisor::run(&job) } else { to_end::run(&job) })
}

/// Processes that share an output share a group, under whatever path they know it, and no others do.
pub fn default_group(output_id: &str) -> String {
    format!("fitstream-{output_id}")
}

impl<K: Kind> Job<'_, K> {
    fn reader(&self, streams: impl Iterator<Item = StreamId>, patience: Patience) -> Result<Reader> {
        let share = match self.context.shards {
            Some(of) => Share::Shards { numbers: streams.map(|id| id.0).collect(), of },
            None => Share::All,
        };
        Reader::new(&self.topics, &self.context.config.source, &self.group, share, patience)
    }
}

impl Context {
    fn stream_of(&self, partition: PartitionId) -> StreamId {
        StreamId(if self.shards.is_some() { partition.number() } else { 0 })
    }
}

fn marks_of<'s, 'a: 's, K: Kind>(streams: impl IntoIterator<Item = &'s Stream<'a, K>>) -> Marks {
    streams.into_iter().flat_map(|stream| stream.keeper.state.positions.partitions.clone()).collect()
}

/// Keeps the stream's marks, clocks and accounts up with the reader.
fn note<K: Kind, Records>(stream: &mut Stream<K>, signal: &Signal<Records>) {
    match signal {
        Signal::Batch(partition, _, mark) | Signal::Moved(partition, mark) => {
            stream.keeper.state.positions.partitions.insert(*partition, *mark);
        }
        Signal::Placed(placements) => {
            let (context, id) = (stream.context, stream.keeper.id);
            placements.iter().filter(|it| context.stream_of(it.partition) == id).for_each(|it| place(stream, it));
            let state = &mut stream.keeper.state;
            state.clocks.keep_only(&state.positions.partitions.keys().copied().collect::<Vec<_>>());
        }
        Signal::Tick(_) => {}
    }
}

fn place<K: Kind>(stream: &mut Stream<K>, Placement { partition, mark, gap }: &Placement) {
    let marks = &mut stream.keeper.state.positions.partitions;
    match mark {
        Some(mark) => marks.insert(*partition, *mark),
        None => marks.remove(partition),
    };
    if let Some(gap) = gap {
        let (offsets, lost) = match gap {
            Gap::Expired(offsets) => (offsets.start..=offsets.end - 1, offsets.end - offsets.start),
            Gap::Recreated(next) | Gap::Truncated { next, .. } => (*next..=*next, 0),
        };
        let topic = stream.context.config.source.topic.name_of(partition.topic()).into();
        stream.ledger.cover(&topic, *partition, *offsets.start(), *offsets.end());
        stream.ledger.lose(*partition, lost, gap.to_string().into());
    }
}

/// Finds the partitions whose times have fallen far back, and warns of each once.
fn look_for_strays<K: Kind>(stream: &mut Stream<K>, now: Time) {
    for (partition, time) in stream.keeper.state.clocks.find_strays(stream.engine.late_before(), now) {
        tracing::warn!(
            "{} has gone back in time, to {time}; its records are late, and windows go on without it",
            stream.context.config.source.topic.place(partition)
        );
    }
}
