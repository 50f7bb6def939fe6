//! Working on the streams that the consumer group gives this process, and standing by for the rest.
//!
//! The group only avoids wasted work. Safety comes from the checkpoints' fence, so a stream is not
//! stopped for a rebalance unless it does move.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fitstream_core::kinds::Kind;
use fitstream_core::model::{PartitionId, StreamId, TopicSlot};
use fitstream_io::checkpoint;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::concurrently;
use fitstream_io::store::Store;
use fitstream_kafka::{Assignment, Election, GroupOffsets};

use super::{Job, dispatch};
use crate::stream::Stream;

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// Time for a member that was paused to hear that it has lost its place.
const PAUSE_AFTER_A_FENCE: Duration = Duration::from_secs(2);
/// With no word from the group in between, the other writer is not one of its members.
const FENCES_BEFORE_GIVING_UP: u32 = 3;
const FORGET_A_FENCE_AFTER: Duration = Duration::from_secs(300);
const CHECK_OWNERSHIP_EVERY: Duration = Duration::from_secs(5);

struct Fences {
    round: u64,
    count: u32,
    last: Instant,
}

/// Says which streams are this process's.
struct Membership<'a, K> {
    job: &'a Job<'a, K>,
    ownership: OwnershipCheck,
    election: Option<Election>,
    /// The group's latest decision, or all partitions where there is no election.
    assignment: Option<Assignment>,
    fences: BTreeMap<StreamId, Fences>,
}

pub(super) fn run<K: Kind>(job: &Job<K>) -> Result<()> {
    let (context, source) = (job.context, &job.context.config.source);
    let (election, assignment) = if source.elect.unwrap_or(true) {
        (Some(Election::join(&job.topics, &job.group, context.id_in_group()?)), None)
    } else {
        let offsets = Arc::new(GroupOffsets::of_outsider(&job.topics, &job.group)?);
        (None, Some(Assignment { round: 0, partitions: context.streams().map(|id| id.0).collect(), offsets }))
    };
    let mut membership =
        Membership { job, ownership: Default::default(), election, assignment, fences: BTreeMap::new() };
    let (mut streams, mut is_standing_by) = (BTreeMap::new(), false);
    loop {
        context.retries.stop.check()?;
        let Some((wanted, offsets)) = membership.streams()? else {
            context.retries.stop.sleep(LOOK_EVERY)?;
            continue;
        };
        for (id, _) in streams.extract_if(.., |id, _| !wanted.contains(id)) {
            tracing::info!("stream {} has moved to another member", id.0);
        }
        let new = wanted.iter().copied().filter(|id| !streams.contains_key(id)).collect();
        for (id, opened) in concurrently(new, |id| (id, Stream::open(context, job.kind, id))) {
            match opened {
                Ok(stream) => {
                    tracing::info!("working on stream {} with {}", id.0, stream.committer.state.shape);
                    streams.insert(id, (stream, context.stats.own(id)));
                }
                Err(Error::Fenced) => membership.note_fence(id)?,
                Err(error) => return Err(error),
            }
        }
        context.stats.figures().ready = true;
        if !std::mem::replace(&mut is_standing_by, streams.is_empty()) && is_standing_by {
            tracing::info!("standing by: another member of the group `{}` does the work", job.group);
        }
        if is_standing_by {
            context.retries.stop.sleep(LOOK_EVERY)?;
            continue;
        }
        let working: Vec<_> = streams.keys().copied().collect();
        let at_work = streams.values_mut().map(|(stream, _)| stream).collect();
        for id in dispatch::work(job, at_work, &offsets, || {
            Ok(membership.streams()?.is_none_or(|(wanted, _)| wanted != working))
        })? {
            streams.remove(&id);
            membership.note_fence(id)?;
        }
    }
}

impl<K> Membership<'_, K> {
    /// Absent until the group has decided.
    fn streams(&mut self) -> Result<Option<(Vec<StreamId>, Arc<GroupOffsets>)>> {
        if let Some(election) = &mut self.election {
            self.assignment = election.assignment()?;
        }
        let Job { context, group, .. } = self.job;
        let Some(assignment) = &self.assignment else { return Ok(None) };
        if let Some(foreign) = context.streams().find(|id| !assignment.partitions.contains(&id.0)) {
            self.ownership.look(foreign, &assignment.offsets, &context.store, group)?;
        }
        let is_resting = |id: &StreamId| self.fences.get(id).is_some_and(|it| it.last.elapsed() < PAUSE_AFTER_A_FENCE);
        let mine = context.streams().filter(|id| assignment.partitions.contains(&id.0) && !is_resting(id));
        Ok(Some((mine.collect(), assignment.offsets.clone())))
    }

    /// Fails unless the stream may be taken again.
    fn note_fence(&mut self, id: StreamId) -> Result<()> {
        let round = self.assignment.as_ref().map_or(0, |assignment| assignment.round);
        let is_recent = |fences: &&Fences| fences.round == round && fences.last.elapsed() < FORGET_A_FENCE_AFTER;
        let count = self.fences.get(&id).filter(is_recent).map_or(1, |fences| fences.count + 1);
        if self.election.is_none() || count >= FENCES_BEFORE_GIVING_UP {
            return Err(Error::Fenced);
        }
        tracing::warn!("stream {} was fenced: another process has committed to it", id.0);
        self.fences.insert(id, Fences { round, count, last: Instant::now() });
        Ok(())
    }
}

/// Notices a member of the group that works on a copy of this output.
///
/// A copy has the same id, and so the same group. Each would then wait for work that the other does elsewhere.
#[derive(Default)]
struct OwnershipCheck {
    looked: Option<Instant>,
    /// The group's offset at the last look.
    noted: Option<(StreamId, i64)>,
}

impl OwnershipCheck {
    /// `stream` is another member's. An offset is copied after its commit, so one that has just moved is in the store.
    fn look(&mut self, stream: StreamId, offsets: &GroupOffsets, store: &Store, group: &str) -> Result<()> {
        if self.looked.is_some_and(|looked| looked.elapsed() < CHECK_OWNERSHIP_EVERY) {
            return Ok(());
        }
        let partition = PartitionId::new(TopicSlot::default(), stream.0);
        let now = offsets.read(partition).map(|offset| (stream, offset));
        self.looked = Some(Instant::now());
        let looks = std::mem::replace(&mut self.noted, now).zip(now);
        let Some((_, (_, offset))) = looks.filter(|(then, now)| then.0 == now.0 && then.1 < now.1) else {
            return Ok(());
        };
        let stored =
            checkpoint::latest(store, stream)?.and_then(|mut last| last.state.positions.partitions.remove(&partition));
        if stored.is_some_and(|mark| mark.next >= offset) {
            return Ok(());
        }
        Err(Error::service(
            format_args!("stay in the consumer group `{group}`"),
            "another member works on a copy of this output; give each copy its own source.group",
        ))
    }
}
