//! Turning what was gathered into batches, and moving the marks.

use std::ops::Range;
use std::time::Instant;

use fitstream_core::model::{PartitionId, Reject, RejectReason, Time, TopicSlot};
use fitstream_io::error::Result;
use fitstream_io::source::kafka::KafkaMark;
use fitstream_io::source::{Batch, Content};
use rdkafka::message::BorrowedMessage;
use rdkafka::{Message, Timestamp};

use super::session::{Event, Gathered, Session};
use super::{Reader, Recipient, Verdict};
use crate::Signal;
use crate::admin::leader_epoch;

/// What a partition held when the session began.
#[derive(Clone)]
pub(super) struct Log {
    pub offsets: Range<i64>,
    /// Where its committed records ended. It was asked last, so it is short of the end only behind a transaction.
    pub stable_end: i64,
}

impl Log {
    /// While a partition has no leader. If its mark does not fit, the first fetch ends the session.
    pub const UNKNOWN: Self = Self { offsets: 0..i64::MAX, stable_end: 0 };

    pub fn is_in_transaction(&self) -> bool {
        self.stable_end < self.offsets.end
    }
}

pub(super) struct Cursor {
    pub mark: KafkaMark,
    /// The next offset expected. It is behind the mark until the mark's last record has come again.
    pub fetched: i64,
    pub log: Log,
    /// What was still to read at the previous tick.
    pub backlog: Range<i64>,
    /// When reading was last seen to move, or was not expected to.
    pub moved: Instant,
    /// The furthest offset that librdkafka had fetched by then.
    fetching: i64,
    /// Whether the broker has said that there is nothing more, since the last record.
    pub has_run_dry: bool,
    /// The time that the broker gave the last record, under `LogAppendTime`.
    pub last_appended: Option<Time>,
    batch: Batch,
    /// The mark that the stream has been told.
    told: KafkaMark,
}

impl Cursor {
    pub fn new(mark: KafkaMark, fetched: i64, log: Log, batch: Batch) -> Self {
        let (backlog, moved) = (i64::MAX..i64::MAX, Instant::now());
        Self {
            mark,
            fetched,
            log,
            backlog,
            moved,
            fetching: fetched,
            has_run_dry: false,
            last_appended: None,
            batch,
            told: mark,
        }
    }

    /// Whether reading has come any further since the last call, if only through aborted records.
    pub fn has_progressed(&mut self, session: &Session) -> bool {
        let now = self.fetched.max(session.fetching(self.batch.partition));
        let has_progressed = now > self.fetching;
        self.fetching = self.fetching.max(now);
        has_progressed
    }

    /// Notes that there is no further record before `next`.
    fn reach(&mut self, next: i64) {
        self.fetched = self.fetched.max(next);
        self.mark.next = self.mark.next.max(self.fetched);
    }

    fn tell(&mut self, send: Recipient) -> Result<()> {
        match (std::mem::replace(&mut self.told, self.mark) == self.mark, self.batch.frames.is_empty()) {
            (_, false) => send(Signal::Batch(self.batch.partition, self.batch.take(), self.mark)),
            (false, true) => send(Signal::Moved(self.batch.partition, self.mark)),
            (true, true) => Ok(()),
        }
    }
}

impl Reader {
    pub(super) fn take(&mut self, session: &Session, gathered: Gathered, send: Recipient) -> Result<Verdict> {
        for event in gathered.events {
            match event {
                Event::Message(partition, message) => self.take_message(partition, &message, send)?,
                Event::End(partition) => self.take_end(partition),
            }
        }
        session.positions().into_iter().for_each(|(partition, next)| self.reach(partition, next));
        self.cursors.values_mut().try_for_each(|cursor| cursor.tell(send))?;
        gathered.undecodable.map_or(Ok(()), |topic| self.reject_undecodable(topic, send))?;
        let is_sound = self.found.is_empty() && !gathered.is_misplaced && gathered.undecodable.is_none();
        Ok(if is_sound { Verdict::Sound } else { Verdict::Doubtful })
    }

    pub(super) fn limit(&self, partition: PartitionId) -> i64 {
        self.limits.as_ref().and_then(|limits| limits.get(&partition)).copied().unwrap_or(i64::MAX)
    }

    fn reach(&mut self, partition: PartitionId, next: i64) {
        let next = next.min(self.limit(partition));
        if let Some(cursor) = self.cursors.get_mut(&partition).filter(|_| !self.found.contains_key(&partition)) {
            cursor.reach(next);
        }
    }

    /// The log was asked about before the fetch that has found its end, so that is past what it held then.
    fn take_end(&mut self, partition: PartitionId) {
        let Some(cursor) = self.cursors.get_mut(&partition) else { return };
        cursor.has_run_dry = true;
        let next = cursor.log.stable_end.max(cursor.mark.next);
        self.reach(partition, next);
    }

    fn take_message(&mut self, partition: PartitionId, message: &BorrowedMessage, send: Recipient) -> Result<()> {
        let (offset, raw, epoch) = (message.offset(), message.payload().unwrap_or_default(), leader_epoch(message));
        if offset >= self.limit(partition) {
            self.reach(partition, offset);
            return Ok(());
        }
        let is_due = |cursor: &&mut Cursor| offset >= cursor.fetched && !self.found.contains_key(&partition);
        let Some(cursor) = self.cursors.get_mut(&partition).filter(is_due) else { return Ok(()) };
        (cursor.fetched, cursor.has_run_dry) = (offset + 1, false);
        if offset < cursor.mark.next {
            self.found.extend(cursor.mark.recognise(offset, raw, epoch).err().map(|gap| (partition, gap)));
            return Ok(());
        }
        let stamp = message.timestamp();
        let time = stamp.to_millis().map(|millis| Time::from_micros(millis.saturating_mul(1000)));
        cursor.last_appended = time.filter(|_| matches!(stamp, Timestamp::LogAppendTime(_)));
        let framed = message.payload().or(message.key()).unwrap_or_default();
        cursor.batch.push(offset, time, framed, self.registry.content(message)?);
        cursor.mark.pass(offset, raw, epoch);
        if cursor.batch.is_full() { cursor.tell(send) } else { Ok(()) }
    }

    /// librdkafka would fetch such a batch for ever, and does not say whose it is.
    fn reject_undecodable(&mut self, topic: TopicSlot, send: Recipient) -> Result<()> {
        let detail = "its batch is damaged, or unpacks to more than source.kafka.receive.message.max.bytes";
        let is_suspect =
            |(id, cursor): &(&PartitionId, &Cursor)| id.topic() == topic && cursor.fetched >= cursor.mark.next;
        let suspects: Vec<_> = self.cursors.iter().filter(is_suspect).map(|(&id, it)| (id, it.fetched)).collect();
        for (partition, from) in suspects {
            let offsets = self.undecodable_batch(partition, from)?;
            let cursor = self.cursors.get_mut(&partition).expect("a suspect has a cursor");
            for offset in offsets {
                let reject = Reject::new(RejectReason::TooLarge, detail);
                cursor.batch.push(offset, None, &[], Content::Refused(Box::new(reject)));
                // To read the last record again would meet the batch again.
                cursor.mark = cursor.mark.without_witness(offset + 1);
                cursor.fetched = offset + 1;
                if cursor.batch.is_full() {
                    cursor.tell(send)?;
                }
            }
            cursor.tell(send)?;
        }
        Ok(())
    }
}
