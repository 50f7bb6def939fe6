//! A run on Kafka. One reader serves all the streams of a process, to the topics' present end or live.

mod dispatch;
mod supervisor;
mod to_end;

use std::sync::Arc;

use fitstream_core::kinds::Kind;
use fitstream_core::model::{StreamId, Time};
use fitstream_core::window::Standing;
use fitstream_io::error::Result;
use fitstream_io::runtime::RetryPolicy;
use fitstream_io::source::kafka::{Gap, Marks};
use fitstream_kafka::{Placement, Reader, Share, Signal, Topics};

use crate::context::Context;
use crate::stream::Stream;
use crate::upkeep::with_upkeep;

pub fn run<K: Kind>(context: &Context, kind: &Arc<K>, topics: Topics) -> Result<()> {
    let shards = topics.await_layout(&context.retries)?.shards(&context.config.source)?;
    let context = &Context { shards, ..context.clone() };
    let job = Job { context, kind, topics: Arc::new(topics), group: context.consumer_group()? };
    with_upkeep(context, || if context.is_live() { supervisor::run(&job) } else { to_end::run(&job) })
}

/// A run, with what it has learnt of its topics.
struct Job<'a, K> {
    context: &'a Context,
    kind: &'a Arc<K>,
    topics: Arc<Topics>,
    group: String,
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

fn marks_of<'s, 'a: 's, K: Kind>(streams: impl IntoIterator<Item = &'s Stream<'a, K>>) -> Marks {
    streams.into_iter().flat_map(|stream| stream.committer.state.positions.partitions.clone()).collect()
}

/// Keeps the stream's marks, clocks and counts up with the reader.
fn note<K: Kind, Records>(stream: &mut Stream<K>, signal: &Signal<Records>) {
    match signal {
        Signal::Batch(partition, _, mark) | Signal::Moved(partition, mark) => {
            stream.committer.state.positions.partitions.insert(*partition, *mark);
        }
        Signal::Placed(placements) => {
            let (context, id) = (stream.context, stream.committer.id);
            placements.iter().filter(|it| context.stream_of(it.partition) == id).for_each(|it| place(stream, it));
            let state = &mut stream.committer.state;
            state.clocks.keep_only(&state.positions.partitions.keys().copied().collect::<Vec<_>>());
        }
        Signal::Tick(_) => {}
    }
}

fn place<K: Kind>(stream: &mut Stream<K>, Placement { partition, mark, gap }: &Placement) {
    let marks = &mut stream.committer.state.positions.partitions;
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
        stream.intake.cover(&topic, *partition, *offsets.start(), *offsets.end());
        stream.intake.lose(*partition, lost, gap.to_string().into());
    }
}

/// Finds the partitions whose times have fallen far back, and warns of each once.
fn warn_of_late_partitions<K: Kind>(stream: &mut Stream<K>, now: Time) {
    for (partition, standing, time) in stream.committer.state.clocks.judge(stream.engine.late_before(), now) {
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
