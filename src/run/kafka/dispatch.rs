//! Reading live for one set of streams, until that set changes.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

use fitstream_core::kinds::Kind;
use fitstream_core::model::{PartitionId, Span, StreamId};
use fitstream_core::pool::lock;
use fitstream_io::error::{Error, Result, ignoring_a_stop};
use fitstream_io::runtime::{MOST_THREADS, RetryPolicy, Stop, concurrently, joined};
use fitstream_io::source::Batch;
use fitstream_kafka::{GroupOffsets, Signal, Tick};

use super::{Job, marks_of, note, warn_of_late_partitions};
use crate::intake::DecodedBatch;
use crate::run::live::Live;
use crate::stream::Stream;

const SIGNALS_READ_AHEAD: usize = 4;
const WAIT_FOR_A_SIGNAL: Duration = Duration::from_millis(50);

/// A stream, with the signals that wait for it.
struct Worker<'a, 'b, K: Kind> {
    live: Live<'a, 'b, K>,
    inbox: Vec<Signal>,
    /// An error ends the work for all, but only this stream goes without its last commit.
    ended: Result<()>,
}

/// Works until `is_over`, a signal, or a failure. Returns the streams that another process has taken.
pub(super) fn work<K: Kind>(
    job: &Job<K>,
    streams: Vec<&mut Stream<K>>,
    offsets: &GroupOffsets,
    is_over: impl FnMut() -> Result<bool>,
) -> Result<Vec<StreamId>> {
    let (context, reading) = (job.context, Stop::default());
    let retries = RetryPolicy { stop: reading.clone(), ..context.retries.clone() };
    let mut reader = job.reader(streams.iter().map(|stream| stream.committer.id), retries)?;
    let quarter = Span::from_micros(context.config.window.idle.micros() / 4);
    let tick_every = quarter.clamp(Span::MILLISECOND * 50, Span::SECOND).duration();
    // One decoder's caches serve all streams.
    let (marks, decode) = (marks_of(streams.iter().map(|stream| &**stream)), streams[0].decoding());
    let worker = |stream| Worker { live: Live::new(stream), inbox: Vec::new(), ended: Ok(()) };
    let workers = streams.into_iter().map(|stream| (stream.committer.id, worker(stream))).collect();
    let held_back = &Mutex::default();
    let mut dispatcher = Dispatcher { job, workers, offsets, held_back };

    std::thread::scope(|scope| {
        let (signals, queue) = sync_channel(dispatcher.most_signals());
        let thread = scope.spawn(move || {
            reader.follow(&marks, tick_every, held_back, &mut |it| signals.send(it).map_err(|_| Error::Stopped))
        });
        let worked = {
            let _guard = reading.on_drop();
            dispatcher.take_signals(queue, &decode, is_over)
        };
        let finished = dispatcher.finish();
        let read = ignoring_a_stop(joined(thread.join()));
        finished.and_then(|fenced| ignoring_a_stop(worked).and(read).map(|()| fenced))
    })
}

/// Hands the reader's signals to their streams.
struct Dispatcher<'s, 'a, 'b, K: Kind> {
    job: &'s Job<'s, K>,
    workers: BTreeMap<StreamId, Worker<'a, 'b, K>>,
    offsets: &'s GroupOffsets,
    /// The partitions that the reader is to pause.
    held_back: &'s Mutex<Vec<PartitionId>>,
}

impl<K: Kind> Dispatcher<'_, '_, '_, K> {
    fn most_signals(&self) -> usize {
        SIGNALS_READ_AHEAD * self.workers.len().min(MOST_THREADS)
    }

    fn take_signals(
        &mut self,
        queue: Receiver<Signal>,
        decode: &(impl Fn(Batch) -> DecodedBatch<K::Body> + Sync),
        mut is_over: impl FnMut() -> Result<bool>,
    ) -> Result<()> {
        while self.workers.values().all(|worker| worker.ended.is_ok()) && !is_over()? {
            self.job.context.retries.stop.check()?;
            let first = match queue.recv_timeout(WAIT_FOR_A_SIGNAL) {
                Err(RecvTimeoutError::Disconnected) => break,
                received => received.ok(),
            };
            let waiting = first.is_none();
            first.into_iter().chain(queue.try_iter()).take(self.most_signals()).for_each(|it| self.hand_out(it));
            let busy = self.workers.values_mut().filter(|it| !it.inbox.is_empty() || it.live.is_commit_due(waiting));
            let committed = concurrently(busy.collect(), |worker| {
                let committed = worker.step(decode, waiting);
                let has_committed = matches!(committed, Ok(true));
                worker.ended = committed.map(drop);
                has_committed.then_some(&*worker.live.stream).map(|stream| marks_of([stream]))
            });
            self.offsets.note(&committed.into_iter().flatten().flatten().collect());
            *lock(self.held_back) = self.workers.values().flat_map(|it| it.live.held_back.clone()).collect();
        }
        Ok(())
    }

    fn hand_out(&mut self, signal: Signal) {
        if let Signal::Tick(tick) = &signal {
            self.show(tick);
        }
        match signal.partition() {
            Ok(partition) => {
                let worker = self.workers.get_mut(&self.job.context.stream_of(partition));
                worker.expect("only these are read").inbox.push(signal);
            }
            Err(_) => self.workers.values_mut().for_each(|worker| worker.inbox.extend(signal.partition().err())),
        }
    }

    fn show(&self, tick: &Tick) {
        let (mut figures, names) = (self.job.context.stats.figures(), &self.job.topics.names);
        figures.broker_is_away = !tick.is_served;
        figures.topics = names.iter().map(Into::into).collect();
        for (&partition, &lag) in &tick.lags {
            figures.partitions.entry(partition).or_default().lag = Some(lag);
        }
    }

    /// Commits what each stream has read, and returns those that were fenced.
    fn finish(self) -> Result<Vec<StreamId>> {
        let finished = concurrently(self.workers.into_iter().collect(), |(id, Worker { mut live, ended, .. })| {
            let finished = live.finish(ended).inspect_err(|_| live.stream.committer.abandon());
            (id, finished.map(|()| marks_of((!live.stream.has_news()).then_some(&*live.stream))))
        });
        self.offsets.note(&finished.iter().flat_map(|(_, marks)| marks).flat_map(Clone::clone).collect());
        let failed = finished.into_iter().filter_map(|(id, finished)| Some((id, finished.err()?)));
        failed.map(|(id, error)| if matches!(error, Error::Fenced) { Ok(id) } else { Err(error) }).collect()
    }
}

impl<K: Kind> Worker<'_, '_, K> {
    /// Takes in the inbox, and says whether all of it is committed.
    fn step(&mut self, decode: &impl Fn(Batch) -> DecodedBatch<K::Body>, waiting: bool) -> Result<bool> {
        let mut is_placed = false;
        for signal in std::mem::take(&mut self.inbox) {
            note(self.live.stream, &signal);
            match signal {
                Signal::Batch(_, batch, _) => self.live.take(decode(batch))?,
                Signal::Placed(_) => is_placed = true,
                Signal::Moved(..) => {}
                Signal::Tick(tick) => {
                    warn_of_late_partitions(self.live.stream, tick.at);
                    let own = self.live.stream.committer.state.positions.partitions.keys();
                    let (at_end, behind): (Vec<_>, Vec<_>) = own.partition(|it| tick.at_end.binary_search(it).is_ok());
                    self.live.tick(&at_end, behind.is_empty(), tick.at)?;
                }
            }
        }
        // Where a run without a checkpoint starts must not be decided a second time.
        if is_placed { self.live.commit() } else { self.live.commit_if_due(waiting) }
    }
}
