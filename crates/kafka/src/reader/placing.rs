//! Starting a session: checking each mark against its log, and dealing with the gaps.

use std::collections::BTreeMap;
use std::ops::Range;

use fitstream_core::model::PartitionId;
use fitstream_io::error::{Error, Result};
use fitstream_io::runtime::Fault;
use fitstream_io::source::Batch;
use fitstream_io::source::kafka::{Gap, KafkaMark, Marks, OnGap, Rewritten, Start};

use super::session::Session;
use super::taking::{Cursor, Log};
use super::{Reader, Recipient, Share};
use crate::topics::Layout;
use crate::{Placement, Signal, refuse_resharding};

impl Reader {
    pub(super) fn place(&mut self, marks: &Marks, send: Recipient) -> Result<Session> {
        let mut session = Session::new(&self.topics, &self.group)?;
        let (layout, logs) = self.insist(|| self.look_at_logs(&session, marks))?;
        if let Share::Shards { of, .. } = self.share
            && let Some(now) = layout.shards(&self.settings)?
        {
            refuse_resharding(of, now)?;
        }
        let (mut placements, mut cursors) = (Vec::new(), BTreeMap::new());
        for (&partition, mark) in marks.iter().filter(|(partition, _)| !logs.contains_key(partition)) {
            let gap = Gap::Recreated(mark.next);
            self.refuse(partition, &gap)?;
            tracing::warn!("{}: {gap}, and no longer has this partition", self.topics.names.place(partition));
            placements.push(Placement { partition, mark: None, gap: Some(gap) });
        }
        for (partition, log) in logs {
            let topic_id = layout.id_of(partition);
            let mark = marks.get(&partition).copied().unwrap_or_else(|| self.first_mark(partition, &log, marks));
            let resumed = mark.resume(topic_id, &log.offsets);
            let (mark, fetched, gap) =
                match resumed.and_then(|from| self.found.remove(&partition).map_or(Ok(from), Err)) {
                    Ok(from) => (mark, from, None),
                    Err(gap) => self.past(partition, &gap, &log).map(|next| (KafkaMark::at(next), next, Some(gap)))?,
                };
            let source = self.topics.names.name_of(partition.topic()).into();
            let batch = Batch::new(source, partition, self.settings.conventions());
            if let Some(limits) = &mut self.limits {
                limits.entry(partition).and_modify(|it| *it = log.stable_end.min(*it)).or_insert(log.stable_end);
            }
            let mut cursor = Cursor::new(mark.in_topic(topic_id), fetched, log, batch);
            cursor.last_appended = self.cursors.get(&partition).and_then(|before| before.last_appended);
            placements.push(Placement { partition, mark: Some(cursor.mark), gap });
            cursors.insert(partition, cursor);
        }
        self.found.clear();
        self.limits.iter_mut().for_each(|limits| limits.retain(|partition, _| cursors.contains_key(partition)));
        self.cursors = cursors;
        send(Signal::Placed(placements.into()))?;
        let offsets = self.cursors.iter().map(|(&partition, cursor)| (partition, cursor.fetched)).collect();
        session.assign(layout, &offsets).map_err(|error| self.failure(error))?;
        Ok(session)
    }

    fn look_at_logs(&self, session: &Session, marks: &Marks) -> Result<(Layout, BTreeMap<PartitionId, Log>), Fault> {
        let (brokers, names) = (&self.topics.brokers, &self.topics.names);
        session.serve_events();
        let layout = self.topics.layout()?;
        let wanted = layout.partitions.iter().copied().filter(|partition| match &self.share {
            Share::All => true,
            Share::Shards { numbers, .. } => numbers.contains(&partition.number()),
        });
        // A live run does not let one partition's outage hold up the others, which may be other streams'.
        let can_wait = |partition: &PartitionId| {
            let fits = |mark: &KafkaMark| mark.resume(layout.id_of(*partition), &Log::UNKNOWN.offsets).is_ok();
            let is_sound = marks.get(partition).is_some_and(fits) && !self.found.contains_key(partition);
            self.limits.is_none() && is_sound && layout.leaderless.contains(partition)
        };
        let (waiting, asked): (Vec<_>, Vec<_>) = wanted.partition(can_wait);
        let (starts, ends) = (brokers.starts(names, &asked)?, brokers.ends(names, &asked)?);
        let stable_ends = session.stable_ends(&asked)?;
        if self.topics.layout()? != layout {
            return Err(Fault::Passing("the topic is being changed".to_owned()));
        }
        let known = asked.iter().map(|it| (*it, Log { offsets: starts[it]..ends[it], stable_end: stable_ends[it] }));
        let logs = known.chain(waiting.into_iter().map(|partition| (partition, Log::UNKNOWN))).collect();
        Ok((layout, logs))
    }

    /// `source.start` is for a topic or shard that is new to the output. A partition that is added is read whole.
    fn first_mark(&self, partition: PartitionId, log: &Log, marks: &Marks) -> KafkaMark {
        let was_added =
            matches!(self.share, Share::All) && marks.keys().any(|known| known.topic() == partition.topic());
        KafkaMark::at(if self.settings.start == Start::Latest && !was_added {
            log.stable_end
        } else {
            log.offsets.start
        })
    }

    fn refuse(&self, partition: PartitionId, gap: &Gap) -> Result<()> {
        let problem = format!("{gap}; set source.on_gap=skip to record the loss and go on");
        match self.settings.on_gap {
            OnGap::Stop => Err(Error::input(self.topics.names.place(partition), problem)),
            OnGap::Skip => Ok(()),
        }
    }

    /// The first offset that has not been read, if the settings allow to go on there.
    fn past(&self, partition: PartitionId, gap: &Gap, log: &Log) -> Result<i64> {
        self.refuse(partition, gap)?;
        let Range { start, end } = log.offsets;
        let next = match *gap {
            Gap::Expired(_) | Gap::Recreated(_) | Gap::Truncated { rewritten: Rewritten::Unknown, .. } => start,
            Gap::Truncated { rewritten: Rewritten::None, .. } => end,
            Gap::Truncated { next, rewritten: Rewritten::Since(epoch) } => {
                self.first_written_since(partition, epoch, start..next.min(end))?
            }
        };
        tracing::warn!("{}: {gap}; going on from offset {next}", self.topics.names.place(partition));
        Ok(next)
    }
}
