//! One stream of a Kafka topic: to its present end, or live.

use std::sync::Mutex;
use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use super::ahead::read_ahead;
use super::bounded::{Ending, Gathering};
use super::live::Live;
use super::stream::Stream;
use crate::error::{Error, Result};
use crate::kinds::Kind;
use crate::model::{PartitionId, Span, Time};
use crate::runtime::{Patience, Stop, joined};
use crate::source::kafka::{Gap, OffsetBook, Reader, Shard, Signal, Topic};

const SIGNALS_READ_AHEAD: usize = 4;
const WAIT_FOR_A_SIGNAL: Duration = Duration::from_millis(50);

fn reader<K: Kind>(stream: &Stream<K>, patience: Patience) -> Result<Reader> {
    let config = &stream.context.config;
    let (cluster, topic) = config.source.origin()?;
    let only = (config.source.shard == Shard::Partition).then_some(PartitionId(stream.keeper.id.0.into()));
    Reader::new(Topic::new(&cluster, topic)?, &config.source, &stream.context.group, only, patience)
}

/// Keeps the stream's marks, clocks and accounts up with the reader.
fn note<K: Kind, Records>(stream: &mut Stream<K>, signal: &Signal<Records>) {
    let state = &mut stream.keeper.state;
    match signal {
        Signal::Placed(partition, mark) => {
            state.clocks.expect(*partition);
            state.positions.partitions.insert(*partition, *mark);
        }
        Signal::Gone(partition) => {
            state.positions.partitions.remove(partition);
            state.clocks.keep_only(&state.positions.partitions.keys().copied().collect::<Vec<_>>());
        }
        Signal::Batch(partition, _, mark) => drop(state.positions.partitions.insert(*partition, *mark)),
        Signal::Skipped(partition, gap) => {
            let topic = stream.context.config.source.topic.to_string().into();
            let (offsets, lost) = match gap {
                Gap::Expired(offsets) => (offsets.start..=offsets.end - 1, offsets.end - offsets.start),
                Gap::Replaced(next) => (*next..=*next, 0),
            };
            stream.ledger.cover(&topic, *partition, *offsets.start(), *offsets.end());
            stream.ledger.lose(*partition, lost, gap.to_string().into());
        }
        Signal::Tick(tick) => {
            for (partition, &next) in &tick.positions {
                state.positions.partitions.entry(*partition).and_modify(|mark| mark.next = next);
            }
            let mut figures = stream.context.stats.figures();
            figures.broker_is_away = tick.lags.is_empty();
            tick.lags
                .iter()
                .for_each(|(&partition, &lag)| figures.partitions.entry(partition).or_default().lag = Some(lag));
        }
    }
}

pub fn run_to_end<K: Kind>(stream: &mut Stream<K>, flush: bool) -> Result<()> {
    let mut reader = reader(stream, stream.context.patience.clone())?;
    let (marks, mut gathering) = (stream.keeper.state.positions.partitions.clone(), Gathering::new());
    let mut last_written = stream.keeper.state.clocks.last_heard();
    let decode = stream.decoding();
    read_ahead(
        |send| reader.read_to_end(&marks, send),
        |signal: Signal| signal.map_records(&decode),
        |signal| {
            note(stream, &signal);
            let Signal::Batch(partition, decoded, _) = signal else { return Ok(()) };
            stream.refuse_a_second_whole()?;
            let written = decoded.batch.frames.last().and_then(|frame| frame.broker_time);
            last_written.insert(partition, written.unwrap_or_else(Time::now));
            gathering.add(stream, decoded)
        },
    )?;
    gathering.settle(stream)?;
    if let Some(error) = stream.misconfigured() {
        return Err(error);
    }
    if stream.engine.grid().is_none() && !flush {
        return Err(Error::Usage("one window of all records (window.size=all) needs --flush".to_owned()));
    }
    let (now, idle) = (Time::now(), stream.context.config.window.idle);
    let active: Vec<_> =
        last_written.into_iter().filter(|&(_, at)| now - at < idle).map(|(partition, _)| partition).collect();
    let passed = stream.keeper.state.clocks.watermark_at_end(&active, stream.lateness(), now);
    stream.keeper.state.positions.idle = flush || (stream.ledger.is_empty() && !stream.engine.holds_unpublished());
    gathering.replay(stream, &if flush { Ending::Flush } else { Ending::At(passed) })?;
    reader.offset_book().note(&stream.keeper.state.positions.partitions);
    Ok(())
}

/// Offsets are copied through `book`, or else through the stream's own consumer.
pub fn run_live<K: Kind>(stream: &mut Stream<K>, book: Option<OffsetBook>) -> Result<()> {
    let (context, reading) = (stream.context, Stop::default());
    let mut reader = reader(stream, Patience { stop: reading.clone(), ..context.patience.clone() })?;
    let book = book.unwrap_or_else(|| reader.offset_book());
    let marks = stream.keeper.state.positions.partitions.clone();
    let tick_every = Span::from_micros(context.config.window.idle.micros() / 4)
        .clamp(Span::MILLISECOND * 50, Span::SECOND)
        .duration();
    stream.keeper.state.clocks.keep_only(&marks.keys().copied().collect::<Vec<_>>());
    let held_back = Mutex::default();
    let mut live = Live::new(stream, &held_back);

    std::thread::scope(|scope| {
        let ((signals, queue), held_back) = (sync_channel(SIGNALS_READ_AHEAD), &held_back);
        let thread = scope.spawn(move || {
            reader.follow(&marks, tick_every, held_back, &mut |it| signals.send(it).map_err(|_| Error::Stopped))
        });
        let mut just_placed = false;
        let ended = (|| loop {
            context.stop.check()?;
            let signal = match queue.recv_timeout(WAIT_FOR_A_SIGNAL) {
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                received => received.ok(),
            };
            // Where a run without a checkpoint starts must not be decided a second time.
            let placing = matches!(signal, Some(Signal::Placed(..) | Signal::Skipped(..) | Signal::Gone(_)));
            if std::mem::replace(&mut just_placed, placing) && !placing {
                live.commit()?;
            }
            signal.iter().for_each(|signal| note(live.stream, signal));
            let waiting = signal.is_none();
            match signal {
                Some(Signal::Batch(_, batch, _)) => live.take(batch)?,
                Some(Signal::Tick(tick)) => {
                    live.tick(&tick.at_end, tick.at_end.len() == tick.positions.len(), tick.at)?
                }
                _ => {}
            }
            if !placing && live.commit_if_due(waiting)? {
                book.note(&live.stream.keeper.state.positions.partitions);
            }
        })();
        reading.request();
        drop(queue);
        let finished = live.finish(ended);
        if finished.is_ok() && !live.stream.has_news() {
            book.note(&live.stream.keeper.state.positions.partitions);
        }
        match joined(thread.join()) {
            Ok(()) | Err(Error::Stopped) => finished,
            Err(error) => finished.and(Err(error)),
        }
    })
}
