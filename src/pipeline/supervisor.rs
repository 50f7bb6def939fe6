//! Working on the streams that the consumer group gives this process, and standing by for the rest.
//!
//! The group only avoids wasted work. Safety comes from the checkpoints' fence, so a stream is not
//! stopped for a rebalance unless it does move.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::roll_call::RollCall;

use super::{Context, kafka};
use crate::error::{Error, Result};
use crate::kinds::Kind;
use crate::model::StreamId;
use crate::runtime::{Stop, joined};
use crate::source::kafka::{Election, OffsetBook, Topic};

const LOOK_EVERY: Duration = Duration::from_millis(50);
const COUNT_PARTITIONS_EVERY: Duration = Duration::from_secs(5);
/// Time for a member that was paused to hear that it has lost its place.
const PAUSE_AFTER_A_FENCE: Duration = Duration::from_secs(2);
/// With no word from the group in between, the other writer is not one of its members.
const FENCES_BEFORE_GIVING_UP: u32 = 3;

struct Worker<'scope> {
    stop: Stop,
    thread: ScopedJoinHandle<'scope, Result<()>>,
}

struct Fences {
    round: u64,
    count: u32,
    last: Instant,
}

struct Supervisor<'scope, 'env, K> {
    scope: &'scope Scope<'scope, 'env>,
    context: &'env Context,
    kind: &'env Arc<K>,
    workers: BTreeMap<StreamId, Worker<'scope>>,
    fences: BTreeMap<StreamId, Fences>,
}

pub fn run<K: Kind>(context: &Context, kind: &Arc<K>, topic: &Topic) -> Result<()> {
    let elects = context.config.source.elect.unwrap_or(true);
    let mut election = elects.then(|| Election::join(topic, &context.group)).transpose()?;
    thread::scope(|scope| {
        let mut supervisor = Supervisor { scope, context, kind, workers: BTreeMap::new(), fences: BTreeMap::new() };
        let supervised = supervisor.supervise(election.as_mut(), topic);
        supervisor.stop_all();
        let ends = std::mem::take(&mut supervisor.workers).into_values().map(|worker| match worker.join() {
            Err(Error::Stopped | Error::Fenced) => Ok(()),
            ended => ended,
        });
        ends.fold(supervised, Result::and)
    })
}

impl Worker<'_> {
    fn join(self) -> Result<()> {
        joined(self.thread.join())
    }
}

impl<K> Supervisor<'_, '_, K> {
    fn stop_all(&self) {
        self.workers.values().for_each(|worker| worker.stop.request());
    }
}

/// After a panic, the scope would otherwise wait for the other workers for ever.
impl<K> Drop for Supervisor<'_, '_, K> {
    fn drop(&mut self) {
        self.stop_all();
    }
}

impl<K: Kind> Supervisor<'_, '_, K> {
    fn supervise(&mut self, mut election: Option<&mut Election>, topic: &Topic) -> Result<()> {
        let (mut counted, mut announced, mut roll_call) = (Instant::now(), None, None);
        while !self.context.stop.is_requested() {
            let (round, owned) = match &mut election {
                Some(election) => election.poll(LOOK_EVERY).map(|it| (it.round, it.partitions))?,
                None => (0, None),
            };
            let mine = |stream: &StreamId| {
                owned.as_ref().is_none_or(|owned| owned.iter().any(|partition| partition.number() == stream.0))
            };
            self.reap(round, election.is_some())?;
            if owned.is_some() || election.is_none() {
                let streams: Vec<_> = self.context.streams().filter(mine).collect();
                if streams.is_empty() && announced.as_ref() != Some(&streams) {
                    tracing::info!("standing by: another member of the group `{}` does the work", self.context.group);
                }
                self.assign(&streams, election.as_deref().map(Election::offset_book));
                self.context.stats.figures().ready = true;
                if let Some(election) = &election {
                    roll_call.take_if(|call: &mut RollCall| call.round != round);
                    let call =
                        roll_call.get_or_insert_with(|| RollCall::new(self.context, round, election.generation()));
                    if call.finds_an_orphan(self.context, &streams) {
                        tracing::warn!("a stream has no owner; joining the group `{}` anew", self.context.group);
                        election.rejoin()?;
                    }
                }
                announced = Some(streams);
            }
            if counted.elapsed() >= COUNT_PARTITIONS_EVERY {
                if let Some((shards, partitions)) =
                    self.context.shards.and_then(|shards| Some((shards, topic.partitions().ok()?)))
                {
                    super::refuse_resharding(shards, partitions.len())?;
                }
                counted = Instant::now();
            }
            if election.is_none() {
                thread::sleep(LOOK_EVERY);
            }
        }
        Ok(())
    }

    fn assign(&mut self, streams: &[StreamId], book: Option<OffsetBook>) {
        self.workers.iter().filter(|(id, _)| !streams.contains(id)).for_each(|(_, worker)| worker.stop.request());
        for &id in streams {
            if self.workers.contains_key(&id)
                || self.fences.get(&id).is_some_and(|fences| fences.last.elapsed() < PAUSE_AFTER_A_FENCE)
            {
                continue;
            }
            let (context, kind, book) = (self.context.with_own_stop(), self.kind, book.clone());
            let stop = context.stop.clone();
            let thread = self.scope.spawn(move || {
                context.run_stream(kind, id, |stream| {
                    tracing::info!("working on stream {} with {}", id.0, stream.keeper.state.shape);
                    kafka::run_live(stream, book)
                })
            });
            self.workers.insert(id, Worker { stop, thread });
        }
    }

    fn reap(&mut self, round: u64, may_retake: bool) -> Result<()> {
        for (id, worker) in self.workers.extract_if(.., |_, worker| worker.thread.is_finished()) {
            match worker.join() {
                Ok(()) | Err(Error::Stopped) => tracing::info!("stream {} has moved to another member", id.0),
                Err(Error::Fenced) if may_retake => {
                    tracing::warn!("stream {} was fenced: another process has committed to it", id.0);
                    let count = self
                        .fences
                        .get(&id)
                        .filter(|fences| fences.round == round && fences.last.elapsed().as_secs() < 300);
                    let count = count.map_or(1, |fences| fences.count + 1);
                    if count >= FENCES_BEFORE_GIVING_UP {
                        return Err(Error::Fenced);
                    }
                    self.fences.insert(id, Fences { round, count, last: Instant::now() });
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
