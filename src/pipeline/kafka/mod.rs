//! A run on Kafka. One reader serves all the streams of a process, to the topics' present end or live.

mod shift;
mod side_by_side;
mod supervisor;
mod to_end;
mod twin;

use std::sync::Arc;

use fitstream_core::kinds::Kind;
use fitstream_core::model::{PartitionId, StreamId, Time};
use fitstream_core::window::{Shape, Standing};
use fitstream_io::checkpoint;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::RetryPolicy;
use fitstream_io::source::kafka::{Gap, Marks, Shard};
use fitstream_kafka::{Placement, Reader, Share, Signal, Topics};

use super::stream::Stream;
use super::{Context, check_fit};

/// Stands in for the run's own where a reader needs a name. It is never joined.
pub const CHECKING_GROUP: &str = "fitstream-check";

/// A run, with what it has learnt of its topics.
struct Job<'a, K> {
    context: &'a Context,
    kind: &'a Arc<K>,
    topics: Arc<Topics>,
    group: String,
}

pub fn run<K: Kind>(context: &Context, kind: &Arc<K>, topics: Topics) -> Result<()> {
    let (source, shards) = (&context.config.source, count_shards(context, &topics)?);
    let group =
        source.group.clone().map_or_else(|| checkpoint::output_id(&context.store).map(|id| default_group(&id)), Ok)?;
    let job = Job { context: &Context { shards, ..context.clone() }, kind, topics: Arc::new(topics), group };
    job.context.reporting(|| if context.is_live() { supervisor::run(&job) } else { to_end::run(&job) })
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
        marks.extend(check_fit(&context, id, shape)?.positions.partitions);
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

impl<K: Kind> Job<'_, K> {
    fn reader(&self, streams: impl Iterator<Item = StreamId>, retries: RetryPolicy) -> Result<Reader> {
        let share = match self.context.shards {
            Some(of) => Share::Shards { numbers: streams.map(|id| id.0).collect(), of },
            None => Share::All,
        };
        Reader::new(&self.topics, &self.context.config.source, &self.group, share, retries)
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
    for (partition, standing, time) in stream.keeper.state.clocks.judge(stream.engine.late_before(), now) {
        let place = stream.context.config.source.topic.place(partition);
        match standing {
            Standing::Astray => tracing::warn!(
                "{place} has gone back in time, to {time}; its records are late, and windows go on without it"
            ),
            _ => tracing::warn!(
                "{place} is behind the open windows, at {time}; its records are late, and windows wait for it to catch up"
            ),
        }
    }
}
