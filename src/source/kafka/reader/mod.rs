//! Reading partitions from their marks, through a consumer that joins no group.

mod follow;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Message, Offset};

use self::follow::Outage;
use super::registry::Registry;
use super::signal::Signal;
use super::topic::Offsets;
use super::watch::{Watch, judge};
use super::{Gap, KafkaMark, Marks, OffsetBook, OnGap, Start, Topic};
use crate::error::{Error, Result};
use crate::model::{PartitionId, Time};
use crate::runtime::{Fault, Patience};
use crate::source::{Batch, SourceSettings};

const POLL: Duration = Duration::from_millis(20);

type Recipient<'a> = &'a mut dyn FnMut(Signal) -> Result<()>;

struct Cursor {
    mark: KafkaMark,
    /// The next offset expected. It is behind the mark until the mark's last record has come again.
    fetched: i64,
    batch: Batch,
    /// What was still to read at the previous tick.
    backlog: Range<i64>,
}

impl Cursor {
    fn take_batch(&mut self) -> Signal {
        Signal::Batch(self.batch.partition, self.batch.take(), self.mark)
    }
}

pub struct Reader {
    topic: Arc<Topic>,
    settings: SourceSettings,
    patience: Patience,
    /// One partition of a sharded topic, or else all, with those that are added later.
    only: Option<PartitionId>,
    consumer: Arc<BaseConsumer<Watch>>,
    registry: Registry,
    cursors: BTreeMap<PartitionId, Cursor>,
    /// Where a bounded run stops.
    limits: Option<Offsets>,
    flushed: Instant,
    outage: Outage,
}

impl Reader {
    pub fn new(
        topic: Topic,
        settings: &SourceSettings,
        group: &str,
        only: Option<PartitionId>,
        patience: Patience,
    ) -> Result<Self> {
        Ok(Self {
            consumer: Arc::new(topic.cluster.consumer(Some(group), "error")?),
            registry: Registry::new(&settings.registry, patience.clone())?,
            topic: Arc::new(topic),
            settings: settings.clone(),
            patience,
            only,
            cursors: BTreeMap::new(),
            limits: None,
            flushed: Instant::now(),
            outage: Outage::default(),
        })
    }

    /// For a run that has no group membership to commit through.
    pub fn offset_book(&self) -> OffsetBook {
        OffsetBook::new(self.consumer.clone(), self.topic.name.clone())
    }

    /// Reads up to where the partitions end now.
    pub fn read_to_end(&mut self, marks: &Marks, send: Recipient) -> Result<()> {
        self.limits = Some(self.start(marks, send)?);
        let mut progressed = Instant::now();
        while self.limits.iter().flatten().any(|(partition, &limit)| self.cursors[partition].fetched < limit) {
            self.patience.stop.check()?;
            if self.poll(send)? {
                progressed = Instant::now();
            } else if self.patience.limit.is_some_and(|limit| progressed.elapsed() > limit) {
                let cause =
                    self.topic.partitions().err().map_or("no record came in time".to_owned(), Fault::into_cause);
                return Err(Error::service(self.topic.reading(), format_args!("{cause}; see source.timeout")));
            } else {
                self.pass_markers(send)?;
            }
        }
        self.flush(send)
    }

    /// Assigns every partition at its mark, and returns where the partitions end.
    fn start(&mut self, marks: &Marks, send: Recipient) -> Result<Offsets> {
        let logs =
            self.patience.retry(|| self.topic.reading(), || self.topic.logs(&wanted(&self.topic, self.only)?))?;
        for (&partition, mark) in marks.iter().filter(|(partition, _)| !logs.contains_key(partition)) {
            self.pass_gap(partition, Gap::Replaced(mark.next), send)?;
            send(Signal::Gone(partition))?;
        }
        self.cursors.clear();
        for (&partition, &Range { start, end }) in &logs {
            let first = if marks.is_empty() && self.settings.start == Start::Latest { end } else { start };
            let mark = marks.get(&partition).copied().unwrap_or(KafkaMark::at(first));
            let (mark, fetched) = match mark.resume(start..end) {
                Ok(fetched) => (mark, fetched),
                Err(gap) => self.pass_gap(partition, gap, send).map(|()| (KafkaMark::at(start), start))?,
            };
            let batch = Batch::new(self.topic.name.clone(), partition, self.settings.conventions());
            self.cursors.insert(partition, Cursor { mark, fetched, batch, backlog: i64::MAX..i64::MAX });
            send(Signal::Placed(partition, mark))?;
        }
        let assignment = self
            .topic
            .list(self.cursors.iter().map(|(&partition, cursor)| (partition, Offset::Offset(cursor.fetched))));
        self.consumer.assign(&assignment).map_err(|error| Error::service(self.topic.reading(), error))?;
        Ok(logs.into_iter().map(|(partition, log)| (partition, log.end)).collect())
    }

