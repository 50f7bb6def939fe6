//! Reading Kafka to its present end.

use std::collections::BTreeMap;

use fitstream_core::kinds::Kind;
use fitstream_core::model::{Outcome, StreamId, Time};
use fitstream_io::checkpoint;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::{concurrently, wall_clock};
use fitstream_io::source::kafka::Marks;
use fitstream_kafka::{GroupOffsets, Signal, Writers};

use super::{Job, marks_of, note, warn_of_late_partitions};
use crate::run::bounded::{BoundedInput, Ending};
use crate::run::read_ahead::read_ahead;
use crate::stream::{FEWEST_REJECTS_THAT_FAIL, Stream};

/// Shards are read together until they have this many events, so that many need no more memory than one large one.
const EVENTS_READ_TOGETHER: i64 = 200_000;

pub(super) fn run<K: Kind>(job: &Job<K>) -> Result<()> {
    let offsets = GroupOffsets::of_outsider(&job.topics, &job.group)?;
    for ids in turns(job)? {
        offsets.note(&read_together(job, ids)?);
    }

    let figures = job.context.stats.figures();
    let undecoded = figures.events[Outcome::Rejected] - figures.late;
    if job.context.shards.is_some() && undecoded >= FEWEST_REJECTS_THAT_FAIL && undecoded == figures.events.total() {
        let rejects = job.context.store.place("rejects");
        let problem = format!("nothing could be read; {rejects} has the {undecoded} records and why");
        return Err(Error::input(&job.topics.names, problem));
    }
    Ok(())
}

/// The streams, in lots that are read together.
fn turns<K: Kind>(Job { context, topics, .. }: &Job<K>) -> Result<Vec<Vec<StreamId>>> {
    if context.shards.is_none() {
        return Ok(vec![context.streams().collect()]);
    }
    let ends = || topics.brokers.ends(&topics.names, &topics.layout()?.partitions);
    let mut events = BTreeMap::<StreamId, i64>::new();
    for (partition, end) in context.retries.retry(|| topics.reading(), ends)? {
        *events.entry(context.stream_of(partition)).or_default() += end;
    }
    let (mut turns, mut room) = (Vec::<Vec<_>>::new(), 0);
    let checkpoints = concurrently(context.streams().collect(), |id| checkpoint::latest(&context.store, id));
    for (id, last) in context.streams().zip(checkpoints) {
        let state = last?.map(|last| last.state);
        let read: i64 = state.iter().flat_map(|state| state.positions.partitions.values()).map(|mark| mark.next).sum();
        let held: usize = state.iter().flat_map(|state| &state.segments).map(|segment| segment.events).sum();
        let events = (events.get(&id).unwrap_or(&0) - read).max(0) + held as i64;
        if turns.is_empty() || events > room {
            turns.push(Vec::new());
            room = EVENTS_READ_TOGETHER;
        }
        turns.last_mut().expect("there is a turn").push(id);
        room -= events;
    }
    Ok(turns)
}

fn read_together<K: Kind>(job: &Job<K>, ids: Vec<StreamId>) -> Result<Marks> {
    let (context, started) = (job.context, wall_clock());
    let mut reader = job.reader(ids.iter().copied(), context.retries.clone())?;
    let _owned: Vec<_> = ids.iter().map(|&id| context.stats.own(id)).collect();
    let opened = concurrently(ids, |id| Ok((id, (Stream::open(context, job.kind, id)?, BoundedInput::default()))));
    let mut streams = opened.into_iter().collect::<Result<BTreeMap<_, _>>>()?;
    context.stats.figures().ready = true;

    let (marks, mut writers) = (marks_of(streams.values().map(|(stream, _)| stream)), Writers::default());
    let decode = streams.values().next().expect("a turn has a stream").0.decoding();
    let read = read_ahead(
        |send| reader.read_to_end(&marks, send).map(|found| writers = found),
        |signal| if let Signal::Batch(_, batch, _) = signal { batch.size() } else { 0 },
        |signal: Signal| signal.map_records(&decode),
        |signal| {
            let Ok(partition) = signal.partition() else {
                streams.values_mut().for_each(|(stream, _)| note(stream, &signal));
                return Ok(());
            };
            let (stream, input) = streams.get_mut(&context.stream_of(partition)).expect("only these are read");
            note(stream, &signal);
            let Signal::Batch(_, decoded, _) = signal else { return Ok(()) };
            stream.refuse_a_second_window()?;
            input.add(stream, decoded)
        },
    );
    if let Err(error) = read {
        streams.values_mut().for_each(|(stream, _)| stream.committer.abandon());
        return Err(error);
    }
    let finished = concurrently(streams.into_values().collect(), |(mut stream, input)| {
        finish(&mut stream, input, &writers, started).inspect_err(|_| stream.committer.abandon())?;
        Ok(marks_of([&stream]))
    });
    Ok(finished.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// Closes the windows that every partition that is still written to has passed, and commits.
fn finish<K: Kind>(stream: &mut Stream<K>, mut input: BoundedInput<K>, writers: &Writers, started: Time) -> Result<()> {
    let flush = stream.context.options.flush;
    input.settle(stream)?;
    if let Some(error) = stream.misconfigured() {
        return Err(error);
    }
    if stream.engine.grid().is_none() && !flush {
        return Err(Error::Usage("one window of all records (window.size=all) needs --flush".to_owned()));
    }
    let (now, idle) = (wall_clock(), stream.context.config.window.idle);
    warn_of_late_partitions(stream, now);
    let clocks = &stream.committer.state.clocks;
    // Unless the broker says when a record was written, it may have been just before it was read.
    let heard =
        clocks.last_heard().into_iter().map(|(id, read)| (id, writers.last_wrote.get(&id).map_or(read, |&at| at)));
    let active: Vec<_> = heard.filter(|&(_, at)| started - at < idle).map(|(partition, _)| partition).collect();
    let passed = clocks.watermark_at_end(&active, &writers.in_transaction, stream.lateness(), now);
    stream.committer.state.positions.idle = flush || (stream.intake.is_empty() && !stream.engine.holds_unpublished());
    input.feed(stream, &if flush { Ending::Flush } else { Ending::At(passed) })?;
    stream.commit()
}