    fn restart(&mut self, send: Recipient) -> Result<()> {
        self.flush(send)?;
        let ends =
            self.start(&self.cursors.iter().map(|(&partition, cursor)| (partition, cursor.mark)).collect(), send)?;
        if let Some(limits) = &mut self.limits {
            *limits = ends
                .into_iter()
                .map(|(partition, end)| (partition, end.min(*limits.get(&partition).unwrap_or(&end))))
                .collect();
        }
        Ok(())
    }

    fn pass_gap(&self, partition: PartitionId, gap: Gap, send: Recipient) -> Result<()> {
        let place = format!("topic `{}` partition {}", self.topic.name, partition.0);
        if self.settings.on_gap == OnGap::Stop {
            return Err(Error::input(
                place,
                format_args!("{gap}; set source.on_gap=skip to record the loss and go on"),
            ));
        }
        tracing::warn!("{place}: {gap}; going on from its oldest record");
        send(Signal::Skipped(partition, gap))
    }

    /// Takes one record or report from the consumer, and says whether it was a record.
    fn poll(&mut self, send: Recipient) -> Result<bool> {
        let consumer = self.consumer.clone();
        match consumer.poll(POLL) {
            None => {}
            Some(Ok(message)) => return self.take(&message, send).map(|()| true),
            Some(Err(KafkaError::PartitionEOF(partition))) => self.reach_end(PartitionId(partition.into())),
            Some(Err(error)) => match error.rdkafka_error_code() {
                Some(Code::AutoOffsetReset | Code::OffsetOutOfRange | Code::LogTruncation) => self.restart(send)?,
                Some(
                    code @ (Code::TopicAuthorizationFailed | Code::BadCompression | Code::NotImplemented | Code::Fatal),
                ) => {
                    return Err(Error::service(self.topic.reading(), judge(code).into_cause()));
                }
                // librdkafka tries again by itself, and the prober says what is wrong.
                _ => {}
            },
        }
        Ok(false)
    }

    /// The limits were asked for before the fetch that has found the end, so it is past them.
    fn reach_end(&mut self, partition: PartitionId) {
        if let Some(cursor) = self.cursors.get_mut(&partition) {
            let limit = self.limits.as_ref().and_then(|limits| limits.get(&partition));
            cursor.fetched = cursor.fetched.max(cursor.mark.next).max(limit.copied().unwrap_or(0));
        }
    }

    fn take(&mut self, message: &rdkafka::message::BorrowedMessage, send: Recipient) -> Result<()> {
        let (partition, offset, payload) =
            (PartitionId(message.partition().into()), message.offset(), message.payload());
        let Some(cursor) = self.cursors.get_mut(&partition).filter(|cursor| offset >= cursor.fetched) else {
            return Ok(());
        };
        if let Some(&limit) =
            self.limits.as_ref().and_then(|limits| limits.get(&partition)).filter(|&&limit| offset >= limit)
        {
            cursor.fetched = limit;
            return Ok(());
        }
        cursor.fetched = offset + 1;
        let raw = payload.unwrap_or_default();
        if offset < cursor.mark.next {
            let Err(gap) = cursor.mark.recognise(offset, raw) else { return Ok(()) };
            self.pass_gap(partition, gap, send)?;
            let logs = self.patience.retry(|| self.topic.reading(), || self.topic.logs(&[partition]))?;
            self.cursors.entry(partition).and_modify(|cursor| cursor.mark = KafkaMark::at(logs[&partition].start));
            return self.restart(send);
        }
        let time = message.timestamp().to_millis().map(|millis| Time::from_micros(millis.saturating_mul(1000)));
        cursor.batch.push(offset, time, raw, self.registry.content(message)?);
        cursor.mark = KafkaMark::after(offset, raw);
        if cursor.batch.is_full() { send(cursor.take_batch()) } else { Ok(()) }
    }

    /// Transaction markers take offsets but are never delivered. Only the consumer's position shows them.
    fn pass_markers(&mut self, send: Recipient) -> Result<()> {
        self.flush(send)?;
        for position in self.consumer.position().unwrap_or_default().elements() {
            let partition = PartitionId(position.partition().into());
            if let (Some(cursor), Offset::Offset(next)) = (self.cursors.get_mut(&partition), position.offset()) {
                let limit = self.limits.as_ref().and_then(|limits| limits.get(&partition));
                cursor.fetched = cursor.fetched.max(limit.map_or(next, |&limit| next.min(limit)));
                cursor.mark.next = cursor.mark.next.max(cursor.fetched);
            }
        }
        Ok(())
    }

    fn flush(&mut self, send: Recipient) -> Result<()> {
        for cursor in self.cursors.values_mut().filter(|cursor| !cursor.batch.frames.is_empty()) {
            send(cursor.take_batch())?;
        }
        self.flushed = Instant::now();
        Ok(())
    }
}

fn wanted(topic: &Topic, only: Option<PartitionId>) -> Result<Vec<PartitionId>, Fault> {
    Ok(topic.partitions()?.into_iter().filter(|&partition| only.is_none_or(|only| only == partition)).collect())
}
